"""Gather from all the rows what differential equations need: their inputs and the earliest time."""

import operator
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..compile.fit import Fit
from ..data import Dataset
from ..data.dataset import Part, join
from ..errors import InputError
from ..predictors.record import Polyline, Record, Run
from ..predictors.states import RUN, system_in
from ..predictors.system import System
from ..symbolic import limits
from ..symbolic.tree import names


def record_of(system: System, dataset: Dataset) -> Record | None:
    if system.start is not None and not system.inputs:
        return None
    time, inputs = system.time.name, [name.name for name in system.inputs]
    if inputs and dataset.rows > limits.INPUT_ROWS:
        raise InputError(
            f"{inputs[0]} drives the equations, and such a column has at most "
            f"{limits.INPUT_ROWS:,} rows. Thin the table out."
        )
    if not inputs and not dataset.groups:
        return Record((Run(dataset.reduce(partial(_earliest, time), min), ()),))
    columns = join(dataset.reduce(partial(_chosen, [time, *inputs]), operator.add))
    labels, sizes = dataset.groups or ([None], [dataset.rows])
    runs = []
    for label, end, size in zip(labels, np.cumsum(sizes), sizes, strict=True):
        part = {name: values[end - size : end] for name, values in columns.items()}
        lines = tuple(_polyline(time, name, part, label) for name in inputs)
        runs.append(Run(_earliest(time, part), lines))
    return Record(tuple(runs))


def with_doses_filled(system: System, dataset: Dataset) -> Dataset:
    """A column in an initial value is often filled in once, on the first row of each group."""
    if dataset.arrays is None:
        return dataset
    arrays, notes = dict(dataset.arrays), [*dataset.notes]
    sizes = np.array(dataset.groups.sizes if dataset.groups else [dataset.rows])
    for name in names(*system.arguments):
        if name in arrays and (empty := np.isnan(arrays[name])).any():
            firsts = np.cumsum(sizes) - sizes
            low, high = (end.reduceat(arrays[name], firsts) for end in (np.fmin, np.fmax))
            if (low == high).all():
                arrays[name] = np.repeat(low, sizes)
                each = " of their group" * bool(dataset.groups)
                notes.append(f"The {empty.sum():,} empty cells of {name} take the one value{each}.")
    return replace(dataset, arrays=arrays, notes=tuple(notes))


def driven_by(fit: Fit, columns: Part) -> Fit:
    """With the inputs among these new rows.

    A single number holds at all times, and a column from the first new row on.
    """
    state = system_in(fit.problem.formula)
    if not (state and state.record and columns.keys() & {*inputs_of(fit)}):
        return fit
    time, runs = state.system.time.name, [*state.record.runs]
    times, number = columns[time], int(fit.sample(1).get(RUN.name, [0])[0])
    lines = [*runs[number].inputs]
    for k, name in enumerate(inputs_of(fit)):
        if name in columns:
            new = polyline(time, times, name, columns[name], "")
            is_number = not columns[name].strides[0]
            lines[k] = new if is_number else lines[k].then(new, np.nanmin(times))
    runs[number] = runs[number]._replace(inputs=tuple(lines))
    return replace(fit, record=Record(tuple(runs)))


def inputs_of(fit: Fit) -> list[str]:
    state = system_in(fit.problem.formula)
    return [name.name for name in state.system.inputs] if state else []


def with_runs(dataset: Dataset) -> Dataset:
    """With the hidden column by which each group finds its part of the record."""
    if not dataset.groups or dataset.arrays is None:
        return dataset
    sizes = dataset.groups.sizes
    runs = np.repeat(np.arange(len(sizes), dtype=float), sizes)
    return replace(dataset, arrays=dataset.arrays | {RUN.name: runs})


def _earliest(time: str, part: Part) -> float:
    return float(np.fmin.reduce(part[time], initial=np.inf))


def _chosen(names: list[str], part: Part) -> list[Part]:
    return [{name: part[name] for name in names}]


def _polyline(time: str, name: str, part: Part, label: object) -> Polyline:
    where = "" if label is None else f" of the group {label}"
    return polyline(time, part[time], name, part[name], where)


def polyline(time: str, times: Floats, name: str, values: Floats, where: str) -> Polyline:
    filled = ~np.isnan(times + values)
    times, values = times[filled], values[filled]
    if not len(times):
        raise InputError(f"{name} drives the equations, and has no value in the rows{where}.")
    distinct, first, places = np.unique(times, return_index=True, return_inverse=True)
    for row in np.flatnonzero(values != values[first][places])[:1]:
        raise InputError(
            f"{name} drives the equations, and is both {values[first[places[row]]]:g} and "
            f"{values[row]:g} at {time} = {times[row]:g}{where}. If the rows are of several "
            "experiments, name the column that tells them apart with by, and the common "
            "parameters with shared. For a sudden change, give the second row a later time."
        )
    return Polyline.through(distinct, values[first])
