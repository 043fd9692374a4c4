"""Differentiation: SymPy gives the partial derivatives of each operation, which are chained here.

`sympy.diff` of a whole formula would reorder it, cancel parts of it and repeat its common parts.
So it is applied to one operation at a time, on placeholders, and the chain rule does the rest.
"""

import sys
from collections.abc import Callable
from functools import cache

import sympy as sp
from sympy import Expr

from ..errors import InputError
from . import limits
from .algebra import add, divide, multiply, number
from .convert import from_sympy
from .functions import FUNCTIONS, PARTS, is_comparison
from .predictor import Predicted
from .tree import (
    ONE,
    ZERO,
    Call,
    Indexed,
    Plus,
    Power,
    Sum,
    Times,
    is_call,
    leaves,
    walk,
)

_PLACEHOLDERS = ("u", "v")


@cache
def _partial_of(operation: Callable[..., Expr], arity: int, k: int) -> Expr:
    """The partial derivative of an operation for its argument k, in the placeholders."""
    arguments = sp.symbols(_PLACEHOLDERS[:arity], real=True)
    partial = sp.diff(operation(*arguments), arguments[k])
    # Beside a jump the slope is 0, and the order of a polygamma does not vary.
    partial = partial.replace(
        lambda e: isinstance(e, sp.DiracDelta | sp.Derivative), lambda _: ZERO
    )
    # SymPy's v*u^v/u would be 0/0 where u is 0.
    return from_sympy(sp.powsimp(partial) if operation is sp.Pow else partial)


def _filled(template: Expr, args: tuple[Expr, ...]) -> Expr:
    if template.is_Symbol:
        return args[_PLACEHOLDERS.index(template.name)]
    parts = [_filled(part, args) for part in template.args]
    if isinstance(template, Plus):
        return add(*(part if isinstance(part, Plus) else multiply(part) for part in parts))
    if isinstance(template, Times):
        return multiply(*parts)
    if is_call(template, "log") and parts[0] is sp.E:
        return ONE
    return template.func(*parts) if parts else template


def partial(node: Expr, k: int) -> Expr:
    """The partial derivative of the operation at the top of a node, for its argument k."""
    args = node.args
    if isinstance(node, Plus):
        return _partial_of(sp.Add, 2, 0)
    if isinstance(node, Power):
        return _filled(_partial_of(sp.Pow, 2, k), args)
    if isinstance(node, Predicted):
        return node.predictor.partial(args, k)
    function = None if isinstance(node, Times) else FUNCTIONS[node.name]
    if function and function.partials:
        return function.partials(*args)[k]
    if function and function.arity:
        return _filled(_partial_of(function.sympy, function.arity, k), args)
    # A product, a max or a min of many is one of two: this argument, and all the others.
    others = args[:k] + args[k + 1 :]
    rest = node.func(*others) if others[1:] else others[0] if others else ONE
    return _filled(_partial_of(function.sympy if function else sp.Mul, 2, 0), (args[k], rest))


def rule(expr: Expr, d: Callable[[Expr], Expr]) -> Expr:
    """The chain rule at the top of `expr`, given `d`, the derivative of each argument."""
    args = expr.args
    if isinstance(expr, Sum):
        return ZERO if d(args[0]) is ZERO else Sum(d(args[0]), *args[1:])
    if is_call(expr, "where"):  # chosen and not multiplied, as the other branch may be undefined
        yes, no = d(args[1]), d(args[2])
        return yes if yes == no else Call("where", args[0], yes, no)
    if is_call(expr, *PARTS):
        return ZERO if d(args[0]) is ZERO else _of_part(expr, d(args[0]))
    varying = [(k, slope) for k, slope in enumerate(map(d, args)) if slope is not ZERO]
    return add(*(_chained(expr, k, slope) for k, slope in varying))


def _of_part(node: Expr, slope: Expr) -> Expr:
    """These have no complex derivative, but have one along a real variable."""
    z = node.args[0]
    if node.name == "modulus":
        return divide(Call("re", multiply(Call("conj", z), slope)), node)
    return Call("im", divide(slope, z)) if node.name == "arg" else Call(node.name, slope)


