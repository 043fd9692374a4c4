"""A block of cells to checked arrays: bad cells are refused and missing ones marked."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from math import isfinite
from typing import NamedTuple

import numpy as np

from symgd.data import complex_cells
from symgd.data.columns import Cells, Converter, Findings, as_array
from symgd.data.conventions import Cell, Context, Conventions
from symgd.data.dataset import Part, slices
from symgd.data.labels import Labels
from symgd.data.names import Selection
from symgd.data.request import Reading, Wanted
from symgd.data.table import TOP_ROWS, BadCell, Block, Ending, Table, shorten
from symgd.data.totals import Totals
from symgd.errors import InputError

LABEL = "\0label"  # the key of the group codes in a part, which no formula can spell

type Key = tuple[str, int]  # a name, and which of its columns: positions differ between files


class Plan(NamedTuple):
    """What one reading of the rows knows from those before it."""

    settled: Mapping[Key, Conventions] = {}
    needs_text: bool = False  # so a quick reader's floats will not do
    complex: frozenset[str] = frozenset()  # the names that have a complex cell


@dataclass
class Tally:
    """What cleaning has met so far. It is small, so a worker can send it to the client."""

    rows: int = 0
    left_out: int = 0
    first_left_out: str = ""
    gaps: dict[str, None] = field(default_factory=dict)  # the headers with missing cells
    holes: dict[tuple[str, int, int], str] = field(default_factory=dict)  # as a dataset's gaps
    widths: dict[str, int] = field(default_factory=dict)
    earliest: dict[str, np.datetime64] = field(default_factory=dict)
    undated: set[str] = field(default_factory=set)
    complex: set[str] = field(default_factory=set)
    columns: dict[Key, Findings] = field(default_factory=dict)
    shown: tuple[str, ...] = ()  # the decimal marks of the top rows
    notes: dict[str, list[str]] = field(default_factory=dict)  # with their files, if there are many

    def add(self, other: Tally) -> Tally:
        self.rows += other.rows
        self.left_out += other.left_out
        self.first_left_out = self.first_left_out or other.first_left_out
        self.gaps |= other.gaps
        self.undated |= other.undated
        self.complex |= other.complex
        self.shown = (*self.shown, *other.shown)[:TOP_ROWS]
        for note, files in other.notes.items():
            self.notes.setdefault(note, []).extend(files)
        for key, findings in other.columns.items():
            self.columns.setdefault(key, Findings(findings.header)).add(findings)
        for name, width in other.widths.items():
            self.saw_width(name, width)
        for name, date in other.earliest.items():
            self.saw_date(name, date)
        return self

    def context(self, reading: Reading, usual: str) -> Context:
        proven = (mark for column in self.columns.values() for mark in column.evidence.marks)
        return Context(reading, frozenset("".join([*self.shown, *proven])), usual)

    def may_hide_marks(self, context: Context) -> bool:
        """Whether the choice of a decimal mark could hang on text that was not seen."""
        choices = [(c.parsed, c.evidence.mark(context)) for c in self.columns.values()]
        return any(parsed for parsed, _ in choices) and any(
            choice.doubtful or parsed - {choice.convention} for parsed, choice in choices
        )

    def saw_date(self, name: str, date: np.datetime64) -> None:
        self.earliest[name] = min(self.earliest.get(name, date), date)

    def saw_width(self, name: str, width: int) -> None:
        if (known := self.widths.setdefault(name, width)) != width:
            raise InputError(f"{name} has {known} columns in some rows and {width} in others.")


class Cleaner:
    """Cleans the blocks of one table in turn."""

    def __init__(
        self, table: Table, selection: Selection, wanted: Wanted, reading: Reading, plan: Plan
    ) -> None:
        self.origin, self.headers, self.textual = table.origin, table.headers, table.textual
        self.selection, self.wanted, self.plan = selection, wanted, plan
        self.converters: dict[Key, Converter] = {}
        self.totals: dict[int, Totals] = defaultdict(Totals)
        self.labels = Labels()
        self.has_outputs = (
            sum(not selection.numbers.keys().isdisjoint(r) for r in wanted.responses) > 1
        )
        self.tally = Tally(shown=table.shown)
        self.context = self.tally.context(reading, table.usual)

    def __call__(self, block: Block | Ending) -> tuple[Part, np.ndarray | None]:
        """The arrays with all their rows, and which rows to keep if not all."""
        is_summed = self.textual and isinstance(block, Block)
        block = block if isinstance(block, Block) else block(self.totals)
        columns = {position: as_array(values) for position, values in block.columns.items()}
        rows = self._length(columns)
        part: Part = {}
        gaps: dict[int, np.ndarray | None] = {}
        try:
            for name, positions in self.selection.numbers.items():
                arrays = []
                for index, position in enumerate(positions):
                    values = self._column((name, index), position, columns[position], block)
                    if values.dtype.kind == "c" or name in self.plan.complex:
                        values = self._complex(name, values)
                    gaps[position] = _missing(values)
                    self._check_sign(name, values)
                    if is_summed and values.dtype.kind == "f" and name not in self.tally.complex:
                        self.totals[position] = self.totals[position].add(Totals.of(values))
                    arrays.append(values)
                if name in self.plan.complex:
                    part |= zip(complex_cells.parts(name), arrays[0].T.copy(), strict=True)
                elif name in self.wanted.matrices:
                    part[name] = self._matrix(name, arrays)
                else:
                    part[name] = arrays[0][:, 0] if values.ndim > 1 else values
            if self.selection.label is not None:
                position = self.selection.label
                part[LABEL] = self.labels(self._vector(position, columns[position]))
                if gaps.get(position) is None:
                    gaps[position] = _missing(part[LABEL])
        except BadCell as bad:
            cell = self._cell(block, position, bad.row)
            repeats = cell.text == self.headers[position]
            complaint = "repeats the header. Delete that row, or split the file there."
            complaint = complaint if repeats else bad.complaint
            if self.wanted.by_place:
                complaint = complaint.replace(", or empty it to leave the row out", "")
            raise cell.refusal(complaint) from None
        found = {position: mask for position, mask in gaps.items() if mask is not None}
        if self.wanted.by_place:
            self._locate(block, found)
        elif self.has_outputs:
            found = self._without_outputs(found)
        keep = None if self.wanted.by_place else self._keep(block, found)
        self._count(part, rows, keep, block.notes)
        return part, keep

    def _cell(self, block: Block, position: int, row: int) -> Cell:
        place, content = block.cell(position, row)
        header = shorten(self.headers[position].strip())
        return Cell(str(content).strip(), f"In {self.origin}, {place}, column {header}")

    def _length(self, columns: dict[int, np.ndarray]) -> int:
        for position, values in columns.items():
            if values.ndim == 0:
                raise InputError(
                    f"The column {self.headers[position]} must be a list or an array of values. "
                    "To hold a name constant, use fixed."
                )
        lengths = {len(values) for values in columns.values()}
        if len(lengths) > 1:
            each = ", ".join(f"{self.headers[p]} has {len(v)}" for p, v in columns.items())
            raise InputError(
                f"The columns must have the same number of rows: {shorten(each, 300)}."
            )
        return lengths.pop()

    def _vector(self, position: int, values: np.ndarray) -> np.ndarray:
        if values.ndim == 1:
            return values
        if values.shape[1:] == (1,):
            return values[:, 0]
        raise InputError(
            f"The column {self.headers[position]} has the shape {values.shape}, but needs one "
            "value per row. A matrix has two dimensions and is used as in dot(w, x)."
        )

    def _column(self, key: Key, position: int, values: np.ndarray, block: Block) -> np.ndarray:
        origin = dict(self.wanted.origins).get(key[0], 0)
        if values.dtype == np.float64 and values.ndim == 1 and not origin and not block.parsed:
            return values
        if key not in self.converters:
            findings = self.tally.columns[key] = Findings(self.headers[position].strip())
            settled = self.plan.settled.get(key)
            self.converters[key] = Converter(findings, self.context, settled, origin)
        convert, cell = self.converters[key], partial(self._cell, block, position)
        parsed = block.parsed if values.dtype.kind == "f" else None
        if parsed and (self.plan.needs_text or not convert.accepts(values, parsed.mark, cell)):
            values = parsed.texts(position)
        if key[0] in self.wanted.matrices:
            return self._matrix_columns(position, values, convert, cell)
        values = convert(self._vector(position, values), cell)
        if origin and values.dtype.kind == "M" and len(values):
            raise BadCell(0, f"is a date, which is counted in days. Do not subtract {origin}.")
        return values

    def _complex(self, name: str, values: np.ndarray) -> np.ndarray:
        """As (rows, 2). A first reading keeps the real part only, and calls for another."""
        wanted = self.wanted
        if wanted.by_place or name in (*wanted.matrices, *wanted.positive, *wanted.non_negative):
            raise BadCell(
                int(np.iscomplex(values).argmax()) if values.ndim == 1 and len(values) else 0,
                "is complex, where a real number is needed. Give its parts as two columns.",
            )
        self.tally.complex.add(name)
        both = np.column_stack([values.real, values.imag])
        both[np.isnan(values)] = np.nan
        return both

    def _matrix_columns(
        self, position: int, values: np.ndarray, convert: Converter, cell: Cells
    ) -> np.ndarray:
        if values.dtype == object and values.ndim == 1 and len(values) and np.ndim(values[0]):
            values = _from_lists(values)
        if values.ndim == 2 and values.dtype.kind in "fiub":
            return values
        if values.ndim == 2 and values.size:
            each = [self._matrix_columns(position, column, convert, cell) for column in values.T]
            return np.column_stack(each)
        values = convert(self._vector(position, values), cell)
        if values.dtype.kind == "M":
            raise BadCell(0, "is a date, which cannot be part of a matrix.")
        return values

    def _check_sign(self, name: str, values: np.ndarray) -> None:
        strict = name in self.wanted.positive
        if (strict or name in self.wanted.non_negative) and len(values):
            if values.dtype.kind == "M":
                raise BadCell(0, "is a date, where a number is needed.")
            wrong = values <= 0 if strict else values < 0
            if np.count_nonzero(wrong):
                raise BadCell(
                    int(wrong.nonzero()[0][0]),
                    f"must be {'positive' if strict else 'zero or more'}. "
                    "Correct it, or empty it to leave the row out.",
                )

    def _matrix(self, name: str, arrays: list[np.ndarray]) -> np.ndarray:
        matrix = arrays[0] if len(arrays) == 1 and arrays[0].ndim == 2 else np.column_stack(arrays)
        if len(matrix):
            if not matrix.shape[1]:
                raise InputError(f"The matrix {name} has no columns.")
            self.tally.saw_width(name, matrix.shape[1])
        return matrix

    def _without_outputs(self, gaps: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        """The gaps that cost a whole row: that of the label, or one in every column."""
        found = {p: mask for p, mask in gaps.items() if p == self.selection.label}
        positions = [p for used in self.selection.numbers.values() for p in used]
        if gaps.keys() >= {*positions} and (empty := np.all([gaps[p] for p in positions], 0)).any():
            return dict.fromkeys(positions, empty) | found
        return found

    def _keep(self, block: Block, gaps: dict[int, np.ndarray]) -> np.ndarray | None:
        if not gaps:
            return None
        missing = np.logical_or.reduce(list(gaps.values()))
        self.tally.gaps |= dict.fromkeys(self.headers[position].strip() for position in gaps)
        if not self.tally.first_left_out:
            self.tally.first_left_out = block.cell(next(iter(gaps)), int(missing.argmax()))[0]
        return ~missing

    def _locate(self, block: Block, gaps: dict[int, np.ndarray]) -> None:
        for name, positions in self.selection.numbers.items():
            for column, position in enumerate(positions):
                for row in np.flatnonzero(gaps.get(position, ())).tolist():
                    place = self._cell(block, position, row).place
                    self.tally.holes[name, self.tally.rows + row, column] = place

    def _count(self, part: Part, rows: int, keep: np.ndarray | None, notes: Iterable[str]) -> None:
        kept = rows if keep is None else int(np.count_nonzero(keep))
        self.tally.rows += kept
        self.tally.left_out += rows - kept
        self.tally.notes |= {note: [] for note in notes}
        for name, values in part.items() if kept else ():
            if values.dtype.kind == "M":
                self.tally.saw_date(name, np.fmin.reduce(values if keep is None else values[keep]))
            else:
                self.tally.undated.add(name)


def _from_lists(rows: np.ndarray) -> np.ndarray:
    """A matrix from a column that holds a list in each row, as frames and Parquet do."""
    width = len(rows[0])
    for row, values in enumerate(rows):
        if values is not None and (np.ndim(values) != 1 or len(values) != width):
            raise BadCell(row, f"is not a list of {width} numbers like the first row.")
    return np.array([[np.nan] * width if values is None else values for values in rows])


def _missing(values: np.ndarray) -> np.ndarray | None:
    """Which rows have a missing value, or None if none has. Infinite values are refused."""
    if values.dtype.kind == "M":
        missing = np.isnat(values)
    elif values.dtype.kind != "f" or (values.ndim == 1 and isfinite(_total(values))):
        return None
    else:
        missing = np.zeros(len(values), bool)
        for rows in slices(len(values), values[:1].nbytes):
            block = values[rows].reshape(len(missing[rows]), -1)
            with np.errstate(all="ignore"):
                suspects = np.flatnonzero(
                    ~np.isfinite(block @ np.ones(block.shape[1], block.dtype))
                )
            block = block[suspects]
            if (infinite := np.isinf(block).any(axis=1)).any():
                raise BadCell(
                    rows.start + int(suspects[infinite.argmax()]),
                    "is infinite. Correct it, or empty it to leave the row out.",
                )
            missing[rows.start + suspects] = np.isnan(block).any(axis=1)
    return missing if missing.any() else None


def _total(values: np.ndarray) -> float:
    # Unlike sum, einsum does not warn of overflow, and errstate costs more than a short sum.
    return np.einsum("i->", values)
