"""A method with its settings and limits, ready to run."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..analysis.history import History
from ..compile.compiled import Compiled
from ..solve.loop import Limits, Method
from ..solve.methods import METHODS
from ..solve.methods.fixed_rate import FixedRate, Rate
from ..solve.methods.line_search import LineSearch
from ..solve.objective import Evaluation, Order
from ..solve.path import Journal, Path
from .options import Options
from .schedules import Schedule

_AUTO_STEPS = 20_000


@dataclass(frozen=True)
class Plan:
    name: str
    method: Method | None  # None for `auto`
    limits: Limits

    @property
    def rate(self) -> Rate | None:
        return self.method.rates[0] if isinstance(self.method, FixedRate) else None

    @property
    def has_varying_steps(self) -> bool:
        """Whether a schedule or a line search gives each step a length of its own."""
        return callable(self.rate) or isinstance(self.method, LineSearch)

    def singly(self) -> list[Plan]:
        """A plan for each rate, without what only a live run needs."""
        methods: list[Method | None] = [self.method]
        if isinstance(whole := self.method, FixedRate):
            rules = [replace(whole.rule, rate=rate) for rate in whole.rates]
            methods = [replace(whole, rule=rule, rates=(rule.rate,)) for rule in rules]
        limits = replace(self.limits, callback=None, journal=None)
        return [Plan(self.name, method, limits) for method in methods]


def plan_for(name: str, compiled: Compiled, options: Options) -> Plan:
    max_steps = options.max_steps
    if max_steps is None:
        auto = _AUTO_STEPS + 4 * compiled.layout.size
        max_steps = auto if name == "auto" else METHODS[name].max_steps
    for rate in options.rate if options.is_fixed_rate(name) else ():
        if isinstance(rate, Schedule):
            rate.refuse_unusable(max_steps)
    callback = _callback(compiled, options)
    limits = Limits(max_steps, options.tol, callback, options.max_steps is not None, Journal())
    return Plan(name, None if name == "auto" else _method(name, compiled, options), limits)


def _method(name: str, compiled: Compiled, options: Options) -> Method:
    named = METHODS[name]
    settings = {key: value for key, value in options.settings.items() if key in named.options()}
    if named.is_dense or (compiled.problem.constraints and name in ("gd", "lbfgs")):
        compiled.refuse_dense(f"The method {name}")
    if named.rule is None or not options.is_fixed_rate(name):
        assert named.adaptive is not None
        return named.adaptive(**settings)
    rule = named.rule(**{key: settings[key] for key in settings.keys() - {*named.settings}})
    method = named.at_rate(rule, options.rate or (rule.rate,))
    if method.order is Order.HESSIAN:
        compiled.refuse_dense(f"The method {name}, with a rate,")
    if options.update != "sequential":
        return method
    order = dict.fromkeys([*options.start, *compiled.problem.parameters])
    parts = [compiled.layout.slices[parameter] for parameter in order]
    turns = tuple(slice(k, k + 1) for part in parts for k in range(part.start, part.stop))
    return replace(method, turns=turns)


def _callback(compiled: Compiled, options: Options) -> Callable[[Evaluation], object] | None:
    """Steps are counted across the stages of a run, and valued by the formula as typed."""
    if (user := options.callback) is None:
        return None
    step, last = -1, np.zeros(0)

    def callback(here: Evaluation) -> object:
        nonlocal step, last
        if np.array_equal(here.point, last):
            return False
        step, last, nlp = step + 1, here.point, compiled.nlp
        if nlp.constraints or nlp.nonsmooth:
            here = replace(nlp.objective(here.point, Order.GRADIENT), step_length=here.step_length)
        path = Path.through(np.array([step]), here)
        return user(History.of(path, compiled.layout, compiled.sign)[0])

    return callback
