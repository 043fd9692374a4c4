"""Why the verdict is what it is, in the formula's own names, and what to try."""

from collections.abc import Callable, Iterator, Sequence
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from ..compile.compiled import Compiled
from ..compile.fit import Fit
from ..compile.layout import Layout
from ..compile.ranges import implied_box
from ..compile.row_values import places_in
from ..diagnose.solution import Solution
from ..diagnose.verdict import Cause, Verdict
from ..proof.certificate import Certificate
from ..search.best import Outcome
from ..solve.methods.fixed_rate import Rate
from ..solve.objective import Order
from ..symbolic.printing import to_text
from ..symbolic.tree import family_of
from .advice import Advice
from .entries import families_of, on_bounds

_MOST_NAMES = 6

# The words in braces are those of `_words`.
_MESSAGES = {
    Cause.CONFIRMED: "Slope and curvature confirm a {extreme}{within}{held}.",
    Cause.TOLERANCE: (
        "Every partial derivative is below the tolerance, and the curvature fits a {extreme}."
    ),
    Cause.KINK: (
        "No direction improves the {cost}: this is a {extreme}, though the formula has corners."
    ),
    Cause.EDGE: "This is a {extreme} on the edge of the formula's domain, or of one of its pieces.",
    Cause.DEGENERATE: (
        "The curvature alone cannot tell, but the {cost} gets worse on every side: "
        "this is a {extreme}."
    ),
    Cause.FLAT: (
        "The best {cost} is reached, but it does not determine {names}, which can move without "
        "changing it. Fix {one}, or rewrite the formula with fewer parameters."
    ),
    Cause.SADDLE: (
        "The slope has vanished, but this is no {extreme}: the {cost} still {improves} "
        "along {names}. Start elsewhere, or use the default method, which walks on."
    ),
    Cause.RUNAWAY: (
        "There is no finite {extreme}: the {cost} keeps improving as {names} {run} away.{why} "
        "Bound or fix {one}, or change the formula."
    ),
    Cause.POLE: (
        "There is no finite {extreme}: the {cost} {improves} without limit near {pole}. "
        "Add bounds that keep {names} away from there."
    ),
    Cause.ASYMPTOTE: (
        "No finite {extreme} was found: the {cost} has only levelled off at {place}, where the "
        "slope fades to nothing.{why} Bound or fix {names}, or start nearer."
    ),
    Cause.UNATTAINED: (
        "There is no {extreme}: the {cost} keeps improving up to a jump, and is worse on it. "
        "Change which side of the comparison holds its equality, as in x >= 0 for x > 0."
    ),
    Cause.INFEASIBLE: (
        "No point was found that meets every constraint; the nearest misses {missed}. "
        "Check the constraints against each other and the bounds."
    ),
    Cause.DIVERGED: (
        "The rate {rate:g} is too large: the steps overshoot instead of settling. "
        "Use {safer_rate}, or give no rate."
    ),
    Cause.OUT_OF_STEPS: (
        "The steps ran out after {steps:,}{still}. Allow more with max_steps{or_no_rate}."
    ),
    Cause.INTERRUPTED: ("The run was stopped on request, and this is the best point so far."),
    Cause.NOT_STATIONARY: (
        "No step helps, yet the slope is not zero{still}. This may be a jump, the edge of the "
        "formula's domain, or poor scaling: add bounds, or try another start or method."
    ),
    Cause.SINGULAR: (
        "The Hessian is singular here, so there is no Newton step, though the slope is not zero. "
        "Start elsewhere, or give no rate."
    ),
    Cause.VIOLATION: (
        "The run ended without meeting every constraint; it misses {missed}. "
        "Start nearer, or try another method."
    ),
    Cause.ROUNDING: (
        "Rounding swamps the {cost} at {place}, so nothing can be confirmed there. "
        "Rewrite the formula so that large terms do not cancel, or add bounds."
    ),
    Cause.PLATEAU: (
        "The run is stranded on a plateau at {place}, where the slope fades to nothing. "
        "Start nearer{or_no_rate}."
    ),
    Cause.OFF_CENTRE: (
        "Floating point cannot resolve {names}, because a column lies far from zero. "
        "Subtract a value near its middle in the formula, as in (year - 2000)."
    ),
    Cause.COLLAPSED: (
        "The component with {names} has collapsed onto a few rows, which is no answer, however "
        "high its likelihood. Use fewer components, give them one width, or fix its width."
    ),
    Cause.UNDEFINED: (
        "No point was found where the formula has a value: {fault}. Give a start where it has one."
    ),
}


