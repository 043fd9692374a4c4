"""Read each parameter's role from its place in the formula.

What is added to something known is a position, or of that size. What stands inside a function
makes the function's argument vary by about 1 over the data; inside `sin`, by whole turns. There is
no list of models.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Literal

from sympy import Expr

from ..symbolic.functions import FUNCTIONS, REAL_POWERS, is_comparison
from ..symbolic.tree import (
    MINUS_ONE,
    ONE,
    Call,
    Plus,
    Power,
    Times,
    exact,
    is_call,
    leaves,
    negated,
)

Role = Literal[
    "position",
    "offset",
    "rate",
    "frequency",
    "angle",
    "exponent",
    "growth",
    "size",
    "free",
    "balance",
    "share",
]


@dataclass(frozen=True)
class Site:
    """The part of the formula that fixes a parameter's scale."""

    variable: Expr
    role: Role
    term: Expr  # a multiple of a power of the variable
    against: Expr = ONE  # what the term is compared with
    guesses: float = 0.0  # how much had to be assumed about parameters not yet drawn


@lru_cache(maxsize=128)
def sites_of(
    model: Expr, left: Expr, nonlinear: tuple[Expr, ...], linear: frozenset[Expr]
) -> list[Site]:
    """A site for each parameter, in an order in which each needs only those before it."""
    columns = leaves(model) - linear - set(nonlinear)
    unknown, sites = set(nonlinear), []
    while unknown:
        options = [
            _site(variable, path, left, frozenset(unknown - {variable}), linear, columns)
            for variable in [v for v in nonlinear if v in unknown][:20]
            for path in islice(_paths(model, variable), 3)
        ]
        sites.append(min(options, key=lambda site: site.guesses))
        unknown.remove(sites[-1].variable)
    return sites


def _paths(expr: Expr, variable: Expr) -> Iterator[list[tuple[Expr, int]]]:
    """Each way up from the variable to the top, as pairs of a node and which argument."""
    if expr == variable:
        yield []
    elif variable in leaves(expr):
        for k, arg in enumerate(expr.args):
            yield from ([*path, (expr, k)] for path in _paths(arg, variable))


def _site(
    variable: Expr,
    path: list[tuple[Expr, int]],
    left: Expr,
    unknown: frozenset[Expr],
    linear: frozenset[Expr],
    columns: frozenset[Expr],
) -> Site:
    term, guesses, has_amplitude = variable, 0.0, False

    def known(expr: Expr) -> bool:
        return leaves(expr).isdisjoint(unknown | linear | {variable})

    def site(role: Role, against: Expr = ONE) -> Site:
        return Site(variable, role, term, against, guesses)

    for level, (node, k) in enumerate(path):
        others = node.args[:k] + node.args[k + 1 :]
        ready, varies = [other for other in others if known(other)], bool(leaves(term) & columns)
        missing = any(leaves(other) & unknown for other in others)
        if isinstance(node, Times):
            term = Times(term, *ready)
            guesses += missing
            has_amplitude |= any(leaves(other) & linear for other in others)
        elif isinstance(node, Power) and k == 0:
            if ready and leaves(ready[0]) & columns and not varies:
                return site("growth", ready[0])
            term, guesses = Power(term, *ready) if ready else term, guesses + missing
        elif isinstance(node, Power):
            return site("rate" if varies else "exponent")
        elif isinstance(node, Plus) and level < len(path) - 1:
            guesses += 0.5 * (missing and not varies)
            if ready:
                beside = Plus(*ready)
                near_pole = _is_singular(path[level + 1][0])
                return site(
                    "position" if leaves(beside) & columns and not near_pole else "offset", beside
                )
        elif is_comparison(node) or is_call(node, "max", "min", "atan2"):
            if ready and exact(ready[0]) != 0:
                return site("position", negated(ready[0]))
        elif isinstance(node, Call) and node.name in ("sqrt", "cbrt", "abs"):
            term = Call(node.name, term)
        elif is_call(node, *REAL_POWERS):
            term = node.func(term, *others)
        elif isinstance(node, Call) and k in FUNCTIONS[node.name].widths:
            if known(node.args[0]):
                term = Times(node.args[0], Power(term, MINUS_ONE))
                return site("rate" if leaves(term) & columns else "exponent")
            guesses += 1
        elif isinstance(node, Call) and node.name != "where":
            function = FUNCTIONS[node.name]
            if varies:
                return site("frequency" if function.periodic or function.oscillates else "rate")
            return site("angle" if function.periodic else "exponent")
    guesses += 2
    return site("free") if has_amplitude else site("size", left)


def _is_singular(node: Expr) -> bool:
    """Whether the node has a pole or an edge where its argument is zero."""
    whole_power = isinstance(node, Power) and node.args[1].is_Integer and node.args[1].p > 0
    return (isinstance(node, Power) and not whole_power) or is_call(
        node, "log", "log10", "log2", "sqrt", *REAL_POWERS
    )
