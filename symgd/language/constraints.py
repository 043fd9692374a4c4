"""A line of constraints to single comparisons."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from sympy import Expr

from ..errors import InputError
from ..symbolic.functions import is_comparison
from ..symbolic.printing import brief, chain
from ..symbolic.tree import Call, Indexed, Range, family_of, for_each, leaves
from .grammar import COMMA
from .indices import ranges_in_use
from .tokens import Misread, Token


def family(items: list[Expr], ranges: Sequence[Range], comma: Token) -> list[Expr]:
    """The constraints of a line. Those that share ranges stay together, as a chain does."""
    found = list(_listed(items, comma))
    if ranges and found[1:] and all(map(is_comparison, found)):
        found = [Call("and", *found)]
    return [for_each(constraint, ranges) for constraint in found]


def _listed(items: list[Expr], comma: Token) -> Iterator[Expr]:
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


def links_of(constraints: Iterable[Expr], expanded: Callable[[Expr], Expr]) -> Iterator[Expr]:
    """Each comparison of a chain or list, over those of its ranges that it depends on."""
    for member, ranges in map(family_of, constraints):
        links = list(_links(member))
        used = [ranges_in_use(expanded(link), ranges) if ranges else () for link in links]
        for index, *_ in (limits for limits in ranges if not any(limits in u for u in used)):
            raise InputError(
                f"The constraint {brief(for_each(links[0], ranges))} does not use its index "
                f"{index}. Write an entry as x[{index}], or drop the range."
            )
        yield from map(for_each, links, used, strict=True)


def _links(constraint: Expr) -> Iterator[Expr]:
    links = chain(constraint) if is_comparison(constraint) else []
    if not links or any(link.name == "!=" for link in links):
        raise InputError(
            f"The constraint {brief(constraint)} needs =, <= or >=, as in x + y <= 10."
        )
    # The best point may lie on the boundary, so < is read as <=.
    return (Call(link.name.rstrip("=") + "=", *link.args) for link in links)
