"""Why the verdict is what it is, in the formula's own names, and what to try."""

from collections.abc import Sequence

import numpy as np

from ..evaluate.compiled import Compiled
from ..solve.auto import Outcome
from ..solve.finding import Finding, Verdict
from ..solve.leg import Leg
from .advice import Advice


def listed(names: Sequence[str], most: int = 6) -> str:
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else "".join(names)


def message(compiled: Compiled, outcome: Outcome, rate: float | None, advice: Advice | None) -> str:
    leg = outcome.leg
    sentences = [_about(compiled, leg, leg.finding, rate, advice)]
    if outcome.abandoned is not None:
        before = outcome.abandoned
        reason = f"ended {before.finding.verdict}"
        if before.finding.detail == "undefined":
            reason = f"could not begin, since {compiled.undefined_at(before.point)} there"
        sentences.append(f"The run from the given start {reason}, so other starts were searched.")
    if outcome.descents and leg.finding.verdict.success:
        sentences.append(
            f"It is the best of {outcome.descents:,} descents in a search, which is no proof that it is the global one."
        )
    elif outcome.descents:
        sentences.append(f"A search from {outcome.descents:,} starts found nothing better.")
    return " ".join(sentences)


def _about(
    compiled: Compiled, leg: Leg, finding: Finding, rate: float | None, advice: Advice | None
) -> str:
    labels, is_fit = compiled.layout.labels, compiled.problem.model is not None
    concerned = [labels[k] for k in finding.concerned]
    names, s = listed(concerned), "" if concerned[1:] else "s"
    extreme, improves = ("minimum", "falls") if compiled.sign > 0 else ("maximum", "rises")
    cost = "the cost" if is_fit else "the value"
    match finding.verdict, finding.detail:
        case Verdict.OPTIMUM, "tolerance":
            return f"Every partial derivative is below the tolerance, and the curvature fits a {extreme}."
        case Verdict.OPTIMUM, "corner":
            return f"No direction improves {cost}: this is a {extreme}, though the formula has corners."
        case Verdict.OPTIMUM, "edge":
            return f"This is a {extreme} on the edge of the formula's domain."
        case Verdict.OPTIMUM, "degenerate":
            return f"The curvature alone cannot tell, but {cost} gets worse on every side: this is a {extreme}."
        case Verdict.OPTIMUM, _:
            edge = [
                labels[k]
                for k in np.flatnonzero(
                    (leg.point <= compiled.box.low) | (leg.point >= compiled.box.high)
                )
            ]
            held = (
                f", with {listed(edge)} on {'their bounds' if edge[1:] else 'its bound'}"
                if edge
                else ""
            )
            within = " within the constraints" if compiled.problem.constraints else ""
            return f"Slope and curvature confirm a {extreme}{within}{held}."
        case Verdict.NOT_UNIQUE, _:
            what = (
                "The data cannot determine"
                if is_fit
                else "The best value is reached, but it does not determine"
            )
            how = "they can move together" if concerned[1:] else "it can move"
            return f"{what} {names}: {how} without changing {cost}. Fix {'one of them' if concerned[1:] else 'it'}, or rewrite the formula with fewer parameters."
        case Verdict.SADDLE, _:
            return f"The slope is zero, but this is no {extreme}: {cost} still {improves} along {names}. Start elsewhere, or use the default method, which walks on."
        case Verdict.UNBOUNDED, "pole":
            return f"There is no finite {extreme}: {cost} {improves} without limit near {_at(leg, labels, finding)}. Add bounds that keep {names} away from there."
        case Verdict.UNBOUNDED, "plateau":
            return f"No finite {extreme} was found: {cost} has only levelled off at {_at(leg, labels, finding)}, where the slope fades to nothing. Bound or fix {names}, or start nearer."
        case Verdict.UNBOUNDED, _:
            why = ""
            if is_fit and compiled.problem.model is not None:
                separated = compiled.problem.model.loss.name == "logistic"
                why = (
                    " The 0s and 1s can be separated exactly."
                    if separated
                    else " The data favour a limiting form of the model."
                )
            return f"There is no finite {extreme}: {cost} keeps improving as {names} run{s} away.{why} Bound or fix {'one of them' if concerned[1:] else 'it'}, or change the formula."
        case Verdict.INFEASIBLE, _:
            return f"No point was found that meets {_missed(compiled, leg)}. Check the constraints against each other and the bounds."
        case Verdict.DIVERGED, _:
            cure = (
                f"Use a rate below {advice.largest_rate:.3g}"
                if advice and rate and rate >= 0.999 * advice.largest_rate
                else "Use a smaller rate or a nearer start"
            )
            return f"The rate {rate:g} is too large: the steps overshoot instead of settling. {cure}, or give no rate."
        case Verdict.STEP_LIMIT, "asked":
            return "The run was stopped on request, and this is the best point so far."
        case Verdict.STEP_LIMIT, _:
            still = (
                f" while {names} {'were' if concerned[1:] else 'was'} still changing"
                if concerned
                else ""
            )
            return f"The steps ran out after {leg.steps:,}{still}. Allow more with max_steps{', or give no rate' if rate else ''}."
        case _, "plateau":
            return f"The run is stranded on a plateau at {_at(leg, labels, finding)}, where the slope fades to nothing. Start nearer{', or use a smaller rate' if rate else ''}."
        case _, "undefined":
            return f"No point was found where the formula has a value: {compiled.undefined_at(leg.point)}. Give a start where it has one."
    where = f" in {names}" if concerned else ""
    return f"No step helps, yet the slope{where} is not zero. This may be a jump or the edge of the formula's domain: add bounds there, or try another start."


def _at(leg: Leg, labels: list[str], finding: Finding) -> str:
    return listed([f"{labels[k]} = {leg.point[k]:.4g}" for k in finding.concerned])


def _missed(compiled: Compiled, leg: Leg) -> str:
    constraints = compiled.task.constraints
    assert constraints is not None
    missed = constraints.misses(constraints.values(leg.point[None]))[0]
    worst = int(missed.argmax())
    return f"every constraint; the nearest misses {compiled.problem.constraints[worst]} by {missed[worst]:.3g}"
