"""The parameters of a fit with their uncertainty, and how good the fit is."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
import sympy as sp
from sympy import Expr

from ...analysis.propagation import Quantity
from ...results import FitResult
from ...symbolic.printing import to_text
from ...symbolic.tree import TWO, Power, substitute, variables
from ..digits import digits, to_error
from ..document import (
    Block,
    Digits,
    Equations,
    Facts,
    Inline,
    Section,
    Text,
    counted,
    equation,
    excerpt,
    joined,
    paragraph,
    table,
)
from ..marks import Mark
from .subject import Subject, valued

_NOTABLE = 0.5  # the size from which a correlation is listed


def with_errors(subject: Subject, fit: FitResult, remarks: dict[int, str]) -> list[Block]:
    errors, shown = fit.errors, excerpt(len(fit.point))
    lows, highs = (np.hstack([ends[k] for ends in fit.intervals.values()]) for k in (0, 1))

    def row(k: int) -> list[Inline]:
        error, value, low, high = to_error(errors[k], fit.point[k], lows[k], highs[k])
        interval = Digits(f"{low} to {high}") if np.isfinite(errors[k]) else ""
        return [subject.places[k], value, error, interval, remarks.get(k, "")]

    interval = f"{100 * fit.options.level:g}% {'profile ' * fit.options.profile}interval"
    header: list[Inline] = ["Parameter", "Value", "Std. error", interval, ""]
    facts = [(label, text) for label, text in _facts(subject, fit) if text]
    return [table(header, (None if k is None else row(k) for k in shown)), Facts(facts)]


def _facts(subject: Subject, fit: FitResult) -> Iterator[tuple[str, Text]]:
    found = fit.statistics
    measures = {
        Power(sp.Symbol("R"), TWO): found.r_squared,
        sp.Symbol("AIC"): found.aic,
        sp.Symbol("BIC"): found.bic,
    }
    quality: list[Text] = [[valued(subject.cost, fit.cost, 7)]]
    if found.residual_std is not None:
        quality.append(["residual s.d. ", digits(found.residual_std, 4)])
    if fit.compiled.model.loss.by_scores and found.log_likelihood is not None:
        quality.append(["log-likelihood ", digits(found.log_likelihood, 7)])
    quality += [[valued(name, value, 6)] for name, value in measures.items() if value is not None]
    yield "Fit", joined(quality)
    if found.reduced_chi_squared is not None and found.p_value is not None:
        chi = valued(Power(sp.Symbol("χ"), TWO), fit.rss, 5)
        freedom = f" on {counted(found.degrees_of_freedom, 'degree')} of freedom (reduced "
        reduced = digits(found.reduced_chi_squared, 3)
        yield "Test", [chi, freedom, reduced, "), ", valued(sp.Symbol("p"), found.p_value, 2)]
    yield "Correlated", _correlations(subject, fit)
    yield "Errors", [fit.uncertainty.method]


def _correlations(subject: Subject, fit: FitResult) -> Text:
    upper = np.nan_to_num(np.triu(fit.correlation, 1))
    strongest = sorted(np.argwhere(abs(upper) >= _NOTABLE), key=lambda at: -abs(upper[*at]))
    places = subject.places
    pairs = (
        [places[a], " and ", places[b], " (", Digits(f"{upper[a, b]:.3f}"), ")"]
        for a, b in strongest
    )
    return joined(pairs, most=4)


def plus_minus(value: float, error: float) -> Digits:
    shown_error, shown = to_error(error, value)
    return Digits(f"{shown} ± {shown_error}") if np.isfinite(error) else digits(value, 5)


def derived(fit: FitResult, with_values: bool = True) -> Section | None:
    blocks: list[Block] = []
    for name, found in fit.derived.items():
        quantity = found.quantity
        symbol = sp.Symbol("q" if name == to_text(quantity.expr) else name)
        spread = equation(sp.Symbol(f"σ_{symbol}"), _with_covariances(quantity))
        blocks.append(Equations([equation(symbol, quantity.expr), spread]))
        if with_values:
            blocks.append(
                paragraph("So ", symbol, " is ", plus_minus(found.value, found.stderr), ".")
            )
    return Section("Derived quantities", blocks) if blocks else None


def _with_covariances(quantity: Quantity) -> Expr:
    named = {to_text(v).strip("`"): v for v in variables(quantity.expr)}
    pairs = {
        sp.Symbol(f"cov_{a}_{b}"): Mark("cov", named[a], named[b])
        for a, b in permutations(named, 2)
    }
    return substitute(quantity.error_expr, pairs)
