"""The scope of an index: the sum or the `for` that it belongs to, and nothing beyond."""

from collections.abc import Collection, Sequence

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..symbolic.printing import brief, to_text
from ..symbolic.problem import Constraint
from ..symbolic.tree import ONE, For, Indexed, Range, Sum, family_of, fold, for_each, walk


def _free(expr: Expr, among: Collection[Expr]) -> set[Expr]:
    """Those of these symbols that stand outside every range of their own."""

    def visit(node: Expr, args: list[set[Expr]]) -> set[Expr]:
        if isinstance(node, Sum):
            return (args[0] - {node.args[1]}) | args[2] | args[3]
        return {node} if node in among else set().union(*args)

    return fold([expr], visit)[expr] if among else set()


def ranges_in_use(member: Expr, ranges: Sequence[Range]) -> tuple[Range, ...]:
    kept: list[Range] = []
    for limits in reversed(ranges):
        if _free(for_each(member, kept), limits[:1]):
            kept.insert(0, limits)
    return tuple(kept)


def refuse_shared_indices(roots: Sequence[Expr]) -> None:
    def visit(node: Expr, args: list[dict[Expr, Expr]]) -> dict[Expr, Expr]:
        inner = {index: owner for arg in args for index, owner in arg.items()}
        if not isinstance(node, Sum):
            return inner
        if (index := node.args[1]) in inner:
            count = isinstance(node, For) + isinstance(inner[index], For)
            both = ("Two nested sums", "A sum and the for around it", "Two ranges")[count]
            raise InputError(f"{both} share the index {index}. Rename one.")
        return inner | {index: node}

    if any(isinstance(node, Sum) for node in walk(roots)):
        fold(roots, visit)


def refuse_stray_indices(
    formula: Expr, constraints: Sequence[Constraint], given: Collection[str]
) -> None:
    """`given` names what has a value, and so may stand in an index."""
    roots = [formula, *(constraint.expr for constraint in constraints)]
    owners = {node.args[1]: node for node in walk(roots)[::-1] if isinstance(node, Sum)}
    for constraint in constraints:
        _refuse_missing_range(constraint, owners, given)
    for root in roots:
        for index in sorted(_free(root, owners), key=str):
            kind = "a for" if isinstance(owners[index], For) else "a sum"
            raise InputError(
                f"{index} is the index of {kind}, and stands outside it too. Rename one."
            )


def _refuse_missing_range(
    constraint: Constraint, owners: dict[Expr, Sum], given: Collection[str]
) -> None:
    nodes = walk([constraint.expr])
    entries = [node for node in nodes if isinstance(node, Indexed)]
    limits = [limit for node in nodes if isinstance(node, Sum) for limit in node.args[2:]]
    lengths = {*walk(end for owner in owners.values() for end in owner.args[2:])} - {*owners}
    arrays = {entry.args[0] for entry in entries}
    symbols = [
        node
        for node in walk(index for entry in entries for index in entry.args[1:])
        if node.is_Symbol and node.name not in given and node not in arrays | lengths
    ]
    free = _free(constraint.expr, symbols)
    if not (missing := [symbol for symbol in symbols if symbol in free]):
        return
    member, ranges = family_of(constraint.written)
    if ranges and {*missing} <= {limits[0] for limits in ranges} & {*walk(limits)}:
        raise InputError(
            f"In {brief(constraint.written)}, a limit uses {missing[0]} before its own range. "
            "Put that range first."
        )
    usual = (ONE, sp.Symbol("n"))
    added = [(i, *(owners[i].args[2:] if i in owners else usual)) for i in missing]
    clause = to_text(for_each(ONE, [*ranges, *added])).removeprefix("1 ")
    raise InputError(
        f"The constraint {brief(constraint.written)} has no range for {missing[0]}. "
        f"Write it as {brief(member)} {clause}, or give {missing[0]} a value with fixed."
    )