def message(
    compiled: Compiled,
    outcome: Outcome,
    certificate: Certificate,
    rate: Rate | None,
    advice: Advice | None,
) -> str:
    local, before = outcome.solution, outcome.abandoned
    verdict, words = local.diagnosis.verdict, _Lazy(_words(compiled, local, rate, advice))
    sentences = [_MESSAGES[local.cause].format_map(words)]
    if verdict is Verdict.STEP_LIMIT and compiled.constraints and _is_off(compiled, local):
        sentences.append(f"The point misses {words['missed']}.")
    if before is not None and before.verdict.success:
        sentences.append(f"The run from the given start ended at a worse {words['extreme']}.")
    elif before is not None:
        reason = f"ended {before.diagnosis.verdict}"
        if before.cause is Cause.COLLAPSED:
            reason = "collapsed a component onto a few rows"
        if before.cause is Cause.UNDEFINED:
            reason = f"could not begin, since {compiled.undefined_at(before.point)} there"
        sentences.append(f"The run from the given start {reason}, so other starts were searched.")
    is_open = outcome.descents and not certificate.is_proof and certificate.bound < np.inf
    if is_open and verdict.success:
        sentences.append(
            f"It is the best of {outcome.descents:,} descents in a search, "
            "which is no proof that it is the global one."
        )
    elif is_open:
        sentences.append(f"A search from {outcome.descents:,} starts found nothing better.")
    return " ".join([*sentences, *_on_proof(compiled, local, certificate, words)])


def _on_proof(
    compiled: Compiled, local: Solution, certificate: Certificate, words: dict[str, object]
) -> Iterator[str]:
    extreme, cost, sign = words["extreme"], words["cost"], compiled.sign
    if certificate.is_proof and certificate.method == "convexity":
        yield f"The problem is convex, so no other {extreme} is better."
    elif certificate.bound == np.inf:
        yield "Interval arithmetic proves that there is no such point."
    elif certificate.better is not None:
        point, lower = certificate.better
        can_ask = not (certificate.is_asked or compiled.nlp.convex)
        at = _listed(range(len(point)), lambda k: f"{compiled.layout.label(k)} = {point[k]:.6g}")
        yield (
            f"It is not the global {extreme}: the {cost} is {sign * lower + 0.0:.6g} at {at}. "
            f"Start there{', or ask for the best with prove' * can_ask}."
        )
    elif local.verdict.success and certificate.bound > -np.inf:
        gap = local.cost - certificate.bound
        side, bound = "below" if sign > 0 else "above", _rounded_down(certificate.bound, gap)
        fact = f"the {cost} is nowhere {side} {sign * bound + 0:g}"
        if certificate.is_proof:
            yield f"It is the global {extreme}: interval arithmetic proves that {fact}."
        elif bound or not compiled.problem.model:  # that a loss is not negative is no news
            can_ask = certificate.is_out_of_work and not certificate.is_asked
            more = " With prove, it works for longer." * can_ask
            yield f"Interval arithmetic shows only that {fact}.{more}"


def _rounded_down(bound: float, gap: float) -> Decimal:
    """Still a bound, with the digits that show how near it is."""
    digits = int(np.clip(np.log10(abs(bound) / gap) + 2, 2, 8)) if gap and bound else 8
    shortened = Context(digits, ROUND_FLOOR).create_decimal_from_float(bound).normalize()
    return shortened + 0 if abs(bound) < 1e8 else shortened


def _is_off(compiled: Compiled, local: Solution) -> bool:
    assert compiled.constraints is not None
    return not compiled.constraints(local.point[None], Order.GRADIENT).feasible[0]


def _pole(compiled: Compiled, local: Solution, k: int) -> float:
    """A run never reaches a pole at 0, so its last place would show as a tiny number."""
    moved = local.point.copy()
    moved[k] = 0
    with np.errstate(all="ignore"):
        is_at_zero = abs(local.point[k]) < 1e-9 and not np.isfinite(
            compiled.objective()(moved[None], Order.COST).cost[0]
        )
    return 0.0 if is_at_zero else float(local.point[k])


