"""The axes that the pictures of a fit share, and the dots of its rows."""

from typing import NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from ...arrays import Floats
from .ranges import is_log_spaced, padded
from .scene import Interval, Scene
from .series import Series
from .style import DENSE, INK, marks

_POINTS = 1200  # of a curve


class Across(NamedTuple):
    grid: Floats  # values of the input, evenly over the page
    shift: float  # turns a column's days into Matplotlib's dates

    def of(self, series: Series) -> Floats:
        """The part of the grid that has a curve."""
        begins = series.begins
        if not self.grid[0] < begins < self.grid[-1]:
            return self.grid
        return np.r_[begins, self.grid[self.grid > begins]]


def set_across(ax: Axes, scene: Scene, each: list[Series]) -> Across:
    view, dataset = each[0].view, each[0].fit.dataset
    name, x = view.across, np.concatenate([series.x for series in each])
    epoch = day if isinstance(day := dataset.epochs.get(name), np.datetime64) else None
    is_log, positive = epoch is None and is_log_spaced(x), x[x != 0]
    begins = min(series.begins for series in each)
    is_near = not is_log and begins >= np.nanmin(x, initial=np.inf) - np.ptp(padded(x))
    shown = np.r_[x, begins] if is_near else x
    ax.set(**scale("x", scene, name, shown, is_log), xlabel=dataset.label(name))
    is_free = epoch is None and name not in scene.ranges
    if is_free and len(positive) < len(x) and is_log_spaced(positive):
        # A control at zero gets a short linear stretch to the left of the decades.
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())), linscale=0.7)
        to_page = ax.xaxis.get_transform()
        ax.set_xlim(tuple(to_page.inverted().transform(padded(to_page.transform(x), 0.03))))
    if name == "predicted" and not view.input:
        ax.set_xlabel(f"predicted {view.height}")
    shift = 0.0 if epoch is None else _set_dates(ax, epoch)
    to_page = ax.xaxis.get_transform()
    left, right = to_page.transform(ax.get_xlim())
    return Across(to_page.inverted().transform(np.linspace(left, right, _POINTS)) - shift, shift)


def _set_dates(ax: Axes, epoch: np.datetime64) -> float:
    shift = float(dates.date2num(epoch))
    calendar = dates.date2num(np.array(["0002-01-01", "9999-01-01"], "datetime64[D]"))
    ax.set_xlim(tuple(np.clip(np.add(ax.get_xlim(), shift), *calendar)))
    ax.xaxis_date()
    ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=8))
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    return shift


def scale(
    axis: str, scene: Scene, name: str, values: Floats, is_log: bool = False
) -> dict[str, str | Interval]:
    share = 0.03 if axis == "x" else 0.06
    if is_log:
        limits = scene.within(name, np.exp(padded(np.log(values), share)))
        if limits[0] > 0:
            return {f"{axis}scale": "log", f"{axis}lim": limits}
    return {f"{axis}lim": scene.within(name, padded(values, share))}


def scatter(ax: Axes, x: Floats, y: Floats, colour: str, label: str = "") -> None:
    """The more points, the smaller and fainter each one."""
    size, alpha = (np.interp(np.log10(len(x)), [1.3, 4], ends) for ends in ([4.5, 1.8], [1, 0.3]))
    dots = marks(ax, (x, y), "o", float(size), color=colour, alpha=alpha, label=label, gid="rows")
    dots.set(markeredgewidth=0, rasterized=len(x) > DENSE)


def rows_colour(series: Series, each: list[Series]) -> str | None:
    """None for a later run of a comparison, whose data are those of the first."""
    scene = series.scene
    if scene.is_grouped or not scene.runs[1:] or not (series.view.input or not series.model.inputs):
        return series.colour if each[1:] else INK
    return INK if series.run is each[0].run else None


def title_group(ax: Axes, series: Series) -> None:
    run = series.run
    ax.set_title(run.label + f" ({run.result.verdict})" * (run.result.verdict != "optimum"))