def _chained(node: Expr, k: int, slope: Expr) -> Expr:
    outer = partial(node, k)
    if outer is ONE and isinstance(node, Plus):
        return slope
    if isinstance(node, Times) and len(node.args) > 1:  # the slope stands where its factor stood
        others = outer.args if len(node.args) > 2 else (outer,)
        return multiply(*others[:k], slope, *others[k:])
    return multiply(outer, slope)


class Derivatives:
    """Differentiates, remembering every part, and refuses formulas that swell without measure."""

    def __init__(self) -> None:
        self._known: dict[Expr, dict[Expr, Expr]] = {}
        self._holding: dict[Expr, dict[Expr, list[Expr]]] = {}
        self._work = 0

    def __call__(self, expr: Expr, variable: Expr) -> Expr:
        known = self._known.setdefault(variable, {variable: ONE})

        def settled(node: Expr) -> bool:
            return node in known or variable not in leaves(node) or is_comparison(node)

        if isinstance(expr, Plus) and len(expr.args) > 20:
            return add(*(self(term, variable) for term in self._terms(expr).get(variable, ())))
        for node in walk([expr], settled):
            if not settled(node):
                self._charge(node, known)
                known[node] = rule(node, lambda arg: known.get(arg, ZERO))
        return known.get(expr, ZERO)

    def _terms(self, long_sum: Plus) -> dict[Expr, list[Expr]]:
        """The terms that hold each variable, so that no partial has to read them all."""
        if long_sum not in self._holding:
            holding = self._holding[long_sum] = {}
            for term in long_sum.args:
                for variable in leaves(term):
                    holding.setdefault(variable, []).append(term)
        return self._holding[long_sum]

    def _charge(self, node: Expr, known: dict[Expr, Expr]) -> None:
        varying = sum(arg in known for arg in node.args)
        self._work += 10 + varying * (1 if isinstance(node, Plus) else len(node.args))
        if self._work > limits.SWELL:
            raise InputError(
                f"The derivatives of this formula swell past {limits.SWELL:,} pieces. Write long "
                "sums with sum(...), and long products as the exponential of a sum of logarithms."
            )


def differentiate(expr: Expr, variable: Expr) -> Expr:
    return Derivatives()(expr, variable)


def rounding(expr: Expr) -> Expr:
    """A bound on the rounding error of `expr`, in units of the machine's precision.

    Each variable and operation errs in proportion to its size, and the chain rule carries the
    errors to the top (a running error bound; Higham, 2002, section 3.3). This is what lets
    tolerances be free of units.
    """
    error: dict[Expr, Expr] = {}
    for node in walk([expr], lambda node: isinstance(node, Indexed) or is_comparison(node)):
        if not leaves(node) or is_comparison(node):
            error[node] = ZERO
        elif is_call(node, "where"):
            error[node] = Call("where", node.args[0], error[node.args[1]], error[node.args[2]])
        else:
            carried = [] if node in leaves(node) else _carried(node, error)
            error[node] = Plus(_own_error(node), *carried) if carried else _own_error(node)
    return error[expr]


def _own_error(node: Expr) -> Expr:
    if isinstance(node, Predicted):
        return Times(number(node.predictor.tolerance / sys.float_info.epsilon), Call("abs", node))
    return Call("abs", node)


def _carried(node: Expr, error: dict[Expr, Expr]) -> list[Expr]:
    inexact = [(k, arg) for k, arg in enumerate(node.args) if error[arg] is not ZERO]
    if isinstance(node, Plus):
        return [error[arg] for _, arg in inexact]
    # A bare variable's rounding is covered by the node's own.
    if isinstance(node, Times | Predicted):
        inexact = [(k, arg) for k, arg in inexact if arg.args]
    slopes = [(multiply(partial(node, k)), arg) for k, arg in inexact]
    return [Times(Call("abs", slope), error[arg]) for slope, arg in slopes if slope is not ZERO]
