"""Lay pictures out on a figure."""

from math import ceil
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .pictures import Picture
from .scene import Mover, Scene
from .style import as_typed, dress

_MAIN = ("descent", "fit")


class _Panel(NamedTuple):
    picture: Picture
    number: int | None


def draw_on(ax: Axes, scene: Scene, picture: Picture, panel: int | None = None) -> list[Mover]:
    movers = picture.draw(ax, scene, panel)
    dress(ax)
    return movers


def compose(
    figure: Figure, scene: Scene, pictures: list[Picture], titled: bool = True
) -> list[Mover]:
    """Each picture is a block of panels. A single main one has the convergence at its side."""
    kinds = [picture.kind for picture in pictures]
    blocks = [[_Panel(p, k) for k in range(p.panels)] for p in pictures]
    blocks = [
        [b[0]._replace(number=None)] if len(b) == 1 and b[0].picture.kind in _MAIN else b
        for b in blocks
    ]
    rows: list[tuple[list[list[_Panel]], float]] = []  # columns of stacked panels, and the height
    for kind, block in zip(kinds, blocks, strict=True):
        above = rows[-1][0] if rows else []
        is_lone = len(above) == 1 and above[0][0].picture.kind in _MAIN
        if kind == "residuals" and is_lone:
            rows[-1] = ([above[0] + block], 5.0)
        elif kind == "convergence" and is_lone and len(above[0]) == 1:
            rows[-1] = ([*above, block], 4.3)
        else:
            across = ceil(len(block) / ceil(len(block) / 3))
            height = 4.3 if len(block) == 1 else 3.3 if kind == "descent" else 2.5
            rows += [
                (
                    [[panel] for panel in block[k : k + across]] + [[]] * (k + across - len(block)),
                    height,
                )
                for k in range(0, len(block), across)
            ]
    width = {1: 6.4, 2: 9.0}.get(max(len(columns) for columns, _ in rows), 10.0)
    heights = [height for _, height in rows]
    figure.set_size_inches(width, sum(heights) + 0.3 * titled)
    figure.set_layout_engine("constrained", h_pad=0.06, w_pad=0.08)
    if titled:
        as_typed(figure.suptitle(scene.title, fontsize=11))
    movers = []
    cells = figure.add_gridspec(len(rows), height_ratios=heights)
    for k, (columns, _) in enumerate(rows):
        is_beside = len(columns) == 2 and len(columns[1]) == 2
        row = cells[k].subgridspec(1, len(columns), width_ratios=[3, 2] if is_beside else None)
        for j, stack in enumerate(columns):
            if not stack:
                continue
            shares = [3, 1] if stack[1:] and stack[1].picture.kind == "residuals" else None
            parts = row[j].subgridspec(len(stack), 1, height_ratios=shares)
            for i, (picture, number) in enumerate(stack):
                ax = figure.add_subplot(parts[i])
                movers += draw_on(ax, scene, picture, number)
                if i + 1 < len(stack):  # the panel below has the same axis
                    ax.set_xlabel("")
                    ax.tick_params(which="both", labelbottom=False)
                    ax.xaxis.get_offset_text().set_visible(False)
    return movers
