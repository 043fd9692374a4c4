"""A rate that changes from step to step, such as 0.5/sqrt(k)."""

from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats
from ..compile.kernel import constants, value_of
from ..errors import InputError
from ..language.parsing import expression
from ..symbolic.functions import is_comparison
from ..symbolic.rewrites import with_real_roots
from ..symbolic.tree import Indexed, Sum, names, walk

COUNT = sp.Symbol("k")
_CHECKED = 100_000  # steps, of which every rate is checked before the run


class Schedule(str):
    """It is the text that was typed, so that this finds its run in a comparison."""

    @cached_property
    def formula(self) -> Expr:
        return expression(self)

    def __call__(self, counts: Floats) -> Floats:
        """The rate of each step. The first is step 1."""
        return value_of(with_real_roots(self.formula), {COUNT: counts}) + 0 * counts

    def __format__(self, specification: str) -> str:
        return str(self)  # also where a number would be rounded

    def __getstate__(self) -> None:
        return None

    def refuse_unusable(self, steps: int) -> None:
        """A rate may be 0 for a while, as at the start of a warm-up."""
        spread = np.geomspace(1, max(steps, 1), 1000).round()
        counts = np.union1d(np.arange(1.0, min(steps, _CHECKED) + 1), spread)
        rates = self(counts)
        for k in np.flatnonzero(~(np.isfinite(rates) & (rates >= 0)))[:1]:
            value = "undefined" if np.isnan(rates[k]) else f"{rates[k]:.3g}"
            fewer = f", or set max_steps to {counts[k - 1]:.0f}" if k else ""
            raise InputError(
                f"The rate {self} is {value} at step k = {counts[k]:.0f}. "
                f"Give one that stays finite and is never negative{fewer}."
            )


def read_rate(name: str, text: str) -> Any:
    """A schedule or, if the formula has no k, its value."""
    example = "Give a number, or a formula in the step's number k, such as 0.5/sqrt(k)."
    schedule = Schedule(text.strip())
    try:
        formula = schedule.formula
    except InputError as error:
        raise InputError(f"{name} is {text!r:.60}, which cannot be read. {error}") from None
    is_plain = not any(isinstance(node, Indexed | Sum) for node in walk([formula]))
    if is_comparison(formula) or not is_plain or {*names(formula)} - {COUNT.name}:
        raise InputError(f"{name} is {text!r:.60}. {example}")
    return schedule if names(formula) else constants([with_real_roots(formula)])[0]
