"""The update rules in letters. A fixed-rate rule is run on symbols; the others are stated."""

from dataclasses import replace

from sympy import Expr

from ...solve.methods.fixed_rate import Rule
from ...symbolic.tree import Plus, substitute
from ..document import Line
from ..marks import Mark
from .subject import Subject
from .written import Written

_LETTERS = {
    "rate": "α",
    "momentum": "β",
    "decay": "ρ",
    "beta1": "β1",
    "beta2": "β2",
    "epsilon": "ε",
}


class Letters:
    """Those of the methods that move all variables as one vector."""

    def __init__(self, subject: Subject) -> None:
        self.is_single = len(subject.places) == 1
        self.point = subject.places[0] if self.is_single else subject.letter("θ", "p")
        self.gradient = Mark("gradient", subject.cost)
        self.hessian: Expr = subject.letter("H")
        if self.is_single:
            self.gradient = subject.partial(self.point)
        self.primed = Mark("prime", subject.cost), Mark("primes", subject.cost)
        self.length, self.share = subject.letter("α", "η"), subject.letter("β", "γ")
        self.direction, self.last = subject.letter("d", "p", "s"), subject.letter("g", "q")
        self.inverse, self.along = subject.letter("B"), subject.letter("φ", "ψ")
        self.damping = Written(subject.letter("μ", "η")) * Written(subject.letter("D"))

    def solved(self, matrix: Expr) -> Written:
        """The gradient, with the inverse of this matrix applied to it."""
        return Written(Mark("inverse", matrix)) * Written(self.gradient)

    def damped(self, sign: int) -> Expr:
        return (Written(self.hessian) + (self.damping if sign > 0 else -self.damping)).expr


def downhill(slope: Written, sign: int) -> Written:
    """To maximise is to go with the slope, and not against it."""
    return -slope if sign > 0 else slope


def assignment(left: Expr, right: Expr) -> Line:
    return Line(left, [(":=", right)])


class RuleOnSymbols:
    """What a fixed-rate rule does to one variable, found by running it."""

    def __init__(self, subject: Subject, rule: Rule, sign: int) -> None:
        self.subject, self.settings = subject, vars(rule)
        self.letters = {name: subject.letter(_LETTERS.get(name, name), name) for name in vars(rule)}
        self.memory = [subject.letter(name[0], name) for name in rule.memory]
        self.count = subject.letter(*("ktnj" if subject.options.has_schedule else "tknj"))
        settings = {name: Written(letter) for name, letter in self.letters.items()}
        # To climb a slope is to descend it at a negative rate.
        settings["rate"] = settings["rate"] if sign > 0 else -settings["rate"]
        self._rule = replace(rule, **settings)

    def lines(self, variable: Expr) -> list[Line]:
        before = list(map(Written, self.memory))
        slope = Written(self.subject.partial(variable))
        change, *after = (w.expr for w in self._rule.step(slope, Written(self.count), *before))
        change = substitute(change, dict(zip(after, self.memory, strict=True)))
        sides = zip([*self.memory, variable], [*after, Plus(variable, change)], strict=True)
        lines = [Line(left, [(":=", right)]) for left, right in sides]
        if (ahead := self._rule.ahead(*before)) is not None:
            lines[0] = lines[0]._replace(note=["with the slope at ", Plus(variable, ahead.expr)])
        return lines
