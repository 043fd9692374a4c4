"""One record of a formula and its derivatives, which reports, kernels and exports all read."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from sympy import Expr

from .calculus import Derivatives, rounding
from .tree import ZERO, leaves


@dataclass(frozen=True)
class Differentiated:
    """Each part is worked out when it is first read."""

    value: Expr
    variables: tuple[Expr, ...]
    derive: Derivatives = field(default_factory=Derivatives, compare=False)

    @cached_property
    def first(self) -> dict[Expr, Expr]:
        return {variable: self.derive(self.value, variable) for variable in self.variables}

    @cached_property
    def second(self) -> dict[tuple[Expr, Expr], Expr]:
        """The upper triangle, without its zeros."""
        rank = {variable: k for k, variable in enumerate(self.variables)}
        pairs = {
            (a, b): self.derive(slope, b)
            for a, slope in self.first.items()
            for b in sorted(leaves(slope) & rank.keys(), key=rank.__getitem__)
            if rank[b] >= rank[a]
        }
        return {pair: expr for pair, expr in pairs.items() if expr is not ZERO}

    @cached_property
    def error(self) -> Expr:
        return rounding(self.value)


@lru_cache(maxsize=512)
def differentiated(value: Expr, variables: tuple[Expr, ...]) -> Differentiated:
    return Differentiated(value, variables)
