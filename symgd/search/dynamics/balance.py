"""Draw parameters at which the terms of differential equations are in balance.

Each term of a right side is about its state's size over a time scale of the data, terms that are
added are alike in size, the argument of a function is about 1, and an output is as large as its
data. In logarithms these are linear equations for the sizes of the parameters and of the hidden
states. A draw gives them random errors and weights, and solves them by least squares.
"""

from functools import cached_property

import numpy as np
import sympy as sp
from sympy import Expr

from ...arrays import Floats, Mask
from ...symbolic.functions import REAL_POWERS, is_comparison
from ...symbolic.structure import addends, factors_of
from ...symbolic.tree import (
    ONE,
    ZERO,
    Call,
    Plus,
    Power,
    Times,
    is_call,
    leaves,
    variables,
    walk,
)
from ..canonical import angles_of
from ..scales import Scales
from ..sites import sites_of
from .equations import LOGS
from .experiment import Experiment

_LEFT = sp.Symbol("`left")
_SUMS = ("max", "min", "abs", "relu")  # whose arguments are as large as they are
_ROOTS = {"sqrt": 1 / 2, "cbrt": 1 / 3}
_TRIED_ROWS = 8  # for one at which an input or a switch is not 0
_PRIOR = 1e-6  # the weight that holds a size at 1 if nothing else speaks of it
_DECADE = np.log(10)


class Balance:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.equations = experiment, experiment.equations
        equations, places = self.equations, self.equations.places
        roots = [*equations.slopes.values(), *equations.initial.values(), *equations.outputs]
        self._nodes = walk(roots)
        # Within these, as in cos(w*t) or step(t - t1), a parameter has the role that it always has.
        self._inner = [node for node in self._nodes if self._is_inner(node)]
        if equations.start is not None:
            self._inner.append(Call("<", equations.time, equations.start))
        self.placed = [v for v in variables(*self._inner) if v in places]
        powers = [n for n in self._nodes if isinstance(n, Power) or is_call(n, *REAL_POWERS)]
        raised = variables(*(n.args[1] for n in powers if leaves(n.args[0])))
        self.exponents = [v for v in raised if v in places and v not in self.placed]
        given = {*self.placed, *self.exponents}
        self.sized = [v for v in places if v not in given]
        self.unknowns = {v: k for k, v in enumerate([*self.sized, *equations.slopes])}
        # The k of exp(k) is itself the logarithm of a size.
        logs = variables(*filter(None, map(exponent_of, self._nodes)))
        self.logarithms = [v for v in logs if v in self.sized]

    def _is_inner(self, node: Expr) -> bool:
        equations = self.equations
        is_function = isinstance(node, Call) and not is_call(node, "where", *_SUMS, *_ROOTS)
        varying = leaves(node.args[1] if isinstance(node, Power) else node)
        return (
            (is_function or isinstance(node, Power))
            and not varying <= equations.places.keys()
            and not equations.states_in(node)
        )

    @cached_property
    def _scales(self) -> Scales:
        curve = max(self.experiment.curves.values(), key=lambda curve: len(curve.times))
        whole, columns = Plus(ONE, *self._inner), self.experiment.columns_at(curve.times)
        return Scales(
            sites_of(whole, _LEFT, tuple(self.placed), frozenset()),
            angles_of(whole),
            self.equations.places,
            columns | {_LEFT: curve.values},
            curve.values,
            np.array([len(curve.times)]),
        )

    def draw(self, rng: np.random.Generator, base: Floats, redraw: Mask) -> tuple[Floats, Floats]:
        """Points that keep the rest of `base`, and the size of each state as (points, states)."""
        places, points = self.equations.places, base.copy()
        if self.placed:
            points = self._scales.draw(rng, points, redraw, np.zeros(len(base), int))
        for exponent in self.exponents:
            rows = redraw[:, places[exponent]]
            points[rows, places[exponent]] = 10 ** rng.uniform(-0.3, 0.5, rows.sum())
        system = _LogSizes(self, rng, points)
        for v in self.sized:
            value = base[:, places[v]]
            log = value if v in self.logarithms else np.log(abs(value))
            system.equate(system.unknown(v), system.constant(log), 100 * ~redraw[:, places[v]])
        logs = system.solved().clip(-300, 300)
        for v in self.sized:
            log = logs[:, self.unknowns[v]]
            value = log if v in self.logarithms else np.exp(log)
            points[:, places[v]] = np.where(redraw[:, places[v]], value, base[:, places[v]])
        return points, np.exp(logs[:, len(self.sized) :])


def exponent_of(node: Expr) -> Expr | None:
    """The k of exp(k) or 10^k, where that is a plain name or its negative."""
    if is_call(node, "exp") or (isinstance(node, Power) and not leaves(node.args[0])):
        named = [factor for factor in factors_of(node.args[-1]) if leaves(factor)]
        return named[0] if len(named) == 1 and named[0] in leaves(node) else None
    return None


