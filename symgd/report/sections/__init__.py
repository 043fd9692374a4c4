"""From a result to its document."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...errors import InputError
from ...results import CriticalPoints, Derivation, GroupFits
from ...symbolic.predictor import predicted_in
from ...symbolic.printing import brief
from ..document import Document, Section
from . import conditions, derivatives, dynamics, many, outcome, reading, update
from .complex_subject import ComplexSubject
from .subject import Subject


def compose(result: Any, trace: bool, explain: bool) -> Document:
    if trace and isinstance(result, Derivation):
        raise InputError("A derivation takes no steps, so it has no trace. Drop trace.")
    if trace and isinstance(result, CriticalPoints):
        raise InputError("critical takes no steps, so it has no trace. Drop trace.")
    # A result of many is introduced by its first, as all of them share the problem.
    first = next(iter(result.values())) if isinstance(result, Mapping) else result
    compiled = getattr(result, "compiled", first.compiled)
    subject = (ComplexSubject if result.problem.written.holds_complex else Subject)(
        result.problem, result.options, compiled, explain or isinstance(result, Derivation)
    )
    with np.errstate(all="ignore"):
        sections = _sections(result, first, subject, trace, explain)
    verb = subject.problem.verb
    opening = reading.TITLES[verb] if verb == "critical" else verb.title()
    title = f"{opening} {brief(dynamics.headline(subject.problem.written))}"
    return Document(
        title,
        [section for section in sections if section],
        subject.names | {subject.cost.name},
        subject.spelling,
    )


def _sections(
    result: Any, first: Any, subject: Subject, trace: bool, explain: bool
) -> list[Section | None]:
    if isinstance(result, CriticalPoints):
        from . import critical  # which no other report needs

        derivation = _derivation(subject) if explain else None
        return [reading.problem(subject), derivation, *critical.sections(subject, result)]
    sections: list[Section | None] = [reading.problem(subject), derivatives.gradient(subject)]
    sections.append(dynamics.sensitivities(subject))
    if predicted_in(subject.problem.roots):
        from . import implicit

        sections += implicit.sections(subject)
    if explain or isinstance(result, Derivation):
        from . import curvature, solved  # which a plain report does without

        sections.insert(1, _derivation(subject))
        sections += [
            curvature.hessian(subject),
            derivatives.with_data(subject),
            solved.closed_form(subject),
        ]
    if explain or isinstance(result, Derivation) or conditions.are_compact(subject):
        sections.append(conditions.lagrangian(subject))
    if isinstance(result, Derivation):
        if result.at:
            from .point import at_point

            sections.append(at_point(subject, result.at))
        return sections
    if result is first:
        sections.append(update.update(subject, [result], explain))
        sections += [outcome.steps(subject, result)] if trace else []
        return [*sections, *outcome.findings(subject, result)]
    runs = [first] if isinstance(result, GroupFits) else list(result.values())
    for method in dict.fromkeys(run.method for run in runs):
        alike = [run for run in runs if run.method == method]
        sections.append(
            update.update(subject, alike, explain and not isinstance(result, GroupFits))
        )
    sections += many.steps(subject, result) if trace else []
    return [*sections, *many.findings(subject, result)]


def _derivation(subject: Subject) -> Section:
    from . import chain_rule

    return (chain_rule.backwards if subject.backpropagation else derivatives.rule_by_rule)(subject)
