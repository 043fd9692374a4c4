"""Draw values for each parameter at the scale that its role and the data suggest.

The part of the formula around a parameter is a power of it, and is solved for the value that
gives it the wanted size at a random row.
"""

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices, Mask
from ..compile.kernel import value_of
from ..symbolic.tree import variables
from .sites import Site


class Scales:
    def __init__(
        self,
        sites: list[Site],
        angles: list[Expr],
        places: dict[Expr, int],
        columns: dict[Expr, Floats],
        observed: Floats,
        sizes: Indices,
    ) -> None:
        """The rows are ordered group by group, and `sizes` counts those of each."""
        self.sites, self.angles, self.places, self.columns = sites, angles, places, columns
        self.observed, self.sizes, self.firsts = observed, sizes, np.cumsum(sizes) - sizes
        means = np.add.reduceat(observed, self.firsts) / sizes
        self.salience = abs(observed - np.repeat(means, sizes))
        self.ends = {
            column: [extreme.reduceat(values, self.firsts) for extreme in (np.minimum, np.maximum)]
            for column, values in columns.items()
        }
        self.spectra: dict[tuple[Expr, int], tuple[Floats, Floats]] = {}

    def draw(self, rng: np.random.Generator, base: Floats, redraw: Mask, groups: Indices) -> Floats:
        points = base.copy()
        for site in self.sites:
            place = self.places[site.variable]
            rows = np.flatnonzero(redraw[:, place])
            values = self._values(rng, site, points[rows], groups[rows])
            # A few unguided draws cover what the reading gets wrong, but would find aliases.
            unguided = ~np.isfinite(values) | (
                rng.random(len(rows)) < 0.06 * (site.role != "frequency")
            )
            points[rows, place] = np.where(
                unguided,
                _signs(rng, len(rows), 0.7) * 10 ** (3 * rng.normal(size=len(rows))),
                values,
            )
        return points

    def turns(self, points: Floats, groups: Indices) -> Floats:
        """How many turns each periodic part makes over the data, as (points, parts)."""
        turns = np.zeros((len(points), len(self.angles)))
        for k, angle in enumerate(self.angles):
            given = self._given(angle, points, self.firsts[groups])
            for column in given.keys() & self.columns.keys():
                low, high = (
                    value_of(angle, given | {column: end[groups]}) for end in self.ends[column]
                )
                turns[:, k] = np.maximum(turns[:, k], np.nan_to_num(abs(high - low), posinf=0.0))
        return turns / (2 * np.pi)

    def _given(self, expr: Expr, points: Floats, rows: Indices) -> dict[Expr, Floats]:
        return {
            v: self.columns[v][rows] if v in self.columns else points[:, self.places[v]]
            for v in variables(expr)
        }

    def _column(self, site: Site) -> Expr | None:
        return next((v for v in variables(site.term, site.against) if v in self.columns), None)

    def _across(
        self,
        expr: Expr,
        site: Site,
        points: Floats,
        groups: Indices,
        rows: Indices,
        value: float | None,
    ) -> Floats:
        """The expression at the given rows, then at the two ends of the site's column."""
        given = self._given(expr, points, rows)
        if value is not None and site.variable in given:
            given[site.variable] = np.full(len(rows), value)
        if (column := self._column(site)) in given:
            given[column] = np.stack([given[column], *(end[groups] for end in self.ends[column])])
        return np.broadcast_to(value_of(expr, given), (3, len(rows)))

    def _values(
        self, rng: np.random.Generator, site: Site, points: Floats, groups: Indices
    ) -> Floats:
        count = len(points)

        def chance(share: float) -> Floats:
            return rng.random(count) < share

        def decades(low: float, high: float) -> Floats:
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

        def solved(target: Floats) -> Floats:
            return np.where(odd, np.sign(target / unit[0]), 1.0) * abs(target / unit[0]) ** (
                1 / power
            )

        match site.role:
            case "position" | "offset":
                # Beside a constant, as in sqrt(1 - e), draws must not all land on the edge.
                span = np.where(high == low, abs(here), high - low)
                inside = here + span * decades(-3, -1) * _signs(rng, count, 0.5)
                beyond = np.where(
                    chance(0.5), low - span * decades(-3, 1), high + span * decades(-3, 1)
                )
                alike = sign * abs(solved(here)) * decades(-2.3, 1.5)
                shares = (0.8, 0.5) if site.role == "position" else (0.1, 0.3)
                cancels = solved(-np.where(chance(shares[0]), inside, beyond))
                can_cancel = odd | (here * unit[0] < 0)  # as w0^2 - w^2 can
                return np.where(
                    can_cancel & (chance(shares[0]) | chance(shares[1])), cancels, alike
                )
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
            case "balance":  # of two terms, each of which is the larger on some rows
                reach = np.where(chance(0.85), 1.0, 4.0)
                return abs(solved(here)) * decades(-1, 1) ** reach
            case "share":
                return solved(rng.uniform(0.4, 1.0, count))
            case "size":
                return solved(here) * decades(-1, 1) * np.where(odd, _signs(rng, count, 0.9), 1.0)
        return sign * decades(-2, 2)

    def _rows(self, rng: np.random.Generator, groups: Indices, salient: bool) -> Floats:
        """A random row of each group. Half of the salient ones are the most extreme of several."""
        entrants = 12 if salient else 1
        rows = self.firsts[groups, None] + rng.integers(
            self.sizes[groups, None], size=(len(groups), entrants)
        )
        winner = self.salience[rows].argmax(axis=1) * (rng.random(len(groups)) < 0.5)
        return rows[np.arange(len(groups)), winner]

    def _cycles(self, rng: np.random.Generator, site: Site, groups: Indices) -> Floats:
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
        unguided = np.where(kind < 0.25, 0.15 * (most / 0.15) ** even, most * even)
        return np.where((kind > 0.55) & (heard > 0), heard, unguided)

    def _spectrum(self, column: Expr, group: int) -> tuple[Floats, Floats]:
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


