"""What `fit` returns."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..analysis.information import information, root_of, scores
from ..analysis.normals import constraint_normals, edge_normals
from ..analysis.profile import profile_intervals
from ..analysis.propagation import Derived, Prediction, predict, propagate, read_quantities
from ..analysis.statistics import Statistics, statistics_of
from ..analysis.uncertainty import Uncertainty
from ..arrays import Floats
from ..compile.blocks import Columns, InMemory
from ..compile.fit import Fit
from ..data import as_numbers
from ..data.stacking import table_rows
from ..diagnose.verdict import Cause, Verdict
from ..errors import InputError, did_you_mean
from ..language.parsing import Formula
from ..run.recording import driven_by, inputs_of
from ..solve.curvature import Factor, Hessian
from ..solve.path import Path
from ..symbolic.algebra import power
from ..symbolic.complex import column_parts
from ..symbolic.printing import to_text
from ..symbolic.problem import line_name
from .single import Result, quietly

_WIDE = 40  # parameters of a dot(w, x) model, from which errors are worked out only when asked


class FitResult(Result):
    """A result with the uncertainty of its parameters. An error that cannot be given is NaN."""

    kind = "fit"
    compiled: Fit

    @property
    def rows(self) -> int:
        """Of the table, though each may have a cell for several outputs."""
        return self.problem.rows or 0

    @property
    def cells(self) -> int:
        """How many values were fitted."""
        return self.compiled.rows_fitted

    @cached_property
    @quietly
    def rss(self) -> float:
        """The sum of the squared residuals, each over its uncertainty if it has one."""
        model = self.compiled.model
        mean = (
            self.cost
            if model.loss.is_squares
            else self.compiled.mean(power(model.misfit, 2), self.point)
        )
        return self.cells * mean

    @cached_property
    @quietly
    def uncertainty(self) -> Uncertainty:
        fit, root = self.compiled, self._known_root()
        normals, middle = constraint_normals(fit, self.point), None
        if self.diagnosis.cause is Cause.EDGE:  # where the information may be infinite
            edges, inside = edge_normals(fit, self.point)
            normals, root = np.vstack([normals, edges]), information(fit, inside[None])[0]
            middle = scores(fit, inside[None])[0]
        scaled = self.options.scale_errors
        return Uncertainty(
            fit,
            self.point,
            np.nan if fit.model.loss.by_scores else self.rss,  # which would cost it a pass
            self.diagnosis.affected if self.verdict is Verdict.NOT_UNIQUE else (),
            (fit.model.loss.is_squares and not fit.model.is_weighted) if scaled is None else scaled,
            normals,
            root,
            middle,
        )

    def _path(self) -> Path:
        """Early steps were valued on a sample, and stay so unless the rows are in memory."""
        path, fit = super()._path(), self.compiled
        at_hand = isinstance(fit.source, InMemory)
        if at_hand and fit.sampled and self.plan.method is None and len(path.steps) > 1:
            path = path.revalued(fit.nlp.objective)
            path.costs[-1] = self.outcome.solution.cost
        return path

    def _known_root(self) -> Floats | None:
        curvature, fit = self.outcome.solution.end.curvature, self.compiled
        if fit.model.loss.by_scores and isinstance(curvature, Hessian):
            is_own = self.diagnosis.cause is Cause.CONFIRMED and self.plan.method is None
            is_own &= not (fit.nlp.nonsmooth or fit.constraints or fit.dataset.widths)
            return root_of(curvature.data * self.cells)[0] if is_own else None
        if not fit.model.loss.is_squares or not isinstance(curvature, Factor):
            return None
        return curvature.data[0] * np.sqrt(self.cells / 2)

    @property
    def reports_errors(self) -> bool:
        """Whether reports include the uncertainty, which for a wide model is the dearest part."""
        if self.options.errors is not None:
            return self.options.errors
        return (
            not self.compiled.dataset.widths
            or len(self.point) < _WIDE
            or "uncertainty" in vars(self)
        )

    @property
    @quietly
    def errors(self) -> Floats:
        """The standard errors as one vector, like `point`."""
        return self.uncertainty.errors if self.success else np.full(len(self.point), np.nan)

    @cached_property
    def stderr(self) -> dict[str, Any]:
        return self.compiled.layout.named(self.errors)

    @cached_property
    @quietly
    def covariance(self) -> Floats:
        """A matrix, its rows and columns in the order of `params`."""
        return self.uncertainty.covariance if self.success else np.outer(self.errors, self.errors)

    @cached_property
    @quietly
    def correlation(self) -> Floats:
        return self.covariance / np.outer(self.errors, self.errors)

    @cached_property
    @quietly
    def statistics(self) -> Statistics:
        return statistics_of(self.uncertainty, self.cost)

    r_squared = property(lambda self: self.statistics.r_squared)
    chi_squared = property(lambda self: self.statistics.chi_squared)
    p_value = property(lambda self: self.statistics.p_value)
    aic = property(lambda self: self.statistics.aic)
    bic = property(lambda self: self.statistics.bic)

    @property
    def loss_scale(self) -> float | None:
        """The residual at which the huber or cauchy loss stops being a square."""
        return float(self.compiled.scales[0]) if self.compiled.model.loss.tuning else None

    @property
    def noise(self) -> dict[str, float]:
        """The noise level of each of several outputs, if they were estimated with the fit."""
        model, levels = self.compiled.model, self.compiled.scale_values
        return {o.name: float(levels[o.level][0]) for o in model.outputs if o.level is not None}

    @quietly
    def confidence_intervals(
        self, level: float = 0.95, profile: bool = False
    ) -> dict[str, tuple[Any, Any]]:
        """(low, high) for each parameter: from its standard error, or by refitting the others."""
        _check_level(level)
        if profile and self.success:
            self.compiled.refuse_without_rows("A profile")
            low, high = profile_intervals(self.uncertainty, level).T
        else:
            each = np.eye(len(self.point))
            half = self.errors * (
                self.uncertainty.quantile(level, each) if self.success else np.nan
            )
            low, high = self.point - half, self.point + half
        low, high = map(self.compiled.layout.named, (low, high))
        return {name: (low[name], high[name]) for name in low}

    @cached_property
    def intervals(self) -> dict[str, tuple[Any, Any]]:
        """The intervals that the options `level` and `profile` ask for."""
        return self.confidence_intervals(self.options.level, self.options.profile)

    @quietly
    def propagate(self, formula: Formula) -> Derived:
        """A formula in the parameters, with its standard error."""
        return propagate(
            self.uncertainty,
            read_quantities([*self.options.derived, formula], self.problem)[-1],
            self.success,
        )

    @cached_property
    @quietly
    def derived(self) -> dict[str, Derived]:
        quantities = read_quantities(self.options.derived, self.problem)
        return {q.name: propagate(self.uncertainty, q, self.success) for q in quantities}

    @quietly
    def predict(self, data: Any = None, /, *, level: float = 0.95, **columns: Any) -> Any:
        """The model at new values: `predict(x=[1, 2])`, or a dict or frame of columns.

        Gives a `Prediction` or, for several observed lines, a dict with one for each.
        """
        _check_level(level)
        given, single = self._new_rows(data, columns)
        fit = self.compiled if data is None and not columns else driven_by(self.compiled, given)
        if not (outputs := self.compiled.model.outputs):
            return self._predicted(fit, given, level, single)
        found: dict[str, Prediction] = {}
        for k, output in enumerate(outputs):
            if given.keys() >= {*self.compiled.model.inputs_of(output.line)}:
                name, part = line_name(output.line), self._predicted(fit, given, level, single, k)
                found[name] = found[name].with_imaginary(part) if name in found else part
        return found if outputs[0].line is not outputs[-1].line else found[name]

    def _predicted(
        self, fit: Fit, given: Columns, level: float, single: bool, k: int | None = None
    ) -> Prediction:
        trusted = self.success and self.reports_errors
        found = predict(self.uncertainty, fit, given, level, trusted, k)
        if not single:
            return found
        low, high, below, above = (float(end[0]) for end in (*found.confidence, *found.prediction))
        return replace(
            found,
            value=float(found.value[0]),
            stderr=float(found.stderr[0]),
            confidence=(low, high),
            prediction=(below, above),
        )

    def _new_rows(self, data: Any, columns: dict[str, Any]) -> tuple[Columns, bool]:
        fit, as_typed = self.compiled, self.problem.as_typed
        inputs = as_typed(fit.model.inputs)
        is_one = fit.model.loss.by_scores and not inputs  # all its rows have one distribution
        if data is None and not columns and not is_one:
            fit.refuse_without_rows("Predicting with no new values")
            return table_rows(fit.sample(fit.source.rows)), False
        known = [*self.problem.columns, *inputs_of(fit)]
        for name in columns.keys() - {*known}:
            raise InputError(
                f"predict has no use for {name}.{did_you_mean(name, inputs)} The model's columns "
                f"are {', '.join(inputs)}."
            )
        if isinstance(data, Mapping) or hasattr(data, "columns"):
            present = data if isinstance(data, Mapping) else data.columns
            spelt = {name: (name, fit.dataset.columns[name]) for name in known}
            columns = {
                name: data[key] for name, keys in spelt.items() for key in keys if key in present
            } | columns
        elif data is not None and len(inputs) == 1:
            columns = {inputs[0]: data} | columns
        needed = (as_typed(fit.model.inputs_of(output.line)) for output in fit.model.each)
        lacking = ([name for name in names if name not in columns] for names in needed)
        for name in min(lacking, key=len):
            raise InputError(
                f"predict needs values of {name}. Give them as predict({{{name!r}: ...}})."
            )
        arrays, single = {}, True
        for name, values in columns.items():
            if width := fit.dataset.widths.get(name):
                if np.shape(values)[-1:] != (width,):
                    raise InputError(
                        f"predict needs {width} columns of {name}. Give an array of shape (rows, "
                        f"{width})."
                    )
                arrays[name], single = (
                    np.reshape(values, (-1, width)),
                    single and np.ndim(values) == 1,
                )
            else:
                arrays[name] = as_numbers(
                    name, values if np.ndim(values) else [values], fit.dataset.epochs.get(name)
                )
                single &= not np.ndim(values)
            if name in fit.dataset.complex:
                whole = arrays.pop(name)
                arrays |= zip(column_parts(name), (whole.real, whole.imag), strict=True)
            elif np.iscomplexobj(arrays[name]):
                raise InputError(f"{name} was fitted as real numbers, so it cannot be complex.")
        rows = max(map(len, arrays.values()), default=1)
        if any(len(values) not in (1, rows) for values in arrays.values()):
            raise InputError(
                "The columns given to predict differ in length. "
                "Give each the same number of values, or one."
            )
        return {name: np.broadcast_to(v, (rows, *v.shape[1:])) for name, v in arrays.items()} or {
            "": np.zeros(1)
        }, single

    @cached_property
    def message(self) -> str:
        """Where the trouble is likely to be in the data, that comes first."""
        causes = [note for note in self.notes if "Did you mean" in note]
        if self.cells < len(self.point):
            kind = "rows" if self.cells == self.rows else "values"
            causes.append(
                f"There are fewer {kind} ({self.cells}) than parameters ({len(self.point)})."
            )
        return " ".join(
            [*(causes if self.verdict is not Verdict.OPTIMUM else []), self._explained()]
        )

    @property
    def notes(self) -> list[str]:
        return [*self.problem.notes, *self.compiled.dataset.notes]

    def _fields(self) -> dict[str, Any]:
        fields = super()._fields() | {
            "columns": self.compiled.dataset.columns,
            "rows": self.rows,
            "loss": self.compiled.model.loss.name,
            "loss_scale": self.loss_scale,
            "rss": self.rss,
        }
        if outputs := self.compiled.model.outputs:
            fields |= {
                "outputs": [o.name for o in outputs],
                "cells": self.cells,
                "noise": self.noise,
            }
        if not self.reports_errors:
            return fields | {"stderr": None, "covariance": None}
        derived = {
            name: {
                "value": d.value,
                "stderr": d.stderr,
                "formula": to_text(d.quantity.expr),
                "error_formula": to_text(d.quantity.error_expr),
            }
            for name, d in self.derived.items()
        }
        return fields | {
            "stderr": self.stderr,
            "covariance": self.covariance,
            "correlation": self.correlation,
            "scale_errors": self.uncertainty.scaled,
            "level": self.options.level,
            "intervals": self.intervals,
            **asdict(self.statistics),
            "derived": derived,
        }

    def complete(self) -> None:
        """Work out now all that needs the rows, for when they may not be at hand later."""
        self.to_dict()

    def __getstate__(self) -> dict[str, Any]:
        if not self.compiled.travels_whole:
            self.complete()
        return vars(self)


def _check_level(level: float) -> None:
    if not isinstance(level, float) or not 0 < level < 1:
        raise InputError(f"level is {level!r}. Give a share between 0 and 1, such as 0.95.")
