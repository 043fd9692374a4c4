"""The value, gradient and Hessian of a derivation at one point."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ..analysis.entries import Entries
from ..compile.compiled import Compiled
from ..compile.fit import Fit
from ..compile.kernel import constants
from ..errors import InputError
from ..exact.evaluation import UndefinedError, Values
from ..exact.given import constant
from ..exact.recognition import UndecidedError
from ..exact.simplify import THOROUGH, simplified
from ..language.reading import refuse_unknown
from ..run.checks import UNNAMED
from ..run.options import Options
from ..solve.objective import Order
from ..symbolic import limits
from ..symbolic.algebra import number
from ..symbolic.calculus import Derivatives
from ..symbolic.convert import from_sympy, to_sympy
from ..symbolic.functions import FUNCTIONS, is_comparison
from ..symbolic.printing import brief, to_text
from ..symbolic.problem import Problem
from ..symbolic.specification import Specification
from ..symbolic.structure import has_sum, written_out
from ..symbolic.tree import (
    ZERO,
    Call,
    Indexed,
    Plus,
    Times,
    difference,
    is_call,
    leaves,
    size,
    substitute,
    walk,
)

_EXACT_ROWS, _EXACT_ENTRIES, _EXACT_PARTS = 20, 12, 3000  # beyond these there are only decimals
_DIGITS, _OPERATIONS = 12, 24  # of a whole number, and of an exact form that is worth reading
_ASIDE, _CONTINUOUS = 1e-12, 1e-4  # a step off a kink, and how much may change over it
_KINK = "The formula has a kink or a jump at this point, where not every derivative need exist."


@dataclass(frozen=True)
class AtPoint:
    """SymPy expressions: exact, or a `Float` where no short exact form is known, or `nan`."""

    point: dict[str, Expr]
    value: Expr
    gradient: dict[str, Expr]
    hessian: dict[tuple[str, str], Expr]  # empty for more variables than are written out
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        hessian: dict[str, dict[str, Any]] = {}
        for (a, b), entry in self.hessian.items():
            hessian.setdefault(a, {})[b] = _fields(entry)
        return {
            "point": {name: _fields(value) for name, value in self.point.items()},
            "value": _fields(self.value),
            "gradient": {name: _fields(slope) for name, slope in self.gradient.items()},
            "hessian": hessian,
            "notes": self.notes,
        }


def decimal(value: Expr) -> float | None:
    """None if a constant of the formula is left in it."""
    return None if value.free_symbols else float(value.evalf(20))


def is_exact(value: Expr) -> bool:
    return not (value.is_Float or value is sp.nan)


def _fields(value: Expr) -> dict[str, Any]:
    exact = to_text(from_sympy(value)) if is_exact(value) else None
    return {"exact": exact, "decimal": decimal(value)}


def at_point(problem: Problem, options: Options, compiled: Compiled | None) -> AtPoint:
    given = _named(problem, options)
    if compiled is None and (problem.model or problem.has_sums or problem.ranks):
        need = "data" if problem.model else "a value for every other name, in fixed"
        raise InputError(f"To be evaluated at a point, this formula needs {need}. Give that too.")
    point = _point(problem, given, compiled)
    variables = list(Entries(compiled.layout) if compiled else map(sp.Symbol, problem.parameters))
    cost = _explicit(problem, options, compiled) if len(variables) <= _most(problem) else None
    if cost is not None:
        found = _exactly(cost, variables, point)
    else:
        assert compiled is not None
        found = _in_decimals(compiled, variables, point)
    if found.value is sp.nan:
        place = ", ".join(f"{brief(name)} = {brief(v, 20)}" for name, v in [*point.items()][:6])
        raise InputError(
            f"{brief(problem.written.goal)} has no finite value at {place}. "
            "Choose a point where it has one."
        )
    return found


def _most(problem: Problem) -> float:
    return _EXACT_ENTRIES if problem.model or problem.has_sums or problem.ranks else math.inf


def _named(problem: Problem, options: Options) -> dict[str, Any]:
    given, names = dict(options.at), problem.parameters
    example = ",".join(f"{name}=1" for name in names[:3])
    if UNNAMED in given:
        if names[1:]:
            raise InputError(f"at does not say which variable it is for. Write {example}.")
        given = {names[0]: given[UNNAMED]}
    for name in given.keys() & options.fixed.keys():
        raise InputError(f"{name} has a value in both at and fixed. Drop one.")
    refuse_unknown(given, [*names, *problem.fixed], "at")
    if lacking := [name for name in names if name not in given]:
        raise InputError(
            f"at has no value for {', '.join(lacking[:6])}. Give one for each variable, or keep "
            f"{lacking[0]} as a constant by naming the variables in wrt."
        )
    return given


def _point(problem: Problem, given: dict[str, Any], compiled: Compiled | None) -> dict[Expr, Expr]:
    """The value of each name or entry."""
    point: dict[Expr, Expr] = {}
    entries = Entries(compiled.layout) if compiled else []
    for name in (name for name in (*problem.parameters, *problem.fixed) if name in given):
        label, value = f"at for {name}", given[name]
        if name not in problem.vectors:
            point[sp.Symbol(name)] = constant(label, value)
            continue
        assert compiled is not None
        shape, values = compiled.layout.by_name[name].shape, np.array(value, object)
        if values.shape not in ((), shape):
            raise InputError(
                f"{label} has {values.size:,} values. Give {' × '.join(map(str, shape))}, or one "
                "for all entries."
            )
        places = range(compiled.layout.size)[compiled.layout.slices[name]]
        for place, item in zip(places, np.broadcast_to(values, shape).flat, strict=True):
            point[entries[place]] = constant(label, item)
    return point


def _explicit(problem: Problem, options: Options, compiled: Compiled | None) -> Expr | None:
    """The cost with its sums and data written out, if that is small."""
    fixed = {sp.Symbol(n): number(v) for n, v in options.fixed.items() if isinstance(v, float)}
    cost = substitute(problem.real_term, fixed)
    if problem.data or len(fixed) < len(options.fixed):
        return None
    if isinstance(compiled, Fit):
        rows, model = compiled.dataset.rows, compiled.model
        if rows > _EXACT_ROWS or problem.ranks or model.loss.tuning or model.outputs:
            return None
        columns = compiled.sample(_EXACT_ROWS)
        cells = ({sp.Symbol(c): number(columns[c][k]) for c in model.columns} for k in range(rows))
        cost = Times(sp.Rational(1, rows), Plus(*(substitute(cost, row) for row in cells)))
    if compiled is None or not (problem.model or problem.has_sums or problem.ranks):
        return cost
    with suppress(InputError):
        cost = written_out(cost) if has_sum(cost) or problem.ranks else cost
        if size(cost) <= _EXACT_PARTS and leaves(cost) <= {*Entries(compiled.layout)}:
            return cost
    return None


def _exactly(cost: Expr, variables: list[Expr], point: dict[Expr, Expr]) -> AtPoint:
    value, derive = _Evaluation(point, cost), Derivatives()
    kinks = [node for node in walk([cost]) if value.switches(node)]

    def slope(of: Expr, by: Expr, among: int) -> Expr:
        expr = derive(of, by)
        found = value(expr, among)
        if any(by in leaves(kink) for kink in kinks):
            is_smooth = value.holds_beside(of, value(of), by) and value.holds_beside(
                expr, found, by
            )
            return found if is_smooth else sp.nan
        return found

    gradient = {variable: slope(cost, variable, len(variables)) for variable in variables}
    hessian = {}
    pairs = combinations_with_replacement(variables, 2)
    for a, b in pairs if len(variables) <= limits.PRINTED_HESSIAN else ():
        has_slopes = sp.nan not in (gradient[a], gradient[b])
        entry = slope(derive(cost, a), b, len(variables) ** 2) if has_slopes else sp.nan
        hessian[a, b] = hessian[b, a] = entry
    notes = [_KINK] * bool(kinks)
    return _labelled(point, value(cost), gradient, hessian, notes)


def _in_decimals(compiled: Compiled, variables: list[Expr], point: dict[Expr, Expr]) -> AtPoint:
    vector = np.array([constants([point[variable] for variable in variables])])
    is_small = len(variables) <= limits.PRINTED_HESSIAN
    here = compiled.objective()(vector, Order.HESSIAN if is_small else Order.GRADIENT)
    gradient = dict(zip(variables, map(_float, here.gradient[0]), strict=True))
    matrix = here.curvature.dense()[0] if is_small else np.empty((0, 0))
    hessian = {(variables[j], variables[k]): _float(v) for (j, k), v in np.ndenumerate(matrix)}
    return _labelled(point, _float(here.cost[0]), gradient, hessian, [])


def _labelled(
    point: Mapping[Expr, Expr],
    value: Expr,
    gradient: Mapping[Expr, Expr],
    hessian: Mapping[tuple[Expr, Expr], Expr],
    notes: list[str],
) -> AtPoint:
    def label(variable: Expr) -> str:
        return to_text(variable) if isinstance(variable, Indexed) else variable.name

    pairs = ((a, b) for a in gradient for b in gradient) if hessian else ()
    return AtPoint(
        {label(name): _Evaluation({}, tree)(tree) for name, tree in point.items()},
        value,
        {label(variable): slope for variable, slope in gradient.items()},
        {(label(a), label(b)): hessian[a, b] for a, b in pairs},
        tuple(notes),
    )


def _float(value: float) -> Expr:
    return sp.Float(value) if math.isfinite(value) else sp.nan


class _Evaluation:
    def __init__(self, point: Mapping[Expr, Expr], cost: Expr) -> None:
        self._point, self._cost, self._exact = point, cost, Values({})

    def __call__(self, expr: Expr, among: int = 1) -> Expr:
        value = self._value(expr)
        if value is sp.nan and expr is not self._cost:  # as for x sqrt(x) at 0
            return self._value(simplified(expr, None, THOROUGH.shared(among)))
        return value

    def _value(self, expr: Expr) -> Expr:
        tree = substitute(expr, self._point)
        if leaves(tree):
            return self._with_constants(tree)
        try:
            value = self._exact(tree)
        except UndefinedError:
            return sp.nan
        except UndecidedError:
            return _float(constants([tree])[0])
        return value if _is_short(value) else _float(float(value.evalf(20)))

    def _with_constants(self, tree: Expr) -> Expr:
        numbers = {}
        for node in walk([tree], lambda node: not leaves(node)):
            if node.args and not leaves(node) and not is_comparison(node):
                if (value := self._value(node)) is sp.nan:
                    return value
                numbers[node] = from_sympy(value)
        tree = simplified(substitute(tree, numbers), Specification(ZERO))
        value = to_sympy(tree, exact=True, short=True)
        return sp.nan if value.has(sp.nan, sp.zoo) else value

    def holds_beside(self, expr: Expr, value: Expr, variable: Expr) -> bool:
        """Whether it keeps this value just to either side."""
        if not leaves(expr) <= self._point.keys():
            return False
        here, middle = constants([self._point[variable]])[0], float(value)
        sides = (number(here + sign * _ASIDE * max(abs(here), 1)) for sign in (1, -1))
        beside = constants([substitute(expr, {**self._point, variable: side}) for side in sides])
        return all(abs(found - middle) <= _CONTINUOUS * max(abs(middle), 1) for found in beside)

    def switches(self, node: Expr) -> bool:
        """Whether it has a kink or a jump here."""
        if not isinstance(node, Call) or self._point.keys().isdisjoint(leaves(node)):
            return False
        if jump := FUNCTIONS[node.name].jump:
            gaps = [difference(node.args[0], jump(*node.args))]
        elif is_call(node, "max", "min"):
            gaps = [difference(node, arg) for arg in node.args]
        elif is_comparison(node) and node.name != "and":
            gaps = [difference(*node.args)]
        else:
            gaps = [node.args[0]] * is_call(node, "abs", "relu")
        return sum(bool(self._value(gap).is_zero) for gap in gaps) > is_call(node, "max", "min")


def _is_short(value: Expr) -> bool:
    if value.atoms(sp.NumberSymbol) - {sp.pi, sp.E} or sp.count_ops(value) > _OPERATIONS:
        return False
    return all(max(abs(r.p), r.q) < 10**_DIGITS for r in value.atoms(sp.Rational))
