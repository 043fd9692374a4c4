"""The Karush-Kuhn-Tucker conditions, and the curvature that the constraints leave room for."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats
from ..linalg import norm, scatter
from ..objective import Box, Evaluation, Model
from ..tolerances import CLEAR, DUST, EPS, HALF_DIGITS, NEGLIGIBLE, WEAK
from .active_set import wrong_signs
from .kkt import Reduced, newton_step

_TOUCHING = (
    100 * HALF_DIGITS
)  # with no force on it, a constraint is only reached to half the digits


def on_active_set(here: Evaluation, box: Box, size: Floats, multipliers: Floats) -> Model:
    """A point that breaks one of the conditions has an infinite reduction."""
    found, fixed = here.constraints, box.low == box.high
    equal = found.sparsity.equal
    # Where an active constraint has no slope, no multipliers need exist, so a profile must decide.
    owners, rows, columns = found.sparsity.second
    bends = scatter(abs(found.second) * size[:, rows] * size[:, columns], owners, len(equal))
    has_no_slope = found.active & (found.times(size, abs(found.jacobian)) < WEAK * bends)
    multipliers = np.where(has_no_slope | (~equal & (multipliers < 0)), 0.0, multipliers)
    slopes = here.gradient + found.transposed_times(multipliers)
    room = box.room(here.point, -slopes)
    active, blocked = equal | (multipliers != 0), (room <= DUST * size) & (slopes != 0)
    newton = newton_step(here, multipliers, active, blocked | fixed, size, box=box)
    side = -np.sign(slopes) * (blocked & ~fixed)
    holds = found.feasible & ~wrong_signs(here, newton, active, side, size).any(axis=1)

    noise = newton.noise + EPS * newton.cost_scale
    clear = CLEAR * noise[:, None]
    touches = abs(slopes) * room <= NEGLIGIBLE * noise[:, None]
    held = fixed | (touches & (abs(np.where(blocked, newton.gradient, slopes)) * size > clear))
    strong = equal | (newton.multipliers * found.row_scale(size) > clear)
    curvature = Reduced.of(here, newton.multipliers, 1.0 * strong)
    # The Lagrangian's curvature may be a cancellation, so the cost's own scale has a say.
    stiffness = abs(curvature.diagonal()) * size**2 * ~held
    least = np.maximum(newton.cost_scale, WEAK * stiffness.max(axis=1))[:, None]
    scale = np.where(held, np.inf, np.sqrt(stiffness + np.where(least > 0, least, 1.0)) / size)
    values, vectors = curvature.spectrum(scale, np.where(held, 0.0, newton.step * scale))
    room = np.minimum(here.point - box.low, box.high - here.point) / size
    weak = np.hstack([room, abs(found.values) / found.row_scale(size)]) <= _TOUCHING
    gradient = here.gradient + found.transposed_times(newton.multipliers)
    singular = has_no_slope.any(axis=1) & found.feasible
    values[singular] = np.where(values[singular] < np.inf, 0.0, np.inf)
    return Model(
        replace(here, gradient=gradient, noise=noise, curvature=curvature),
        scale,
        values,
        vectors.mT / scale[:, None],
        newton.step,
        np.select([singular, holds], [0.0, newton.reduction], np.inf),
        newton.multipliers,
        weak & ~np.hstack([held, strong]),
    )


def feasible_directions(model: Model, box: Box, directions: Floats, size: Floats) -> Floats | None:
    """Blends of these that no weakly active bound or constraint forbids; None if it is not known.

    There are none just when the normals balance with positive weights (Stiemke's theorem).
    """
    here, weak = model.here, model.weakly_active
    if weak is None or not weak.any():
        return directions
    if model.values.shape[1] < len(size):  # only the flattest direction of a large problem
        return None
    from scipy.optimize import nnls

    basis = np.linalg.qr((directions / size).T)[0].T * size
    found, sides = here.constraints, np.where(here.point - box.low < box.high - here.point, -1, 1)
    rises = found[np.zeros(len(basis), int)].times(basis) / found.row_scale(size[None])
    normals = np.hstack([basis * sides / size, rises])[:, weak[0]]
    normals[abs(normals) < HALF_DIGITS] = 0.0
    total = normals.sum(axis=1)
    inward = -total - normals @ nnls(normals, -total)[0]
    axes, sizes, _ = np.linalg.svd(normals)
    along = axes.T[(sizes > HALF_DIGITS).sum() :]
    return np.vstack([along, inward[None][: int(norm(inward) > HALF_DIGITS**0.5)]]) @ basis
