"""One case of a system: its equations, its conditions, and what is solved so far."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from sympy import Expr

from .factors import substituted
from .inversion import Branch
from .signs import POSITIVE, Condition


@dataclass(frozen=True)
class Case:
    """The points where all the equations are 0 and the conditions hold.

    In a solution, the unknowns that are left are free, but for any one equation that is left.
    """

    equations: tuple[Expr, ...]
    conditions: tuple[Condition, ...]
    unknowns: tuple[Expr, ...]  # in the order in which they are best eliminated
    values: Mapping[Expr, Expr] = field(default_factory=dict)
    depth: int = 0
    tried: frozenset[Callable] = frozenset()  # steps that would only go round in a circle

    def replacing(self, old: Iterable[Expr], new: Branch) -> Case:
        kept = (equation for equation in self.equations if equation not in old)
        return replace(
            self, equations=(*new.equations, *kept), conditions=(*self.conditions, *new.conditions)
        )

    def with_values(self, values: Mapping[Expr, Expr]) -> Case:
        positive = [Condition(value, POSITIVE) for x, value in values.items() if x.is_positive]
        later = (Condition(substituted(e, values), signs) for e, signs in self.conditions)
        return Case(
            tuple(substituted(equation, values) for equation in self.equations),
            (*positive, *later),
            tuple(x for x in self.unknowns if x not in values),
            {**{x: substituted(value, values) for x, value in self.values.items()}, **values},
            self.depth,
        )

    def unknowns_in(self, *exprs: Expr) -> list[Expr]:
        held = set().union(*(expr.free_symbols for expr in exprs))
        return [x for x in self.unknowns if x in held]
