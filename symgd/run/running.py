"""Run a plan on a compiled problem."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..compile.compiled import Compiled
from ..compile.fit import Fit
from ..compile.minibatches import MiniBatches
from ..compile.stepper import stepper_for
from ..diagnose.solution import Solution, is_lower
from ..diagnose.verdict import Cause, Diagnosis
from ..driver.driver import solve_local
from ..driver.named import diagnosed, run_named
from ..errors import InputError
from ..search.best import Outcome, solve
from ..search.exploring import explore
from ..search.fits import is_searched_whole, with_outlying_rows
from ..search.given_starts import is_poor
from ..search.minima import minima_of
from ..solve.local import LocalRun
from ..solve.loop import Method, Stop
from ..solve.methods.fixed_rate import FixedRate
from ..solve.objective import Evaluation
from ..solve.path import Path
from .options import Options
from .plans import Plan
from .preparing import start_of

_WORTH_COMPILING = 500  # steps, from which a fixed-rate rule is compiled
_FULL_HISTORY = 200_000  # rows times parameters, up to which a mini-batch run reports full costs


def searches_first(start: Floats, options: Options, method: Method | None) -> bool:
    by_default = options.search is None and method is None and bool(np.isnan(start).any())
    return by_default or options.search == "global"


def _proves_at_once(compiled: Compiled, options: Options, search: bool) -> bool:
    """Whether a proof may change the answer. Otherwise one is tried when it is first read."""
    if options.prove is not None:
        return options.prove and options.search != "local"
    if not isinstance(compiled, Fit):
        return search
    return search and bool(np.isfinite(compiled.bounds.high - compiled.bounds.low).all())


def run(
    compiled: Compiled, plan: Plan, options: Options, start: Floats | None = None
) -> list[Outcome]:
    """An outcome for each of the plan's rates. `start` stands in for that of the options."""
    given = start_of(compiled, options)
    start = given if start is None else start
    search, first = searches_first(start, options, plan.method), compiled.default_start(start)
    find = partial(explore, compiled, given, options.seed, plan.method)
    if plan.method is None:
        fallback = None if options.search == "local" else find

        def is_doubted(point: Floats, cost: float) -> bool:
            return isinstance(compiled, Fit) and is_poor(compiled, point, cost)

        def solved() -> Outcome:
            outcome = solve(compiled.nlp, first, fallback, plan.limits, not search, is_doubted)
            if isinstance(compiled, Fit) and outcome.descents:
                return _checked_on_all_rows(compiled, outcome, plan, options)
            return outcome

        if not _proves_at_once(compiled, options, search):
            return [solved()]
        from ..search.proving import solve_with_proof  # on first use, to keep start-up short

        # The search of a fit also chooses the usual one of its equal answers.
        centre = np.nan_to_num(given) if search and not isinstance(compiled, Fit) else None
        return [solve_with_proof(compiled, solved, plan.limits, centre, bool(options.prove))]
    pool = find() if search else None
    starts = np.tile(pool.starts[0, 0] if pool else first, (len(plan.singly()), 1))
    method, stand_in, stepper = plan.method, None, None
    if isinstance(method, FixedRate):
        if isinstance(compiled, Fit) and 0 < (options.batch_size or 0) < compiled.source.rows:
            batches = MiniBatches(compiled, options.batch_size or 0, options.seed)
            method = replace(method, batches=batches)
            if compiled.source.rows * len(first) > _FULL_HISTORY and options.tol is None:
                stand_in = batches
        elif plan.limits.max_steps > _WORTH_COMPILING:
            stepper = stepper_for(compiled, method)
    runs = run_named(compiled.nlp, starts, method, plan.limits, stepper, stand_in)
    return [
        Outcome(diagnosed(compiled.nlp, each, method, plan.limits), pool.descents if pool else 0)
        for each in runs
    ]


def _checked_on_all_rows(fit: Fit, outcome: Outcome, plan: Plan, options: Options) -> Outcome:
    """A search sees few of the rows, and may have missed a narrow peak."""
    best, given = outcome.solution, start_of(fit, options)
    if best.cause is Cause.INTERRUPTED or is_searched_whole(fit):
        return outcome
    # The user may have pointed at it, with some of the start values.
    if (abs(given - best.point) > abs(given) / 2).any() and np.isnan(given).any():
        start = np.where(np.isnan(given), best.point, given)
        pointed = solve_local(replace(fit.nlp, sample=None), start, plan.limits)
        if is_lower(pointed, best):
            outcome, best = replace(outcome, solution=pointed, minima=[]), pointed
    if not (found := with_outlying_rows(fit, best.point)):
        return outcome
    few, nlp = found
    find = partial(explore, few, given, options.seed)
    again = solve(nlp, best.point, find, plan.limits, given=False)
    again = replace(again, descents=outcome.descents + again.descents)
    return again if is_lower(again.solution, best) else outcome


def minima_met(
    compiled: Compiled, options: Options, outcome: Outcome
) -> list[tuple[Floats, float]]:
    """Where a proof has spared the search, one round of it lists the other minima."""
    if not outcome.is_search_spared:
        return outcome.minima
    pool = explore(compiled, start_of(compiled, options), options.seed, briefly=True)
    return minima_of(compiled.nlp, pool, outcome.solution)


def refuse_undefined(compiled: Compiled, outcome: Outcome) -> None:
    local = outcome.solution
    if local.cause is not Cause.UNDEFINED:
        return
    pairs = zip(compiled.layout.labels[:8], local.point, strict=False)
    at = ", ".join(f"{label} = {value:g}" for label, value in pairs)
    model = compiled.problem.model
    is_typed = model is not None and any(each.typed_densities for each in model.distributions)
    elsewhere = ", and a search found no point where the formula has a value"
    raise InputError(
        f"At {at}, {compiled.undefined_at(local.point)}{elsewhere if outcome.descents else ''}. "
        f"Give a start where the formula is finite{', or narrow support' * is_typed}."
    )


def interrupted(
    compiled: Compiled, options: Options, plan: Plan, group: int | None = None
) -> Outcome:
    """The run up to the best point that it had met before Ctrl-C, or the best point of a search."""
    journal, box = plan.limits.journal, compiled.bounds
    if group is None and journal and any(journal.parts):
        path = journal.path()
        # Under constraints a lower cost may only mean a larger violation.
        last = (
            len(path.steps) - 1
            if compiled.nlp.constraints
            else np.nan_to_num(path.costs, nan=np.inf).argmin()
        )
        path = path.rows(slice(last + 1))
    else:
        point, cost = compiled.meter.best_of(
            group or 0, compiled.default_start(start_of(compiled, options))
        )
        path = Path(np.zeros(1, int), point[None], np.array([cost]), np.nan * point[None])
    end = Evaluation(path.points[-1:], path.costs[-1:], path.gradients[-1:], np.zeros(1))
    run = LocalRun(path, Stop.ASKED, end, box)
    # The cost may be that of a sample or a stand-in. Rows on a cluster are not read again for it.
    if not (isinstance(compiled, Fit) and compiled.dataset.is_remote):
        own = compiled.group(group) if isinstance(compiled, Fit) and group is not None else compiled
        run = run.moved_to(own.nlp, run.point)
    return Outcome(Solution.of_run(run, Diagnosis(Cause.INTERRUPTED)))
