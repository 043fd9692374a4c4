"""The stationary points of a piece, with some of its limits held as equalities."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import sympy as sp
from sympy import Expr

from ..solving.budget import TooHardError, share
from ..solving.enclosure import enclosure
from ..solving.factors import derivative, tidy
from ..solving.matrices import full_minors
from ..solving.signs import NONNEGATIVE, POSITIVE, Condition, Region
from ..solving.systems import solutions_of
from ..solving.waves import period
from .exercise import Exercise
from .loci import Locus, listed, sample
from .pieces import Piece


@dataclass
class Found:
    loci: list[Locus] = field(default_factory=list)
    complete: bool = True
    assumed: list[Expr] = field(
        default_factory=list
    )  # expressions in the constants, taken as not 0

    def add(self, other: Found) -> None:
        self.loci += other.loci
        self.complete &= other.complete
        self.assumed += [expr for expr in other.assumed if expr not in self.assumed]


def lagrangian(formula: Expr, equalities: Sequence[Expr], multipliers: Sequence[Expr]) -> Expr:
    return formula - sp.Add(*(m * g for m, g in zip(multipliers, equalities, strict=True)))


@dataclass(frozen=True)
class Face:
    exercise: Exercise
    piece: Piece
    active: tuple[Expr, ...] = ()

    @property
    def equalities(self) -> list[Expr]:
        return [*self.piece.equalities, *(seam.expr for seam in self.piece.seams), *self.active]

    def stationary(self) -> Found:
        """Where the gradient is a combination of the gradients of the equalities."""
        equalities, own = self.equalities, self.exercise.multipliers
        multipliers = [*own, *(sp.Dummy("μ", real=True) for _ in equalities[len(own) :])]
        function = lagrangian(self.piece.formula, equalities, multipliers)
        try:
            slopes = [derivative(function, x) for x in self.exercise.variables]
        except TooHardError:
            return Found(complete=False)
        return self._solutions([*slopes, *equalities], multipliers)

    def dependent(self) -> Found:
        """Where the gradients of the equalities are dependent, so that Lagrange's method fails."""
        if not (equalities := self.equalities):
            return Found()
        try:
            with share(0.5):
                rows = [[derivative(g, x) for x in self.exercise.variables] for g in equalities]
                minors = list(full_minors(rows))
        except TooHardError:
            return Found(complete=False)
        return self._solutions([*minors, *equalities], [])

    def candidates(self) -> Found:
        """Every point at which the formula can be highest or lowest along the face."""
        if len(self.equalities) >= len(self.exercise.variables):
            return self._solutions(self.equalities, [])
        found = self.stationary()
        found.add(self.dependent())
        return found

    def _solutions(self, equations: list[Expr], multipliers: list[Expr]) -> Found:
        try:
            with share(0.9):
                periods = self._periods(equations)
                found = self._within(equations, multipliers, periods)
                if periods and any(locus.free for locus in found.loci):  # a period would cut curves
                    found = self._within(equations, multipliers, {})
                return found
        except TooHardError:
            return Found(complete=False)

    def _periods(self, equations: list[Expr]) -> dict[Expr, Expr]:
        """Of the variables that have no end, and in which all but their bounds repeats."""
        bounds = self.exercise.bounds
        exprs = [*equations, *(c.expr for c in self.piece.all_conditions if c not in bounds)]
        ranges = Region(bounds).ranges
        periods = {x: period(exprs, x) for x in self.exercise.variables}
        return {
            x: length
            for x, length in periods.items()
            if length is not None and not (enclosure(x, ranges) / enclosure(length)).delta < 4
        }

    def _within(
        self, equations: list[Expr], multipliers: list[Expr], periods: dict[Expr, Expr]
    ) -> Found:
        """Solved within one period, and then repeated."""
        variables, bounds = self.exercise.variables, self.exercise.bounds
        later = [bound for bound in bounds if bound.expr.has(*periods)]
        conditions = [*self.piece.premises, *(bound for bound in bounds if bound not in later)]
        conditions += [c for c in self.piece.all_conditions if c not in bounds]
        for x, length in periods.items():
            conditions += [Condition(x, NONNEGATIVE), Condition(length - x, POSITIVE)]
        solutions = solutions_of(equations, conditions, [*multipliers, *variables])
        found = Found([], solutions.complete, solutions.assumed)
        for case in solutions.cases:
            place = {x: case.values[x] for x in variables}
            place |= {x: place[x] + p * sp.Dummy("k", integer=True) for x, p in periods.items()}
            known = {m: tidy(case.values[m]) for m in self.exercise.multipliers if m in case.values}
            is_determined = not any(value.has(*multipliers) for value in known.values())
            region = Region(
                [*case.conditions, *(Condition(e.xreplace(place), s) for e, s in later)]
            )
            if region.is_empty:
                continue
            kept = tuple(c for c in region.conditions if not c.expr.has(*multipliers))
            equation = case.equations[0] if case.equations else None
            locus = Locus(self.piece, place, known if is_determined else {}, kept, equation)
            for member in listed(locus) if locus.is_solved else [None]:
                if member and (member.is_point or sample(member)):
                    found.loci.append(member)
                else:
                    found.complete = False
        return found
