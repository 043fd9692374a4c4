"""How a fit scores one row, and what follows from that for its steps and its errors."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import inf
from typing import ClassVar

import sympy as sp
from sympy import Expr

from .algebra import add, divide, multiply, subtract
from .calculus import differentiate
from .rewrites import switches
from .tree import MINUS_ONE, ONE, TWO, ZERO, Call, Power, substitute, walk

# A loss is a formula in these. No typed name can equal them, as none holds a backtick.
SIGNAL, OBSERVED, SCALE = sp.symbols("`signal `observed `scale")
SQUARE = Power(SIGNAL, TWO)


@lru_cache(maxsize=64)
def _bend(loss: Expr) -> Expr:
    return differentiate(differentiate(loss, SIGNAL), SIGNAL)


@dataclass(frozen=True)
class Likelihood:
    """As it stands, any formula in the observed value and the model's. The subclasses know more."""

    name: str
    formula: Expr
    reading: str = ""  # a sentence for the report
    convex: bool = False  # smooth and convex in the signal, and defined for every value of it
    tuning: float = 0.0  # the scale in standard deviations, for 95% efficiency on normal errors

    of_residual: ClassVar[bool] = False  # that is its signal, and not a value of the model
    is_squares: ClassVar[bool] = False
    is_proper: ClassVar[bool] = False  # a negative log-likelihood, but for constants and a scale
    telling: ClassVar[bool] = False  # its Gauss-Newton curvature shows which directions are flat
    by_scores: ClassVar[bool] = False  # that curvature is the outer product of the rows' slopes
    means: ClassVar[tuple[float, float]] = (-inf, inf)  # the range of an expected value
    source: ClassVar[str] = ""  # of its standard errors, if it states the variance of a row
    runaway: ClassVar[str] = ""  # a sentence on why its parameters may grow without end

    @cached_property
    def nonsmooth(self) -> bool:
        return not self.convex and any(switches(node, {SIGNAL}) for node in walk([self.formula]))

    @property
    def is_robust(self) -> bool:
        return self.of_residual and not self.is_squares

    @property
    def states_variance(self) -> bool:
        """Whether the scatter of a row follows from the model, and not from the residuals."""
        return self.is_proper and not self.of_residual

    @property
    def is_quasi(self) -> bool:
        """Whether the data need not be distributed as it has them, so the rows must tell."""
        return not (self.is_proper or self.of_residual)

    def weight(self, loss: Expr) -> Expr:
        """Of a row in the Gauss-Newton curvature, for this form of its formula.

        That is the loss's own curvature where it is positive, so that steps are close to Newton's.
        """
        return Call("max", _bend(loss), ZERO)

    @property
    def information(self) -> Expr | None:
        """The expected curvature in the signal. Without it, the exact Hessian is taken."""
        return None

    def variance(self, mean: Expr) -> Expr:
        """Of a row with this expected value, if it states one."""
        return ONE

    def constant(self, observed: Expr) -> Expr:
        """What its formula leaves out of a row's negative log-likelihood."""
        return ZERO


class Robust(Likelihood):
    """Any function of the residual."""

    of_residual = telling = True

    def weight(self, loss: Expr) -> Expr:
        if loss is SQUARE:
            return TWO
        # A trace of the reweighting form gives a scale where the loss is straight or bends down.
        slope = differentiate(loss, SIGNAL)
        trace = multiply(sp.Rational(1, 10**6), slope, Power(SIGNAL, MINUS_ONE))
        scale = Call("where", Call("=", SIGNAL, ZERO), ZERO, Call("abs", trace))
        return add(super().weight(loss), scale)


class Squares(Likelihood):
    of_residual = is_squares = is_proper = telling = True

    def weight(self, loss: Expr) -> Expr:
        return TWO


class _Linked(Likelihood):
    """Its signal is the expected value, or the logarithm or the log-odds of that."""

    is_proper = telling = True
    source = "the Fisher information"
    wanted: ClassVar[str]  # of the observed values, which lie in the range of the means

    @property
    def information(self) -> Expr:
        # That is its curvature where the model is right.
        return Call("max", substitute(_bend(self.formula), {OBSERVED: SIGNAL}), ZERO)


def _log_factorial(count: Expr) -> Expr:
    return Call("loggamma", add(count, ONE))


class Poisson(_Linked):
    means = (0.0, inf)
    wanted = "counts, 0 or more"

    def variance(self, mean: Expr) -> Expr:
        return mean

    def constant(self, observed: Expr) -> Expr:
        return _log_factorial(observed)


@dataclass(frozen=True)
class Logistic(_Linked):
    trials: Expr = ONE  # of which the observed value is the share that succeeded
    is_fraction: bool = False  # a share of no known number of trials

    means = (0.0, 1.0)
    wanted = "values from 0 to 1"
    runaway = "The 0s and 1s can be separated."

    @property
    def is_quasi(self) -> bool:
        return self.is_fraction

    def variance(self, mean: Expr) -> Expr:
        return divide(multiply(mean, subtract(ONE, mean)), self.trials)

    def constant(self, observed: Expr) -> Expr:
        if self.trials is ONE:
            return ZERO
        counts = (multiply(self.trials, share) for share in (observed, subtract(ONE, observed)))
        return subtract(add(*map(_log_factorial, counts)), _log_factorial(self.trials))


class Drawn(Likelihood):
    """A distribution. Its signal is the whole negative log-likelihood of a row."""

    is_proper = by_scores = True
    source = "the exact Hessian of the log-likelihood"

    def weight(self, loss: Expr) -> Expr:
        return ONE
