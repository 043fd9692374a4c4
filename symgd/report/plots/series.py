"""What the pictures of a fit are made of: the rows of one output in one run, and its curve."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sympy import Expr

from ...analysis.propagation import predict
from ...arrays import Floats
from ...compile.blocks import Columns
from ...compile.fit import Fit
from ...data.dataset import take
from ...predictors.states import system_in
from ...symbolic.predictor import predicted_in
from ...symbolic.printing import brief
from ...symbolic.problem import Model
from ...symbolic.tree import ONE, leaves, names
from .branches import branches
from .ranges import broken, drawable, padded
from .scene import Run, Scene
from .style import COLOURS, CURVE

_ROWS = 10_000
_OUTPUTS = 12
_SETTINGS = 12  # of the other inputs, up to which each has a curve
_GUESSES = 6  # heights from which the roots of an implicit line are looked for


class View(NamedTuple):
    """How one output is drawn, in all runs."""

    output: int
    model: Model
    input: str | None  # the column that it is a curve in
    others: tuple[str, ...] = ()  # the inputs whose few settings each have a curve
    trials: str | None = None  # the column of which it is drawn as a share

    @property
    def across(self) -> str:
        return self.input or ("predicted" if self.model.inputs else "row")

    @property
    def height(self) -> str:
        left, whole = self.model.left, self.model.complex
        if whole and not self.model.line.args[0].is_Symbol and not left.is_Symbol:
            return {"re": "real part", "im": "imaginary part"}[whole.part]
        name = left.name if left.is_Symbol else brief(left, 40)
        return f"{name}/{self.trials}" if self.trials else name


@dataclass
class Series:
    scene: Scene
    run: Run
    view: View
    fit: Fit  # of this output alone
    columns: Columns  # the rows that are drawn
    setting: dict[str, float] = field(default_factory=dict)
    label: str = ""  # empty if it has its panel to itself
    colour: str = CURVE

    @property
    def model(self) -> Model:
        return self.fit.model

    @property
    def point(self) -> Floats:
        return self.run.path.points[self.run.best]

    def at_step(self, step: int) -> Floats:
        return self.run.path.points[self.run.reached(step) - 1]

    @property
    def name(self) -> str:
        """What the legend calls its curve."""
        result = self.run.result
        state = f"step {self.run.path.steps[self.run.best]:,} ({result.verdict})"
        if self.scene.is_animated:
            return self.label or "model"
        if self.label:
            return self.label + f", {state}" * (not result.success)
        return "fit" if result.success else state

    @property
    def rows_name(self) -> str:
        count, rows = len(self.y), self.run.result.rows
        rows = min(rows, self.fit.source.rows) if self.scene.first.compiled.model.outputs else rows
        return "data" if count == rows else f"{count:,} of {rows:,} rows"

    @cached_property
    def errors(self) -> Floats | None:
        """Of each row, if they are stated. One number that is only a weight says nothing."""
        sigma = self.model.sigma
        if sigma is None or (self.run.result.options.scale_errors and sigma is ONE):
            return None
        return self.of(sigma)

    def of(self, expr: Expr) -> Floats:
        return drawable(self.fit.value(expr, self.point, self.columns))

    def share(self, values: Floats, columns: Columns) -> Floats:
        return values / columns[self.view.trials] if self.view.trials else values

    @cached_property
    def y(self) -> Floats:
        return self.share(self.of(self.model.left), self.columns)

    @cached_property
    def fitted(self) -> Floats:
        return self.share(self.of(self.model.prediction), self.columns)

    @cached_property
    def x(self) -> Floats:
        if self.view.input:
            return self.columns[self.view.input]
        return self.fitted if self.model.inputs else np.arange(len(self.y)) + 1.0

    @cached_property
    def begins(self) -> float:
        """Where its differential equations begin, before which they describe nothing."""
        state = system_in(self.model.prediction)
        if not state or state.system.time.name != self.view.input:
            return -np.inf
        start = np.inf if state.system.start is None else self.of(state.system.start).min()
        return float(min(start, self.x.min()))

    @cached_property
    def _guessed(self) -> str | None:
        """The observed column of an implicit line, whose value picks a root."""
        left = self.model.left
        return left.name if left.is_Symbol and left in leaves(self.model.prediction) else None

    def along(self, grid: Floats) -> Columns:
        """New rows with these values of the input."""
        held = dict(self.setting)
        if trials := self.view.trials:
            held[trials] = np.median(self.columns[trials]).round()
        columns = {name: np.full(len(grid), value) for name, value in held.items()}
        if self._guessed:
            order = np.argsort(self.x)
            columns[self._guessed] = np.interp(grid, self.x[order], self.y[order])
        return columns | {self.view.input or "": grid}

    def values(self, expr: Expr, grid: Floats, point: Floats | None = None) -> Floats:
        return drawable(
            self.fit.value(expr, self.point if point is None else point, self.along(grid))
        )

    def curve(self, grid: Floats, point: Floats) -> tuple[Floats, Floats]:
        """The places of a line, which has a gap wherever the model has no value or jumps."""
        height = np.ptp(padded(self.y))
        if not self._guessed:
            values = self.share(self.values(self.model.prediction, grid, point), self.along(grid))
            return grid, broken(values, height)
        grid = grid[np.r_[: len(grid) : 3, -1]]
        guesses = np.nanquantile(self.y, np.linspace(0, 1, _GUESSES))
        roots = np.sort(self._roots(grid, np.tile(guesses, (len(grid), 1)), point))
        # Any root between two others is the nearest to their middle.
        between = self._roots(grid, (roots[:, 1:] + roots[:, :-1]) / 2, point)
        return branches(grid, np.hstack([roots, between]), height)

    def _roots(self, grid: Floats, guesses: Floats, point: Floats) -> Floats:
        """The nearest to each guess, of which there is a row for each place."""
        columns = self.along(np.repeat(grid, guesses.shape[1]))
        columns[self._guessed or ""] = guesses.ravel()
        return drawable(self.fit.value(self.model.prediction, point, columns)).reshape(
            len(grid), -1
        )

    def band(self, grid: Floats) -> tuple[Floats, Floats]:
        """That holds the true curve. It is left out where an implicit line has several."""
        result, columns = self.run.result, self.along(grid)
        found = predict(result.uncertainty, self.fit, columns, result.options.level, True)
        low, high = (self.share(drawable(end), columns) for end in found.confidence)
        if name := self._guessed:
            ends = (columns | {name: np.full(len(grid), y)} for y in padded(self.y, 0))
            roots = [self.fit.value(self.model.prediction, self.point, end) for end in ends]
            low = np.where(np.isclose(*roots, rtol=1e-6, atol=0), low, np.nan)
        return low, high


def views(scene: Scene) -> list[View]:
    model = scene.first.compiled.model
    return [_view(scene, k, output) for k, output in enumerate(model.each[:_OUTPUTS])]


def _view(scene: Scene, k: int, model: Model) -> View:
    fit = scene.first.compiled
    inputs = fit.model.inputs_of(model.line)
    inputs = tuple(name for name in inputs if name not in names(model.left)) or inputs
    trials = _trials(model) if inputs[1:] else None
    inputs = tuple(name for name in inputs if name != trials)
    if not inputs or not fit.dataset.widths.keys().isdisjoint(inputs):
        return View(k, model, None)
    if not inputs[1:]:
        return View(k, model, inputs[0], (), trials)
    if not (fit.model.outputs or model.distribution or predicted_in([model.prediction])):
        return View(k, model, None)
    samples = [_of_output(run, k).sample(_ROWS) for run in scene.runs]
    state = system_in(model.prediction)
    name = max(inputs, key=lambda name: len(np.unique(samples[0][name])))
    name = state.system.time.name if state and state.system.time.name in inputs else name
    others = tuple(other for other in inputs if other != name)
    counts = [(len(settings_of(rows, others)), len(rows[name])) for rows in samples]
    is_few = all(count <= min(_SETTINGS, max(1, rows // 3)) for count, rows in counts)
    is_curve = is_few and (bool(state) or len(np.unique(samples[0][name])) > 2)
    return View(k, model, name, others, trials) if is_curve else View(k, model, None)


def _trials(model: Model) -> str | None:
    first = model.distribution.components[0] if model.distribution else None
    count = first.args[0] if first and first.name == "binomial" else ONE
    return count.name if count.is_Symbol and count.name in model.inputs else None


def _of_output(run: Run, k: int) -> Fit:
    fit = run.result.compiled
    return fit.output(k) if fit.model.outputs else fit


def settings_of(columns: Columns, chosen: tuple[str, ...]) -> list[dict[str, float]]:
    """Each combination of values that these columns have."""
    if not chosen:
        return [{}]
    distinct = np.unique(np.column_stack([columns[name] for name in chosen]), axis=0)
    return [dict(zip(chosen, row, strict=True)) for row in distinct.tolist()]


def by_setting(whole: Series, chosen: tuple[str, ...]) -> list[Series]:
    found = []
    for setting in settings_of(whole.columns, chosen):
        rows = np.all([whole.columns[name] == value for name, value in setting.items()], axis=0)
        columns = take(np.flatnonzero(rows), whole.columns) if setting else whole.columns
        found.append(replace(whole, columns=columns, setting=setting))
    return found


def _drawn_rows(scene: Scene, fit: Fit, name: str | None) -> Columns:
    count = min(_ROWS, 4_000_000 // max([1, *fit.dataset.widths.values()]))
    if name is None or name not in scene.ranges:
        return fit.sample(count)
    # A narrow range should still be full of points.
    columns, (low, high) = fit.sample(50 * count), scene.ranges[name]
    rows = np.flatnonzero(~((columns[name] < low) | (columns[name] > high)))
    return take(rows[:: 1 + len(rows) // (count + 1)] if len(rows) else np.arange(1), columns)


def _all_series(scene: Scene) -> list[Series]:
    found = []
    for run in scene.runs:
        for view in scene.once(views):
            fit = _of_output(run, view.output)
            if fit.source.rows:  # a group may lack an output
                whole = Series(scene, run, view, fit, _drawn_rows(scene, fit, view.input))
                found += by_setting(whole, view.others)
    return found


def series_of(scene: Scene, run: int | None = None, output: int | None = None) -> list[Series]:
    """Those of one run or output, or of all."""
    return told_apart(
        [
            series
            for series in scene.once(_all_series)
            if (run is None or series.run is scene.runs[run])
            and output in (None, series.view.output)
        ]
    )


def panel_of(scene: Scene, panel: int | None) -> list[Series]:
    """Each output has a panel or, if there is only one, each group."""
    has_outputs = bool(scene.once(views)[1:])
    return series_of(scene, output=panel) if has_outputs else series_of(scene, run=panel)


def told_apart(each: list[Series]) -> list[Series]:
    """With a label and a colour for whatever differs among those that share a panel."""
    if not each[1:]:
        return each
    first = each[0]
    has_runs = any(series.run is not first.run for series in each)
    has_outputs = any(series.view is not first.view for series in each)
    labels = []
    for series in each:
        setting = [f"{name} = {value:g}" for name, value in series.setting.items()]
        words = [series.run.label] * has_runs + [series.view.height] * has_outputs
        labels.append(", ".join(words or setting))
    places = {label: k for k, label in enumerate(dict.fromkeys(labels))}
    return [
        replace(series, label=label, colour=COLOURS[places[label] % len(COLOURS)])
        for series, label in zip(each, labels, strict=True)
    ]
