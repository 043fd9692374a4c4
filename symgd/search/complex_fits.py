"""Starts for a model with complex values, whose form shows more than its real parts do."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices, Mask
from ..compile.fit import Fit
from ..compile.kernel import constants
from ..solve.objective import Box
from ..symbolic.calculus import differentiate
from ..symbolic.complex import is_complex, parts_of
from ..symbolic.functions import PARTS
from ..symbolic.problem import Model, by_output
from ..symbolic.rewrites import exponent_of
from ..symbolic.structure import factors_of
from ..symbolic.tree import (
    MINUS_ONE,
    ONE,
    TWO,
    UNIT,
    ZERO,
    Call,
    Plus,
    Power,
    Times,
    difference,
    fold,
    is_call,
    leaves,
    substitute,
    walk,
)
from .fits import FitSearch
from .multistart import Multistart, Pool
from .scales import Scales
from .sites import Role, Site

_CELLS = 200  # that candidates are tried on
_NEGATIVE = 0.06  # the share of draws, for a parameter whose likeness shows only its size


class Phasor(NamedTuple):
    """The factor `amplitude^power*exp(1j*rate*phase)`, whose two parameters stand nowhere else."""

    amplitude: Expr
    power: int
    phase: Expr
    rate: float


class ComplexSearch(FitSearch):
    def __init__(self, fit: Fit, start: Floats, polar: bool = True) -> None:
        super().__init__(fit, start)
        written, self._polar = fit.problem.written, polar
        self._wholes = [fit.row((o.complex or o).right) for o in fit.model.each]
        self._likenesses = {
            output.prediction: _likeness(
                fit.row(
                    written.restored(output.complex.right if output.complex else output.prediction)
                ),
                written.complex_columns,
            )
            for output in fit.model.each
        }
        self.prediction = by_output([self._likenesses[side] for _, side in self.sides])
        if fit.model.outputs:  # each cell costs both parts of its row, so half of them have to do
            half = (int(self.sizes.max()) - 1) // 2
            self.searched_rows = max(min(half, _CELLS), 8 * fit.layout.size)

    def _scales_of(self, prediction: Expr, rows: Mask, sizes: Indices) -> Scales:
        scales = super()._scales_of(self._likenesses[prediction], rows, sizes)
        scales.sites = [replace(site, role=self._role(site)) for site in scales.sites]
        return scales

    def _role(self, site: Site) -> Role:
        if site.role == "offset" and isinstance(site.term, Power) and site.term.args[1] is TWO:
            return "balance"
        # Past 1, a power turns a complex value beyond the half plane that it came from.
        columns = self.fit.problem.written.complex_columns
        powers = (node.args for node in walk(self._wholes) if isinstance(node, Power))
        is_share = any(by == site.variable and is_complex(base, columns) for base, by in powers)
        return "share" if is_share else site.role

    @cached_property
    def multistart(self) -> Multistart:
        """A complex operation is several real ones, so the rounds are smaller."""
        usual = super().multistart
        return replace(usual, descents=max(3, usual.descents // 2))

    def draw(self, rng: np.random.Generator, base: Floats, redraw: Mask, groups: Indices) -> Floats:
        """A complex wave may turn either way."""
        points, shares = super().draw(rng, base, redraw, groups), np.zeros(base.shape[1])
        for site in self.scales.sites:
            shares[self.places[site.variable]] = 0.5 if site.role == "frequency" else _NEGATIVE
        flips = (
            redraw & (rng.random(base.shape) < shares) & (-points == self.fit.bounds.clip(-points))
        )
        return np.where(flips, -points, points)

    def by_least_squares(self, rng: np.random.Generator) -> Pool:
        """With each phasor as a real and an imaginary part, in which the model is linear."""
        if not (self._polar and self._phasors):
            return super().by_least_squares(rng)
        pool = ComplexSearch(*self._rectangular(), polar=False).by_least_squares(rng)
        for points in (pool.points, pool.starts, *(ends for ends, _ in pool.met)):
            for phasor in self._phasors:
                size, phase = self.places[phasor.amplitude], self.places[phasor.phase]
                value = points[..., size] + 1j * points[..., phase]
                points[..., size] = abs(value) ** phasor.power
                turn, low = 2 * np.pi / abs(phasor.rate), self._lowest(phase, phasor)
                points[..., phase] = low + (np.angle(value) / phasor.rate - low) % turn
        pool.points = self.fit.bounds.clip(pool.points)
        return pool

    def _lowest(self, place: int, phasor: Phasor) -> float:
        """Where the whole turn begins that the bounds of a phase allow, if they allow one."""
        box, half = self.fit.bounds, np.pi / abs(phasor.rate)
        return max(box.low[place], min(-half, box.high[place] - 2 * half))

    @cached_property
    def _phasors(self) -> list[Phasor]:
        """Those that the bounds leave free. One with a start has to stay near it."""
        model, box, found = self.fit.model, self.fit.bounds, list[Phasor]()
        if not all(output.complex for output in model.each):
            return found
        whole = Plus(ONE, *self._wholes, *(self.fit.row(o.left) for o in model.each))
        free = {v for v, place in self.places.items() if np.isnan(self.start[place])}
        for phasor in _phasors_in(whole, free):
            size, phase = self.places[phasor.amplitude], self.places[phasor.phase]
            turns = (box.high[phase] - box.low[phase]) * abs(phasor.rate) / (2 * np.pi)
            if box.low[size] <= 0 and box.high[size] == np.inf and turns > 0.99:
                found.append(phasor)
        return found

    def _rectangular(self) -> tuple[Fit, Floats]:
        fit, model = self.fit, self.fit.model
        low, high, values = fit.bounds.low.copy(), fit.bounds.high.copy(), {}
        for amplitude, power, phase, _ in self._phasors:
            values[amplitude if power > 0 else Power(amplitude, MINUS_ONE)] = Plus(
                amplitude, Times(UNIT, phase)
            )
            values[phase] = ZERO
            places = [self.places[amplitude], self.places[phase]]
            low[places], high[places] = -np.inf, np.inf

        def changed(output: Model, whole: Expr) -> Model:
            assert output.complex is not None
            right = substitute(whole, values)
            part = getattr(
                parts_of(right, fit.problem.written.complex_columns), output.complex.part
            )
            residual = Times(difference(output.left, part), Power(output.spread, MINUS_ONE))
            return replace(
                output,
                prediction=part,
                residual=residual,
                complex=output.complex._replace(right=right),
            )

        outputs = tuple(map(changed, model.outputs, self._wholes, strict=True))
        model = replace(model, outputs=outputs, residual=by_output([o.residual for o in outputs]))
        return replace(
            fit, problem=replace(fit.problem, model=model), box=Box.of(low, high)
        ), self.start


def _phasors_in(whole: Expr, free: set[Expr]) -> list[Phasor]:
    found = []
    for product in reversed(walk([whole])):
        if not isinstance(product, Times):
            continue
        factors = factors_of(product)
        own = free - leaves(substitute(whole, {product: ONE}))
        own = {v for v in own if sum(v in leaves(factor) for factor in factors) == 1}
        amplitudes = [
            (v, power)
            for power in (1, -1)
            for v in sorted(own, key=str)
            if (v if power > 0 else Power(v, MINUS_ONE)) in factors
        ]
        phases = [
            (v, constants([rate.im])[0])
            for exponent in filter(None, map(exponent_of, factors))
            for v in sorted(own & leaves(exponent), key=str)
            if (rate := parts_of(differentiate(exponent, v))).re is ZERO and not leaves(rate.im)
        ]
        if amplitudes and phases and phases[0][1]:
            found.append(Phasor(*amplitudes[0], *phases[0]))
            free = free - {amplitudes[0][0], phases[0][0]}
    return found


def _likeness(expr: Expr, columns: frozenset[str]) -> Expr:
    """A real formula with its parameters in like roles: a sum is its modulus, and exp a wave."""

    def modulus(terms: list[Expr]) -> Expr:
        squares = [Power(term, TWO) for term in terms if term is not ZERO]
        return Call("sqrt", Plus(*squares)) if squares[1:] else Plus(*terms)

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if is_call(node, *PARTS):
            return args[0]
        if not is_complex(node, columns):
            return node.func(*args) if args else node
        if not args:
            return ONE if node is UNIT else modulus([*parts_of(node, columns)])
        if (exponent := exponent_of(node)) is not None:
            decay, angle = parts_of(exponent, columns)
            return Times(Call("exp", decay), Call("cos", angle))
        if not isinstance(node, Plus):
            return node.func(*args)
        # Terms along one axis can cancel, which is what makes a resonance.
        pairs = [parts_of(term, columns) for term in node.args]
        axes = ([z[k] for z in pairs if z[1 - k] is ZERO] for k in (0, 1))
        others = [arg for arg, z in zip(args, pairs, strict=True) if ZERO not in z]
        return modulus([*(Plus(*terms) for terms in axes if terms), *others])

    return fold([expr], visit)[expr]
