"""What kind of point a run ended at."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ..arrays import Floats, Mask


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
class Diagnosis:
    verdict: Verdict
    affected: tuple[int, ...] = ()  # the variables that are undetermined, run away or still move
    # For an optimum: "corner", "degenerate", "edge" or "tolerance". For no finite one: "plateau" or
    # "pole". For a run that did not finish: "centre", "plateau", "undefined" or "asked".
    detail: str = ""
    better: Floats | None = None  # a lower point that came to light


OPTIMUM = Diagnosis(Verdict.OPTIMUM)


def places(mask: Mask) -> tuple[int, ...]:
    return tuple(np.flatnonzero(mask).tolist())
