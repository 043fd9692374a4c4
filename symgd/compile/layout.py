"""Where each named parameter stands in the flat vector that the solvers move."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats
from ..errors import InputError
from ..symbolic import limits
from ..symbolic.printing import brief
from ..symbolic.tree import Indexed, Range, Sum, is_call, leaves, walk
from .kernel import value_of

Grid = dict[Expr, Floats]  # the value of each index of some sums, for every one of their terms


class Span(NamedTuple):
    name: str
    axes: tuple[range, ...] = ()  # the values of each index; a single number has none

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @property
    def size(self) -> int:
        return prod(self.shape)


@dataclass(frozen=True)
class Layout:
    spans: tuple[Span, ...]

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = accumulate(span.size for span in self.spans)
        return {s.name: slice(end - s.size, end) for s, end in zip(self.spans, ends, strict=True)}

    @cached_property
    def by_name(self) -> dict[str, Span]:
        return {span.name: span for span in self.spans}

    @cached_property
    def all_single(self) -> bool:
        return not any(span.axes for span in self.spans)

    @cached_property
    def size(self) -> int:
        return sum(span.size for span in self.spans)

    @cached_property
    def labels(self) -> list[str]:
        """A name for each place: `a`, `x[1]`, `x[2]`..."""
        return [
            f"{name}[{', '.join(map(str, indices))}]" if indices else name
            for name, axes in self.spans
            for indices in product(*axes)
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
        place: Any = 0
        for index, axis in zip(variable.args[1:], span.axes, strict=True):
            place = place * len(axis) + whole_numbers(index, grid or {}) - axis.start
        return self.slices[span.name].start + place

    def named(self, vector: Floats) -> dict[str, Any]:
        if self.all_single:
            return dict(zip(self.slices, vector.tolist(), strict=True))
        return {
            span.name: vector[part].reshape(span.shape).copy() if span.axes else vector[part].item()
            for span, part in zip(self.spans, self.slices.values(), strict=True)
        }

    def flat(self, values: Mapping[str, Any], default: float, role: str) -> Floats:
        vector = np.full(self.size, default)
        for name, value in values.items():
            shape = self.by_name[name].shape
            if not isinstance(value, float) and np.shape(value) not in ((), shape):
                wanted = f" or {'an array' if shape[1:] else 'a list'} of {shown(shape)}"
                raise InputError(
                    f"{role} gives {name} {shown(np.shape(value))} values. "
                    f"Give it one number{wanted * bool(shape)}."
                )
            vector[self.slices[name]] = np.ravel(value)
        return vector


def shown(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape))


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


def length_of(grid: Grid) -> int:
    return max(map(len, grid.values()), default=1)


def grid_of(ranges: Iterable[Range], within: Grid | None = None) -> Grid:
    grid = within or {}
    terms = length_of(grid)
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
            name, indices = entry.args[0].name, [whole_numbers(i, grid) for i in entry.args[1:]]
            axes = [range(values.min(), values.max() + 1) for values in indices]
            known = spans[name].axes if name in spans else axes
            if len(known) != len(axes):
                raise InputError(
                    f"{name} has {len(known)} indices in one place and {len(axes)} in another. "
                    "Give it the same number everywhere."
                )
            pairs = zip(axes, known, strict=True)
            axes = [range(min(a.start, b.start), max(a.stop, b.stop)) for a, b in pairs]
            spans[name] = Span(name, tuple(axes))
            if spans[name].size > limits.TERMS:
                raise InputError(
                    f"{name} has more than {limits.TERMS:,} entries. Check its indices."
                )
    for node in walk(roots):
        if is_call(node, "dot"):
            vector, matrix = sorted((arg.name for arg in node.args), key=widths.__contains__)
            whole = Span(vector, (range(1, widths[matrix] + 1),))
            if spans.setdefault(vector, whole).shape != whole.shape:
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
        Indexed(sp.Symbol(name), *map(sp.Integer, indices)) if indices else sp.Symbol(name)
        for name, axes in layout.spans
        for indices in product(*axes)
    ]


def of_data(used: Span, shape: tuple[int, ...]) -> Span:
    """Data are numbered from 1, or along an axis whose index 0 is used, from 0."""
    if len(shape) != len(used.axes):
        raise InputError(f"{used.name} has the shape {shown(shape)}, and {len(used.axes)} indices.")
    axes = tuple(
        range(first := min(max(axis.start, 0), 1), first + length)
        for axis, length in zip(used.axes, shape, strict=True)
    )
    for axis, have in zip(used.axes, axes, strict=True):
        if axis.start < have.start or axis.stop > have.stop:
            raise InputError(
                f"{used.name} has {shown(shape)} values, and is used from index {axis.start} to "
                f"{axis.stop - 1}. Check the ranges."
            )
    return Span(used.name, axes)
