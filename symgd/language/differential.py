"""From differential equations and initial values to a system, whose states are predicted."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import sympy as sp
from sympy import Expr

from ..errors import InputError, did_you_mean
from ..predictors.integration import FINE, Accuracy
from ..predictors.record import Record
from ..predictors.states import RUN, State, system_in
from ..predictors.system import Component, System
from ..symbolic import limits
from ..symbolic.algebra import divide, negative, subtract
from ..symbolic.calculus import differentiate
from ..symbolic.functions import is_comparison
from ..symbolic.printing import brief
from ..symbolic.problem import Problem
from ..symbolic.specification import Definition, Specification
from ..symbolic.structure import tidied
from ..symbolic.tree import (
    DRAWN,
    ONE,
    ZERO,
    Applied,
    At,
    Call,
    Integral,
    Slope,
    Times,
    exact,
    is_call,
    leaves,
    names,
    rewrite,
    substitute,
    walk,
)
from .lowering import sums_written_out
from .rates import derivative, name_of
from .specifying import uses

_DOSES = (
    " For a later dose, add a short infusion to the equation: where(12 < t < 12.01, 100/0.01, 0)."
)


def is_equation(line: Expr) -> bool:
    """Whether it is a differential equation or an initial value."""
    return is_call(line, "=") and (isinstance(line.args[0], At) or bool(_slopes_in(line.args[0])))


def _slopes_in(*exprs: Expr) -> list[Expr]:
    nodes = walk(exprs, lambda node: isinstance(node, At))
    return [node for node in nodes if isinstance(node, Slope)]


def _order(node: Expr) -> int:
    return len(node.args) - 1 if isinstance(node, Slope) else 0


def _state(node: Expr) -> Expr:
    return node.args[0] if isinstance(node, Slope) else node


def _highest(lines: Iterable[Expr]) -> dict[Expr, Expr]:
    """For each state, the derivative that an equation has to give."""
    slopes = _slopes_in(*(line.args[0] for line in lines if is_equation(line)))
    return {
        state: max((slope for slope in slopes if _state(slope) == state), key=_order)
        for state in dict.fromkeys(map(_state, slopes))
    }


def states_of(lines: Iterable[Expr]) -> list[Expr]:
    """x and dx/dt, for an equation of the second order."""
    tops = _highest(lines).values()
    return [
        derivative(_state(top), top.args[1], order) for top in tops for order in range(_order(top))
    ]


def with_observed_states(
    lines: Sequence[Expr], columns: Collection[str], headers: Collection[str]
) -> list[Expr]:
    """The lines that are no equations, and `A = A` for each state that is a column."""
    others, states = [line for line in lines if not is_equation(line)], states_of(lines)
    if len(others) == len(lines):
        return others
    if not states:
        raise _no_equation(next(filter(is_equation, lines)).args[0].args[0])
    time = next(iter(_highest(lines).values())).args[1].name
    if time not in columns:
        spelt = sorted(name if name.isidentifier() else f"`{name}`" for name in headers)
        hint = did_you_mean(time, spelt) or f" There are {', '.join(spelt[:12])}." * bool(spelt)
        raise InputError(
            f"The derivatives are for {time}, which is no column.{hint} "
            "Name the column of times in them. A quotient needs both its columns."
        )
    lefts = [line.args[0] for line in others if is_comparison(line)]
    lefts = [sp.Symbol(left.name) if isinstance(left, Applied) else left for left in lefts]
    on_left = {*names(*lefts)}
    measured = [state for state in states if name_of(state) in {*columns} - on_left]
    if not measured and on_left.isdisjoint(columns):
        first = names(*lefts[-1:], states[0])[0]
        for name in (f"d{state}" for state in states if f"d{state}" in headers):
            raise InputError(
                f"{name}/d{time} is the derivative of {name[1:]}, which is no column. "
                f"For that of {name}, write d{name}/d{time}."
            )
        raise InputError(
            f"Nothing is measured: no state is a column, and no line has one on its left."
            f"{did_you_mean(first, headers)} Add a line such as y = {states[0]}."
        )
    return [*(Call("=", sp.Symbol(name_of(state)), state) for state in measured), *others]


def _no_equation(node: Expr) -> InputError:
    return InputError(
        f"{brief(_state(node))} has an initial value and no equation. "
        "Add a line with its derivative on the left."
    )


@dataclass(frozen=True)
class Dynamics:
    """The differential equations of a model."""

    written: Specification
    columns: Collection[str]
    whole: Sequence[tuple[str, int | None]]  # the fixed names, which may end a sum
    record: Record | None

    @cached_property
    def _lines(self) -> list[Expr]:
        """With the definitions written out. A measured name stands for the model's value."""
        self._refuse_integrals()
        written, states = self.written, {*map(name_of, states_of(self.written.equations))}
        observed = [Definition(*line.args) for line in written.observed if line.args[0].is_Symbol]
        observed = [d for d in observed if d.name not in (*uses(d.expr), name_of(d.right))]
        observed = [d for d in observed if not is_call(d.right, DRAWN)]
        for name in sorted(states & {*written.by_name, *(d.name for d in observed)}):
            raise InputError(f"{name} has both a differential equation and a formula. Drop one.")
        modelled = replace(written, definitions=(*written.definitions, *observed))
        lines = filter(is_equation, written.equations)
        return [sums_written_out(modelled.expanded(line), self.whole) for line in lines]

    def _refuse_integrals(self) -> None:
        """Within one, a state would be taken for a constant."""
        for node in (node for node in walk(self.written.lines) if isinstance(node, Integral)):
            inside = walk([node.args[0], *self.written.quantities([node.args[0]]).values()])
            is_over_time = node.args[1].name == self._time.name
            if any(_is_timed(n) or (is_over_time and n in self._labels) for n in inside):
                raise InputError(
                    f"{brief(node)} integrates a state. Give the integral an equation of its own, "
                    f"as in dQ/d{self._time} = ...; Q(0) = 0."
                )

    @cached_property
    def _tops(self) -> dict[Expr, Expr]:
        return _highest(self.written.equations)

    @property
    def _time(self) -> sp.Symbol:
        return next(iter(self._tops.values())).args[1]

    @cached_property
    def _labels(self) -> dict[Expr, sp.Symbol]:
        """The symbol of each state."""
        labels = states_of(self.written.equations)
        if len(labels) > limits.STATES:
            raise InputError(f"A model has at most {limits.STATES} states. Lump some together.")
        return {label: sp.Symbol(name_of(label)) for label in labels}

    @cached_property
    def _given(self) -> dict[Expr, Expr]:
        """What each highest derivative equals, in the states alone."""
        waiting = [line for line in self._lines if not isinstance(line.args[0], At)]
        given: dict[Expr, Expr] = {}
        for line in sorted(waiting, key=lambda line: len(_slopes_in(line.args[0]))):
            own = [slope for slope in _slopes_in(line.args[0]) if slope in self._tops.values()]
            if not (new := [slope for slope in own if slope not in given]):
                raise InputError(
                    f"{brief(_state(_slopes_in(line.args[0])[0]))} has two equations. Drop one."
                )
            given[new[0]] = _solved(line, new[0])
        for top in (top for top in self._tops.values() if top not in given):
            raise InputError(f"{brief(top)} needs an equation of its own. Add one.")
        needs = {top: {*_slopes_in(right)} & given.keys() for top, right in given.items()}
        try:
            order = [*TopologicalSorter(needs).static_order()]
        except CycleError as error:
            first, second = map(brief, error.args[1][:2])
            raise InputError(
                f"{first} and {second} are given in terms of each other. "
                "Solve the equations for them."
            ) from None
        for top in order:
            given[top] = substitute(given[top], {other: given[other] for other in needs[top]})
        return given

    @cached_property
    def _values(self) -> tuple[Expr | None, dict[Expr, Expr]]:
        """The time of the initial values, and that of every state as it was typed."""
        found = [(*line.args[0].args, line.args[1]) for line in self._lines if _is_value(line)]
        values: dict[Expr, Expr] = {}
        for label, time, value in found:
            shown = brief(At(label, time))
            if _state(label) not in self._tops:
                raise _no_equation(label)
            if label not in self._labels:
                raise InputError(
                    f"{shown} follows from the equation, so it takes no value. Drop it."
                )
            if not _is_same(time, found[0][1]):
                raise InputError(
                    f"The initial values {brief(At(*found[0][:2]))} and {shown} are at two "
                    "different times. Give all at one time; a state with none gets a parameter."
                    + _DOSES
                    * (label in values)
                )
            if label in values:
                raise InputError(f"{shown} is given twice. Drop one.")
            values[label] = value
        for label in (label for label in self._labels if label not in values):
            name = sp.Symbol(name_of(label).replace("/", "_") + "_0")
            values[label] = self.written.expanded(name)
        return found[0][1] if found else None, values

    def _in_states(self, expr: Expr) -> Expr:
        """With a symbol for each state, and no other derivative."""
        expr = substitute(substitute(expr, self._given), self._labels)
        for slope in _slopes_in(expr):
            top = self._tops[_state(slope)]
            raise InputError(f"The equation gives {brief(top)}, so {brief(slope)} is not known.")
        return expr

    def _at_start(self, expr: Expr, depth: int = 0) -> Expr:
        """With the initial value for each A(0), which is the only A(...) that equations take."""
        start, values = self._values
        found = {}
        for node in (node for node in walk([expr]) if isinstance(node, At)):
            label, time = node.args
            if start is None:
                raise InputError(
                    f"An equation holds {brief(node)}, and no initial value is given. "
                    f"Add one, as in {brief(node)} = a."
                )
            if not _is_same(time, start) or label not in values:
                raise InputError(
                    f"An equation holds {brief(node)}, and takes its states only at {self._time} "
                    f"or at the initial time. For a product, write {brief(label)}*({brief(time)})."
                )
            if depth > len(values):
                raise InputError(f"{brief(node)} is given in terms of itself. Give it a value.")
            found[node] = self._at_start(values[label], depth + 1)
        return substitute(expr, found)

    @cached_property
    def _whole_system(self) -> System:
        start, values = self._values
        states = tuple(self._labels.values())
        rates = (derivative(_state(label), self._time, _order(label) + 1) for label in self._labels)
        slopes = [self._in_states(self._at_start(self._given.get(rate, rate))) for rate in rates]
        initial = [self._at_start(values[label]) for label in self._labels]
        driving = [name for name in names(*slopes) if name in self.columns]
        inputs = tuple(s for s in map(sp.Symbol, driving) if s not in (self._time, *states))
        for label, value in zip(self._labels, initial, strict=True):
            for name in leaves(value) & {*states, self._time}:
                raise InputError(
                    f"The initial value of {brief(label)} holds {brief(name)}, which varies. "
                    "Give a number, a parameter, or another initial value such as A(0)."
                )
        for name in leaves(start or ZERO) & {*states, *inputs, self._time}:
            raise InputError(f"The initial time holds {brief(name)}, which varies. Rename one.")
        return System(
            self._time, states, tuple(slopes), tuple(initial), start, inputs, tuple(self._labels)
        )

    @cached_property
    def _needed(self) -> frozenset[Expr]:
        """All that the measured lines depend on."""
        system, written = self._whole_system, self.written
        rights = [written.expanded(line.args[1]) for line in written.observed]
        held = frozenset().union(*(leaves(self._in_states(_now(right))) for right in rights))
        reached = dict(zip(system.states, system.influences, strict=True))
        if held.isdisjoint(reached):
            raise InputError(
                "No measured line holds a state of the differential equations. "
                f"Write one such as y = {brief(system.labels[0])}."
            )
        return held.union(*(reached[state] for state in held if state in reached))

    @cached_property
    def system(self) -> System:
        """Without the states that nothing measured depends on, if they have parameters."""
        system = self._whole_system
        count = sum(len(reached & {*system.arguments}) for reached in system.influences)
        if count > limits.SENSITIVITIES:
            raise InputError(
                f"The states have {count:,} derivatives for the parameters, and the limit is "
                f"{limits.SENSITIVITIES:,}. Write numbers for the parameters that are known."
            )
        unknown = {name for name in system.arguments if name.name not in dict(self.whole)}
        if self._needed >= {*unknown, *system.inputs}:
            return system
        kept = [k for k, state in enumerate(system.states) if state in self._needed]
        parts = ("states", "slopes", "initial", "labels")
        return replace(
            system,
            **{part: tuple(getattr(system, part)[k] for k in kept) for part in parts},
            inputs=tuple(name for name in system.inputs if name in self._needed),
        )

    @property
    def idle(self) -> tuple[str, ...]:
        """The parameters that only the states left out have."""
        used = names(*self.system.arguments, *map(self.written.expanded, self.written.observed))
        others = {*used, *self.columns, *dict(self.whole)}
        return tuple(name for name in names(*self._whole_system.arguments) if name not in others)

    @property
    def notes(self) -> list[str]:
        system, notes = self.system, []
        if states := [brief(label) for label in self._labels if label not in system.labels]:
            notes.append(f"Nothing measured depends on {', '.join(states)}, so that is left out.")
        if self.idle:
            notes[-1] += f" The data say nothing about {', '.join(self.idle)}."
        if system.inputs:
            inputs = ", ".join(map(brief, system.inputs))
            notes.append(f"Between the rows, the equations take {inputs} to change linearly.")
        for name in names(*system.arguments):
            if name in self.columns:
                notes.append(f"Rows with the same {name} share one solution of the equations.")
        return notes

    @cached_property
    def _accuracy(self) -> Accuracy:
        """Under a logarithm, a state counts as much where it has all but decayed."""
        rights = walk(self.written.expanded(line.args[1]) for line in self.written.observed)
        inside = (leaves(node) for node in rights if is_call(node, "log", "log10", "log2"))
        is_logged = any(not held.isdisjoint(self.system.states) for held in inside)
        return FINE._replace(depth=1e-15) if is_logged else FINE

    def predicted(self, expr: Expr) -> Expr:
        """A right side, with each state and input as a function of the parameters."""
        system = self.system
        any_state = State(system, self.record, Component(0), self._accuracy)
        run = RUN if self.record and self.record.runs[1:] else ZERO

        def along(part: Expr, time: Expr) -> Expr:
            timed = (node for node in walk([part], _is_timed) if _is_timed(node))
            marks = {node: sp.Dummy() for node in timed}
            inside = self._in_states(self._given_at_start(substitute(part, marks)))
            filled = any_state.filled(inside, (time, run, *system.arguments))
            return substitute(
                filled,
                {mark: along(n.args[0], along(n.args[1], time)) for n, mark in marks.items()},
            )

        return along(expr, system.time)

    def _given_at_start(self, expr: Expr) -> Expr:
        return self._at_start(substitute(expr, self._given))


