"""Search for start values. A fit solves for its linear parameters, and searches only the rest."""

from dataclasses import replace

import numpy as np
import sympy as sp

from ..solve.landscapes import Projected, Scatter, descend_batch, function_landscape
from ..solve.loop import Method
from ..solve.objective import Array, Order
from ..solve.search import Landscape, Pool, search
from ..solve.task import Task
from ..symbolic.problem import difference
from ..symbolic.tree import ONE, exact, is_call, leaves, substitute, variables, walk
from .blocks import Columns, Grouped, InMemory
from .compiled import Compiled, name_of
from .fit import Fit
from .natural import most_natural
from .rows import SQUARE
from .scales import Scales, sites_of

_SURVEYED = 65_536  # rows that scales and spectra are read from
_SEARCHED = 500  # rows of each group that candidates are tried on


def explore(compiled: Compiled, start: Array, seed: int, method: Method | None = None) -> Pool:
    """Good points for each group. The start is NaN where none was given."""
    rng, problem = np.random.default_rng(seed), compiled.problem
    if isinstance(compiled, Fit):
        return FitSearch(compiled, start).run(rng, method)
    roots = map(
        compiled.variables.prepared, [problem.formula, *(c.expr for c in problem.constraints)]
    )
    sizes = np.unique([abs(float(value)) for node in walk(roots) if (value := exact(node))])
    # A number is a position where it is subtracted, and a scale's inverse where it multiplies.
    scatter = Scatter(compiled.box, start, np.append(sizes, 1 / sizes))
    land = function_landscape(compiled.task, scatter, method)
    return search(land, compiled.default_start(start)[None, None], rng)


