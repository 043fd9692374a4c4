"""What the left side of a model and its sigma hold, which only the data can tell."""

from dataclasses import replace

import numpy as np
from sympy import Expr, pi

from ..compile.fit import Fit
from ..errors import InputError
from ..symbolic.algebra import multiply, number, subtract
from ..symbolic.losses import Logistic, Poisson
from ..symbolic.printing import brief
from ..symbolic.tree import MINUS_ONE, ONE, ZERO, Call, Power, Times, leaves, names
from .ranges import range_notes


def with_observations_read(fit: Fit) -> Fit:
    """The left side must have a value on every row, and one that the loss can take."""
    model, left = fit.model, fit.model.left
    is_data = {*names(left)} <= {*model.columns, *fit.problem.fixed}
    is_data |= model.loss.by_scores  # which takes nothing else on the left
    if not is_data or not (left.args or model.loss.states_variance):
        return fit
    whole = fit.pooled()
    if left.args and not np.isfinite(whole.mean(left, np.ones(fit.layout.size))):
        raise InputError(
            f"{brief(left)} has no value on some rows. "
            "Leave those rows out, or move the function to the right side."
        )
    if model.loss.by_scores:
        notes = (*fit.problem.notes, *range_notes(whole))
        return replace(fit, problem=replace(fit.problem, notes=notes))
    loss, between = model.loss, multiply(left, subtract(ONE, left))
    if not isinstance(loss, Poisson | Logistic):
        return fit
    positive = left if isinstance(loss, Poisson) else between
    if outside := _rows_where(whole, Call("<", positive, ZERO)):
        raise InputError(
            f"The {loss.name} loss needs {loss.wanted}, and {brief(left)} is not that on "
            f"{outside:,} rows. Recode it, or choose another loss."
        )
    if isinstance(loss, Poisson):
        return fit
    if (trials := _trials(whole)) is not None:
        loss = replace(loss, formula=multiply(trials, loss.formula), trials=trials)
        note = f"{brief(left)} is read as successes out of {brief(trials)} trials."
    elif _rows_where(whole, Call(">", between, ZERO)):
        loss = replace(loss, is_fraction=True)
        note = f"{brief(left)} is read as a fraction: it is no ratio of two whole-number columns."
    else:
        return fit
    model = replace(model, loss=loss)
    return replace(fit, problem=replace(fit.problem, model=model, notes=(*fit.problem.notes, note)))


def refuse_unusable_sigma(fit: Fit) -> None:
    """A column of them was checked as it was read."""
    for k, sigma in enumerate(output.sigma for output in fit.model.each):
        if sigma is None or sigma.is_Symbol or not names(sigma):
            continue
        wrong = Call("where", Call("<", ZERO, sigma), ZERO, ONE)
        if count := fit.count(fit.model.on_output(k, wrong)):
            raise InputError(
                f"sigma must be positive, and {brief(sigma)} is not on {count:,} of the rows. "
                "Use abs(...) where it is negative, and add a floor where it is 0."
            )


def _trials(fit: Fit) -> Expr | None:
    """The n of k/n, if both come from the data and are whole numbers. A per cent has none."""
    factors = [factor for factor in fit.model.left.args if factor != ONE]
    if not isinstance(fit.model.left, Times) or len(factors) != 2:
        return None
    successes, inverse = factors
    if not (isinstance(inverse, Power) and inverse.args[1] == MINUS_ONE):
        return None
    counts = successes, inverse.args[0]
    if not all(leaves(count) and {*names(count)} <= {*fit.model.columns} for count in counts):
        return None
    sines = (Call("abs", Call("sin", multiply(pi, count))) for count in counts)
    broken = (Call(">", sine, number(1e-6)) for sine in sines)  # rounding passes, up to 1e9
    return None if any(_rows_where(fit, test) for test in broken) else counts[1]


def _rows_where(fit: Fit, condition: Expr) -> int:
    return fit.count(Call("where", condition, ONE, ZERO))
