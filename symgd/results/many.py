"""Several results as one: a fit for each group, or a run for each rate or method."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..analysis.information import information
from ..analysis.uncertainty import pool_uncertainty
from ..arrays import Floats
from ..compile.fit import Fit
from ..diagnose.solution import Solution
from ..diagnose.verdict import OPTIMUM
from ..fitting.groups import Batch
from ..fitting.shared import Ties
from ..run.options import Options
from ..run.plans import Plan
from ..search.best import Outcome
from ..solve.objective import Evaluation
from ..symbolic.problem import Problem
from .fits import FitResult
from .reportable import Reportable
from .single import Formulas, Result, plain


class _Results[R: Result](Formulas, Reportable, Mapping[Any, R]):
    label: str  # what the keys are

    def __init__(self, results: dict[Any, R], label: str) -> None:
        self._results, self.label = results, label
        first = next(iter(results.values()))
        self.problem, self.options = first.problem, first.options

    def __getitem__(self, key: Any) -> R:
        return self._results[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def success(self) -> bool:
        return all(result.success for result in self.values())

    def table(self) -> dict[str, list[Any]]:
        """A row for each result, as columns by name; any data frame can be made from it."""
        rows = [{self.label: key} | _row(result, self.label) for key, result in self.items()]
        return {name: [row[name] for row in rows] for name in rows[0]}

    def to_dict(self) -> dict[str, Any]:
        shared = self._formula_fields()
        each = [{"key": key} | self._entry(result) for key, result in self.items()]
        return plain(shared | {"by": self.label, "success": self.success, "results": each})

    def _entry(self, result: R) -> dict[str, Any]:
        return result.to_dict()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} results by {self.label}>"


def _row(result: Result, label: str) -> dict[str, Any]:
    names, values = result.compiled.layout.labels, result.point.tolist()
    cells = list(zip(names, values, strict=True))
    extra: list[tuple[str, Any]] = [("steps", result.steps)]
    if isinstance(result, FitResult) and result.reports_errors:
        errors = [
            (f"{name}_stderr", error)
            for name, error in zip(names, result.errors.tolist(), strict=True)
        ]
        cells = [cell for pair in zip(cells, errors, strict=True) for cell in pair]
        cells += [
            cell
            for name, d in result.derived.items()
            for cell in ((name, d.value), (f"{name}_stderr", d.stderr))
        ]
        extra = [("rss", result.rss), ("rows", result.rows), *extra]
    row: dict[str, Any] = {}
    for name, value in [*cells, ("cost", result.cost), *extra, ("verdict", result.verdict.value)]:
        while name in row or name == label:  # a parameter may be called cost, too
            name += "_"
        row[name] = value
    return row


class Comparison(_Results[Result]):
    """Maps each rate or method to its result."""

    kind = "comparison"

    @classmethod
    def of(cls, results: list[Result]) -> Comparison:
        options = results[0].options
        if len(options.method) == 1:
            return cls({result.plan.rate: result for result in results}, "rate")
        rates = [f" {r.plan.rate:g}" if options.rate[1:] and r.plan.rate else "" for r in results]
        return cls({r.method + rate: r for r, rate in zip(results, rates, strict=True)}, "method")


class GroupFits(_Results[FitResult]):
    """Maps each value of the `by` column to its fit."""

    kind = "groups"

    def __init__(
        self,
        fit: Fit,
        options: Options,
        made: dict[int, FitResult],
        batch: _Confirmed | None = None,
    ) -> None:
        assert fit.dataset.groups is not None
        self.compiled, self.problem, self.options, self.label = (
            fit,
            fit.problem,
            options,
            options.by or "",
        )
        self._made, self._batch = made, batch
        self._results = dict(zip(fit.dataset.groups.labels, range(fit.groups), strict=True))  # type: ignore[arg-type]

    def __getitem__(self, key: Any) -> FitResult:
        group: Any = self._results[key]
        if group not in self._made and self._batch is not None:
            self._made[group] = _Member(self._batch, group)
        return self._made[group]

    @cached_property
    def params(self) -> dict[str, Floats]:
        """Each parameter's value in every group, in the order of the keys."""
        points = (
            np.empty((len(self), self.compiled.layout.size))
            if self._batch is None
            else self._batch.end.point.copy()
        )
        for group, result in self._made.items():
            points[group] = result.point
        layout = self.compiled.layout
        return {
            name: points[:, part].reshape(len(self), *layout.by_name[name].shape)
            for name, part in layout.slices.items()
        }

    @property
    def shared(self) -> dict[str, Any]:
        """The values of the parameters common to all groups."""
        first = next(iter(self.values()))
        return {name: first.params[name] for name in self.options.shared}

    def _entry(self, result: FitResult) -> dict[str, Any]:
        names = [
            "params",
            "stderr",
            "cost",
            "rss",
            "rows",
            "verdict",
            "success",
            "message",
            "undetermined",
            "steps",
        ]
        derived = {
            name: {"value": d.value, "stderr": d.stderr} for name, d in result.derived.items()
        }
        return {name: getattr(result, name) for name in names} | {"derived": derived}

    @classmethod
    def of(
        cls, fit: Fit, options: Options, plan: Plan, outcomes: Batch | list[Outcome]
    ) -> GroupFits:
        apart = dict(enumerate(outcomes)) if isinstance(outcomes, list) else outcomes.apart
        made = {
            k: FitResult(fit.group(k), options, plan, outcome, outcome.solution.steps + 1)
            for k, outcome in apart.items()
        }
        return cls(
            fit,
            options,
            made,
            None if isinstance(outcomes, list) else _Confirmed(fit, options, plan, outcomes),
        )

    @classmethod
    def tied(
        cls, fit: Fit, options: Options, plan: Plan, solutions: list[Solution], ties: Ties
    ) -> GroupFits:
        results = [
            FitResult(fit.group(k), options, plan, Outcome(solution), fit.meter.evaluations)
            for k, solution in enumerate(solutions)
        ]
        each = pool_uncertainty([result.uncertainty for result in results], fit, ties)
        for result, uncertainty in zip(results, each, strict=True):
            result.uncertainty = uncertainty
        return cls(fit, options, dict(enumerate(results)))


