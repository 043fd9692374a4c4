"""What kind of point a run ended at."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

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
    # For an optimum: "corner", "degenerate", "edge" or "tolerance". For no finite one: "plateau" or
    # "pole". For a run that did not finish: "centre", "plateau", "undefined" or "asked".
    detail: str = ""
    better: Array | None = None  # a lower point that came to light


OPTIMUM = Finding(Verdict.OPTIMUM)


def places(mask: Array) -> tuple[int, ...]:
    return tuple(np.flatnonzero(mask).tolist())
