"""The states of differential equations that nothing measures."""

import numpy as np
from matplotlib.axes import Axes
from sympy import Expr

from ...predictors.states import State
from ...symbolic.predictor import predicted_in
from .axes import scale, set_across
from .ranges import bulk
from .scene import Mover, Scene
from .series import series_of, views
from .style import COLOURS, legend, written

_MOST = 6


def hidden_states(scene: Scene) -> list[tuple[int, Expr, Expr]]:
    """For each, an output that is drawn against time, its label, and its value on a row."""
    measured = {view.model.prediction for view in scene.once(views)}
    for view in scene.once(views):
        for node in predicted_in([view.model.prediction]):
            state = node.predictor
            if (
                isinstance(state, State)
                and node.args[0] == state.system.time
                and view.input == state.system.time.name
            ):
                pairs = zip(state.system.labels, state.system.states, strict=True)
                each = ((label, state.filled(symbol, node.args)) for label, symbol in pairs)
                return [(view.output, *pair) for pair in each if pair[1] not in measured][:_MOST]
    return []


def draw_states(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    hidden = scene.once(hidden_states)
    hidden = hidden if panel is None else [hidden[panel]]
    each, heights = series_of(scene, output=hidden[0][0]), []
    across = set_across(ax, scene, each)
    for k, (_, label, state) in enumerate(hidden):
        for series in each:
            grid = across.of(series)
            values = series.values(state, grid)
            (line,) = ax.plot(grid + across.shift, values, linewidth=1.6, gid="state")
            line.set_color(COLOURS[k] if hidden[1:] else series.colour)
            line.set_label(f"{written(label, 30)} " * bool(hidden[1:]))
            heights.append(bulk(values) if series.run.runs_away else values)
    name = "state" if hidden[1:] else written(hidden[0][1], 30)
    ax.set(**scale("y", scene, "state", np.concatenate(heights)), ylabel=name)
    is_free = any(series.run.result.verdict == "not-unique" for series in each)
    ax.set_title("not measured" + ", and may not be unique" * is_free)
    legend(ax)
    return []
