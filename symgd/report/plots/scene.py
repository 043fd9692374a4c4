"""What a picture shows: the runs, and the ranges that the user set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist

from ...arrays import Floats
from ...diagnose.verdict import Verdict
from ...errors import InputError
from ...results import Derivation, FitResult, GroupFits, Result
from ...solve.path import Path
from .style import COLOURS, PATH, written

Interval = tuple[float, float]
_GROUPS = 9
_POINTS = 500  # of each part of a long path: its beginning, and two spreads over the rest


class Mover(NamedTuple):
    """An artist that an animation can wind back to any step."""

    artist: Artist
    show: Callable[[int], object]


@dataclass(frozen=True)
class Run:
    result: Any
    label: str = ""
    colour: str = PATH

    @cached_property
    def path(self) -> Path:
        """The steps worth drawing. Neighbours stay in pairs, so that a zigzag remains one."""
        path = self.result.history.path
        last = len(path.steps) - 1
        if last < 5 * _POINTS:
            return path
        spread = np.r_[np.geomspace(_POINTS, last, _POINTS), np.linspace(1, last, _POINTS)].round()
        return path.rows(np.unique(np.r_[:_POINTS, spread, spread - 1].astype(int)))

    @property
    def runs_away(self) -> bool:
        return self.result.verdict in (Verdict.DIVERGED, Verdict.UNBOUNDED)

    @property
    def best(self) -> int:
        """The place in the path where the run ended, or its lowest before it diverged."""
        if self.result.verdict is not Verdict.DIVERGED:
            return -1
        return int(np.nan_to_num(self.result.compiled.sign * self.path.costs, nan=np.inf).argmin())

    def reached(self, step: int) -> int:
        """How many points of the path lie at or before this step."""
        return max(1, int(np.searchsorted(self.path.steps, step, "right")))

    @property
    def outcome(self) -> str:
        steps, verdict = self.result.steps, self.result.verdict
        return f"{verdict} after {steps:,} step{'s' * (steps != 1)}"


@dataclass
class Scene:
    result: Any
    ranges: dict[str, Interval] = field(default_factory=dict)  # NaN for an end left open
    is_animated: bool = False
    is_compact: bool = False  # whether a small file matters more than zooming in
    limits: list[Interval] | None = None  # of each variable, where no path sets them
    _kept: dict[Callable[[Scene], Any], Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.result, Derivation):
            raise InputError(
                "A derivation has no picture. Use minimize, maximize or fit to get a run to draw."
            )

    @cached_property
    def runs(self) -> list[Run]:
        result = self.result
        if not isinstance(result, Mapping):
            return [Run(result)]
        keys = _chosen_groups(result) if self.is_grouped else list(result)
        prefix = {"method": ""}.get(self.result.label, f"{self.result.label} = ")
        return [
            Run(result[key], prefix + key_text(key), COLOURS[k % len(COLOURS)])
            for k, key in enumerate(keys)
        ]

    def some(self, panel: int | None) -> list[Run]:
        """The run that has this panel to itself, or all of them."""
        return self.runs if panel is None else [self.runs[panel]]

    def once(self, work: Callable[[Scene], Any]) -> Any:
        """What all the panels of a picture share."""
        if work not in self._kept:
            self._kept[work] = work(self)
        return self._kept[work]

    @property
    def first(self) -> Any:
        return self.runs[0].result

    @property
    def is_grouped(self) -> bool:
        return isinstance(self.result, GroupFits)

    @property
    def is_fit(self) -> bool:
        return isinstance(self.first, FitResult)

    @property
    def labels(self) -> list[str]:
        return self.first.compiled.layout.labels

    @property
    def cost_name(self) -> str:
        return "cost" if self.is_fit else written(self.first.problem.written.goal, 34, "cost")

    @property
    def title(self) -> str:
        problem = self.first.problem
        lines = [*problem.written.equations, *problem.written.observed]
        # The line of a measured state says nothing.
        lines = [line for line in lines if len({*line.args}) != 1 or not problem.model] or lines
        whole = "; ".join(written(line, 64) for line in lines)
        text = f"{problem.verb.capitalize()}  {whole[:63] + '…' if whole[64:] else whole}"
        text = text.replace("`", "")
        if self.is_grouped and len(self.runs) < len(self.result):
            text += f"  ({len(self.runs)} of {len(self.result):,} groups)"
        return text

    def within(self, name: str, chosen: Interval | Floats) -> Interval:
        """The user's range for this axis, with the chosen one wherever it is left open."""
        low, high = self.ranges.get(name, (np.nan, np.nan))
        width = np.nanmax([chosen[1] - chosen[0], abs(low) / 1e6, abs(high) / 1e6])
        if np.isnan(low):
            low = high - width if chosen[0] >= high else chosen[0]
        if np.isnan(high):
            high = low + width if chosen[1] <= low else chosen[1]
        return float(low), float(high)


def key_text(key: Any) -> str:
    return f"{key:.10g}" if isinstance(key, float) else str(key)[:40]


def _chosen_groups(fits: Mapping[Any, Result]) -> list[Any]:
    """Groups from first to last, after a few of those that failed."""
    keys = list(fits)
    if len(keys) <= _GROUPS:
        return keys
    failed = [k for k, key in enumerate(keys) if not fits[key].success][: _GROUPS // 3]
    others = np.delete(np.arange(len(keys)), failed)
    spread = others[np.linspace(0, len(others) - 1, _GROUPS - len(failed)).round().astype(int)]
    return [keys[k] for k in sorted([*failed, *spread])]
