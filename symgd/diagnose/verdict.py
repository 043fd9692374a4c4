"""What kind of point a run ended at. Each cause has one verdict, and nothing else sets one."""

from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto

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


class Cause(Enum):
    CONFIRMED = auto()  # by slope and curvature
    TOLERANCE = auto()  # the user's is met, and the curvature does not object
    DEGENERATE = auto()  # the curvature vanishes, but the profile rises: x^4
    KINK = auto()  # abs(x)
    EDGE = auto()  # of the domain, or of a jump: sqrt(x)
    FLAT = auto()  # (x + y)^2
    SADDLE = auto()  # x^3 at 0
    RUNAWAY = auto()  # x, or exp(-x)
    POLE = auto()  # log(x)
    ASYMPTOTE = auto()  # exp(-x), so far out that the slope has faded
    UNATTAINED = auto()  # where(x > 0, x, 1)
    INFEASIBLE = auto()  # the least violation is above zero
    DIVERGED = auto()  # at a fixed rate
    NOT_STATIONARY = auto()
    SINGULAR = auto()  # the Hessian, which the pure Newton method has to invert
    VIOLATION = auto()  # the run ended off the constraints, which may yet be met
    PLATEAU = auto()  # level here, and lower far away
    ROUNDING = auto()  # it swamps the cost here, though not close by
    OFF_CENTRE = auto()  # a column of data is too far from zero
    COLLAPSED = auto()  # a component of a mixture, onto a few rows
    UNDEFINED = auto()
    OUT_OF_STEPS = auto()
    INTERRUPTED = auto()


_CAUSES = {
    Verdict.OPTIMUM: (Cause.CONFIRMED, Cause.TOLERANCE, Cause.DEGENERATE, Cause.KINK, Cause.EDGE),
    Verdict.NOT_UNIQUE: (Cause.FLAT,),
    Verdict.SADDLE: (Cause.SADDLE,),
    Verdict.UNBOUNDED: (Cause.RUNAWAY, Cause.POLE, Cause.ASYMPTOTE, Cause.UNATTAINED),
    Verdict.INFEASIBLE: (Cause.INFEASIBLE,),
    Verdict.DIVERGED: (Cause.DIVERGED,),
    Verdict.STEP_LIMIT: (Cause.OUT_OF_STEPS, Cause.INTERRUPTED),
}
_VERDICTS = {cause: verdict for verdict, causes in _CAUSES.items() for cause in causes}


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    affected: tuple[int, ...] = ()  # the variables that are undetermined, run away or still move
    better: Floats | None = None  # a point to go on from, which came to light

    @property
    def verdict(self) -> Verdict:
        return _VERDICTS.get(self.cause, Verdict.STALLED)

    def lying_on(self, cause: Cause) -> Diagnosis:
        """For the optimum of a stand-in: what the real formula has there."""
        return replace(self, cause=cause) if self.verdict is Verdict.OPTIMUM else self


OPTIMUM = Diagnosis(Cause.CONFIRMED)


def indices(mask: Mask) -> tuple[int, ...]:
    return tuple(np.flatnonzero(mask).tolist())
