"""The update rule of the method that ran, and its first step in numbers."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp
from sympy import Expr

from ...results import Result
from ...solve.methods import METHODS
from ...solve.methods.fixed_rate import FixedRate, Rule
from ...solve.methods.line_search import LineSearch, Steepest
from ...solve.methods.trust_region import TrustRegion
from ...solve.objective import Order
from ...symbolic.tree import ONE, ZERO, Call, Plus, Times, leaves, substitute
from ..digits import numeral
from ..document import Block, Equations, Inline, Line, Section, joined, paragraph
from ..marks import Mark
from .subject import Subject, as_tuple, valued
from .written import Written

_LETTERS = {
    "rate": "α",
    "momentum": "β",
    "decay": "ρ",
    "beta1": "β1",
    "beta2": "β2",
    "epsilon": "ε",
}
_INTERIOR_POINT = (
    "A logarithmic barrier keeps the point inside its bounds and inequalities, and fades from step "
    "to step. Each step solves the linearised conditions for an optimum, for the variables and "
    "the multipliers together, with {}. Newton steps on the active constraints finish the run."
)
_CURVATURES = {
    "newton": "the Hessian of the Lagrangian",
    "lm": "the Gauss-Newton Hessian of the cost",
    "bfgs": "a BFGS estimate of the curvature",
    "lbfgs": "an L-BFGS estimate of the curvature",
    "gd": "one number, from the last two gradients, in place of the curvature",
}
_EACH = 4  # parameters, up to which each gets its own line


def update(subject: Subject, runs: list[Result], explain: bool) -> Section:
    """The runs are those of one method, at one rate or several."""
    run = runs[0]
    method, name = run.plan.method, run.method
    if method is None:
        method = run.compiled.nlp.method
        is_newton = isinstance(method, TrustRegion) and method.order is Order.HESSIAN
        name = "newton" if is_newton else "lm" if isinstance(method, TrustRegion) else "lbfgs"
    title = METHODS[name].title
    title = title.replace("descent", "ascent") if run.compiled.sign < 0 else title
    if isinstance(method, FixedRate):
        rule = _RuleOnSymbols(subject, method.rule, run.compiled.sign)
        blocks = _at_fixed_rate(rule, method, runs)
    elif run.compiled.nlp.constraints is not None:
        title, blocks = (
            "an interior-point method",
            [paragraph(_INTERIOR_POINT.format(_CURVATURES[name]))],
        )
    else:
        blocks = _adaptive(subject, method, run.compiled.sign)
    for each in runs[:_EACH] if explain else ():
        if len(each.history) > 1 and each.history[1].step == 1:
            at = [" at ", valued(rule.letters["rate"], each.plan.rate or 0)] if runs[1:] else []
            blocks += [
                paragraph("The first step", *at, ":"),
                Equations(list(_first_step(subject, each))),
            ]
    return Section(f"Update: {title}", blocks)


class _RuleOnSymbols:
    """What a fixed-rate rule does to one variable, found by running it."""

    def __init__(self, subject: Subject, rule: Rule, sign: int) -> None:
        self.subject, self.settings = subject, vars(rule)
        self.letters = {name: subject.letter(_LETTERS.get(name, name), name) for name in vars(rule)}
        self.memory = [subject.letter(name[0], name) for name in rule.memory]
        self.count = subject.letter("t", "k", "step")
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


def _at_fixed_rate(rule: _RuleOnSymbols, method: FixedRate, runs: list[Result]) -> list[Block]:
    subject, options = rule.subject, rule.subject.options
    names = subject.problem.parameters
    if method.turns[1:]:
        names = tuple(dict.fromkeys([*options.start, *names]))
    variables = [subject.problem.general_entry(name) for name in names]
    text: list[Inline] = []
    if len(names) > (1 if rule.memory else _EACH):
        variables = [subject.letter("θ", "p")]
        text += ["For each ", variables[0], " in ", as_tuple(names, sp.Symbol), ". "]
    rates = [[valued(rule.letters["rate"], run.plan.rate or 0)] for run in runs]
    others = [[valued(rule.letters[k], v)] for k, v in rule.settings.items() if k != "rate"]
    text += ["The rate is ", *joined(rates, separator=" or ")]
    text += [", with ", *joined(others), ". "] if others else [". "]
    lines = [line for variable in variables for line in rule.lines(variable)]
    if rule.memory:
        text += ["At the start ", *joined([valued(letter, 0)] for letter in rule.memory)]
        counts = any(rule.count in leaves(line.links[0][1]) for line in lines)
        text += ["; ", rule.count, " counts the steps. "] if counts else [". "]
    if method.turns[1:]:
        text += ["The updates run in this order, each seeing the new values before it. "]
    elif len(subject.places) > 1:
        text += ["All slopes are taken before any value moves. "]
    if options.batch_size:
        text += [f"Each step takes its slopes from a batch of {options.batch_size:,} rows. "]
    if options.bounds:
        text += ["A step stops at a bound. "]
    return [Equations(lines), paragraph(*text[:-1], str(text[-1]).rstrip())]


def _adaptive(subject: Subject, method: object, sign: int) -> list[Block]:
    """These methods choose each step by trial, so their rule is stated and cannot be run."""
    names = subject.problem.parameters
    point = subject.letter("θ", "p") if names[1:] else sp.Symbol(names[0])
    slope = Written(Mark("gradient", subject.cost))
    text: list[Inline] = [Call("=", point, as_tuple(names, sp.Symbol)), "; "] if names[1:] else []
    if isinstance(method, TrustRegion):
        hessian, damping, scale = subject.letter("H"), subject.letter("μ", "η"), subject.letter("D")
        added = Written(Times(damping, scale))
        damped = Written(hessian) + (added if sign > 0 else -added)
        change = -Written(Mark("inverse", damped.expr)) * slope
        estimate = "the Hessian" if method.order is Order.HESSIAN else "the Gauss-Newton Hessian"
        text += [
            hessian,
            f" is {estimate}, and the damping ",
            added.expr,
            " fades near the optimum.",
        ]
    elif isinstance(method, LineSearch):
        length, inverse = subject.letter("α", "η"), subject.letter("B")
        change = -Written(length) if sign > 0 else Written(length)
        if not isinstance(method.direction, Steepest):
            change *= Written(inverse)
            text += [inverse, " estimates the inverse curvature from past gradients, and "]
        change *= slope
        text += [length, " is found by a search along the line."]
    else:
        return []
    return [Equations([Line(point, [(":=", Plus(point, change.expr))])]), paragraph("Here ", *text)]


def _first_step(subject: Subject, run: Result) -> Iterator[Line]:
    method, path, compiled = run.plan.method, run.history.path, run.compiled
    before, after = path.points[:2]
    if not isinstance(method, FixedRate) or subject.options.batch_size:
        for place, start, end in zip(subject.places[:_EACH], before, after, strict=False):
            moved = Plus(numeral(start, 7), numeral(end - start, 7))
            yield Line(place, [(":=", moved), ("=", numeral(end, 7))])
        return
    rule = _RuleOnSymbols(subject, method.rule, compiled.sign)
    numeric = replace(method.rule, rate=compiled.sign * method.rule.rate)
    settings = {rule.letters[name]: numeral(value) for name, value in rule.settings.items()}
    order = [k for turn in method.turns for k in range(len(before))[turn]]
    point, gradient = before.copy(), path.gradients[0]
    for k in order[: _EACH if rule.memory else 2 * _EACH]:
        if method.turns[1:]:
            here = compiled.nlp.objective(point[None], Order.GRADIENT)
            point[k], gradient = after[k], compiled.sign * here.gradient[0]
        variable = subject.places[k]
        change, *memory = numeric.step(gradient[k], 1, *[0.0] * len(rule.memory))
        known = settings | dict.fromkeys(rule.memory, ZERO) | {rule.count: ONE}
        known |= {
            variable: numeral(before[k], 7),
            subject.partial(variable): numeral(gradient[k], 7),
        }
        for line, value in zip(rule.lines(variable), [*memory, before[k] + change], strict=True):
            stopped = (
                line.left == variable and not compiled.box.low[k] <= value <= compiled.box.high[k]
            )
            links = [(":=", substitute(line.links[0][1], known)), ("=", numeral(value, 7))]
            yield Line(line.left, links, ["stopped at ", numeral(after[k], 7)] if stopped else ())
            known[line.left] = numeral(value, 7)