class _Lazy(dict[str, object]):
    """Words that are expensive, or that exist for only one verdict, are given as functions."""

    def __getitem__(self, key: str) -> object:
        word = super().__getitem__(key)
        return word() if callable(word) else word


def _limiting_family(compiled: Compiled, affected: Sequence[int]) -> str:
    """What it means for a distribution, if these parameters run away."""
    if not isinstance(compiled, Fit):
        return ""
    stated = compiled.model.distributions
    for component in (component for each in stated for component in each.components):
        if affected and component.family and component.family.runaway:
            k, sentence = component.family.runaway
            if places_in(compiled, compiled.row(component.args[k])) >= {*affected}:
                return f" {sentence}"
    return ""


def _words(
    compiled: Compiled, local: Solution, rate: Rate | None, advice: Advice | None
) -> dict[str, object | Callable[[], str]]:
    model, affected = compiled.problem.model, local.diagnosis.affected
    label = compiled.layout.label
    names = _named(compiled.layout, affected)
    held = on_bounds(compiled, local.point)
    held |= isinstance(compiled, Fit) and implied_box(compiled).touches(local.point)
    edge = _named(compiled.layout, np.flatnonzero(held).tolist())
    why = " The data favour a limiting form of the model." if model else ""
    why = _limiting_family(compiled, affected) or why
    limit = advice.largest_rate if advice else np.inf
    return {
        "extreme": "minimum" if compiled.sign > 0 else "maximum",
        "improves": "falls" if compiled.sign > 0 else "rises",
        "cost": "cost" if model else "value",
        "names": names,
        "one": "one of them" if affected[1:] else "it",
        "run": "run" if affected[1:] else "runs",
        "place": _listed(affected, lambda k: f"{label(k)} = {local.point[k]:.4g}"),
        "pole": lambda: _listed(
            affected, lambda k: f"{label(k)} = {_pole(compiled, local, k):.4g}"
        ),
        "still": f", with {names} not yet settled" if affected else "",
        "within": " within the constraints" if compiled.problem.constraints else "",
        "held": f", with {edge} on a bound" if edge else "",
        "why": f" {model.loss.runaway}" if model and model.loss.runaway else why,
        "steps": local.steps,
        "rate": lambda: rate,  # a schedule is itself a function
        "safer_rate": f"a rate below {limit:.3g}"
        if isinstance(rate, float) and rate >= 0.999 * limit
        else "a smaller rate or a nearer start",
        "or_no_rate": ", or give no rate" if rate else "",
        "missed": lambda: _missed(compiled, local),
        "fault": lambda: compiled.undefined_at(local.point),
    }


def _listed[T](items: Sequence[T], word: Callable[[T], str]) -> str:
    names = [word(item) for item in items[:_MOST_NAMES]]
    names += [f"{len(items) - len(names):,} more"] * (len(items) > len(names))
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else "".join(names)


def _named(layout: Layout, places: Sequence[int]) -> str:
    """These places by name, but many entries of one array by their number."""
    label, ordered = layout.label, np.sort(places)
    items: list[int | str] = []
    is_counted = np.zeros(layout.size, bool)
    for span in (span for span in layout.spans if span.size > _MOST_NAMES):
        part = layout.slices[span.name]
        first, last = ordered.searchsorted([part.start, part.stop])
        if last - first > _MOST_NAMES:
            is_counted[part] = True
            items.append(
                f"{'all ' * bool(last - first == span.size)}{last - first:,} entries of {span.name}"
            )
    items += [k for k in places if not is_counted[k]]
    return _listed(items, lambda item: item if isinstance(item, str) else label(item))


def _missed(compiled: Compiled, local: Solution) -> str:
    assert compiled.constraints is not None
    found = compiled.constraints(local.point[None], Order.GRADIENT)
    is_faded = found.feasible[0]  # as tanh(x) >= 1 is, far enough out
    row = int((found.active if is_faded else found.violation)[0].argmax())
    family = families_of(compiled)[compiled.constraints.families[row]]
    indices = family.member(row - family.rows.start).items()
    at = " at " * bool(indices) + ", ".join(f"{name} = {value}" for name, value in indices)
    by = "less than rounding shows" if is_faded else f"{found.violation[0, row]:.3g}"
    return f"{to_text(family_of(family.constraint.written)[0])}{at} by {by}"
