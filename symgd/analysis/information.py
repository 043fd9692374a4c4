"""What the rows say about the parameters. Each matrix is held as a root R, and is RᵀR."""

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices
from ..compile.blocks import rows_of
from ..compile.fit import Fit
from ..compile.stand_ins import moving_in
from ..fitting.shared import Ties
from ..solve.linalg import triangle
from ..solve.objective import Order
from ..solve.tolerances import SINGULAR
from ..symbolic.algebra import power
from ..symbolic.calculus import differentiate
from ..symbolic.losses import SIGNAL
from ..symbolic.problem import OUTPUT
from ..symbolic.rewrites import switches
from ..symbolic.tree import is_call, leaves, walk

_BANDWIDTH_ROUNDS = 8


def information(fit: Fit, points: Floats, groups: Indices | None = None) -> Floats:
    """The curvature of the summed loss: as expected where the loss says how, else as observed."""
    loss = fit.model.loss
    if loss.of_residual:
        squares = fit.rows(fit.signal)(points, Order.GAUSS_NEWTON, groups)
        return (squares.curvature.data.T * np.sqrt(rows_of(fit.source, groups) / 2)).T
    if loss.information is None:
        return root_of(_hessian(fit, points, groups))
    return _weighted(fit, loss.information, points, groups)


def scores(fit: Fit, points: Floats, groups: Indices | None = None) -> Floats:
    """The sum of the outer products of each row's gradient: the middle of a sandwich estimate."""
    return _weighted(fit, power(differentiate(fit.loss, SIGNAL), 2), points, groups)


def _weighted(fit: Fit, weight: Expr, points: Floats, groups: Indices | None) -> Floats:
    """JᵀWJ."""
    here = fit.rows(fit.signal, fit.loss, weight)(points, Order.GAUSS_NEWTON, groups)
    return (here.curvature.data.T * np.sqrt(rows_of(fit.source, groups))).T


def _hessian(fit: Fit, points: Floats, groups: Indices | None) -> Floats:
    """Kinks have all their curvature at points, so it is spread over a window (Powell, 1991).

    That is the standard error times the sixth root of the rows, and is found by iteration.
    """
    rows, smoothed = np.reshape(rows_of(fit.source, groups), (-1, 1, 1)), fit.nlp.kinks.smoothed
    if fit.model.loss.by_scores and _has_kink_at_observation(fit):
        return _square(scores(fit, points, groups))
    if smoothed is None or fit.model.loss.by_scores:
        return fit.objective()(points, Order.HESSIAN, groups).curvature.dense() * rows
    middle, window = scores(fit, points, groups), fit.bounds.size(points) / 100
    for _ in range(_BANDWIDTH_ROUNDS):
        hessian = (
            smoothed(points, window).objective(points, Order.HESSIAN, groups).curvature.dense()
            * rows
        )
        errors = np.linalg.norm(middle @ _inverse(hessian), axis=1)
        window = np.where(errors > 0, errors * rows[:, 0] ** (1 / 6), window)
    return hessian


def _has_kink_at_observation(fit: Fit) -> bool:
    """As laplace has. Any other kink of a likelihood adds nothing to its Hessian on average."""
    observed = leaves(fit.model.left) - {OUTPUT}
    moving = moving_in((fit.signal,), fit.layout)
    kinks = (node for node in walk([fit.signal]) if switches(node, moving))
    return any(switches(node, observed) and not is_call(node, "sqrt") for node in kinks)


def shared_information(
    fit: Fit, ties: Ties, points: Floats, sandwich: bool
) -> tuple[Floats, Floats | None]:
    """Each group's information and scores, with what the others add to its shared parameters.

    The others' own parameters are eliminated (a Schur complement), so the errors that follow are
    those of the whole written as one fit.
    """
    groups, shared = np.arange(len(points)), np.diag(ties.shared * 1.0)
    # A group's Hessian alone need not be positive.
    is_observed = not fit.model.loss.of_residual and fit.model.loss.information is None
    curvature = (
        _hessian(fit, points, groups) if is_observed else _square(information(fit, points, groups))
    )
    own = ~ties.shared & ~fit.bounds.touches(points)
    # How a group's parameters follow a change of the shared ones.
    follow = shared - _inverse(curvature * own[:, None] * own[:, :, None]) @ curvature @ shared

    def with_others(matrices: Floats) -> Floats:
        passed = np.nan_to_num(follow.mT @ matrices @ follow)
        return root_of(matrices + (passed.sum(axis=0) - passed))

    return with_others(curvature), with_others(
        _square(scores(fit, points, groups))
    ) if sandwich else None


def _square(roots: Floats) -> Floats:
    return roots.mT @ roots


def _spectrum(matrices: Floats) -> tuple[Floats, Floats, Floats]:
    """In units that make the diagonal 1, with those units. Only what is clearly positive counts."""
    matrices = np.nan_to_num(matrices, posinf=0.0, neginf=0.0)
    units = np.sqrt(abs(matrices.diagonal(axis1=1, axis2=2)))[:, :, None]
    units = np.where(units > 0, units, 1.0)
    values, vectors = np.linalg.eigh(matrices / units / units.mT)
    return np.where(values > SINGULAR, values, 0.0)[:, None], vectors, units


def root_of(matrices: Floats) -> Floats:
    values, vectors, units = _spectrum(matrices)
    return triangle((vectors * units * np.sqrt(values)).mT)


def _inverse(matrices: Floats) -> Floats:
    values, vectors, units = _spectrum(matrices)
    return (vectors / units / np.where(values > 0, values, np.inf)) @ (vectors / units).mT
