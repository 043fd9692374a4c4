"""Carry the parameters' uncertainty into predictions and derived quantities."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats
from ..compile.blocks import Columns
from ..compile.fit import Fit
from ..compile.kernel import constants
from ..compile.stand_ins import name_of
from ..errors import InputError
from ..language.differential import states_of, with_states_read
from ..language.parsing import Formula, Vocabulary, parse
from ..language.reading import refuse_unknown
from ..language.specifying import specify
from ..language.vectors import Sizes, refuse_shorthands, standing_alone
from ..solve.objective import Order
from ..symbolic.algebra import add, multiply, negative
from ..symbolic.calculus import differentiate
from ..symbolic.complex import refuse_complex
from ..symbolic.convert import to_sympy
from ..symbolic.functions import is_comparison
from ..symbolic.printing import brief, to_text, without_sign
from ..symbolic.problem import Problem
from ..symbolic.structure import written_out
from ..symbolic.tree import TWO, Call, Power, is_call, leaves, names, substitute, variables
from .quantiles import new_values, range_of
from .uncertainty import Uncertainty


@dataclass(frozen=True)
class Prediction:
    """Values of the left side. It can stand in for the array or number `value`."""

    value: Any
    stderr: Any
    confidence: tuple[Any, Any]  # the band that holds the true curve
    prediction: tuple[Any, Any]  # the band that holds a new measurement
    level: float

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return np.asarray(self.value, dtype)

    def __float__(self) -> float:
        return float(np.asarray(self.value).item())

    def __complex__(self) -> complex:
        return complex(np.asarray(self.value).item())

    def with_imaginary(self, other: Prediction) -> Prediction:
        """In a complex prediction, each error and each end of a band is that of its own part."""

        def joined(real: Any, imaginary: Any) -> Any:
            both = np.stack([real, imaginary], axis=-1).view(complex)[..., 0]  # a NaN stays put
            return both if both.ndim else complex(both)

        low, high = map(joined, self.confidence, other.confidence, strict=True)
        below, above = map(joined, self.prediction, other.prediction, strict=True)
        value, stderr = joined(self.value, other.value), joined(self.stderr, other.stderr)
        return Prediction(value, stderr, (low, high), (below, above), self.level)


def predict(
    uncertainty: Uncertainty,
    fit: Fit,
    columns: Columns,
    level: float,
    trusted: bool,
    output: int | None = None,
) -> Prediction:
    fit = fit if output is None else fit.output(output)
    model, point = fit.model, uncertainty.point
    value = fit.value(model.prediction, point, columns).copy()
    if not trusted:
        unknown = np.full_like(value, np.nan)
        return Prediction(value, unknown, (unknown, unknown), (unknown, unknown), level)
    gradients = fit.slopes(model.prediction, point, columns)
    stderr, quantile = uncertainty.spread(gradients), uncertainty.quantile(level, gradients)
    stderr = np.where(np.isnan(value), np.nan, stderr)
    if model.distribution:
        band = _within(value, quantile * stderr, *range_of(fit, point, columns))
        return Prediction(value, stderr, band, new_values(uncertainty, fit, columns, level), level)
    if model.loss.states_variance:
        least, most = model.loss.means
        scatter = uncertainty.variance * (value if most == np.inf else np.nan)
        half = quantile * np.sqrt(stderr**2 + scatter)
        band = _within(value, quantile * stderr, least, most)
        return Prediction(
            value, stderr, band, (np.maximum(value - half, least), value + half), level
        )
    # New rows without stated uncertainties are taken to be typical ones.
    typical = {
        name: np.full(len(value), np.median(v))
        for name, v in fit.sample(10_000).items()
        if v.ndim == 1
    }
    for part in uncertainty.fit.model.each:  # for a sigma such as 0.05*y or 0.01*abs(Z)
        if part.line is model.line and part.left.is_Symbol and part.left in leaves(model.spread):
            typical[part.left.name] = fit.value(part.prediction, point, columns)
    scatter = fit.value(model.spread, point, typical | columns) ** 2
    scatter = scatter * (
        uncertainty.variance if model.loss.is_squares else uncertainty.residual_variance
    )
    near, far = quantile * stderr, quantile * np.sqrt(stderr**2 + scatter)
    return Prediction(
        value, stderr, (value - near, value + near), (value - far, value + far), level
    )


def _within(value: Floats, half: Floats, least: Any, most: Any) -> tuple[Floats, Floats]:
    """A band that stays in range, as it is drawn on the scale of the logarithm or the log-odds."""
    below, above = value - least, most - value
    rate = 1 / below + 1 / above  # of that scale

    def end(reach: Floats) -> Floats:
        moved = 1 / (rate / np.expm1(np.nan_to_num(reach * rate)) + 1 / above)
        return value + np.where(rate == 0, reach, moved + 0 * reach)

    return end(-half), end(half)


@dataclass(frozen=True)
class Quantity:
    """A formula in the parameters, and the formula of its standard error."""

    name: str
    expr: Expr
    error_expr: Expr  # in σ_a for the error of a, and cov_a_b for a covariance


def read_quantities(formulas: Iterable[Formula], problem: Problem) -> list[Quantity]:
    """Each may use the names of those before it."""
    found: list[Quantity] = []
    written = problem.written
    functions = frozenset(d.name for d in written.definitions if d.left.args)
    functions |= {state.name for state in states_of(written.equations) if state.is_Symbol}
    for formula in formulas:
        known = [*problem.parameters, *problem.fixed, *written.by_name, *(q.name for q in found)]
        for line in parse(formula, (), Vocabulary(frozenset(known), functions=functions)).lines:
            found.append(_read(line, problem, {sp.Symbol(q.name): q.expr for q in found}))
    return found


def _read(expr: Expr, problem: Problem, earlier: dict[Expr, Expr]) -> Quantity:
    known = (*problem.parameters, *problem.fixed, *(symbol.name for symbol in earlier))
    name = to_text(expr)
    if is_call(expr, "=") and expr.args[0].is_Symbol:
        name, expr = expr.args[0].name, expr.args[1]
    definitions = [definition.expr for definition in problem.written.definitions]
    if is_comparison(expr) or (name in (*known, *problem.written.by_name) and not expr.is_Symbol):
        raise InputError(
            f"Write the derived quantity {name} as new_name = formula in the parameters."
        )
    refuse_shorthands(expr)
    written = specify(with_states_read(expr, problem), definitions, (), (), Sizes())
    role, expr = f"The derived quantity {brief(expr)}", written.expanded(written.goal)
    refuse_unknown(names(expr), known, role)
    refuse_complex(expr, "A derived quantity", written.goal)
    for vector in problem.vectors.intersection(standing_alone(expr)):
        raise InputError(f"{role} takes entries of {vector}, as in sum({vector}[i]^2, i = 1..3).")
    expr = written_out(substitute(expr, earlier))
    slopes = {
        to_text(v).strip("`"): differentiate(expr, v)
        for v in variables(expr)
        if name_of(v) in problem.parameters
    }
    errors = [multiply(slope, sp.Symbol(f"σ_{label}")) for label, slope in slopes.items()]
    if len(errors) == 1:
        ((label, slope),) = slopes.items()
        size = Call("abs", without_sign(slope) or slope)
        if not leaves(slope):
            size = slope if constants([slope])[0] > 0 else negative(slope)
        return Quantity(name, expr, multiply(size, sp.Symbol(f"σ_{label}")))
    crossed = [
        multiply(TWO, slopes[a], slopes[b], sp.Symbol(f"cov_{a}_{b}"))
        for a, b in combinations(slopes, 2)
    ]
    return Quantity(
        name, expr, Call("sqrt", add(*(Power(error, TWO) for error in errors), *crossed))
    )


@dataclass(frozen=True)
class Derived:
    quantity: Quantity
    value: float
    stderr: float

    @property
    def formula(self) -> Expr:
        return to_sympy(self.quantity.expr)

    @property
    def error_formula(self) -> Expr:
        return to_sympy(self.quantity.error_expr)

    def __repr__(self) -> str:
        return f"Derived({self.quantity.name} = {self.value:.6g} ± {self.stderr:.2g})"


def propagate(uncertainty: Uncertainty, quantity: Quantity, trusted: bool) -> Derived:
    here = uncertainty.fit.formula_objective(quantity.expr)(uncertainty.point[None], Order.GRADIENT)
    only_bounded = here.gradient.any() and not here.gradient[0, ~uncertainty.on_bound].any()
    stderr = uncertainty.spread(here.gradient)[0] if trusted and not only_bounded else np.nan
    return Derived(quantity, float(here.cost[0]), float(stderr))
