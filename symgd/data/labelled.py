"""Axes that carry the same labels, such as the assets of a table and of a covariance matrix."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from symgd.data.cells import is_word

if TYPE_CHECKING:
    from symgd.data.arrays import Array

type Labels = tuple[str, ...]


def labels_of(values: Any) -> Labels:
    """The index of a pandas object, unless it only counts."""
    is_named = hasattr(values, "iloc") and values.index.dtype.kind not in "iuf"
    return tuple(map(str, values.index)) if is_named else ()


def in_one_order(arrays: dict[str, Array]) -> list[str]:
    """Reorder the arrays, to follow a table or else a vector, and say which were."""
    orders: dict[frozenset[str], tuple[str, Labels]] = {}
    notes = []
    for name in sorted(
        arrays, key=lambda name: (not arrays[name].is_column, arrays[name].values.ndim)
    ):
        for axis, labels in _named_axes(arrays[name]):
            leader, order = orders.setdefault(frozenset(labels), (name, labels))
            if order != labels:
                arrays[name] = _reordered(arrays[name], axis, labels, order)
                part = ("rows", "columns")[axis]
                whose = "its rows" if leader == name else leader
                notes.append(
                    f"The {part} of {name} are put in the order of {whose}, by their labels."
                )
    return notes


def _named_axes(array: Array) -> Iterator[tuple[int, Labels]]:
    for axis, (labels, size) in enumerate(zip(array.labels, array.values.shape, strict=False)):
        if len({*labels}) == len(labels) == size and any(map(is_word, labels)):
            yield axis, labels


def _reordered(array: Array, axis: int, labels: Labels, order: Labels) -> Array:
    old, new = ({label: k for k, label in enumerate(each)} for each in (labels, order))
    cells = {
        (*place[:axis], new[labels[place[axis]]], *place[axis + 1 :]): cell
        for place, cell in array.cells.items()
    }
    values = np.take(array.values, [old[label] for label in order], axis)
    return replace(array, values=values, cells=cells)