class OutputScales:
    """The scales of each output, read from its own formula and rows."""

    def __init__(self, parts: list[tuple[Scales, Indices]]) -> None:
        """Each comes with the groups that have rows of it. Any other borrows from the next."""
        self._parts = parts
        self.sites = [site for scales, _ in parts for site in scales.sites]
        self.angles = [angle for scales, _ in parts for angle in scales.angles]

    def _each(self, groups: Indices) -> list[tuple[Scales, Indices]]:
        return [(scales, own.searchsorted(groups) % len(own)) for scales, own in self._parts]

    def draw(self, rng: np.random.Generator, base: Floats, redraw: Mask, groups: Indices) -> Floats:
        """An output at random draws its parameters, and the others draw what is left."""
        parts, points, left = self._each(groups), base, redraw.copy()
        if len(parts) == 1:
            return parts[0][0].draw(rng, base, redraw, parts[0][1])
        leaders = rng.integers(len(parts), size=(len(base), 1))
        for turn, (scales, own) in enumerate(parts * 2):
            places = [scales.places[site.variable] for site in scales.sites]
            mine = left & np.isin(np.arange(base.shape[1]), places) & (leaders <= turn)
            if mine.any():
                points, left = scales.draw(rng, points, mine, own), left & ~mine
        return points

    def turns(self, points: Floats, groups: Indices) -> Floats:
        return np.hstack([scales.turns(points, own) for scales, own in self._each(groups)])

    def rows(self, groups: Indices) -> Indices:
        """How many rows each of the periodic parts has, as (points, parts)."""
        each = self._each(groups)
        return np.hstack([np.tile(s.sizes[own, None], len(s.angles)) for s, own in each])


def _signs(rng: np.random.Generator, count: int, positive: float) -> Floats:
    return np.where(rng.random(count) < positive, 1.0, -1.0)
