"""A line of constraints to single comparisons."""

from collections.abc import Iterable, Iterator

from sympy import Expr

from ..errors import InputError
from ..symbolic.functions import is_comparison
from ..symbolic.printing import brief, chain
from ..symbolic.tree import Call, Indexed, family_of, for_each, leaves
from .grammar import COMMA
from .tokens import Misread, Token


def listed(items: list[Expr], comma: Token) -> Iterator[Expr]:
    """`x >= 0, y >= 1` is two constraints, and so is `x, y >= 0`."""
    waiting: list[Expr] = []
    for before, item in zip([None, *items], items, strict=False):
        links = chain(item) if is_comparison(item) else []
        opens = links[0].args[0] if links else item
        if before is not None and _ends_open(before) and _is_variable(opens):
            raise Misread(
                f"{brief(opens)} may or may not have the same bound as {brief(before.args[1])}. "
                "Give each constraint apart.",
                comma,
            )
        if waiting and not (_is_variable(opens) and len(links) < 2):
            raise Misread(COMMA, comma)
        if links or not items[1:]:
            yield from (item.func(name, item.args[1]) for name in waiting)
            waiting = []
            yield item
        elif _is_variable(item):
            waiting.append(item)
        else:
            raise Misread(COMMA, comma)
    if waiting:
        raise Misread(COMMA, comma)


def _is_variable(expr: Expr) -> bool:
    return expr.is_Symbol or isinstance(expr, Indexed)


def _ends_open(item: Expr) -> bool:
    """Such as the `0 <= x` of `0 <= x, y <= 1`."""
    return is_comparison(item) and not leaves(item.args[0]) and _is_variable(item.args[1])


def links_of(constraints: Iterable[Expr]) -> Iterator[Expr]:
    for constraint, ranges in map(family_of, constraints):
        links = chain(constraint) if is_comparison(constraint) else []
        if not links or any(link.name == "!=" for link in links):
            raise InputError(
                f"The constraint {brief(constraint)} needs =, <= or >=, as in x + y <= 10."
            )
        # The best point may lie on the boundary, so < is read as <=.
        for link in links:
            yield for_each(Call(link.name.rstrip("=") + "=", *link.args), ranges)
