"""Where each named parameter stands in the flat vector that the solvers move."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Indices
from ..errors import InputError
from ..symbolic.tree import Indexed
from .expansion import Expander, Expansion
from .grids import ONE_TERM, Grids
from .numbering import Axes, Numbering, Renumbered, name_of, reaches, spanned, wrong_shape


class Span(NamedTuple):
    name: str
    axes: Axes = ()  # the values of each index; a single number has none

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
        return [_label(name, indices) for name, axes in self.spans for indices in product(*axes)]

    def __add__(self, other: Layout) -> Layout:
        return Layout(self.spans + other.spans)

    def renamed(self, prefix: str) -> Layout:
        return Layout(tuple(span._replace(name=prefix + span.name) for span in self.spans))

    def label(self, place: int) -> str:
        """One of the `labels`, without making them all."""
        name, axes = next(s for s in self.spans if place < self.slices[s.name].stop)
        at = np.unravel_index(place - self.slices[name].start, tuple(map(len, axes)))
        return _label(name, [axis[k] for axis, k in zip(axes, at, strict=True)])

    def places(self, variable: Expr, indices: Sequence[Indices] | None = None) -> Indices:
        """The place of a symbol or an entry, for each value of its indices if they vary."""
        name = name_of(variable)
        first, axes = self.slices[name].start, self.by_name[name].axes
        if not variable.args:
            return np.array([first])
        indices = Grids().indices(variable, ONE_TERM) if indices is None else indices
        if len(indices) != len(axes):
            raise InputError(f"{spanned(name, axes)} has another number of indices. Check them.")
        places: Any = 0
        offset = 0
        for at, axis in zip(indices, axes, strict=True):
            if at.min() < axis.start or at.max() >= axis.stop:
                worst = at.argmin() if at.min() < axis.start else at.argmax()
                raise InputError(
                    f"There is only {spanned(name, axes)}, and "
                    f"{reaches(variable, indices, worst)}. Check the indices."
                )
            places, offset = places * len(axis) + at, offset * len(axis) + axis.start
        places += first - offset
        return places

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
            span = self.by_name[name]
            if not isinstance(value, float) and np.shape(value) not in ((), span.shape):
                raise InputError(wrong_shape(role, name, np.shape(value), span.axes))
            vector[self.slices[name]] = np.ravel(value)
        return vector


def _label(name: str, indices: Sequence[int]) -> str:
    return f"{name}[{', '.join(map(str, indices))}]" if indices else name


def survey(roots: list[Expr], numbering: Numbering) -> tuple[list[Expansion], int]:
    """The formulas expanded, and the count of their terms. That numbers their arrays."""
    while True:  # it starts again only when an array's first index falls
        with suppress(Renumbered):
            expand = Expander(Grids(numbering))
            return list(map(expand, roots)), expand.terms


def layout_of(names: Iterable[str], numbering: Numbering) -> Layout:
    return Layout(tuple(Span(name, numbering.axes(name)) for name in names))


def symbols_of(layout: Layout) -> list[Expr]:
    """The symbol or entry that stands at each place."""
    return [
        Indexed(sp.Symbol(name), *map(sp.Integer, indices)) if indices else sp.Symbol(name)
        for name, axes in layout.spans
        for indices in product(*axes)
    ]
