"""The states of differential equations, their sensitivities and their inputs, as predictors.

The arguments of each are the time, the number of the run, and those of the system.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats
from ..symbolic.algebra import add, multiply
from ..symbolic.edges import edges_of
from ..symbolic.predictor import Compiler, Evaluate, Predicted, Predictor, predicted_in
from ..symbolic.tree import ONE, ZERO, At, Slope, leaves, rewrite, substitute
from .field import Field, field_of
from .integration import FINE, ROUGH, Accuracy, integrate
from .record import Record, Run
from .system import Component, System, sensitivities_of

RUN = sp.Symbol("`run")  # a hidden column: the number of each row's group
_REMEMBERED = 4096  # times, up to which a solution is kept for the next call
_MOST_SECOND = 500  # equations, up to which second derivatives are integrated
_DIFFERENCE = 1e-5  # the root of the error of a first derivative

type _Solve = Callable[[Floats, tuple[float, ...]], Floats]  # from times and the other arguments


@dataclass(frozen=True)
class State(Predictor):
    system: System
    record: Record | None  # None if the system needs nothing of the rows, or there are none
    component: Component
    accuracy: Accuracy = FINE
    rule = "sensitivity of a state"
    expense = 1000

    @property
    def tolerance(self) -> float:  # type: ignore[override]
        return self.accuracy.tolerance

    @property
    def rough(self) -> Self:
        return replace(self, accuracy=ROUGH._replace(depth=self.accuracy.depth))

    @property
    def family(self) -> Hashable:
        return self.system, self.record, self.accuracy

    def filled(self, expr: Expr, args: tuple[Expr, ...]) -> Expr:
        """A formula of the system, along its solution for these arguments."""
        system, components = self.system, sensitivities_of(self.system).components
        values = dict(zip((system.time, RUN, *system.arguments), args, strict=True))
        for k, name in enumerate(system.inputs):
            values[name] = Predicted(Input(name, system.time, self.record, k), *args[:2])
        for symbol in leaves(expr) & components.keys():
            values[symbol] = Predicted(replace(self, component=components[symbol]), *args)
        return substitute(expr, values)

    def partial(self, args: tuple[Expr, ...], k: int) -> Expr:
        derived = sensitivities_of(self.system)
        if k < 2:
            return ZERO if k else self.filled(derived.slope(self.component), args)
        further = self.component.by(k - 2)
        if not derived.exists(further):
            return ZERO
        return Predicted(replace(self, component=further), *args)

    def written(self, args: tuple[Expr, ...]) -> Expr:
        label = sensitivities_of(self.system).label(self.component)
        return label if args[0] == self.system.time else At(label, args[0])

    def likeness(self, args: tuple[Expr, ...]) -> Expr:
        """One step of Euler's method for every state, from 1 where a state begins at 0."""
        system = self.system
        begun = {
            state: value if leaves(value) or value is not ZERO else ONE
            for state, value in zip(system.states, system.initial, strict=True)
        }
        steps = [multiply(system.time, substitute(slope, begun)) for slope in system.slopes]
        whole = add(*system.initial, *steps, system.start or ZERO)
        values = dict(zip((system.time, RUN, *system.arguments), args, strict=True))
        return substitute(whole, values | dict.fromkeys(system.inputs, ONE))

    def kinks(self, args: tuple[Expr, ...]) -> list[Expr]:
        """Where a switch falls on the very time at which the state is read."""
        system, own = self.system, {*self.system.states, *self.system.inputs}
        timed = (edge for slope in system.slopes for edge in edges_of(slope, {system.time}))
        return [self.filled(edge, args) for edge in timed if own.isdisjoint(leaves(edge))]

    def compiled(self, members: Sequence[Self], compile_: Compiler) -> Evaluate:
        wanted = [member.component for member in members]
        return partial(_on_arrays, self._solver(wanted, compile_), len(wanted))

    def _solver(self, wanted: list[Component], compile_: Compiler) -> _Solve:
        needed = tuple(sensitivities_of(self.system).needed_for(wanted))
        if len(needed) > _MOST_SECOND and needed[-1].wrt[1:]:
            lower = [Component(c.state, c.wrt[:-1] if c.wrt[1:] else c.wrt) for c in wanted]
            return partial(_by_differences, self._solver(lower, compile_), wanted)
        field = field_of(self.system, needed, compile_)
        places = [field.places[component] for component in wanted]

        def solve(times: Floats, settings: tuple[float, ...]) -> Floats:
            solver = _remembered if len(times) <= _REMEMBERED else _solution
            return solver(field, self.record, self.accuracy, settings, times.tobytes())[places]

        return solve


