"""Differential equations as a system of the first order, and the equations of its sensitivities."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ..symbolic.algebra import add, multiply, negative
from ..symbolic.calculus import Derivatives
from ..symbolic.printing import without_sign
from ..symbolic.tree import ONE, ZERO, Plus, Slope, Times, leaves, variables

type Wrt = tuple[int, ...]  # places among the arguments of a system, in rising order


@dataclass(frozen=True)
class System:
    """d(states)/d(time) = slopes, and states = initial where time = start."""

    time: sp.Symbol
    states: tuple[sp.Symbol, ...]  # an equation of the second order has two: x and `dx/dt`
    slopes: tuple[Expr, ...]
    initial: tuple[Expr, ...]
    start: Expr | None  # None for the earliest row
    inputs: tuple[sp.Symbol, ...]  # the columns that are interpolated
    labels: tuple[Expr, ...]  # the states as reports show them

    @cached_property
    def arguments(self) -> tuple[Expr, ...]:
        """The parameters, and any columns that give initial values."""
        own = {self.time, *self.states, *self.inputs}
        found = variables(*self.slopes, *self.initial, self.start or ZERO)
        return tuple(variable for variable in found if variable not in own)

    @cached_property
    def influences(self) -> tuple[frozenset[Expr], ...]:
        """All that each state depends on, also by way of others."""
        direct = {
            state: leaves(slope) | leaves(value) | leaves(self.start or ZERO)
            for state, slope, value in zip(self.states, self.slopes, self.initial, strict=True)
        }

        def reached(state: Expr) -> frozenset[Expr]:
            found, waiting = {state}, [state]
            while waiting:
                new = direct.get(waiting.pop(), frozenset()) - found
                found |= new
                waiting += new
            return frozenset(found)

        return tuple(map(reached, self.states))


class Component(NamedTuple):
    """A state, or one of its derivatives for the arguments: a sensitivity."""

    state: int
    wrt: Wrt = ()

    def by(self, argument: int) -> Component:
        return Component(self.state, tuple(sorted((*self.wrt, argument))))


class Sensitivities:
    """The equation of each component, by differentiating that of its state."""

    def __init__(self, system: System, slopes: tuple[Expr, ...]) -> None:
        self.system, self.derive = system, Derivatives()
        self.components = {state: Component(k) for k, state in enumerate(system.states)}
        self._slopes = {Component(k): slope for k, slope in enumerate(slopes)}

    def exists(self, component: Component) -> bool:
        """Whether it can be other than 0."""
        influences = self.system.influences[component.state]
        return all(self.system.arguments[k] in influences for k in component.wrt)

    def symbol(self, component: Component) -> Expr:
        if not component.wrt:
            return self.system.states[component.state]
        if not self.exists(component):
            return ZERO
        symbol = sp.Symbol(f"`s{component.state}{component.wrt}")
        self.components[symbol] = component
        return symbol

    def label(self, component: Component) -> Expr:
        state, wrt = self.system.labels[component.state], component.wrt
        return Slope("∂", state, *(self.system.arguments[k] for k in wrt)) if wrt else state

    def slope(self, component: Component) -> Expr:
        if component not in self._slopes:
            lower = Component(component.state, component.wrt[:-1])
            self._slopes[component] = self.by_argument(self.slope(lower), component.wrt[-1])
        return self._slopes[component]

    def initial(self, component: Component) -> Expr:
        """Its value at a start that does not move."""
        value = self.system.initial[component.state]
        for k in component.wrt:
            value = self.derive(value, self.system.arguments[k])
        return value

    def by_argument(self, expr: Expr, k: int) -> Expr:
        """The total derivative for an argument, at a fixed time."""
        return self._total(expr, self.system.arguments[k], lambda c: self.symbol(c.by(k)))

    def by_time(self, expr: Expr) -> Expr:
        return self._total(expr, self.system.time, self.slope)

    def _total(self, expr: Expr, variable: Expr, rate: Callable[[Component], Expr]) -> Expr:
        held = sorted(leaves(expr) & self.components.keys(), key=self.components.__getitem__)
        rates = [(symbol, rate(self.components[symbol])) for symbol in held]
        pairs = [(symbol, rate) for symbol, rate in [*rates, (variable, ONE)] if rate is not ZERO]
        return add(*(multiply(_kept(self.derive(expr, symbol)), rate) for symbol, rate in pairs))

    def needed_for(self, wanted: Iterable[Component]) -> list[Component]:
        """All that has to be integrated with these: the states first, then order by order."""
        system, wanted = self.system, list(wanted)
        influences = frozenset().union(*(system.influences[c.state] for c in wanted))
        states = [k for k, state in enumerate(system.states) if state in influences]
        orders = {
            part for c in wanted for n in range(len(c.wrt) + 1) for part in combinations(c.wrt, n)
        }
        ranked = sorted(orders, key=lambda wrt: (len(wrt), wrt))
        return [c for wrt in ranked for k in states if self.exists(c := Component(k, wrt))]


def _kept(factor: Expr) -> Expr:
    """A product as one factor, which the sensitivities for every argument then share."""
    plain = without_sign(factor)
    if not isinstance(factor if plain is None else plain, Times):
        return factor
    return Plus(factor) if plain is None else negative(Plus(plain))


@lru_cache(maxsize=64)
def sensitivities_of(system: System) -> Sensitivities:
    return Sensitivities(system, system.slopes)
