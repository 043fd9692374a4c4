"""Read each parameter's scale from its place in the formula and from the data.

What is added to something known is a position, or of that size. What stands inside a function
makes the function's argument vary by about 1 over the data; inside `sin`, by whole turns. There is
no list of models: the part of the formula around a parameter is a power of it, and is solved for
the value that gives it the wanted size at a random row.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Literal

import numpy as np
from sympy import Expr

from ..symbolic.functions import FUNCTIONS
from ..symbolic.grammar import is_comparison, negated
from ..symbolic.tree import ONE, Call, Plus, Power, Times, exact, is_call, leaves, variables
from .kernel import value_of

Array = np.ndarray
Role = Literal[
    "position", "offset", "rate", "frequency", "angle", "exponent", "growth", "size", "free"
]


@dataclass(frozen=True)
class Site:
    """The part of the formula that fixes a parameter's scale."""

    variable: Expr
    role: Role
    term: Expr  # a multiple of a power of the variable
    against: Expr = ONE  # what the term is compared with
    guesses: float = 0.0  # how much had to be assumed about parameters not yet drawn


@lru_cache(maxsize=128)
def sites_of(
    model: Expr, left: Expr, nonlinear: tuple[Expr, ...], linear: frozenset[Expr]
) -> list[Site]:
    """A site for each parameter, in an order in which each needs only those before it."""
    columns = leaves(model) - linear - set(nonlinear)
    unknown, sites = set(nonlinear), []
    while unknown:
        options = [
            _site(variable, path, left, frozenset(unknown - {variable}), linear, columns)
            for variable in [v for v in nonlinear if v in unknown][:20]
            for path in islice(_paths(model, variable), 3)
        ]
        sites.append(min(options, key=lambda site: site.guesses))
        unknown.remove(sites[-1].variable)
    return sites


def _paths(expr: Expr, variable: Expr) -> Iterator[list[tuple[Expr, int]]]:
    """Each way up from the variable to the top, as pairs of a node and which argument."""
    if expr == variable:
        yield []
    elif variable in leaves(expr):
        for k, arg in enumerate(expr.args):
            yield from ([*path, (expr, k)] for path in _paths(arg, variable))


def _site(
    variable: Expr,
    path: list[tuple[Expr, int]],
    left: Expr,
    unknown: frozenset[Expr],
    linear: frozenset[Expr],
    columns: frozenset[Expr],
) -> Site:
    term, guesses, has_amplitude = variable, 0.0, False

    def known(expr: Expr) -> bool:
        return leaves(expr).isdisjoint(unknown | linear | {variable})

    def site(role: Role, against: Expr = ONE) -> Site:
        return Site(variable, role, term, against, guesses)

    for level, (node, k) in enumerate(path):
        others = node.args[:k] + node.args[k + 1 :]
        ready, varies = [other for other in others if known(other)], bool(leaves(term) & columns)
        missing = any(leaves(other) & unknown for other in others)
        if isinstance(node, Times):
            term = Times(term, *ready)
            guesses += missing
            has_amplitude |= any(leaves(other) & linear for other in others)
        elif isinstance(node, Power) and k == 0:
            if ready and leaves(ready[0]) & columns and not varies:
                return site("growth", ready[0])
            term, guesses = Power(term, *ready) if ready else term, guesses + missing
        elif isinstance(node, Power):
            return site("rate" if varies else "exponent")
        elif isinstance(node, Plus) and level < len(path) - 1:
            guesses += 0.5 * (missing and not varies)
            if ready:
                beside = Plus(*ready)
                near_pole = _is_singular(path[level + 1][0])
                return site(
                    "position" if leaves(beside) & columns and not near_pole else "offset", beside
                )
        elif is_comparison(node) or is_call(node, "max", "min", "atan2"):
            if ready and exact(ready[0]) != 0:
                return site("position", negated(ready[0]))
        elif isinstance(node, Call) and node.name in ("sqrt", "cbrt", "abs"):
            term = Call(node.name, term)
        elif isinstance(node, Call) and node.name != "where":
            periodic = FUNCTIONS[node.name].periodic
            if varies:
                return site("frequency" if periodic else "rate")
            return site("angle" if periodic else "exponent")
    guesses += 2
    return site("free") if has_amplitude else site("size", left)


