"""The interval form of each operation that a tape can hold."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from ..arrays import Floats
from ..symbolic import intervals
from ..symbolic.enclosures import X_LOG_X, Enclosure
from ..symbolic.functions import FUNCTIONS
from ..symbolic.intervals import Interval
from ..symbolic.special import NAMESPACE
from ..symbolic.special_enclosures import EXPREL
from .tape import Ratio


def _power_sign(base: Interval, exponent: Interval) -> Interval:
    return np.array([np.where(base[0] < 0, -1.0, 1.0), np.ones_like(base[0])])


def _power_domain(base: Interval, exponent: Interval) -> Interval:
    """A negative number has whole powers."""
    return np.array(
        [base[0], np.where(intervals.holds_whole(exponent), np.maximum(base[1], 0.0), base[1])]
    )


_OWN = {
    "product": Enclosure(intervals.multiply),
    "x log x": X_LOG_X,
    "exprel": EXPREL,  # (exp(u) - 1)/u
    "power sign": Enclosure(_power_sign, lambda base, _: base[0] < 0),
    "power domain": Enclosure(_power_domain),
}


def _power(exponent: Ratio) -> Enclosure:
    def enclose(u: Interval) -> Interval:
        return intervals.power(u, exponent)

    if exponent.denominator > 1:
        return Enclosure(enclose, lambda u: u[0] < 0 if exponent > 0 else u[0] <= 0)
    return Enclosure(enclose, None if exponent > 0 else lambda u: intervals.holds(u, 0.0))


def _break(name: str, detail: Any) -> Enclosure:
    breaks = enclosure_of(name, detail).breaks
    assert breaks is not None
    return Enclosure(lambda *args: intervals.entire_where(breaks(*args), np.zeros_like(args[0])))


@lru_cache(maxsize=1024)
def enclosure_of(name: str, detail: Any = None) -> Enclosure:
    """For any operation that has arguments and is not linear."""
    if name == "power":
        return _power(detail)
    if name == "break":
        return _break(*detail)
    form = _OWN.get(name) or FUNCTIONS[name].interval
    return form.of_order(detail) if form.of_order and detail is not None else form


@lru_cache(maxsize=1024)
def plain_form(name: str, detail: Any = None) -> Callable[..., Floats]:
    """The same on points. What NumPy lacks is the middle of its range."""
    if name == "product":
        return np.multiply
    if name == "power":
        return lambda u: u ** float(detail)
    if detail is None and name in FUNCTIONS and FUNCTIONS[name].numpy == f"{name}({{0}})":
        return NAMESPACE[name]
    enclose = enclosure_of(name, detail).range
    return lambda *args: enclose(*(np.array([u, u]) for u in args)).mean(axis=0)
