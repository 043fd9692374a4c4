"""The update rule of the method that ran."""

from typing import Any

import sympy as sp
from sympy import Expr

from ...results import Result
from ...run.schedules import COUNT, Schedule
from ...solve.methods import METHODS
from ...solve.methods.exact_search import ExactSearch
from ...solve.methods.fixed_rate import FixedRate
from ...solve.methods.line_search import Conjugate, LineSearch, Steepest
from ...solve.methods.newton import PureNewton
from ...solve.methods.trust_region import TrustRegion
from ...solve.objective import Order
from ...symbolic.tree import Applied, Call, Plus, leaves, substitute
from ..digits import numeral
from ..document import Block, Equations, Inline, Section, equation, joined, paragraph
from ..marks import Mark
from .rules import Letters, RuleOnSymbols, assignment, downhill
from .subject import Subject, as_tuple, valued
from .worked import worked_steps
from .written import Written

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
        rule = RuleOnSymbols(subject, method.rule, run.compiled.sign)
        state = _by_newton if isinstance(method, PureNewton) else _at_fixed_rate
        blocks = state(rule, method, runs)
    elif run.compiled.nlp.constraints is not None:
        title = "an interior-point method"
        blocks = [paragraph(_INTERIOR_POINT.format(_CURVATURES[name]))]
    elif isinstance(method, LineSearch):
        title += " with an exact line search" * isinstance(method, ExactSearch)
        blocks = _along_lines(subject, method, run.compiled.sign)
    else:
        title += " in a trust region" * (name == "newton")
        blocks = _in_region(subject, method.order, run.compiled.sign)
    for each in runs[:_EACH] if explain else ():
        at = [" at ", _rate(rule, each)] if runs[1:] else []
        blocks += worked_steps(subject, each, each.plan.method or method, at)
    return Section(f"Update: {title}", blocks)


def _rate(rule: RuleOnSymbols, run: Result) -> Expr:
    rate: Any = run.plan.rate
    if isinstance(rate, Schedule):
        return Call("=", rule.letters["rate"], substitute(rate.formula, {COUNT: rule.count}))
    return valued(rule.letters["rate"], rate)


def _rates(rule: RuleOnSymbols, runs: list[Result]) -> list[Inline]:
    text = ["The rate is ", *joined(([_rate(rule, run)] for run in runs), separator=" or ")]
    is_scheduled = rule.subject.options.has_schedule
    return [*text, " at step ", rule.count, ", counting from 1"] if is_scheduled else text


def _at_fixed_rate(rule: RuleOnSymbols, method: FixedRate, runs: list[Result]) -> list[Block]:
    subject, options = rule.subject, rule.subject.options
    names = subject.problem.parameters
    if method.turns[1:]:
        names = tuple(dict.fromkeys([*options.start, *names]))
    variables = [subject.problem.general_entry(name) for name in names]
    text: list[Inline] = []
    if len(names) > (1 if rule.memory else _EACH):
        variables = [subject.letter("θ", "p")]
        text += ["For each ", variables[0], " in ", as_tuple(names, sp.Symbol), ". "]
    others = [[valued(rule.letters[k], v)] for k, v in rule.settings.items() if k != "rate"]
    text += _rates(rule, runs)
    text += [", with ", *joined(others), ". "] if others else [". "]
    lines = [line for variable in variables for line in rule.lines(variable)]
    if rule.memory:
        text += ["At the start ", *joined([valued(letter, 0)] for letter in rule.memory)]
        counts = any(rule.count in leaves(line.links[0][1]) for line in lines)
        counts &= not subject.options.has_schedule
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


def _vector(subject: Subject, letters: Letters) -> list[Inline]:
    """The opening of a sentence on a rule for all variables at once."""
    listed = as_tuple(subject.problem.parameters, sp.Symbol)
    return ["Here "] if letters.is_single else ["Here ", Call("=", letters.point, listed), "; "]


def _by_newton(rule: RuleOnSymbols, method: FixedRate, runs: list[Result]) -> list[Block]:
    subject, letters = rule.subject, Letters(rule.subject)
    change, text = -Written(rule.letters["rate"]), []
    if letters.is_single:
        change = change * Written(letters.primed[0]) / Written(letters.primed[1])
    else:
        change = change * Written(Mark("inverse", letters.hessian)) * Written(letters.gradient)
        text = [*_vector(subject, letters), letters.hessian, " is the Hessian. "]
    text += [*_rates(rule, runs), ". Every step is taken, whether or not it improves "]
    text += [subject.cost, ". A step stops at a bound." if subject.options.bounds else "."]
    line = assignment(letters.point, Plus(letters.point, change.expr))
    return [Equations([line]), paragraph(*text)]


def _in_region(subject: Subject, order: Order, sign: int) -> list[Block]:
    letters = Letters(subject)
    change = -letters.solved(letters.damped(sign))
    estimate = "the Hessian" if order is Order.HESSIAN else "the Gauss-Newton Hessian"
    text = [*_vector(subject, letters), letters.hessian, f" is {estimate}, and the damping "]
    line = assignment(letters.point, Plus(letters.point, change.expr))
    return [Equations([line]), paragraph(*text, letters.damping.expr, " fades near the optimum.")]


def _along_lines(subject: Subject, method: LineSearch, sign: int) -> list[Block]:
    letters, lines = Letters(subject), []
    text, slope = _vector(subject, letters), Written(letters.gradient)
    change = Written(letters.length) * Written(letters.direction)
    if isinstance(method.direction, Steepest):
        change = downhill(Written(letters.length), sign) * slope
    elif isinstance(method.direction, Conjugate):
        last = Written(letters.last)
        turned = Written(letters.gradient if letters.is_single else Mark("transpose", slope.expr))
        share = turned * (slope - last) / Written(Mark("norm", last.expr)) ** 2
        carried = Written(letters.share) * Written(letters.direction)
        lines += [
            equation(letters.share, Call("max", numeral(0), share.expr)),
            assignment(letters.direction, (downhill(slope, sign) + carried).expr),
        ]
        text += [letters.last, " is the gradient of the step before (Polak-Ribière); "]
        text += [letters.share, " is 0 at first; and "]
    else:
        against = downhill(Written(letters.inverse), sign) * slope
        lines.append(equation(letters.direction, against.expr))
        text += [letters.inverse, " estimates the inverse curvature from past gradients, and "]
    moved = Plus(letters.point, change.expr)
    if isinstance(method, ExactSearch):
        along = Applied(letters.along.name, letters.length)
        text += [letters.length, " minimises " if sign > 0 else " maximises "]
        text += [Call("=", along, Applied(subject.cost.name, moved)), "."]
    else:
        text += [letters.length, " is found by a search along the line."]
    return [Equations([*lines, assignment(letters.point, moved)]), paragraph(*text)]