def _is_singular(node: Expr) -> bool:
    """Whether the node has a pole or an edge where its argument is zero."""
    whole_power = isinstance(node, Power) and node.args[1].is_Integer and node.args[1].p > 0
    return (isinstance(node, Power) and not whole_power) or is_call(
        node, "log", "log10", "log2", "sqrt"
    )


@dataclass(frozen=True)
class Scales:
    sites: list[Site]
    places: dict[Expr, int]
    columns: dict[Expr, Array]  # rows ordered group by group
    observed: Array
    sizes: Array

    def __post_init__(self) -> None:
        firsts = np.cumsum(self.sizes) - self.sizes
        means = np.add.reduceat(self.observed, firsts) / self.sizes
        self.__dict__.update(
            firsts=firsts,
            salience=abs(self.observed - np.repeat(means, self.sizes)),
            ends={
                c: (np.minimum.reduceat(v, firsts), np.maximum.reduceat(v, firsts))
                for c, v in self.columns.items()
            },
            spectra={},
        )

    def draw(self, rng: np.random.Generator, base: Array, redraw: Array, groups: Array) -> Array:
        points = base.copy()
        for site in self.sites:
            place = self.places[site.variable]
            rows = np.flatnonzero(redraw[:, place])
            values = self._values(rng, site, points[rows], groups[rows])
            # A few blind draws cover what the reading gets wrong; for a frequency they find aliases.
            blind = ~np.isfinite(values) | (
                rng.random(len(rows)) < 0.06 * (site.role != "frequency")
            )
            points[rows, place] = np.where(
                blind, _signs(rng, len(rows), 0.7) * 10 ** (3 * rng.normal(size=len(rows))), values
            )
        return points

    def turns(self, points: Array) -> Array:
        """How fast the periodic parts oscillate, by which the lowest of equal aliases is known."""
        groups, total = np.zeros(len(points), int), np.zeros(len(points))
        for site in self.sites:
            if site.role == "frequency":
                _, low, high = self._across(site.term, site, points, groups, groups, None)
                total += np.log1p(abs(high - low))
        return total

    def _column(self, site: Site) -> Expr | None:
        return next((v for v in variables(site.term, site.against) if v in self.columns), None)

    def _across(
        self, expr: Expr, site: Site, points: Array, groups: Array, rows: Array, value: float | None
    ) -> Array:
        """The expression at the given rows, then at the two ends of the site's column."""
        given = {
            v: self.columns[v][rows] if v in self.columns else points[:, self.places[v]]
            for v in variables(expr)
        }
        if value is not None and site.variable in given:
            given[site.variable] = np.full(len(rows), value)
        if (column := self._column(site)) in given:
            given[column] = np.stack([given[column], *(end[groups] for end in self.ends[column])])
        return np.broadcast_to(value_of(expr, given), (3, len(rows)))

    def _values(self, rng: np.random.Generator, site: Site, points: Array, groups: Array) -> Array:
        count = len(points)

        def chance(share: float) -> Array:
            return rng.random(count) < share

        def decades(low: float, high: float) -> Array:
            return 10 ** rng.uniform(low, high, count)

        rows = self._rows(rng, groups, salient=site.role == "position")
        unit, double, mirrored = (
            self._across(site.term, site, points, groups, rows, v) for v in (1.0, 2.0, -1.0)
        )
        widest = np.nan_to_num(abs(unit), posinf=0.0).argmax(axis=0), np.arange(count)
        power, odd = np.log2(double[widest] / unit[widest]), mirrored[widest] * unit[widest] < 0
        here, low, high = self._across(site.against, site, points, groups, rows, None)
        spread = np.fmax(
            np.fmax(abs(unit[1] - unit[0]), abs(unit[2] - unit[0])), abs(unit[2] - unit[1])
        )
        sign = np.where(odd, _signs(rng, count, 0.7), 1.0)

        def solved(target: Array) -> Array:
            return np.where(odd, np.sign(target / unit[0]), 1.0) * abs(target / unit[0]) ** (
                1 / power
            )

        match site.role:
            case "position" | "offset":
                inside = here + (high - low) * decades(-3, -1) * _signs(rng, count, 0.5)
                beyond = np.where(
                    chance(0.5),
                    low - (high - low) * decades(-3, 1),
                    high + (high - low) * decades(-3, 1),
                )
                alike = sign * abs(solved(here)) * decades(-2.3, 1.5)
                shares = (0.8, 0.5) if site.role == "position" else (0.1, 0.3)
                cancels = solved(-np.where(chance(shares[0]), inside, beyond))
                return np.where(odd & (chance(shares[0]) | chance(shares[1])), cancels, alike)
            case "rate":
                # Data spaced evenly in the logarithm change most among their first rows.
                local = np.where(chance(0.25), abs(unit[0] - unit[1]), spread)
                local = np.where(np.isfinite(local) & (local > 0), local, abs(unit[0]))
                return sign * local ** (-1 / power) * decades(-0.8, 2.2) ** np.sign(power)
            case "frequency":
                return (2 * np.pi * self._cycles(rng, site, groups) / spread) ** (1 / power)
            case "angle":
                return solved(rng.uniform(-np.pi, np.pi, count))
            case "exponent":
                return sign * abs(solved(decades(-0.8, 0.9)))
            case "growth":
                return abs(
                    solved(np.exp(_signs(rng, count, 0.5) * decades(-0.8, 1.7) / (high - low)))
                )
            case "size":
                return solved(here) * decades(-1, 1) * np.where(odd, _signs(rng, count, 0.9), 1.0)
        return sign * decades(-2, 2)

    def _rows(self, rng: np.random.Generator, groups: Array, salient: bool) -> Array:
        """A random row of each group. Half of the salient ones are the most extreme of several."""
        entrants = 12 if salient else 1
        rows = self.firsts[groups, None] + rng.integers(
            self.sizes[groups, None], size=(len(groups), entrants)
        )
        winner = self.salience[rows].argmax(axis=1) * (rng.random(len(groups)) < 0.5)
        return rows[np.arange(len(groups)), winner]

    def _cycles(self, rng: np.random.Generator, site: Site, groups: Array) -> Array:
        """Turns over the data: up to the Nyquist limit, and mostly where its spectrum has power."""
        most = np.maximum(self.sizes[groups] - 1, 2) / 2
        heard = np.full(len(groups), np.nan)
        for group in np.unique(groups) if len(self.sizes) <= 200 else ():
            cycles, shares = self._spectrum(self._column(site), group)
            mine = groups == group
            most[mine], heard[mine] = cycles[-1], rng.choice(cycles, mine.sum(), p=shares)
        heard *= rng.choice(
            [1, 1, 1, 0.5], len(groups)
        )  # sin(x)^2 has twice the frequency of sin(x)
        even, kind = rng.random((2, len(groups)))
        blind = np.where(kind < 0.25, 0.15 * (most / 0.15) ** even, most * even)
        return np.where((kind > 0.55) & (heard > 0), heard, blind)

    def _spectrum(self, column: Expr, group: int) -> tuple[Array, Array]:
        if (column, group) not in self.spectra:
            rows = slice(self.firsts[group], self.firsts[group] + self.sizes[group])
            x, y = self.columns[column][rows], self.observed[rows]
            gaps = np.diff(np.unique(x))
            bins = (
                int(np.clip(round(np.ptp(x) / np.median(gaps)), 2, 8 * len(x))) if len(gaps) else 2
            )
            at = np.rint((x - x.min()) / (np.ptp(x) or 1.0) * bins).astype(int)
            power = abs(np.fft.rfft(np.bincount(at, y - y.mean()), 6 * bins))
            power = np.nan_to_num((power / power.max()) ** 3) + 1e-12
            self.spectra[column, group] = np.arange(len(power)) / 6, power / power.sum()
        return self.spectra[column, group]


def _signs(rng: np.random.Generator, count: int, positive: float) -> Array:
    return np.where(rng.random(count) < positive, 1.0, -1.0)
