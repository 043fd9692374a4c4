"""The descent over the cost itself: a curve for one variable, contours for two."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.patches import Rectangle

from ...arrays import Floats
from ...compile.blocks import InMemory
from ...solve.objective import Order
from ...symbolic.predictor import predicted_in
from .ranges import LARGEST, broken, bulk, padded, telling, window
from .scene import Mover, Scene
from .style import CURVE, DASHES, GREY, INK, as_typed, legend, marks, written
from .trail import draw_trail

_SAMPLES = {1: 2001, 2: 181}  # along each axis, by the number of variables
_FEWEST = {1: 121, 2: 21}  # however dear they are
_ROWS = 1000
_VALUES = 1_000_000  # of constraints, worked out at once
_LEVELS = 14
_UNDEFINED: dict[str, Any] = {"facecolor": "#efe9df", "zorder": -1, "label": "undefined "}

_SHADE: dict[str, Any] = {"facecolor": "#5a5a5a", "alpha": 0.25, "linewidth": 0, "zorder": 2}


def draw_descent(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    runs, is_curve = scene.some(panel), len(scene.labels) == 1
    draw_landscape(ax, scene, with_key=panel is None)

    def places(points: Floats, costs: Floats) -> Floats:
        return np.column_stack([points, costs]) if is_curve else points

    movers = []
    for run in runs:
        label = f"{run.label} " if runs[1:] else ""
        movers += draw_trail(ax, run, places(run.path.points, run.path.costs), label)
    if others := scene.first.minima_met[1:]:
        points, costs = map(np.array, zip(*others, strict=True))
        sign = scene.first.compiled.sign
        label = "other minima " if sign > 0 else "other maxima "
        found = marks(ax, places(points, sign * costs).T, "D", 3.8, color=INK, label=label)
        found.set(markerfacecolor="white", zorder=4)
    if not runs[1:]:
        ax.set_title(f"{runs[0].label or scene.first.method}: {runs[0].outcome}")
    if not panel:
        legend(ax, 99 if is_curve else 3)
    return movers


def draw_landscape(ax: Axes, scene: Scene, with_key: bool, marked: Floats | None = None) -> None:
    """The cost with its limits. On a curve, the `marked` heights set the scale."""
    limits = scene.once(window)
    ax.set(xlim=limits[0], xlabel=scene.labels[0])
    if len(limits) == 1:
        _draw_curve(ax, scene, marked)
    else:
        ax.set(ylim=limits[1], ylabel=scene.labels[1])
        _draw_contours(ax, scene, with_key)
    _draw_bounds(ax, scene)


def _grid(scene: Scene) -> tuple[list[Floats], Floats]:
    """Values along each axis, and all their combinations. None lies outside the bounds."""
    box, limits = scene.first.compiled.box, scene.once(window)
    ends = box.clip(np.transpose(limits))
    axes = list(np.linspace(ends[0], ends[1], _SAMPLES[len(limits)]).T)
    return axes, np.stack(np.meshgrid(*axes), axis=-1)


def _on_grid(scene: Scene, function: Callable[[Floats], Floats]) -> Floats:
    """Where each value is dear, a spline goes through those on a coarser grid."""
    (axes, fine), problem = scene.once(_grid), scene.first.problem
    expense = max([1, *(node.predictor.expense for node in predicted_in([problem.real_term]))])
    count = max(_FEWEST[len(axes)], int(len(axes[0]) / expense**0.4))
    is_coarse = count < len(axes[0]) and all(axis[0] < axis[-1] for axis in axes)
    axes = [np.linspace(axis[0], axis[-1], count) for axis in axes] if is_coarse else axes
    points = np.stack(np.meshgrid(*axes), axis=-1)
    values = function(points.reshape(-1, len(axes))).clip(-LARGEST, LARGEST)
    values = values.reshape(points.shape[:-1])
    return _interpolated(axes, values, fine) if is_coarse else values


def _interpolated(axes: list[Floats], values: Floats, points: Floats) -> Floats:
    from scipy.interpolate import RegularGridInterpolator
    from scipy.sparse.linalg import spsolve

    finite = values[np.isfinite(values)]
    if not finite.size:
        return np.full(points.shape[:-1], np.nan)
    # Steep walls would make the spline ring in the valley.
    least = finite.min()
    unit = np.median(finite) - least or 1.0
    options = {"method": "cubic", "solver": spsolve} if finite.size == values.size else {}
    spline = RegularGridInterpolator(axes, np.arcsinh((values.T - least) / unit), **options)
    return least + unit * np.sinh(spline(points))


def _costs(scene: Scene) -> Floats:
    fit = scene.first.compiled
    if not scene.is_fit or fit.source.rows <= _ROWS:
        return _on_grid(scene, scene.first.costs)
    # The cost of a sample, tilted to agree with that of all rows where the best run ended.
    objective = fit.on(InMemory.of(fit.sample(_ROWS))).nlp.objective
    paths = [run.path.rows(np.array([run.best])) for run in scene.runs]
    best = min(paths, key=lambda path: path.costs[0])
    there = objective(best.points, Order.GRADIENT)
    lift, tilt = best.costs - there.cost, np.nan_to_num(best.gradients - there.gradient)[0]
    return _on_grid(
        scene, lambda p: objective(p, Order.COST).cost + lift + (p - best.points) @ tilt
    )


def _excesses(scene: Scene) -> list[Floats]:
    """For each constraint, a grid that is zero along it and positive where it is broken.

    A family is as far from holding as its worst member is.
    """
    constraints, families = scene.first.compiled.constraints, scene.first.families
    if constraints is None:
        return []
    points = scene.once(_grid)[1]
    flat, worst = points.reshape(-1, points.shape[-1]), []
    for block in np.array_split(flat, 1 + len(flat) * len(constraints.families) // _VALUES):
        values = constraints(block, Order.COST).values
        worst.append([values[:, f.rows].max(axis=1, initial=-np.inf) for f in families])
    return list(np.hstack(worst).clip(-LARGEST, LARGEST).reshape(-1, *points.shape[:-1]))


def _violation(scene: Scene) -> Floats | None:
    """Positive wherever an inequality is broken."""
    pairs = zip(scene.first.problem.constraints, scene.once(_excesses), strict=True)
    grids = [excess for constraint, excess in pairs if constraint.relation != "="]
    worst = np.fmax.reduce(grids) if grids else None
    return worst if worst is not None and (worst > 0).any() else None


def _draw_curve(ax: Axes, scene: Scene, marked: Floats | None) -> None:
    (x,), costs = scene.once(_grid)[0], scene.once(_costs)
    heights = [bulk(costs)]
    if marked is not None and (marked := marked[np.isfinite(marked)]).size:
        room = np.ptp(marked) or np.inf
        near = heights[0].clip(marked.min() - room, marked.max() + room)
        heights = [near, np.array(padded(marked, 0.12))] if room < np.inf else [near, marked]
    for run in scene.runs:
        path = run.path.rows(slice(1 if run.runs_away else telling(run)))
        heights.append(path.costs[(path.points[:, 0] >= x[0]) & (path.points[:, 0] <= x[-1])])
    low, high = scene.within("cost", padded(np.concatenate(heights)))
    ax.set(ylim=(low, high), ylabel=scene.cost_name)
    height = high - low
    curve = broken(costs, height).clip(low - 1e3 * height, high + 1e3 * height)
    ax.plot(x, curve, color=CURVE, alpha=0.55, linewidth=2, zorder=3, gid="cost")
    across = ax.get_xaxis_transform()
    if (violation := _violation(scene)) is not None:
        ax.fill_between(x, 0, 1, violation > 0, transform=across, label="infeasible ", **_SHADE)
    if np.isnan(costs).sum() > 5:
        ax.fill_between(x, 0, 1, np.isnan(costs), transform=across, **_UNDEFINED)
    for style, excess in zip(_constraint_styles(scene), scene.once(_excesses), strict=True):
        for k in np.flatnonzero(np.diff(np.sign(excess) > 0) & np.isfinite(np.diff(excess)))[:20]:
            share = excess[k] / (excess[k] - excess[k + 1])
            ax.axvline(x[k] + share * (x[k + 1] - x[k]), **style)


def _draw_contours(ax: Axes, scene: Scene, with_key: bool) -> None:
    (x, y), costs, sign = scene.once(_grid)[0], scene.once(_costs), scene.first.compiled.sign
    widths = np.ptp(scene.once(window), axis=1)
    if (not scene.is_fit or scene.first.plan.rate) and widths.max() < 1.7 * widths.min():
        ax.set_aspect("equal")  # so that steepest descent crosses contours at right angles
    if x[0] == x[-1] or y[0] == y[-1]:
        return
    levels = np.sort(sign * _levels(sign * costs[abs(costs) < LARGEST])) + 0.0
    if len(levels) > 1:
        shades = colormaps["Blues"](np.linspace(0.55, 0.03, len(levels) + 1)[::sign])
        colours = ListedColormap(shades)
        norm = BoundaryNorm(levels, colours.N, extend="both")
        fill = ax.contourf(x, y, costs, levels, cmap=colours, norm=norm, extend="both", zorder=0)
        lines = ax.contour(fill, colors=CURVE, linewidths=0.45, linestyles="-", alpha=0.6, zorder=1)
        lines.set_gid("cost")
        if scene.is_compact or sum(len(path) for path in lines.get_paths()) > 8000:
            ax.set_rasterization_zorder(1.5)
        if with_key:
            _draw_key(ax, fill, scene.cost_name)
    if np.isnan(costs).mean() > 0.02:
        ax.fill(x[[0, -1, -1, 0]], y[[0, 0, -1, -1]], **_UNDEFINED)
    if (violation := _violation(scene)) is not None:
        ax.contourf(
            x,
            y,
            violation,
            [0, np.inf],
            colors=_SHADE["facecolor"],
            alpha=_SHADE["alpha"],
            zorder=2,
        )
        ax.fill([], [], label="infeasible ", **_SHADE)
    for style, excess in zip(_constraint_styles(scene), scene.once(_excesses), strict=True):
        if (excess > 0).any() and (excess < 0).any():
            edge = ax.contour(x, y, excess, [0])
            ax.plot(
                *np.vstack([np.r_[part, [[np.nan] * 2]] for part in edge.allsegs[0]]).T, **style
            )
            edge.remove()


def _levels(costs: Floats) -> Floats:
    """Round values whose contours lie about evenly apart, however steep the walls are."""
    if not costs.size:
        return costs
    # The area within a contour grows with the square of its radius.
    levels = np.unique(np.quantile(costs, np.linspace(0.04, 0.97, _LEVELS) ** 2))
    levels = levels[np.diff(levels, prepend=costs.min()) > 1e-13 * abs(levels)]
    gaps = np.diff(levels, prepend=costs.min())
    units = 10 ** np.floor(np.log10(np.minimum(gaps, np.r_[gaps[1:], np.inf]) / 2))
    return np.unique(np.round(levels / units) * units)


def _draw_key(ax: Axes, fill: Any, name: str) -> None:
    ticks = fill.levels[::2]
    bar = ax.figure.colorbar(fill, cax=ax.inset_axes((1.03, 0, 0.035, 1)), extendrect=True)
    digits = next((n for n in range(4, 17) if len({f"{t:.{n}g}" for t in ticks}) == len(ticks)), 17)
    bar.set_ticks(ticks, labels=[f"{t:.{digits + 1}g}".replace("-", "−") for t in ticks])
    bar.ax.tick_params(which="both", labelsize=7.5, length=0)
    bar.ax.spines[:].set_visible(False)
    bar.set_label(name, fontsize=8.5)
    as_typed(bar.ax.yaxis.label)


def _constraint_styles(scene: Scene) -> list[dict[str, Any]]:
    constraints = scene.first.problem.constraints
    few = len(constraints) <= len(DASHES)
    return [
        {"color": INK, "linewidth": 1.2, "zorder": 3}
        | {
            "linestyle": DASHES[k * few],
            "label": f"{written(c.expr, 30) if few else 'constraints'} ",
        }
        for k, c in enumerate(constraints)
    ]


def _draw_bounds(ax: Axes, scene: Scene) -> None:
    """Hatch what lies beyond the bounds, where the formula is never evaluated."""
    box, view = scene.first.compiled.box, np.array([ax.get_xlim(), ax.get_ylim()])
    for k, bounds in enumerate(zip(box.low, box.high, strict=True)):
        for side, bound in enumerate(np.clip(bounds, *view[k])):
            if bound != view[k, side]:
                strip = view.copy()
                strip[k, 1 - side] = bound
                outside = Rectangle(tuple(strip[:, 0]), *np.ptp(strip, axis=1), hatch="////")
                outside.set(facecolor="white", edgecolor="#bbbbbb", linewidth=0, zorder=2.5)
                ax.add_patch(outside).set_label("out of bounds ")
                (ax.axvline, ax.axhline)[k](bound, color=GREY, linewidth=1, zorder=2.6)
