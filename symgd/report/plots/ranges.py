"""Read the ranges that a user sets, and choose the others."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...arrays import Floats
from ...data import as_numbers
from ...diagnose.verdict import Verdict
from ...errors import InputError, did_you_mean
from .scene import Interval, Run, Scene

LARGEST = 1e150  # Matplotlib's own arithmetic overflows well before a float does
_MINIMA = 12


def read_ranges(
    given: Any, variables: list[str], axes: list[str], epochs: Mapping[str, Any]
) -> dict[str, Interval]:
    """`variables` are those of the first picture, and `axes` all names that may have a range."""
    if not isinstance(given, Mapping):
        if len(variables) != 1:
            raise InputError(
                "The range does not say which axis it is for. "
                f"Name one of {', '.join(axes)}, as in {{{axes[0]!r}: (0, 5)}} or {axes[0]}=0..5."
            )
        given = {variables[0]: given}
    for name in (name for name in given if name not in axes):
        raise InputError(
            f"The range names {name}, which is no axis of this picture."
            f"{did_you_mean(str(name), axes)} Choose from {', '.join(axes)}, or another kind."
        )
    return {name: _interval(name, ends, epochs.get(name)) for name, ends in given.items()}


def _interval(name: str, ends: Any, epoch: Any) -> Interval:
    try:
        low, high = (
            np.nan if end is None else float(as_numbers(name, [end], epoch)[0])
            for end in (() if isinstance(ends, str) else ends)
        )
    except TypeError, ValueError:
        raise InputError(
            f"The range of {name} is {ends!r}. Give two ends, such as (-5, 5)."
        ) from None
    low, high = (np.nan if np.isinf(end) else end for end in (low, high))
    if high - low <= 1e-14 * max(abs(low), abs(high)) or abs(low) > LARGEST or abs(high) > LARGEST:
        raise InputError(
            f"The range of {name} runs from {low:g} to {high:g}. "
            f"Give a lower end and then a higher one, both below {LARGEST:g} in size."
        )
    return low, high


def drawable(values: Floats) -> Floats:
    return np.where(abs(values) <= LARGEST, values, np.nan)


def padded(values: Floats, share: float = 0.06) -> Interval:
    """Limits around these values, which are never equal."""
    values = values[abs(values) <= LARGEST]
    low, high = (values.min(), values.max()) if values.size else (0.0, 0.0)
    margin = share * (high - low) if high - low > 1e-13 * abs(high) else abs(high) / 10 or 1.0
    return low - margin, high + margin


def bulk(values: Floats) -> Floats:
    """The values without the few that a pole sends far beyond the rest."""
    values = values[abs(values) < LARGEST]
    if not values.size:
        return values
    low, high = np.quantile(values, [0.05, 0.95])
    room = 2 * (high - low) or np.inf
    return values[(values >= low - room) & (values <= high + room)]


def is_log_spaced(values: Floats) -> bool:
    """Whether a linear axis would crowd half of these values into its first tenth."""
    if len(values) < 4 or not values.min() > 0:
        return False
    return bool(values.max() >= 100 * values.min() and np.median(values) <= 0.11 * values.max())


def telling(run: Run) -> int:
    """How many points to keep in view. A runaway is shown leaving, not where it got to."""
    points = run.path.points
    if not run.runs_away or len(points) < 3:
        return len(points)
    away = abs(points - points[0]).max(axis=1)
    gone = ~(away <= 4 * max(away[1], abs(points[0]).max()))
    return max(2, int(gone.argmax())) if gone.any() else len(points)


def window(scene: Scene) -> list[Interval]:
    """For each parameter, limits that hold the paths, the optima, and the bounds near them."""
    if scene.limits is not None:
        return scene.limits
    first, box = scene.first, scene.first.compiled.box
    calm = [run for run in scene.runs if not run.runs_away]
    paths = [run.path.points[: telling(run)] for run in scene.runs]
    if calm:  # beside runs that settle, a runaway has its first steps in view only if they are near
        room = 3 * np.ptp(np.vstack([run.path.points for run in calm]), axis=0).max()
        paths = [
            path[:3][abs(path[:3] - path[0]).max(axis=1) <= room] if run.runs_away else path
            for run, path in zip(scene.runs, paths, strict=True)
        ]
    for run, path in zip(scene.runs, list(paths), strict=True):
        if run.result.verdict is Verdict.DIVERGED:  # it overshoots a valley, so show both sides
            paths.append(2 * run.path.points[run.best] - path)
    minima = [point for point, _ in first.minima_met[:_MINIMA]]
    points = np.vstack([*paths, *minima])
    points = points[(abs(points) < LARGEST / 10).all(axis=1)]
    points = points if len(points) else np.zeros((1, len(box.low)))
    low, high = points.min(axis=0), points.max(axis=0)
    span, size = high - low, np.maximum(abs(low), abs(high))
    usual = _usual_width(scene, size)
    # A search hands over a point that is already good, so its path says nothing of the scale.
    outcome = first.outcome
    searched = outcome.is_search_spared or (outcome.descents > 0 and outcome.abandoned is None)
    is_blind = (span <= 1e-9 * size) | (searched and len(minima) < 2)
    span = np.where(is_blind, np.maximum(span, usual), span)
    # An optimum looks like one only if the far side of its valley is in view.
    ends = np.clip([run.path.points[run.best] for run in scene.runs], low, high)
    low = np.minimum(low - 0.12 * span, ends.min(axis=0) - 0.4 * span)
    high = np.maximum(high + 0.12 * span, ends.max(axis=0) + 0.4 * span)
    # A fixed rate treats all parameters as if they had one unit, and so does its picture.
    width, alike = high - low, 60 if first.plan.rate else 1 if scene.is_fit else 5
    if width.max() < alike * width.min():
        low, high = low - (width.max() - width) / 2, high + (width.max() - width) / 2
    # Bounds nearby are shown, and so is all of a box that was searched.
    room = box.high - box.low
    reach = (high - low) / 4 + np.where((room < LARGEST) & (searched and not scene.is_fit), room, 0)
    at_low, at_high = box.low >= low - reach, box.high <= high + reach
    low, high = np.where(at_low, box.low, low), np.where(at_high, box.high, high)
    margin = 0.07 * np.where(high > low, high - low, usual)
    limits = np.column_stack([low - margin * at_low, high + margin * at_high])
    return [scene.within(name, pair) for name, pair in zip(scene.labels, limits, strict=True)]


def _usual_width(scene: Scene, size: Floats) -> Floats:
    """How much to show around a point when no path gives a scale."""
    if not scene.is_fit:
        return 3 * np.maximum(size, 1.0)
    errors = scene.first.errors if scene.first.reports_errors else 0 * size
    return np.where(errors > 1e-9 * size, 12 * errors, np.where(size > 0, 2 * size, 2.0))


def broken(values: Floats, height: float) -> Floats:
    """A curve's values, with a gap at each pole or jump in place of an upright line."""
    values = drawable(values)
    rises = np.diff(values, prepend=values[0], append=values[-1])
    before, rise, after = rises[:-2], rises[1:-1], rises[2:]
    beside = np.maximum(abs(before), abs(after))
    is_pole = (rise * before < 0) & (rise * after < 0) & (abs(rise) > beside)
    gaps = (is_pole | (abs(rise) > 30 * beside)) & (abs(rise) > height / 50)
    return np.where(np.r_[False, gaps], np.nan, values)
