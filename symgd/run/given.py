"""How the data of a function meet its names: arrays, constants, starts and bounds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..compile.compiled import Variables
from ..compile.layout import Span
from ..compile.numbering import shown
from ..data import Array, Arrays, Wanted, load_arrays
from ..data.labelled import refuse_other_order
from ..data.names import fold, lookalike, typed
from ..data.table import listed
from ..errors import InputError, did_you_mean
from ..language.outline import Usage, usage_of
from ..language.parsing import Formula
from ..symbolic.problem import Problem
from .options import Options

_ROWS = "n"


@dataclass(frozen=True)
class Given:
    arrays: Arrays
    used: dict[str, Array]  # the arrays that the formulas index
    rows: int | None = None  # if that is what n stands for

    @property
    def headers(self) -> frozenset[str]:
        return frozenset(self.arrays.headers)

    def notes(self, problem: Problem, variables: Variables | None) -> Iterator[str]:
        """How each array is read. Whatever is unsafe about that is refused."""
        yield from self.arrays.notes
        if self.rows:
            yield f"{_ROWS} is {self.rows:,}, the number of rows in the data."
        masks = variables.data if variables else {}
        for name in problem.data:
            span = variables.held.by_name[name] if variables else None
            yield self._reading(name, span, masks.get(name))
        if self.arrays.unused:
            yield f"The formula does not use {listed(self.arrays.unused)} of the data."

    def _reading(self, name: str, span: Span | None, used: Any) -> str:
        array = self.used[name]
        text = f"{name} is read from {array.origin}: {shown(array.values.shape)} value"
        text += "s" * (array.values.size != 1)
        if span is None:
            return f"{text}."
        _refuse_gaps(name, array, used & ~np.isfinite(array.values), span.axes)
        first, last = (_entry(name, [axis[end] for axis in span.axes]) for end in (0, -1))
        text += f", {first} to {last}."
        if used.all():
            return text
        for axis, size in enumerate(used.shape):
            reached = np.nonzero(used)[axis].max(initial=-1) + 1
            if size > reached == self.rows:
                raise InputError(
                    f"{_ROWS} would be the {self.rows:,} rows of the data, but {name} has "
                    f"{shown(used.shape)} values. Check its size, or give {_ROWS} with fixed."
                )
        return f"{text} Only {np.count_nonzero(used):,} of them are used."


def read_data(formula: Formula, data: Any, options: Options) -> tuple[Given, Options]:
    """The options come back with the arrays, with the constants fixed, and with named starts."""
    declared = options.declared | {*options.wrt}
    usage = usage_of(formula, options.subject_to, declared)
    named = [value for *_, value in options.starts_and_bounds if isinstance(value, str)]
    wide = [name for name, rank in usage.ranks.items() if rank == 2]
    wanted = Wanted(
        tuple(dict.fromkeys([*usage.names, *usage.spellings, *named])),
        parameters=options.declared,
        matrices=tuple(dict.fromkeys([*wide, *sorted(usage.whole), *named])),
        by_place=True,
    )
    arrays = load_arrays(data, wanted, options.reading)
    for option, labels in options.labels:
        refuse_other_order(option, labels, arrays.found)
    spelt = [name for name in usage.spellings if name in arrays.found]
    shapes = {name: array.values.squeeze().shape for name, array in arrays.found.items()}
    if spelt or any(shapes.get(name) for name in {*usage.names} - {*usage.ranks, *usage.whole}):
        # The data tell whether \mu is their μ, and b_1 or b[to[i] + 1] an entry of their b.
        ranks = tuple((name, usage.ranks.get(name, len(s))) for name, s in shapes.items() if s)
        usage = usage_of(formula, options.subject_to, declared | {*spelt}, ranks)
    arrays.notes += _near_misses(usage, arrays, options)
    used, constants = {}, {}
    for name in (name for name in usage.names if name in arrays.found):
        array = arrays.found[name]
        if name in declared:
            raise InputError(
                f"{name} is in {array.origin}, so it is no variable, and takes no start, bound or "
                "fixed value. Rename one."
            )
        if name in usage.ranks or array.values.size != 1:
            used[name] = _in_rank(name, array, usage.ranks.get(name))
        else:
            constants[name] = _constant(name, array)
    rows = None
    if _ROWS in usage.names and _ROWS not in {*declared, *arrays.found}:
        rows = constants[_ROWS] = _count_rows(used or arrays.found)
    resolved = replace(
        options,
        start={name: _resolved(value, arrays) for name, value in options.start.items()},
        bounds={
            name: (_resolved(low, arrays), _resolved(high, arrays))
            for name, (low, high) in options.bounds.items()
        },
        fixed=options.fixed | {name: float(value) for name, value in constants.items()},
        data={name: _filled(array.values) for name, array in used.items()},
    )
    return Given(arrays, used, rows), resolved


def _near_misses(usage: Usage, arrays: Arrays, options: Options) -> Iterator[str]:
    """A slip in the name of an array would make it a variable."""
    spare = [header for header in arrays.headers if header not in arrays.found]
    for name in usage.names:
        if name in arrays.found or name in options.declared or name in options.wrt or name == _ROWS:
            continue
        if (header := lookalike(name, spare)) and fold(header) == fold(name):
            raise InputError(
                f"{name} could be a variable or, in another letter case, {header} of the data. "
                f"Write {typed(header)}, or give {name} a start or bounds."
            )
        if header:
            yield f"{name} is a variable. Did you mean {typed(header)} of the data?"


def _in_rank(name: str, array: Array, rank: int | None) -> Array:
    """A single column, or a single row, serves as a vector."""
    values = array.values
    if not values.size:
        raise InputError(f"{name} in {array.origin} is empty. Give it values.")
    if not values.ndim:
        raise InputError(f"{name} is one number in {array.origin}. Write it with no index.")
    if values.ndim == 2 and rank != 2 and values.shape[1] == 1:
        return replace(array, values=values[:, 0])
    if values.ndim == 2 and rank == 1 and len(values) == 1:
        cells: dict[tuple[int, ...], str] = {
            (column, 0): cell for (_, column), cell in array.cells.items()
        }
        return replace(array, values=values[0], cells=cells, is_column=False)
    return array


def _constant(name: str, array: Array) -> float:
    if not np.isfinite(value := array.values.item()):
        raise InputError(f"{name} is {value} in {array.origin}. Give a finite number.")
    return value


def _count_rows(arrays: dict[str, Array]) -> int:
    """Those of the table, or else the length that all the arrays share."""
    arrays = {name: array for name, array in arrays.items() if array.values.ndim}
    columns = {name: array for name, array in arrays.items() if array.is_column} or arrays
    lengths = {len(array.values) for array in columns.values()}
    if len(lengths) != 1:
        sizes = listed(f"{name} has {len(array.values)}" for name, array in columns.items())
        raise InputError(
            f"{_ROWS} would be the number of rows in the data, but {sizes or 'there are none'}. "
            f"Give {_ROWS} with fixed, or a start if it is a variable."
        )
    return lengths.pop()


def _resolved(value: Any, arrays: Arrays) -> Any:
    """A start or a bound, which may be the name of an array."""
    if not isinstance(value, str):
        return value
    if value not in arrays.found:
        raise InputError(
            f"A start or bound is {value}, which is neither a number nor in the data "
            f"({listed(arrays.headers)}).{did_you_mean(value, arrays.headers)}"
        )
    array = arrays.found[value]
    if not array.values.ndim:
        return _constant(value, array)
    array = _in_rank(
        value, array, 1 if array.values.ndim == 2 and 1 in array.values.shape else None
    )
    axes = tuple(range(1, size + 1) for size in array.values.shape)
    _refuse_gaps(value, array, np.isnan(array.values), axes)
    return array.values


def _filled(values: Floats) -> Floats:
    """Until it is known whether a gap is used, it holds a value that also serves as an index."""
    known = np.isfinite(values)
    return values if known.all() else np.where(known, values, [*values[known][:1], 1.0][0])


def _refuse_gaps(name: str, array: Array, gaps: Any, axes: tuple[range, ...]) -> None:
    for place in np.argwhere(gaps)[:1].tolist():
        entry = _entry(name, [axis[k] for axis, k in zip(axes, place, strict=True)])
        cell = array.cells.get((*place, 0)[:2], f"In {array.origin}")
        state = "has no value" if np.isnan(array.values[*place]) else "is infinite"
        raise InputError(
            f"{cell}: {entry} {state}. Give it one, or delete its row, which renumbers those below."
        )


def _entry(name: str, indices: list[int]) -> str:
    return f"{name}[{', '.join(map(str, indices))}]"
