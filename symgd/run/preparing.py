"""From a formula, data and options to a compiled problem."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Floats
from ..compile.blocks import source_of
from ..compile.compiled import Compiled, CompiledFunction, Variables
from ..compile.fit import Fit
from ..compile.meter import Meter
from ..compile.variables import numbering_of
from ..data import Dataset
from ..data.stacking import stacked
from ..errors import InputError, did_you_mean
from ..language.models import Columns, read_model
from ..language.outline import outline_of, usage_of
from ..language.parsing import Formula
from ..language.reading import read_function, refuse_unknown
from ..language.vectors import Sizes
from ..predictors.states import system_in
from ..solve.objective import Box
from ..symbolic import limits
from ..symbolic.printing import brief
from ..symbolic.problem import Model, Problem, Verb
from ..symbolic.products import matrix_products
from ..symbolic.structure import whole
from ..symbolic.tree import names
from .checks import UNNAMED
from .given import Given, read_data
from .loading import load_for, with_paths
from .observations import refuse_unusable_sigma, with_observations_read
from .options import Options
from .random_start import with_start_drawn
from .recording import record_of, with_doses_filled, with_runs


def prepare_function(
    verb: Verb, formula: Formula, data: Any, options: Options
) -> tuple[CompiledFunction, Options]:
    problem, given, options = function_problem(verb, formula, data, options)
    options = options.naming(problem.parameters)
    problem, variables, box, meter = _common(problem, options)
    problem, start = noted(problem, given, variables), options.start
    compiled = CompiledFunction(problem, variables, box, meter, start)
    return compiled, with_start_drawn(compiled, options)


def function_problem(
    verb: Verb, formula: Formula, data: Any, options: Options
) -> tuple[Problem, Given | None, Options]:
    given = None
    if data is None:
        options.reading.refuse("a formula with no data", *options.reading.given)
    else:
        given, options = read_data(formula, data, with_paths(data, options))
    options = _with_lists_named(formula, options)
    read = partial(
        read_function,
        verb,
        formula,
        options.declared | {*options.wrt},
        options.whole_values,
        options.subject_to,
        frozenset(options.data),
        given.headers if given else frozenset(),
    )
    return _sized(read, verb, options, {}), given, options


def _with_lists_named(formula: Formula, options: Options) -> Options:
    """A list with no name may be all that tells the length of a whole vector."""
    if not any(np.ndim(value) for _, name, value in options.starts_and_bounds if name == UNNAMED):
        return options
    usage = usage_of(formula, options.subject_to, options.declared)
    free = [name for name in usage.names if name not in (*options.fixed, *options.data)]
    return options.naming(free) if free and {*free} <= usage.whole else options


def noted(problem: Problem, given: Given | None, variables: Variables | None) -> Problem:
    if given is None:
        return problem
    return replace(problem, notes=(*problem.notes, *given.notes(problem, variables)))


def _sized(
    read: Callable[[Sizes], Problem], verb: Verb, options: Options, widths: Mapping[str, int]
) -> Problem:
    """A vector that is both taken whole and indexed needs a first reading, to tell its length."""
    shapes = options.shapes | {name: (width,) for name, width in widths.items()}
    sizes = Sizes(tuple(shapes.items()), may_be_unknown=verb == "derive")
    problem = read(sizes)
    if not problem.written.is_provisional:
        return problem
    is_symbolic = bool({*problem.fixed} - options.fixed.keys())
    used = {} if is_symbolic else numbering_of(problem, options.fixed, options.data).used
    return read(replace(sizes, used=tuple(used.items())))


def prepare_fit(verb: Verb, formula: Formula, data: Any, options: Options) -> tuple[Fit, Options]:
    dataset = load_for(formula, data, options)
    origins = tuple(pair for pair in outline_of(formula).origins if pair[0] in dataset.columns)
    columns = Columns(
        tuple(dataset.columns),
        frozenset(dataset.headers),
        dataset.rows,
        origins,
        tuple(dataset.widths.items()),
        complex=dataset.complex,
    )
    problem = read_problem(verb, formula, columns, options)
    _refuse_unmeasured(problem, dataset, options)
    state = system_in(problem.formula)
    dataset = with_doses_filled(state.system, dataset) if state else dataset
    if state and (record := record_of(state.system, dataset)):
        problem = read_problem(verb, formula, replace(columns, record=record), options)
        dataset = with_runs(dataset)
    options = options.naming(problem.parameters).without(problem.idle)
    problem, variables, box, meter = _common(problem, options)
    _refuse_part_of_matrix(problem, variables, dataset)
    refuse_unknown(options.shared, problem.parameters, "shared")
    if variables.free.size > limits.DENSE_FIT:
        raise InputError(
            f"A fit has at most {limits.DENSE_FIT:,} parameters, "
            f"and this has {variables.free.size:,}. Use fewer columns."
        )
    assert problem.model is not None
    model = problem.model
    if outputs := model.outputs:
        dataset, rows = stacked(dataset, {output.name: output.columns for output in outputs})
        problem = replace(problem, rows=rows, cells=dataset.rows)
    elif state and len(dataset.columns) > 2:  # rows with gaps were kept, for the inputs
        dataset, rows = stacked(dataset, {model.name: model.columns})
        problem = replace(problem, rows=rows)
    groups = len(dataset.groups.sizes) if dataset.groups else 1
    scales = np.full(groups, options.loss_scale or 1.0)
    levels = np.ones((groups, len(model.levels)))
    fit = Fit(problem, variables, box, meter, dataset, source_of(dataset), scales, levels)
    _refuse_scaled_distribution(model, options)
    fit = with_observations_read(fit)
    refuse_unusable_sigma(fit)
    return fit, with_start_drawn(fit, options)


def recompiled(problem: Problem, options: Options, fit: Compiled | None) -> Compiled:
    """The same data, if there is any, under a problem whose parameters are in another order."""
    if not isinstance(fit, Fit):
        return CompiledFunction(*_common(problem, options), options.start)
    return Fit(*_common(problem, options), fit.dataset, fit.source, fit.scales, fit.levels)


def read_problem(verb: Verb, formula: Formula, columns: Columns, options: Options) -> Problem:
    read = partial(
        read_model,
        verb,
        formula,
        columns,
        options.declared,
        options.whole_values,
        options.subject_to,
        options.weighing,
    )
    return _sized(read, verb, options, dict(columns.widths))


def _refuse_scaled_distribution(model: Model, options: Options) -> None:
    """Only where the mean sets the variance is there a dispersion left to estimate."""
    for stated in model.distributions if options.scale_errors else ():
        is_whole = stated.censored is None and not np.isfinite(stated.support).any()
        if not (is_whole and [c.name for c in stated.components] in (["poisson"], ["binomial"])):
            raise InputError(
                "Of the distributions, scale_errors applies to a plain poisson or binomial only. "
                "Drop it."
            )


def _refuse_part_of_matrix(problem: Problem, variables: Variables, dataset: Dataset) -> None:
    spans = (variables.free + variables.held).by_name
    for total, product in matrix_products(problem.formula, dataset.columns).items():
        first, last = (whole(variables.prepared(end)) for end in total.args[2:])
        width, size = dataset.widths[product.matrix.name], spans[product.vector.name].size
        if not width == size == last - first + 1:
            raise InputError(
                f"{product.matrix} has {width:,} columns, and {brief(total)} has "
                f"{last - first + 1:,} terms for the {size:,} entries of {product.vector}. "
                f"Write dot({product.vector}, {product.matrix}) to take them all."
            )


def _refuse_unmeasured(problem: Problem, dataset: Dataset, options: Options) -> None:
    for name in names(*(line.args[0] for line in problem.written.observed)):
        if name not in (*dataset.columns, *options.declared, *problem.written.by_name):
            raise InputError(
                f"{name} stands on the left side, and is no column of {dataset.origin}."
                f"{did_you_mean(name, dataset.headers)} If it is a parameter, "
                "give it a start or bounds."
            )


def _common(problem: Problem, options: Options) -> tuple[Problem, Variables, Box, Meter]:
    refuse_unknown(options.start, problem.parameters, "start")
    refuse_unknown(options.bounds, problem.parameters, "bounds")
    variables = Variables.of(problem, options.fixed, options.data)
    layout = variables.free
    low, high = (
        layout.flat({name: ends[k] for name, ends in options.bounds.items()}, default, "bounds")
        for k, default in enumerate((-np.inf, np.inf))
    )
    if options.bounds:
        for k in np.flatnonzero((low > high) | (low == np.inf) | (high == -np.inf)):
            raise InputError(
                f"The bounds of {layout.labels[k]}, {low[k]:g} to {high[k]:g}, leave no room. "
                "Put the lower one first."
            )
    return problem, variables, Box.of(low, high), Meter()


def start_of(compiled: Compiled, options: Options) -> Floats:
    """NaN where no start was given. A start outside its bounds moves onto them."""
    return compiled.box.clip(compiled.layout.flat(options.start, np.nan, "start"))
