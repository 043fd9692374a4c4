"""Gradient matching (Varah, 1982): fit the equations to the slopes of the smoothed data.

Each output and its first two derivatives equal formulas in the states. One that holds a single
unknown state gives that state, and one that holds none is an equation in the parameters alone,
which takes no integration. So hidden states are eliminated where two derivatives are enough.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from sympy import Expr

from ...arrays import Floats
from ...compile.blocks import InMemory
from ...symbolic.algebra import add, divide, multiply, subtract
from ...symbolic.calculus import differentiate
from ...symbolic.problem import OUTPUT, by_output
from ...symbolic.structure import is_linear
from ...symbolic.tree import ZERO, Power, is_call, leaves, size, substitute, variables
from .equations import LOGS, Equations
from .experiment import Experiment

_MOST_TIMES = 100
_FEWEST_POINTS = 5  # of a curve, for its slopes to mean anything
_LARGEST = 400  # nodes of a formula that is differentiated again
_ERROR = sp.Symbol("`error")


def _measured(output: int, order: int) -> Expr:
    return sp.Symbol(f"`curve{output} {order}")


@dataclass(frozen=True)
class Slopes:
    states: dict[Expr, Expr]  # those that the curves and the parameters give
    matched: dict[tuple[int, int], Expr]  # a formula for some derivatives of some outputs

    @classmethod
    def of(cls, equations: Equations, outputs: tuple[int, ...]) -> Slopes:
        states: dict[Expr, Expr] = {}
        matched: dict[tuple[int, int], Expr] = {}
        waiting: dict[tuple[int, int], Expr] = {}
        newest = {k: equations.outputs[k] for k in outputs}
        for order in range(3):
            waiting |= {(k, order): formula for k, formula in newest.items()}
            for key in [*waiting] * len(equations.slopes):
                if key not in waiting:
                    continue
                known = substitute(waiting[key], states)
                match equations.states_in(known):
                    case []:
                        matched[key] = known
                        del waiting[key]
                    case [x] if (solved := _solved(known, x, _measured(*key))) is not None:
                        states[x] = solved
                        del waiting[key]
            newest = {
                k: _by_time(equations, formula)
                for k, formula in newest.items()
                if (k, order) not in matched and _is_differentiable(equations, formula)
            }
        return cls(
            states, {k: f for k, f in matched.items() if leaves(f) & equations.places.keys()}
        )

    @cached_property
    def residual(self) -> Expr:
        misses = [subtract(_measured(*key), formula) for key, formula in self.matched.items()]
        return divide(by_output(misses), _ERROR)

    def rows(self, experiment: Experiment) -> InMemory:
        """For the residual: each equation in turn, at times that the data have."""
        times = np.unique(np.concatenate([curve.times for curve in experiment.curves.values()]))
        times = times[:: -(-len(times) // _MOST_TIMES)]
        columns, errors = curves_at(experiment, times)
        count = len(self.matched)
        tiled = {v.name: np.tile(values, count) for v, values in columns.items()}
        tiled[OUTPUT.name] = np.repeat(np.arange(count, dtype=float), len(times))
        tiled[_ERROR.name] = np.concatenate([errors[k][order] for k, order in self.matched])
        return InMemory.of(tiled)


def curves_at(
    experiment: Experiment, times: Floats
) -> tuple[dict[Expr, Floats], dict[int, Floats]]:
    """The columns that the formulas of `Slopes` hold, and the errors of each output's three."""
    columns, errors = experiment.columns_at(times), {}
    for k, curve in experiment.curves.items():
        found, errors[k] = curve.at(times.clip(curve.times[0], curve.times[-1]))
        columns |= {_measured(k, order): values for order, values in enumerate(found)}
    return columns, errors


def usable_outputs(experiment: Experiment) -> tuple[int, ...]:
    curves = experiment.curves.items()
    return tuple(k for k, curve in curves if len(curve.times) >= _FEWEST_POINTS and curve.noise)


def _is_differentiable(equations: Equations, formula: Expr) -> bool:
    """The slope of an input is not known."""
    known = {equations.time, *equations.slopes, *equations.places, *equations.settings}
    return known.issuperset(variables(formula)) and size(formula) <= _LARGEST


def _by_time(equations: Equations, formula: Expr) -> Expr:
    chained = (multiply(differentiate(formula, x), f) for x, f in equations.slopes.items())
    return add(*chained, differentiate(formula, equations.time))


def _solved(formula: Expr, state: Expr, value: Expr) -> Expr | None:
    """The state at which the formula has this value."""
    if is_call(formula, *LOGS):
        return _solved(formula.args[0], state, Power(LOGS[formula.name], value))
    if formula is state:
        return value
    if not is_linear(formula, [state]) or (rate := differentiate(formula, state)) is ZERO:
        return None
    return divide(subtract(value, substitute(formula, {state: ZERO})), rate)
