"""How the parameters differ from group to group."""

import numpy as np
from matplotlib.axes import Axes

from .ranges import drawable
from .scene import Mover, Scene, key_text
from .style import COLOURS, CURVE, DENSE, PALE, as_typed, legend, marks

_NAMED = 16  # groups, up to which each has a tick of its own
_BARS = 100


def draw_estimates(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    """Each parameter of every group that succeeded, with its standard error if groups are few."""
    keys, fits = list(scene.result), list(scene.result.values())
    is_numeric = all(isinstance(key, int | float) for key in keys)
    x = np.array(keys if is_numeric else range(1, len(keys) + 1), float)
    values = drawable(np.array([fit.point + (0 if fit.success else np.nan) for fit in fits]))
    panel = 0 if values.shape[1] == 1 else panel
    places = range(min(values.shape[1], len(COLOURS))) if panel is None else [panel]
    for k in places:
        colour, label = (COLOURS[k], f"{scene.labels[k]} ") if panel is None else (CURVE, "")
        size = 4 if len(fits) <= _BARS else 1.5
        marks(ax, x, values[:, k], "o", size, color=colour, label=label, rasterized=len(x) > DENSE)
        if len(fits) <= _BARS and fits[0].reports_errors:
            errors = drawable(np.array([fit.errors[k] for fit in fits]))
            ax.errorbar(x, values[:, k], errors, fmt="none", ecolor=colour, elinewidth=0.9)
    ax.set(xlabel=scene.result.label, ylabel="value" if panel is None else scene.labels[panel])
    if not is_numeric and len(keys) <= _NAMED:
        labels = [key_text(key)[:16] for key in keys]
        slant = {"rotation": 45, "ha": "right"} if len("".join(labels)) > 24 else {}
        ax.set_xticks(x, labels, **slant)
        ax.set_xlim(0.5, len(keys) + 0.5)
        for text in ax.get_xticklabels():
            as_typed(text)
        ax.set_xticks(x, [text.get_text() for text in ax.get_xticklabels()][: len(x)])
    elif not is_numeric:
        ax.set_xlabel(f"{scene.result.label}, numbered in order")
    ax.grid(axis="y", color=PALE, linewidth=0.6)
    ax.set_axisbelow(True)
    legend(ax)
    return []
