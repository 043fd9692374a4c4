"""Pictures by step: the parameters, the cost and the size of the gradient."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ...arrays import Floats, Indices
from ...solve.objective import Evaluation, Order
from ...solve.tolerances import STEEPEST
from .ranges import LARGEST, drawable, padded, telling
from .scene import Mover, Run, Scene
from .style import COLOURS, CURVE, DASHES, DENSE, GREY, PALE, legend, marks

_PANELS = 9
_ENTRIES = 8  # of a vector, beyond which only their spread is drawn


def parameter_sets(scene: Scene) -> list[tuple[str, slice]]:
    """What each panel shows: a parameter, a vector, or very many parameters as one vector."""
    layout = scene.first.compiled.layout
    spans = layout.spans
    if len(spans) > _PANELS:
        return [(f"{len(spans)} parameters", slice(0, layout.size))]
    return [(span.name, layout.slices[span.name]) for span in spans]


def draw_parameters(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    sets = parameter_sets(scene)
    sets = sets if panel is None else [sets[panel]]
    compared, movers = len(scene.runs) > 1, []
    for run in scene.runs:
        series = _series(scene, run, sets)
        for k, (name, values) in enumerate(series):
            colour = run.colour if compared else COLOURS[k % len(COLOURS)] if series[1:] else CURVE
            is_named = len(series) > 1 or values.ndim > 1
            label = ", ".join(filter(None, [run.label, name * is_named]))
            if values.ndim > 1:
                values = _draw_spread(ax, run, values, colour, not compared)
            movers.append(_by_step(ax, run, values, colour, label, DASHES[k % 4 * compared]))
    places = np.r_[tuple(part for _, part in sets)]
    _parameter_scale(ax, scene, places, len(sets) > 1)
    ax.set_ylabel("value" if sets[1:] else sets[0][0])
    _step_axis(ax, scene)
    if not (panel and compared):
        legend(ax)
    return movers


def _parameter_scale(ax: Axes, scene: Scene, places: Indices, is_mixed: bool) -> None:
    """Linear, unless a runaway or a large parameter would flatten everything else."""
    calm = [run for run in scene.runs if not run.runs_away]
    shown = drawable(np.vstack([run.path.points[:, places] for run in calm or scene.runs]))
    sizes = np.nan_to_num(abs(shown)).max(axis=0)
    least = sizes.min() * is_mixed if calm else abs(np.nan_to_num(shown[:2])).max()
    if sizes.max() > 100 * least > 0:
        _signed_log(ax, shown, least)
    else:
        ax.set_ylim(padded(shown))


def _series(scene: Scene, run: Run, sets: list[tuple[str, slice]]) -> list[tuple[str, Floats]]:
    """A line for each parameter, and a table for each long vector."""
    series, points = [], drawable(run.path.points)
    if not all(each.runs_away for each in scene.runs):
        points[telling(run) + 1 :] = np.nan  # a runaway would only scribble over the others
    for name, part in sets:
        values = points[:, part]
        if values.shape[1] > _ENTRIES:
            series.append((f"median of {name}", values))
        else:
            series += zip(scene.labels[part], values.T, strict=True)
    return series


def _draw_spread(ax: Axes, run: Run, values: Floats, colour: str, named: bool) -> Floats:
    """Shade where a vector's entries lie, and return their median."""
    least, lower, median, upper, most = np.quantile(values, np.linspace(0, 1, 5), axis=1)
    bands = [("all entries ", least, most, 0.13), ("middle half ", lower, upper, 0.3)]
    for label, low, high, alpha in bands:
        band = ax.fill_between(run.path.steps, low, high, color=colour, alpha=alpha, linewidth=0)
        band.set(label=label * named, rasterized=len(values) > DENSE)
    return median


