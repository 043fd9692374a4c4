"""A right side as weighted components."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp
from sympy import Expr

from ...errors import InputError
from ...symbolic.algebra import add, multiply
from ...symbolic.convert import to_sympy
from ...symbolic.distributions import FAMILIES, Component, family_of_call
from ...symbolic.printing import brief
from ...symbolic.structure import factors_of, written_out
from ...symbolic.tree import (
    ONE,
    ZERO,
    Plus,
    Sum,
    Times,
    exact,
    is_call,
    leaves,
    size,
    substitute,
    walk,
)
from .edges import without_guard

_EXPANDED = 200  # nodes of the weights that are multiplied out, to see whether they add to 1


def holds_distribution(expr: Expr) -> bool:
    return any(map(family_of_call, walk([expr])))


def add_to_one(weights: list[Expr]) -> bool:
    total = add(*weights)
    has_powers = any(n.is_Pow and abs(float(exact(n.args[1]) or 0)) > 2 for n in walk([total]))
    if size(total) > _EXPANDED or has_powers:
        return False
    return sp.cancel(sp.nsimplify(to_sympy(total), rational=True) - 1) == 0


def components_of(right: Expr, observed: Expr) -> list[Component]:
    """Typed terms that have no share of their own are "unscaled": they count by their integral."""
    if not holds_distribution(right):
        return [Component("typed", (without_guard(right, observed),), ONE)]
    sums = [node for node in walk([right]) if isinstance(node, Sum) and holds_distribution(node)]
    right = substitute(right, {total: written_out(total) for total in sums})
    terms = list(_terms(right, (), observed))
    found = [_component(weight, node, observed) for weight, node in terms if node is not None]
    typed = [weight for weight, node in terms if node is None]
    if not typed:
        return found
    shared = frozenset().union(*(leaves(component.weight) for component in found))
    for belongs in (lambda f: bool(leaves(f) & shared), lambda f: True):
        # In f*normal(m, s) + (1 - f)*k*exp(-k*x), the weight is 1 - f and the rest is its density.
        split = []
        for factors in typed:
            weight = [f for f in factors if observed not in leaves(f) and belongs(f)]
            density = multiply(*(f for f in factors if f not in weight))
            split.append(Component("typed", (without_guard(density, observed),), multiply(*weight)))
        if add_to_one([component.weight for component in found + split]):
            return found + split
    return [*found, Component("unscaled", (add(*(multiply(*f) for f in typed)),), ONE)]


def _is_point(node: Expr, observed: Expr) -> bool:
    test = node.args[0] if is_call(node, "where") else node
    is_indicator = test is node or node.args[1:] == (ONE, ZERO)
    return is_indicator and is_call(test, "=") and observed in test.args


def _terms(
    expr: Expr, weight: tuple[Expr, ...], observed: Expr
) -> Iterator[tuple[tuple[Expr, ...], Expr | None]]:
    """The factors of each term beside its distribution, or all of them and None."""

    def holds(part: Expr) -> bool:
        return holds_distribution(part) or any(_is_point(n, observed) for n in factors_of(part))

    if family_of_call(expr) or _is_point(expr, observed):
        yield weight, expr
    elif not holds(expr):
        yield (*weight, *factors_of(expr)), None
    elif isinstance(expr, Plus):
        for term in expr.args:
            yield from _terms(term, weight, observed)
    elif isinstance(expr, Times) and len(inner := list(filter(holds, expr.args))) == 1:
        others = [f for arg in expr.args if arg is not inner[0] for f in factors_of(arg)]
        yield from _terms(inner[0], (*weight, *others), observed)
    else:
        raise InputError(
            "Distributions can only be weighted and added, as in f*normal(m1, s1) + "
            "(1 - f)*normal(m2, s2). For any other combination, write the density out."
        )


def _component(factors: tuple[Expr, ...], node: Expr, observed: Expr) -> Component:
    name, weight = family_of_call(node), multiply(*factors)
    if name is None:
        test = node.args[0] if is_call(node, "where") else node
        component = Component("point", (test.args[test.args[0] == observed],), weight)
    else:
        component, family = Component(name, node.args, weight), FAMILIES[name]
        if len(node.args) != len(family.arguments):
            raise InputError(f"{name} is written {name}{family.signature}.")
        if any(map(holds_distribution, node.args)):
            raise InputError(f"An argument of {name} holds a distribution. Make it a formula.")
        if family.counts and node.args[family.centre] is ZERO:
            component = replace(component, name="point", args=(ZERO,))
    for part in (weight, *component.args):
        if not leaves(observed).isdisjoint(leaves(part)):
            role = "the weight" if part is weight else "an argument"
            raise InputError(
                f"{brief(observed)} is what is distributed, so it cannot be in {role} of "
                f"{name or 'a single value'}. Use other columns, or write the whole density out."
            )
    return component
