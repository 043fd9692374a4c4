"""The critical points, marked on the curve or the contours of the formula."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np
import sympy as sp
from matplotlib.axes import Axes
from sympy import Expr

from ...analysis.entries import Family, families_of
from ...arrays import Floats
from ...compile.compiled import Compiled
from ...compile.kernel import value_of
from ...errors import InputError
from ...results import CriticalPoints
from ...run.preparing import recompiled
from ...solve.objective import Order
from ...symbolic.convert import from_sympy
from ...symbolic.problem import Problem
from .descent import draw_landscape
from .ranges import LARGEST
from .scene import Interval, Mover, Run, Scene
from .style import COLOURS, GREY, INK, PATH, as_typed, legend, marks, written

_STYLES = {
    "minimum": ("v", COLOURS[1]),
    "maximum": ("^", PATH),
    "saddle": ("X", COLOURS[2]),
    "undecided": ("o", GREY),
}
_LABELLED = 12  # points, up to which each has its coordinates beside it
_TURNS = 40  # of a periodic family, on each side of 0
_SAMPLES = 400


@dataclass(frozen=True)
class Ground:
    """What a landscape needs of a run."""

    problem: Problem
    compiled: Compiled

    @cached_property
    def families(self) -> list[Family]:
        return families_of(self.compiled)

    def costs(self, points: Floats) -> Floats:
        return self.compiled.nlp.objective(points, Order.COST).cost


def why_no_picture(result: CriticalPoints) -> str | None:
    problem = result.problem
    if constants := [name for name in problem.fixed if name not in result.options.fixed]:
        return f"A picture needs a value for {constants[0]}. Give it one with fixed."
    if problem.parameters[2:]:
        count = len(problem.parameters)
        return f"The picture needs 1 or 2 variables, and there are {count}. Hold some with fixed."
    return None


class CriticalScene(Scene):
    def __post_init__(self) -> None:
        if reason := why_no_picture(self.result):
            raise InputError(reason)

    @cached_property
    def runs(self) -> list[Run]:
        return []

    @cached_property
    def first(self) -> Ground:
        problem = self.result.problem
        return Ground(problem, recompiled(problem, self.result.options, None))

    @property
    def title(self) -> str:
        return f"Critical points of  {written(self.first.problem.written.goal, 64)}".replace(
            "`", ""
        )


def draw_critical(ax: Axes, scene: Scene, panel: int | None) -> list[Mover]:
    result = scene.result
    singles = [*result.points, *result.singular, *result.boundary]
    near = np.vstack([_places(scene, singles), *(_outline(scene, f) for f in _families(result))])
    scene.limits = _window(scene, near)
    draw_landscape(ax, scene, True, scene.first.costs(near) if len(near) else None)
    for kind, (marker, colour) in _STYLES.items():
        label = "inflection" if kind == "saddle" and not scene.labels[1:] else kind
        own = [family for family in result.families if family.kind == kind]
        places = [_places(scene, [point for point in result.points if point.kind == kind])]
        places += [_members(scene, family, _TURNS) for family in own if not family.free]
        _mark(ax, scene, np.vstack(places), marker, 8, f"{label} ", color=colour, mec="white")
        for family in (family for family in own if family.free):
            _draw_curves(ax, scene, family, color=colour, label=f"{label}, all along ")
    hollow = {"color": INK, "mfc": "white", "mew": 1.1}
    _mark(ax, scene, _places(scene, result.singular), "D", 5, "other candidate ", **hollow)
    _mark(ax, scene, _places(scene, result.boundary), "s", 4, "on the boundary ", **hollow)
    ring = {"mfc": "none", "mew": 1.3}
    for name, kind in (("highest", "maximum"), ("lowest", "minimum")):
        places = _places(scene, getattr(result, name))
        _mark(ax, scene, places, "o", 15, f"{name} of all ", color=_STYLES[kind][1], **ring)
    if not any(family.integers for family in result.families):
        _label(
            ax,
            scene,
            np.unique(_places(scene, [*result.points, *result.highest, *result.lowest]), axis=0),
        )
    legend(ax, 99 if not scene.labels[1:] else 0)
    return []


def _families(result: CriticalPoints) -> list[Any]:
    return [*result.families, *(each for each in result.singular if hasattr(each, "place"))]


def _places(scene: Scene, points: list[Any]) -> Floats:
    rows = [list(point.params.values()) for point in points if hasattr(point, "params")]
    places = np.reshape(rows, (-1, len(scene.labels)))
    return places[(abs(places) < LARGEST / 10).all(axis=1)]


def _evaluated(exprs: list[Expr], values: dict[Expr, Any]) -> list[Any]:
    shape = np.broadcast_shapes(*map(np.shape, values.values()))
    return [np.broadcast_to(value_of(from_sympy(expr), values), shape) for expr in exprs]


def _where(family: Any, values: dict[Expr, Any]) -> Floats:
    """Its points for these values of its symbols, and NaN where its inequalities fail."""
    strict = [condition for condition in family.conditions if not isinstance(condition, sp.Eq)]
    places = np.stack(_evaluated(list(family.place.values()), values), axis=-1).astype(float)
    for holds in _evaluated(strict, values):
        places[~holds.astype(bool)] = np.nan
    return places


def _turns(family: Any, reach: int) -> Iterator[dict[Expr, Any]]:
    """Values of its whole numbers, around the first that its conditions allow."""
    ends = {
        c.lhs: int(c.rhs)
        for c in family.conditions
        if c.lhs in family.integers and c.rhs.is_Integer
    }
    ranges = [np.arange(-reach, reach + 1.0) + ends.get(k, 0) for k in family.integers]
    for values in islice(product(*ranges), 200):
        yield dict(zip(family.integers, values, strict=True))


def _members(scene: Scene, family: Any, reach: int) -> Floats:
    middle = next(_turns(family, 0))
    grids = np.meshgrid(*(k + np.arange(-reach, reach + 1.0) for k in middle.values()))
    places = _where(family, dict(zip(middle, map(np.ravel, grids), strict=True)))
    return places[np.isfinite(places).all(axis=1)]


def _outline(scene: Scene, family: Any) -> Floats:
    """Some of its points near the origin, which show its scale."""
    if not family.free:
        return _members(scene, family, 1)
    if len(family.free) < 2 or not isinstance(
        family.conditions[0] if family.conditions else 0, sp.Eq
    ):
        return np.zeros((0, len(scene.labels)))
    radii, angles = np.meshgrid(np.geomspace(1e-3, 1e4, 500), np.arange(16) * np.pi / 8)
    x, y = radii * np.cos(angles), radii * np.sin(angles)
    values = dict(zip(family.free, (x, y), strict=True)) | next(_turns(family, 0))
    gap = np.subtract(*_evaluated(list(family.conditions[0].args), values))
    crosses = gap[:, 1:] * gap[:, :-1] < 0
    first = crosses & (crosses.cumsum(axis=1) == 1)
    places = np.column_stack([x[:, 1:][first], y[:, 1:][first]])
    sizes = np.hypot(*places.T)
    return places[sizes <= 4 * sizes.min(initial=np.inf)]


def _window(scene: Scene, places: Floats) -> list[Interval]:
    """Around all the points, and the bounds that are near them."""
    box = scene.first.compiled.box
    places = places if len(places) else box.clip(np.zeros((1, len(box.low))))
    low, high = places.min(axis=0), places.max(axis=0)
    span, size = high - low, np.maximum(abs(low), abs(high))
    alone = np.where(size > 0, 2 * size, span.max() or 4.0)
    room = 0.45 * np.where(
        span > 1e-9 * size, np.maximum(span, min(span.max(), 3 * span.min())), alone
    )
    if scene.result.infinite and not any(family.free for family in scene.result.families):
        room /= 10 if scene.result.families else 30  # more points lie beyond
    low, high = low - room, high + room
    is_boxed = box.high - box.low < LARGEST
    at_low, at_high = is_boxed | (box.low > low - room), is_boxed | (box.high < high + room)
    low, high = np.where(at_low, box.low, low), np.where(at_high, box.high, high)
    margin = 0.07 * (high - low)
    limits = np.column_stack([low - margin * at_low, high + margin * at_high])
    return [scene.within(name, pair) for name, pair in zip(scene.labels, limits, strict=True)]


def _shown(scene: Scene, places: Floats) -> Floats:
    """Those in view, and on a curve with their heights."""
    low, high = np.transpose(scene.limits)
    places = places[((places >= low) & (places <= high)).all(axis=1)]
    if scene.labels[1:] or not len(places):
        return places
    return np.column_stack([places, scene.first.costs(places)])


def _mark(
    ax: Axes, scene: Scene, places: Floats, marker: str, size: float, label: str, **style: Any
) -> None:
    if len(shown := _shown(scene, places)):
        marks(ax, shown.T, marker, size, label=label, zorder=5, **style)


def _draw_curves(ax: Axes, scene: Scene, family: Any, **style: Any) -> None:
    assert scene.limits is not None
    spans = dict(zip(map(sp.Symbol, scene.labels), scene.limits, strict=True))
    axes = [np.linspace(*spans[x], _SAMPLES) for x in family.free]
    style |= {"linewidth": 2.4, "zorder": 4}
    for turns in _turns(family, _TURNS // 2):
        values = dict(zip(family.free, np.meshgrid(*axes), strict=True)) | turns
        places = _where(family, values)
        if not family.free[1:]:
            heights = [] if scene.labels[1:] else [scene.first.costs(places)]
            ax.plot(*places.T, *heights, **style)
        elif family.conditions and isinstance(equation := family.conditions[0], sp.Eq):
            gap = np.subtract(*_evaluated(list(equation.args), values)) + 0 * places[..., 0]
            if (gap > 0).any() and (gap < 0).any():
                edge = ax.contour(*axes, gap, [0])
                for part in edge.allsegs[0]:
                    ax.plot(*part.T, **style)
                edge.remove()


def _label(ax: Axes, scene: Scene, places: Floats) -> None:
    if len(shown := _shown(scene, places)) > _LABELLED:
        return
    for point in shown:
        text = (
            "("
            + ", ".join(f"{float(f'{value:.4g}') + 0.0:g}" for value in point).replace("-", "−")
            + ")"
        )
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.7, "linewidth": 0}
        place: dict[str, Any] = {"xytext": (0, 10), "textcoords": "offset points", "ha": "center"}
        as_typed(ax.annotate(text, tuple(point), fontsize=7.5, bbox=box, zorder=6, **place))
