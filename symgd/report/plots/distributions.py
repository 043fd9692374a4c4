"""Pictures of a distribution: its density over a histogram, its survival curve, its quantiles."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.special import betaincinv, ndtri

from ...arrays import Floats
from ...data.dataset import take
from .axes import rows_colour, scale, scatter
from .chances import Chances, kaplan_meier
from .ranges import padded
from .scene import Mover, Scene
from .series import Series, View, by_setting, series_of, settings_of, told_apart
from .style import COLOURS, CURVE, GREY, INK, legend, marks, written

_COUNTED = 200_000  # rows of a histogram
_BINS = 80
_STRATA = 6  # settings of the inputs, up to which each has a survival curve
_AVERAGED = 100  # rows whose survival curves stand for all
_RANKS = 150  # of a quantile plot, from each end and again evenly between them


def is_drawn_whole(view: View) -> bool:
    """Whether the picture is of the distribution itself, and not of its mean against an input."""
    stated = view.model.distribution
    return stated is not None and (stated.censored is not None or not view.model.inputs)


def draw_distribution(ax: Axes, scene: Scene, each: list[Series]) -> list[Mover]:
    is_censored = Chances(each[0]).whole.censored is not None
    ax.set_xlabel(each[0].fit.dataset.label(each[0].view.height))
    return (_draw_survival if is_censored else _draw_density)(ax, scene, each)


def _draw_model(
    ax: Axes, series: Series, x: Floats, heights: Callable[[Floats], Floats], **style: Any
) -> list[Mover]:
    """`heights` takes the parameters."""
    (line,) = ax.plot(x, heights(series.point), color=series.colour, zorder=4, gid="fit", **style)
    line.set_label(f"{series.name} ")
    return [Mover(line, partial(_show_step, line, series, heights))]


def _show_step(line: Line2D, series: Series, heights: Callable, step: int) -> None:
    line.set_ydata(heights(series.at_step(step)))


def _draw_density(ax: Axes, scene: Scene, each: list[Series]) -> list[Mover]:
    samples = [s.fit.value(s.model.left, s.point, s.fit.sample(_COUNTED)) for s in each]
    whole, name = Chances(each[0]).whole, each[0].view.height
    edges, is_log = _edges(scene, name, np.concatenate(samples), whole.counts, whole.support)
    widths = np.diff(np.log10(edges) if is_log else edges)
    movers, tops = [], []
    for series, values in zip(each, samples, strict=True):
        heights = np.histogram(values, edges)[0] / len(values) / widths
        if colour := rows_colour(series, each):
            rows = series.fit.source.rows
            label = "data " if len(values) == rows else f"{len(values):,} of {rows:,} rows "
            is_named = colour == INK
            bars = ax.stairs(heights, edges, fill=is_named, color=GREY if is_named else colour)
            bars.set(alpha=0.35 if is_named else 0.6, label=label * is_named, gid="rows")
        x, parts = _model_of_bins(series, edges, is_log)
        style = {"marker": "o", "markersize": 4, "linewidth": 0.8} if whole.counts else {}
        movers += _draw_model(ax, series, x, partial(_total, parts), **style)
        shares = parts(series.point)
        if shares[1:].size and not each[1:] and not scene.is_animated:
            _draw_components(ax, series, x, shares)
        tops += [heights.max(), min(shares.sum(axis=0).max(), 1.5 * heights.max())]
    label = "probability" if whole.counts else "density" + " per decade" * is_log
    ax.set(**scale("x", scene, name, edges, is_log), ylabel=label)
    ax.set_ylim(scene.within("density", (0, 1.08 * np.nanmax(tops) or 1.0)))
    return movers


def _total(parts: Callable[[Floats], Floats], point: Floats) -> Floats:
    return parts(point).sum(axis=0)


def _model_of_bins(
    series: Series, edges: Floats, is_log: bool
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Places, and from the parameters each component's heights there."""
    chances = Chances(series)
    if chances.whole.counts or any(part.name == "point" for part in chances.whole.components):
        widths = np.diff(np.log10(edges) if is_log else edges)
        cuts = np.r_[np.nextafter(edges[:-1], -np.inf), edges[-1]]  # a bin holds its lower edge
        centres = (edges[:-1] + edges[1:]) / 2
        return centres, lambda point: np.diff(np.nan_to_num(chances.cdfs(cuts, {}, point))) / widths
    x = (np.geomspace if is_log else np.linspace)(edges[0], edges[-1], 602)[1:-1]
    return x, lambda point: chances.densities(x, point) * (x * np.log(10) if is_log else 1)


def _draw_components(ax: Axes, series: Series, x: Floats, shares: Floats) -> None:
    for k, part in enumerate(Chances(series).whole.components):
        args = ", ".join(written(arg, 24) for arg in part.args)
        name = {"typed": args, "point": f"at {args}"}.get(part.name, f"{part.name}({args})")
        style: dict[str, Any] = {
            "color": COLOURS[k % len(COLOURS)],
            "linewidth": 1.1,
            "linestyle": "--",
        }
        ax.plot(x, shares[k], label=f"{name} ", gid="component", zorder=3, **style)


