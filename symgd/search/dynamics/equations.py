"""The differential equations of a fit in its own names, with each state a plain symbol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ...arrays import Floats
from ...compile.kernel import value_of
from ...predictors.record import Record
from ...predictors.states import Input, State
from ...predictors.switches import with_modes
from ...symbolic.algebra import add, negative
from ...symbolic.calculus import differentiate
from ...symbolic.predictor import predicted_in
from ...symbolic.tree import leaves, substitute, variables

LOGS = {"log": sp.E, "log10": sp.Integer(10), "log2": sp.Integer(2)}  # and their bases


@dataclass(frozen=True)
class Equations:
    time: Expr
    slopes: dict[Expr, Expr]  # of each state
    initial: dict[Expr, Expr]
    start: Expr | None  # the time of the initial values; None for the earliest row
    outputs: tuple[Expr, ...]
    inputs: tuple[Expr, ...]
    record: Record | None
    settings: tuple[Expr, ...]  # the columns that tell one solution from another, such as a dose
    places: dict[Expr, int]  # of the parameters

    @classmethod
    def of(cls, predictions: Sequence[Expr], places: dict[Expr, int]) -> Equations:
        plain: dict[Expr, Expr] = {}
        for node in predicted_in(predictions):
            if isinstance(node.predictor, Input):
                plain[node] = node.predictor.name
            elif isinstance(node.predictor, State):
                plain[node] = node.predictor.system.states[node.predictor.component.state]
                state, args = node.predictor, node.args
        system = state.system
        named = dict(zip(system.arguments, args[2:], strict=True))
        slopes, initial = (
            {x: substitute(expr, named) for x, expr in zip(system.states, exprs, strict=True)}
            for exprs in (system.slopes, system.initial)
        )
        return cls(
            system.time,
            slopes,
            initial,
            None if system.start is None else substitute(system.start, named),
            tuple(substitute(prediction, plain) for prediction in predictions),
            system.inputs,
            state.record,
            tuple(v for v in variables(*args[1:]) if v not in places),
            places,
        )

    def states_in(self, expr: Expr) -> list[Expr]:
        return [state for state in self.slopes if state in leaves(expr)]

    @property
    def switching(self) -> list[int]:
        """The places of the parameters that set the time of a switch."""
        switches = with_modes([*self.slopes.values()], {self.time})[1]
        return [self.places[v] for v in variables(*(s.level for s in switches)) if v in self.places]

    def decay(self, points: Floats, is_seen: bool) -> Floats:
        """How fast the states that outputs hold, or else the others, begin to decay.

        It is 0 if that depends on the data.
        """
        seen = {x for output in self.outputs for x in self.states_in(output)}
        rates = (differentiate(f, x) for x, f in self.slopes.items() if (x in seen) == is_seen)
        rate = substitute(negative(add(*rates)), self.initial)
        is_known = {*variables(rate)} <= self.places.keys()
        return np.zeros(len(points)) + (self.value(rate, points, {}) if is_known else 0.0)

    def value(self, expr: Expr, points: Floats, columns: dict[Expr, Any]) -> Any:
        """For each point. The columns have one value, or one for each."""
        given = {
            v: points[:, self.places[v]] if v in self.places else columns[v]
            for v in variables(expr)
        }
        if expr in given:
            return given[expr]
        return value_of(expr, given) if given or not expr.is_Number else float(expr)
