"""Global search: rounds of batched starts and descents, until the landscape stops giving more.

Each descent of a round has its own candidates and starts from the best of them. They are drawn
afresh, or are a good point with a few variables redrawn, or perturbed. Several data sets
are searched together, and drop out as their answers become sure.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats, Indices, Mask
from ..solve.objective import Box
from ..solve.tolerances import ABYSS, FAR, ROUGH_COST

INFEASIBLE = 1e250  # times its miss, the cost of a point that breaks a constraint
HIGHEST_FEASIBLE = 1e200  # a cost above this stands for such a miss
_POOL = 8  # the best distinct points kept of each data set
_FULL_GROUPS = 8  # with more data sets than this, they share one round's work
# The rounds without gain that end the search, by the share of fresh descents that found the best.
_HIT_RATES, _PATIENCE = [0.02, 0.06, 0.2, 0.5, 0.9], np.array([12, 8, 5, 3, 1, 0])


@dataclass(frozen=True)
class Multistart:
    box: Box
    # (random numbers, points, which of their variables to draw anew, groups) -> points
    draw: Callable[[np.random.Generator, Floats, Floats, Floats], Floats]
    screen: Callable[[Floats, Floats], Floats]  # a quick cost of (points, groups)
    descend: Callable[[Floats, Floats], tuple[Floats, Floats]]  # the ends and their costs
    families: Mask  # masks of the variables that make sense to redraw together
    tie_break: Callable[[Floats], Floats]  # settles ties: the lower is preferred
    descents: int
    candidates: int
    fewest_descents: int = 3
    least_patience: int = 0
    most_rounds: int = 40


@dataclass
class Pool:
    """For each group, the best distinct ends in rising order of cost, and where they began."""

    points: Floats
    starts: Floats
    costs: Floats
    descents: int = 0
    met: list[tuple[Floats, Floats]] = field(default_factory=list)  # every end, for a single group
    canonical: Callable[[Floats], Floats] = np.asarray  # the usual one of several equal answers
    has_start: bool = True  # whether the user gave a start, near which equal answers are preferred


def search(
    multistart: Multistart,
    seeds: Floats,
    rng: np.random.Generator,
) -> Pool:
    """`seeds` holds a few starts for each group, which are descended from in the first round."""
    count, _, size = seeds.shape
    blank = np.repeat(seeds[:, :1], _POOL if count <= 1000 else 2, axis=1)
    pool = Pool(blank, blank.copy(), np.full(blank.shape[:2], np.inf))
    active, drop = np.arange(count), np.zeros(count)
    quiet, hits, tries = np.zeros((3, count), int)
    for round_ in range(multistart.most_rounds):
        starts, screened, fresh = _starts(multistart, pool, active, rng, first=not round_)
        if not round_:
            starts = np.concatenate([starts, seeds], axis=1)
        groups = np.repeat(active, starts.shape[1])
        ends, costs = multistart.descend(starts.reshape(-1, size), groups)
        ends, costs = ends.reshape(starts.shape), _or_worst(costs).reshape(starts.shape[:2])
        pool.descents += costs.size
        pool.met += [(ends[0], costs[0])] if count == 1 else []

        before = pool.costs[active, 0]
        best = np.minimum(before, costs.min(axis=1))
        if not round_:
            drop = screened.min(axis=1) - best
            drop = np.where(drop < HIGHEST_FEASIBLE, drop, 0.0)  # a miss says nothing of scale
        margin = np.nan_to_num(ROUGH_COST * abs(best) + 1e-12 * abs(drop[active]), posinf=0.0)
        _merge(multistart, pool, active, (ends, starts, costs), margin)
        gained = best < before - margin
        # A start that was already as low as the best lies on a plateau, and shows nothing.
        fell = screened[:, :fresh] > costs[:, :fresh]
        found = fell & (costs[:, :fresh] <= (best + margin)[:, None])
        hits[active] = np.where(gained, 0, hits[active]) + found.sum(axis=1)
        tries[active] += fresh
        quiet[active] = np.where(gained, 0, quiet[active] + 1)
        patience = _PATIENCE[np.searchsorted(_HIT_RATES, hits[active] / tries[active])]
        has_limit = (best > ABYSS) & (abs(pool.points[active, 0]) < FAR).all(axis=1)
        active = active[(quiet[active] < patience.clip(min=multistart.least_patience)) & has_limit]
        if not len(active):
            break
    return pool


def _starts(
    multistart: Multistart, pool: Pool, active: Indices, rng: np.random.Generator, first: bool
) -> tuple[Floats, Floats, int]:
    """The best candidate of each descent, its cost, and how many of the descents are fresh."""
    share = np.sqrt(min(1.0, _FULL_GROUPS / len(active)))
    descents = max(multistart.fewest_descents, int(multistart.descents * share**2))
    depth = max(8, int(multistart.candidates * share))
    fresh = descents if first else max(1, descents // 3)
    varied = (descents - fresh) * 2 // 3
    # The best of many candidates finds narrow wells; the best of few keeps the starts diverse.
    shares = rng.permutation(np.resize([1, 1, 0.25, 1, 0.03], descents))
    sizes = np.maximum(depth * shares, 1).astype(int)
    owner = np.repeat(np.arange(descents), sizes)
    rank = np.where(rng.random(descents) < 0.6, 0, rng.integers(pool.costs.shape[1], size=descents))
    base = pool.points[active][:, rank[owner]]
    redraw = multistart.families[np.resize(rng.permutation(len(multistart.families)), descents)]
    redraw[:fresh] = redraw[fresh + varied :] = True
    groups = np.repeat(active, len(owner))
    size = base.shape[2]
    redraw = np.tile(redraw[owner], (len(active), 1))
    points = multistart.draw(rng, base.reshape(-1, size), redraw, groups)
    points = points.reshape(base.shape)

    perturbed = owner >= fresh + varied
    spread = np.median(abs(points - base), axis=1, keepdims=True)
    radius = (10 ** rng.uniform(-2.5, 0, descents))[owner[perturbed], None]
    normal = rng.normal(size=points[:, perturbed].shape)
    points[:, perturbed] = base[:, perturbed] + radius * spread * normal
    if len(pool.costs) > 1 and not first:  # the answers of other data sets make good starts
        borrowed = owner == descents - 1
        lenders = rng.integers(len(pool.costs), size=(len(active), borrowed.sum()))
        points[:, borrowed] = pool.points[lenders, 0]
    points = multistart.box.clip(points)
    costs = _or_worst(multistart.screen(points.reshape(-1, size), groups)).reshape(len(active), -1)
    firsts = np.cumsum(sizes) - sizes
    spans = zip(firsts, sizes, strict=True)
    chosen = np.stack([a + costs[:, a : a + n].argmin(axis=1) for a, n in spans], axis=1)
    rows = np.arange(len(active))[:, None]
    return points[rows, chosen], costs[rows, chosen], fresh


def _merge(
    multistart: Multistart,
    pool: Pool,
    active: Indices,
    new: tuple[Floats, Floats, Floats],
    margin: Floats,
) -> None:
    old = (pool.points[active], pool.starts[active], pool.costs[active])
    points, starts, costs = (np.concatenate(pair, axis=1) for pair in zip(old, new, strict=True))
    rows = np.arange(len(active))
    tie_break = multistart.tie_break(points.reshape(-1, points.shape[2])).reshape(costs.shape)
    left = costs.copy()
    for rank in range(pool.costs.shape[1]):
        lowest = left.min(axis=1)
        tied = left <= (lowest + margin + ROUGH_COST * np.nan_to_num(abs(lowest)))[:, None]
        chosen = np.where(tied, np.nan_to_num(tie_break, nan=1e308), np.inf).argmin(axis=1)
        pool.points[active, rank] = points[rows, chosen]
        pool.starts[active, rank] = starts[rows, chosen]
        pool.costs[active, rank] = lowest
        left[tied] = np.inf


def within_bounds(rng: np.random.Generator, points: Floats, box: Box) -> Floats:
    """Draws outside the bounds would pile up on them."""
    if not box.bounded:
        return points
    within = box.low + (box.high - box.low) * rng.random(points.shape)
    mirrored = np.where(points < box.low, box.low + abs(points), box.high - abs(points))
    inside = np.where(np.isfinite(within), within, mirrored)
    return np.where(points == box.clip(points), points, inside)


def _or_worst(costs: Floats) -> Floats:
    return np.where(np.isnan(costs), np.inf, costs)
