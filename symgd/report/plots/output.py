"""Where pictures go: onto axes, into a file, or into the HTML report."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from threading import RLock
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import InputError
from ...results import CriticalPoints
from . import SUFFIXES
from .animation import gif_of
from .critical import CriticalScene, why_no_picture
from .page import compose, draw_on
from .pictures import choose
from .scene import Scene

# Without dates and addresses, which would make equal pictures differ.
_METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(["Creator", "Date", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}
_PAIRS = [("fit", "residuals"), ("plane", "polar"), ("fit", "quantiles")]  # in one figure
_LOCK = RLock()


@contextmanager
def _drawing() -> Iterator[None]:
    """One thread at a time, as all figures share Matplotlib's parser for tick labels."""
    with _LOCK, np.errstate(all="ignore"):
        yield


def _scene(result: Any, **manner: Any) -> Scene:
    return (CriticalScene if isinstance(result, CriticalPoints) else Scene)(result, **manner)


@_drawing()
def plot(result: Any, ax: Axes | None, kind: str | None, ranges: Any) -> Axes:
    scene = _scene(result)
    if ax is None:
        from matplotlib import pyplot

        pictures = choose(scene, kind, ranges)
        compose(figure := pyplot.figure(), scene, pictures)
        figure.sca(figure.axes[0])
        return figure.axes[0]
    if not isinstance(ax, Axes):
        raise InputError(f"ax is {ax!r}. Give one Matplotlib axes, or pick a picture with kind.")
    draw_on(ax, scene, choose(scene, kind, ranges, most=1)[0])
    return ax


@_drawing()
def picture_bytes(result: Any, suffix: str, kind: str | None, ranges: Any) -> bytes:
    suffix = suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(
            f"A picture cannot be saved as {suffix!r}. End its name in {', '.join(SUFFIXES)}."
        )
    scene, figure = _scene(result, is_animated=suffix == ".gif"), Figure(dpi=90)
    if scene.is_animated and scene.is_grouped:
        raise InputError("A GIF plays one run, and each group has its own. Save it as .png.")
    if scene.is_animated and isinstance(scene, CriticalScene):
        raise InputError(
            "A GIF plays the steps of a run, and critical takes none. Save it as .png."
        )
    movers = compose(figure, scene, choose(scene, kind, ranges))
    if not scene.is_animated:
        return _saved(figure, suffix[1:], 200)
    if not movers:
        raise InputError(
            f"A GIF plays the steps of a run, and this {kind} picture shows none. "
            "Choose the kind convergence, or save it as .png."
        )
    return gif_of(figure, movers, max(run.result.steps for run in scene.runs))


@_drawing()
def figures(result: Any) -> list[tuple[str, str]]:
    if isinstance(result, CriticalPoints) and why_no_picture(result):
        return []
    scene, found = _scene(result, is_compact=True), []
    pictures = choose(scene, None, None)
    while pictures:
        together = 2 if tuple(p.kind for p in pictures[:2]) in _PAIRS else 1
        shown, pictures = pictures[:together], pictures[together:]
        compose(figure := Figure(), scene, shown, titled=False)
        svg = _saved(figure, "svg", 130).decode()
        found.append((" ".join(p.caption for p in shown), svg[svg.index("<svg") :]))
    return found


def _saved(figure: Figure, form: str, dpi: int) -> bytes:
    file = BytesIO()
    figure.savefig(file, format=form, dpi=dpi, metadata=_METADATA.get(form))
    return file.getvalue()
