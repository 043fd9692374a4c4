"""The verbs."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Unpack, overload

from .analysis.propagation import read_quantities
from .arrays import Floats
from .compile.compiled import Compiled
from .compile.domain import refuse_undefined_constants
from .compile.fit import Fit
from .diagnose.verdict import Cause
from .errors import InputError
from .language.models import Columns
from .language.outline import columns_by_custom, is_model
from .language.parsing import Formula
from .language.reading import with_respect_to
from .results import Comparison, CriticalPoints, Derivation, FitResult, GroupFits, Result
from .results.single import quietly
from .run.critical import prepare_critical
from .run.grouped import run_groups, run_shared, with_deviations
from .run.loading import is_function_of, with_data
from .run.options import (
    CriticalKeywords,
    DeriveKeywords,
    FitKeywords,
    FitRunKeywords,
    Keywords,
    Options,
    ReadingKeywords,
    RunKeywords,
    Start,
    read_options,
)
from .run.plans import Plan, plan_for
from .run.preparing import (
    function_problem,
    noted,
    prepare_fit,
    prepare_function,
    read_problem,
    recompiled,
)
from .run.progress import progress_bar
from .run.running import interrupted, refuse_undefined, run
from .symbolic.problem import Verb


@overload
def minimize(
    formula: Formula,
    start: Start | None = None,
    *,
    data: Any = None,
    method: str | None = None,
    rate: float | str | None = None,
    **options: Unpack[RunKeywords],
) -> Result: ...
@overload
def minimize(
    formula: Formula,
    start: Start | None = None,
    *,
    data: Any = None,
    method: str | Sequence[str] | None = None,
    rate: float | str | Sequence[float | str] | None = None,
    **options: Unpack[RunKeywords],
) -> Comparison: ...
@quietly
def minimize(
    formula: Formula, start: Start | None = None, *, data: Any = None, **options: Any
) -> Result | Comparison:
    """Find the lowest value of a formula.

    >>> minimize("x^2 + sin(x)", start={"x": 5}).params
    {'x': -0.45018361129487355}

    `data` holds the arrays that the formulas index: a table, a dict, a file, or a list of those.
    Returns a `Result`, or a `Comparison` when given several rates or methods.
    """
    return _optimum("minimize", formula, data, {"start": start, **options})


@overload
def maximize(
    formula: Formula,
    start: Start | None = None,
    *,
    data: Any = None,
    method: str | None = None,
    rate: float | str | None = None,
    **options: Unpack[RunKeywords],
) -> Result: ...
@overload
def maximize(
    formula: Formula,
    start: Start | None = None,
    *,
    data: Any = None,
    method: str | Sequence[str] | None = None,
    rate: float | str | Sequence[float | str] | None = None,
    **options: Unpack[RunKeywords],
) -> Comparison: ...
@quietly
def maximize(
    formula: Formula, start: Start | None = None, *, data: Any = None, **options: Any
) -> Result | Comparison:
    """Find the highest value of a formula. The options are those of `minimize`."""
    return _optimum("maximize", formula, data, {"start": start, **options})


@overload
def fit(
    formula: Formula,
    data: Any,
    start: Start | None = None,
    *,
    method: str | None = None,
    rate: float | str | None = None,
    **options: Unpack[FitRunKeywords],
) -> FitResult: ...
@overload
def fit(
    formula: Formula,
    data: Any,
    start: Start | None = None,
    *,
    by: str,
    method: str | None = None,
    rate: float | str | None = None,
    **options: Unpack[FitRunKeywords],
) -> GroupFits: ...
@overload
def fit(
    formula: Formula,
    data: Any,
    start: Start | None = None,
    *,
    method: str | Sequence[str] | None = None,
    rate: float | str | Sequence[float | str] | None = None,
    **options: Unpack[FitRunKeywords],
) -> Comparison: ...
@quietly
def fit(
    formula: Formula, data: Any, start: Start | None = None, **options: Any
) -> Result | GroupFits | Comparison:
    """Fit a model to a file, a dict of columns or a data frame.

    >>> fit("y = m*x + c", {"x": [10, 20], "y": [6, 11]}).params
    {'m': 0.5, 'c': 1.0}

    Names that are columns are data, and the others are parameters. Returns a `FitResult`;
    `GroupFits` with `by`; or a `Comparison` when given several rates or methods.
    """
    checked = read_options("fit", FitKeywords.__annotations__, {"start": start, **options})
    data, checked = with_data(data, checked)
    compiled, checked = prepare_fit("fit", formula, data, checked)
    for quantity in read_quantities(checked.derived, compiled.problem):
        compiled.formula_objective(quantity.expr)  # refused now, if at all, and not after the work
    result = _solved(compiled, checked)
    if (
        isinstance(result, FitResult)
        and compiled.dataset.is_remote
        and result.diagnosis.cause is not Cause.INTERRUPTED
    ):
        result.complete()  # the cluster may be gone by the time the report is printed
    return result


@quietly
def derive(formula: Formula, data: Any = None, **options: Unpack[DeriveKeywords]) -> Derivation:
    """Differentiate a formula, or the cost of a model, rule by rule.

    >>> derive("x^2*sin(x*y)").gradient["y"]
    x**3*cos(x*y)
    """
    checked = read_options("derive", DeriveKeywords.__annotations__, options)
    compiled: Compiled | None = None
    given = None
    if data is not None and not is_function_of(formula, data, checked):
        data, checked = with_data(data, checked)
        compiled = with_deviations(*prepare_fit("derive", formula, data, checked))[0]
        problem = compiled.problem
    elif data is None and is_model(formula, checked.wrt, checked.declared, checked.weighing):
        checked = with_data(data, checked)[1]
        columns = columns_by_custom(formula, checked.wrt, checked.declared)
        found = Columns((*columns, *checked.weighing.columns, *checked.weighing.used))
        problem = read_problem("derive", formula, found, checked)
    else:
        for name in options.keys() - {
            "wrt",
            "hessian",
            "at",
            "fixed",
            "subject_to",
            *ReadingKeywords.__annotations__,
        }:
            if options[name] is not None:  # type: ignore[literal-required]
                raise InputError(f"{name} applies to a model, such as y = m*x + c. Drop it.")
        problem, given, checked = function_problem("derive", formula, data, checked)
    refuse_undefined_constants(*problem.roots)
    chosen = with_respect_to(problem, checked.wrt)
    if {*chosen.fixed} - checked.fixed.keys():
        compiled = None
    elif compiled is not None or problem.model is None:
        compiled = recompiled(chosen, checked.without(problem.idle), compiled)
    chosen = noted(chosen, given, compiled.variables if compiled else None)
    if checked.hessian:
        chosen.hessian  # noqa: B018  (refused now if it is too large)
    derivation = Derivation(chosen, checked, compiled)
    derivation.at  # noqa: B018  (a point that will not do is refused now)
    return derivation


@quietly
def critical(formula: Formula, **options: Unpack[CriticalKeywords]) -> CriticalPoints:
    """Find every point where the gradient vanishes, and say what kind each is.

    >>> [(point.exact, point.kind) for point in critical("x^3 - 6x").points]
    [({'x': -sqrt(2)}, 'maximum'), ({'x': sqrt(2)}, 'minimum')]

    Under equalities these are the Lagrange points. Names outside `wrt` are positive constants.
    """
    if "start" in options:
        raise InputError("critical finds every point, so it takes no start. Drop it.")
    checked = read_options("critical", CriticalKeywords.__annotations__, options)
    return CriticalPoints(*prepare_critical(formula, checked))


def _optimum(verb: Verb, formula: Formula, data: Any, options: dict[str, Any]) -> Any:
    checked = read_options(verb, [*Keywords.__annotations__, "data"], options, data is not None)
    return _solved(*prepare_function(verb, formula, data, checked))


def _solved(compiled: Compiled, options: Options) -> Any:
    plans, known = [plan_for(name, compiled, options) for name in options.method], None
    options = replace(options, callback=None) if options.callback else options  # it may not pickle
    watched = (
        progress_bar(compiled.problem.verb, compiled.meter, compiled.sign)
        if options.progress
        else nullcontext()
    )
    try:
        with watched:
            if isinstance(compiled, Fit):
                compiled, known = with_deviations(compiled, options)
            if isinstance(compiled, Fit) and options.by:
                return _grouped(compiled, plans[0], options, None if plans[0].method else known)
            results = [
                result for plan in plans for result in _results(compiled, plan, options, known)
            ]
    except KeyboardInterrupt:
        live = next(
            (plan for plan in plans[::-1] if plan.limits.journal and plan.limits.journal.parts),
            plans[0],
        )
        plan = live.singly()[0]
        if isinstance(compiled, Fit) and options.by:
            outcomes = [interrupted(compiled, options, live, k) for k in range(compiled.groups)]
            return GroupFits.of(compiled, options, plan, outcomes)
        return _kind(compiled)(
            compiled,
            options,
            plan,
            interrupted(compiled, options, live),
            compiled.meter.evaluations,
        )
    return Comparison.of(results) if results[1:] else results[0]


def _results(
    compiled: Compiled, plan: Plan, options: Options, known: Floats | None
) -> Iterator[Result]:
    """A result for each rate. They ran as one batch, and share its evaluations."""
    meter = compiled.meter
    if plan.method or known is None:
        before, outcomes = meter.evaluations, run(compiled, plan, options)
    else:  # the work that found the point counts too
        before, (found,) = 0, run(compiled, plan, options, known[0])
        outcomes = [replace(found, descents=found.descents + meter.descents)]
    refuse_undefined(compiled, outcomes[0])
    turns = [outcome.solution.steps + 1 for outcome in outcomes]
    each = (meter.evaluations - before) / sum(turns)
    for single, outcome, count in zip(plan.singly(), outcomes, turns, strict=True):
        yield _kind(compiled)(compiled, options, single, outcome, round(each * count))


def _kind(compiled: Compiled) -> type[Result]:
    return FitResult if isinstance(compiled, Fit) else Result


def _grouped(fit: Fit, plan: Plan, options: Options, known: Floats | None) -> GroupFits:
    if options.shared:
        return GroupFits.tied(fit, options, plan, *run_shared(fit, plan, options, known))
    return GroupFits.of(fit, options, plan, run_groups(fit, plan, options, known))
