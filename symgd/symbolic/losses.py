"""What a fit makes of the misfit of one row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import sympy as sp
from sympy import Expr

from .rewrites import switches
from .tree import walk

# A loss is a formula in these. No typed name can equal them, as none holds a backtick.
SIGNAL, OBSERVED, SCALE = sp.symbols("`signal `observed `scale")


@dataclass(frozen=True)
class Loss:
    name: str
    formula: Expr
    # How standard errors follow from it. Residual losses, and only they, take the residual as
    # their signal; the others take the model's value or its logarithm or log-odds.
    kind: Literal["squares", "robust", "likelihood", "general"]
    tuning: float = 0.0  # the scale in standard deviations, for 95% efficiency on normal errors
    reading: str = ""  # a sentence for the report
    convex: bool = False  # smooth and convex in the signal, and defined for every value of it

    @cached_property
    def nonsmooth(self) -> bool:
        return not self.convex and any(switches(node, {SIGNAL}) for node in walk([self.formula]))

    @property
    def of_residual(self) -> bool:
        return self.kind in ("squares", "robust")