def draw_convergence(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    """The cost in the first panel and the gradient in the second, or both together."""
    gradient = "optimality error" if scene.first.problem.constraints else "gradient size"
    curves = [_cost_curves(scene), (gradient, [_optimality_errors(run) for run in scene.runs])]
    curves = curves if panel is None else [curves[panel]]
    floor, movers = _size_scale(ax, scene, [each for _, each in curves]), []
    for k, (name, each) in enumerate(curves):
        for run, values in zip(scene.runs, each, strict=True):
            colour = run.colour if scene.runs[1:] else (CURVE, COLOURS[1])[panel or k]
            label = ", ".join(filter(None, [run.label, name if curves[1:] else ""])) * (panel != 1)
            shown = drawable(np.maximum(values, floor))
            movers.append(_by_step(ax, run, shown, colour, label, DASHES[k]))
            if floor > 0 and values[-1] == 0:
                zero = marks(ax, (run.path.steps[-1], floor), "v", 6, color=colour)
                zero.set(markerfacecolor="white", label="exactly 0 ")
    if panel != 0 and (tol := scene.first.options.tol):
        ax.axhline(tol, color=GREY, linewidth=0.9, linestyle=":", label=f"tol = {tol:g} ")
    ax.set_ylabel("size" if curves[1:] else curves[0][0])
    _step_axis(ax, scene)
    legend(ax)
    return movers


def _size_scale(ax: Axes, scene: Scene, curves: list[list[Floats]]) -> float:
    """Logarithmic where that can show the values. Returns the height at which zero is drawn."""
    pairs = [pair for each in curves for pair in zip(scene.runs, each, strict=True)]
    values = drawable(np.concatenate([values for _, values in pairs]))
    values = values[np.isfinite(values)]
    positive = values[values > 0]
    if (values < 0).any():
        if abs(values).max() > 1000 * (start := abs(values[:2]).max()) > 0:
            _signed_log(ax, values, start)
        return -np.inf
    if not positive.size or positive.max() < 10 * values.min():
        return -np.inf
    ax.set_yscale("log")
    floor = max(positive.min() / 100, 1 / LARGEST)
    top = np.nanmax(np.concatenate([[0], *(drawable(v) for r, v in pairs if not r.runs_away)]))
    if 0 < top < positive.max() / 1e4:  # a runaway must not flatten the others
        ax.set_ylim(floor / 3, top * 1e4)
    return floor


def _cost_curves(scene: Scene) -> tuple[str, list[Floats]]:
    """The cost if a logarithmic axis can show its fall, or else how far it is from the best."""
    costs, sign = [run.path.costs for run in scene.runs], scene.first.compiled.sign
    if ends := [sign * run.result.cost for run in scene.runs if run.result.success]:
        best = sign * min(ends)
        # What is left of a gap below the rounding of the cost is noise.
        gaps = [np.where(abs(c - best) > 4e-15 * abs(best), abs(c - best), np.nan) for c in costs]
        falls_to_zero = sign > 0 and 0 <= best <= 1e-12 * costs[0][0]
        if not falls_to_zero and np.isfinite(np.concatenate(gaps)).sum() > 2:
            return "|cost − best cost|", gaps
    return "cost", costs


def _optimality_errors(run: Run) -> Floats:
    """The largest partial derivative, which `tol` tests, less what bounds hold.

    Under constraints, the largest residual of the KKT conditions with the final multipliers.
    """
    path, compiled = run.path, run.result.compiled
    gradients = compiled.sign * path.gradients
    nlp, multipliers = compiled.nlp, run.result.outcome.solution.multipliers
    gaps = np.zeros((len(gradients), 0))
    if nlp.constraints and multipliers is not None:
        found = nlp.constraints(path.points, Order.GRADIENT)
        gradients = gradients + found.transposed_times(multipliers)
        # The bounds that hold at the end have their multipliers too.
        forces = gradients[-1] * nlp.box.blocks(path.points[-1], -gradients[-1])
        gradients = gradients - forces
        slack = [found.values * multipliers, (path.points - path.points[-1]) * forces]
        gaps = np.hstack([found.violation, *slack])
    slopes = nlp.box.projected_gradient(Evaluation(path.points, path.costs, gradients))
    errors = abs(np.hstack([slopes, gaps])).max(axis=1)
    # An infinite slope is stored as a huge one, which would flatten the rest of the curve.
    return np.where(errors == STEEPEST, np.nan, errors)


def _by_step(ax: Axes, run: Run, values: Floats, colour: str, label: str, dashes: str) -> Mover:
    steps = run.path.steps
    (line,) = ax.plot(steps, values, dashes, color=colour, label=label and f"{label} ")
    line.set(linewidth=1.4, marker="o" if len(steps) <= 60 else "", markersize=2.8)
    return Mover(line, lambda s: line.set_data(steps[: run.reached(s)], values[: run.reached(s)]))


def _signed_log(ax: Axes, values: Floats, least: float) -> None:
    """Logarithmic on both sides of zero, with room between them for a label."""
    least = 10 ** np.floor(np.log10(max(least, 1 / LARGEST)))
    decades = np.log10(np.nanmax(abs(values)) / least)
    ax.set_yscale("symlog", linthresh=least, linscale=max(1, decades / 6))
    ax.yaxis.get_major_locator().set_params(numticks=6)  # type: ignore[call-arg]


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