def _edges(
    scene: Scene, name: str, values: Floats, counts: bool, support: tuple[float, float]
) -> tuple[Floats, bool]:
    """Of the bins, and whether they are even in the logarithm. Far tails are left outside."""
    values = np.sort(values[np.isfinite(values)])
    least, lower, middle, upper, most = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
    is_log = bool(not counts and least > 0 and np.quantile(values, 0.99) > 30 * middle)
    width = upper - lower or most - least or 1.0
    if not is_log:
        least, most = max(least, lower - 8 * width), min(most, upper + 8 * width)
        # A near end of the support is shown, as the data may be cut off there.
        least = support[0] if least - support[0] < width / 2 else least
        most = support[1] if support[1] - most < width / 2 else most
    low, high = scene.within(name, (least, most) if most > least else padded(values))
    count = int(np.clip(4 * len(values) ** (1 / 3) * ((high - low) / width / 4) ** 0.6, 6, _BINS))
    if is_log and low > 0:
        return np.geomspace(low, high, min(count, int(2.5 * len(values) ** (1 / 3)) + 4) + 1), True
    # Values that were rounded need bins that each hold equally many of their steps.
    distinct = np.unique(values)
    step = 1.0 if counts else np.diff(distinct).min(initial=high - low)
    if counts or (len(distinct) < 0.9 * len(values) and (high - low) / step < 20 * count):
        size = step * np.ceil((high - low) / step / (_BINS if counts else count))
        first = distinct[0] + step * (np.ceil((low - distinct[0]) / step - 1e-6) - 0.5)
        return first + size * np.arange((high - first) // size + 2), False
    return np.linspace(low, high, count + 1), False


def _draw_survival(ax: Axes, scene: Scene, each: list[Series]) -> list[Mover]:
    first, movers = each[0], []
    inputs = first.model.inputs
    is_flat = first.fit.dataset.widths.keys().isdisjoint(inputs)
    if not each[1:] and is_flat and len(settings_of(first.columns, inputs)) <= _STRATA:
        each = told_apart(by_setting(first, inputs))
    times = [series.of(series.model.left) for series in each]
    least, most = padded(np.concatenate(times), 0)
    ends = scene.within(first.view.height, (0 if 0 < least < most / 2 else least, most))
    x = np.linspace(*ends, 300)
    for series, own in zip(each, times, strict=True):
        chances = Chances(series)
        if colour := rows_colour(series, each):
            distinct, left = kaplan_meier(own, chances.is_censored)
            steps = ax.step(np.r_[min(x[0], distinct[0]), distinct], np.r_[1, left], where="post")
            steps[0].set(color=colour, linewidth=0.9, gid="rows")
            cut = np.isin(distinct, own[chances.is_censored]) & (len(own) <= 2000)
            marks(ax, (distinct[cut], left[cut]), "|", 5, color=colour, markeredgewidth=0.8)
        movers += _draw_model(ax, series, x, partial(_mean_survival, chances, x), linewidth=1.6)
    ax.plot([], [], color=INK, linewidth=0.9, label="Kaplan-Meier ")
    marks(ax, ([], []), "|", 5, color=INK, label="censored ")
    ax.set(xlim=padded(x, 0.02), ylim=(0, 1.03), ylabel="survival")
    return movers


def _mean_survival(chances: Chances, x: Floats, point: Floats) -> Floats:
    """Over the rows, whose inputs may differ."""
    series = chances.series
    is_alike = series.setting.keys() >= {*series.model.inputs}
    count = len(series.y)
    rows = np.zeros(1, int) if is_alike else np.argsort(series.fitted)
    rows = (
        rows[((np.arange(_AVERAGED) + 0.5) * count / _AVERAGED).astype(int)]
        if len(rows) > _AVERAGED
        else rows
    )
    columns = take(np.tile(rows, len(x)), series.columns)
    return 1 - chances.cdf(np.repeat(x, len(rows)), columns, point).reshape(len(x), -1).mean(axis=1)


def draw_quantiles(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    """In the units of the data if all rows have one continuous distribution; else of residuals."""
    if not (each := series_of(scene, output=panel)):
        return []
    first, level, shown = Chances(each[0]), scene.first.options.level, []
    is_plain = not (each[0].model.inputs or first.whole.counts or first.whole.censored is not None)
    is_plain &= all(series.view is each[0].view for series in each)
    for series in each:
        chances = Chances(series)
        values = np.sort(series.y if is_plain else chances.residuals)
        ranks, count = _ranks(len(values)), len(values)
        quantile = partial(chances.quantile, columns={}) if is_plain else ndtri
        x = quantile((ranks + 0.5) / count)
        scatter(
            ax,
            x,
            values[ranks],
            series.colour if each[1:] else INK,
            f"{series.label} " * bool(series.label),
        )
        shown += [x, values[ranks]]
        if not each[1:]:  # the chance below the value of each rank has a beta distribution
            tails = ((1 - level) / 2, (1 + level) / 2)
            low, high = (quantile(betaincinv(ranks + 1, count - ranks, tail)) for tail in tails)
            band = ax.fill_between(x, low, high, color=CURVE, alpha=0.15, linewidth=0, gid="band")
            band.set_label(f"{100 * level:g}% for each rank ")
    values, name = np.concatenate(shown), each[0].view.height
    values = values[np.isfinite(values)]
    is_log = (
        is_plain
        and values.min(initial=1) > 0
        and np.quantile(each[0].y, 0.99) > 30 * np.median(each[0].y)
    )
    ax.set(**scale("x", scene, "quantile", values, is_log))
    ax.set(**scale("y", scene, "quantile", values, is_log))
    ax.plot(ax.get_xlim(), ax.get_xlim(), color=CURVE, linewidth=1.2, zorder=1)
    if not is_log:
        ax.locator_params(nbins=5)
    ax.set_xlabel("quantile of the model" if is_plain else "normal quantile")
    ax.set_ylabel(name if is_plain else "quantile residual")
    legend(ax)
    return []


def _ranks(count: int) -> Floats:
    """All, or of many those near the ends and some between."""
    near = np.geomspace(1, count, _RANKS).astype(int) - 1
    between = np.linspace(0, count - 1, 2 * _RANKS).astype(int)
    return np.unique(np.r_[near, between, count - 1 - near])
