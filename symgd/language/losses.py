"""The losses of a fit. Adding one is adding a row."""

import sympy as sp
from sympy import Expr

from ..errors import InputError, did_you_mean
from ..symbolic.algebra import add, negative
from ..symbolic.functions import is_comparison
from ..symbolic.losses import (
    OBSERVED,
    SCALE,
    SIGNAL,
    Likelihood,
    Logistic,
    Poisson,
    Robust,
    Squares,
)
from ..symbolic.rewrites import as_sigmoid, exponent_of, with_real_roots
from ..symbolic.tree import Call, Plus, Power, Sum, is_call, leaves, names, substitute, walk
from .parsing import expression


def _formula(text: str) -> Expr:
    roles = {sp.Symbol("u"): SIGNAL, sp.Symbol("y"): OBSERVED, sp.Symbol("k"): SCALE}
    return substitute(expression(text), roles)


LOSSES: dict[str, tuple[str, type[Likelihood], float]] = {
    "squares": ("u^2", Squares, 0.0),
    "absolute": ("abs(u)", Robust, 0.0),
    "huber": ("where(abs(u) <= k, u^2/2, k*(abs(u) - k/2))", Robust, 1.345),
    "cauchy": ("k^2/2*log(1 + (u/k)^2)", Robust, 2.385),
    "poisson": ("u - y*log(u)", Poisson, 0.0),
    "logistic": ("-y*log(u) - (1 - y)*log(1 - u)", Logistic, 0.0),
}
# The same likelihoods in the logarithm and the log-odds, where nothing overflows.
_LOG_POISSON = "exp(u) - y*u"
_LOG_ODDS = "y*softplus(-u) + (1 - y)*softplus(u)"
_ROLES = {
    **dict.fromkeys(["r", "residual"], "residual"),
    **dict.fromkeys(["y", "observed"], "observed"),
    **dict.fromkeys(["f", "model", "predicted"], "model"),
}


def read_loss(text: str, model: Expr, parameters: set[Expr]) -> tuple[Likelihood, Expr, Expr]:
    """The loss, what it is applied to unless that is the residual, and the model's prediction."""
    if text not in LOSSES:
        return _typed_loss(text), model, model
    formula, kind, tuning = LOSSES[text]
    signal, prediction, reading = model, model, ""
    if text == "poisson":
        reading = "The right side is the expected count."
        if (logarithm := exponent_of(model)) is not None:
            formula, signal = _LOG_POISSON, logarithm
    elif text == "logistic":
        reading = "The right side is the probability of a 1."
        if (odds := as_sigmoid(model)) is not None:
            formula, signal = _LOG_ODDS, odds
        elif not _is_squashed(model, parameters):
            formula, prediction = _LOG_ODDS, Call("sigmoid", model)
            reading = "The right side is the log-odds of a 1."
    convex = text in ("squares", "huber") or formula in (_LOG_POISSON, _LOG_ODDS)
    return kind(text, _formula(formula), reading, convex, tuning), signal, prediction


def takes_density(text: str) -> bool:
    """Whether the loss compares the model's value with nothing, as -log(f) does."""
    if text in LOSSES:
        return False
    loss = _typed_loss(text)
    return not loss.of_residual and OBSERVED not in leaves(loss.formula)


def cross_entropy(probability: Expr, observed: Expr) -> Expr:
    return substitute(_formula(LOSSES["logistic"][0]), {SIGNAL: probability, OBSERVED: observed})


def _is_squashed(model: Expr, parameters: set[Expr]) -> bool:
    """Whether a parameter passes through something that can keep a value between 0 and 1."""
    return any(
        is_call(node, "exp", "sigmoid", "erf", "erfc", "tanh", "atan")
        or exponent_of(node) is not None
        or (isinstance(node, Power) and isinstance(node.args[0], Plus) and node.args[1] == -1)
        for node in walk([model])
        if leaves(node) & parameters
    )


def _typed_loss(text: str) -> Likelihood:
    formula = with_real_roots(expression(text))
    used = [name for name in names(formula) if name != "e"]
    roles = {name: _ROLES.get(name, "residual" if len(used) == 1 else "") for name in used}
    malformed = is_comparison(formula) or any(isinstance(node, Sum) for node in walk([formula]))
    if (
        malformed
        or formula.is_Symbol
        or not all(roles.values())
        or {*roles.values()} <= {"observed"}
    ):
        raise InputError(
            f"There is no loss {text!r}.{did_you_mean(text, LOSSES)} Choose {', '.join(LOSSES)}, "
            "or give a formula in the residual r, or in the observed y and the model f."
        )
    of_residual = set(roles.values()) == {"residual"}
    meaning = {
        "residual": SIGNAL if of_residual else add(OBSERVED, negative(SIGNAL)),
        "observed": OBSERVED,
        "model": SIGNAL,
    }
    values = {sp.Symbol(name): meaning[role] for name, role in roles.items()}
    formula = substitute(formula, {**values, sp.Symbol("e"): sp.E})
    return (Robust if of_residual else Likelihood)(text, formula)
