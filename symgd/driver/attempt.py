"""One descent of the default method, finished and diagnosed."""

from dataclasses import replace

from ..arrays import Floats
from ..diagnose.diagnosis import diagnose, look_ahead
from ..diagnose.solution import Solution
from ..solve.local import LocalRun, run_local
from ..solve.loop import Limits, Method
from ..solve.nlp import NLP
from ..solve.refine import refine

_STEPS = 400  # after which a run is diagnosed, in case its valley has no end


def attempt(
    nlp: NLP,
    start: Floats,
    limits: Limits,
    before: LocalRun | None = None,
    method: Method | None = None,
    warm: bool = False,
) -> Solution:
    method = method or (nlp.approach if limits.tol is None else nlp.method)
    run = run_local(nlp, start, method, iteration_budget(nlp, limits, before), before, warm)
    run, optimality = refine(nlp, run, iteration_budget(nlp, limits, run))
    # On a kink the gradient shows nothing, so a survey waits for the smoothed formula.
    diagnosis = diagnose(nlp, run, optimality, survey=not nlp.nonsmooth)
    return Solution.of_run(run, diagnosis if nlp.nonsmooth else look_ahead(nlp, run, diagnosis))


def iteration_budget(nlp: NLP, limits: Limits, before: LocalRun | None) -> Limits:
    allowed = _STEPS + 4 * len(nlp.box.low)
    crawls = nlp.nonsmooth and (nlp.fit or nlp.constraints)
    if (nlp.sample and not nlp.constraints) or crawls:  # on many rows each step is slow
        allowed //= 8
    taken = before.steps if before else 0
    return replace(limits, max_steps=min(limits.max_steps, taken + allowed))
