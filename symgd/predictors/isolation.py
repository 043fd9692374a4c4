"""Choose one root of each of many equations in one unknown, at any scale.

The value and slope on a grid sort its cells. Where they agree with a simple curve, a change of sign
brackets one root, and there is none without. Any other cell may hide a close pair, a pole or the
edge of the domain, and is cut up if it is nearer than the best root so far.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, Mask
from .brackets import Gap, between, close_in

_NEAR = np.array([-0.5, -0.2, -0.05, 0, 0.05, 0.2, 0.5])  # shares of an observation, from it
_SIZES = np.array(
    [1e-30, 1e-9, 1e-4, 0.01, 0.1, 0.3, 0.6, 1, 1.5, 2.5, 5, 20, 300, 1e5, 1e12, 1e30]
)
_BESIDE = 1 + np.array([-1e-15, 0, 1e-15])
_TINY = 1e-300
_STEEP = 30  # times the secant: a slope that only an exponential or a pole nearby gives
_HALVINGS = 4
_ROUNDS = 18  # enough to come down to neighbouring floats
_FOLLOWED = 4  # cells of one equation in a round


def from_zero(gap: Gap, edges: Floats) -> Floats:
    """The first root on one side of 0 or, failing that, on the other. Edges are as (cases, edges).

    The positive side comes first, unless its roots come in pairs that iteration from 0 runs away
    from. Those of m = tanh(a*m + h) at a negative h are unstable and metastable, and they vanish.
    """
    zero, found = np.zeros(len(edges)), np.full(len(edges), np.nan)
    value, slope, _ = gap(zero)
    sizes = _or_else(abs(value / slope), 1.0)[:, None] * _SIZES
    beside = _beside(edges)
    first = np.where((value > 0) & (gap(sizes[:, -1])[0] > 0), -1.0, 1.0)
    above = _sorted(_TINY, _TINY, sizes, np.fmax(beside, _TINY))
    below = _sorted(0.0, -sizes, np.fmin(beside, 0.0), _TINY)
    for side in (first, -first):
        if (rest := np.isnan(found)).any():
            grid = np.where(side[:, None] > 0, above, below)[rest]
            found[rest] = _nearest(gap.taking(rest), grid, zero[rest])
    return found


def nearest(gap: Gap, edges: Floats, observed: Floats) -> Floats:
    centre, beside = observed[:, None], _beside(edges)
    close = centre + abs(centre) * _NEAR
    within = np.fmin(np.fmax(beside, close[:, :1]), close[:, -1:])
    found = _nearest(gap, _sorted(close, within), observed)
    if (rest := np.isnan(found)).any():
        value, slope, _ = gap.taking(rest)(observed[rest])
        size = _or_else(abs(observed[rest]), _or_else(abs(value / slope), 1.0))[:, None] * _SIZES
        beside = np.where(np.isfinite(beside), beside, 0.0)[rest]
        grid = _sorted(0.0, size, -size, beside)
        found[rest] = _nearest(gap.taking(rest), grid, observed[rest])
    return found


def _or_else(size: Floats, otherwise: Floats | float) -> Floats:
    return np.where((size > 1e-250) & (size < 1e250), size, otherwise)


def _beside(edges: Floats) -> Floats:
    return (np.where(np.isinf(edges), np.nan, edges)[..., None] * _BESIDE).reshape(len(edges), -1)


def _sorted(*parts: Floats | float) -> Floats:
    count = max(np.shape(part)[0] for part in parts if np.ndim(part))
    columns = [part if np.ndim(part) else np.full((count, 1), part) for part in parts]
    return np.sort(np.hstack(columns), axis=1)


class _Cells(NamedTuple):
    owners: Indices
    a: Floats
    b: Floats
    at_a: Floats
    at_b: Floats
    slope_a: Floats
    slope_b: Floats

    def taking(self, chosen: Mask) -> _Cells:
        return _Cells(*(field[chosen] for field in self))

    def distances(self, centre: Floats) -> tuple[Floats, Floats]:
        """Of the nearest point of each, and of the farthest."""
        before, after = self.a - centre[self.owners], centre[self.owners] - self.b
        return np.maximum(np.maximum(before, after), 0), -np.minimum(before, after)

    @property
    def is_simple(self) -> Mask:
        """Whether the cubic through both ends is monotone (Fritsch and Carlson, 1980), or else
        the curve is steep at just one of them."""
        secant = (self.at_b - self.at_a) / (self.b - self.a)
        ratios = self.slope_a / secant, self.slope_b / secant
        least, most = np.fmin(*ratios), np.fmax(*ratios)
        is_plain = (least >= 0) & ((most <= 3) | ((least <= 1) & (most > _STEEP)))
        is_along = np.where(np.isinf(self.at_a), self.slope_b, self.slope_a) * secant > 0
        return np.where(np.isinf(secant), is_along, is_plain)

    def roots(self, gap: Gap) -> Floats:
        owners, a, b, at_a, at_b, slope_a, slope_b = self
        from_a, from_b = at_a / slope_a, at_b / slope_b
        start = np.where(abs(at_a) < abs(at_b), a - from_a, b - from_b)
        start = np.where((a <= start) & (start <= b), start, a / 2 + b / 2)
        rises = at_a < 0
        return close_in(gap.taking(owners), np.where(rises, a, b), np.where(rises, b, a), start)


def _nearest(gap: Gap, grid: Floats, centre: Floats) -> Floats:
    """Of the roots within each row of the grid."""
    owners, brackets, zeros = np.arange(len(grid)), [], []
    reach = np.full(len(grid), np.inf)  # within which a root is known to lie
    for _ in range(_ROUNDS):
        value, slope = gap.taking(owners).along(grid)
        row, place = np.nonzero(value == 0)
        zeros.append((owners[row], grid[row, place]))
        np.minimum.at(reach, owners[row], abs(grid[row, place] - centre[owners[row]]))
        row, place = np.nonzero(_may_hold_root(grid, value, slope))
        ends = (part[row, place + side] for part in (grid, value, slope) for side in (0, 1))
        cells = _Cells(owners[row], *ends)
        is_simple, is_spent = cells.is_simple, np.nextafter(cells.a, cells.b) == cells.b
        changes = np.sign(cells.at_a) * np.sign(cells.at_b) < 0
        is_sure, (near, far) = changes & is_simple, cells.distances(centre)
        np.minimum.at(reach, cells.owners[is_sure], far[is_sure])
        brackets.append(cells.taking(is_sure | (changes & is_spent)))
        is_open = ~(is_sure | is_spent | is_simple)
        is_open = _among_nearest(cells.owners, near, is_open & (near < reach[cells.owners]))
        if not is_open.any():
            break
        grid, owners = between(cells.a[is_open], cells.b[is_open], _HALVINGS), cells.owners[is_open]
    cells = _Cells(*map(np.concatenate, zip(*brackets, strict=True)))
    cells = cells.taking(cells.distances(centre)[0] <= reach[cells.owners])
    owners, roots = map(np.concatenate, zip(*zeros, (cells.owners, cells.roots(gap)), strict=True))
    found, least, away = (
        np.full(len(centre), np.nan),
        np.full(len(centre), np.inf),
        abs(roots - centre[owners]),
    )
    np.fmin.at(least, owners, away)
    is_best = away == least[owners]
    found[owners[is_best]] = roots[is_best]
    return found


def _may_hold_root(grid: Floats, value: Floats, slope: Floats) -> Mask:
    """The sign changes, or the tangent at an end reaches 0 within twice the width of the cell.

    At the edge of the domain, where the slope may grow without bound, it need only point to 0.
    """
    width, reach = np.diff(grid), -value / slope
    ahead, behind, is_low, is_lost = reach[:, :-1], -reach[:, 1:], value < 0, np.isnan(value)
    edge = is_lost[:, :-1] != is_lost[:, 1:]
    room = np.where(edge, np.inf, 2 * width)
    points_in = ((ahead > 0) & (ahead < room)) | ((behind > 0) & (behind < room))
    return (points_in | ((is_low[:, :-1] != is_low[:, 1:]) & ~edge)) & (width > 0)


def _among_nearest(owners: Indices, away: Floats, is_eligible: Mask) -> Mask:
    eligible = np.flatnonzero(is_eligible)
    if not len(eligible) or np.bincount(owners[eligible]).max() <= _FOLLOWED:
        return is_eligible
    order = eligible[np.lexsort((away[eligible], owners[eligible]))]
    rank = np.arange(len(order)) - owners[order].searchsorted(owners[order])
    return np.isin(np.arange(len(owners)), order[rank < _FOLLOWED])
