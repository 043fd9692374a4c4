"""`dot(r, w)`, `sum(w)` and `norm(w)` take whole vectors, and are short for sums over entries."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..symbolic.algebra import add
from ..symbolic.printing import brief
from ..symbolic.specification import Specification
from ..symbolic.tree import (
    ONE,
    TWO,
    Applied,
    Call,
    Indexed,
    Power,
    Sum,
    Times,
    is_call,
    names,
    rewrite,
    substitute,
    walk,
)


@dataclass(frozen=True)
class Sizes:
    """What is known of how long the vectors are."""

    given: tuple[tuple[str, tuple[int, ...]], ...] = ()  # the shapes of data, starts and bounds
    # The indices that the formulas use, once a provisional reading has shown them.
    used: tuple[tuple[str, tuple[range, ...]], ...] | None = None
    may_be_unknown: bool = False  # so that a length stays a symbol


def is_shorthand(node: Expr) -> bool:
    return is_call(node, "dot", "sum", "norm")


def standing_alone(*roots: Expr) -> list[str]:
    nodes = walk(roots, lambda node: isinstance(node, Indexed))
    return [node.name for node in nodes if node.is_Symbol]


def named_vectors(roots: Sequence[Expr]) -> set[str]:
    """The names that can only be vectors, as both are in dot(r, w)."""
    calls = (node for node in walk(roots) if is_call(node, "dot", "sum"))
    return {arg.name for call in calls for arg in call.args if arg.is_Symbol}


def _definitions(trees: Sequence[Expr]) -> dict[str, Expr]:
    lines = (tree for tree in trees if is_call(tree, "=") and tree.args[0].is_Symbol)
    return {line.args[0].name: line.args[1] for line in lines}


def _reached(roots: Iterable[Expr], definitions: Mapping[str, Expr]) -> set[str]:
    """The names that stand alone in these, or in the definitions that they use."""
    found: set[str] = set()
    while new := {*standing_alone(*roots)} - found:
        found |= new
        roots = [definitions[name] for name in new if name in definitions]
    return found


def taken_whole(trees: Sequence[Expr]) -> set[str]:
    """The names that may be whole vectors."""
    nodes = walk(trees)
    if not (calls := list(filter(is_shorthand, nodes))):
        return set()
    return _reached([*calls, *(n for n in nodes if isinstance(n, Applied))], _definitions(trees))


def with_plain_norms(trees: Sequence[Expr], given: Collection[str]) -> list[Expr]:
    """The norm of one number is its absolute value."""
    nodes = walk(trees)
    if not any(is_call(node, "norm") for node in nodes):
        return list(trees)
    vectors, definitions = {*given, *named_vectors(trees)}, _definitions(trees)
    vectors |= {node.args[0].name for node in nodes if isinstance(node, Indexed)}

    def change(node: Expr) -> Expr:
        is_plain = is_call(node, "norm") and vectors.isdisjoint(_reached([node], definitions))
        return Call("abs", *node.args) if is_plain else node

    return [rewrite(tree, change) for tree in trees]


def refuse_shorthands(*roots: Expr) -> None:
    for node in filter(is_shorthand, walk(roots)):
        raise InputError(f"{brief(node)} cannot stand here. Write sum(w[i]*x[i], i = 1..n).")


def as_sums(written: Specification, sizes: Sizes) -> Specification:
    if not any(map(is_shorthand, walk([*written.lines, *written.constraints]))):
        return written
    written = _with_operands_written_out(written)
    expansion = _Expansion(written, sizes)
    return replace(written.rewritten(expansion), is_provisional=expansion.is_provisional)


def _with_operands_written_out(written: Specification) -> Specification:
    """A definition may be a vector, as e is in `e = x - y; dot(e, e)`, or take one."""
    calls = filter(is_shorthand, walk([*written.lines, *written.constraints]))
    inside = {node.name for node in written.quantities(calls)}
    inside |= {
        d.name
        for d in written.definitions
        for call in filter(is_shorthand, walk([d.right]))
        if not {*names(*d.left.args)}.isdisjoint(standing_alone(call)) and d.left != written.label
    }
    gone = Specification(ONE, tuple(d for d in written.definitions if d.name in inside))
    kept = tuple(d for d in written.definitions if d.name not in inside)
    return replace(written, definitions=kept).rewritten(gone.expanded)


class _Expansion:
    def __init__(self, written: Specification, sizes: Sizes) -> None:
        nodes = walk([*written.lines, *written.constraints])
        self._sizes = sizes
        self._taken = {node.name for node in nodes if node.is_Symbol} | {*written.by_name}
        entries = [node for node in nodes if isinstance(node, Indexed)]
        indexed = {entry.args[0].name for entry in entries}
        self._used = {name: axes for name, axes in sizes.used or () if name in indexed}
        self._ranks = dict.fromkeys(named_vectors(nodes), 1)
        self._ranks |= {entry.args[0].name: len(entry.args) - 1 for entry in entries}
        self._ranks |= {name: len(shape) for name, shape in sizes.given}
        in_cost = [n for n in walk(written.lines) if isinstance(n, Indexed) and names(*n.args[1:])]
        # A cost that runs through a vector has said how long it is. w[1] >= 0 has not.
        self._lengths = {
            (name, axis): len(indices)
            for name in {entry.args[0].name for entry in in_cost}
            for axis, indices in enumerate(self._used.get(name, ()))
        }
        self._lengths |= {(n, k): size for n, shape in sizes.given for k, size in enumerate(shape)}
        self._groups: dict[tuple[str, int], set[tuple[str, int]]] = {}
        self._unknown: dict[tuple[str, int], Expr] = {}
        for call in filter(is_shorthand, nodes):
            self._tie(self._summed_axes(call))
        self.is_provisional = sizes.used is None and any(n in indexed for n, _ in self._groups)

    def __call__(self, expr: Expr) -> Expr:
        return self._at(expr, (), 0, is_inside=False)

    def _axes(self, expr: Expr) -> list[list[tuple[str, int]]]:
        """For each axis of an operand, the axes of the arrays that run along it."""
        if expr.is_Symbol:
            return [[(expr.name, k)] for k in range(self._ranks.get(expr.name, 0))]
        if is_call(expr, "dot"):
            left, right = map(self._axes, expr.args)
            return [*left[:-1], *right[1:]]
        if isinstance(expr, Indexed) or is_shorthand(expr):
            return []
        parts = [axes for axes in map(self._axes, expr.args) if axes]
        if len({*map(len, parts)}) > 1:
            raise InputError(
                f"{brief(expr)} joins a matrix and a vector entry by entry. "
                "For their product, write dot(A, x)."
            )
        return [[*chain(*along)] for along in zip(*parts, strict=True)]

    def _summed_axes(self, call: Expr) -> list[list[tuple[str, int]]]:
        operands = [self._axes(arg) for arg in call.args]
        if not all(operands) and call.name != "norm":
            raise InputError(
                f"{brief(call)} takes whole vectors, and {brief(call.args[operands.index([])])} is "
                "one number. Write a sum as sum(x[i]^2, i = 1..10)."
            )
        if call.name == "norm" and operands[0][1:]:
            raise InputError(
                f"{brief(call)} is of a matrix, which has several norms. Write one out."
            )
        return [operands[0][-1] + operands[1][0]] if call.name == "dot" else operands[0]

    def _tie(self, axes: list[list[tuple[str, int]]]) -> None:
        for along in axes:
            group = set().union(*(self._groups.get(axis, {axis}) for axis in along))
            self._groups |= dict.fromkeys(group, group)

    def _length(self, axis: tuple[str, int], call: Expr) -> Expr:
        group = sorted(self._groups[axis])
        if self.is_provisional:
            return ONE
        reached = {(n, k): len(self._used[n][k]) for n, k in group if n in self._used}
        known = {member: self._lengths[member] for member in group if member in self._lengths}
        longest = max((known or reached).values(), default=0)
        sizes = {m: size for m, size in reached.items() if size > longest} | known
        if len({*sizes.values()}) > 1:
            each = " and ".join(f"{name} has {size:,}" for (name, _), size in sizes.items())
            raise InputError(
                f"{brief(call)} needs equally many entries, but {each}. Check the sizes."
            )
        if longest:
            return sp.Integer(longest)
        if not self._sizes.may_be_unknown:
            raise InputError(
                f"{brief(call)} needs the length of {axis[0]}. Give it a list as its start, "
                f"or write sum({axis[0]}[i], i = 1..n)."
            )
        if group[0] not in self._unknown:
            self._unknown[group[0]] = next(self._unused("m", "d", "p"))
            self._taken.add(self._unknown[group[0]].name)
        return self._unknown[group[0]]

    def _unused(self, *wishes: str) -> Iterator[sp.Symbol]:
        numbered = (f"{wishes[0]}{k}" for k in count(1))
        return (sp.Symbol(name) for name in chain(wishes, numbered) if name not in self._taken)

    def _index(self, depth: int) -> sp.Symbol:
        # Reports keep i for the row of a fit and k for the entry that they differentiate for.
        return next(index for k, index in enumerate(self._unused("j", "l", "q")) if k == depth)

    def _at(
        self, expr: Expr, indices: tuple[Expr, ...], depth: int, is_inside: bool = True
    ) -> Expr:
        """An entry of an operand. Its indices count from 1."""
        parts = walk([expr], lambda node: isinstance(node, Indexed) or is_shorthand(node))
        found = {}
        for node in parts:
            if is_shorthand(node):
                found[node] = self._sum(node, indices if self._axes(node) else (), depth)
            elif is_inside and node.is_Symbol and self._ranks.get(node.name):
                axes = self._used.get(node.name, [range(1, 2)] * len(indices))
                shifts = (sp.Integer(min(axis.start, 1) - 1) for axis in axes)
                found[node] = Indexed(node, *map(add, indices, shifts, strict=True))
        return substitute(expr, found)

    def _sum(self, call: Expr, outer: tuple[Expr, ...], depth: int) -> Expr:
        if len(self._axes(call)) != len(outer):
            raise InputError(
                f"{brief(call)} is a vector, where one number is needed. "
                "Write its entry as sum(A[i, j]*x[j], j = 1..n)."
            )
        if not (axes := self._summed_axes(call)):  # as in norm(dot(r, w) - 1)
            return Call("abs", self._at(call.args[0], (), depth))
        indices = tuple(self._index(depth + k) for k in range(len(axes)))
        depth += len(axes)
        if call.name == "dot":
            kept = len(self._axes(call.args[0])) - 1
            left = self._at(call.args[0], (*outer[:kept], *indices), depth)
            term = Times(left, self._at(call.args[1], (*indices, *outer[kept:]), depth))
        else:
            term = self._at(call.args[0], indices, depth)
        term = Power(term, TWO) if call.name == "norm" else term
        for index, along in reversed([*zip(indices, axes, strict=True)]):
            term = Sum(term, index, ONE, self._length(along[0], call))
        return Call("sqrt", term) if call.name == "norm" else term