class FitSearch:
    def __init__(self, fit: Fit, start: Array) -> None:
        self.fit, self.start, model = fit, start, fit.model
        grouped = isinstance(fit.source, Grouped)
        columns = fit.sample(
            fit.source.rows
            if grouped
            else max(_SURVEYED // (1 + fit.layout.size // 20), 4 * fit.layout.size)
        )
        rows = len(next(iter(columns.values())))
        sizes = fit.source.sizes if isinstance(fit.source, Grouped) else np.array([rows])
        observed = np.nan_to_num(fit.value(model.left, fit.default_start(start), columns))
        self.thinned = self._thinned(columns, sizes, observed)

        # Whatever the loss, least squares finds the way. Errors in x would hide the linear part.
        plain = (
            model.residual
            if model.loss.of_residual and not model.x_sigma
            else difference(model.left, model.prediction)
        )
        residual, self.prediction = fit.row(plain), fit.row(model.prediction)
        self.linear = fit.linear_places(residual)
        self.is_exact = (
            residual is fit.signal and fit.loss is SQUARE and not fit.problem.constraints
        )
        self.projected = Projected(
            fit.metered(self.thinned.rows(residual)),
            self.thinned.rows(residual, moving=self.linear),
            self.linear,
            fit.box,
        )

        dots = [node for node in walk([self.prediction]) if is_call(node, "dot")]
        scalar = substitute(self.prediction, dict.fromkeys(dots, ONE))
        layout, held = fit.layout, fit.variables.held
        known = {
            v: fit.variables.held_values[held.places(v)[0]]
            for v in variables(scalar)
            if name_of(v) in held.slices
        }
        self.places = {
            v: int(layout.places(v)[0]) for v in variables(scalar) if name_of(v) in layout.slices
        }
        nonlinear = tuple(v for v, place in self.places.items() if place not in self.linear)
        left = sp.Symbol("`left")
        self.sites = sites_of(scalar, left, nonlinear, frozenset(self.places) - set(nonlinear))
        vectors = {sp.Symbol(name): values for name, values in columns.items() if values.ndim == 1}
        vectors |= {left: observed} | {v: np.full(rows, value) for v, value in known.items()}
        self.scales = Scales(self.sites, self.places, vectors, observed, sizes)
        self.weight_sizes = np.zeros(layout.size)  # for the w of dot(w, x), so that it is about 1
        for vector, matrix in (
            sorted(variables(dot), key=lambda v: v.name in columns) for dot in dots
        ):
            if vector.name in layout.slices:
                size = np.sqrt(np.mean(np.square(columns[matrix.name][:1000], dtype=float), axis=0))
                self.weight_sizes[layout.slices[vector.name]] = 1 / (
                    np.where(size > 0, size, 1.0) * np.sqrt(len(size))
                )

    def _thinned(self, columns: Columns, sizes: Array, observed: Array) -> Fit:
        """Rows at random, which do not alias, and the most extreme ones, which hold narrow peaks."""
        wanted = max(_SEARCHED, 3 * self.fit.layout.size)
        if sizes.max() <= 2 * wanted:
            return self.fit.on(self.fit.source if len(sizes) > 1 else InMemory.of(columns))
        keep = np.random.default_rng(0).random(len(observed)) < np.repeat(wanted / sizes, sizes)
        firsts = np.cumsum(sizes) - sizes
        for first, size in zip(firsts[sizes > wanted], sizes[sizes > wanted], strict=True):
            values = observed[first : first + size]
            keep[
                first
                + np.argpartition(abs(values - np.median(values)), -wanted // 10)[-wanted // 10 :]
            ] = self.fit.loss is SQUARE
        kept = {name: values[keep] for name, values in columns.items()}
        if len(sizes) == 1:
            return self.fit.on(InMemory.of(kept))
        return self.fit.on(Grouped(kept, np.add.reduceat(keep, firsts, dtype=int), int(keep.sum())))

    def _draw(self, rng: np.random.Generator, base: Array, redraw: Array, groups: Array) -> Array:
        given = ~np.isnan(self.start) & (rng.random((len(base), 1)) < 0.5) & redraw
        base, redraw = np.where(given, self.start, base), redraw & ~given
        if self.weight_sizes.any():
            weights = (
                self.weight_sizes
                * rng.normal(size=base.shape)
                * 10 ** rng.uniform(-2, 0.7, (len(base), 1))
            )
            base = np.where(redraw & (self.weight_sizes > 0), weights, base)
        points, box = self.scales.draw(rng, base, redraw, groups), self.fit.box
        if not box.bounded:
            return points
        # Draws outside the bounds would pile up on them.
        within = box.low + (box.high - box.low) * rng.random(base.shape)
        mirrored = np.where(points < box.low, box.low + abs(points), box.high - abs(points))
        return np.where(
            points == box.clip(points), points, np.where(np.isfinite(within), within, mirrored)
        )

    def _oddness(self, points: Array) -> Array:
        distance = np.nan_to_num(abs(points - self.start) / (abs(points) + abs(self.start))).sum(
            axis=1
        )
        extremes = abs(np.log(abs(points) + 1e-300)).sum(axis=1)
        return self.scales.turns(points) + 100 * distance + 1e-4 * extremes

    def _families(self) -> Array:
        """Each nonlinear parameter alone, those of one term together, and pairs of terms."""
        size = self.fit.layout.size
        nodes = [node for node in walk([self.prediction]) if node.args or node in self.places]
        sets = {
            frozenset(self.places[v] for v in leaves(node) if v in self.places) - {*self.linear}
            for node in nodes
        }
        masks = np.array(
            [np.isin(np.arange(size), list(s)) for s in sorted(sets, key=sorted) if s]
            + [self.weight_sizes > 0]
        )
        masks = masks[masks.any(axis=1)]
        whole_terms = masks[masks.sum(axis=1) > 1]
        return np.concatenate([masks, whole_terms, whole_terms, np.ones((1, size), bool)])

    def run(self, rng: np.random.Generator, method: Method | None) -> Pool:
        fit, count = self.fit, self.fit.groups
        groups, real = np.arange(count), self.thinned.task
        seeds = np.tile(
            np.where(
                self.weight_sizes > 0, np.nan_to_num(self.start), fit.default_start(self.start)
            ),
            (count, 1),
        )
        if fit.task.convex and not fit.problem.constraints:  # one valley, so any start will do
            seeds = fit.box.clip(np.nan_to_num(self.start) + 0 * seeds)
            return Pool(seeds[:, None], seeds[:, None], np.zeros((count, 1)))
        nonlinear = fit.layout.size - len(self.linear)
        roomy = min(1.0, (16 / fit.layout.size) ** 2)
        periodic = any(site.role == "frequency" for site in self.sites)
        stand_in = Task(self.projected, fit.box, is_fit=True)
        land = Landscape(
            fit.box,
            self._draw,
            lambda points, groups: self.projected.solved(points, groups)[1],
            lambda points, groups: descend_batch(
                stand_in, points, groups, 40 + 5 * min(nonlinear, 8)
            ),
            self._families(),
            lanes=max(3, int(min(12 + 12 * nonlinear, 72) * roomy)),
            lane_size=max(8, int((160 if periodic else 24 * min(nonlinear, 4)) * roomy)),
            fewest_lanes=(2 + min(nonlinear, 6)) * (3 if periodic else 1) if roomy > 0.2 else 3,
            least_patience=int(nonlinear > 2 or periodic or bool(fit.corner_variables)),
            oddness=self._oddness,
        )
        pool = search(land, seeds[:, None], rng)
        if not self.is_exact or method is not None:
            land = replace(
                land,
                screen=lambda points, groups: (
                    real.objective(
                        self.projected.solved(points, groups)[0], Order.COST, groups
                    ).cost
                ),
                descend=lambda points, groups: descend_batch(
                    real, self.projected.solved(points, groups)[0], groups, 60, method
                ),
                lanes=max(3, land.lanes // 2),
            )
            pool = search(land, pool.points, rng)
        dislike = np.where(
            np.isin(np.arange(fit.layout.size), self.linear), 1.0, 3.0
        ) + 0 * np.where(np.isnan(self.start), 0, np.nan)
        kept = pool.points.shape[1]
        flat = most_natural(
            real.objective,
            self.prediction,
            self.places,
            pool.points.reshape(count * kept, -1),
            np.repeat(groups, kept),
            dislike,
            fit.box,
        )
        pool.points = flat.reshape(pool.points.shape)
        pool.starts = pool.starts if method else pool.points
        return pool
