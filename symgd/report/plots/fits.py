"""Pictures of a fit: the data with the curve and its band, and the residuals."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import sympy as sp
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from sympy import Expr

from ...arrays import Floats
from ...compile.blocks import Columns
from ...compile.fit import Fit
from ...compile.kernel import value_of
from ...symbolic.printing import brief
from .ranges import broken, bulk, drawable, is_log_spaced, padded
from .scene import Interval, Mover, Run, Scene
from .style import CURVE, DENSE, GREY, INK, PATH, legend, marks

_ROWS = 10_000
_BARS = 200  # rows, beyond which error bars would hide the data


def input_of(scene: Scene) -> str | None:
    """The column that the model is a curve in, if there is just one."""
    fit = scene.first.compiled
    inputs = fit.model.inputs
    return inputs[0] if len(inputs) == 1 and inputs[0] not in fit.dataset.widths else None


def fit_axes(scene: Scene) -> list[str]:
    model = scene.first.compiled.model
    across = input_of(scene) or ("predicted" if model.inputs else "row")
    return [across, model.left.name if model.left.is_Symbol else brief(model.left, 40)]


@dataclass
class _Data:
    """The rows of one run that are drawn."""

    scene: Scene
    run: Run

    @property
    def fit(self) -> Fit:
        return self.run.result.compiled

    @property
    def point(self) -> Floats:
        return self.run.path.points[self.run.best]

    @cached_property
    def columns(self) -> Columns:
        count = min(_ROWS, 4_000_000 // max([1, *self.fit.dataset.widths.values()]))
        name = input_of(self.scene)
        if name not in self.scene.ranges:
            return self.fit.sample(count)
        # A narrow range should still be full of points.
        columns, (low, high) = self.fit.sample(50 * count), self.scene.ranges[name]
        rows = np.flatnonzero(~((columns[name] < low) | (columns[name] > high)))
        rows = rows[:: 1 + len(rows) // (count + 1)] if len(rows) else np.arange(1)
        return {name: values[rows] for name, values in columns.items()}

    @property
    def label(self) -> str:
        result = self.run.result
        if result.success:
            return "fit"
        return f"step {self.run.path.steps[self.run.best]:,} ({result.verdict})"

    def curve(self, grid: Floats, point: Floats) -> Floats:
        values = self.fit.value(
            self.fit.model.prediction, point, {input_of(self.scene) or "": grid}
        )
        return broken(values, np.ptp(padded(self.y)))

    def of(self, expr: Expr) -> Floats:
        return drawable(self.fit.value(expr, self.point, self.columns))

    @cached_property
    def x(self) -> Floats:
        if name := input_of(self.scene):
            return self.columns[name]
        model = self.fit.model
        return self.of(model.prediction) if model.inputs else np.arange(len(self.y)) + 1.0

    @cached_property
    def y(self) -> Floats:
        return self.of(self.fit.model.left)


def _data(scene: Scene) -> list[_Data]:
    return [_Data(scene, run) for run in scene.runs]


def draw_fit(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    each = scene.once(_data) if panel is None else [scene.once(_data)[panel]]
    name, shift, several = input_of(scene), _across(ax, scene, each), len(each) > 1
    to_page = ax.xaxis.get_transform()
    left, right = to_page.transform(ax.get_xlim())
    grid = to_page.inverted().transform(np.linspace(left, right, 1200)) - shift
    is_curve = bool(name) or not each[0].fit.model.inputs
    # The runs of a comparison share their data, unless it is drawn against their predictions.
    apart = several and (scene.is_grouped or not is_curve)
    heights, movers = [], []
    for data in each:
        run, colour = data.run, data.run.colour if several else CURVE
        if apart or data is each[0]:
            heights += _draw_rows(ax, data, shift, colour if apart else INK, not apart)
        label = data.label if is_curve else "observed = predicted"
        if several:
            label = run.label + ("" if run.result.success else f", {data.label}")
        curve = data.curve(grid, data.point) if is_curve else grid
        (line,) = ax.plot(grid + shift, curve, color=colour, linewidth=1.6, zorder=4, gid="fit")
        line.set_label(f"{label} ")
        if name and scene.is_animated:
            line.set_label(f"{run.label or 'model'} ")
            movers.append(Mover(line, partial(_show_step, line, data, grid)))
            heights.append(bulk(data.curve(grid, run.path.points[0])))
        elif name and run.result.success and run.result.reports_errors:
            heights += _draw_band(ax, data, grid, shift, colour, not several)
        if is_curve and not (several and run.runs_away):
            heights.append(
                bulk(curve if name in scene.ranges else data.of(data.fit.model.prediction))
            )
    observed, label = np.concatenate([data.y for data in each]), fit_axes(scene)[1]
    is_log = ax.get_xscale() == "log" and is_log_spaced(observed)
    values = observed if is_log else np.concatenate(heights)
    ax.set(**_scale("y", scene, label, values, is_log), ylabel=each[0].fit.dataset.label(label))
    if panel is None:
        legend(ax)
    else:
        run = each[0].run
        ax.set_title(run.label + f" ({run.result.verdict})" * (run.result.verdict != "optimum"))
    return movers


def _show_step(line: Line2D, data: _Data, grid: Floats, step: int) -> None:
    line.set_ydata(data.curve(grid, data.run.path.points[data.run.reached(step) - 1]))


def _draw_rows(ax: Axes, data: _Data, shift: float, colour: str, named: bool) -> list[Floats]:
    """The data, with error bars where they have any. Returns the heights to keep in view."""
    model, rows, count = data.fit.model, data.run.result.rows, len(data.y)
    label = "data " if count == rows else f"{count:,} of {rows:,} rows "
    _scatter(ax, data.x + shift, data.y, colour, label * named)
    if model.loss.means == (0, 1) and count >= 40:
        # Outcomes of 0 and 1 show little until they are averaged.
        edges = np.quantile(data.x, np.linspace(0, 1, min(15, count // 10) + 1)[1:-1])
        places = np.searchsorted(edges, data.x)  # equal values share a bin
        bins = [places == place for place in np.unique(places)]
        x, y = ([values[rows].mean() for rows in bins] for values in (data.x + shift, data.y))
        marks(ax, (x, y), "s", 4.5, color=PATH if named else colour, label="mean of a bin " * named)
    given = {sp.Symbol(name): values for name, values in data.columns.items()}
    dy = None if model.sigma is None else np.broadcast_to(value_of(model.sigma, given), count)
    errors = dict(model.x_sigma).get(input_of(data.scene) or "")
    if count > _BARS or (dy is None and errors is None):
        return [data.y]
    dx = data.columns[errors] if errors else None
    ax.errorbar(data.x + shift, data.y, dy, dx, "none", ecolor=colour, elinewidth=0.7, alpha=0.7)
    return [data.y] if dy is None else [data.y - dy, data.y + dy]


def _draw_band(
    ax: Axes, data: _Data, grid: Floats, shift: float, colour: str, named: bool
) -> list[Floats]:
    result = data.run.result
    level, grid = result.options.level, grid[np.r_[: len(grid) : 4, -1]]
    low, high = map(drawable, result.predict({input_of(data.scene): grid}, level=level).confidence)
    if not (high > low).any():
        return []
    band = ax.fill_between(grid + shift, low, high, color=colour, alpha=0.22, linewidth=0)
    band.set(label=f"{100 * level:g}% confidence band " * named, gid="band", zorder=3)
    # However wide the band, the data stay the subject.
    bottom, top = padded(data.y, 0.3)
    return [low.clip(bottom, top), high.clip(bottom, top)]


def draw_residuals(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    each = scene.once(_data)
    shift, model = _across(ax, scene, each), each[0].fit.model
    is_likelihood, heights = model.loss.states_variance, [np.zeros(1)]
    for data in each:
        residuals = data.of(model.misfit)
        if is_likelihood:
            residuals = np.sign(residuals) * np.sqrt(data.of(model.pearson))
        colour, label = (data.run.colour, f"{data.run.label} ") if each[1:] else (INK, "")
        _scatter(ax, data.x + shift, residuals, colour, label)
        heights += [residuals, -residuals]
    ax.axhline(0, color=CURVE, linewidth=1.2, zorder=4)
    if model.is_weighted or is_likelihood:
        ax.axhspan(-1, 1, color=GREY, alpha=0.13, linewidth=0, zorder=0)
    name = "Pearson residual" if is_likelihood else "residual" + " / σ" * model.is_weighted
    ax.set(ylabel=name, ylim=scene.within("residual", padded(np.concatenate(heights), 0.1)))
    legend(ax)
    return []


def _scatter(ax: Axes, x: Floats, y: Floats, colour: str, label: str) -> None:
    """The more points, the smaller and fainter each one."""
    size, alpha = (np.interp(np.log10(len(x)), [1.3, 4], ends) for ends in ([4.5, 1.8], [1, 0.3]))
    dots = marks(ax, (x, y), "o", float(size), color=colour, alpha=alpha, label=label, gid="rows")
    dots.set(markeredgewidth=0, rasterized=len(x) > DENSE)


def _across(ax: Axes, scene: Scene, each: list[_Data]) -> float:
    """Set up the horizontal axis. Returns what turns a column's days into Matplotlib's dates."""
    name, x = fit_axes(scene)[0], np.concatenate([data.x for data in each])
    dataset = each[0].fit.dataset
    epoch = day if isinstance(day := dataset.epochs.get(name), np.datetime64) else None
    scale = _scale("x", scene, name, x, epoch is None and is_log_spaced(x))
    ax.set(**scale, xlabel=dataset.label(name))
    positive = x[x != 0]
    if (
        epoch is None
        and name not in scene.ranges
        and len(positive) < len(x)
        and is_log_spaced(positive)
    ):
        # A control at zero gets a short linear stretch to the left of the decades.
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())), linscale=0.7)
        to_page = ax.xaxis.get_transform()
        ax.set_xlim(tuple(to_page.inverted().transform(padded(to_page.transform(x), 0.03))))
    if name == "predicted" and not input_of(scene):
        ax.set_xlabel(f"predicted {fit_axes(scene)[1]}")
    if epoch is None:
        return 0.0
    shift = float(dates.date2num(epoch))
    calendar = dates.date2num(np.array(["0002-01-01", "9999-01-01"], "datetime64[D]"))
    ax.set_xlim(tuple(np.clip(np.add(ax.get_xlim(), shift), *calendar)))
    ax.xaxis_date()
    ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=8))
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    return shift


def _scale(
    axis: str, scene: Scene, name: str, values: Floats, is_log: bool
) -> dict[str, str | Interval]:
    share = 0.03 if axis == "x" else 0.06
    if is_log:
        limits = scene.within(name, np.exp(padded(np.log(values), share)))
        if limits[0] > 0:
            return {f"{axis}scale": "log", f"{axis}lim": limits}
    return {f"{axis}lim": scene.within(name, padded(values, share))}
