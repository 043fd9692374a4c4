"""Lay pictures out on a figure."""

from math import ceil
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec

from .pictures import Picture
from .scene import Mover, Scene
from .style import as_typed, dress

Stack = list[tuple[Picture, int | None]]  # panels above one another, with one horizontal axis
_WIDTHS = {1: 6.4, 2: 9.0, 3: 10.0}  # inches, by the number of stacks in the fullest row


class _Row(NamedTuple):
    stacks: list[Stack]
    height: float
    shares: list[int] | None = None


def draw_on(ax: Axes, scene: Scene, picture: Picture, panel: int | None = None) -> list[Mover]:
    movers = picture.draw(ax, scene, panel)
    dress(ax)
    return movers


def compose(
    figure: Figure, scene: Scene, pictures: list[Picture], titled: bool = True
) -> list[Mover]:
    rows = _rows(pictures)
    heights = [row.height for row in rows]
    figure.set_size_inches(_WIDTHS[max(len(r.stacks) for r in rows)], sum(heights) + 0.3 * titled)
    figure.set_layout_engine("constrained", h_pad=0.06, w_pad=0.08)
    if titled:
        as_typed(figure.suptitle(scene.title, fontsize=11))
    movers, bands = [], figure.add_gridspec(len(rows), height_ratios=heights)
    for k, row in enumerate(rows):
        cells = bands[k].subgridspec(1, len(row.stacks), width_ratios=row.shares)
        for j, stack in enumerate(row.stacks):
            movers += _draw_stack(figure, cells[j], scene, stack) if stack else []
    return movers


def _rows(pictures: list[Picture]) -> list[_Row]:
    """Each picture starts a row, unless it fits under or beside a single large one."""
    rows: list[_Row] = []
    has_room = False
    for stacks in _stacks(pictures):
        kind, count = stacks[0][0][0].kind, len(stacks)
        has_residuals = stacks[0][-1][0].kind == "residuals" and len(stacks[0]) > 1
        if has_room and (count == 1 or (kind in ("convergence", "states") and count <= 3)):
            shares = [3, 2] if kind in ("convergence", "quantiles", "states") else None
            beside = [panel for stack in stacks for panel in stack]
            rows[-1] = _Row([rows[-1].stacks[0], beside], 4.3, shares)
            has_room = False
        elif count == 1:
            is_slight = kind == "states" and rows
            rows.append(_Row(stacks, 4.8 if has_residuals else 2.2 if is_slight else 4.3))
            has_room = not is_slight
        else:
            across, has_room = (
                2 if count == 4 and has_residuals else ceil(count / ceil(count / 3)),
                False,
            )
            stacks += [[]] * (-count % across)
            height = 3.5 if has_residuals else 3.3 if kind in ("descent", "plane") else 2.5
            rows += [_Row(stacks[k : k + across], height) for k in range(0, count, across)]
    return rows


def _stacks(pictures: list[Picture]) -> list[list[Stack]]:
    """Those of each picture. Residuals go under their fit, and a phase under its modulus."""
    found: list[list[Stack]] = []
    for before, picture in zip([None, *pictures], pictures, strict=False):
        panels: Stack = [
            (picture, k if picture.panels > 1 else None) for k in range(picture.panels)
        ]
        if before and (before.kind, picture.kind) == ("fit", "residuals"):
            for stack, panel in zip(found[-1], panels, strict=True):
                stack.append(panel)
        else:
            found.append([panels] if picture.kind == "polar" else [[panel] for panel in panels])
    return found


def _draw_stack(figure: Figure, cell: SubplotSpec, scene: Scene, stack: Stack) -> list[Mover]:
    shares = [3 if picture.kind == "fit" else 1 for picture, _ in stack]
    parts, movers = cell.subgridspec(len(stack), 1, height_ratios=shares), []
    for k, (picture, panel) in enumerate(stack):
        ax = figure.add_subplot(parts[k])
        movers += draw_on(ax, scene, picture, panel)
        if stack[k + 1 :]:
            ax.set_xlabel("")
            ax.tick_params(which="both", labelbottom=False)
            ax.xaxis.get_offset_text().set_visible(False)
    return movers
