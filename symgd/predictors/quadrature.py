"""Adaptive Gauss-Legendre quadrature of many integrals at once, each with several integrands.

A range comes cut into pieces, so that whatever is sharp lies at their ends. One rule of high order
settles a piece that is smooth. Any other is taken in the logarithm of the distance to its ends,
where a singularity, a long tail and a peak of any width all become mild (Takahasi and Mori, 1974),
and its panels are halved until their errors are small, as in QUADPACK.

SciPy's `tanhsinh` cannot halve a panel, and its `cubature` halves the same ones for every integral.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Floats, Indices, Mask

TOLERANCE = 1e-12  # as a share of the integral of the absolute value
BOUND = 1e-9  # what is still accepted when rounding or the work allowed stops the halving
_WHOLE_ORDER, _PANEL_ORDER = 56, 24
_PROBES = (1e-5, 1e-7, 1e-9, 1e-12)  # shares of a whole piece, nearer to its ends than any node
_ROUNDS = 50
_MOST_PANELS = 512  # of one piece, in one round
_NODES_AT_ONCE = 16_384
_VAST = 1e6
_SAME = 1e-14
_NEGLIGIBLE = 1e-16
_REMOTE = 36.0  # a logarithm of distance, past which a formula may overflow in its own parts
_SURVEY = np.linspace(-6.1, 6.1, 49)  # reaches distances of 1e-304 and 1e304
_SURVEYED_PER_PANEL = 4
_LEAST = 1e-300  # an error that counts as none, since values near underflow have few digits


class Integrands(Protocol):
    def __call__(self, owners: Indices, end: Floats, offset: Floats, careful: bool) -> Floats:
        """Their values at `end + offset`, as (integrands, owners, nodes)."""


class Pieces(NamedTuple):
    owners: Indices  # the integral of which each is a part
    start: Floats  # finite
    stop: Floats  # on either side of the start

    def taking(self, chosen: Mask | Indices | slice) -> Pieces:
        return Pieces(*(field[chosen] for field in self))

    def at(self, t: Floats) -> tuple[Floats, Floats, Floats]:
        """The nearer end, the offset from it, and the length for a unit of log distance."""
        start, stop = self.start[:, None], self.stop[:, None]
        length, s = stop - start, np.pi * np.sinh(t)
        is_finite = np.isfinite(length)
        is_late = is_finite & (s > 0)
        odds = np.exp(np.where(is_late, -s, s))
        share = 1 / (1 + odds * is_finite)
        offset = np.where(is_finite, length, np.sign(length)) * odds * share
        return (
            np.where(is_late, stop, start),
            np.where(is_late, -offset, offset),
            abs(offset) * share,
        )


def pieces_between(low: Floats, high: Floats, cuts: Floats) -> Pieces:
    """The cuts, as (cuts, integrals), may lie outside or be NaN. One of each integral is finite."""
    inside = np.clip(np.where(np.isfinite(cuts), cuts, low), low, high)
    # A cut that only rounding parts from a limit would leave a singularity beside an end.
    for limit in (low, high):
        inside = np.where(abs(inside - limit) < _SAME * abs(inside), limit, inside)
    points = np.sort(np.vstack([low, inside, high]), axis=0)
    kept = points[:-1] < points[1:]
    start, stop = points[:-1][kept], points[1:][kept]
    turned = np.isinf(start)
    return Pieces(np.nonzero(kept)[1], np.where(turned, stop, start), np.where(turned, start, stop))


@dataclass(frozen=True)
class _Rule:
    """On 0..1. Its error shows in the last Legendre coefficients, and at probes by the ends."""

    points: Floats
    weights: Floats
    null_rules: Floats  # each gives 0 for a polynomial of low degree

    def __call__(self, values: Floats) -> Floats:
        """The integral, that of the absolute value, and the error."""
        size = abs(values) @ self.weights
        doubt = abs(values @ self.null_rules).sum(axis=-1)
        # The rule has twice the degree that the doubt is about (Piessens and others, 1983).
        error = doubt * np.fmin(1, np.sqrt(1e6 * doubt / size))
        return np.array([values @ self.weights, size, error])


@cache
def _rule(order: int, probes: tuple[float, ...]) -> _Rule:
    legendre = np.polynomial.legendre
    nodes, weights = legendre.leggauss(order)
    beside = np.array([*probes, *(1 - probe for probe in probes)])
    coefficients = legendre.legvander(nodes, order - 1) * np.outer(weights, np.arange(order) + 0.5)
    interpolated = coefficients @ legendre.legvander(2 * beside - 1, order - 1).T
    gaps = np.tile([(1 + nodes[0]) / 2, *probes[:-1]], 2)  # the width that each probe speaks for
    null_rules = np.block(
        [
            [coefficients[:, -2:] / order**0.5, interpolated * gaps],
            [np.zeros((len(beside), 2)), -np.diag(gaps)],
        ]
    )
    return _Rule(np.append((nodes + 1) / 2, beside), np.append(weights / 2, 0 * beside), null_rules)


def _slices(count: int, nodes: int) -> list[slice]:
    step = _NODES_AT_ONCE // nodes
    return [slice(first, first + step) for first in range(0, count, step)]


def integrate(integrands: Integrands, pieces: Pieces, shape: tuple[int, int]) -> Floats:
    """As (integrands, integrals). One that diverges or misses the bound is NaN."""
    totals = np.zeros((3, *shape))
    is_finite = np.isfinite(pieces.stop)
    is_settled = np.zeros(len(is_finite), bool)
    if is_finite.any():
        finite = pieces.taking(is_finite)
        sums, is_undefined = _whole(integrands, finite)
        size = _by_owner(np.nan_to_num(sums[1] - sums[2]), finite.owners, shape[1])
        # One that spans many decades may hold its all by one end, however little the rule has seen.
        near, far = np.sort(np.abs([finite.start, finite.stop]), axis=0)
        size = np.where((near > 0) & (far > _VAST * near), sums[1], size[:, finite.owners])
        is_smooth = (sums[2] < TOLERANCE * size) | (sums[1] == 0)
        is_settled[is_finite] = is_smooth = is_smooth.all(axis=0) & (sums[1, 0] > 0)
        totals += _by_owner(sums[..., is_smooth], finite.owners[is_smooth], shape[1])
        totals[..., finite.owners[is_undefined]] = np.nan
        is_settled |= np.isnan(totals[0, 0, pieces.owners])
    if not is_settled.all():
        _add_by_halving(totals, integrands, pieces.taking(~is_settled))
    value, size, error = totals
    return np.where((error <= BOUND * size + _LEAST) & np.isfinite(size), value, np.nan)


def _by_owner(sums: Floats, owners: Indices, count: int) -> Floats:
    rows = sums.reshape(np.prod(sums.shape[:-1]), -1)
    return np.reshape([np.bincount(owners, row, count) for row in rows], (*sums.shape[:-1], count))


def _whole(integrands: Integrands, pieces: Pieces) -> tuple[Floats, Mask]:
    """The sums of each piece, and whether the first integrand has no value at a node."""
    rule, sums, gaps = _rule(_WHOLE_ORDER, _PROBES), [], []
    for part in _slices(len(pieces.owners), len(rule.points)):
        owners, start, stop = pieces.taking(part)
        length = stop - start
        values = integrands(owners, start[:, None], length[:, None] * rule.points, False)
        sums.append(rule(values) * length)
        gaps.append(np.isnan(values[0, :, :_WHOLE_ORDER]).any(axis=-1))
    return np.concatenate(sums, axis=-1), np.concatenate(gaps)


def _surveyed(integrands: Integrands, pieces: Pieces) -> tuple[Indices, Indices, Floats]:
    """The first and last point of the survey between which each piece matters, and what each
    integrand leaves outside them."""
    end, offset, stretch = pieces.at(_SURVEY[None])
    heights = abs(integrands(pieces.owners, end, offset, True)) * stretch
    is_known, is_remote = np.isfinite(heights), abs(np.pi * np.sinh(_SURVEY)) > _REMOTE
    known = np.where(is_known, heights, 0.0)
    matters = (known > _NEGLIGIBLE * known.max(axis=-1, keepdims=True)).any(axis=0)
    # Where nothing is seen, a peak may lie anywhere between the points.
    matters |= ~matters.any(axis=-1, keepdims=True) & ~is_remote
    first = np.maximum(matters.argmax(axis=-1) - 1, 0)
    last = len(_SURVEY) - np.maximum(matters[:, ::-1].argmax(axis=-1), 1)
    each = np.arange(len(first))
    outside = heights[:, each, first] + heights[:, each, last]
    return first, last, np.where((is_known | is_remote).all(axis=-1), outside, np.nan)


def _add_by_halving(totals: Floats, integrands: Integrands, pieces: Pieces) -> None:
    count, rule = totals.shape[-1], _rule(_PANEL_ORDER, (0.0,))
    parts = _slices(len(pieces.owners), len(_SURVEY))
    surveys = [_surveyed(integrands, pieces.taking(part)) for part in parts]
    first, last, outside = (np.concatenate(field, axis=-1) for field in zip(*surveys, strict=True))
    totals[2] += _by_owner(outside, pieces.owners, count)
    panels = -((first - last) // _SURVEYED_PER_PANEL)
    piece = np.repeat(np.arange(len(panels)), panels * np.isfinite(totals[2, 0, pieces.owners]))
    if not len(piece):
        return
    width = ((_SURVEY[last] - _SURVEY[first]) / panels)[piece]
    left = _SURVEY[first][piece] + width * (np.arange(len(piece)) - piece.searchsorted(piece))
    for round_ in range(_ROUNDS):
        found = []
        for part in _slices(len(piece), len(rule.points)):
            own, t = pieces.taking(piece[part]), left[part, None] + width[part, None] * rule.points
            end, offset, stretch = own.at(t)
            values = integrands(own.owners, end, offset, True)
            found.append(rule(values * (stretch * np.cosh(t))) * (np.pi * width[part]))
        sums, owners = np.concatenate(found, axis=-1), pieces.owners[piece]
        _, size, error = totals + _by_owner(sums, owners, count)
        allowed = TOLERANCE * size + _LEAST
        # What was left outside, or settled before, no halving can mend.
        is_open = (error > allowed) & (totals[2] <= BOUND * (size + error))
        crowd = np.bincount(piece)[piece]
        is_rough = (is_open[:, owners] & (sums[2] * 4 * crowd > allowed[:, owners])).any(axis=0)
        is_rough &= (np.bincount(piece, is_rough)[piece] <= _MOST_PANELS / 2) & (
            round_ < _ROUNDS - 1
        )
        totals += _by_owner(sums[..., ~is_rough], owners[~is_rough], count)
        if not is_rough.any():
            return
        piece, left, width = piece[is_rough], left[is_rough], width[is_rough] / 2
        piece, left, width = np.tile(piece, 2), np.append(left, left + width), np.tile(width, 2)
