"""The directions in which an optimum is not free to move. A fit has no error along them."""

import numpy as np

from ..arrays import Floats
from ..compile.compiled import Compiled
from ..compile.fit import Fit
from ..driver.smoothing import uneven_step
from ..solve.objective import Order

_BESIDE = 1e-10  # of each parameter's size: clear of rounding, and too little to change an error
_NEAR, _JUMP = 1e-7, 1e-5  # of that size, and of the cost
_APART = 1e-11  # of a normal's largest entry: any nearer to the others, it follows from them
_MOST_ENTRIES = 1_000_000  # of the Jacobian, up to which its rank is quick to find


def has_dependent_normals(compiled: Compiled, point: Floats) -> bool:
    """Whether those of the active constraints and bounds are linearly dependent."""
    if compiled.constraints is None:
        return False
    found = compiled.constraints(point[None], Order.GRADIENT)
    where, active = found.sparsity, found.active[0]
    entries = found.jacobian[0] * compiled.box.size(point)[where.columns]
    largest = np.zeros(len(active))
    np.maximum.at(largest, where.rows, abs(entries))
    kept = active[where.rows] & ~compiled.box.touches(point)[where.columns] & (entries != 0)
    used, columns = np.unique(where.columns[kept], return_inverse=True)
    if active.sum() > len(used) or active.sum() * len(used) > _MOST_ENTRIES:
        return bool(active.sum() > len(used))
    rows, normals = where.rows[kept], np.zeros((active.sum(), len(used)))
    normals[np.cumsum(active)[rows] - 1, columns] = np.nan_to_num(entries[kept] / largest[rows])
    # The diagonal holds each normal's distance from the span of those before it.
    return bool(normals.size and abs(np.linalg.qr(normals.T, mode="r").diagonal()).min() < _APART)


def constraint_normals(fit: Fit, point: Floats) -> Floats:
    """Those of the active constraints, as rows. At a kink, each side has its own."""
    if fit.constraints is None:
        return np.zeros((0, len(point)))
    active = fit.constraints(point[None], Order.GRADIENT).active[0]
    around = np.random.default_rng(0).normal(size=(2 * len(point) + 2, len(point)))
    points = point + _BESIDE * fit.box.size(point) * around if fit.nlp.nonsmooth else point[None]
    return fit.constraints(points, Order.GRADIENT).dense()[:, active].reshape(-1, len(point))


def edge_normals(fit: Fit, point: Floats) -> tuple[Floats, Floats]:
    """Those of the jumps and the edges of the domain that it lies on, and a point just inside."""
    size, nlp = fit.box.size(point), fit.nlp
    held = nlp.on_edges and nlp.on_edges(point, uneven_step(point, 1e3 * size, _NEAR))
    if held is None:
        return np.zeros((0, len(point))), point
    own = len(fit.presolved.general) if fit.presolved else 0
    normals = held.evaluate(point[None], Order.GRADIENT).constraints.dense()[0, own:]
    steps = normals * size
    steps = _BESIDE * size * steps / abs(steps).max(axis=1, keepdims=True)
    cost, *beside = nlp.objective(np.vstack([point, point + steps, point - steps]), Order.COST).cost
    ahead, behind = np.nan_to_num(abs(np.reshape(beside, (2, -1)) - cost), nan=np.inf)
    walls = np.maximum(ahead, behind) > _JUMP * abs(cost)
    return normals[walls], point + (walls * np.where(ahead < behind, 1.0, -1.0)) @ steps
