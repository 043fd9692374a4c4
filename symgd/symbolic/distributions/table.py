"""The named distributions. Adding one is adding a row.

Formulas are in the observed value x and the names of the arguments. `rising(r, k)` is
`loggamma(r + k) - loggamma(r) - k*log(r)`, in a form that keeps its digits as r grows.
`tail(z)` is the logarithm of the chance that a standard normal value is above z.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from math import inf
from typing import Any, Literal, NamedTuple

import numpy as np
from sympy import Expr

from ..tree import Call

_PREFIX = "~"  # keeps the distribution gamma apart from the function

Range = Literal["real", "positive", "probability", "count"]


class Closed(NamedTuple):
    """The logarithms of P(X > x) and P(X <= x). The second is for a tail that the first loses."""

    above: str
    below: str | None = None


class Incomplete(NamedTuple):
    """P(X <= x) is the regularised incomplete gamma or beta function of these shapes."""

    shapes: tuple[str, ...]  # one for gamma, and two for beta
    at: str  # the logarithm of its argument or, for beta, the log-odds
    complement: bool = False  # that function is P(X > x) instead


class Symmetric(NamedTuple):
    """The distribution of `standard` is symmetric about 0."""

    standard: str
    outside: str  # the logarithm of the chance that it is further from 0 than x


class Summary(NamedTuple):
    """Of some observations. Each field has an entry for each set of them."""

    mean: Any
    variance: Any
    log_mean: Any  # of their logarithms
    log_variance: Any
    median: Any
    half_range: Any  # half of the distance between the quartiles
    least: Any
    most: Any


@dataclass(frozen=True)
class Family:
    arguments: dict[str, Range]
    log_density: str
    tails: Closed | Incomplete | Symmetric
    mean: str
    variance: str
    quantile: Callable[..., Any]  # of a probability and the arguments
    estimates: Callable[..., tuple]  # rough arguments, from a `Summary` of what is regressed
    centre: int  # the argument that a regression most often goes through
    regression: tuple[str, str] | None = None  # its two sides, unless they are x and the mean
    ends: tuple[str | None, str | None] = (None, None)  # of the values that it takes
    open: bool = False  # it never takes the values at its ends
    counts: bool = False
    runaway: tuple[int, str] | None = None  # an argument, and why its parameters may have no limit
    accurate: str | None = None  # the log density, if the textbook's form loses digits

    @property
    def sides(self) -> tuple[str, str]:
        return self.regression or ("x", self.mean)

    @property
    def signature(self) -> str:
        return f"({', '.join(self.arguments)})"


def _special() -> Any:
    return import_module("scipy.special")


def _whole_quantile(cdf: Callable[..., Any]) -> Callable[..., Any]:
    """The least count at which the cdf reaches p, by bisection."""

    def quantile(p: Any, *args: Any) -> Any:
        low = np.full(np.broadcast(p, *args).shape, -1.0)
        high = low + 1
        for _ in range(53):
            if not (short := cdf(high, *args) < p).any():
                break
            low, high = np.where(short, high, low), np.where(short, 2 * high + 1, high)
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            short = cdf(middle, *args) < p
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return high

    return quantile


def _binomial_cdf(k: Any, n: Any, p: Any) -> Any:
    return np.where(k < n, _special().betaincc(k + 1, n - k, p), 1.0)


def _beta_estimates(s: Summary) -> tuple:
    total = np.maximum(s.mean * (1 - s.mean) / s.variance - 1, 0.1)
    return s.mean * total, (1 - s.mean) * total


def _weibull_estimates(s: Summary) -> tuple:
    shape = np.pi / np.sqrt(6 * s.log_variance)
    return shape, np.exp(s.log_mean + np.euler_gamma / shape)


def _gumbel_estimates(s: Summary) -> tuple:
    scale = np.sqrt(6 * s.variance) / np.pi
    return s.mean - np.euler_gamma * scale, scale


def _uniform_estimates(s: Summary) -> tuple:
    """Every other is so wide that one end places both, as in uniform(m - w, m + w)."""
    margin = np.where(np.arange(len(s.most)) % 2, s.most - s.least, s.half_range)
    margin = np.where(margin > 0, margin, 1 + abs(s.most))  # for equal values
    return s.least - margin, s.most + margin


_SEPARATED = "The successes and the failures may be separable."
_EULER = "0.5772156649015329"
_INFINITE = "-log(0)"

FAMILIES: dict[str, Family] = {
    "normal": Family(
        {"mean": "real", "sd": "positive"},
        "-log(sd) - log(2*pi)/2 - (x - mean)^2/(2*sd^2)",
        Closed("tail((x - mean)/sd)", "tail((mean - x)/sd)"),
        mean="mean",
        variance="sd^2",
        quantile=lambda p, mean, sd: mean + sd * _special().ndtri(p),
        estimates=lambda s: (s.mean, np.sqrt(s.variance)),
        centre=0,
    ),
    "lognormal": Family(
        {"mu": "real", "sd": "positive"},
        "-log(x) - log(sd) - log(2*pi)/2 - (log(x) - mu)^2/(2*sd^2)",
        Closed("tail((log(x) - mu)/sd)", "tail((mu - log(x))/sd)"),
        mean="exp(mu + sd^2/2)",
        variance="expm1(sd^2)*exp(2*mu + sd^2)",
        quantile=lambda p, mu, sd: np.exp(mu + sd * _special().ndtri(p)),
        estimates=lambda s: (s.mean, np.sqrt(s.variance)),
        centre=0,
        regression=("log(x)", "mu"),
        ends=("0", None),
        open=True,
    ),
    "exponential": Family(
        {"rate": "positive"},
        "log(rate) - rate*x",
        Closed("-rate*x"),
        mean="1/rate",
        variance="1/rate^2",
        quantile=lambda p, rate: -np.log1p(-p) / rate,
        estimates=lambda s: (1 / s.mean,),
        centre=0,
        ends=("0", None),
    ),
    "gamma": Family(
        {"shape": "positive", "rate": "positive"},
        "shape*log(rate) - loggamma(shape) + (shape - 1)*log(x) - rate*x",
        Incomplete(("shape",), "log(rate*x)"),
        mean="shape/rate",
        variance="shape/rate^2",
        quantile=lambda p, shape, rate: _special().gammaincinv(shape, p) / rate,
        estimates=lambda s: (s.mean**2 / s.variance, s.mean / s.variance),
        centre=1,
        ends=("0", None),
        open=True,
    ),
    "weibull": Family(
        {"shape": "positive", "scale": "positive"},
        "log(shape) - shape*log(scale) + (shape - 1)*log(x) - (x/scale)^shape",
        Closed("-(x/scale)^shape"),
        mean="scale*gamma(1 + 1/shape)",
        variance="scale^2*(gamma(1 + 2/shape) - gamma(1 + 1/shape)^2)",
        quantile=lambda p, shape, scale: scale * (-np.log1p(-p)) ** (1 / shape),
        estimates=_weibull_estimates,
        centre=1,
        regression=("x", "scale"),
        ends=("0", None),
        open=True,
    ),
    "beta": Family(
        {"a": "positive", "b": "positive"},
        "loggamma(a + b) - loggamma(a) - loggamma(b) + (a - 1)*log(x) + (b - 1)*log(1 - x)",
        Incomplete(("a", "b"), "log(x) - log1p(-x)"),
        mean="a/(a + b)",
        variance="a*b/((a + b)^2*(a + b + 1))",
        quantile=lambda p, a, b: _special().betaincinv(a, b, p),
        estimates=_beta_estimates,
        centre=0,
        ends=("0", "1"),
        open=True,
    ),
    "student": Family(
        {"df": "positive", "mu": "real", "scale": "positive"},
        "loggamma((df + 1)/2) - loggamma(df/2) - log(pi*df)/2 - log(scale)"
        " - (df + 1)/2*log(1 + (x - mu)^2/(df*scale^2))",
        Incomplete(("df/2", "df/2"), "2*asinh((x - mu)/(scale*sqrt(df)))"),
        mean="mu",
        variance=f"where(df > 2, scale^2*df/(df - 2), {_INFINITE})",
        quantile=lambda p, df, mu, scale: mu + scale * _special().stdtrit(df, p),
        runaway=(0, "The tails of the data are no heavier than those of normal."),
        estimates=lambda s: (4.0, s.median, s.half_range / 0.74),
        centre=1,
        accurate="rising(df/2, 1/2) - log(2*pi)/2 - log(scale)"
        " - (df + 1)/2*log1p((x - mu)^2/(df*scale^2))",
    ),
    "cauchy": Family(
        {"mu": "real", "scale": "positive"},
        "-log(pi) - log(scale) - log(1 + (x - mu)^2/scale^2)",
        Symmetric("(x - mu)/scale", "log(2*atan2(1, x)/pi)"),
        mean="mu",
        variance=_INFINITE,
        quantile=lambda p, mu, scale: mu + scale * np.tan(np.pi * (p - 0.5)),
        estimates=lambda s: (s.median, s.half_range),
        centre=0,
    ),
    "laplace": Family(
        {"mu": "real", "scale": "positive"},
        "-log(2) - log(scale) - abs(x - mu)/scale",
        Symmetric("(x - mu)/scale", "-x"),
        mean="mu",
        variance="2*scale^2",
        quantile=lambda p, mu, scale: mu - scale * np.sign(p - 0.5) * np.log1p(-abs(2 * p - 1)),
        estimates=lambda s: (s.median, s.half_range / np.log(2)),
        centre=0,
    ),
    "gumbel": Family(
        {"mu": "real", "scale": "positive"},
        "-log(scale) - (x - mu)/scale - exp(-(x - mu)/scale)",
        Closed("log(-expm1(-exp(-(x - mu)/scale)))", "-exp(-(x - mu)/scale)"),
        mean=f"mu + {_EULER}*scale",
        variance="pi^2*scale^2/6",
        quantile=lambda p, mu, scale: mu - scale * np.log(-np.log(p)),
        estimates=_gumbel_estimates,
        centre=0,
        regression=("x", "mu"),
    ),
    "uniform": Family(
        {"low": "real", "high": "real"},
        "-log(high - low)",
        Closed("log((high - x)/(high - low))"),
        mean="(low + high)/2",
        variance="(high - low)^2/12",
        quantile=lambda p, low, high: low + p * (high - low),
        estimates=_uniform_estimates,
        centre=0,
        ends=("low", "high"),
    ),
    "poisson": Family(
        {"mean": "positive"},
        "x*log(mean) - mean - loggamma(x + 1)",
        Incomplete(("x + 1",), "log(mean)", complement=True),
        mean="mean",
        variance="mean",
        quantile=_whole_quantile(lambda k, mean: _special().pdtr(k, mean)),
        estimates=lambda s: (s.mean,),
        centre=0,
        ends=("0", None),
        counts=True,
    ),
    "bernoulli": Family(
        {"p": "probability"},
        "x*log(p) + (1 - x)*log(1 - p)",
        Incomplete(("x + 1", "1 - x"), "log(p) - log(1 - p)", complement=True),
        mean="p",
        variance="p*(1 - p)",
        runaway=(0, _SEPARATED),
        quantile=lambda q, p: 1.0 * (q > 1 - p),
        estimates=lambda s: (s.mean,),
        centre=0,
        ends=("0", "1"),
        counts=True,
    ),
    "binomial": Family(
        {"n": "count", "p": "probability"},
        "loggamma(n + 1) - loggamma(x + 1) - loggamma(n - x + 1) + x*log(p) + (n - x)*log(1 - p)",
        Incomplete(("x + 1", "n - x"), "log(p) - log(1 - p)", complement=True),
        mean="n*p",
        variance="n*p*(1 - p)",
        runaway=(1, _SEPARATED),
        quantile=_whole_quantile(_binomial_cdf),
        estimates=lambda s: (2 * s.most, s.mean / (2 * s.most)),
        centre=1,
        ends=("0", "n"),
        counts=True,
    ),
    "negative_binomial": Family(
        {"mean": "positive", "size": "positive"},
        "loggamma(x + size) - loggamma(size) - loggamma(x + 1)"
        " + size*log(size) + x*log(mean) - (x + size)*log(size + mean)",
        Incomplete(("x + 1", "size"), "log(mean) - log(size)", complement=True),
        mean="mean",
        variance="mean + mean^2/size",
        runaway=(1, "The counts vary no more than those of poisson."),
        quantile=_whole_quantile(
            lambda k, mean, size: _special().betaincc(k + 1, size, mean / (size + mean))
        ),
        estimates=lambda s: (s.mean, s.mean**2 / np.maximum(s.variance - s.mean, s.mean / 20)),
        centre=0,
        ends=("0", None),
        counts=True,
        accurate="rising(size, x) - loggamma(x + 1) + x*log(mean) - (x + size)*log1p(mean/size)",
    ),
}
EVERYWHERE = (-inf, inf)


def named(name: str, *args: Expr) -> Expr:
    """A distribution as a node of a right side."""
    return Call(_PREFIX + name, *args)


def family_of_call(node: Expr) -> str | None:
    """The name of the distribution that this node is, if it is one."""
    is_one = isinstance(node, Call) and node.name.startswith(_PREFIX)
    return node.name.removeprefix(_PREFIX) if is_one else None
