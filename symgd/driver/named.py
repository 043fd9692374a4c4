"""A method that the user named does only what was asked. Its end is diagnosed like any other."""

from dataclasses import replace

from ..arrays import Floats, Indices
from ..diagnose.diagnosis import conclude_named, diagnose
from ..diagnose.solution import Solution
from ..diagnose.verdict import Cause, Diagnosis, Verdict
from ..solve.local import LocalRun, run_local
from ..solve.loop import Limits, Method, Stop, descend
from ..solve.methods.fixed_rate import FixedRate
from ..solve.methods.fused import Stepper, run_fused_steps
from ..solve.methods.newton import PureNewton, newton_step
from ..solve.nlp import NLP
from ..solve.objective import Objective, Order
from ..solve.optimality import check_fits
from ..solve.path import Journal
from ..solve.tolerances import SAME_COST, SIGNIFICANT
from .restoration import confirm_feasibility, restore_feasibility
from .smoothing import smooth_kinks

_ONWARD_STEPS = 5000


def run_named(
    nlp: NLP,
    starts: Floats,
    method: Method,
    limits: Limits,
    stepper: Stepper | None = None,
    stand_in: Objective | None = None,
    groups: Indices | None = None,
) -> list[LocalRun]:
    """A run for each start. A stand-in is descended in place of the objective."""
    if nlp.constraints is not None:
        return [run_local(nlp, start, method, limits) for start in starts]
    journal, resume, first = limits.journal or Journal(), None, starts
    journal.parts = []
    trace = journal.trace()
    if stepper is not None and isinstance(method, FixedRate) and limits.callback is None:
        first, resume = run_fused_steps(
            nlp.objective, starts, method, stepper, nlp.box, limits, trace
        )
    run = descend(stand_in or nlp.objective, first, method, nlp.box, limits, groups, trace, resume)
    runs = [LocalRun.of(nlp.box, run, trace, member) for member in range(len(starts))]
    return runs if stand_in is None else [each.moved_to(nlp, each.point) for each in runs]


def diagnosed(nlp: NLP, run: LocalRun, method: Method, limits: Limits) -> Solution:
    if run.stop is Stop.RAN_AWAY and isinstance(method, FixedRate) and run.cost > run.path.costs[0]:
        run = replace(run, stop=Stop.DIVERGED)  # uphill, so it shows nothing about the cost
    is_fit = nlp.fit is not None and nlp.constraints is None and run.stop is not Stop.TOLERANCE
    here = nlp.objective(run.point[None], Order.GAUSS_NEWTON) if is_fit else None
    confirmed = here is not None and check_fits(nlp, here).confirmed[0]
    last = Solution.of_run(run, diagnose(nlp, run, bool(confirmed), survey=not nlp.nonsmooth))
    # Restoration belongs to the interior-point method, whatever gives that its curvature.
    if last.cause is Cause.VIOLATION and run.stop is not Stop.STEP_LIMIT:
        run = last = restore_feasibility(nlp, last, limits, method) or last
    if last.cause is Cause.RUNAWAY:
        run = last = confirm_feasibility(nlp, last, limits) or last
    # On a kink the gradient shows nothing, so see whether there is anywhere lower to go.
    further = Limits(run.steps + _ONWARD_STEPS)
    if last.cause is Cause.NOT_STATIONARY and (onward := smooth_kinks(nlp, last, further)):
        margin = SAME_COST / 10 * abs(run.path.costs[0] - run.cost) + SIGNIFICANT * run.end.noise[0]
        if onward.cost >= run.cost - margin:
            last = replace(last, diagnosis=onward.diagnosis)
    if isinstance(method, PureNewton) and last.verdict in (Verdict.SADDLE, Verdict.STALLED):
        last = replace(last, diagnosis=_where_singular(nlp, run) or last.diagnosis)
    return replace(last, diagnosis=conclude_named(run, last.diagnosis, method))


def _where_singular(nlp: NLP, run: LocalRun) -> Diagnosis | None:
    """With no curvature there is no Newton step left, which must not pass for a level point."""
    if not newton_step(run.end, nlp.box)[1][0]:
        return None
    if run.cost > run.path.costs[0] and run.grown(10).any():  # so far out that it has faded
        return Diagnosis(Cause.DIVERGED)
    return Diagnosis(Cause.SINGULAR) if run.stop is Stop.STUCK else None