def with_states_read(expr: Expr, problem: Problem) -> Expr:
    """A formula apart from the model, in which A(10) is a state at that time."""
    if (found := system_in(problem.formula)) is None:
        return expr
    system, typed = found.system, states_of(problem.written.equations)

    def change(node: Expr) -> Expr:
        if not (isinstance(node, Applied) and (state := sp.Symbol(node.name)) in typed):
            return node
        if node.args[1:] or not node.args:
            raise InputError(f"{brief(node)} is a state, which takes one time. Write {state}(1).")
        if state not in system.states:
            raise InputError(
                f"{brief(node)} is left out, as nothing measured depends on it. To keep it, give "
                f"a value to {', '.join(problem.idle) or 'its parameters'}."
            )
        if found.record and found.record.runs[1:]:
            raise InputError(f"{brief(node)} follows the rows of each group. Use predict for it.")
        for name in sorted({*names(*system.arguments)} - {*problem.parameters, *problem.fixed}):
            raise InputError(
                f"{brief(node)} depends on the column {name}. Write a number for {name} in the "
                "model, or use predict."
            )
        return found.filled(state, (node.args[0], ZERO, *system.arguments))

    return rewrite(expr, change)


def _is_timed(node: Expr) -> bool:
    return isinstance(node, At)


def _is_value(line: Expr) -> bool:
    return _is_timed(line.args[0])


