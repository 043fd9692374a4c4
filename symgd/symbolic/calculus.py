"""The rules of differentiation. The compiled gradient and the printed steps both use them."""

from collections.abc import Callable
from functools import cache

import sympy as sp
from sympy import Expr

from ..errors import InputError
from . import limits
from .algebra import add, multiply, power, subtract
from .convert import from_sympy
from .functions import FUNCTIONS
from .tree import (
    MINUS_ONE,
    ONE,
    ZERO,
    Call,
    Indexed,
    Plus,
    Power,
    Sum,
    Times,
    exact,
    is_call,
    leaves,
    rewrite,
    substitute,
    variables,
    walk,
)

_ARGUMENTS = sp.symbols("u v")


@cache
def _sympy_slopes(name: str) -> list[Expr]:
    function = FUNCTIONS[name]
    call = function.sympy(*_ARGUMENTS[: function.arity])
    return [from_sympy(call.fdiff(k + 1)) for k in range(len(call.args))]


def slopes(call: Call) -> list[Expr]:
    """A function's partial derivative for each of its arguments."""
    if own_rule := FUNCTIONS[call.name].slopes:
        return own_rule(*call.args)
    arguments = dict(zip(_ARGUMENTS, call.args, strict=False))
    return [substitute(slope, arguments) for slope in _sympy_slopes(call.name)]


def rule(expr: Expr, d: Callable[[Expr], Expr]) -> Expr:
    """One rule applied to the top of `expr`, given `d`, the derivative of each argument."""
    args = expr.args
    match expr:
        case Plus():
            return add(*map(d, args))
        case Times():
            varying = [(k, slope) for k, slope in enumerate(map(d, args)) if slope is not ZERO]
            return add(*(multiply(*args[:k], slope, *args[k + 1 :]) for k, slope in varying))
        case Power():
            base, exponent = args
            growth = ONE if base is sp.E else Call("log", base)
            # Not exponent*expr/base, which is 0/0 where the base is 0.
            lowered = Power(base, add(multiply(exponent), MINUS_ONE))
            return add(multiply(exponent, lowered, d(base)), multiply(expr, growth, d(exponent)))
        case Sum():
            return ZERO if d(args[0]) is ZERO else Sum(d(args[0]), *args[1:])
        case Call(name="where"):
            yes, no = d(args[1]), d(args[2])
            return yes if yes is no else Call("where", args[0], yes, no)
    return add(*map(multiply, slopes(expr), map(d, args)))


class Derivatives:
    """Differentiates, remembering every part, and refuses formulas that swell without measure."""

    def __init__(self) -> None:
        self._known: dict[Expr, dict[Expr, Expr]] = {}
        self._holding: dict[Expr, dict[Expr, list[Expr]]] = {}
        self._work = 0

    def __call__(self, expr: Expr, variable: Expr) -> Expr:
        known = self._known.setdefault(variable, {variable: ONE})

        def settled(node: Expr) -> bool:
            return node in known or variable not in leaves(node)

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


def differentiate_entrywise(expr: Expr, vector: sp.Symbol, k: sp.Symbol) -> Expr:
    """The derivative for `vector[k]`, whatever k is."""

    def entries(node: Expr) -> list[Expr]:
        return [v for v in variables(node) if isinstance(v, Indexed) and v.args[0] == vector]

    def d(node: Expr) -> Expr:
        if not entries(node):
            return ZERO
        if isinstance(node, Indexed):
            return Call("where", Call("=", k, node.args[1]), ONE, ZERO)
        if isinstance(node, Sum) and not any(isinstance(n, Sum) for n in walk(node.args)):
            terms = [_term_that_holds(node, entry, k) for entry in entries(node)]
            if all(term is not None for term in terms):
                return add(*terms)
        return rule(node, d)

    return d(expr)


def _term_that_holds(total: Sum, entry: Indexed, k: sp.Symbol) -> Expr | None:
    """The derivative of the one term in which `entry`, indexed `i + c`, is entry k."""
    term, i, first, last = total.args
    shift = subtract(entry.args[1], i)
    if exact(shift) is None:
        return None
    slope = substitute(differentiate(term, entry), {i: subtract(k, shift)})
    slope = rewrite(
        slope, lambda n: Indexed(n.args[0], add(*_flat(n.args[1]))) if isinstance(n, Indexed) else n
    )
    within = Call("and", Call("<=", add(first, shift), k), Call("<=", k, add(last, shift)))
    return Call("where", within, slope, ZERO)


def _flat(expr: Expr) -> tuple[Expr, ...]:
    return expr.args if isinstance(expr, Plus) else (expr,)


def rounding(expr: Expr) -> Expr:
    """A bound on the rounding error of `expr`, in units of the machine's precision.

    Each variable and operation errs in proportion to its size, and the chain rule carries the
    errors to the top. This is what lets tolerances be free of units.
    """
    error: dict[Expr, Expr] = {}
    for node in walk([expr], lambda node: isinstance(node, Indexed)):
        if not leaves(node) or (isinstance(node, Call) and FUNCTIONS[node.name].infix):
            error[node] = ZERO
        elif is_call(node, "where"):
            error[node] = Call("where", node.args[0], error[node.args[1]], error[node.args[2]])
        else:
            carried = [] if node in leaves(node) else _carried(node, error)
            error[node] = Plus(Call("abs", node), *carried) if carried else Call("abs", node)
    return error[expr]


def _carried(node: Expr, error: dict[Expr, Expr]) -> list[Expr]:
    args = node.args
    if isinstance(node, Plus):
        return [error[arg] for arg in args if error[arg] is not ZERO]
    if isinstance(node, Times):
        # A factor that errs only by its own rounding is covered by the product's.
        inexact = [k for k, arg in enumerate(args) if error[arg] is not ZERO and arg.args]
        pairs = [(multiply(*args[:k], *args[k + 1 :]), args[k]) for k in inexact]
    elif isinstance(node, Power):
        lowered = multiply(args[1], power(args[0], add(args[1], MINUS_ONE)))
        pairs = [(lowered, args[0]), (Times(node, Call("log", args[0])), args[1])]
    else:
        pairs = list(zip(slopes(node), args, strict=True))
    return [
        Times(Call("abs", slope), error[arg])
        for slope, arg in pairs
        if slope is not ZERO and error[arg] is not ZERO
    ]
