"""Whole vectors: `dot(r, w)`, `sum(w)` and `norm(w)` are short for sums over their entries, and
`dot(A, x) <= b` for a family of constraints."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from math import inf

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
    for_each,
    is_call,
    names,
    rewrite,
    substitute,
    walk,
)

type Axis = tuple[str, int]  # an array, and the place of one of its indices


@dataclass(frozen=True)
class Sizes:
    """What is known of how long the vectors are."""

    given: tuple[tuple[str, tuple[int, ...]], ...] = ()  # the shapes of data, starts and bounds
    # The indices that the formulas use, once a provisional reading has shown them.
    used: tuple[tuple[str, tuple[range, ...]], ...] | None = None
    may_be_unknown: bool = False  # so that a length stays a symbol


def is_shorthand(node: Expr) -> bool:
    return is_call(node, "dot", "sum", "norm")


def _is_closed(node: Expr) -> bool:
    return isinstance(node, Indexed) or is_shorthand(node)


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


def with_indices(written: Specification, sizes: Sizes, fixed: Collection[str]) -> Specification:
    nodes = walk([*written.lines, *written.constraints])
    arrays = {*dict(sizes.given), *(n.args[0].name for n in nodes if isinstance(n, Indexed))}
    compared = standing_alone(*written.constraints) if arrays else ()
    if arrays.isdisjoint(compared) and not any(map(is_shorthand, nodes)):
        return written
    written = _with_operands_written_out(written)
    expansion = _Expansion(written, sizes, fixed)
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
    def __init__(self, written: Specification, sizes: Sizes, fixed: Collection[str]) -> None:
        nodes = walk([*written.lines, *written.constraints])
        self._sizes = sizes
        self._taken = {node.name for node in nodes if node.is_Symbol} | {*written.by_name}
        entries = [node for node in nodes if isinstance(node, Indexed)]
        self._indexed = {entry.args[0].name for entry in entries}
        self._used = {name: axes for name, axes in sizes.used or () if name in self._indexed}
        self._ranks = dict.fromkeys(named_vectors(nodes), 1)
        self._ranks |= {entry.args[0].name: len(entry.args) - 1 for entry in entries}
        self._ranks |= {name: len(shape) for name, shape in sizes.given}
        in_cost = [n for n in walk(written.lines) if isinstance(n, Indexed) and names(*n.args[1:])]
        # A cost that runs through a vector has said how long it is. w[1] >= 0 has not.
        self._lengths = {
            (name, axis): len(indices)
            for name in {entry.args[0].name for entry in in_cost}
            for axis, indices in enumerate(self._used.get(name, ()))
            if indices.start <= 1
        }
        self._lengths |= {(n, k): size for n, shape in sizes.given for k, size in enumerate(shape)}
        self._groups: dict[Axis, set[Axis]] = {}
        self._unknown: dict[Axis, Expr] = {}
        for call in filter(is_shorthand, nodes):
            self._tie(self._summed_axes(call), call)
        # Beside a range, a vector that stands alone has more likely lost its index.
        plain = (c for c in written.constraints if not any(isinstance(n, Sum) for n in walk([c])))
        self._families = {link: axes for link in plain if (axes := self._axes(link))}
        for link, axes in self._families.items():
            self._refuse_unknown_ranks(link, written, fixed)
            self._tie(axes, link)
        self.is_provisional = sizes.used is None and any(
            name in self._indexed for name, _ in self._groups
        )

    def __call__(self, expr: Expr) -> Expr:
        if not (axes := self._families.get(expr)):
            return self._at(expr, (), 0, is_inside=False)
        ranges = [(self._index(k), ONE, self._length(a[0], expr)) for k, a in enumerate(axes)]
        return for_each(self._at(expr, tuple(r[0] for r in ranges), len(axes)), ranges)

    def _refuse_unknown_ranks(
        self, link: Expr, written: Specification, fixed: Collection[str]
    ) -> None:
        """The t of `x <= t` is one number if it is so in the cost. A slack may be meant as many."""
        outside = walk(written.lines, _is_closed) if link.name != "=" else ()
        numbers = {node.name for node in outside if node.is_Symbol} | {*fixed, *written.by_name}
        for name in standing_alone(link):
            if name not in self._ranks and name not in numbers:
                raise InputError(
                    f"In {brief(link)}, {name} could be one number or a vector. Give it a list as "
                    "its start, or write the constraint with indices and for i = 1..n."
                )

    def _axes(self, expr: Expr) -> list[list[Axis]]:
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

    def _summed_axes(self, call: Expr) -> list[list[Axis]]:
        operands = [self._axes(arg) for arg in call.args]
        if not all(operands) and call.name != "norm":
            number = call.args[operands.index([])]
            fix = (
                "If it holds a matrix, give that in the data or as a start."
                if is_call(number, "dot")
                else "Write a sum with its range, as in sum(A[i, j]*x[j], j = 1..n)."
            )
            raise InputError(
                f"{brief(call)} takes whole vectors, and {brief(number)} is one number. {fix}"
            )
        if call.name == "norm" and operands[0][1:]:
            raise InputError(
                f"{brief(call)} is of a matrix, which has several norms. Write one out."
            )
        return [operands[0][-1] + operands[1][0]] if call.name == "dot" else operands[0]

    def _tie(self, axes: list[list[Axis]], call: Expr) -> None:
        """Note that these axes are equally long."""
        for along in axes:
            group = set().union(*(self._groups.get(axis, {axis}) for axis in along))
            self._groups |= dict.fromkeys(group, group)
            known = {axis: self._lengths[axis] for axis in sorted(group) if axis in self._lengths}
            longest = max(known.values(), default=inf)
            beyond = {a: len(span) for a, span in self._spans(group).items() if len(span) > longest}
            if len({*(sizes := beyond | known).values()}) > 1:
                each = " and ".join(self._described(*pair) for pair in sizes.items())
                raise InputError(
                    f"{brief(call)} needs equally many entries, but {each}. Check the sizes."
                )

    def _described(self, axis: Axis, length: int) -> str:
        name, place = axis
        unit = (" rows", " columns")[place] if self._ranks[name] == 2 else ""
        return f"{name} has {length:,}{unit}"

    def _spans(self, group: Iterable[Axis]) -> dict[Axis, range]:
        return {(name, k): self._used[name][k] for name, k in sorted(group) if name in self._used}

    def _length(self, axis: Axis, call: Expr) -> Expr:
        group = sorted(self._groups[axis])
        if self.is_provisional:
            return ONE
        spans = self._spans(group)
        known = [self._lengths[member] for member in group if member in self._lengths]
        longest = max(known or [len(span) for span in spans.values() if span.start <= 1] or [0])
        for (name, _), span in spans.items():
            if span.start > 1 and span[-1] > longest:  # as years are
                raise InputError(
                    f"{brief(call)} takes {name} from its first entry on, and elsewhere its index "
                    f"runs from {span[0]} to {span[-1]}. Write the indices and their range out."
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
        parts = walk([expr], _is_closed)
        found = {}
        for node in parts:
            if is_shorthand(node):
                found[node] = self._sum(node, indices if self._axes(node) else (), depth)
            elif is_inside and node.is_Symbol and self._ranks.get(node.name):
                axes = self._used.get(node.name, [range(1, 2)] * len(indices))
                shifts = (sp.Integer(min(axis.start, 1) - 1) for axis in axes)
                found[node] = Indexed(self._array(node), *map(add, indices, shifts, strict=True))
        return substitute(expr, found)

    def _array(self, name: sp.Symbol) -> sp.Symbol:
        """A provisional entry must not count among the indices that will tell the length."""
        is_open = self.is_provisional and name.name in self._indexed
        return sp.Symbol(f"`{name.name}") if is_open else name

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
