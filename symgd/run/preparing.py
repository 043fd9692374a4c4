"""From a formula, data and options to a compiled problem."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Floats
from ..compile.blocks import source_of
from ..compile.compiled import Compiled, CompiledFunction, Variables
from ..compile.fit import Fit
from ..compile.meter import Meter
from ..data import Dataset, Wanted, load
from ..errors import InputError, did_you_mean
from ..language.models import Columns, read_model
from ..language.outline import outline_of
from ..language.parsing import Formula
from ..language.reading import read_function, refuse_unknown
from ..solve.objective import Box
from ..symbolic import limits
from ..symbolic.problem import Problem, Verb
from ..symbolic.tree import names
from .observations import with_observations_read
from .options import Options

_COPIED = 100_000  # rows, up to which a result keeps its own copy of the data


def prepare_function(
    verb: Verb, formula: Formula, options: Options
) -> tuple[CompiledFunction, Options]:
    problem = read_function(
        verb,
        formula,
        options.declared,
        options.whole_values,
        options.subject_to,
        frozenset(options.data),
    )
    options = options.naming(problem.parameters)
    return CompiledFunction(*_common(problem, options, {})), options


def prepare_fit(verb: Verb, formula: Formula, data: Any, options: Options) -> tuple[Fit, Options]:
    dataset = _load(formula, data, options)
    origins = tuple(pair for pair in outline_of(formula).origins if pair[0] in dataset.columns)
    columns = Columns(tuple(dataset.columns), frozenset(dataset.headers), dataset.rows, origins)
    problem = read_problem(verb, formula, columns, options)
    _refuse_unmeasured(problem, dataset, options)
    options = options.naming(problem.parameters)
    problem, variables, box, meter = _common(problem, options, dataset.widths)
    refuse_unknown(options.shared, problem.parameters, "shared")
    if variables.free.size > limits.DENSE_FIT:
        raise InputError(
            f"A fit has at most {limits.DENSE_FIT:,} parameters, "
            f"and this has {variables.free.size:,}. Use fewer columns."
        )
    scales = np.full(len(dataset.groups.sizes) if dataset.groups else 1, options.loss_scale or 1.0)
    fit = Fit(problem, variables, box, meter, dataset, source_of(dataset), scales)
    return with_observations_read(fit), options


def recompiled(problem: Problem, options: Options, fit: Compiled | None) -> Compiled:
    """The same data, if there is any, under a problem whose parameters are in another order."""
    if not isinstance(fit, Fit):
        return CompiledFunction(*_common(problem, options, {}))
    return Fit(*_common(problem, options, fit.dataset.widths), fit.dataset, fit.source, fit.scales)


def read_problem(verb: Verb, formula: Formula, columns: Columns, options: Options) -> Problem:
    return read_model(
        verb,
        formula,
        columns,
        options.declared,
        options.whole_values,
        options.subject_to,
        options.weighing,
    )


def with_data(data: Any, options: Options) -> tuple[Any, Options]:
    """Note the files to be read, and make uncertainties given as numbers a column."""
    sources = data if isinstance(data, list) else [data]
    if files := [Path(path).absolute() for path in sources if isinstance(path, str | PathLike)]:
        options = replace(options, inputs=tuple(files))
    if options.sigma is None or isinstance(options.sigma, str):
        return data, options
    if not isinstance(data, Mapping) or not data:
        raise InputError(
            "sigma as numbers needs the data as a dict. Otherwise give the name of its column."
        )
    name = next(name for name in ("σ" + "_" * k for k in range(len(data) + 1)) if name not in data)
    sigma = (
        options.sigma
        if np.ndim(options.sigma)
        else np.full(max(map(np.size, data.values())), options.sigma)
    )
    return {**data, name: sigma}, replace(options, sigma=name)


def _load(formula: Formula, data: Any, options: Options) -> Dataset:
    outline, errors = outline_of(formula), options.weighing.columns
    required = () if outline.left[1:] else outline.left
    wanted = Wanted(
        tuple(dict.fromkeys([*outline.names, *errors])),
        required=(*required, *errors, *filter(None, [options.by])),
        parameters=options.declared | {*options.shared} | (outline.exact - {*errors}),
        matrices=outline.dotted,
        positive=tuple(filter(None, [options.sigma])),
        non_negative=tuple(name for _, name in options.x_sigma),
        label=options.by,
        fallback=outline.hidden,
        origins=outline.origins,
    )
    dataset = load(data, wanted, options.reading)
    if dataset.arrays is not None and dataset.rows <= _COPIED and not dataset.widths:
        dataset.arrays = {name: values.copy() for name, values in dataset.arrays.items()}
    return dataset


def _refuse_unmeasured(problem: Problem, dataset: Dataset, options: Options) -> None:
    left = problem.written.goal.args[0]
    for name in names(left):
        if name not in (*dataset.columns, *options.declared, *problem.written.by_name):
            raise InputError(
                f"{name} stands on the left side, and is no column of {dataset.origin}."
                f"{did_you_mean(name, dataset.headers)} If it is a parameter, "
                "give it a start or bounds."
            )


def _common(
    problem: Problem, options: Options, widths: Mapping[str, int]
) -> tuple[Problem, Variables, Box, Meter]:
    refuse_unknown(options.start, problem.parameters, "start")
    refuse_unknown(options.bounds, problem.parameters, "bounds")
    variables = Variables.of(problem, options.fixed, widths, options.data)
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
