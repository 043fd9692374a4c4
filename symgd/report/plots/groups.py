"""How the parameters differ from group to group."""

import numpy as np
from matplotlib.axes import Axes

from .ranges import drawable, padded
from .scene import Mover, Scene, key_text
from .style import COLOURS, CURVE, DENSE, PALE, as_typed, legend, marks

_NAMED = 16  # groups, up to which each has a tick of its own
_BARS = 100


def draw_estimates(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    """Each parameter of every group with an optimum, and its standard error if they are few."""
    keys, fits = list(scene.result), list(scene.result.values())
    is_numeric = all(isinstance(key, int | float) for key in keys)
    x = np.array(keys if is_numeric else range(1, len(keys) + 1), float)
    values = drawable(np.array([fit.point for fit in fits]))
    values[[fit.verdict != "optimum" for fit in fits]] = np.nan
    panel = 0 if values.shape[1] == 1 else panel
    places = range(min(values.shape[1], len(COLOURS))) if panel is None else [panel]
    for k in places:
        colour, label = (COLOURS[k], f"{scene.labels[k]} ") if panel is None else (CURVE, "")
        size = 4 if len(fits) <= _BARS else 1.5
        marks(
            ax, (x, values[:, k]), "o", size, color=colour, label=label, rasterized=len(x) > DENSE
        )
        if len(fits) <= _BARS and fits[0].reports_errors:
            errors = drawable(np.array([fit.errors[k] for fit in fits]))
            ax.errorbar(x, values[:, k], errors, fmt="none", ecolor=colour, elinewidth=0.9)
    ax.set(xlabel=scene.result.label, ylabel="value" if panel is None else scene.labels[panel])
    ax.set_xlim(padded(x, max(0.03, 0.5 / len(x))))
    if not is_numeric and len(keys) <= _NAMED:
        ax.set_xticks(x, [key_text(key)[:16] for key in keys])
        labels = [as_typed(text).get_text() for text in ax.get_xticklabels()]
        is_long = len(labels) * max(map(len, labels)) > 30
        ax.set_xticks(x, labels, rotation=45 * is_long, ha="right" if is_long else "center")
    elif (x == x.round()).all():
        ax.locator_params("x", integer=True)
    if not is_numeric and len(keys) > _NAMED:
        ax.set_xlabel(f"{scene.result.label}, numbered in order")
    ax.grid(axis="y", color=PALE, linewidth=0.6)
    ax.set_axisbelow(True)
    legend(ax)
    return []
