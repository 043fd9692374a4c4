"""The search for the global optimum that ends in a proof, where one is within reach."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..compile.compiled import Compiled
from ..compile.fit import Fit
from ..diagnose.solution import Solution, is_lower
from ..diagnose.verdict import Cause, Verdict
from ..driver.driver import solve_local
from ..proof.certificate import Certificate, by_convexity
from ..proof.prover import Prover
from ..solve.loop import Limits
from ..solve.nlp import NLP
from .best import Outcome
from .functions import descend_batch
from .minima import nearest_first
from .multistart import HIGHEST_FEASIBLE

# Budgets of work, as `proof/branching.py` counts it.
_BRIEF = 1.5e6  # about that of a short search
_USUAL = 1e7
_EFFORT = 100  # times as much, on request
_TRIAL_STEPS = 100  # of a descent that only serves the proof


def solve_with_proof(
    compiled: Compiled,
    search: Callable[[], Outcome],
    limits: Limits,
    centre: Floats | None,
    is_asked: bool,
) -> Outcome:
    """With a `centre`, a brief proof goes before the search, and prefers the optimum nearest it."""
    nlp, effort = compiled.nlp, _EFFORT if is_asked else 1
    prover = None if nlp.convex else Prover.of(compiled, effort)
    if prover is None:
        return search()
    first = None if centre is None else _advance(nlp, prover, limits, _BRIEF, None)
    if centre is not None and prover.proves(prover.cost):
        first = _finished(nlp, prover, limits, centre, first)
        if _is_interrupted(first) or (first.verdict.success and prover.proves(first.cost)):
            return Outcome(first, certificate=_certificate(prover, first), is_search_spared=True)
    if first and _is_interrupted(first):
        return Outcome(first)
    outcome = search()
    best = outcome.solution
    if best.verdict in (Verdict.UNBOUNDED, Verdict.STEP_LIMIT) or best.cause is Cause.UNDEFINED:
        return replace(outcome, certificate=Certificate())
    if best.feasible:
        prover.offer(best.point, best.cost)
    if prover.confine():
        best = _advance(nlp, prover, limits, _USUAL * effort, best) or best
    if first and is_lower(first, best):
        best = first
    if prover.improves_on(best.cost if best.feasible else np.inf):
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
    if compiled.nlp.convex and solution.cause is not Cause.TOLERANCE:
        return by_convexity(solution.cost, solution.end.noise[0])
    is_part = isinstance(compiled, Fit) and not compiled.is_whole
    if is_part or (prover := Prover.of(compiled, _EFFORT if is_asked else 1)) is None:
        return Certificate()
    prover.offer(solution.point, solution.cost)
    if prover.confine() and prover.can_go_on:
        prover.run(_USUAL * _EFFORT if is_asked else _BRIEF)
    return _certificate(prover, solution)


def _certificate(prover: Prover, solution: Solution) -> Certificate:
    cost = solution.cost if solution.feasible else np.inf
    return prover.certificate(cost, solution.verdict.success)


def _is_interrupted(solution: Solution) -> bool:
    return solution.cause is Cause.INTERRUPTED


def _advance(
    nlp: NLP, prover: Prover, limits: Limits, budget: float, best: Solution | None
) -> Solution | None:
    """The centres of boxes seldom meet constraints, or lie deep in a narrow valley.

    So each time that the work has grown fourfold, a descent starts where the cost may be lowest.
    """
    trial = replace(limits, max_steps=min(limits.max_steps, _TRIAL_STEPS))
    stage = max(4 * prover.work, 1 if nlp.constraints and not best else _BRIEF / 3)
    while True:
        prover.run(min(stage, budget))
        if not prover.can_go_on or prover.work >= budget:
            return best
        found = solve_local(nlp, prover.promising, trial)
        if _is_interrupted(found):
            return found
        if found.verdict.success and (best is None or is_lower(found, best)):
            best = found
            prover.offer(found.point, found.cost)
            prover.confine()
        stage = max(4 * prover.work, _BRIEF / 2)


def _finished(
    nlp: NLP, prover: Prover, limits: Limits, centre: Floats, known: Solution | None
) -> Solution:
    """The optimum that the proof has pinned down, to its last digits."""
    points = prover.rivals(centre)
    if len(points) == 1 and known and not prover.improves_on(known.cost):
        return known
    start = points[0]
    if len(points) > 1:
        ends, costs = descend_batch(nlp, points, None, _TRIAL_STEPS, warm=True)
        if len(ends := ends[costs < HIGHEST_FEASIBLE]):
            start = prover.best_parts(ends[nearest_first(ends - centre)])
    return solve_local(nlp, start, limits, warm=True)
