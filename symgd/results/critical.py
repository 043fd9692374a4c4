"""What `critical` returns."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..language.writing import readable
from ..run.options import Options
from ..symbolic.convert import from_sympy
from ..symbolic.printing import to_text
from ..symbolic.problem import Problem
from .reportable import Reportable
from .single import Formulas, plain

if TYPE_CHECKING:
    from ..exact.critical.finding import Answer, Spot
    from .points import Family, Point


class CriticalPoints(Formulas, Reportable):
    """The outcome of `critical`. Print it for the worked answer."""

    kind = "critical"
    compiled = None

    def __init__(self, problem: Problem, options: Options, answer: Answer) -> None:
        self.problem, self.options, self.answer = problem, options, answer

    def _described(self, spots: list[Spot], has_kind: bool = True) -> list[Any]:
        from .points import described

        return described(self.problem, spots, has_kind)

    @cached_property
    def points(self) -> list[Point]:
        """From left to right. One point stands for each family that repeats with a period."""
        return self._described(self.answer.representatives)

    @cached_property
    def families(self) -> list[Family]:
        """Curves and surfaces of points, and points that repeat."""
        return self._described([s for s in self.answer.stationary.each if not s.locus.is_point])

    @property
    def complete(self) -> bool:
        """Whether it is proven that there is no point but `points`, given the `assumptions`."""
        found = self.answer.stationary
        return found.complete and all(spot.locus.is_point for spot in found.each)

    @property
    def infinite(self) -> bool:
        """Whether it is proven that there are infinitely many."""
        return self.answer.is_infinite

    @cached_property
    def assumptions(self) -> list[sp.Basic]:
        """The special values of the constants that were not looked into."""
        from .points import Naming

        return list(map(Naming(self.problem).relation, self.answer.assumptions))

    @cached_property
    def singular(self) -> list[Point | Family]:
        """Candidates for an extreme with no derivative, or with dependent constraints."""
        return self._described(self.answer.singular.each)

    @cached_property
    def boundary(self) -> list[Point | Family]:
        """Candidates for an extreme on the bounds and inequalities."""
        return self._described(self.answer.boundary.each, has_kind=False)

    @cached_property
    def highest(self) -> list[Point | Family]:
        """Where the absolute maximum is, if the region is closed and bounded and that is proven."""
        extremes = self.answer.extremes
        return self._described(extremes.highest, has_kind=False) if extremes else []

    @cached_property
    def lowest(self) -> list[Point | Family]:
        """Likewise for the absolute minimum."""
        extremes = self.answer.extremes
        return self._described(extremes.lowest, has_kind=False) if extremes else []

    def table(self) -> dict[str, list[Any]]:
        """A row for each single point. A value that depends on constants is a formula."""
        roles: dict[str, list[Any]] = {"critical": self.points}
        roles |= {"singular": self.singular, "boundary": self.boundary}
        rows = [(role, p) for role, each in roles.items() for p in each if hasattr(p, "params")]
        places = [as_fields(point.params or point.exact or {}) for _, point in rows]
        names = self.problem.parameters
        role, value, kind = (self.problem.unused_symbol(n).name for n in ("role", "value", "kind"))
        return {
            role: [role for role, _ in rows],
            **{name: [place.get(name, "") for place in places] for name in names},
            value: [as_fields(point.value) for _, point in rows],
            kind: [str(point.kind or "") for _, point in rows],
        }

    def to_dict(self) -> dict[str, Any]:
        names = ["complete", "infinite", "assumptions", "points", "families", "singular"]
        names += ["boundary", "highest", "lowest"]
        return plain(
            self._formula_fields()
            | {
                "variables": self.problem.parameters,
                "constants": [
                    name for name in self.problem.fixed if name not in self.options.fixed
                ],
                "constraints": [str(constraint) for constraint in self.problem.constraints],
                "notes": self.problem.notes,
            }
            | {name: as_fields(getattr(self, name)) for name in names}
        )

    def __reduce__(self) -> tuple:
        return _again, (self.problem, self.options)

    def __repr__(self) -> str:
        return f"<CriticalPoints of {to_text(self.problem.written.goal):.80}>"


def _again(problem: Problem, options: Options) -> CriticalPoints:
    from ..exact.critical.exercise import Exercise
    from ..exact.critical.finding import Answer

    answer = Answer(Exercise.of(problem, options.bounds, options.fixed))
    return CriticalPoints(problem, options, answer)


def as_fields(value: Any) -> Any:
    """For JSON, with expressions in the formula language, or None if it cannot write them."""
    if isinstance(value, sp.Basic):
        with suppress(InputError):
            return readable(from_sympy(value)) if not value.has(sp.CRootOf) else None
        return None
    if isinstance(value, list):
        return list(map(as_fields, value))
    if isinstance(value, dict):
        found = {key: as_fields(item) for key, item in value.items()}
        is_place = all(isinstance(item, Expr) for item in value.values())
        return None if is_place and None in found.values() else found
    return as_fields(vars(value)) if hasattr(value, "__dataclass_fields__") else value
