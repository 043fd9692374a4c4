"""Which pictures a result has, and which of them it shows unasked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from ...errors import InputError, did_you_mean
from . import KINDS
from .arrays import arrays_of, draw_solution
from .complex_values import complex_lines, draw_plane, draw_polar, plane_axes
from .critical import CriticalScene, draw_critical
from .descent import draw_descent
from .distributions import draw_quantiles, is_drawn_whole
from .fits import draw_fit, draw_residuals
from .groups import draw_estimates
from .ranges import read_ranges
from .scene import Mover, Scene
from .series import views
from .states import draw_states, hidden_states
from .steps import draw_convergence, draw_parameters, parameter_sets

_SIDE_BY_SIDE = 6  # runs, beyond which they share one panel
_NEEDS = {
    "states": "a state of a differential equation that is not measured",
    "quantiles": "a distribution",
    "plane": "a complex line",
    "polar": "a complex line with one input",
}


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
    pictures, runs, size = list[Picture](), len(scene.runs), len(scene.first.point)
    pictures += _of_data(scene) if scene.is_fit else []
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


def _of_data(scene: Scene) -> Iterator[Picture]:
    each = scene.once(views)
    first, outputs = each[0], len(each)
    across, heights = list(dict.fromkeys(v.across for v in each)), tuple(v.height for v in each)
    panels = len(scene.runs) if scene.is_grouped and outputs == 1 else outputs
    if is_drawn_whole(first):
        caption = "The data and the fitted distribution."
        yield Picture("fit", draw_fit, caption, [*heights], ("density",), panels)
    else:
        caption = "The data and the fitted model."
        if first.model.inputs and not first.input:
            caption = "The observed values against those that the model predicts."
        yield Picture("fit", draw_fit, caption, across, heights, panels)
    yield Picture("residuals", draw_residuals, "The residuals.", across, ("residual",), outputs)
    if first.model.distribution:
        caption = "The ordered data against the quantiles that the model expects."
        yield Picture("quantiles", draw_quantiles, caption, ["quantile"], (), outputs)
    if hidden := scene.once(hidden_states):
        caption = "The states that are not measured."
        yield Picture("states", draw_states, caption, across[:1], ("state",), len(hidden))
    if lines := complex_lines(scene):
        caption, parts = "The data and the model in the complex plane.", plane_axes(scene, lines[0])
        yield Picture("plane", draw_plane, caption, parts, (), len(lines))
        if name := lines[0].input:
            caption = "The modulus and the phase."
            yield Picture("polar", draw_polar, caption, [name], ("modulus", "phase"), 2)


def _of_answer(scene: Scene, pictures: dict[str, Picture]) -> list[str]:
    """What shows how well a single fit fits."""
    kinds = ["fit", "residuals", "quantiles", "states"]
    if is_drawn_whole(scene.once(views)[0]):
        kinds.remove("residuals")
    return [kind for kind in ("plane", "polar", *kinds) if kind in pictures]


def usual(scene: Scene, pictures: dict[str, Picture]) -> list[str]:
    if isinstance(scene, CriticalScene):
        return list(pictures)
    if scene.is_grouped:
        return ["plane"] * ("plane" in pictures) + ["fit", "parameters"]
    path = "descent" if "descent" in pictures else "parameters"
    if not scene.is_fit:
        has_answer = "solution" in pictures and not all(run.runs_away for run in scene.runs)
        return ["solution" if has_answer and path != "descent" else path, "convergence"]
    # Whoever names a method wants to watch it work; for the others it is the fit that matters.
    watched = [path] * (path == "descent") + ["convergence"]
    first = scene.once(views)[0]
    if scene.is_animated and not (first.input or is_drawn_whole(first)):
        return [path, "convergence"]
    if scene.runs[1:]:
        return [*watched[:-1], "fit", "convergence"]
    if scene.is_animated:
        return ["fit", *watched]
    return [*_of_answer(scene, pictures), *(watched if scene.first.method != "auto" else [])]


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
        # A bare range is of the input, also beside a picture of the complex plane.
        variables = chosen[chosen[0].kind == "plane" and len(chosen) > 1].variables
        scene.ranges = read_ranges(ranges, variables, list(dict.fromkeys(axes)), epochs)
    return chosen


def _why_not(scene: Scene, kind: str) -> str:
    if isinstance(scene, CriticalScene):
        return "Critical points have one picture."
    if kind not in KINDS:
        return f"There is no kind of picture {kind!r}.{did_you_mean(str(kind), KINDS)}"
    if scene.is_fit and kind in _NEEDS:
        return f"The {kind} picture needs {_NEEDS[kind]}, and this model has none."
    if scene.is_grouped:
        return f"The {kind} picture shows a single run, and here each group has its own."
    if kind == "descent":
        size = len(scene.first.point)
        return f"The descent picture needs 1 or 2 parameters, and there are {size:,}."
    if kind == "solution":
        return "The solution picture draws vectors and matrices, and there are none."
    return f"The {kind} picture needs data, and this is not a fit."
