"""Differential equations with their sensitivities, compiled for plain floats."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Indices
from ..symbolic.algebra import add, multiply, subtract
from ..symbolic.edges import edges_of
from ..symbolic.predictor import Compiler
from ..symbolic.rewrites import guarded, stabilised
from ..symbolic.tree import ZERO, Call, Plus, Power, Times, difference, fold, leaves, substitute
from .switches import on_switch, with_modes
from .system import Component, Sensitivities, System, Wrt

type Numbers = list[float]
_DENSE = 60  # components
FAULTS = (ArithmeticError, ValueError)  # of floats, where NumPy gives inf or NaN


def _never_complex(exprs: Sequence[Expr]) -> list[Expr]:
    """Python's ** makes a root of a negative number complex, where its pow raises an error."""

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if isinstance(node, Power) and leaves(node.args[0]) and not args[1].is_Integer:
            return Call("pow", *args)
        return node.func(*args) if args else node

    done = fold(exprs, visit)
    return [done[expr] for expr in exprs]


class Code:
    """Formulas in the time, the components and the constants. The first `values` are no slopes."""

    def __init__(
        self, exprs: Sequence[Expr], inputs: Sequence[Expr | tuple], values: int, compile_: Compiler
    ) -> None:
        self.quick = compile_(_never_complex(exprs), inputs, floats=True)
        self._careful = cache(lambda: compile_(guarded(exprs, values), inputs))

    def careful(self, time: float, *lists: Numbers) -> Numbers:
        """Slower, but it takes the limit of 0 × infinity, and ignores a branch not chosen."""
        return [*map(float, self._careful()(np.float64(time), *map(np.array, lists)))]

    def __call__(self, time: float, *lists: Numbers) -> Numbers:
        try:
            return [*map(float, self.quick(time, *lists))]
        except FAULTS:
            return self.careful(time, *lists)


