"""The named methods. Adding one is writing its rule or direction, and a row here."""

from collections.abc import Callable
from dataclasses import dataclass, fields

from ..loop import Method
from ..objective import Order
from .exact_search import ExactSearch
from .fixed_rate import AdaGrad, Adam, FixedRate, Momentum, Nesterov, RMSProp, Rule
from .line_search import BFGS, LBFGS, Conjugate, LineSearch, Steepest
from .newton import PureNewton
from .trust_region import TrustRegion

NEWTON = TrustRegion()
# Gauss-Newton converges linearly, so the last three digits would cost as many steps as six others.
LEVENBERG_MARQUARDT = TrustRegion(Order.GAUSS_NEWTON, precision=2e-13)
LINE_SEARCHES = {"backtracking": LineSearch, "exact": ExactSearch}


@dataclass(frozen=True)
class MethodEntry:
    title: str
    max_steps: int
    rule: type[Rule] | None = None  # used at a fixed rate
    adaptive: Callable[..., Method] | None = None  # used without one
    is_dense: bool = False  # whether it keeps a matrix of every pair of variables
    settings: tuple[str, ...] = ()  # the keywords of `adaptive`
    at_rate: type[FixedRate] = FixedRate  # what applies the rule

    def options(self) -> tuple[str, ...]:
        of_rule = fields(self.rule) if self.rule else ()
        return self.settings + tuple(field.name for field in of_rule)

    def is_fixed_rate(self, rate_given: bool) -> bool:
        return self.rule is not None and (self.adaptive is None or rate_given)


def _gd(line_search: str = "backtracking") -> Method:
    return LINE_SEARCHES[line_search](Steepest())


def _cg(line_search: str = "exact") -> Method:
    """The directions are conjugate only if each search is accurate."""
    return LINE_SEARCHES[line_search](Conjugate())


def _bfgs(line_search: str = "backtracking") -> Method:
    """An exact search needs no guess at the scale, so it starts from the identity, as by hand."""
    return LINE_SEARCHES[line_search](BFGS(is_scaled=line_search != "exact"))


def _lbfgs(line_search: str = "backtracking", memory: int = 10) -> Method:
    return LINE_SEARCHES[line_search](LBFGS(memory))


_SEARCH = ("line_search",)
METHODS = {
    "gd": MethodEntry("gradient descent", 10_000, Rule, _gd, settings=_SEARCH),
    "momentum": MethodEntry("gradient descent with momentum", 10_000, Momentum),
    "nesterov": MethodEntry("Nesterov's accelerated gradient", 10_000, Nesterov),
    "rmsprop": MethodEntry("RMSProp", 10_000, RMSProp),
    "adam": MethodEntry("Adam", 10_000, Adam),
    "adagrad": MethodEntry("AdaGrad", 10_000, AdaGrad),
    "cg": MethodEntry("conjugate gradients", 10_000, adaptive=_cg, settings=_SEARCH),
    "bfgs": MethodEntry("BFGS", 5_000, adaptive=_bfgs, is_dense=True, settings=_SEARCH),
    "lbfgs": MethodEntry("L-BFGS", 10_000, adaptive=_lbfgs, settings=(*_SEARCH, "memory")),
    "newton": MethodEntry("Newton's method", 2_000, Rule, lambda: NEWTON, at_rate=PureNewton),
    "lm": MethodEntry("Levenberg-Marquardt", 2_000, adaptive=lambda: LEVENBERG_MARQUARDT),
}
