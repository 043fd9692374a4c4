"""Why a fit has a flat direction. Only some of the reasons leave a best fit that is reached.

The formula may be redundant everywhere (`a*b*x`), two of its terms may have merged, or one may not
be needed. Any other flat direction of a smooth model is the far end of a limit, such as
`V*x/(K + x)` turning into a line.
"""

import numpy as np

from .curvature import Curvature, Factor
from .objective import Array, Local, Order
from .task import Task

_SINGULAR = 1e-14  # a scaled curvature below this is flat
_DECADES = np.array([0.3, 1, 2, 4, 6, 9, 12, 16, 20, 30, 60, 120])


def _spectrum(curvature: Curvature) -> tuple[Array, Array]:
    scale = np.sqrt(abs(curvature.diagonal()))
    return curvature.spectrum(np.where(scale > 0, scale, 1.0))


def flat_directions(curvature: Curvature) -> Array:
    return (abs(_spectrum(curvature)[0]) < _SINGULAR).sum(axis=1)


def moving_freely(curvature: Curvature) -> Array:
    """Which variables have a part in a flat direction."""
    values, vectors = _spectrum(curvature)
    return (abs(vectors[0][:, abs(values[0]) < _SINGULAR]) > 1e-6).any(axis=1)


def flat_everywhere(task: Task, point: Array, involved: Array) -> int:
    """The fewest flat directions as each of these parameters goes through all sizes."""
    places = np.flatnonzero(involved)[:12]
    factors = 10.0 ** np.append(_DECADES, -_DECADES)[:: 1 if len(point) < 40 else 8]
    points = np.tile(point, (len(places), len(factors), 1))
    points[np.arange(len(places)), :, places] = task.box.size(point)[places, None] * factors
    points = np.concatenate([point[None], points.reshape(-1, len(point))])
    there = (task.sample or task).objective(task.box.clip(points), Order.GAUSS_NEWTON)
    diagonal = there.curvature.diagonal()
    in_range = ((diagonal == 0) | (abs(np.log10(diagonal)) < 250)).all(axis=1)
    return int(
        flat_directions(there.curvature)[np.isfinite(there.cost) & in_range].min(initial=len(point))
    )


def has_spare_term(task: Task, here: Local) -> bool:
    """Whether the fit is exact although one of its terms adds nothing."""
    shares = (here.curvature.diagonal()[0] * here.point[0] ** 2)[task.linear]
    exact = here.cost[0] <= 1e3 * here.noise[0]
    return bool(exact and len(shares) and shares.min() <= 1e-18 * shares.max())


def has_merged_terms(task: Task, here: Local) -> bool:
    """Whether two linear terms have the same shape, and do not just cancel at a vast size."""
    factor, amplitudes = here.curvature, np.zeros_like(here.point)
    if not isinstance(factor, Factor) or len(task.linear) < 2:
        return False
    amplitudes[:, task.linear] = here.point[:, task.linear]
    cancel = factor.diagonal()[0] @ amplitudes[0] ** 2 > 1e4 * factor.along(amplitudes)[0]
    others = ~np.isin(np.arange(amplitudes.size), task.linear)
    return bool(not cancel and flat_directions(factor.holding(others[None]))[0])


def is_off_centre(task: Task, here: Local) -> bool:
    """Whether the fit would have fewer flat directions if its columns were nearer to zero."""
    centred = task.centred() if task.centred else None
    if centred is None:
        return False
    curvatures = here.curvature, centred(here.point, Order.GAUSS_NEWTON).curvature
    return bool(flat_directions(curvatures[1])[0] < flat_directions(curvatures[0])[0])
