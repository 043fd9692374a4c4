"""Play a run as a GIF."""

from io import BytesIO

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from .scene import Mover
from .style import INK

_FRAMES = 48


def gif_of(figure: Figure, movers: list[Mover], last: int) -> bytes:
    """What stands still is drawn once, and only the movers for each frame."""
    canvas = FigureCanvasAgg(figure)
    counter = figure.text(0.01, 0.985, " ", va="top", color=INK, fontsize=10)
    movers = [*movers, Mover(counter, lambda step: counter.set_text(f"step {step:,}"))]
    for mover in movers:
        mover.artist.set_animated(True)
    canvas.draw()
    still, frames = canvas.copy_from_bbox(figure.bbox), []
    for step in _steps(last):
        canvas.restore_region(still)
        for artist, show in movers:
            show(step)
            figure.draw_artist(artist)
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    first, *rest = frames
    pauses = [int(np.clip(5000 / len(frames), 100, 600))] * len(rest) + [2000]
    file = BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=pauses, loop=0)
    return file.getvalue()


def _steps(last: int) -> list[int]:
    """Every step at first, when most happens, and then ever longer strides."""
    if last < _FRAMES:
        return list(range(last + 1))
    strides = np.geomspace(1, last - _FRAMES + 3, _FRAMES - 1) - 1 + np.arange(_FRAMES - 1)
    return [*strides.round().astype(int).tolist(), last]
