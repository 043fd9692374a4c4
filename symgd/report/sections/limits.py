"""The constraints and bounds at the final point. A family, or an array's bound, gets one row."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import sympy as sp
from sympy import Expr

from ...analysis.entries import Family, unused
from ...analysis.normals import has_dependent_normals
from ...arrays import Floats, Mask
from ...compile.layout import Span
from ...results import Result
from ...symbolic.tree import Call, family_of, size
from ..digits import digits, numeral
from ..document import Block, Digits, Inline, Section, excerpt, paragraph, table
from ..marks import Mark
from .subject import Subject

_NOT_UNIQUE = (
    " Here some of the active limits follow from the others, so other multipliers fit as well,"
    " and the rate may differ between a rise and a fall."
)
_SHORT = 20  # nodes of a constraint that stands in a table as it is, and not by its number
_SHORT_MEMBER = 14  # the same in the wider table of families


def limits(subject: Subject, run: Result) -> Section | None:
    blocks: list[Block] = []
    if run.success and (single := _single_rows(subject, run)):
        blocks.append(table(["Limit", "Left side", "State", "", "Multiplier"], single))
    rows = [*_family_rows(subject, run), *_bound_rows(subject, run)]
    if rows:
        header = ["Family", "Active", "Violation", "at", "Multiplier", "at"]
        blocks.append(table([*header], (k if k is None else rows[k] for k in excerpt(len(rows)))))
    words: list[Inline] = []
    if any(row[2] or row[4] for row in rows):
        words += [
            "For a family, the table has the values that are largest in size, and their places. "
        ]
    if subject.is_general and run.violations.size:
        words += _largest_violation(run)
    if blocks and run.success:
        words += ["A multiplier is how fast the best ", subject.cost]
        words += [" changes as the right side rises."]
        words += [_NOT_UNIQUE] * has_dependent_normals(run.compiled, run.point)
    blocks += [paragraph(*words[:-1], str(words[-1]).rstrip())] if words else []
    return Section("Constraints and bounds", blocks) if blocks else None


def _largest_violation(run: Result) -> list[Inline]:
    row = int(run.violations.argmax())
    if not run.violations[row]:
        return ["No constraint is violated. "]
    number = next(k for k, family in enumerate(run.families, 1) if row < family.rows.stop)
    worst = digits(run.violations[row], 2)
    return ["The largest violation of all is ", worst, f", in constraint {number}. "]


def _single_rows(subject: Subject, run: Result) -> list[list[Inline] | None]:
    plain = [k for k, family in enumerate(run.families) if not family.constraint.ranges]
    held = np.flatnonzero(run.on_bounds & subject.listed).tolist()
    return [
        None
        if k is None
        else _constraint_row(subject, run, plain[k])
        if k < len(plain)
        else _bound_row(subject, run, held[k - len(plain)])
        for k in excerpt(len(plain) + len(held))
    ]


def _constraint_row(subject: Subject, run: Result, k: int) -> list[Inline]:
    constraint, active = subject.problem.constraints[k], run.active[k]
    return [
        constraint.written if size(constraint.written) < _SHORT else f"constraint {k + 1}",
        digits(run.value_of(constraint.left), 7),
        "active" if active else "slack",
        subject.multiplier(k),
        digits(run.multipliers[k], 7),
    ]


def _bound_row(subject: Subject, run: Result, k: int) -> list[Inline]:
    side = ">=" if run.point[k] <= run.compiled.box.low[k] else "<="
    bound = Call(side, subject.places[k], numeral(run.point[k]))
    return [bound, digits(run.point[k], 7), "active", "", digits(run.bound_multipliers[k], 7)]


def _family_rows(subject: Subject, run: Result) -> Iterator[list[Inline]]:
    for k, family in enumerate(run.families):
        if family.constraint.ranges:
            member, active = family_of(family.constraint.written)[0], run.active[k].ravel()
            yield [
                member if size(member) < _SHORT_MEMBER else f"constraint {k + 1}",
                _share(active),
                *_largest(run.violations[family.rows], 2, partial(_member, family)),
                *_largest(run.multipliers[k].ravel(), 5, partial(_member, family)),
            ]


def _member(family: Family, k: int) -> Expr:
    indices = family.member(k)
    sides = [[*map(sp.Symbol, indices)], [*map(sp.Integer, indices.values())]]
    return Call("=", *(Mark("tuple", *side) if side[1:] else side[0] for side in sides))


def _bound_rows(subject: Subject, run: Result) -> Iterator[list[Inline]]:
    box, layout = run.compiled.box, run.compiled.layout
    for span in subject.summarised:
        part = layout.slices[span.name]
        point, low, high = run.point[part], box.low[part], box.high[part]
        meet, is_used = low == high, ~unused(run.compiled)[part]
        sides = [
            (">=", "lower", low, np.isfinite(low) & ~meet & is_used),
            ("<=", "upper", high, np.isfinite(high) & ~meet & is_used),
            ("=", "equal", low, meet & is_used),
        ]
        rates = run.bound_multipliers[part] + (0.0 if run.success else np.nan)
        for relation, kind, ends, has in sides:
            if has.any():
                active = has & (point == ends)
                yield [
                    _bound(span, relation, ends[is_used]) or f"{kind} bounds of {span.name}",
                    _share(active[has]),
                    "",
                    "",
                    *_largest(rates * active, 5, lambda k, p=part: subject.places[p.start + k]),
                ]


def _bound(span: Span, relation: str, ends: Floats) -> Expr | None:
    """The bound as a formula, if every entry has the same."""
    if ends.min() < ends.max():
        return None
    return Call(relation, sp.Symbol(span.name), numeral(ends[0], 6))


def _share(active: Mask) -> Digits:
    return Digits(f"{active.sum():,} of {len(active):,}")


def _largest(values: Floats, figures: int, place: Callable[..., Expr]) -> list[Inline]:
    """The value that is largest in size, and where it is."""
    if np.isnan(values).all():
        return ["", ""]
    k = int(np.nanargmax(abs(values)))
    return [digits(values[k], figures), place(k) if values[k] else ""]