class _LogSizes:
    """The equations of a batch of draws. A form has a factor for each unknown, then a constant."""

    def __init__(self, balance: Balance, rng: np.random.Generator, points: Floats) -> None:
        self.balance, self.equations, self.rng = balance, balance.equations, rng
        self.points, self.count, self.width = points, len(points), len(balance.unknowns) + 1
        self.squares = np.zeros((self.count, self.width, self.width))
        self.forms: dict[Expr, Floats] = {}
        self.scatter = _DECADE * 10 ** rng.uniform(-0.9, 0.1, self.count)  # of each draw's errors
        experiment = balance.experiment
        self.columns = experiment.columns_at(
            rng.choice(experiment.times, (_TRIED_ROWS, self.count))
        )
        self._add_slopes()
        self._add_initial_values()
        self._add_outputs()

    def solved(self) -> Floats:
        matrix = self.squares[:, :-1, :-1] + _PRIOR * np.eye(self.width - 1)
        return -np.linalg.solve(matrix, self.squares[:, :-1, -1:])[..., 0]

    def constant(self, log: Floats | float) -> Floats:
        form = np.zeros((self.count, self.width))
        form[:, -1] = log
        return form

    def unknown(self, variable: Expr) -> Floats:
        form = self.constant(0.0)
        form[:, self.balance.unknowns[variable]] = 1.0
        return form

    def equate(self, left: Floats, right: Floats, weight: Floats | float) -> None:
        """It says nothing where a side is 0, as its logarithm is then not finite."""
        row = (left - right) * np.reshape(weight, (-1, 1))
        row[~np.isfinite(row).all(axis=1)] = 0.0
        self.squares += row[:, :, None] * row[:, None]

    def _roughly(self, left: Floats, right: Floats, weight: float = 1.0) -> None:
        error, trust = self.rng.normal(size=(2, self.count))
        self.equate(left, right + self.constant(self.scatter * error), weight * np.exp(trust / 2))

    def _chance(self, share: float) -> Mask:
        return self.rng.random(self.count) < share

    def _add_slopes(self) -> None:
        experiment, apart = self.balance.experiment, self._chance(0.5)
        common = experiment.time_scales(self.rng, self.count)
        for state, slope in self.equations.slopes.items():
            for term in addends(slope):
                time = np.where(apart, experiment.time_scales(self.rng, self.count), common)
                self._roughly(self.form(term), self.form(state) - self.constant(np.log(time)))

    def _add_initial_values(self) -> None:
        """A state may grow far beyond its initial value, unless it can only fall."""
        for state, value in self.equations.initial.items():
            falls = all(map(_is_negative, addends(self.equations.slopes[state])))
            grows = self._chance(0.0 if falls else 0.4)
            growth = self.constant(grows * self.rng.uniform(0, 4 * _DECADE, self.count))
            if leaves(value) & self.equations.places.keys():
                self.equate(self.form(state), self.form(value) + growth, 3.0)
            else:
                self.equate(
                    self.form(state), self.form(value), np.where(grows, 0.03, 2.0 + 8 * falls)
                )

    def _add_outputs(self) -> None:
        for k, curve in self.balance.experiment.curves.items():
            output, values = self.equations.outputs[k], curve.values
            if is_call(output, *LOGS):
                output, values = output.args[0], float(LOGS[output.name]) ** values
            terms = [*addends(output)]
            for term in terms:
                varies = terms[1:] and self.equations.states_in(term)
                size = np.ptp(values) if varies else abs(values).max()
                self.equate(self.form(term), self.constant(np.log(size)), 10.0)

    def form(self, expr: Expr) -> Floats:
        """The logarithm of its size."""
        if expr not in self.forms:
            self.forms[expr] = self._form(expr)
        return self.forms[expr]

    def _form(self, expr: Expr) -> Floats:
        args, unknowns = expr.args, self.balance.unknowns
        if expr in unknowns:
            is_log = expr in self.balance.logarithms
            return self.constant(0.0) if is_log else self.unknown(expr)
        if isinstance(expr, Times):
            return sum(map(self.form, args), self.constant(0.0))
        if leaves(expr).isdisjoint(unknowns):
            sizes = abs(self._value(expr)).astype(float)
            return self.constant(np.log(sizes[(sizes > 0).argmax(axis=0), range(self.count)]))
        if (log := exponent_of(expr)) in self.balance.logarithms:
            at_one = np.ones_like(self.points)
            return self.unknown(log) * np.log(self.equations.value(expr, at_one, {}))[:, None]
        is_power = isinstance(expr, Power) or is_call(expr, *REAL_POWERS)
        if is_power and leaves(args[1]).isdisjoint(unknowns):
            return self.form(args[0]) * self._value(args[1])[0, :, None]
        if is_call(expr, *_ROOTS):
            return self.form(args[0]) * _ROOTS[expr.name]
        if is_call(expr, "where"):
            self.form(args[0])
            return self._alike(args[1:])
        if isinstance(expr, Plus) or is_call(expr, *_SUMS):
            return self._alike(args)
        if is_comparison(expr):
            self._alike(args)
        else:
            is_scaleless = is_call(expr, "step", "sign") or (
                is_call(expr, *LOGS) and args[0] in unknowns
            )
            for arg in args[is_power:]:
                self._roughly(self.form(arg), self.constant(0.0), 0.0 if is_scaleless else 0.5)
        return self.constant(0.0)

    def _alike(self, terms: tuple[Expr, ...]) -> Floats:
        forms = [self.form(term) for term in terms if term is not ZERO]
        mean = np.mean(forms, axis=0)
        for form in forms if forms[1:] else ():
            self._roughly(form, mean, 1.5)
        return mean

    def _value(self, expr: Expr) -> Floats:
        found = self.equations.value(expr, self.points, self.columns)
        return np.broadcast_to(found, (_TRIED_ROWS, self.count))


def _is_negative(term: Expr) -> bool:
    """If all its names are positive."""
    return sum(factor.is_Number and bool(factor < 0) for factor in factors_of(term)) % 2 == 1
