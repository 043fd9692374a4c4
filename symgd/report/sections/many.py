"""Several results in one table: a fit for each group, or a run for each rate or method."""

import re
from collections import Counter
from itertools import islice
from typing import Any

import sympy as sp

from ...results import GroupFits
from ..digits import digits
from ..document import Block, Digits, Inline, Section, counted, excerpt, paragraph, table
from . import estimates, outcome
from .outcome import COLUMNS
from .subject import Subject

_DETAILED = 6  # results that get a message or a table of steps


def findings(subject: Subject, results: Any) -> list[Section | None]:
    keys, runs = list(results), list(results.values())
    first, by_group = runs[0], isinstance(results, GroupFits)
    has_errors = by_group and first.reports_errors
    model = first.problem.model
    weighted = by_group and model.is_weighted and model.loss.is_squares
    quantities = list(first.derived) if has_errors else []

    def row(k: int) -> list[Inline]:
        run = runs[k]
        values = [digits(value, 7) for value in run.point[:COLUMNS]]
        if has_errors:
            shown = run.point[:COLUMNS], run.errors[:COLUMNS]
            values = list(map(estimates.plus_minus, *shown, strict=True))
            values += [estimates.plus_minus(d.value, d.stderr) for d in run.derived.values()]
        work = Digits(run.rows if by_group else run.steps)
        return [
            _key(keys[k]),
            *values,
            digits(run.rss if weighted else run.cost, 4 if by_group else 7),
            work,
            str(run.verdict),
        ]

    names = [*subject.places[:COLUMNS], *map(sp.Symbol, quantities)]
    header = [
        results.label,
        *names,
        "χ²" if weighted else subject.cost,
        "Rows" if by_group else "Steps",
        "Verdict",
    ]
    shown = excerpt(len(runs), most=30, head=10, tail=5)
    blocks: list[Block] = [table(header, (None if k is None else row(k) for k in shown))]
    if len(shown) < len(runs) or len(subject.places) > COLUMNS:
        blocks.append(paragraph("This is part of the table. The CSV format has all of it."))
    if has_errors and (sound := next((run for run in runs if run.verdict == "optimum"), None)):
        # Its count of degrees of freedom would be that of one group only.
        blocks.append(paragraph(re.sub(r" \(.*\)", "", sound.uncertainty.method)))
    doubtful = [k for k, run in enumerate(runs) if run.verdict != "optimum"]
    for k in doubtful[:_DETAILED]:
        blocks.append(paragraph(f"{results.label} {_key(keys[k])}: {runs[k].message}"))
    tally = Counter(str(run.verdict) for run in runs).most_common()
    title = f"Results of {counted(len(runs), 'group' if by_group else 'run')}"
    title += ": " + ", ".join(f"{count:,} {verdict}" for verdict, count in tally)
    if by_group:
        return [Section(title, blocks), estimates.derived(first, False) if has_errors else None]
    advised = {}
    for run in sorted(runs, key=lambda run: not run.success):
        if run.method not in advised and (section := outcome.advice(run)):
            advised[run.method] = section
    if len(results.options.method) > 1:
        advised = {name: Section(f"{s.title} for {name}", s.blocks) for name, s in advised.items()}
    return [Section(title, blocks), *advised.values()]


def _key(key: Any) -> str:
    return digits(key, 15) if isinstance(key, float) else str(key)


def steps(subject: Subject, results: Any) -> list[Section]:
    return [
        outcome.steps(subject, run, f"Steps for {results.label} {_key(key)}")
        for key, run in islice(
            results.items(), _DETAILED if isinstance(results, GroupFits) else None
        )
    ]
