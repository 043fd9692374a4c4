"""Which entries of each array the formulas use, and so how its entries are numbered."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from math import prod

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices, Mask
from ..errors import InputError
from ..symbolic import limits
from ..symbolic.printing import brief
from ..symbolic.tree import Indexed

Axes = tuple[range, ...]  # the values of each index of an array


class Renumbered(Exception):
    """An array that was looked into turns out to begin at a lower index."""


class Numbering:
    """Variables and fixed vectors run from the least index used to the greatest.

    Data have their own size. They are numbered from 1, or along an axis whose index 0 is used,
    from 0.
    """

    def __init__(self, given: Mapping[str, Floats], data: Collection[str]) -> None:
        self.given, self.data = given, data
        self._settled = False  # whether every formula has been seen
        self.used: dict[str, Axes] = {}
        self._looked_into: set[str] = set()
        self._read: list[tuple[str, Sequence[Indices]]] = []  # the entries of the data in use

    @classmethod
    def fixed(cls, given: Mapping[str, Floats], axes: dict[str, Axes]) -> Numbering:
        """For arrays that have been numbered already."""
        numbering = cls(given, ())
        numbering.used, numbering._settled = axes, True
        return numbering

    def axes(self, name: str) -> Axes:
        shape, used = np.shape(self.given.get(name)), self.used.get(name)
        if used is None:
            return tuple(range(1, length + 1) for length in shape)
        if name not in self.data:
            return used
        firsts = [min(axis.start, 1) for axis in used]
        return tuple(range(k, k + length) for k, length in zip(firsts, shape, strict=True))

    def note(self, entry: Expr, indices: Sequence[Indices]) -> None:
        name = name_of(entry)
        if self._settled:
            return
        axes = tuple(range(int(at.min()), int(at.max()) + 1) for at in indices)
        known = self.used.get(name, axes)
        if name in self.data and len(axes) != np.ndim(self.given[name]):
            raise InputError(_wrong_rank(entry, np.shape(self.given[name])))
        if len(known) != len(axes):
            raise InputError(
                f"{name} has {_count(len(known))} in one place and {len(axes)} in {brief(entry)}. "
                "Give it the same number everywhere."
            )
        before = self.axes(name) if name in self._looked_into else None
        pairs = zip(axes, known, strict=True)
        self.used[name] = tuple(range(min(a.start, b.start), max(a.stop, b.stop)) for a, b in pairs)
        if name in self.data:
            self._refuse_beyond_data(entry, indices)
            self._read.append((name, indices))
        elif prod(map(len, self.used[name])) > limits.VARIABLES:
            raise InputError(
                f"{name} has more than {limits.VARIABLES:,} entries. Check its indices."
            )
        if before and any(a.start != b.start for a, b in zip(before, self.axes(name), strict=True)):
            # What was looked up is void, and so is all that followed from it.
            self.used, self._looked_into = {name: self.used[name]}, set()
            self._read = []
            raise Renumbered

    def data_in_use(self) -> dict[str, Mask]:
        masks = {name: np.zeros(np.shape(self.given[name]), bool) for name in self.data}
        for name, indices in self._read:
            axes = zip(indices, self.axes(name), strict=True)
            masks[name][tuple(at - axis.start for at, axis in axes)] = True
        return masks

    def _refuse_beyond_data(self, entry: Expr, indices: Sequence[Indices]) -> None:
        name = name_of(entry)
        shape, used = np.shape(self.given[name]), self.used[name]
        needed = tuple(axis.stop - min(axis.start, 1) for axis in used)
        faults = [k for k, axis in enumerate(used) if axis.start < 0 or needed[k] > shape[k]]
        if not faults:
            return
        at, axis = indices[faults[0]], used[faults[0]]
        # An entry that is within the data itself can push another out, by using index 0.
        worst = at.argmax() if axis.start >= 0 and at.max() == axis.stop - 1 else at.argmin()
        raise InputError(
            f"{name} has {shown(shape)} values, and the formulas need {shown(needed)}, for "
            f"{spanned(name, used)}: {reaches(entry, indices, worst)}. Data are numbered from 1, "
            "or from 0 if index 0 is used. Check the ranges."
        )

    def look_up(self, entry: Expr, indices: Sequence[Indices]) -> Floats:
        name = name_of(entry)
        self.note(entry, indices)
        self._looked_into.add(name)
        values, axes = np.asarray(self.given[name], float), self.axes(name)
        if not values.ndim:
            return values
        if name not in self.data and (
            len(axes) != values.ndim or np.greater([*map(len, axes)], values.shape).any()
        ):
            raise InputError(wrong_shape("fixed", name, values.shape, axes))
        return values[tuple(at - axis.start for at, axis in zip(indices, axes, strict=True))]


def name_of(variable: Expr) -> str:
    return variable.args[0].name if isinstance(variable, Indexed) else variable.name


def shown(shape: Iterable[int]) -> str:
    return " × ".join(f"{length:,}" for length in shape)


def spanned(name: str, axes: Axes) -> str:
    """`x[0..9, 1..3]`"""
    ends = (f"{axis[0]}..{axis[-1]}" if axis[1:] else str(axis[0]) for axis in axes)
    return f"{name}[{', '.join(ends)}]"


def reaches(entry: Expr, indices: Sequence[Indices], term: int | np.integer) -> str:
    numbers = ", ".join(str(at[term]) for at in np.broadcast_arrays(*indices))
    written, reached = brief(entry), f"{name_of(entry)}[{numbers}]"
    return f"{written} is used" if written == reached else f"{written} reaches {reached}"


def wrong_shape(role: str, name: str, shape: tuple[int, ...], axes: Axes) -> str:
    given = f"{role} gives {name} {shown(shape)} values"
    if not axes:
        return f"{given}. Give it one number."
    return (
        f"{given}, and the formulas use {spanned(name, axes)}. Give it one number or "
        f"{'an array' if axes[1:] else 'a list'} of {shown(map(len, axes))}."
    )


def _wrong_rank(entry: Expr, shape: tuple[int, ...]) -> str:
    name, used = name_of(entry), max(len(entry.args) - 1, 0)
    has = f"has {shown(shape)} values" if shape else "is one number"
    return (
        f"{name} {has}, so it takes {_count(len(shape))}, and {brief(entry)} has "
        f"{used or 'none'}. Check the data, or the indices."
    )


def _count(indices: int) -> str:
    return ("no index", "1 index")[indices] if indices < 2 else f"{indices} indices"