@dataclass
class _Confirmed:
    """What the groups that one batch confirmed have in common."""

    fit: Fit
    options: Options
    plan: Plan
    batch: Batch

    @property
    def end(self) -> Evaluation:
        return self.batch.polish[-1]

    @cached_property
    def roots(self) -> Floats:
        return information(self.fit, self.end.point, np.arange(self.fit.groups))


class _Member(FitResult):
    """One of those groups. Of thousands, most are never looked at, so all of it is lazy."""

    diagnosis = OPTIMUM

    def __init__(self, whole: _Confirmed, group: int) -> None:
        self._whole, self._group = whole, group
        self.options, self.plan = whole.options, whole.plan
        self.point, self.cost = whole.end.point[group], float(whole.end.cost[group])

    @cached_property
    def steps(self) -> int:  # type: ignore[override]
        moves = sum(
            (a.point[self._group] != b.point[self._group]).any()
            for a, b in pairwise(self._whole.batch.polish)
        )
        return int(self._whole.batch.run.steps[self._group] + moves)

    @property
    def evaluations(self) -> int:  # type: ignore[override]
        return self.steps + 1

    @cached_property
    def params(self) -> dict[str, Any]:
        return self._whole.fit.variables.named(self.point)

    @cached_property
    def compiled(self) -> Fit:  # type: ignore[override]
        return self._whole.fit.group(self._group)

    @property
    def problem(self) -> Problem:  # type: ignore[override]
        return self.compiled.problem

    @cached_property
    def outcome(self) -> Outcome:  # type: ignore[override]
        return self._whole.batch.outcome(self._group)

    def _known_root(self) -> Floats:
        return self._whole.roots[self._group]