def _now(expr: Expr) -> Expr:
    """With the time of each A(...) as a mere factor, for when only the names matter."""
    return rewrite(expr, lambda node: Times(*node.args) if _is_timed(node) else node)


def _is_same(time: Expr, other: Expr) -> bool:
    return exact(tidied(subtract(time, other))) == 0


def _solved(line: Expr, slope: Expr) -> Expr:
    """What the derivative equals, if the equation is linear in it."""
    left, right = line.args
    if left is slope and slope not in _slopes_in(right):
        return right
    slopes = {node: sp.Dummy() for node in _slopes_in(line)}
    back, unknown = {dummy: node for node, dummy in slopes.items()}, slopes[slope]
    timed = {node: sp.Dummy() for node in walk([line]) if _is_timed(node)}
    back |= {dummy: node for node, dummy in timed.items()}
    left, right = (substitute(side, slopes | timed) for side in (left, right))
    factor = differentiate(subtract(left, right), unknown)
    is_bent = any(
        isinstance(node, Call) and unknown in leaves(node) for node in walk([left, right])
    )
    if factor is ZERO or unknown in leaves(factor) or is_bent:
        raise InputError(f"The equation {brief(line)} has to be solved for {brief(slope)}.")
    left, right = (tidied(substitute(side, {unknown: ZERO})) for side in (left, right))
    rest = subtract(right, left) if right is not ZERO else negative(left)
    return substitute(rest if factor is ONE else divide(rest, factor), back)
