"""Axes that carry the same labels, such as the assets of a table and of a covariance matrix."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from symgd.data.cells import is_word
from symgd.data.names import fold
from symgd.errors import InputError

if TYPE_CHECKING:
    from symgd.data.arrays import Array

type Labels = tuple[str, ...]


def labels_of(values: Any) -> Labels:
    """The index of a pandas object, unless it only counts."""
    is_named = hasattr(values, "iloc") and values.index.dtype.kind not in "iuf"
    return tuple(map(str, values.index)) if is_named else ()


def labels_within(given: Any) -> Iterator[Labels]:
    """Those of the pandas objects in a start or in bounds."""
    if isinstance(given, Mapping | tuple):
        for item in given.values() if isinstance(given, Mapping) else given:
            yield from labels_within(item)
    elif labels := labels_of(given):
        yield labels


def in_one_order(arrays: dict[str, Array]) -> list[str]:
    """Reorder the arrays, to follow a table or else a vector, and say which were."""
    orders: dict[frozenset[str], tuple[str, Labels]] = {}
    notes = []
    for name in sorted(
        arrays, key=lambda name: (not arrays[name].is_column, arrays[name].values.ndim)
    ):
        for axis, labels in _named_axes(arrays[name]):
            part = ("rows", "columns")[axis]
            leader, order = orders.setdefault(frozenset(labels), (name, labels))
            for other, theirs in orders.values():
                _refuse_near_match(f"The {part} of {name}", labels, other, theirs)
            if order != labels:
                arrays[name] = _reordered(arrays[name], axis, labels, order)
                whose = "its rows" if leader == name else leader
                notes.append(
                    f"The {part} of {name} are put in the order of {whose}, by their labels."
                )
    return notes


def refuse_other_order(option: str, labels: Labels, arrays: Mapping[str, Array]) -> None:
    """Outside the data, an array is taken as it stands."""
    labels = tuple(map(fold, labels))
    for name, array in arrays.items():
        if any(labels != order and {*labels} == {*order} for _, order in _named_axes(array)):
            raise InputError(
                f"{option} has the labels of {name} in another order. Put them in one order."
            )


def _refuse_near_match(subject: str, labels: Labels, other: str, theirs: Labels) -> None:
    """One misspelt label would leave all the others paired by their places."""
    shared = {*labels} & {*theirs}
    if not len(labels) == len(theirs) > len(shared) > len(labels) / 2:
        return
    if any(a != b and a in shared for a, b in zip(labels, theirs, strict=True)):
        odd = next(label for label in labels if label not in shared)
        raise InputError(
            f"{subject} have most of the labels of {other} in another order, but also {odd}. "
            "Spell them alike; or, if they name other things, remove the labels."
        )


def _named_axes(array: Array) -> Iterator[tuple[int, Labels]]:
    for axis, (typed, size) in enumerate(zip(array.labels, array.values.shape, strict=False)):
        labels = tuple(map(fold, typed))
        labels = labels if len({*labels}) == size else typed  # as where Co and CO both occur
        if len({*labels}) == len(labels) == size and any(map(is_word, labels)):
            yield axis, labels


def _reordered(array: Array, axis: int, labels: Labels, order: Labels) -> Array:
    old, new = ({label: k for k, label in enumerate(each)} for each in (labels, order))
    cells = {
        (*place[:axis], new[labels[place[axis]]], *place[axis + 1 :]): cell
        for place, cell in array.cells.items()
    }
    values = np.take(array.values, [old[label] for label in order], axis)
    axes = (*array.labels[:axis], order, *array.labels[axis + 1 :])
    return replace(array, values=values, labels=axes, cells=cells)
