"""The closed form of an optimum that was found in floats: guessed, then checked exactly."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, product

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats
from ..compile.compiled import Compiled
from ..compile.layout import symbols_of
from ..compile.variables import cost_of
from ..diagnose.solution import Solution
from ..diagnose.verdict import Cause, Verdict
from ..errors import InputError
from ..solve.objective import Order
from ..solve.tolerances import EPS, HALF_DIGITS, RESOLVED, SIGNIFICANT
from ..symbolic.algebra import number
from ..symbolic.convert import from_sympy
from ..symbolic.structure import at_indices, whole, written_out
from ..symbolic.tree import For, Plus, difference, negated, size, substitute
from .evaluation import Values
from .recognition import UndecidedError, candidates, digits_of, is_zero
from .stationarity import is_stationary

_MOST_VARIABLES = 20
_MOST_NUMBERS = 200  # in the data and fixed arrays
_MOST_SIZE = 1500  # nodes of the cost and the constraints, with their sums written out
_MOST_TRIALS = 4  # points, each a choice among the candidates of every variable
_SHORT, _SHORT_DIGITS = 10, 7  # the operations of a cost worth printing, and its longest number


@dataclass(frozen=True)
class ExactOptimum:
    point: list[Expr]
    cost: Expr | None  # if it is short


def exact_optimum(compiled: Compiled, solution: Solution) -> ExactOptimum | None:
    if solution.verdict is not Verdict.OPTIMUM or compiled.problem.model:
        return None
    if compiled.layout.size > _MOST_VARIABLES or compiled.variables.held.size > _MOST_NUMBERS:
        return None
    formulas = None
    with suppress(UndecidedError, InputError, RecursionError):
        for guess in islice(_guesses(solution), _MOST_TRIALS):
            if _is_same_optimum(compiled, solution.point, np.array(guess, float)):
                formulas = formulas or _formulas(compiled)
                point = dict(zip(symbols_of(compiled.layout), guess, strict=True))
                values = Values(point)
                if is_stationary(*formulas, point, values):
                    return ExactOptimum(guess, _short(compiled.sign * values(formulas[0])))
    return None


def _guesses(solution: Solution) -> Iterator[list[Expr]]:
    """The first guess, and then those that differ from it. Most points have not even a first."""
    # Where the curvature vanishes, the cost places a minimum only roughly.
    tolerance = RESOLVED if solution.cause is Cause.DEGENERATE else 10 * HALF_DIGITS
    sizes = np.maximum(abs(solution.path.points).max(axis=0), 1.0)
    first, others = [], []
    for value, scale in zip(solution.point.tolist(), sizes, strict=True):
        forms = candidates(value, tolerance)
        if 0 < abs(value) <= tolerance * scale:
            forms = chain([sp.S.Zero], forms)
        if (form := next(forms, None)) is None:
            return
        first.append(form)
        others.append(forms)
    yield first
    choices = [[form, *islice(forms, 1)] for form, forms in zip(first, others, strict=True)]
    yield [forms[-1] for forms in choices]
    yield from map(list, islice(product(*choices), 1, None))


def _is_same_optimum(compiled: Compiled, found: Floats, guess: Floats) -> bool:
    """Another stationary point may lie very close, but then the cost rises on the way to it."""
    way = found + np.linspace(0, 1, 5)[:, None] * (guess - found)
    along = compiled.objective()(way, Order.GRADIENT)
    # Back onto a constraint, it rises as its slope says.
    slack = 2 * abs(along.gradient[0]) @ abs(guess - found) + SIGNIFICANT * along.noise.max()
    return bool(along.cost.max() <= along.cost[0] + np.nan_to_num(slack))


def _formulas(compiled: Compiled) -> tuple[Expr, list[tuple[Expr, bool]]]:
    """The cost and the constraints, bounds too, in single variables and numbers alone."""
    variables, problem = compiled.variables, compiled.problem
    numbers = {sp.Symbol(name): number(value) for name, value in variables.numbers}
    entries = dict(zip(symbols_of(variables.held), map(number, variables.held_values), strict=True))
    room = _MOST_SIZE

    def members(expr: Expr) -> Iterator[Expr]:
        nonlocal room
        if isinstance(expr, For):
            member, index, first, last = expr.args
            for k in range(whole(first), whole(last) + 1):
                yield from members(at_indices(member, {index: sp.Integer(k)}))
            return
        expr = substitute(written_out(expr), entries)
        room -= size(expr)
        if room < 0:
            raise UndecidedError
        yield expr

    (cost,) = members(substitute(cost_of(problem), numbers))
    constraints = [
        (member, constraint.relation == "=")
        for constraint in problem.constraints
        for member in members(substitute(constraint.value, numbers))
    ]
    box = compiled.box
    for variable, low, high in zip(symbols_of(compiled.layout), box.low, box.high, strict=True):
        if np.isfinite(low):
            constraints.append((Plus(_bound(low), negated(variable)), False))
        if np.isfinite(high):
            constraints.append((difference(variable, _bound(high)), False))
    return cost, constraints


def _bound(value: float) -> Expr:
    """Bounds are held as floats, so the float of pi/2 is read as pi/2."""
    form = next(candidates(float(value), 2 * EPS), None)
    return number(value) if form is None or digits_of(form) > 15 else from_sympy(form)


def _short(value: Expr) -> Expr | None:
    forms = [value]
    if not value.is_Rational:
        forms += [form for form in candidates(float(value), 1e-12) if is_zero(form - value)]
    form = min(forms, key=sp.count_ops)
    return form if sp.count_ops(form) <= _SHORT and digits_of(form) < _SHORT_DIGITS else None
