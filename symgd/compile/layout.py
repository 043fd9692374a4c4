"""Where each named parameter stands in the flat vector that the solvers move."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats
from ..errors import InputError
from ..symbolic import limits
from ..symbolic.printing import brief
from ..symbolic.structure import Range
from ..symbolic.tree import Indexed, Sum, is_call, leaves, walk
from .kernel import value_of

Grid = dict[Expr, Floats]  # the value of each index of some sums, for every one of their terms


class Span(NamedTuple):
    name: str
    length: int | None = None  # None for a single number
    first: int = 1  # the index of a vector's first entry


@dataclass(frozen=True)
class Layout:
    spans: tuple[Span, ...]

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = np.cumsum([span.length or 1 for span in self.spans]).tolist()
        return {
            s.name: slice(end - (s.length or 1), end)
            for s, end in zip(self.spans, ends, strict=True)
        }

    @cached_property
    def by_name(self) -> dict[str, Span]:
        return {span.name: span for span in self.spans}

    @cached_property
    def all_single(self) -> bool:
        return not any(span.length for span in self.spans)

    @cached_property
    def size(self) -> int:
        return sum(span.length or 1 for span in self.spans)

    @cached_property
    def labels(self) -> list[str]:
        """A name for each place: `a`, `x[1]`, `x[2]`..."""
        return [
            name if count is None else f"{name}[{first + k}]"
            for name, count, first in self.spans
            for k in range(count or 1)
        ]

    def __add__(self, other: Layout) -> Layout:
        return Layout(self.spans + other.spans)

    def renamed(self, prefix: str) -> Layout:
        return Layout(tuple(span._replace(name=prefix + span.name) for span in self.spans))

    def places(self, variable: Expr, grid: Grid | None = None) -> Floats:
        """The place of a symbol or a vector's entry, in each term of the grid."""
        if not isinstance(variable, Indexed):
            return np.array([self.slices[variable.name].start])
        span = self.by_name[variable.args[0].name]
        return (
            self.slices[span.name].start + whole_numbers(variable.args[1], grid or {}) - span.first
        )

    def named(self, vector: Floats) -> dict[str, Any]:
        if self.all_single:
            return dict(zip(self.slices, vector.tolist(), strict=True))
        return {
            name: vector[part].copy() if self.by_name[name].length else float(vector[part.start])
            for name, part in self.slices.items()
        }

    def flat(self, values: Mapping[str, Any], default: float, role: str) -> Floats:
        vector = np.full(self.size, default)
        for name, value in values.items():
            count = self.by_name[name].length
            if not isinstance(value, float) and np.shape(value) not in ((), (count,)):
                wanted = "one number" if count is None else f"one number or a list of {count}"
                raise InputError(f"{role} gives {name} {np.size(value)} values. Give it {wanted}.")
            vector[self.slices[name]] = value
        return vector


def whole_numbers(expr: Expr, grid: Grid) -> Floats:
    """An index or a limit, for each term of the grid."""
    for stray in leaves(expr) - grid.keys():
        raise InputError(
            f"{brief(stray)} stands in an index or a limit, and is no index of a sum around it. "
            "Use a number, or give it a value with fixed. For a product, use round brackets."
        )
    values = np.atleast_1d(value_of(expr, grid))
    if not (values == np.round(values)).all() or not (abs(values) < 1e15).all():
        raise InputError(f"The index or limit {brief(expr)} must be a whole number, below 1e15.")
    return values.astype(int)


def grid_of(ranges: Iterable[Range]) -> Grid:
    grid: Grid = {}
    terms = 1
    for index, first, last in ranges:
        low, high = (np.broadcast_to(whole_numbers(end, grid), terms) for end in (first, last))
        counts = np.maximum(high - low + 1, 0)
        if counts.sum(dtype=float) > limits.TERMS:
            raise InputError(f"A sum has more than {limits.TERMS:,} terms. Shorten its range.")
        terms = int(counts.sum())
        if not terms:
            raise InputError(f"The sum over {index} has no terms. Put its lower limit first.")
        grid = {outer: np.repeat(values, counts) for outer, values in grid.items()}
        grid[index] = np.arange(terms, dtype=float) - np.repeat(
            np.cumsum(counts) - counts - low, counts
        )
    return grid


def layout_of(names: Iterable[str], roots: list[Expr], widths: Mapping[str, int]) -> Layout:
    """Vectors run from the least index that the formulas use to the greatest."""
    spans: dict[str, Span] = {}
    terms = 0
    for entries, grid in _entries(roots, ()):
        terms += max(map(len, grid.values()), default=0)
        if terms > limits.TERMS:
            raise InputError(f"The sums have more than {limits.TERMS:,} terms. Shorten them.")
        for entry in entries:
            name, indices = entry.args[0].name, whole_numbers(entry.args[1], grid)
            _, count, first = spans.get(name, Span(name, 1, int(indices[0])))
            low, high = (
                min(first, int(indices.min())),
                max(first + (count or 1) - 1, int(indices.max())),
            )
            if high - low >= limits.TERMS:
                raise InputError(
                    f"{name} has more than {limits.TERMS:,} entries. Check its indices."
                )
            spans[name] = Span(name, high - low + 1, low)
    for node in walk(roots):
        if is_call(node, "dot"):
            vector, matrix = sorted((arg.name for arg in node.args), key=widths.__contains__)
            if spans.setdefault(vector, Span(vector, widths[matrix])).length != widths[matrix]:
                raise InputError(f"{vector} is used with two different lengths. Rename one use.")
    return Layout(tuple(spans.get(name, Span(name)) for name in names))


def _entries(
    roots: Iterable[Expr], ranges: tuple[Range, ...]
) -> Iterator[tuple[list[Indexed], Grid]]:
    nodes = list(walk(roots, lambda node: isinstance(node, Sum | Indexed)))
    yield [node for node in nodes if isinstance(node, Indexed)], grid_of(ranges)
    for node in nodes:
        if isinstance(node, Sum):
            yield from _entries(node.args[:1], (*ranges, node.args[1:]))


def symbols_of(layout: Layout) -> list[Expr]:
    """The symbol or entry that stands at each place."""
    return [
        sp.Symbol(name) if count is None else Indexed(sp.Symbol(name), sp.Integer(first + k))
        for name, count, first in layout.spans
        for k in range(count or 1)
    ]
