"""A run's steps as arrows, over a curve or over contours."""

import numpy as np
from matplotlib.axes import Axes

from ...arrays import Floats
from .scene import Mover, Run
from .style import DENSE, INK, marks

_ARROWS = 80
_SHORTEST = 0.025  # of the view; a shorter step would be all arrowhead, and is just a dot


def draw_trail(ax: Axes, run: Run, points: Floats, label: str) -> list[Mover]:
    """`points` has the place of each step in the picture, whose limits are already set."""
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    points = np.where(np.isinf(points), points.clip(2 * low - high, 2 * high - low), points)
    place = (points - low) / (high - low)
    seen = ((place >= 0) & (place <= 1)).all(axis=1)
    length = np.hypot(*np.diff(place, axis=0).T)
    single = np.diff(run.path.steps) == 1
    tails = np.flatnonzero(seen[:-1] & single & np.isfinite(length) & (length > _SHORTEST))
    tails = tails[:_ARROWS]
    # An arrow that leaves the picture only needs to reach its edge.
    moves = np.diff(points, axis=0)[tails] * np.minimum(1, 3 / length[tails])[:, None]
    near = np.where((abs(place) < 1e4).all(axis=1)[:, None], points, np.nan)
    dense = len(points) > DENSE
    (line,) = ax.plot(
        *near.T, color=run.colour, label=label, gid="path", rasterized=dense, zorder=5
    )
    line.set(linewidth=1.3 if dense else 0.9, marker="" if dense else "o", markersize=2.2)
    movers = [Mover(line, lambda step: line.set_data(*near[: run.reached(step)].T))]
    if len(tails):
        arrows = ax.quiver(
            *points[tails].T,
            *moves.T,
            angles="xy",
            scale_units="xy",
            scale=1,
            units="inches",
            width=0.016,
            headwidth=5.5,
            headlength=7.5,
            headaxislength=6,
            color=run.colour,
            zorder=5,
        )

        def show_arrows(step: int) -> None:
            shown = (tails + 1 < run.reached(step))[:, None]
            arrows.set_UVC(*np.where(shown, moves, np.nan).T)

        movers.append(Mover(arrows, show_arrows))
    start = marks(ax, near[0], "o", 6.5, color=INK, markerfacecolor="white", zorder=6)
    best = "minimum " if run.result.compiled.sign > 0 else "maximum "
    name, marker, size = (best, "*", 12) if run.result.success else ("last point ", "s", 5.5)
    end = marks(ax, near[-1], marker, size, color=run.colour, gid="end", zorder=7)
    end.set(markeredgecolor=INK, markeredgewidth=0.6)
    if not label:
        start.set_label("start " * int(seen[0]))
        end.set_label(name * int(seen[-1]))

    def show_end(step: int) -> None:
        arrived = run.reached(step) == len(near)
        end.set_data(*near[[run.reached(step) - 1]].T)
        end.set(marker=marker if arrived else "o", markersize=size if arrived else 7)

    return [*movers, Mover(end, show_end)]
