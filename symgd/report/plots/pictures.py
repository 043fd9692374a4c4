"""Which pictures a result has, and which of them it shows unasked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from ...errors import InputError, did_you_mean
from . import KINDS
from .arrays import arrays_of, draw_solution
from .critical import CriticalScene, draw_critical
from .descent import draw_descent
from .fits import draw_fit, draw_residuals, fit_axes, input_of
from .groups import draw_estimates
from .ranges import read_ranges
from .scene import Mover, Scene
from .steps import draw_convergence, draw_parameters, parameter_sets

_SIDE_BY_SIDE = 6  # runs, beyond which they share one panel


@dataclass(frozen=True)
class Picture:
    kind: str
    draw: Callable[[Axes, Scene, int | None], list[Mover]]  # one panel, or for None all in one
    caption: str
    variables: list[str]  # what it is drawn against
    heights: tuple[str, ...] = ()  # further axes that take a range
    panels: int = 1


def available(scene: Scene) -> dict[str, Picture]:
    """Every picture that the result has, the most telling first."""
    if isinstance(scene, CriticalScene):
        heights = ("cost",) * (len(scene.labels) == 1)
        picture = Picture("critical", draw_critical, "The critical points.", scene.labels, heights)
        return {picture.kind: picture}
    pictures, runs, size = [], len(scene.runs), len(scene.first.point)
    if scene.is_fit:
        across, left = fit_axes(scene)
        caption = "The data and the fitted model."
        if across == "predicted" and not input_of(scene):
            caption = "The observed values against those that the model predicts."
        panels = runs if scene.is_grouped else 1
        pictures += [
            Picture("fit", draw_fit, caption, [across], (left,), panels),
            Picture("residuals", draw_residuals, "The residuals.", [across], ("residual",)),
        ]
    if scene.is_grouped:
        caption = "Each parameter by group."
        pictures.append(Picture("parameters", draw_estimates, caption, [], (), min(size, 9)))
        return {picture.kind: picture for picture in pictures}
    if size <= 2:
        caption = ("Each step along the curve.", "The path over the contours of the cost.")[
            size - 1
        ]
        heights, panels = ("cost",) * (size == 1), runs if runs <= _SIDE_BY_SIDE else 1
        pictures.append(Picture("descent", draw_descent, caption, scene.labels, heights, panels))
    if arrays := arrays_of(scene):
        caption, names = "Each array at the final point.", [span.name for span in arrays]
        heights = (*names, *["value"] * bool(names[1:]))
        pictures.append(Picture("solution", draw_solution, caption, ["index"], heights, len(names)))
    panels, caption = len(parameter_sets(scene)), "The cost and the size of the gradient by step."
    pictures += [
        Picture("parameters", draw_parameters, "Each parameter by step.", ["step"], (), panels),
        Picture("convergence", draw_convergence, caption, ["step"], (), 2),
    ]
    return {picture.kind: picture for picture in pictures}


def usual(scene: Scene, pictures: dict[str, Picture]) -> list[str]:
    if isinstance(scene, CriticalScene):
        return list(pictures)
    if scene.is_grouped:
        return ["fit", "parameters"]
    path = "descent" if "descent" in pictures else "parameters"
    if not scene.is_fit:
        has_answer = "solution" in pictures and not all(run.runs_away for run in scene.runs)
        return ["solution" if has_answer and path != "descent" else path, "convergence"]
    # Whoever names a method wants to watch it work; for the others it is the fit that matters.
    watched = [path] * (path == "descent") + ["convergence"]
    if scene.is_animated and not input_of(scene):
        return [path, "convergence"]
    if scene.runs[1:]:
        return [*watched[:-1], "fit", "convergence"]
    if scene.is_animated:
        return ["fit", *watched]
    return ["fit", "residuals", *(watched if scene.first.method != "auto" else [])]


def choose(scene: Scene, kind: str | None, ranges: Any, most: int | None = None) -> list[Picture]:
    """The pictures to draw. The ranges are checked against them, and set on the scene."""
    pictures = available(scene)
    if kind is not None and kind not in list(pictures):
        raise InputError(f"{_why_not(scene, kind)} Choose {', '.join(pictures)}.")
    chosen = [pictures[name] for name in ([kind] if kind else usual(scene, pictures))][:most]
    if ranges is not None and not (isinstance(ranges, dict) and not ranges):
        axes = [name for picture in chosen for name in (*picture.variables, *picture.heights)]
        if not axes:
            raise InputError("The picture of parameters by group takes no range. Drop it.")
        epochs = scene.first.compiled.dataset.epochs if scene.is_fit else {}
        scene.ranges = read_ranges(ranges, chosen[0].variables, list(dict.fromkeys(axes)), epochs)
    return chosen


def _why_not(scene: Scene, kind: str) -> str:
    if isinstance(scene, CriticalScene):
        return "Critical points have one picture."
    if kind not in KINDS:
        return f"There is no kind of picture {kind!r}.{did_you_mean(str(kind), KINDS)}"
    if scene.is_grouped:
        return f"The {kind} picture shows a single run, and here each group has its own."
    if kind == "descent":
        size = len(scene.first.point)
        return f"The descent picture needs 1 or 2 parameters, and there are {size:,}."
    if kind == "solution":
        return "The solution picture draws vectors and matrices, and there are none."
    return f"The {kind} picture needs data, and this is not a fit."
