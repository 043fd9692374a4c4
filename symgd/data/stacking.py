"""A table with several outputs, stacked so that each of their cells is a row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from symgd.data.dataset import Dataset, Groups, Part, Parts, take
from symgd.errors import InputError

# The columns that stacking adds. No formula can spell them.
OUTPUT = "`output"  # which one the cell belongs to, from 0
LEADS = "`leads"  # 1 on the first cell of each row of the table

type Needs = dict[str, Sequence[str]]  # the columns of each output


def stacked(dataset: Dataset, needs: Needs) -> tuple[Dataset, int]:
    """The cells, and how many rows have one. A cell is empty if any column that it needs is."""
    tallies = np.array(dataset.reduce(partial(_counts, needs), list.__add__))
    counts, rows = tallies[:, :-1], int(tallies[:, -1].sum())
    notes = []
    for name, count in zip(needs, counts.sum(axis=0), strict=True):
        if not count:
            raise InputError(
                f"{name} has no complete row in {dataset.origin}. Fill one in, or drop its line."
            )
        if count < dataset.rows:
            notes.append(f"{name} has a value in {count:,} of the {dataset.rows:,} rows.")
    whole = replace(dataset, rows=int(counts.sum()), notes=(*dataset.notes, *notes))
    if dataset.parts is not None:
        parts = _Stacked(counts.sum(axis=1).tolist(), dataset.parts, needs)
        return replace(whole, parts=parts), rows
    assert dataset.arrays is not None
    if groups := dataset.groups:
        cells = _present(needs, dataset.arrays).sum(axis=0)
        sizes = np.add.reduceat(cells, np.cumsum(groups.sizes) - groups.sizes)
        groups = Groups([*compress(groups.labels, sizes)], sizes[sizes > 0])
    return replace(whole, arrays=_stack(needs, dataset.arrays), groups=groups), rows


def table_rows(cells: Part) -> Part:
    """One cell of each row, which has all its columns."""
    return take(np.flatnonzero(cells[LEADS]), cells) if LEADS in cells else cells


def _present(needs: Needs, part: Part) -> np.ndarray:
    """A mask of (outputs, rows)."""
    filled = {name: ~np.isnan(v).any(axis=tuple(range(1, v.ndim))) for name, v in part.items()}
    return np.array([np.all([filled[name] for name in used], axis=0) for used in needs.values()])


def _counts(needs: Needs, part: Part) -> list[np.ndarray]:
    """The cells of each output, and then the rows that have any."""
    present = _present(needs, part)
    return [np.append(present.sum(axis=1), present.any(axis=0).sum())]


def _stack(needs: Needs, part: Part) -> Part:
    present = _present(needs, part)
    rows, outputs = np.nonzero(present.T)
    leads = np.diff(rows, prepend=-1) > 0
    return take(rows, part) | {OUTPUT: outputs.astype(float), LEADS: leads.astype(float)}


@dataclass
class _Stacked:
    """Each part is stacked where it is kept, whenever it is read."""

    sizes: list[int]
    parts: Parts
    needs: Needs

    @property
    def is_remote(self) -> bool:
        return self.parts.is_remote

    def fold[T](self, tasks: dict[int, Callable[[Part], T]], merge: Callable[[T, T], T]) -> T:
        return self.parts.fold(
            {index: partial(_on_cells, task, self.needs) for index, task in tasks.items()}, merge
        )


def _on_cells[T](task: Callable[[Part], T], needs: Needs, part: Part) -> T:
    return task(_stack(needs, part))
