"""Differential equations as they were read, and the equations of their sensitivities."""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr

from ...language.rates import name_of
from ...predictors.states import State, system_in
from ...predictors.switches import with_modes
from ...predictors.system import Component, System, sensitivities_of
from ...symbolic.algebra import add, multiply, negative
from ...symbolic.printing import without_sign
from ...symbolic.specification import Specification
from ...symbolic.tree import (
    ONE,
    ZERO,
    At,
    Call,
    Plus,
    Slope,
    Times,
    leaves,
    negated,
    size,
    substitute,
    variables,
)
from ..digits import numeral
from ..document import Block, Equations, Line, Section, Text, equation, joined, paragraph
from ..marks import DOTS, Mark
from .subject import Subject

_BRIEF, _MOST = 12, 60  # equations: of a plain report, and of one that explains
_LONGEST = 400  # nodes of one of them


def is_state_line(line: Expr) -> bool:
    """Whether it is the `A = A` of a state that is a column, which nobody typed."""
    left, right = line.args
    return left.is_Symbol and isinstance(right, sp.Symbol | Slope) and left.name == name_of(right)


def headline(written: Specification) -> Expr:
    """What a title shows of a formula."""
    is_all_states = written.equations and all(map(is_state_line, written.observed))
    return written.equations[0] if is_all_states else written.goal


def facts(subject: Subject) -> Iterator[tuple[str, Text]]:
    if (state := system_in(subject.problem.formula)) is None:
        return
    system, written = state.system, subject.problem.written
    yield "Measured", joined([line.args[1]] for line in written.observed if is_state_line(line))
    typed = {line.args[0].args[0] for line in written.equations if isinstance(line.args[0], At)}
    pairs = zip(system.labels, system.initial, strict=True)
    if values := joined([Call("=", *pair)] for pair in pairs if pair[0] not in typed):
        yield "Initially", [*values, " at ", *_start(state)]
    yield "Inputs", joined([name] for name in system.inputs)


def _start(state: State) -> Text:
    system, record = state.system, state.record
    if system.start is not None:
        return [Call("=", system.time, system.start)]
    if record is None or record.runs[1:]:
        return ["the earliest row" + " of each group" * bool(record)]
    return [Call("=", system.time, numeral(record.runs[0].earliest)), ", the earliest row"]


def sensitivities(subject: Subject) -> Section | None:
    if (state := system_in(subject.problem.formula)) is None:
        return None
    writer = _Writer(subject, state.system)
    if not writer.components:
        return None
    text: list[str | Expr] = [
        "The states are integrated numerically, together with their derivatives for the "
        "parameters. Those follow from differentiating each equation and its initial value"
    ]
    primes = joined([Call("=", short, label)] for label, short in writer.primes.items())
    blocks: list[Block] = [paragraph(*text, *[", with ", *primes] * bool(primes), ":")]
    is_short = len(writer.components) <= _BRIEF
    shown = writer.components[:_MOST] if is_short or subject.explains else []
    lines = [writer.line(component) for component in shown] or [writer.in_general()]
    if shown and writer.components[_MOST:]:
        lines.append(equation(None, DOTS))
    blocks.append(Equations(lines))
    if not shown:
        state_name, slope, parameter = writer.letters
        blocks.append(
            paragraph(
                "Here ", state_name, " is the vector of states, ", slope,
                " that of their right sides, and ", parameter, " any parameter.",
            )
        )  # fmt: skip
    return Section("Sensitivity equations", [*blocks, *writer.switches()])


class _Writer:
    def __init__(self, subject: Subject, system: System) -> None:
        self.subject, self.system, self.derived = subject, system, sensitivities_of(system)
        self._moving = {
            argument: k
            for k, argument in enumerate(system.arguments)
            if variables(*argument.args[:1], argument)[0].name in subject.problem.parameters
        }
        each = (
            Component(j, (k,)) for k in self._moving.values() for j in range(len(system.states))
        )
        self.components = [*filter(self.derived.exists, each)]
        # The derivative of dx/dt is easier on the eye as that of x′.
        self.primes = {
            label: Mark("prime" + "s" * (len(label.args) - 2), label.args[0])
            for label in system.labels
            if 1 < len(label.args) < 4
        }
        pairs = zip(system.states, system.labels, strict=True)
        self._labels = {state: self.primes.get(label, label) for state, label in pairs}
        self.letters = subject.letter("u", "z"), subject.letter("f", "F"), subject.letter("p", "q")

    def line(self, component: Component) -> Line:
        system, derive = self.system, self.derived.derive
        slope, argument = system.slopes[component.state], system.arguments[component.wrt[0]]
        others = (Component(j, component.wrt) for j in range(len(system.states)))
        terms = [
            self._term(derive(slope, system.states[other.state]), self._label(other))
            for other in filter(self.derived.exists, others)
        ]
        terms.append(self._tidy(derive(slope, argument)))
        terms = [term for term in terms if term is not ZERO]
        right = Plus(*terms) if terms[1:] else terms[0] if terms else ZERO
        start = ["from ", self._tidy(self._initial(component))]
        left = Slope("d", self._label(component), system.time)
        return equation(left, right if size(right) <= _LONGEST else DOTS, note=start)

    def in_general(self) -> Line:
        state, slope, parameter = self.letters
        own = Slope("∂", state, parameter)
        right = Plus(Times(Slope("∂", slope, state), own), Slope("∂", slope, parameter))
        return equation(Slope("d", own, self.system.time), right)

    def switches(self) -> list[Block]:
        system = self.system
        varying = {system.time, *system.states, *system.inputs}
        if not (found := with_modes(system.slopes, varying)[1]):
            return []
        text: list[str | Expr] = ["The integrator stops at each switch."]
        if any(not leaves(s.level).isdisjoint({*self._moving, *system.states}) for s in found):
            (state, slope, parameter), time = self.letters, self.subject.letter("τ", "s")
            jump = Times(sp.Symbol(f"Δ{slope}"), Slope("∂", time, parameter))
            text += [
                " Where the right side of a state ", state, " jumps by ", jump.args[0],
                " at a time ", time, " that moves with a parameter ", parameter, ", ",
                Slope("∂", state, parameter), " jumps by ", negated(jump), ".",
            ]  # fmt: skip
        return [paragraph(*text)]

    def _label(self, component: Component) -> Expr:
        state = self._labels[self.system.states[component.state]]
        return Slope("∂", state, self.system.arguments[component.wrt[0]])

    def _initial(self, component: Component) -> Expr:
        """A later start leaves a state less time to change."""
        system, value = self.system, self.derived.initial(component)
        start = system.start or ZERO
        moves = self.derived.derive(start, system.arguments[component.wrt[0]])
        begun = dict(zip((*system.states, system.time), (*system.initial, start), strict=True))
        slope = substitute(system.slopes[component.state], begun)
        return add(value, negative(multiply(slope, moves))) if moves is not ZERO else value

    def _tidy(self, expr: Expr) -> Expr:
        is_short = leaves(expr) and size(expr) <= _LONGEST
        expr = self.subject.simplified(expr, len(self.system.states) ** 2) if is_short else expr
        return substitute(expr, self._labels)

    def _term(self, factor: Expr, label: Expr) -> Expr:
        if (factor := self._tidy(factor)) is ZERO:
            return ZERO
        plain = without_sign(factor)
        magnitude = factor if plain is None else plain
        factors = magnitude.args if isinstance(magnitude, Times) else [magnitude]
        term = label if magnitude is ONE else Times(*factors, label)
        return term if plain is None else negated(term)
