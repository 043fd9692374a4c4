"""Tell from a formula and the options what to read of the data, and read it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..data import Dataset, Wanted, headers_of, load, paths_in
from ..data.names import fold
from ..errors import InputError
from ..language.outline import Outline, may_be_function, outline_of, usage_of
from ..language.parsing import Formula
from ..language.weighing import Weighing
from .options import Options

_COPIED = 100_000  # rows, up to which a result keeps its own copy of the data


def with_data(data: Any, options: Options) -> tuple[Any, Options]:
    """Note the files to be read, and make uncertainties given row by row a column."""
    options = with_paths(data, options)
    sigmas = dict(options.sigma)
    for output, sigma in options.sigma:
        if not np.ndim(sigma):
            continue
        if not isinstance(data, Mapping) or not data:
            raise InputError(
                "sigma as numbers needs the data as a dict. Otherwise give the name of its column."
            )
        spellings = ("σ" + "_" * k for k in range(len(data) + 1))
        sigmas[output] = next(name for name in spellings if name not in data)
        data = {**data, sigmas[output]: sigma}
    return data, replace(options, sigma=tuple(sigmas.items()))


def with_paths(data: Any, options: Options) -> Options:
    files = tuple(Path(path).expanduser().absolute() for path in paths_in(data))
    return replace(options, inputs=files) if files else options


def is_function_of(formula: Formula, data: Any, options: Options) -> bool:
    """Beside data, `y = ...` is a model, unless the data lack y and the formula indexes them."""
    if (answer := may_be_function(formula)) is not None:
        return answer
    outline = outline_of(formula)
    if options.weighing != Weighing():
        return False
    headers = headers_of(data, Wanted((*outline.measured, *outline.names)), options.reading)
    if headers is None:  # they can be read only once
        return outline.is_called_cost
    if not {*map(fold, outline.measured)}.isdisjoint(map(fold, headers)):
        return False
    usage = usage_of(formula, options.subject_to, options.declared)
    return outline.is_called_cost or not {*usage.ranks, *usage.whole}.isdisjoint(headers)


def _outline(formula: Formula, data: Any, options: Options) -> Outline:
    """Only the headers can tell whether dP/dT is a derivative."""
    outline = outline_of(formula)
    if not (words := outline.differentials):
        return outline
    either = (*sorted(words), *outline.names)
    if (headers := headers_of(data, Wanted(either), options.reading)) is None:
        return replace(outline, names=either, exact=outline.exact | words)
    known = {*map(fold, headers), *map(fold, options.declared)}
    return outline_of(formula, frozenset(word for word in words if fold(word) in known))


def load_for(formula: Formula, data: Any, options: Options) -> Dataset:
    outline, weighing = _outline(formula, data, options), options.weighing
    errors = weighing.columns
    required = () if outline.left[1:] else outline.left
    wanted = Wanted(
        tuple(dict.fromkeys([*outline.names, *errors, *weighing.texts, *weighing.used])),
        required=(*required, *errors, *filter(None, [options.by])),
        parameters=options.declared
        | {*options.shared}
        | ({*outline.exact, *weighing.used} - {*errors, *outline.left}),
        matrices=outline.dotted,
        positive=tuple(weighing.texts),
        non_negative=tuple(name for _, name in options.x_sigma),
        label=options.by,
        fallback=outline.hidden,
        origins=outline.origins,
        responses=outline.responses,
        measured=(*outline.measured, *outline.states),
    )
    dataset = load(data, wanted, options.reading)
    if dataset.arrays is not None and dataset.rows <= _COPIED and not dataset.widths:
        dataset.arrays = {name: values.copy() for name, values in dataset.arrays.items()}
    return dataset
