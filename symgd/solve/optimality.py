"""The quick verdict on a batch of fits, and the Newton steps that finish them.

Most fits end at a well-determined optimum, which one look at the curvature confirms. Those that
are not confirmed here are not condemned, only left to `judge`.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Indices, Mask
from .curvature import Factor
from .nlp import NLP
from .objective import NEGLIGIBLE, Evaluation, Order

_MOST_STEPS = 8
_ILL_CONDITIONED = 1e5  # variance inflation, from which residuals need extended precision


@dataclass(frozen=True)
class Confirmation:
    sure: Mask
    whiten: Floats  # W, with WᵀHW near the identity, and a zero row for each variable on a bound
    whitened: Floats | None  # that matrix, unless it is the identity
    inflation: Floats

    def newton(self, gradient: Floats) -> tuple[Floats, Floats]:
        """The Newton step, and what it would gain."""
        slopes = solved = np.einsum("bij,bi->bj", self.whiten, gradient)
        if self.whitened is not None:
            solved = np.linalg.solve(self.whitened, slopes[:, :, None])[:, :, 0]
        return -np.einsum("bij,bj->bi", self.whiten, solved), np.vecdot(slopes, solved) / 2


def confirm(
    nlp: NLP, here: Evaluation, groups: Indices | None = None, near: float = 0.0
) -> Confirmation:
    """Which points are optima or, given `near`, within that share of their cost of one."""
    assert isinstance(here.curvature, Factor)
    gradient, factor = nlp.box.projected_gradient(here), here.curvature
    free = gradient == here.gradient
    if not free.all():
        factor = factor.holding(~free)
    scale = np.sqrt(factor.diagonal())
    inverse, regular = factor.inverse(scale)
    whiten = inverse * (free / scale)[:, :, None]
    slopes = np.einsum("bij,bi->bj", whiten, gradient)
    inflation = np.einsum("bij,bij->bi", inverse, inverse)
    level = np.vecdot(slopes, slopes) / 2 <= NEGLIGIBLE * here.noise + 2 * near * abs(here.cost)
    # Over this distance the cost changes by no more than its noise.
    blur = np.sqrt(inflation * here.noise[:, None]) / scale
    sharp = (blur <= 1e-4 * abs(here.point)) | ~free
    sharp[:, nlp.linear] = True
    worst = inflation.max(axis=1)
    sure = regular & level & sharp.all(axis=1) & (worst < (1e22 if nlp.quadratic else 1e12))
    if nlp.convex or nlp.bend is None or not sure.any():
        return Confirmation(sure, whiten, None, worst)
    # The residuals bend the cost too. The exact Hessian, whitened, is the identity plus that.
    identity = np.eye(scale.shape[1])
    bent = whiten.mT @ nlp.bend(here.point, groups) @ whiten
    size = np.einsum("bij,bij->b", bent, bent)
    sure &= np.isfinite(size)
    if (doubtful := sure & (size > 0.8)).any():
        sure[doubtful] = np.linalg.eigvalsh(bent[doubtful])[:, 0] > -0.99
    bent[~sure] = 0.0
    return Confirmation(sure, whiten, identity + bent, worst)


def polish(
    nlp: NLP, here: Evaluation, groups: Indices | None = None
) -> tuple[Floats, list[Evaluation]]:
    """From near an optimum to its last digits: which fits got there, and the points on the way.

    Gauss-Newton converges linearly, but the exact Hessian that confirms the optimum gives steps
    that each gain several digits. The last is too small to need evaluating.
    """
    found = confirm(nlp, here, groups, nlp.near)
    if not found.sure.any():
        return found.sure, [here]
    objective, going, last_gain, points = (
        nlp.objective,
        found.sure,
        np.full(len(found.sure), np.inf),
        [here],
    )
    # Rounding in the residuals shows where the fit is ill-conditioned, or they are all but zero.
    delicate = (found.inflation > _ILL_CONDITIONED) | (abs(here.cost) < 1e3 * here.noise)
    if nlp.precise and not nlp.expensive and delicate[found.sure].any():
        objective = nlp.precise()
        here = objective(here.point, Order.GAUSS_NEWTON, groups)
    for _ in range(_MOST_STEPS):
        step, gain = found.newton(here.gradient)
        step[~found.sure] = 0.0
        # Each step shrinks the error by about as much as the last did.
        share = np.minimum(1e-12 * np.sqrt(last_gain / gain), 1e-7) * (last_gain < np.inf)
        tiny = (abs(step) <= np.fmax(share, 1e-10)[:, None] * abs(here.point)).all(axis=1)
        tiny &= gain <= NEGLIGIBLE * here.noise
        # The rounding of the gradient alone would promise about noise²/cost.
        level = tiny | (gain * abs(here.cost) <= 100 * here.noise**2)
        going = going & ~tiny & (gain < 0.25 * last_gain)
        if nlp.expensive or not going.any():
            break
        here, last_gain = (
            objective(nlp.box.clip(here.point + step), Order.GAUSS_NEWTON, groups),
            gain,
        )
        points.append(here)
    end = nlp.box.clip(here.point + step)
    if nlp.expensive:
        level |= (end == here.point + step).all(axis=1)
    # A bound that held the point must still be pressed against.
    held = (found.whiten == 0).all(axis=2)
    sure = found.sure & level & (nlp.box.blocks(here.point, -here.gradient) | ~held).all(axis=1)
    if (gain > 1e-3 * abs(here.cost))[sure].any():  # an exact fit, whose cost is all rounding
        return sure, [*points, objective(end, Order.GAUSS_NEWTON, groups)]
    gradient = here.gradient + here.curvature.times(step)
    return sure, [
        *points,
        Evaluation(end, here.cost - gain * sure, gradient, here.noise, here.curvature),
    ]
