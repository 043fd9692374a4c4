"""The distribution of one row's observed value, as formulas of that row."""

from dataclasses import dataclass

from sympy import Expr, Integer

from ..tree import ZERO
from .table import FAMILIES, Family

type Support = tuple[float, float]  # an open end is infinite


@dataclass(frozen=True)
class Condition:
    """What `subject` has to be in every row, which can be checked if it holds no parameter."""

    subject: Expr
    holds: Expr  # a comparison
    wanted: str  # completes "... has to be"


@dataclass(frozen=True)
class Component:
    """A term of a mixture, or the whole of any other distribution."""

    name: str  # of its family, or else "typed" or "point"
    args: tuple[Expr, ...]  # the family's; a typed density as it is typed; the place of a point
    weight: Expr
    log_density: Expr = ZERO  # of a row under it alone, and hugely negative where it has none

    @property
    def family(self) -> Family | None:
        return FAMILIES.get(self.name)

    def end(self, side: int) -> Expr | None:
        """The least (0) or the most (1) that its value can be, if there is such a limit."""
        if self.name == "point":
            return self.args[0]
        if not self.family or (end := self.family.ends[side]) is None:
            return None
        args = dict(zip(self.family.arguments, self.args, strict=True))
        return args[end] if end in args else Integer(end)


@dataclass(frozen=True)
class Shorthand:
    """A part of the likelihood that a report gives a letter."""

    part: Expr
    letter: str
    logarithm: Expr | None = None  # of the part, if that is simpler


@dataclass(frozen=True)
class Distribution:
    observed: Expr
    components: tuple[Component, ...]
    support: Support
    censored: Expr | None  # not 0 in the rows whose true value is larger than the observed one
    log_likelihood: Expr  # in the form that keeps its digits, and undefined outside its domain
    posed: Expr  # its negative, as a textbook poses it
    shorthands: tuple[Shorthand, ...]
    log_density: Expr  # of a row that is not censored; for counts, of the probability
    cdf: Expr
    mean: Expr  # the centre of a symmetric distribution that has no mean
    variance: Expr
    conditions: tuple[Condition, ...]
    gaps: tuple[Expr, ...]  # from the observed value to each end that moves, as those of uniform do
    is_truncated: bool
    counts: bool
    notes: tuple[str, ...] = ()  # sentences on how it was read

    @property
    def family(self) -> Family | None:
        """If it is a single named distribution, truncated or not."""
        return None if self.components[1:] else self.components[0].family

    @property
    def typed_densities(self) -> list[Expr]:
        return [component.args[0] for component in self.components if component.name == "typed"]
