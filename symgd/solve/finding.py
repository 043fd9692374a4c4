"""What kind of point a run ended at."""

from dataclasses import dataclass
from enum import StrEnum

from .objective import Array


class Verdict(StrEnum):
    OPTIMUM = "optimum"
    NOT_UNIQUE = "not-unique"
    SADDLE = "saddle"
    UNBOUNDED = "unbounded"
    INFEASIBLE = "infeasible"
    DIVERGED = "diverged"
    STALLED = "stalled"
    STEP_LIMIT = "step-limit"

    @property
    def success(self) -> bool:
        return self in (Verdict.OPTIMUM, Verdict.NOT_UNIQUE)

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    concerned: tuple[int, ...] = ()  # the variables that are undetermined, run away or still move
    detail: str = ""  # "plateau", "corner", "degenerate", "tolerance", "undefined" or "asked"
    better: Array | None = None  # a lower point that came to light


OPTIMUM = Finding(Verdict.OPTIMUM)
