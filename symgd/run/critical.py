"""From a formula and options to the exercise whose critical points are wanted."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..compile.domain import refuse_undefined_constants
from ..errors import InputError
from ..language.parsing import Formula
from ..language.reading import refuse_unknown, with_respect_to
from ..symbolic.predictor import predicted_in
from ..symbolic.printing import brief
from ..symbolic.problem import Problem
from .options import Options
from .preparing import function_problem

if TYPE_CHECKING:
    from ..exact.critical.finding import Answer


def prepare_critical(formula: Formula, options: Options) -> tuple[Problem, Options, Answer]:
    # Imported here, to keep start-up short for the other verbs.
    from ..exact.critical.exercise import Exercise
    from ..exact.critical.finding import Answer

    problem, _, options = function_problem("critical", formula, None, options)
    refuse_undefined_constants(*problem.roots)
    for node in predicted_in(problem.roots):
        raise InputError(
            f"critical needs closed forms, and {brief(node)} has none. "
            "Find an optimum with minimize or maximize."
        )
    used = problem.parameters
    problem = with_respect_to(problem, options.wrt)
    options = replace(options.naming(problem.parameters), wrt=problem.parameters)
    refuse_unknown(options.bounds, used, "bounds")
    for name, value in [*options.fixed.items(), *options.bounds.items()]:
        if not problem.ranks and any(map(np.ndim, value if isinstance(value, tuple) else [value])):
            raise InputError(f"{name} is one number, and is given several. Give it one.")
    for name, (low, high) in () if problem.ranks else options.bounds.items():
        if not low < high:
            raise InputError(
                f"The bounds of {name}, {low:g} to {high:g}, leave no room. "
                "Put the lower one first, or hold it with fixed."
            )
    answer = Answer(Exercise.of(problem, options.bounds, options.fixed))
    if not answer.pieces.each:
        raise InputError(
            "The formula has no real value"
            + " within these bounds" * bool(options.bounds)
            + ". Check its roots, logarithms and divisors."
        )
    return problem, options, answer
