"""Search for start values. A fit solves for its linear parameters, and searches only the rest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Indices, Mask
from ..compile.blocks import Grouped, InMemory
from ..compile.fit import Fit
from ..compile.outliers import outlying_rows
from ..compile.stand_ins import name_of
from ..data.dataset import join
from ..solve.loop import Method
from ..solve.nlp import NLP, Residuals
from ..solve.objective import Order
from ..solve.tolerances import HALF_DIGITS
from ..symbolic.predictor import expense_of, likeness
from ..symbolic.problem import OUTPUT, by_output
from ..symbolic.tree import ONE, RowProduct, difference, leaves, substitute, variables, walk
from .canonical import angles_of, canonicalize
from .functions import descend_batch
from .multistart import Multistart, Pool, search, within_bounds
from .projection import Projected
from .scales import OutputScales, Scales
from .sites import sites_of

_SURVEYED = 65_536  # rows that scales and spectra are read from
_SEARCHED = 500  # rows of each group that candidates are tried on
_DEAR = 64  # times a closed form: a model that takes longer is tried on fewer rows
_ALIAS_HANDICAP = 25  # in χ²: among endless aliases, one always fits the noise a little better
_LEFT = sp.Symbol("`left")

type Sides = tuple[Expr, Expr]  # what is observed, and its prediction


def is_searched_whole(fit: Fit) -> bool:
    return fit.convex or fit.source.rows <= 2 * _SEARCHED


def with_outlying_rows(fit: Fit, point: Floats) -> tuple[Fit, NLP] | None:
    """If the point leaves some rows far out: a few rows with those to search again,
    and the whole problem with those in its sample."""
    if not fit.model.loss.telling:
        return None
    if (outlying := outlying_rows(fit, point)) is None:
        return None

    def enriched(count: int) -> Fit:
        return fit.on(InMemory.of(join([fit.sample(count), outlying])))

    sample = enriched(fit.sampled.source.rows).nlp if fit.sampled else None
    return enriched(_SEARCHED), replace(fit.nlp, sample=sample)


class FitSearch:
    """A subclass may add `seeds`, or change the draws and descents of `multistart`."""

    def __init__(self, fit: Fit, start: Floats, stand_in: Sequence[Sides] = ()) -> None:
        """`stand_in` has the two sides of an easier equation for each output, in the same names."""
        self.fit, self.start, model, size = fit, start, fit.model, fit.layout.size
        surveyed = max(_SURVEYED // (1 + size // 20), 4 * size)
        self.survey = InMemory.of(fit.sample(fit.source.rows if fit.groups > 1 else surveyed))
        self.sizes = (
            fit.source.sizes if isinstance(fit.source, Grouped) else np.array([self.survey.rows])
        )
        self.sides = stand_in or [(m.left, m.prediction) for m in model.each]
        left, prediction = map(by_output, zip(*self.sides, strict=True))
        self.observed = np.nan_to_num(
            fit.value(left, fit.default_start(start), self.survey.columns)
        )
        # Whatever the loss, least squares finds the way. Errors in x would hide the linear part.
        self.residual = fit.row(
            difference(left, prediction) if stand_in or model.x_sigma else model.misfit
        )
        self.linear = fit.linear_places(self.residual)
        self.prediction = fit.row(prediction)
        self.dots = [node for node in walk([self.prediction]) if isinstance(node, RowProduct)]
        moving = [v for v in variables(self._scalar(prediction)) if name_of(v) in fit.layout.slices]
        self.places = {variable: int(fit.layout.places(variable)[0]) for variable in moving}

    def seeds(self, rng: np.random.Generator) -> Floats:
        """Starts that are surely descended from, as (groups, starts, parameters)."""
        return np.tile(self.first, (self.fit.groups, 1, 1))

    def by_least_squares(self, rng: np.random.Generator) -> Pool:
        """Whatever the loss and the constraints. The pool of a stand-in makes good seeds."""
        return search(self.multistart, self.seeds(rng), rng)

    @cached_property
    def first(self) -> Floats:
        fit, start = self.fit, self.start
        first = np.where(self.weight_sizes > 0, np.nan_to_num(start), fit.default_start(start))
        # Not exactly 1, at which a negative number has a power that it lacks on either side.
        return fit.bounds.clip(first * (1 + HALF_DIGITS * np.isnan(start)))

    def run(self, rng: np.random.Generator, method: Method | None) -> Pool:
        fit, real, pool = self.fit, self.thinned.nlp, self.by_least_squares(rng)
        groups = np.repeat(np.arange(fit.groups), pool.costs.shape[1])
        aliased = self._aliased(pool.points.reshape(len(groups), -1), groups).reshape(
            pool.costs.shape
        )
        # An alias that lost with its handicap must not come back as a finalist without it.
        pool.points = np.where(
            (aliased > aliased[:, :1])[..., None], pool.points[:, :1], pool.points
        )
        if fit.model.x_sigma:  # a steep enough curve makes any residual small, so keep to the best
            pool.costs[:, 1:] = np.inf
        if not fit.model.loss.is_squares or real.constraints or method:
            pool = self.by_real_cost(rng, pool, method)
        # A negative width is odder than a negative amplitude, and a given start has the last word.
        sign_penalty = np.where(np.isnan(self.start), 3.0, np.nan)
        sign_penalty[self.linear] /= 3

        def canonical(points: Floats) -> Floats:
            owners = groups[: len(points)]
            return canonicalize(
                real, self.prediction, self.places, points, owners, sign_penalty, self.projected
            )

        groups = np.repeat(np.arange(fit.groups), pool.costs.shape[1])
        ends = canonical(pool.points.reshape(len(groups), -1))
        pool.points, pool.canonical = ends.reshape(pool.points.shape), canonical
        return pool if method else replace(pool, starts=pool.points)

    def by_real_cost(self, rng: np.random.Generator, pool: Pool, method: Method | None) -> Pool:
        """The same draws under the real loss, with least squares giving the linear parameters."""
        real = guide = self.thinned.nlp
        if self.fit.model.loss.nonsmooth and self.fit.model.loss.of_residual and method is None:
            guide = self.thinned.softened(0.03 * np.sqrt(pool.costs[:, 0]) + 1e-100)

        def screen(points: Floats, groups: Indices) -> Floats:
            return real.objective(self.projected.solved(points, groups)[0], Order.COST, groups).cost

        def descend(points: Floats, groups: Indices) -> tuple[Floats, Floats]:
            solved = self.projected.solved(points, groups)[0]
            # Least squares may leave the domain, as by a negative expected count.
            defined = np.isfinite(real.objective(solved, Order.COST, groups).cost)
            return descend_batch(
                guide, np.where(defined[:, None], solved, points), groups, 60, method
            )

        descents = max(3, self.multistart.descents // 2)
        multistart = replace(self.multistart, screen=screen, descend=descend, descents=descents)
        first = np.tile(self.first, (self.fit.groups, 1, 1))
        return search(multistart, np.concatenate([pool.points, first], axis=1), rng)

    @cached_property
    def multistart(self) -> Multistart:
        """More descents for more nonlinear parameters, and more candidates for a frequency."""
        size, box = self.fit.layout.size, self.fit.bounds
        nonlinear, roomy = size - len(self.linear), min(1.0, (16 / size) ** 2)
        share = roomy * self.expense**-0.25  # of the usual work: less for a model that is slow
        periodic = any(site.role == "frequency" for site in self.scales.sites)
        stand_in, steps = NLP(self.projected, box, fit=Residuals()), 40 + 5 * min(nonlinear, 8)

        def descend(points: Floats, groups: Indices) -> tuple[Floats, Floats]:
            ends, costs = descend_batch(stand_in, points, groups, steps)
            handicap = _ALIAS_HANDICAP / np.minimum(self.sizes[groups], _SEARCHED)
            return ends, costs * (1 + handicap * self._aliased(ends, groups))

        return Multistart(
            box,
            self.draw,
            screen=lambda points, groups: self.projected.solved(points, groups)[1],
            descend=descend,
            families=self._families(),
            tie_break=self._tie_break,
            descents=max(3, int(min(12 + 12 * nonlinear, 72) * share)),
            candidates=max(8, int((160 if periodic else 24 * min(nonlinear, 4)) * share)),
            fewest_descents=(2 + min(nonlinear, 6)) * (3 if periodic else 1) if roomy > 0.2 else 3,
            least_patience=int(nonlinear > 2 or periodic or bool(self.fit.nlp.nonsmooth)),
        )

    @cached_property
    def expense(self) -> float:
        return expense_of(self.residual, [*map(sp.Symbol, self.fit.model.columns)])

    @cached_property
    def searched_rows(self) -> int:
        return int(_SEARCHED * min(1.0, _DEAR / self.expense))

    @cached_property
    def thinned(self) -> Fit:
        """Rows at random, which do not alias, and the most extreme, which hold narrow peaks."""
        fit, sizes, wanted = self.fit, self.sizes, max(self.searched_rows, 3 * self.fit.layout.size)
        if sizes.max() <= 2 * wanted:
            return fit.on(fit.source if fit.groups > 1 else self.survey)
        keep = np.random.default_rng(0).random(self.survey.rows) < np.repeat(wanted / sizes, sizes)
        firsts = np.cumsum(sizes) - sizes
        for first, size in zip(firsts[sizes > wanted], sizes[sizes > wanted], strict=True):
            values = self.observed[first : first + size]
            extreme = first + np.argsort(abs(values - np.median(values)))[-wanted // 10 :]
            keep[extreme] |= fit.model.loss.is_squares  # otherwise they may be outliers
        kept = self.survey.taking(keep)
        if fit.groups == 1:
            return fit.on(kept)
        return fit.on(Grouped(kept.columns, np.add.reduceat(keep, firsts, dtype=int), kept.rows))

    @cached_property
    def projected(self) -> Projected:
        whole, part = (self.thinned.rows(self.residual, moving=m) for m in (None, self.linear))
        return Projected(self.fit.metered(whole), part, self.linear, self.fit.bounds)

    def held_in(self, *exprs: Expr) -> dict[Expr, float]:
        """The values of the fixed entries of vectors."""
        layout, values = self.fit.variables.held, self.fit.variables.held_values
        held = (v for v in variables(*exprs) if name_of(v) in layout.slices)
        return {variable: values[layout.places(variable)[0]] for variable in held}

    def _scalar(self, expr: Expr) -> Expr:
        return substitute(self.fit.row(expr), dict.fromkeys(self.dots, ONE))

    @cached_property
    def scales(self) -> OutputScales:
        owners = np.repeat(np.arange(len(self.sizes)), self.sizes)
        outputs = self.survey.columns[OUTPUT.name] if self.sides[1:] else np.zeros(len(owners))
        parts = []
        for k, (_, prediction) in enumerate(self.sides):
            if (rows := outputs == k).any():
                groups, sizes = np.unique(owners[rows], return_counts=True)
                parts.append((self._scales_of(prediction, rows, sizes), groups))
        return OutputScales(parts)

    def _scales_of(self, prediction: Expr, rows: Mask, sizes: Indices) -> Scales:
        scalar = likeness(self._scalar(prediction))
        columns = {v: np.full(sizes.sum(), value) for v, value in self.held_in(scalar).items()}
        columns[_LEFT] = self.observed[rows]
        for variable in variables(scalar):
            if variable not in self.places and variable not in columns:
                columns[variable] = self.survey.columns[variable.name][rows]
        places = {v: place for v, place in self.places.items() if v in leaves(scalar)}
        nonlinear = tuple(v for v, place in places.items() if place not in self.linear)
        sites = sites_of(scalar, _LEFT, nonlinear, frozenset(places) - set(nonlinear))
        return Scales(sites, angles_of(scalar), places, columns, columns[_LEFT], sizes)

    @cached_property
    def weight_sizes(self) -> Floats:
        """For the w of `dot(w, x)`, sizes that make the product about 1; elsewhere 0."""
        layout, columns = self.fit.layout, self.survey.columns
        sizes = np.zeros(layout.size)
        for dot in self.dots:
            vector, matrix = dot.vector.name, dot.matrix.name
            if vector in layout.slices:
                squares = np.mean(np.square(columns[matrix][:1000], dtype=float), axis=0)
                sizes[layout.slices[vector]] = (
                    np.where(squares > 0, squares, 1.0) * len(squares)
                ) ** -0.5
        return sizes

    def draw(self, rng: np.random.Generator, base: Floats, redraw: Mask, groups: Indices) -> Floats:
        given = ~np.isnan(self.start) & (rng.random((len(base), 1)) < 0.5) & redraw
        base, redraw = np.where(given, self.start, base), redraw & ~given
        if self.dots:
            spread = self.weight_sizes * 10 ** rng.uniform(-2, 0.7, (len(base), 1))
            base = np.where(redraw & (spread > 0), spread * rng.normal(size=base.shape), base)
        return within_bounds(rng, self.scales.draw(rng, base, redraw, groups), self.fit.bounds)

    def _aliased(self, points: Floats, groups: Indices) -> Floats:
        """Which points make over half a turn per row, in a part that was given no start."""
        started = {v for v, place in self.places.items() if not np.isnan(self.start[place])}
        unguided = np.array([started.isdisjoint(leaves(a)) for a in self.scales.angles], bool)
        too_fast = self.scales.turns(points, groups) > self.scales.rows(groups) / 2
        return too_fast[:, unguided].any(axis=1)

    def _tie_break(self, points: Floats) -> Floats:
        """Near any given start first, then the lowest frequency, positive signs and mild sizes."""
        distance = np.nan_to_num(abs(points - self.start) / (abs(points) + abs(self.start)))
        extremes = abs(np.log(abs(points) + 1e-300))
        turns = self.scales.turns(points, np.zeros(len(points), int))
        each = 100 * distance + 2e-3 * (points < 0) + 1e-4 * extremes
        return np.log1p(2 * np.pi * turns).sum(axis=1) + each.sum(axis=1)

    def _families(self) -> Floats:
        """Each nonlinear parameter alone, and more often those of one part of the formula."""
        every = np.arange(self.fit.layout.size)
        parts = {
            tuple(sorted(self.places[v] for v in leaves(node) if v in self.places))
            for node in walk([self.prediction])
        }
        masks = np.array([*(np.isin(every, part) for part in sorted(parts)), self.weight_sizes > 0])
        masks[:, self.linear] = False
        masks = np.unique(masks[masks.any(axis=1)], axis=0)
        joint = masks[masks.sum(axis=1) > 1]
        return np.concatenate([masks, joint, joint, [every >= 0]])
