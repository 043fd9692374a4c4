"""Pictures of a complex line: its values in the plane, and their modulus and phase."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullFormatter
from numpy.typing import NDArray

from ...arrays import Floats
from ...symbolic.problem import Model
from ...symbolic.tree import names
from .axes import rows_colour, scale, scatter, set_across
from .ranges import padded
from .scene import Mover, Scene
from .series import Series, View, series_of, views
from .style import INK, PALE, legend, marks

type Complexes = NDArray[np.complex128]

_POINTS = 3000  # of a curve in the plane


def complex_lines(scene: Scene) -> list[View]:
    """The view of the real part of each. The next output is its imaginary part."""
    return [v for v in scene.once(views) if v.model.complex and v.model.complex.part == "re"]


def _imaginary(series: Series) -> Model:
    return series.run.result.compiled.model.outputs[series.view.output + 1]


def _observed(series: Series) -> Complexes:
    return series.y + 1j * series.of(_imaginary(series).left)


def _fitted(series: Series, grid: Floats | None, point: Floats) -> Complexes:
    """Along the input, or else on the rows."""
    columns = series.columns if grid is None else series.along(grid)
    sides = series.model.prediction, _imaginary(series).prediction
    real, imaginary = (series.fit.value(side, point, columns) for side in sides)
    return real + 1j * imaginary


def _name(view: View) -> str:
    left = view.model.line.args[0]
    return left.name if left.is_Symbol else ""


def plane_axes(scene: Scene, view: View) -> list[str]:
    return [view.height, View(0, scene.first.compiled.model.outputs[view.output + 1], None).height]


def draw_plane(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    view = complex_lines(scene)[panel or 0]
    each, (across, up) = series_of(scene, output=view.output), plane_axes(scene, view)
    values = np.concatenate([_observed(series) for series in each])
    # An impedance is drawn with its capacitive arcs upwards.
    is_impedance = names(view.model.line.args[0])[0][0] == "Z" and np.nanmedian(values.imag) < 0
    turned = np.conj if is_impedance else np.asarray
    movers = []
    for series in each:
        if colour := rows_colour(series, each):
            z = turned(_observed(series))
            scatter(ax, z.real, z.imag, colour, f"{series.rows_name} " * (colour == INK))
        grid = _between(series.x) if view.input else None
        style = {"linewidth": 1.6} if view.input else {"linestyle": "none", "marker": "+"}
        (line,) = ax.plot([], [], color=series.colour, zorder=4, gid="fit", **style)
        line.set_label(f"{series.name} ")
        movers.append(Mover(line, partial(_show_step, line, series, grid, turned)))
        _show(line, turned(_fitted(series, grid, series.point)))
        if view.input and not each[1:]:
            first = turned(_observed(series))[series.x.argmin()]
            label = f"{view.input} = {series.x.min():.4g} "
            marks(ax, (first.real, first.imag), "o", 9, color=INK, fillstyle="none", label=label)
    values, minus = turned(values), "−" * bool(is_impedance)
    is_free = scene.ranges.keys().isdisjoint([across, up])
    ax.set_aspect("equal", "datalim" if is_free else "box")
    if is_free:  # limits that are set would be overruled by the aspect, with a warning
        ax.ignore_existing_data_limits = True
        ax.update_datalim(np.column_stack([padded(values.real), padded(values.imag)]))
        ax.autoscale_view()
    else:
        ax.set(**scale("x", scene, across, values.real), **scale("y", scene, up, values.imag))
    ax.set(xlabel=across, ylabel=minus + up, axisbelow=True)
    ax.grid(color=PALE, linewidth=0.6)
    legend(ax)
    return movers


def _show(line: Line2D, values: Complexes) -> None:
    line.set_data(values.real, values.imag)


def _show_step(
    line: Line2D, series: Series, grid: Floats | None, turned: Callable, step: int
) -> None:
    _show(line, turned(_fitted(series, grid, series.at_step(step))))


def _between(x: Floats) -> Floats:
    """Values of the input that are as dense as the rows are, and many times more."""
    distinct = np.unique(x)
    return np.interp(np.linspace(0, len(distinct) - 1, _POINTS), range(len(distinct)), distinct)


def draw_polar(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    """The modulus in the first panel, and the phase in the second."""
    view = complex_lines(scene)[0]
    each, heights = series_of(scene, output=view.output), []
    across, is_phase = set_across(ax, scene, each), panel == 1
    for series in each:
        grid = np.union1d(across.of(series), _between(series.x))
        curve, rows = _fitted(series, grid, series.point), _observed(series)
        y, line = abs(rows), abs(curve)
        if is_phase:  # without jumps of a whole turn, and each row on the turn of the curve
            line = np.unwrap(np.nan_to_num(np.angle(curve, deg=True)), period=360)
            turns = np.interp(series.x, grid, line) - np.angle(rows, deg=True)
            y = np.angle(rows, deg=True) + 360 * np.round(turns / 360)
        if colour := rows_colour(series, each):
            scatter(ax, series.x + across.shift, y, colour)
        ax.plot(grid + across.shift, line, color=series.colour, linewidth=1.6, zorder=4, gid="fit")
        heights.append(y)
    values, name = np.concatenate(heights), _name(view)
    is_log = (
        not is_phase and ax.get_xscale() == "log" and np.nanmax(values) > 10 * np.nanmin(values) > 0
    )
    ax.set(**scale("y", scene, "phase" if is_phase else "modulus", values, is_log))
    ax.set_ylabel("phase (degrees)" if is_phase else f"|{name}|" if name else "modulus")
    if is_log:
        ax.yaxis.set_minor_formatter(NullFormatter())
    if is_phase:
        ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 1.5, 3, 4.5, 9, 10]))
    return []
