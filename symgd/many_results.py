"""Several results as one: a fit for each group, or a run for each rate or method."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from .analysis.uncertainty import Pooled, shared_information
from .evaluate.fit import Fit
from .evaluate.tied import Ties
from .fit_results import FitResult
from .options import Options
from .report.reportable import Reportable
from .results import Formulas, Result, plain
from .running import Plan
from .solve.auto import Batch, Outcome
from .solve.finding import OPTIMUM, Verdict
from .solve.leg import Leg
from .solve.objective import Order
from .solve.path import Path

R = TypeVar("R", bound=Result)


class _Results(Formulas, Reportable, Mapping[Any, R], Generic[R]):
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


class GroupFits(_Results[FitResult]):
    """Maps each value of the `by` column to its fit."""

    kind = "groups"

    def __init__(self, fit: Fit, results: list[FitResult]) -> None:
        assert fit.dataset.groups is not None
        super().__init__(
            dict(zip(fit.dataset.groups.labels, results, strict=True)), results[0].options.by or ""
        )
        self.compiled = fit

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
        count = fit.meter.evaluations
        if isinstance(outcomes, list):
            return cls(
                fit,
                [
                    FitResult(fit.group(k), options, plan, outcome, count)
                    for k, outcome in enumerate(outcomes)
                ],
            )
        shared = {
            "whole": fit,
            "batch": outcomes,
            "options": options,
            "plan": plan,
            "problem": fit.problem,
        }
        apart = {
            k: FitResult(fit.group(k), options, plan, outcome, outcome.leg.steps + 1)
            for k, outcome in outcomes.apart.items()
        }
        return cls(fit, [apart[k] if k in apart else _Member(shared, k) for k in range(fit.groups)])

    @classmethod
    def tied(cls, fit: Fit, options: Options, plan: Plan, leg: Leg, ties: Ties) -> GroupFits:
        groups, points = np.arange(fit.groups), leg.point[ties.places]
        ends = fit.task.objective(points, Order.GRADIENT, groups)
        results = []
        for k, places in enumerate(ties.places):
            concerned = tuple(np.flatnonzero(np.isin(places, leg.finding.concerned)))
            spared = leg.finding.verdict is Verdict.NOT_UNIQUE and not concerned
            finding = OPTIMUM if spared else replace(leg.finding, concerned=concerned)
            own = Leg(
                Path.through(leg.path.steps[-1:], ends[[k]]),
                leg.stop,
                ends[[k]],
                leg.judged,
                finding,
            )
            results.append(
                FitResult(fit.group(k), options, plan, Outcome(own), fit.meter.evaluations)
            )
        pooled = Pooled(sum(result.rss for result in results), fit.source.rows - len(leg.point))
        for result, root in zip(results, shared_information(fit, ties, points), strict=True):
            result.uncertainty = replace(result.uncertainty, known_root=root, pooled=pooled)
        return cls(fit, results)


class _Member(FitResult):
    """A group that the batch confirmed. Of thousands, most are never looked at, so all is lazy."""

    finding = OPTIMUM

    def __init__(self, shared: dict[str, Any], group: int) -> None:
        self._shared, self._group = shared, group

    options = property(lambda self: self._shared["options"])
    plan = property(lambda self: self._shared["plan"])
    problem = property(lambda self: self._shared["problem"])
    point = property(lambda self: self._shared["batch"].points[self._group])
    cost = property(lambda self: float(self._shared["batch"].run.end.cost[self._group]))
    steps = property(lambda self: int(self._shared["batch"].run.steps[self._group]) + 1)
    evaluations = steps

    @cached_property
    def params(self) -> dict[str, Any]:
        variables = self._shared["whole"].variables
        return variables.free.named(self.point) | variables.fixed()

    @cached_property
    def compiled(self) -> Fit:  # type: ignore[override]
        return self._shared["whole"].group(self._group)

    @cached_property
    def outcome(self) -> Outcome:  # type: ignore[override]
        return self._shared["batch"].outcome(self._group)

    def _last_curvature(self) -> Any:
        return self._shared["batch"].run.end.curvature[[self._group]]
