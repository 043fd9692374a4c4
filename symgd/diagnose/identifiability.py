"""Why a fit has a flat direction. Only some of the reasons leave a best fit that is reached.

The formula may be redundant everywhere (`a*b*x`), two of its terms may have merged, or one may not
be needed. Any other flat direction of a smooth model is the far end of a limit, such as
`V*x/(K + x)` turning into a line.
"""

import numpy as np

from ..arrays import Floats, Indices, Mask
from ..solve.curvature import Curvature, Factor
from ..solve.loop import Limits, descend
from ..solve.nlp import NLP
from ..solve.objective import Evaluation, Order
from ..solve.tolerances import CLEAR, SIGNIFICANT, SINGULAR, WEAK

_MOST_TERMS = 12
_DECADES = np.array([0.3, 1, 2, 4, 6, 9, 12, 16, 20, 30, 60, 120])


def _spectrum(curvature: Curvature) -> tuple[Floats, Floats]:
    scale = np.sqrt(abs(curvature.diagonal()))
    return curvature.spectrum(np.where(scale > 0, scale, 1.0))


def flat_directions(curvature: Curvature) -> Floats:
    return (abs(_spectrum(curvature)[0]) < SINGULAR).sum(axis=1)


def moving_freely(curvature: Curvature) -> Floats:
    """Which variables have a part in a flat direction, at any point of the batch."""
    values, vectors = _spectrum(curvature)
    return ((abs(vectors) > 1e-6) & (abs(values) < SINGULAR)[:, None]).max(axis=(0, 2))


def _through_all_sizes(nlp: NLP, point: Floats, places: Indices) -> Floats:
    """The point with each of these variables alone at many sizes, as (variables, sizes, point)."""
    factors = 10.0 ** np.append(_DECADES, -_DECADES)[:: 1 if len(point) < 40 else 8]
    points = np.tile(point, (len(places), len(factors), 1))
    sizes = nlp.box.size(point) * np.where(nlp.box.high > 0, 1.0, -1.0)
    points[np.arange(len(places)), :, places] = sizes[places, None] * factors
    return nlp.box.clip(points)


def flat_everywhere(nlp: NLP, point: Floats, involved: Mask) -> tuple[int, Floats]:
    """The fewest flat directions as each parameter changes size, and the parameters in them."""
    points = _through_all_sizes(nlp, point, np.argsort(~involved, kind="stable")[:12])
    points = np.concatenate([point[None], points.reshape(-1, len(point))])
    objective = (nlp.sample or nlp).objective
    there, noise = objective(points, Order.GAUSS_NEWTON), objective(points, Order.GRADIENT).noise
    diagonal = there.curvature.diagonal()
    sound = ((diagonal == 0) | (abs(np.log10(diagonal)) < 250)).all(axis=1)
    # Rounding, as in sin(x + 1e16), makes columns look independent that are not.
    sound &= np.isfinite(there.cost) & (noise <= 1e-9 * abs(there.cost))
    if nlp.fit and nlp.fit.by_scores:  # a score that all but cancels is rounding too
        sound &= (diagonal * nlp.box.size(points) ** 2 > WEAK)[:, involved].all(axis=1)
    sound[0] = True
    counts = np.where(sound, flat_directions(there.curvature), len(point) + 1)
    return int(counts.min()), moving_freely(there.curvature[counts == counts.min()])


def switched_off(nlp: NLP, here: Evaluation, involved: Mask) -> Floats:
    """The variables that no longer matter at any size, since a factor of theirs is held at zero."""
    zero = (here.point[0] == 0) & nlp.box.touches(here.point[0])
    off, places = np.zeros_like(zero), np.flatnonzero(involved & ~zero)[:24]
    # The weight 1 - f - g of a mixture is held there by a constraint.
    is_held = bool(nlp.fit and nlp.fit.by_scores and nlp.constraints)
    if (zero.any() or is_held) and len(places):
        points = _through_all_sizes(nlp, here.point[0], places)
        costs = nlp.objective(points.reshape(-1, len(off)), Order.COST).cost
        changed = abs(costs - here.cost[0]) > SIGNIFICANT * here.noise[0]
        off[places] = ~changed.reshape(points.shape[:2]).any(axis=1)
    return off


def spare_parameters(nlp: NLP, here: Evaluation) -> Floats | None:
    """What an exact fit leaves open, if it is just as exact and well defined with fewer terms."""
    if nlp.fit is None or nlp.quadratic or nlp.constraints is not None:
        return None
    if not (_is_exact(here)[0] and 0 < len(linear := nlp.fit.linear) <= _MOST_TERMS):
        return None
    nlp, point = nlp.sample or nlp, here.point[0]
    singles = np.eye(len(point), dtype=bool)[linear]
    singles = singles[nlp.box.clip(0 * point)[linear] == 0]
    dropped, is_linear = np.zeros(len(point), bool), np.isin(np.arange(len(point)), linear)
    while len(held := singles[~singles[:, dropped].any(axis=1)] | dropped):
        box = nlp.box.holding(0 * point, held)
        starts = np.tile(point, (len(held), 1))
        ends = descend(nlp.objective, starts, nlp.method, box, Limits(80)).end
        assert isinstance(ends.curvature, Factor)
        diagonal = ends.curvature.diagonal()
        idle, shares = (diagonal == 0) & ~held, diagonal * ends.point**2
        # A parameter that still acts, but barely, is at the far end of a limit.
        firm = is_linear | idle | (shares > 1e-18 * shares.max(axis=1, keepdims=True))
        firm = firm.all(axis=1) & (flat_directions(ends.curvature.holding(held | idle)) == 0)
        exact = _is_exact(ends)
        if (firm := firm & exact & idle.any(axis=1)).any():
            curvature = nlp.objective(here.point, Order.GAUSS_NEWTON).curvature
            return idle[firm.argmax()] | moving_freely(curvature)
        if not exact.any():
            break
        dropped, point = held[exact.argmax()], ends.point[exact.argmax()]
    return None


def _is_exact(here: Evaluation) -> Floats:
    return here.cost <= CLEAR * here.noise


def has_merged_terms(nlp: NLP, here: Evaluation) -> bool:
    """Whether two linear terms have the same shape, and do not just cancel at a vast size."""
    assert nlp.fit is not None
    linear = nlp.fit.linear
    factor, amplitudes = here.curvature, np.zeros_like(here.point)
    if not isinstance(factor, Factor) or len(linear) < 2:
        return False
    amplitudes[:, linear] = here.point[:, linear]
    cancel = factor.diagonal()[0] @ amplitudes[0] ** 2 > 1e4 * factor.along(amplitudes)[0]
    others = ~np.isin(np.arange(amplitudes.size), linear)
    return bool(not cancel and flat_directions(factor.holding(others[None]))[0])


def is_off_centre(nlp: NLP, here: Evaluation) -> bool:
    """Whether the fit would have fewer flat directions if its columns were nearer to zero."""
    centred = nlp.fit.centred() if nlp.fit else None
    if centred is None:
        return False
    curvatures = here.curvature, centred(here.point, Order.GAUSS_NEWTON).curvature
    return bool(flat_directions(curvatures[1])[0] < flat_directions(curvatures[0])[0])
