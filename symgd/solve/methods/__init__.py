"""The named methods. Adding one is writing its rule or direction, and a row here."""

from collections.abc import Callable
from dataclasses import dataclass, fields

from ..loop import Method
from ..objective import Order
from .fixed_rate import Adam, Momentum, Nesterov, RMSProp, Rule
from .line_search import BFGS, LBFGS, LineSearch, Steepest
from .trust_region import TrustRegion

NEWTON = TrustRegion()
# Gauss-Newton converges linearly, so the last three digits would cost as many steps as six others.
LEVENBERG_MARQUARDT = TrustRegion(Order.GAUSS_NEWTON, precision=2e-13)


@dataclass(frozen=True)
class MethodEntry:
    title: str
    max_steps: int
    rule: type[Rule] | None = None  # used at a fixed rate
    adaptive: Callable[..., Method] | None = None  # used without one
    is_dense: bool = False  # whether it keeps a matrix of every pair of variables
    settings: tuple[str, ...] = ()  # the keywords of `adaptive`

    def options(self) -> tuple[str, ...]:
        of_rule = fields(self.rule) if self.rule else ()
        return self.settings + tuple(field.name for field in of_rule)

    def is_fixed_rate(self, rate_given: bool) -> bool:
        return self.rule is not None and (self.adaptive is None or rate_given)


METHODS = {
    "gd": MethodEntry("gradient descent", 10_000, Rule, lambda: LineSearch(Steepest())),
    "momentum": MethodEntry("gradient descent with momentum", 10_000, Momentum),
    "nesterov": MethodEntry("Nesterov's accelerated gradient", 10_000, Nesterov),
    "rmsprop": MethodEntry("RMSProp", 10_000, RMSProp),
    "adam": MethodEntry("Adam", 10_000, Adam),
    "bfgs": MethodEntry("BFGS", 5_000, adaptive=lambda: LineSearch(BFGS()), is_dense=True),
    "lbfgs": MethodEntry(
        "L-BFGS", 10_000, adaptive=lambda memory=10: LineSearch(LBFGS(memory)), settings=("memory",)
    ),
    "newton": MethodEntry("Newton's method in a trust region", 2_000, adaptive=lambda: NEWTON),
    "lm": MethodEntry("Levenberg-Marquardt", 2_000, adaptive=lambda: LEVENBERG_MARQUARDT),
}
