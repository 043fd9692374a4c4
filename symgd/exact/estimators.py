"""Solve the score equations of a likelihood, where they have a closed form.

Each equation says that the sum over the rows of one slope is zero. With all but its own parameter
held, it can be solved if it has two terms in a power of that parameter, or of its exponential.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ..symbolic.algebra import multiply, negative
from ..symbolic.convert import from_sympy, to_sympy
from ..symbolic.printing import without_sign
from ..symbolic.structure import factors_of, tidied
from ..symbolic.tree import ONE, Call, Plus, Power, Times, exact, leaves, size, substitute, walk
from .simplify import simplified

_MOST_NODES, _MOST_POWER = 60, 4  # of a slope that SymPy is given
_EXPONENTIAL = ("exp", "sigmoid", "expm1")
_UNKNOWN, _KERNEL = sp.Symbol("`unknown"), sp.Symbol("`kernel")


class Estimator(NamedTuple):
    """`kernel = front*sum(top)/sum(bottom)`, where the kernel holds one parameter."""

    kernel: Expr
    front: Expr
    top: Expr
    bottom: Expr

    @property
    def leaves(self) -> frozenset[Expr]:
        return frozenset().union(*map(leaves, self))


def estimators(slopes: Mapping[Expr, Expr], columns: Collection[Expr]) -> dict[Expr, Estimator]:
    """For the parameters that have one. Each needs only those before it, and those with none."""
    found: dict[Expr, Estimator] = {}
    solved = {name: estimator(slope, name, columns) for name, slope in slopes.items()}
    waiting = {name: each for name, each in solved.items() if each}
    while waiting:
        ready = [name for name, each in waiting.items() if each.leaves & waiting.keys() == {name}]
        if not ready:  # they need each other, so one is left to the solver
            del waiting[next(iter(waiting))]
        found |= {name: waiting.pop(name) for name in ready}
    return found


def _frozen(slope: Expr, parameter: Expr) -> tuple[Expr, dict[Expr, Expr]] | None:
    """With a symbol for each part that does not hold the parameter, and what those stand for."""
    nodes = walk([slope], lambda node: parameter not in leaves(node))
    held = [node for node in nodes if leaves(node) and parameter not in leaves(node)]
    symbols = {node: sp.Symbol(f"`held{k}") for k, node in enumerate(held)}
    small = substitute(slope, symbols | {parameter: _UNKNOWN})
    for node in walk([small]):
        is_plain = isinstance(node, Plus | Times | Power) or not node.args
        if leaves(node) and not (
            is_plain or (isinstance(node, Call) and node.name in _EXPONENTIAL)
        ):
            return None
        if isinstance(node, Power) and abs(float(exact(node.args[1]) or 0)) > _MOST_POWER:
            return None
    if size(small) > _MOST_NODES or sum(isinstance(node, Plus) for node in walk([small])) > 6:
        return None
    return to_sympy(small, exact=True), {symbol: node for node, symbol in symbols.items()}


def _in_kernel(slope: Expr) -> tuple[Expr, Expr]:
    """With one symbol for the exponential or the symbolic power of the unknown, if it has one."""
    slope = sp.expand(slope, force=True, mul=False, multinomial=False)
    slope = slope.replace(sp.exp, lambda u: sp.expand_power_exp(sp.exp(sp.expand_mul(u))))
    slope = slope.replace(sp.Pow, lambda base, order: sp.powdenest(base**order, force=True))
    steep = [
        node
        for node in sp.ordered(slope.atoms(sp.exp, sp.Pow))
        if node.has(_UNKNOWN) and not node.as_base_exp()[1].is_Integer
    ]
    if not steep:
        return slope.xreplace({_UNKNOWN: _KERNEL}), _UNKNOWN
    base, exponent = steep[0].as_base_exp()
    kernel = base ** (-exponent if exponent.could_extract_minus_sign() else exponent)
    return slope.xreplace({kernel: _KERNEL, 1 / kernel: 1 / _KERNEL}), kernel


def estimator(slope: Expr, parameter: Expr, columns: Collection[Expr]) -> Estimator | None:
    if not (frozen := _frozen(slope, parameter)):
        return None
    small, meanings = frozen
    by_row = {symbol for symbol, part in meanings.items() if not leaves(part).isdisjoint(columns)}
    small, kernel = _in_kernel(small)
    # A factor that is the same in every row leaves the sum, and with it the equation.
    factors = sp.Mul.make_args(sp.factor(sp.together(small)))
    left = sp.expand(sp.Mul(*(factor for factor in factors if factor.free_symbols & by_row)))
    base, order = kernel.as_base_exp()
    if base not in (sp.E, _UNKNOWN) or (order / _UNKNOWN if base is sp.E else order).has(_UNKNOWN):
        return None
    if kernel.free_symbols & by_row or left.has(_UNKNOWN) or not left.is_polynomial(_KERNEL):
        return None
    terms = sp.Poly(left, _KERNEL).terms()
    if len(terms) != 2:
        return None
    ((high,), bottom), ((low,), top) = terms

    def restored(expr: Expr) -> Expr:
        return tidied(substitute(from_sympy(expr), meanings | {_UNKNOWN: parameter}))

    (above, top), (below, bottom) = (
        _apart(simplified(restored(side)), columns) for side in (-top, bottom)
    )
    front = multiply(above, Power(below, -ONE))
    is_negative = without_sign(front) is not None
    if is_negative and isinstance(top, Plus):  # the sign goes into a sum that can take it
        front, top = negative(front), Plus(*map(negative, top.args))
    elif is_negative and isinstance(bottom, Plus):
        front, bottom = negative(front), Plus(*map(negative, bottom.args))
    return Estimator(restored(kernel ** (high - low)), front, *map(_plus_first, (top, bottom)))


def _plus_first(expr: Expr) -> Expr:
    if not isinstance(expr, Plus):
        return expr
    return Plus(*sorted(expr.args, key=lambda term: without_sign(term) is not None))


def _apart(expr: Expr, columns: Collection[Expr]) -> tuple[Expr, Expr]:
    """The factors that are the same in every row, and the others."""
    factors = factors_of(expr)
    varying = [factor for factor in factors if not leaves(factor).isdisjoint(columns)]
    return multiply(*(f for f in factors if f not in varying)), multiply(*varying)
