"""Run a fit for each group: apart, or with some parameters shared."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..compile.blocks import Grouped, InMemory
from ..compile.fit import Fit
from ..diagnose.solution import Solution
from ..diagnose.verdict import Verdict
from ..driver.driver import solve_local
from ..driver.named import diagnosed, run_named
from ..fitting.deviations import estimate_deviations
from ..fitting.groups import Batch, solve_groups
from ..fitting.shared import Ties, agreed_start, tied
from ..fitting.shared_verdicts import by_group
from ..search.best import Outcome
from ..search.exploring import explore
from ..search.functions import descend_batch
from ..search.given_starts import arrived_at
from ..solve.loop import Method
from ..solve.methods import LEVENBERG_MARQUARDT
from ..solve.objective import Order
from ..solve.optimality import check_fits
from .options import Options
from .plans import Plan
from .preparing import start_of
from .running import run, searches_first


def group_starts(fit: Fit, options: Options, method: Method | None = None) -> Floats:
    start = start_of(fit, options)
    starts = np.tile(fit.default_start(start), (fit.groups, 1))
    if not searches_first(start, options, method):
        if not (fit.nlp.inexact and method is None and options.search is None):
            return starts
        if (near := arrived_at(fit, starts)) is not None:
            return near
    pool = explore(fit, start, options.seed, method)
    fit.meter.descents += pool.descents
    return pool.starts[:, 0]


def _best_points(fit: Fit, options: Options) -> Floats:
    """Of each group: from its start, or by a search if there is none or it leads nowhere."""
    starts = group_starts(fit, options)
    if searches_first(start_of(fit, options), options, None):
        return starts
    groups = np.arange(fit.groups)
    ends = descend_batch(fit.nlp, starts, groups, 100)[0]
    here = fit.nlp.objective(ends, Order.GAUSS_NEWTON, groups)
    if fit.nlp.constraints or (sure := check_fits(fit.nlp, here, groups, 1e-6).confirmed).all():
        return ends
    return np.where(sure[:, None], ends, group_starts(fit, replace(options, search="global")))


def with_deviations(fit: Fit, options: Options) -> tuple[Fit, Floats | None]:
    """With its noise levels or the scale of its loss set and, if that took fitting, the points."""
    model = fit.model
    is_open = model.loss.tuning and not options.loss_scale
    if is_open and (model.levels or (model.is_weighted and not options.scale_errors)):
        fit, is_open = replace(fit, scales=fit.scales * model.loss.tuning), False
    if not (is_open or model.levels):
        return fit, None
    starts = np.tile(fit.default_start(start_of(fit, options)), (fit.groups, 1))
    find = _best_points if model.levels else group_starts
    search = None if options.search == "local" else partial(find, options=options)
    return estimate_deviations(fit, starts, search, _ties(fit, options) if options.shared else None)


def run_groups(
    fit: Fit, plan: Plan, options: Options, known: Floats | None
) -> Batch | list[Outcome]:
    starts = group_starts(fit, options, plan.method) if known is None else known
    searched = replace(options, search=None) if options.search == "global" else options

    def alone(group: int) -> Outcome:
        return run(fit.group(group), plan, searched, starts[group])[0]

    if plan.method is None:
        return solve_groups(fit.nlp, starts, alone, plan.limits)
    if fit.problem.constraints:
        return [alone(group) for group in range(fit.groups)]
    runs = run_named(fit.nlp, starts, plan.method, plan.limits, groups=np.arange(fit.groups))
    return [
        Outcome(diagnosed(fit.group(k).nlp, each, plan.method, plan.limits))
        for k, each in enumerate(runs)
    ]


def run_shared(
    fit: Fit, plan: Plan, options: Options, known: Floats | None
) -> tuple[list[Solution], Ties]:
    """A solution for each group."""
    ties = _ties(fit, options)
    return by_group(fit, ties, _joint(fit, ties, plan, options, known), plan.limits), ties


def _ties(fit: Fit, options: Options) -> Ties:
    assert isinstance(fit.source, Grouped)
    shared = fit.layout.flat(dict.fromkeys(options.shared, 1.0), 0.0, "shared") > 0
    return Ties(shared, fit.source.sizes)


def _joint(fit: Fit, ties: Ties, plan: Plan, options: Options, known: Floats | None) -> Solution:
    nlp, first = tied(fit, ties), None
    if known is None and not searches_first(start_of(fit, options), options, None):
        first = solve_local(nlp, ties.joined(group_starts(fit, options)), plan.limits)
        final = first.verdict in (Verdict.OPTIMUM, Verdict.STEP_LIMIT)
        if final or options.search == "local":
            return first
    searching = replace(options, search="global")
    if fit.nlp.barrier:  # one group's ends may leave out another's rows, but not those of all rows
        assert isinstance(fit.source, Grouped)
        pooled = fit.on(InMemory.of(fit.source.columns))
        return solve_local(nlp, ties.joined(group_starts(pooled, searching)), plan.limits)
    apart = group_starts(fit, searching) if known is None else known
    # Newton's method crawls along a redundant direction, which Gauss-Newton leaves alone.
    near = descend_batch(nlp, agreed_start(fit, ties, apart)[None], None, 50, LEVENBERG_MARQUARDT)
    searched = solve_local(nlp, near[0][0], plan.limits)
    return first if first and not searched.beats(first) else searched
