"""Pictures by step: the parameters, the cost and the size of the gradient."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ...evaluate.layout import Span
from ...solve.objective import Array, Local
from .ranges import LARGEST, drawable, padded, runs_away, telling
from .scene import Mover, Run, Scene
from .style import COLOURS, CURVE, DENSE, GREY, PALE, legend, marks

_PANELS = 9
_ENTRIES = 8  # of a vector, beyond which only their spread is drawn


def parameter_sets(scene: Scene) -> list[tuple[str, slice]]:
    """What each panel shows: a parameter, a vector, or very many parameters as one vector."""
    layout = scene.first.compiled.layout
    spans: tuple[Span, ...] = layout.spans
    if len(spans) > _PANELS:
        return [(f"{len(spans)} parameters", slice(0, layout.size))]
    return [(span.name, layout.slices[span.name]) for span in spans]


def draw_parameters(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    sets = parameter_sets(scene)
    sets = sets if panel is None else [sets[panel]]
    compared, movers = len(scene.runs) > 1, []
    for run in scene.runs:
        for k, (name, values) in enumerate(_series(scene, run, sets)):
            colour = run.colour if compared else COLOURS[(k + 1) % len(COLOURS)]
            alone = values.ndim == 1 and not sets[1:] and name == sets[0][0]
            label = ", ".join(filter(None, [run.label, "" if alone else name]))
            if values.ndim > 1:
                values = _draw_spread(ax, run, values, colour, not compared)
            dashes = ("-", "--", ":", "-.")[k % 4 * compared]
            movers.append(_by_step(ax, run, values, colour, label, linestyle=dashes))
    calm = [run for run in scene.runs if not runs_away(run)]
    places = np.r_[tuple(part for _, part in sets)]
    shown = np.vstack([run.path.points[:, places] for run in calm or scene.runs])
    sizes = np.array([abs(shown[:, places == p]).max() for p in places[:_PANELS]])
    growth = abs(shown).max() / max(
        abs(run.path.points[: telling(run)]).max() for run in scene.runs
    )
    if growth > 100 or (sets[1:] and sizes.max() > 100 * sizes.min() > 0):
        _signed_log(ax, shown if calm else shown[:2], sizes.min() if calm else np.inf)
    if calm or ax.get_yscale() == "linear":
        ax.set_ylim(
            ax.get_ylim() if ax.get_yscale() != "linear" and not compared else padded(shown)
        )
    ax.set_ylabel("value" if sets[1:] else sets[0][0])
    _step_axis(ax, scene)
    if not (panel and compared):
        legend(ax)
    return movers


def _series(scene: Scene, run: Run, sets: list[tuple[str, slice]]) -> list[tuple[str, Array]]:
    """A line for each parameter, and a table for each long vector."""
    series = []
    for name, part in sets:
        values = drawable(run.path.points[:, part])
        if values.shape[1] > _ENTRIES:
            series.append((f"median of {name}", values))
        else:
            series += zip(scene.labels[part], values.T, strict=True)
    return series


def _draw_spread(ax: Axes, run: Run, values: Array, colour: str, named: bool) -> Array:
    """Shade where a vector's entries lie, and return their median."""
    least, lower, median, upper, most = np.quantile(values, np.linspace(0, 1, 5), axis=1)
    style = {"color": colour, "linewidth": 0, "rasterized": len(values) > DENSE}
    ax.fill_between(run.path.steps, least, most, alpha=0.13, label="all entries " * named, **style)
    ax.fill_between(run.path.steps, lower, upper, alpha=0.3, label="middle half " * named, **style)
    return median


