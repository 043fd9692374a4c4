"""Search for the start of a fit by maximum likelihood."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np
from sympy import Expr

from ...arrays import Floats, Indices, Mask
from ...compile.blocks import Grouped, InMemory
from ...compile.collapse import Collapse
from ...compile.fit import Fit
from ...compile.row_values import places_in
from ...language.distributions.forms import exp
from ...language.losses import read_loss
from ...solve.loop import Method
from ...solve.methods import LEVENBERG_MARQUARDT
from ...solve.objective import Order
from ...symbolic.algebra import divide, number
from ...symbolic.predictor import predicted_in
from ...symbolic.problem import OUTPUT, Model, by_output
from ...symbolic.tree import ONE, ZERO, Plus, difference, is_call, variables
from ..canonical import canonicalize
from ..functions import descend_batch
from ..multistart import HIGHEST_FEASIBLE, Multistart, Pool, search, within_bounds
from ..projection import Projected
from .drawing import Draws, NamedDraws, Sorted
from .matching import Matching
from .ordering import in_rising_order
from .trials import trial_objective, true_costs

_SURVEYED = 65_536  # rows, whose quantiles stand for them
_SEARCHED = 600  # rows of each group that candidates are tried on
_STEPS = 30
# A search tells costs apart by a share of their size, but a log-likelihood has no natural zero.
_OFFSET = 1e3
_NEAR = 1e-8  # of the cost: what a descent leaves to the finalists
_RIVALS = 5.0  # in log-likelihood on the rows searched: an end that is further behind cannot win
_BARRIER = 0.1

type Explore = Callable[[Fit, Floats, int], Pool]


class DistributionSearch:
    def __init__(self, fit: Fit, start: Floats, explore: Explore) -> None:
        """`explore` searches a fit by least squares, of whatever kind its formula is."""
        self.fit, self.start, self.explore = fit, start, explore
        self.distributions = fit.model.distributions
        survey = InMemory.of(fit.sample(fit.source.rows if fit.groups > 1 else _SURVEYED))
        sizes = fit.source.sizes if isinstance(fit.source, Grouped) else np.array([survey.rows])
        owners = np.repeat(np.arange(len(sizes)), sizes)
        outputs = survey.columns[OUTPUT.name] if fit.model.outputs else np.zeros(survey.rows)
        observed = fit.value(fit.model.left, fit.default_start(start), survey.columns)
        order = np.lexsort((observed, outputs, owners))
        self.draws = []
        for k, distribution in enumerate(self.distributions):
            own = order[outputs[order] == k]
            counts = np.bincount(owners[own], minlength=len(sizes))
            # A group that has no row of this output borrows one.
            firsts = np.minimum(np.cumsum(counts) - counts, len(own) - 1)
            self.draws.append(Draws(fit, distribution, Sorted(survey.columns, own, firsts, counts)))
        self.surveyed = fit if fit.groups > 1 else fit.on(survey)
        self.thinned = self._thinned(survey, order, sizes)

    @cached_property
    def components(self) -> int:
        return max(len(distribution.components) for distribution in self.distributions)

    def _thinned(self, survey: InMemory, order: Indices, sizes: Indices) -> Fit:
        """Evenly spaced quantiles, which keep a narrow peak and add no chance clusters."""
        if self.fit.barrier is not ZERO:  # any row may be the one that an end has to reach
            return self.fit
        wanted = max(_SEARCHED, 20 * self.fit.layout.size)
        kept = np.where(sizes > 1.5 * wanted, wanted, sizes)
        ranks = np.arange(kept.sum()) - np.repeat(np.cumsum(kept) - kept, kept)
        ranks = ((ranks + 0.5) * np.repeat(sizes / kept, kept)).astype(int)
        few = survey.taking(order[np.repeat(np.cumsum(sizes) - sizes, kept) + ranks])
        return self.fit.on(Grouped(few.columns, kept, few.rows) if self.fit.groups > 1 else few)

    def run(self, rng: np.random.Generator, method: Method | None) -> Pool:
        fit, start = self.fit, self.start
        objective, collapsed = trial_objective(self.thinned, self.draws), Collapse.of(self.surveyed)
        nlp = replace(self.thinned.nlp, objective=objective, collapsed=collapsed)
        size, groups = fit.layout.size, np.arange(fit.groups)
        guides = self._guides(rng)

        def draw(rng: np.random.Generator, base: Floats, redraw: Mask, groups: Indices) -> Floats:
            given = ~np.isnan(start) & (rng.random((len(base), 1)) < 0.5) & redraw
            guided, ranks = rng.random((len(base), 1)) < 0.8, rng.geometric(0.6, len(base)) - 1
            chosen = {
                matching: np.where(guided, ends[groups, ranks % ends.shape[1]], np.nan)
                for matching, ends in guides.items()
            }
            points = base
            for draws in self.draws[::-1]:
                points = draws(rng, points, groups, chosen)
            points = np.where(redraw & np.isfinite(points), points, base)
            return within_bounds(rng, np.where(given, start, points), fit.bounds)

        def screen(points: Floats, groups: Indices) -> Floats:
            return nlp.objective(points, Order.COST, groups).cost + _OFFSET

        def descend(points: Floats, groups: Indices) -> tuple[Floats, Floats]:
            # The outer product of the scores is cheaper than the Hessian, and never indefinite.
            guide, rough = nlp, replace(LEVENBERG_MARQUARDT, near=_NEAR)
            if nlp.barrier and not method:
                guide, rough = nlp.barrier(_BARRIER), replace(nlp.method, near=_NEAR)
            ends, costs = descend_batch(guide, points, groups, _STEPS, method or rough)
            if typed:
                real = true_costs(self.thinned, self.draws, ends, groups)
                costs = np.where(costs < HIGHEST_FEASIBLE, real, costs)
            return ends, costs + _OFFSET

        typed = sum(len(matching.own) for draws in self.draws for matching in draws.typed)
        drawn = sum(len(m.nonlinear) for draws in self.draws for m in draws.regressions)
        hard = 3 * (self.components - 1) + typed + drawn / 2
        predicted = predicted_in(self._arguments)
        thrift = max([1.0, *(node.predictor.expense for node in predicted)]) ** -0.25
        multistart = Multistart(
            fit.bounds,
            draw,
            screen,
            descend,
            self._families(),
            self._tie_break,
            descents=max(3, int(min(3 + 3 * hard, 20) * thrift)),
            candidates=max(8, int(min(8 + 8 * hard, 48) * thrift)),
            fewest_descents=int(min(3 + hard, 8)),
            least_patience=int(self.components > 1 or typed > 2),
            most_rounds=4 if hard else 2,
        )
        first = np.tile(fit.default_start(start), (fit.groups, 1))
        seeds = draw(rng, first, np.tile(np.isnan(start), (fit.groups, 1)), groups)
        with np.errstate(all="ignore"):
            pool = search(multistart, seeds[:, None], rng)
        pool.costs -= _OFFSET
        behind = (pool.costs - pool.costs[:, :1]) * self.thinned.source.rows / fit.groups
        pool.costs[(behind > _RIVALS) & (behind < np.inf)] = np.inf
        if self.components == 1 and not drawn:  # rivals are then only along one valley
            pool.costs[:, 1:] = np.inf
        owners = np.repeat(groups, pool.costs.shape[1])

        written = fit.row(Plus(*self._arguments))

        def canonical(points: Floats) -> Floats:
            own, signs = owners[: len(points)], np.where(np.isnan(start), 1.0, np.nan)
            projected = Projected(nlp.objective, nlp.objective, np.zeros(0, int), fit.bounds)
            points = canonicalize(nlp, written, self._places, points, own, signs, projected)
            for draws in self.draws:
                points = in_rising_order(draws, nlp, points, own, ~np.isnan(start))
            return points

        ends = canonical(pool.points.reshape(-1, size))
        pool.points, pool.canonical = ends.reshape(pool.points.shape), canonical
        return pool if method else replace(pool, starts=pool.points)

    @cached_property
    def _arguments(self) -> list[Expr]:
        """Those of all components, with each typed density."""
        return [arg for d in self.distributions for c in d.components for arg in c.args]

    @cached_property
    def _places(self) -> dict[Expr, int]:
        each = ((v, places_in(self.fit, v)) for v in variables(self.fit.signal))
        return {variable: min(places) for variable, places in each if len(places) == 1}

    def _guides(self, rng: np.random.Generator) -> dict[Matching, Floats]:
        """The best ends of each nonlinear regression by least squares, as (groups, ends, size)."""
        named = [list(draws.named.values()) for draws in self.draws]
        guides: dict[Matching, Floats] = {}
        for turn in range(max(map(len, named))) if all(named) else ():
            together = [own[min(turn, len(own) - 1)] for own in named]
            found = [n.regression for n in together if n.regression and n.regresses]
            if not any(matching.nonlinear and matching not in guides for matching in found):
                continue
            pool = self.explore(
                self._by_least_squares(together), self.start, int(rng.integers(2**31))
            )
            ends = np.where(np.isfinite(pool.costs)[..., None], pool.points, pool.points[:, :1])
            for matching in found:
                is_own = np.isin(np.arange(self.fit.layout.size), list(matching.own))
                guides.setdefault(matching, np.where(is_own, ends, np.nan))
        return guides

    def _by_least_squares(self, regressions: list[NamedDraws]) -> Fit:
        """The fit of a component of each output to its rows, in units of their scatter."""
        fit, loss = self.fit, read_loss("squares", ONE, set())[0]

        def plain(model: Model, left: Expr, right: Expr, residual: Expr) -> Model:
            return replace(
                model,
                left=left,
                right=right,
                prediction=right,
                loss=loss,
                residual=residual,
                signal=residual,
                spread=ONE,
                distribution=None,
            )

        models = []
        for model, named, draws in zip(fit.model.each, regressions, self.draws, strict=True):
            left, right = named.target, named.level
            if is_call(right, "log"):  # whose inside may have linear parameters
                left, right = exp(left), right.args[0]
            residual = difference(left, right)
            if fit.model.outputs:
                values = fit.value(left, fit.default_start(self.start), draws.rows.columns)
                residual = divide(residual, number(float(np.std(values[draws.rows.order])) or 1))
            models.append(plain(model, left, right, residual))
        whole = models[0]
        if fit.model.outputs:
            parts = zip(*((m.left, m.right, m.residual) for m in models), strict=True)
            whole = replace(plain(fit.model, *map(by_output, parts)), outputs=tuple(models))
        return replace(fit.on(fit.source), problem=replace(fit.problem, model=whole))

    def _tie_break(self, points: Floats) -> Floats:
        """Near any given start first, then positive signs."""
        distance = np.nan_to_num(abs(points - self.start) / (abs(points) + abs(self.start)))
        return (100 * distance + 2e-3 * (points < 0)).sum(axis=1)

    def _families(self) -> Mask:
        """The parameters of each component and of each two, and each typed one alone."""
        fit, every = self.fit, np.arange(self.fit.layout.size)
        parts = [every.tolist()]
        for distribution in self.distributions:
            each = [[fit.row(arg) for arg in c.args] for c in distribution.components]
            weights = [fit.row(component.weight) for component in distribution.components]
            for args, weight in zip(each, weights, strict=True):
                parts += [list(places_in(fit, *args)), list(places_in(fit, weight, *args))]
            parts += [list(places_in(fit, *a, *b, *weights)) for a, b in combinations(each, 2)]
        parts += [[place] for draws in self.draws for m in draws.typed for place in m.own]
        return np.unique([np.isin(every, part) for part in parts if part], axis=0)
