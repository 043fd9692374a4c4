"""The answer to "find and classify the critical points", as it would be handed in."""

from ....results import CriticalPoints
from ...document import Section
from ..subject import Subject
from . import equations, extremes, solutions
from .writing import Writer


def sections(subject: Subject, result: CriticalPoints) -> list[Section | None]:
    writer = Writer(subject, result.answer)
    return [
        equations.first_order(writer),
        solutions.solutions(writer),
        solutions.kinds(writer),
        extremes.singular(writer),
        extremes.boundary(writer),
        extremes.absolute(writer),
    ]
