"""The answer itself: each vector against its index, and each matrix as an image."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ...analysis.entries import unused
from ...arrays import Floats
from ...compile.layout import Span
from .ranges import drawable, padded
from .scene import Mover, Run, Scene
from .style import COLOURS, CURVE, DASHES, DENSE, GREY, PALE, legend

_PANELS = 9
_LINES = 6  # rows or columns, up to which a matrix that is much longer the other way is lines
_MARKED = 60  # entries, up to which each has a dot


def arrays_of(scene: Scene) -> list[Span]:
    return [span for span in scene.first.compiled.layout.spans if span.size > 1][:_PANELS]


def draw_solution(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    """On one axes: all that can be lines, or else the first matrix."""
    spans = arrays_of(scene) if panel is None else [arrays_of(scene)[panel]]
    curves = [span for span in spans if _long_axis(span) is not None]
    movers = _draw_lines(ax, scene, curves) if curves else [_draw_image(ax, scene, spans[0])]
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return movers


def _long_axis(span: Span) -> int | None:
    """The axis along which it is drawn as lines. None for an image."""
    longest = int(np.argmax(span.shape))
    lines = span.size // span.shape[longest]
    is_narrow = len(span.shape) == 2 and lines <= _LINES and span.shape[longest] > 3 * lines
    return longest if lines == 1 or is_narrow else None


def _values(scene: Scene, span: Span, vector: Floats) -> Floats:
    """An entry that no formula holds is left blank."""
    compiled = scene.first.compiled
    part = compiled.layout.slices[span.name]
    return drawable(np.where(unused(compiled)[part], np.nan, vector[part])).reshape(span.shape)


def _at_step(run: Run, step: int | None) -> Floats:
    return run.path.points[run.best if step is None else run.reached(step) - 1]


def _draw_lines(ax: Axes, scene: Scene, spans: list[Span]) -> list[Mover]:
    movers, heights = [], []
    for span in spans:
        for run in scene.runs:
            movers += _draw_run(ax, scene, span, run, len(spans) > 1)
            steps = run.path.points[: None if not run.runs_away else 2] if scene.is_animated else []
            heights += [_values(scene, span, p).ravel() for p in (*steps, _at_step(run, None))]
    low, high = padded(np.concatenate(heights))
    for span in spans:
        _draw_bounds(ax, scene, span, low, high)
    name = spans[0].name if len(spans) == 1 else "value"
    ax.set(xlabel="index", ylabel=name, ylim=scene.within(name, (low, high)))
    ax.set_xlim(scene.within("index", ax.get_xlim()))
    ax.grid(color=PALE, linewidth=0.6)
    ax.set_axisbelow(True)
    legend(ax)
    return movers


def _columns(scene: Scene, span: Span, vector: Floats) -> Floats:
    """A row for each line."""
    axis = _long_axis(span) or 0
    return np.moveaxis(_values(scene, span, vector), axis, -1).reshape(-1, span.shape[axis])


def _draw_run(ax: Axes, scene: Scene, span: Span, run: Run, is_named: bool) -> list[Mover]:
    axis, compared = _long_axis(span) or 0, len(scene.runs) > 1
    rows, movers = _columns(scene, span, _at_step(run, None)), []
    for k, values in enumerate(rows):
        name = span.name * is_named
        if len(rows) > 1:
            other = span.axes[1 - axis][k]
            name = f"{span.name}[{f'{other}, ·' if axis else f'·, {other}'}]"
        colour = (
            run.colour if compared else COLOURS[len(ax.lines) % len(COLOURS)] if name else CURVE
        )
        label = ", ".join(filter(None, [run.label, name]))
        (line,) = ax.plot(span.axes[axis], values, DASHES[k % 4 * compared], color=colour)
        line.set(linewidth=1.3, marker="o" * (len(values) <= _MARKED), markersize=2.8, zorder=3)
        if _is_scattered(values):
            line.set(linestyle="none", marker="o", markersize=4 if len(values) <= _MARKED else 2.2)
        line.set(label=label and f"{label} ", rasterized=len(values) > 10 * DENSE)

        def show(step: int, line: Line2D = line, k: int = k) -> None:
            line.set_ydata(_columns(scene, span, _at_step(run, step))[k])

        movers.append(Mover(line, show))
    return movers


def _is_scattered(values: Floats) -> bool:
    """Neighbours differ as much as any two entries do, so a line would suggest an order."""
    steps = abs(np.diff(values))  # beside a blank, a line would not show the entry at all
    return bool(not steps.mean() <= abs(values - values.mean()).mean())


def _draw_bounds(ax: Axes, scene: Scene, span: Span, low: float, high: float) -> None:
    """Those that come into view, as the others play no part."""
    box, indices = scene.first.compiled.box, span.axes[_long_axis(span) or 0]
    for ends in (box.low, box.high):
        for row in _columns(scene, span, ends):
            if ((low <= row) & (row <= high)).any():
                (line,) = ax.plot(indices, row, "--", color=GREY, linewidth=1, label="bound ")
                line.set(marker="_" * bool(np.isnan(row).any()), rasterized=len(row) > 10 * DENSE)


def _draw_image(ax: Axes, scene: Scene, span: Span) -> Mover:
    """Of several runs, the one that did best. Further indices follow one another across."""
    sign = scene.first.compiled.sign
    run = min(scene.runs, key=lambda run: (not run.result.success, sign * run.result.cost))

    def table(step: int | None) -> Floats:
        return _values(scene, span, _at_step(run, step)).reshape(span.shape[0], -1)

    values, is_matrix = table(None), len(span.axes) == 2
    rows, columns = span.axes[0], span.axes[1] if is_matrix else range(1, values.shape[1] + 1)
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    low, high = finite.min(), finite.max()
    has_both_signs = min(-low, high) > 0.05 * max(-low, high)
    if has_both_signs:
        low, high = -max(-low, high), max(-low, high)
    low, high = scene.within(span.name, (low, high))
    name = "RdBu_r" if has_both_signs else "Blues" if high > -low else "Blues_r"
    image = ax.imshow(
        values,
        cmap=colormaps[name].with_extremes(bad=PALE),
        vmin=low,
        vmax=high,
        extent=(columns.start - 0.5, columns.stop - 0.5, rows.stop - 0.5, rows.start - 0.5),
        aspect="auto",
    )
    ax.set(xlabel="second index" if is_matrix else "other indices, in order", ylabel="first index")
    ax.set_title(", ".join(filter(None, [span.name, run.label])))
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.035, 1)))
    bar.ax.tick_params(labelsize=7.5, length=0)
    bar.ax.spines[:].set_visible(False)
    return Mover(image, lambda step: image.set_data(table(step)))
