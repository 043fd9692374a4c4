"""What the solvers ask of a cost. Every array has a leading batch axis."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..arrays import Floats, Indices, Mask
from .constraints import Linearization
from .curvature import Curvature, Factor
from .linalg import dot
from .tolerances import EPS, STEEPEST


class Order(IntEnum):
    """How much to work out at a point."""

    COST = 0
    GRADIENT = 1
    GAUSS_NEWTON = 2  # curvature from first derivatives alone; only fits have it
    HESSIAN = 3


@dataclass(slots=True)
class Evaluation:
    """The cost around a batch of points. Parts above the order asked for are None."""

    point: Floats
    cost: Floats
    gradient: Floats = None
    noise: Floats = None  # how far rounding may have moved the cost
    curvature: Curvature = None  # type: ignore[assignment]
    constraints: Linearization = None  # type: ignore[assignment]
    step_length: Floats = None  # the α of the step that led here, if the method has one

    def _parts(self) -> tuple[Any, ...]:
        own = self.point, self.cost, self.gradient, self.noise, self.curvature, self.constraints
        return *own, self.step_length

    def __getitem__(self, rows: Any) -> Evaluation:
        return Evaluation(*(None if part is None else part[rows] for part in self._parts()))  # type: ignore[arg-type]

    def __setitem__(self, rows: Any, other: Evaluation) -> None:
        for mine, theirs in zip(self._parts(), other._parts(), strict=True):
            if mine is not None:
                mine[rows] = np.nan if theirs is None else theirs

    def copy(self) -> Evaluation:
        return self[np.arange(len(self.cost))]


class Model(NamedTuple):
    """The quadratic model of the cost or, under constraints, of the Lagrangian."""

    here: Evaluation
    scale: Floats  # infinite for a variable that a bound holds
    values: Floats  # the scaled curvature's eigenvalues, in rising order
    directions: Floats  # its eigenvectors, as rows in the variables' own units
    step: Floats  # Newton's
    reduction: Floats  # that it predicts
    multipliers: Floats | None = None
    weakly_active: Mask | None = None  # each bound, then each constraint, touched with no force


def clamp_nonfinite(here: Evaluation) -> Evaluation:
    """Finite stand-ins for the derivatives, so that a step can leave a point such as sqrt's 0."""
    if here.gradient is None:
        return here
    curvature = here.curvature
    total = here.gradient.sum() + here.noise.sum() + (curvature.data.sum() if curvature else 0.0)
    if not math.isfinite(total):
        here.gradient = np.nan_to_num(here.gradient, nan=0.0, posinf=STEEPEST, neginf=-STEEPEST)
        here.noise = np.where(np.isfinite(here.noise), here.noise, EPS * abs(here.cost))
        here.curvature = curvature and curvature.finite()
    if curvature and not isinstance(curvature, Factor):  # a fit's factor has counted this
        stiffness = abs(here.curvature.diagonal())
        here.noise = here.noise + dot(stiffness, (2 * EPS * here.point) ** 2)
    return here


class Objective(Protocol):
    def __call__(self, points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        """`groups` says which of several data sets each point belongs to."""


def faults_of(objective: Objective, points: Floats, order: Order) -> tuple[Evaluation, set[str]]:
    """An evaluation, and what went wrong in floating point on the way, in NumPy's words."""
    faults: set[str] = set()
    with np.errstate(all="call", call=lambda kind, _: faults.add(kind)):
        return objective(points, order), faults


@dataclass(frozen=True)
class Box:
    """Bounds, for all members of a batch alike or with a row for each."""

    low: Floats
    high: Floats
    bounded: bool = True

    @classmethod
    def of(cls, low: Floats, high: Floats) -> Box:
        return cls(low, high, bool(np.isfinite(low).any() or np.isfinite(high).any()))

    def __getitem__(self, rows: Any) -> Box:
        return Box(self.low[rows], self.high[rows]) if self.low.ndim > 1 else self

    def clip(self, points: Floats) -> Floats:
        return np.minimum(np.maximum(points, self.low), self.high) if self.bounded else points

    def holding(self, points: Floats, held: Mask) -> Box:
        """With some variables fixed where they are in each point."""
        return Box(np.where(held, points, self.low), np.where(held, points, self.high))

    def touches(self, points: Floats) -> Floats:
        return (points <= self.low) | (points >= self.high)

    def blocks(self, points: Floats, direction: Floats) -> Floats:
        """Where a move along the direction would leave the box at once."""
        at_low, at_high = points <= self.low, points >= self.high
        return at_low & (at_high | (direction < 0)) | at_high & (direction > 0)

    def room(self, points: Floats, direction: Floats) -> Floats:
        """How far each variable can move that way."""
        return np.where(direction < 0, points - self.low, self.high - points)

    def projected_gradient(self, here: Evaluation) -> Floats:
        """The gradient, less its parts that only press against a bound."""
        if not self.bounded:
            return here.gradient
        return np.where(self.blocks(here.point, -here.gradient), 0.0, here.gradient)

    def size(self, points: Floats) -> Floats:
        """A first guess at each variable's scale, in its own units."""
        size = abs(points)
        if size.all():
            return size
        width = self.high - self.low
        return np.where(size > 0, size, np.where(np.isfinite(width) & (width > 0), width, 1.0))
