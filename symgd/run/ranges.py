"""Check the data against the values that their distributions can take."""

import numpy as np

from ..compile.fit import Fit
from ..compile.outliers import largest_rows
from ..errors import InputError
from ..symbolic.algebra import add, multiply, subtract
from ..symbolic.distributions import Condition
from ..symbolic.printing import brief
from ..symbolic.problem import Model
from ..symbolic.tree import ONE, ZERO, Call, names

_MARKS = "1 or true where a row is censored, and 0 or false elsewhere"


def range_notes(fit: Fit) -> list[str]:
    """Sentences on the censored rows, once every value is seen to be possible."""
    outputs, point = fit.model.each, np.ones(fit.layout.size)
    count, on_output = fit.count, fit.model.on_output
    breaches = {
        condition: on_output(k, Call("where", condition.holds, ZERO, ONE))
        for k, output in enumerate(outputs)
        for condition in _conditions(output)
        if {*names(condition.holds)}.isdisjoint(fit.problem.parameters)
    }
    if breaches and count(add(*breaches.values())):  # one pass, unless something is wrong
        condition, marks = next(pair for pair in breaches.items() if count(pair[1]))
        rows, wrong = largest_rows(fit, marks, point, 0.5), count(marks)
        example = f"{fit.value(condition.subject, point, rows)[0]:.10g}"
        opening = f"{brief(condition.subject)} has to be {condition.wanted}"
        if {*names(condition.subject)}.isdisjoint(fit.model.columns):
            raise InputError(f"{opening}, and is {example}. Change it.")
        found = f"{wrong:,} rows, such as one" if wrong > 1 else "1 row,"
        fix = "Recode it." if condition.wanted == _MARKS else "Drop such rows, or change the model."
        raise InputError(f"{opening}. That fails in {found} where it is {example}. {fix}")
    return [
        f"{brief(marks)} marks {count(on_output(k, marks)):,} of the values of {output.name} as "
        "censored, which means that the true ones are larger."
        for k, output in enumerate(outputs)
        if output.distribution and (marks := output.distribution.censored) is not None
    ]


def _conditions(output: Model) -> list[Condition]:
    assert output.distribution is not None
    marks, found = output.distribution.censored, [*output.distribution.conditions]
    if marks is None:
        return found
    is_binary = Call("=", multiply(marks, subtract(ONE, marks)), ZERO)
    return [Condition(marks, is_binary, _MARKS), *found]