@dataclass(frozen=True)
class Input(Predictor):
    """A column that drives the equations, at any time."""

    name: sp.Symbol
    time: sp.Symbol
    record: Record | None
    place: int
    is_slope: bool = False
    tolerance = 0.0

    def partial(self, args: tuple[Expr, ...], k: int) -> Expr:
        return ZERO if k or self.is_slope else Predicted(replace(self, is_slope=True), *args)

    def written(self, args: tuple[Expr, ...]) -> Expr:
        label = Slope("d", self.name, self.time) if self.is_slope else self.name
        return label if args[0] == self.time else At(label, args[0])

    def likeness(self, args: tuple[Expr, ...]) -> Expr:
        return args[0]

    def compiled(self, members: Sequence[Self], compile_: Compiler) -> Evaluate:
        def read(times: Floats, settings: tuple[float, ...]) -> Floats:
            line = _run(self.record, settings[0]).inputs[self.place]
            return (line.slope if self.is_slope else line.at)(times)[None]

        return partial(_on_arrays, read, 1)


def system_in(*exprs: Expr) -> State | None:
    """Any state that these formulas hold, which has the system and its record."""
    found = (node.predictor for node in predicted_in(exprs))
    return next((predictor for predictor in found if isinstance(predictor, State)), None)


def with_record(expr: Expr, record: Record) -> Expr:
    def change(node: Expr) -> Expr:
        if isinstance(node, Predicted) and isinstance(node.predictor, State | Input):
            return Predicted(replace(node.predictor, record=record), *node.args)
        return node

    return rewrite(expr, change)


def _run(record: Record | None, number: float) -> Run:
    return record.runs[int(number)] if record else Run(np.nan, ())


def _solution(
    field: Field,
    record: Record | None,
    accuracy: Accuracy,
    settings: tuple[float, ...],
    times: bytes,
) -> Floats:
    """As (components, times)."""
    number, *arguments = settings
    distinct, places = np.unique(np.frombuffer(times), return_inverse=True)
    return integrate(field, arguments, _run(record, number), distinct, accuracy).T[:, places]


_remembered = lru_cache(maxsize=4)(_solution)
forget = _remembered.cache_clear


def _by_differences(
    lower: _Solve, wanted: list[Component], times: Floats, settings: tuple[float, ...]
) -> Floats:
    """Second derivatives from the first, where they have too many equations to write out."""
    found = lower(times, settings)
    for k in sorted({c.wrt[-1] for c in wanted if c.wrt[1:]}):
        step = _DIFFERENCE * (abs(settings[k + 1]) or 1.0)
        moved = (*settings[: k + 1], settings[k + 1] + step, *settings[k + 2 :])
        rows = [row for row, c in enumerate(wanted) if c.wrt[1:] and c.wrt[-1] == k]
        found[rows] = (lower(times, moved)[rows] - found[rows]) / step
    return found


def _on_arrays(solve: _Solve, count: int, time: Any, *settings: Any) -> Floats:
    """One solution for each distinct choice of all but the time."""
    time = np.asarray(time, float)
    if not any(isinstance(setting, np.ndarray) for setting in settings):
        return solve(time.ravel(), tuple(map(float, settings))).reshape(count, *time.shape)
    table = np.stack(np.broadcast_arrays(*settings), axis=-1, dtype=float)
    shape = np.broadcast_shapes(time.shape, table.shape[:-1])
    times = np.broadcast_to(time, shape).ravel()
    entries = np.broadcast_to(np.arange(table[..., 0].size).reshape(table.shape[:-1]), shape)
    found = np.empty((count, len(times)))
    for setting, places in _alike(table.reshape(-1, len(settings)), entries.ravel()):
        found[:, places] = solve(times[places], setting)
    return found.reshape(count, *shape)


def _alike(table: Floats, entries: Floats) -> Iterator[tuple[tuple[float, ...], Floats]]:
    """Each distinct row of the table, and the places of the entries that point to it."""
    is_new = np.concatenate([[True], (table[1:] != table[:-1]).any(axis=1)])  # spares sorting
    distinct, kinds = np.unique(table[is_new], axis=0, return_inverse=True)
    kinds = kinds[np.cumsum(is_new) - 1][entries]
    parts = np.split(np.argsort(kinds, kind="stable"), np.cumsum(np.bincount(kinds))[:-1])
    return zip(map(tuple, distinct.tolist()), parts, strict=True)