def draw_convergence(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    """The cost in the first panel and the gradient in the second, or both together."""
    curves = [_cost_curves(scene), ("gradient size", [_slopes(run) for run in scene.runs])]
    curves = curves if panel is None else [curves[panel]]
    compared, movers = len(scene.runs) > 1, []
    everything = np.concatenate([values for _, each in curves for values in each])
    positive = everything[(everything > 0) & (everything <= LARGEST)]
    is_log = positive.size > 0 and not (everything < 0).any()
    floor = max(positive.min() / 30, 1 / LARGEST) if is_log else -np.inf
    if is_log:
        ax.set_yscale("log")
    elif positive.size or (everything < 0).any():
        sizes = abs(everything[np.isfinite(everything)])
        if sizes.max() > 1000 * sizes[0]:
            _signed_log(ax, everything[:2], np.inf)
    for k, (name, each) in enumerate(curves):
        for run, values in zip(scene.runs, each, strict=True):
            colour = run.colour if compared else (CURVE, COLOURS[2])[panel or k]
            label = ", ".join(filter(None, [run.label, name if curves[1:] else ""]))
            shown, dashes = drawable(np.maximum(values, floor)), "--" if k else "-"
            movers.append(_by_step(ax, run, shown, colour, label, linestyle=dashes))
            if is_log and values[-1] == 0:  # which a logarithmic axis has no place for
                zero = marks(ax, run.path.steps[-1], floor, "v", 6, color=colour)
                zero.set(markerfacecolor="white", label="exactly 0 ")
    if panel != 0 and (tol := scene.first.options.tol):
        ax.axhline(tol, color=GREY, linewidth=0.9, linestyle=":", label=f"tol = {tol:g} ")
    calm = [
        v for _, each in curves for r, v in zip(scene.runs, each, strict=True) if not runs_away(r)
    ]
    top = np.nanmax(np.concatenate([[0], *map(drawable, calm)]))
    if is_log and 0 < top < positive.max() / 1e4:  # a runaway must not flatten the others
        ax.set_ylim(positive.min() / 100, top * 1e4)
    ax.set_ylabel("size" if curves[1:] else curves[0][0])
    _step_axis(ax, scene)
    legend(ax)
    return movers


def _cost_curves(scene: Scene) -> tuple[str, list[Array]]:
    """The cost if a logarithmic axis can show its fall, or else how far it is from the best."""
    costs, sign = [run.path.costs for run in scene.runs], scene.first.compiled.sign
    ends = [run.result.cost for run in scene.runs if run.result.success]
    if not ends or all(len(each) < 3 for each in costs):
        return "cost", costs
    best = sign * min(sign * end for end in ends)
    if sign > 0 and best >= 0 and costs[0][0] > 1e6 * best:
        return "cost", costs
    gaps = [abs(each - best) for each in costs]
    # What is left of a gap below the rounding of the cost is noise.
    gaps = [np.where(gap > 4e-16 * abs(best), gap, np.nan) for gap in gaps]
    if not np.isfinite(np.concatenate(gaps)).any():
        return "cost", costs
    return "distance from the best cost", gaps


def _slopes(run: Run) -> Array:
    """The largest partial derivative, which `tol` tests, less any that presses on a bound."""
    path, compiled = run.path, run.result.compiled
    here = Local(path.points, path.costs, compiled.sign * path.gradients)
    return abs(compiled.box.downhill(here)).max(axis=1)


def _by_step(ax: Axes, run: Run, values: Array, colour: str, label: str, **style: Any) -> Mover:
    steps = run.path.steps
    (line,) = ax.plot(steps, values, color=colour, linewidth=1.4, label=label and f"{label} ")
    line.set(marker="o" if len(steps) <= 60 else "", markersize=2.8, **style)
    return Mover(line, lambda s: line.set_data(steps[: run.reached(s)], values[: run.reached(s)]))


def _signed_log(ax: Axes, values: Array, least: float) -> None:
    size = min(least, float(np.nan_to_num(abs(values)).max())) or 1.0
    ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(np.clip(size, 1e-100, 1e100))))
    ax.yaxis.get_major_locator().set_params(numticks=8)  # type: ignore[call-arg]


def _step_axis(ax: Axes, scene: Scene) -> None:
    counts = [max(1, run.result.steps) for run in scene.runs]
    last = max(counts)
    # On a linear axis, a short run beside a long one would be an upright line.
    if last > 200 and last > 30 * min(counts) and "step" not in scene.ranges:
        ax.set_xscale("symlog", linthresh=1, linscale=0.4)
        ax.set_xlim(0, 1.3 * last)
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        ax.set_xlim(scene.within("step", (-0.03 * last, 1.03 * last)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ax.set_xlabel("step")
    ax.grid(color=PALE, linewidth=0.6)
    ax.set_axisbelow(True)