class Field:
    """The right sides of some components, smooth while their constants are held.

    The constants are the arguments, the modes, and last the straight piece of each input.
    """

    def __init__(
        self,
        system: System,
        wanted: tuple[Component, ...],
        compile_: Compiler,
        sliding: int | None = None,  # the switch that the states are held on
    ) -> None:
        self.system, self._compile, self.sliding = system, compile_, sliding
        since = sp.Symbol("`since")
        pieces = [sp.symbols(f"`value{k} `rise{k}") for k in range(len(system.inputs))]
        self._lines = {
            name: Plus(value, Times(rise, difference(system.time, since)))
            for name, (value, rise) in zip(system.inputs, pieces, strict=True)
        }
        self.components = Sensitivities(system, system.slopes).needed_for(wanted)
        self.places = {component: k for k, component in enumerate(self.components)}
        self.states = [c.state for c in self.components if not c.wrt]
        slopes = [
            stabilised(substitute(slope, self._lines)) if k in self.states else ZERO
            for k, slope in enumerate(system.slopes)
        ]
        smooth, self.switches = with_modes(slopes, {system.time, *system.states})
        if sliding is not None:
            smooth, self.switches[sliding] = on_switch(system, smooth, self.switches[sliding])
        self._derived = Sensitivities(system, smooth)
        self._symbols = tuple(map(self._derived.symbol, self.components))
        modes = [switch.mode for switch in self.switches]
        parts = [since, *(part for piece in pieces for part in piece)] if pieces else []
        self._inputs = [system.time, self._symbols, (*system.arguments, *modes, *parts)]
        self.slopes = self._code([*map(self._derived.slope, self.components)], len(self.states))
        self.orders = [*dict.fromkeys(c.wrt for c in self.components if c.wrt)]
        self._moving = {system.arguments[k] for wrt in self.orders for k in wrt}
        self.on_inputs = [k for k, s in enumerate(self.switches) if since in leaves(s.level)]
        # Those whose times cannot be told in advance.
        self.watched = [k for k, s in enumerate(self.switches) if not self._is_timed(s.level)]
        driving = [substitute(slope, dict.fromkeys(self._lines.values(), ZERO)) for slope in smooth]
        self.is_forced = any(system.time in leaves(slope) for slope in driving)
        self.shifts, self._jacobians = cache(self._shifts), cache(self._jacobian)
        self.sliding_on = cache(partial(Field, system, wanted, compile_))

    def _code(self, exprs: Sequence[Expr], values: int, *more: tuple) -> Code:
        return Code(exprs, [*self._inputs, *more], values, self._compile)

    def _is_timed(self, level: Expr) -> bool:
        time = self.system.time
        return leaves(level).isdisjoint(self.system.states) and time not in leaves(
            self._derived.derive(level, time)
        )

    @cached_property
    def exhaustible(self) -> list[int]:
        """The places of the states that stand under a root or a logarithm."""
        edges = edges_of(Plus(*self.system.slopes), self.system.states)
        held = {leaf for edge in edges for leaf in leaves(edge)}
        return [k for k, symbol in enumerate(self._symbols) if symbol in held]

    @cached_property
    def start(self) -> Callable[[Numbers], Sequence[float]]:
        compiled = self._compile([self.system.start], [self.system.arguments])
        return lambda arguments: compiled(np.array(arguments))

    @cached_property
    def initial(self) -> Code:
        values = [substitute(self._derived.initial(c), self._lines) for c in self.components]
        return self._code(values, len(self.states))

    @property
    def band(self) -> int | None:
        """Where a whole Jacobian is slow to factor, its blocks on the diagonal steer as well."""
        return len(self.states) - 1 if len(self.components) > _DENSE else None

    def _jacobian(self, band: int | None) -> tuple[Code, Indices]:
        """Its entries that are not 0, and their places in the flat matrix."""
        places = {symbol: k for k, symbol in enumerate(self._symbols)}
        slopes = [*map(self._derived.slope, self.components)]
        pairs = [(i, places[s]) for i, f in enumerate(slopes) for s in leaves(f) & places.keys()]
        if band is not None:
            pairs = [(i, j) for i, j in pairs if self.components[i].wrt == self.components[j].wrt]
        entries = [self._derived.derive(slopes[i], self._symbols[j]) for i, j in pairs]
        flat = [(i if band is None else band + i - j) * len(slopes) + j for i, j in pairs]
        return self._code(entries, 0), np.array(flat, int)

    def jacobian_at(
        self, time: float, values: Numbers, constants: Numbers, band: int | None = None
    ) -> Floats:
        """Given a band, it is packed as LSODA takes it."""
        code, places = self._jacobians(band)
        matrix = np.zeros((len(values) if band is None else 2 * band + 1, len(values)))
        matrix.put(places, code(time, values, constants))
        return matrix

    @cached_property
    def is_linear(self) -> bool:
        """In the states and inputs together, with coefficients that are constant."""
        system, derive = self.system, self._derived.derive
        slopes, varying = [system.slopes[k] for k in self.states], {*system.states, *system.inputs}
        partials = (derive(slope, name) for slope in slopes for name in leaves(slope) & varying)
        is_steady = not (self.switches or self.is_forced)
        return is_steady and all(leaves(partial).isdisjoint(varying) for partial in partials)

    @cached_property
    def levels(self) -> Code:
        """The level of each switch, and then how fast each changes."""
        levels = [switch.level for switch in self.switches]
        return self._code([*levels, *map(self._derived.by_time, levels)], len(levels))

    @cached_property
    def followers(self) -> list[list[int]]:
        """For each switch, those whose levels jump with its mode."""
        found = []
        for switch in self.switches:
            modes, places = {switch.mode}, []
            for k, other in enumerate(self.switches):
                if not modes.isdisjoint(leaves(other.level)):
                    modes.add(other.mode)
                    places.append(k)
            found.append(places)
        return found

    # The time of an event may move with the arguments. Its derivatives are called shifts here.

    @cached_property
    def _shift_symbols(self) -> dict[Wrt, Expr]:
        return {wrt: sp.Symbol(f"`shift{wrt}") for wrt in self.orders}

    def _along(self, expr: Expr, wrt: Wrt) -> Expr:
        """The derivative for these arguments, as the time follows the event."""
        derived, shifts = self._derived, self._shift_symbols
        for k in wrt:
            bent = [
                multiply(derived.derive(expr, shift), shifts[tuple(sorted((*lower, k)))])
                for lower, shift in shifts.items()
                if shift in leaves(expr)
            ]
            moved = multiply(derived.by_time(expr), shifts[k,])
            expr = add(derived.by_argument(expr, k), moved, *bent)
        return expr

    def _with_shifts(self, exprs: Sequence[Expr]) -> Code:
        return self._code(exprs, 0, tuple(self._shift_symbols.values()))

    def _shifts(self, switch: int | None) -> Code | None:
        """For a switch or the start: the derivatives of its level, which the shifts make 0.

        The last value is how fast the level changes. None if the event does not move.
        """
        if switch is None:
            level = subtract(self.system.time, self.system.start or ZERO)
        else:
            level = self.switches[switch].level
        if not self.orders or leaves(level).isdisjoint({*self._moving, *self.system.states}):
            return None
        along = [self._along(level, wrt) for wrt in self.orders]
        return self._with_shifts([*along, self._derived.by_time(level)])

    @cached_property
    def carried(self) -> Code:
        """The derivatives of the states along an event, which are the same on both its sides."""
        states = self.system.states
        return self._with_shifts([self._along(states[c.state], c.wrt) for c in self.components])

    @cached_property
    def carried_initial(self) -> Code:
        values = [substitute(value, self._lines) for value in self.system.initial]
        return self._with_shifts([self._along(values[c.state], c.wrt) for c in self.components])


field_of: Callable[..., Field] = lru_cache(maxsize=128)(Field)
