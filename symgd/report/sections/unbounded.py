"""What a run that is unbounded shows in place of the vast numbers at which it stopped."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from sympy import Expr

from ...diagnose.verdict import Verdict
from ...results import Result
from ...symbolic.tree import Call
from ..closed_forms import closed_form
from ..digits import digits, numeral
from ..document import Block, Inline, joined, paragraph, table
from ..marks import Mark, as_point
from .subject import Subject

if TYPE_CHECKING:
    from ...results.local import LocalOptimum

_VAST = 1e12
_COLUMNS = 6  # variables that stand side by side in a table


def in_place_of_values(subject: Subject, run: Result) -> list[Block]:
    """Nothing for a run whose values are worth showing."""
    if run.verdict is not Verdict.UNBOUNDED or run.problem.model or len(subject.places) > _COLUMNS:
        return []
    ends = [*zip(subject.places, run.point, strict=True), (subject.cost, run.cost)]
    trends = [
        [Mark("rises" if value > 0 else "falls", name)]
        for name, value in ends
        if abs(value) > _VAST
    ]
    blocks = list(_local_optima(subject, run))
    if trends and not run.plan.method:
        blocks.insert(0, paragraph("Along the run, ", *joined(trends), "."))
    return blocks


def _local_optima(subject: Subject, run: Result) -> Iterator[Block]:
    if not (optima := run.local_optima):
        return
    word = "minim" if run.compiled.sign > 0 else "maxim"
    first = optima[0]
    if optima[1:]:
        rows = [[_point(subject, o), digits(o.cost), _bounds(o)] for o in optima]
        header = [as_point(list(subject.places)), subject.cost, "Selected by"]
        yield from (paragraph(f"It has local {word}a:"), table(header, rows))
    else:
        place: list[Inline] = [as_point(list(subject.places))]
        for form in dict.fromkeys([_point(subject, first), _point(subject, first, False)]):
            place += [" ", Mark("="), " ", form]
        value = Call("=", subject.cost, numeral(first.cost))
        yield paragraph(f"There is a local {word}um at ", *place, ", with ", value, ".")
    if first.bounds:
        ranges = (f"{name}={_end(low)}..{_end(high)}" for name, (low, high) in first.bounds.items())
        which = "the first" if optima[1:] else "it"
        example = f" (bounds {','.join(ranges)})."
        yield paragraph(f"To select {which}, require ", _bounds(first), example)


def _point(subject: Subject, optimum: LocalOptimum, exactly: bool = True) -> Expr:
    if exactly and optimum.exact:
        return as_point(list(map(closed_form, optimum.exact.values())))
    free = (value for name, value in optimum.params.items() if name not in subject.problem.fixed)
    return as_point([numeral(value) for each in free for value in np.ravel(each)])


def _bounds(optimum: LocalOptimum) -> Inline:
    relations = [
        Call(relation, sp.Symbol(name), numeral(end))
        for name, ends in (optimum.bounds or {}).items()
        for relation, end in zip((">=", "<="), ends, strict=True)
        if end is not None
    ]
    return Mark("list", *relations) if relations else ""


def _end(value: float | None) -> str:
    return "" if value is None else f"{value:.15g}"
