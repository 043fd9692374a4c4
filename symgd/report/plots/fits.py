"""Pictures of a fit: the data with the curve and its band, and the residuals."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...arrays import Floats
from ...symbolic.tree import difference
from .axes import Across, rows_colour, scale, scatter, set_across, title_group
from .chances import Chances
from .distributions import draw_distribution, is_drawn_whole
from .ranges import bulk, is_log_spaced, padded
from .scene import Mover, Scene
from .series import Series, panel_of, series_of, views
from .style import CURVE, GREY, INK, PATH, legend, marks

_BARS = 200  # rows, beyond which error bars would hide the data
_RELATIVE = 20  # if values and their errors both grow by this factor, they ask for decades


def draw_fit(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    if not (each := panel_of(scene, panel)):
        return []
    movers = (draw_distribution if is_drawn_whole(each[0].view) else _draw_curves)(ax, scene, each)
    if panel is not None and not scene.once(views)[1:]:
        title_group(ax, each[0])
    elif not panel:
        legend(ax, for_page=panel is not None)
    return movers


def _draw_curves(ax: Axes, scene: Scene, each: list[Series]) -> list[Mover]:
    across, view, is_alone = set_across(ax, scene, each), each[0].view, not each[1:]
    heights, movers = [], []
    for series in each:
        run, grid, name = series.run, across.of(series), series.view.input
        if colour := rows_colour(series, each):
            heights += _draw_rows(ax, series, across.shift, colour)
        is_curve = bool(name) or not series.model.inputs
        x, y = series.curve(grid, series.point) if is_curve else (grid, grid)
        (line,) = ax.plot(x + across.shift, y, color=series.colour, linewidth=1.6, zorder=4)
        label = series.name if is_curve or not is_alone else "observed = predicted"
        line.set(gid="fit", label=f"{label} ")
        if name and scene.is_animated:
            movers.append(Mover(line, partial(_show_step, line, series, across)))
            heights.append(bulk(series.curve(grid, run.path.points[0])[1]))
        elif name and run.result.success and run.result.reports_errors:
            heights += _draw_band(ax, series, across)
        if series.model.distribution and is_alone and not scene.is_animated:
            heights += _draw_scatter_band(ax, series, across)
        if is_curve and (is_alone or not run.runs_away):
            heights.append(bulk(y if name in scene.ranges else series.fitted))
            heights += [y[:1]] * bool(grid[0] == series.begins and ax.get_xscale() == "linear")
    observed = np.concatenate([series.y for series in each])
    is_log = is_log_spaced(observed) and ax.get_xscale() == "log"
    is_log |= observed.min() > 0 and _have_relative_errors(each, observed)
    label = view.height if all(series.view is view for series in each) else "value"
    values = observed if is_log else np.concatenate(heights)
    ax.set(**scale("y", scene, label, values, is_log), ylabel=each[0].fit.dataset.label(label))
    return movers


def _have_relative_errors(each: list[Series], observed: Floats) -> bool:
    if any(series.errors is None for series in each):
        return False
    errors = np.concatenate([series.errors for series in each])
    least, most = observed.argmin(), observed.argmax()
    return bool(min(errors[most] / errors[least], observed[most] / observed[least]) > _RELATIVE)


def _show_step(line: Line2D, series: Series, across: Across, step: int) -> None:
    x, y = series.curve(across.of(series), series.at_step(step))
    line.set_data(x + across.shift, y)


def _draw_rows(ax: Axes, series: Series, shift: float, colour: str) -> list[Floats]:
    """The data, with error bars where they have any. Returns the heights to keep in view."""
    model, x, y, named = series.model, series.x + shift, series.y, colour == INK
    scatter(ax, x, y, colour, f"{series.rows_name} " * named)
    is_outcome = model.distribution and model.distribution.components[0].name == "bernoulli"
    if (model.loss.means == (0, 1) or is_outcome) and len(y) >= 40:
        # Outcomes of 0 and 1 show little until they are averaged.
        edges = np.quantile(series.x, np.linspace(0, 1, min(15, len(y) // 10) + 1)[1:-1])
        places = np.searchsorted(edges, series.x)  # equal values share a bin
        bins = [places == place for place in np.unique(places)]
        means = [[values[rows].mean() for rows in bins] for values in (x, y)]
        marks(ax, means, "s", 4.5, color=PATH if named else colour, label="mean of a bin " * named)
    dy = series.errors
    errors = dict(model.x_sigma).get(series.view.input or "")
    if len(y) > _BARS or (dy is None and errors is None):
        return [y]
    dx = series.columns[errors] if errors else None
    ax.errorbar(x, y, dy, dx, "none", ecolor=colour, elinewidth=0.7, alpha=0.7)
    return [y] if dy is None else [y - dy, y + dy]


def _draw_band(ax: Axes, series: Series, across: Across) -> list[Floats]:
    grid, level = across.of(series), series.run.result.options.level
    grid = grid[np.r_[: len(grid) : 4, -1]]
    low, high = series.band(grid)
    if not (high > low).any():
        return []
    band = ax.fill_between(grid + across.shift, low, high, color=series.colour, linewidth=0)
    label = f"{100 * level:g}% confidence band " * (not series.label)
    band.set(label=label, gid="band", zorder=3, alpha=0.22)
    return _near_data(series, low, high)


def _draw_scatter_band(ax: Axes, series: Series, across: Across) -> list[Floats]:
    """Where its distribution expects most values: along the curve, or else for each row."""
    level, chances = series.run.result.options.level, Chances(series)
    if (series.y == series.y**2).all():  # outcomes of 0 and 1 fill any range
        return []
    if series.view.input:
        x = across.of(series)[::6]
        columns = series.along(x)
    else:
        rows = np.argsort(series.x)[:: 1 + len(series.x) // _BARS]
        x, columns = series.x[rows], {name: v[rows] for name, v in series.columns.items()}
    low, high = (
        series.share(chances.quantile(np.full(len(x), 0.5 + side * level / 2), columns), columns)
        for side in (-1, 1)
    )
    style: dict[str, Any] = {"color": CURVE, "zorder": 1, "gid": "scatter"}
    style["label"] = f"{100 * level:g}% of new values "
    if series.view.input:
        ax.fill_between(x + across.shift, low, high, alpha=0.11, linewidth=0, **style)
    else:
        x, firsts = np.unique(x, return_index=True)
        ax.vlines(x, low[firsts], high[firsts], alpha=0.18, linewidth=3, **style)
    return _near_data(series, low, high)


def _near_data(series: Series, *ends: Floats) -> list[Floats]:
    """However wide a band, the data stay the subject."""
    return [end.clip(*padded(series.y, 0.3)) for end in ends]


def draw_residuals(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    if not (each := series_of(scene, output=panel)):
        return []
    shift, model = set_across(ax, scene, each).shift, each[0].model
    # Outputs that share a panel have only their noise levels in common.
    is_stated = bool(model.x_sigma) or each[0].errors is not None
    is_scaled = is_stated or (model.level is not None and panel is None)
    heights = [np.zeros(1)]
    for series in each:
        residuals = _residuals(series, is_scaled)
        label = f"{series.label} " * bool(series.label and not series.setting and panel is None)
        scatter(ax, series.x + shift, residuals, series.colour if each[1:] else INK, label)
        heights += [residuals, -residuals]
    ax.axhline(0, color=CURVE, linewidth=1.2, zorder=4)
    if is_scaled or model.loss.states_variance:
        ax.axhspan(-1, 1, color=GREY, alpha=0.13, linewidth=0, zorder=0)
    name = "Pearson residual" if model.loss.states_variance else "residual" + " / σ" * is_scaled
    ax.set_ylabel("quantile residual" if model.distribution else name)
    ax.set_ylim(scene.within("residual", padded(np.concatenate(heights), 0.1)))
    legend(ax)
    return []


def _residuals(series: Series, is_scaled: bool) -> Floats:
    model = series.model
    if model.distribution:
        return Chances(series).residuals
    if model.loss.states_variance:
        return np.sign(series.of(model.misfit)) * np.sqrt(series.of(model.pearson))
    return series.of(model.misfit if is_scaled else difference(model.left, model.prediction))
