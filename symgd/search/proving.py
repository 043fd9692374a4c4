"""The search for the global optimum that ends in a proof, where one is within reach."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from ..arrays import Floats
from ..compile.compiled import Compiled
from ..compile.fit import Fit
from ..diagnose.diagnosis import diagnose
from ..diagnose.solution import Solution, is_lower
from ..diagnose.verdict import Cause, Diagnosis, Verdict
from ..driver.driver import solve_local
from ..proof.certificate import Certificate, by_convexity
from ..proof.prover import BEYOND_REACH, Prover
from ..solve.linalg import LARGE
from ..solve.local import run_local
from ..solve.loop import Limits, Stop
from ..solve.nlp import NLP
from ..solve.objective import Order
from ..solve.refine import refine
from ..solve.tolerances import CLEAR, EPS, RESOLVED
from .best import Outcome
from .functions import descend_batch
from .minima import nearest_first
from .multistart import HIGHEST_FEASIBLE

# Budgets of work, as `proof/branching.py` counts it.
_BRIEF = 3e6  # about that of a short search
_USUAL = 1.5e7
_EFFORT = 100  # times as much, on request
_FINISHING_STEPS = 20  # of one from within the margin of an optimum
_TRIAL_STEPS = 60  # of a descent that only serves the proof


def solve_with_proof(
    compiled: Compiled,
    search: Callable[[], Outcome],
    limits: Limits,
    centre: Floats | None,
    is_asked: bool,
) -> Outcome:
    """With a `centre`, a brief proof goes before the search, and prefers the optimum nearest it."""
    search = cache(search)
    if not compiled.nlp.convex:
        with suppress(*BEYOND_REACH):
            return _proved(compiled, search, limits, centre, _EFFORT if is_asked else 1)
    return search()


def _proved(
    compiled: Compiled,
    search: Callable[[], Outcome],
    limits: Limits,
    centre: Floats | None,
    effort: int,
) -> Outcome:
    nlp, prover = compiled.nlp, Prover(compiled, effort)
    first = None if centre is None else _advance(compiled, prover, limits, _BRIEF, None)
    if first and _is_interrupted(first):
        return Outcome(first)
    if centre is not None and prover.proves(prover.cost):
        first = _finished(compiled, prover, limits, centre, first)
        if _is_interrupted(first) or (first.verdict.success and prover.proves(first.cost)):
            return Outcome(first, certificate=_certificate(prover, first), is_search_spared=True)
    outcome = search()
    best = outcome.solution
    if best.verdict is Verdict.STEP_LIMIT or best.cause is Cause.POLE:
        return replace(outcome, certificate=Certificate())
    if best.verdict is not Verdict.UNBOUNDED:
        if _cost(best) < np.inf:
            prover.offer(best.point, best.cost)
        try:
            if prover.confine():
                best = _advance(compiled, prover, limits, _USUAL * effort, best) or best
        except KeyboardInterrupt:
            stopped = replace(best, diagnosis=Diagnosis(Cause.INTERRUPTED))
            return replace(outcome, solution=stopped, certificate=_certificate(prover, stopped))
    if first and is_lower(first, best):
        best = first
    if prover.improves_on(_cost(best)):
        found = solve_local(nlp, prover.point, limits, warm=True)
        best = found if found.beats(best) else best
    if best is not outcome.solution:
        minima = [(best.point, best.cost)] * best.verdict.success + outcome.minima
        beaten = outcome.abandoned if outcome.descents else outcome.solution
        outcome = replace(outcome, solution=best, minima=minima, abandoned=beaten)
    return replace(outcome, certificate=_certificate(prover, best))


def certify(compiled: Compiled, solution: Solution, is_asked: bool) -> Certificate:
    """For a point that stays the answer, whatever comes to light."""
    if not solution.verdict.success:
        return Certificate()
    is_global = compiled.nlp.convex and not _may_hide_a_slope(compiled, solution)
    if is_global and (certificate := by_convexity(solution.cost, _noise(compiled.nlp, solution))):
        return certificate
    if not isinstance(compiled, Fit) or compiled.is_whole:
        with suppress(*BEYOND_REACH):
            prover = Prover(compiled, _EFFORT if is_asked else 1)
            prover.offer(solution.point, solution.cost)
            if prover.confine() and prover.can_go_on:
                prover.run(_USUAL * _EFFORT if is_asked else _BRIEF)
            return _certificate(prover, solution)
    return Certificate()


def _may_hide_a_slope(compiled: Compiled, solution: Solution) -> bool:
    """Along x + 1e-18*y = 1, x seems level, since the slope is lost in the rounding of others."""
    if solution.verdict is not Verdict.NOT_UNIQUE:
        return solution.cause is Cause.TOLERANCE
    sizes = compiled.typed_sizes
    return bool(sizes.min(initial=1.0) < CLEAR * EPS * sizes.max(initial=1.0))


def _noise(nlp: NLP, solution: Solution) -> float:
    """On a steep crease the slope counts as 0, though the last bits of the point hide a fall."""
    noise, point = solution.end.noise[0], solution.point
    if nlp.nonsmooth and solution.verdict is Verdict.NOT_UNIQUE:
        steps = np.random.default_rng(0).uniform(-2, 2, (4, len(point))) * np.spacing(point)
        rises = nlp.objective(nlp.box.clip(point + steps), Order.COST).cost - solution.cost
        return rises.max(initial=noise, where=np.isfinite(rises))
    return noise


def _certificate(prover: Prover, solution: Solution) -> Certificate:
    if _cost(solution) < np.inf:
        prover.offer(solution.point, solution.cost)
    return prover.certificate(_cost(solution), solution.verdict.success)


def _cost(solution: Solution) -> float:
    return solution.cost if solution.feasible and np.isfinite(solution.cost) else np.inf


def _is_interrupted(solution: Solution) -> bool:
    return solution.cause is Cause.INTERRUPTED


def _quick_form(compiled: Compiled, prover: Prover) -> NLP:
    nlp = compiled.nlp
    if nlp.constraints or nlp.fit or compiled.layout.size > LARGE:
        return nlp
    return NLP(compiled.metered(prover.objective, True), nlp.box)


def _advance(
    compiled: Compiled, prover: Prover, limits: Limits, budget: float, best: Solution | None
) -> Solution | None:
    """The centres of boxes seldom meet constraints, or lie deep in a narrow valley.

    So each time that the work has grown fourfold, a descent starts where the cost may be lowest.
    """
    nlp, trial = _quick_form(compiled, prover), _within(limits, _TRIAL_STEPS)
    stage = max(4 * prover.forecast, 1 if nlp.constraints and not best else _BRIEF / 2)
    while True:
        prover.run(min(stage, budget))
        if not prover.can_go_on or prover.forecast >= budget:
            return best
        found = _descent(nlp, prover.promising, trial)
        if _is_interrupted(found):
            return found
        if _cost(found) < np.inf:
            prover.offer(found.point, found.cost)
        if found.verdict.success and (best is None or is_lower(found, best)):
            best = found
        if best and not prover.confine():
            return best
        stage = max(4 * prover.forecast, _BRIEF / 2)


def _within(limits: Limits, steps: int) -> Limits:
    return replace(limits, max_steps=min(limits.max_steps, steps))


def _descent(nlp: NLP, start: Floats, limits: Limits) -> Solution:
    """A plain optimum, or else an end that is not looked into."""
    run, tested = refine(nlp, run_local(nlp, start, nlp.approach, limits), limits)
    is_plain = tested is True or (tested and tested.confirmed[0])
    if is_plain or run.stop is Stop.ASKED:
        return Solution.of_run(run, diagnose(nlp, run, tested))
    return Solution.of_run(run, Diagnosis(Cause.NOT_STATIONARY))


def _finished(
    compiled: Compiled, prover: Prover, limits: Limits, centre: Floats, known: Solution | None
) -> Solution:
    """The optimum that the proof has pinned down, to its last digits."""
    nlp, points = _quick_form(compiled, prover), prover.rivals(centre)
    if known and not prover.improves_on(known.cost):
        if nlp.constraints:  # where descents are slow, only a point that would be preferred counts
            order = nearest_first(np.vstack([known.point, points[1:]]) - centre)
            points = points[order[: order.argmin() + 1]]
        if len(points) == 1:
            return known
    if nlp.constraints is None and compiled.nlp.nonsmooth and (tip := prover.tip()) is not None:
        run = run_local(nlp, tip, nlp.method, _within(limits, 0))
        return Solution.of_run(run, Diagnosis(Cause.KINK))
    start = points[0]
    if len(points) > 1:
        ends, costs = descend_batch(nlp, points, None, _FINISHING_STEPS, warm=True)
        ends, costs = ends[costs < HIGHEST_FEASIBLE], costs[costs < HIGHEST_FEASIBLE]
        if len(ends):
            if compiled.nlp.nonsmooth and not prover.are_tied(costs):  # each stops short of a kink
                quiet = replace(limits, callback=None, journal=None)
                ends = np.array(
                    [solve_local(compiled.nlp, e, quiet, warm=True).point for e in ends]
                )
            start = prover.best_parts(ends[nearest_first(ends - centre)], centre)
        if known and np.allclose(start, known.point, RESOLVED, RESOLVED * abs(start).max()):
            return known
    if nlp is not compiled.nlp:
        found = _descent(nlp, start, _within(limits, _FINISHING_STEPS))
        if found.verdict.success or _is_interrupted(found):
            return found
    return solve_local(compiled.nlp, start, limits, warm=True)
