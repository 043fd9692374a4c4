"""The test of optimality (Nocedal and Wright, theorems 2.4 and 12.6), for a batch of points.

A Newton step must gain no more than the noise, and the curvature must be positive wherever the
bounds and constraints leave room. `check_optimality` applies to any problem, and says where the
curvature leaves doubt. `check_fits` is its quick form for fits, by their triangular factor.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Indices, Mask
from .constrained.conditions import on_active_set
from .constrained.scales import alike_within, variable_sizes
from .curvature import Factor, Region
from .linalg import dot, norm
from .nlp import NLP
from .objective import Evaluation, Model, Order
from .tolerances import (
    CLEAR,
    DUST,
    EPS,
    HALF_DIGITS,
    NEGLIGIBLE,
    PROBE_RISE,
    RESOLVED,
    SINGULAR,
    WEAK,
)

_MOST_PROBES = 24  # the flattest directions, which are the ones in doubt
_PLACED = 0.01  # of a parameter's size, in the place of RESOLVED for an inexact model


@dataclass(frozen=True)
class Optimality:
    model: Model
    size: Floats  # of each variable
    moving: Mask  # the variables that the Newton step would change
    stationary: Mask  # the first-order conditions
    floor: Floats  # differences in cost below this mean nothing
    doubtful: Mask  # the directions in which the cost is not seen to rise

    @property
    def confirmed(self) -> Mask:
        return self.stationary & ~self.doubtful.any(axis=1)


def check_optimality(
    nlp: NLP, at: Floats | Evaluation, typical_scale: Floats, multipliers: Floats | None = None
) -> Optimality:
    """An evaluation has to hold the exact Hessian."""
    here = at if isinstance(at, Evaluation) else _with_best_curvature(nlp, at)
    points = here.point
    size = np.where(abs(points) > HALF_DIGITS * typical_scale, abs(points), typical_scale)
    if multipliers is None:
        model = _within_bounds(nlp, here, size)
    else:
        own = variable_sizes(here, nlp.box)
        size = np.where(own > abs(points), np.maximum(size, own), abs(points))
        size = alike_within(nlp.arrays, size)
        model = on_active_set(here, nlp.box, size, multipliers)
    here = model.here
    moving = ~(abs(model.step) <= HALF_DIGITS * abs(points) + 10 * DUST * typical_scale)
    # At exactly 0 the rounding of the point is no measure, so that of its size stands in.
    at_zero = EPS * size * (points == 0)
    noise = here.noise + dot(abs(here.curvature.diagonal()), at_zero**2)
    floor = np.maximum(noise, model.reduction)
    stationary = (model.reduction <= NEGLIGIBLE * noise) | ~moving.any(axis=1)
    stationary &= np.isfinite(floor + here.cost)
    doubtful = ~(model.values > 0)
    if stationary.any() and not nlp.quadratic:
        doubtful[:, :_MOST_PROBES] |= ~_rises_as_predicted(nlp, model, floor)
    return Optimality(model, size, moving, stationary, floor, doubtful)


def _with_best_curvature(nlp: NLP, points: Floats) -> Evaluation:
    """The exact Hessian, unless a fit is so ill-conditioned that only its factor has digits."""
    if nlp.method.order is Order.HESSIAN:
        return nlp.evaluate(points, Order.HESSIAN)
    here = nlp.objective(points, Order.GAUSS_NEWTON)
    if nlp.quadratic:
        return here
    scale = np.sqrt(here.curvature.diagonal())
    if nlp.inexact and _is_weak(nlp, here, scale).all():
        return here
    exact = nlp.objective(points, Order.HESSIAN)
    if scale.all() and (here.curvature.spectrum(scale)[0][:, 0] < WEAK).all():
        return replace(here, noise=np.maximum(here.noise, exact.noise))
    return exact


def _is_weak(nlp: NLP, here: Evaluation, scale: Floats) -> Mask:
    """Where the errors of second derivatives would swamp the least curvature."""
    least = here.curvature.spectrum(np.where(scale > 0, scale, 1.0))[0][:, 0]
    return least < CLEAR * nlp.precision


def _within_bounds(nlp: NLP, here: Evaluation, size: Floats) -> Model:
    box, diagonal = nlp.box, abs(here.curvature.diagonal())
    room = np.fmax(size, np.nan_to_num(abs(here.gradient) / diagonal, posinf=0.0))
    pressed = abs(here.gradient) * room > NEGLIGIBLE * here.noise[:, None]
    held = (box.blocks(here.point, -here.gradient) & pressed) | (box.low == box.high)
    stiffest = np.sqrt((diagonal * size**2).max(axis=1, keepdims=True))
    scale = np.where(diagonal > 0, np.sqrt(diagonal), np.where(stiffest > 0, stiffest, 1.0) / size)
    scale[held] = np.inf
    gradient = here.gradient / scale
    values, vectors = here.curvature.spectrum(scale, gradient)
    if values.shape == size.shape:
        slopes = np.einsum("bij,bi->bj", vectors, gradient)
        step = -np.einsum("bij,bj->bi", vectors, np.where(values != 0, slopes / values, 0.0))
    else:  # a sparse matrix gives one eigenvalue, and solves for the rest
        everywhere = Region(gradient, scale, np.array([np.inf]), np.zeros(1), False)
        step = here.curvature.step(everywhere)[0]
    values[np.einsum("bij,bi->bj", vectors**2, held) > 0.5] = np.inf
    reduction = abs(dot(gradient, step)) / 2
    return Model(here, scale, values, vectors.mT / scale[:, None], step / scale, reduction)


def _rises_as_predicted(nlp: NLP, model: Model, floor: Floats) -> Mask:
    """Whether, along each direction, the cost really rises on both sides as the curvature says.

    It does not on a tail such as exp(-x), at an inflection, or across a curved valley.
    """
    values = model.values[:, :_MOST_PROBES]
    rises = np.ones(values.shape, bool)
    members, tested = np.nonzero((values > 0) & (values < np.inf))
    if not len(members):
        return rises
    lengths = np.sqrt(2 * PROBE_RISE * floor[members] / values[members, tested])
    offsets = model.directions[members, tested] * lengths[:, None]
    twice = np.tile(members, 2)
    here, floor = model.here[twice], floor[twice]
    wanted = here.point + np.concatenate([offsets, -offsets])
    there = nlp.evaluate(nlp.box.clip(wanted), Order.COST)
    steps, rise = there.point - here.point, there.cost - here.cost
    if model.multipliers is not None:
        moved = there.constraints.values - here.constraints.values
        rise += dot(model.multipliers[twice], moved)
    predicted = dot(steps, here.gradient) + here.curvature.along(steps) / 2
    agrees = (abs(rise - predicted) <= 0.3 * predicted + 4 * floor) | (norm(steps) == 0)
    agrees &= (predicted > NEGLIGIBLE * floor) | (there.point != wanted).any(axis=1)
    rises[members, tested] = agrees.reshape(2, -1).all(axis=0)
    return rises


@dataclass(frozen=True)
class FitOptimality:
    confirmed: Mask  # the others are not refuted, only left to `check_optimality`
    whiten: Floats  # W, with WᵀHW near the identity, and a zero row for each variable on a bound
    whitened: Floats | None  # that matrix, unless it is the identity
    inflation: Floats  # the largest factor by which correlation inflates a variance

    def newton(self, gradient: Floats) -> tuple[Floats, Floats]:
        """The Newton step, and the reduction that it predicts."""
        slopes = solved = np.einsum("bij,bi->bj", self.whiten, gradient)
        if self.whitened is not None:
            solved = np.linalg.solve(self.whitened, slopes[:, :, None])[:, :, 0]
        return -np.einsum("bij,bj->bi", self.whiten, solved), dot(slopes, solved) / 2


def check_fits(
    nlp: NLP, here: Evaluation, groups: Indices | None = None, near: float = 0.0
) -> FitOptimality:
    """Which fits are at a well-determined optimum or, given `near`, within that share of one."""
    assert nlp.fit is not None
    gradient, factor = nlp.box.projected_gradient(here), here.curvature.factor()
    free = gradient == here.gradient
    if not free.all():
        factor = factor.holding(~free)
    scale = np.sqrt(factor.diagonal())
    inverse, regular = factor.inverse(scale)
    whiten = inverse * (free / scale)[:, :, None]
    slopes = np.einsum("bij,bi->bj", whiten, gradient)
    inflation = np.einsum("bij,bij->bi", inverse, inverse)
    level = dot(slopes, slopes) / 2 <= NEGLIGIBLE * here.noise + 2 * near * abs(here.cost)
    # Over this distance the cost changes by no more than its noise.
    blur = np.sqrt(inflation * here.noise[:, None]) / scale
    # The slopes of a numerical solution place an optimum far more closely than its cost does.
    resolved = (blur <= (_PLACED if nlp.inexact else RESOLVED) * abs(here.point)) | ~free
    resolved[:, nlp.fit.linear] = True
    worst = inflation.max(axis=1)
    # A linear fit needs only its factor, which keeps twice the digits of a Hessian.
    has_digits = worst * (100 * WEAK**2 if nlp.quadratic else WEAK) < 1
    sure = regular & level & resolved.all(axis=1) & has_digits
    if not isinstance(here.curvature, Factor) and sure.any():
        # Just beside a curved valley the Hessian is regular, and only the scores show the valley.
        outer = (nlp.sample or nlp).objective(here.point, Order.GAUSS_NEWTON, groups).curvature
        outer = outer.factor().holding(~free)
        sure &= outer.inverse(np.sqrt(outer.diagonal()), SINGULAR**0.5)[1]
    is_exact = nlp.convex or not isinstance(here.curvature, Factor)
    if is_exact or nlp.fit.second_order is None or not sure.any():
        return FitOptimality(sure, whiten, None, worst)
    # The exact Hessian, whitened, is the identity plus this. Its norm bounds its eigenvalues.
    second = whiten.mT @ nlp.fit.second_order(here.point, groups) @ whiten
    size = np.einsum("bij,bij->b", second, second)
    sure &= np.isfinite(size)
    if (large := sure & (size > 0.8)).any():
        sure[large] = np.linalg.eigvalsh(second[large])[:, 0] > -0.99
    second[~sure] = 0.0
    return FitOptimality(sure, whiten, np.eye(scale.shape[1]) + second, worst)
