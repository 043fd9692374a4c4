"""Run a fit for each group: apart, or with some parameters shared."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..compile.fit import Fit
from ..diagnose.verdict import Verdict
from ..driver.driver import settle
from ..driver.named import judged, run_named
from ..fitting.groups import Batch, solve_groups
from ..fitting.shared import Ties, agreed_start, tied
from ..search.best import Outcome
from ..search.fits import explore
from ..search.functions import descend_batch
from ..solve.local import LocalRun
from ..solve.loop import Method
from ..solve.methods import LEVENBERG_MARQUARDT
from ..solve.refine import without_dust
from .options import Options
from .plans import Plan
from .preparing import start_of
from .running import run, searches_first


def group_starts(fit: Fit, options: Options, method: Method | None = None) -> Floats:
    start = start_of(fit, options)
    if searches_first(start, options, method):
        return explore(fit, start, options.seed, method).starts[:, 0]
    return np.tile(fit.default_start(start), (fit.groups, 1))


def run_groups(
    fit: Fit, plan: Plan, options: Options, known: Floats | None
) -> Batch | list[Outcome]:
    starts = group_starts(fit, options, plan.method) if known is None else known
    searched = replace(options, search=None) if options.search == "global" else options

    found = known is not None or searches_first(start_of(fit, options), options, plan.method)

    def alone(group: int) -> Outcome:
        own, start = fit.group(group), starts[[group]]
        return run(own, plan, searched, (without_dust(own.nlp, start) if found else start)[0])[0]

    if plan.method is None:
        return solve_groups(fit.nlp, starts, alone, plan.limits)
    if fit.problem.constraints:
        return [alone(group) for group in range(fit.groups)]
    legs = run_named(fit.nlp, starts, plan.method, plan.limits, groups=np.arange(fit.groups))
    tasks = (fit.group(group).nlp for group in range(fit.groups))
    return [
        Outcome(judged(nlp, replace(local, judged=nlp), plan.method))
        for nlp, local in zip(tasks, legs, strict=True)
    ]


def run_shared(
    fit: Fit, plan: Plan, options: Options, known: Floats | None
) -> tuple[LocalRun, Ties]:
    nlp, ties = tied(fit, fit.layout.flat(dict.fromkeys(options.shared, 1.0), 0.0, "shared") > 0)
    first = None
    if known is None and not searches_first(start_of(fit, options), options, None):
        first = settle(nlp, ties.joined(group_starts(fit, options)), plan.limits)
        final = first.diagnosis.verdict in (Verdict.OPTIMUM, Verdict.STEP_LIMIT)
        if final or options.search == "local":
            return first, ties
    apart = group_starts(fit, replace(options, search="global")) if known is None else known
    # Newton's method crawls along a redundant direction, which Gauss-Newton leaves alone.
    near = descend_batch(nlp, agreed_start(fit, ties, apart)[None], None, 50, LEVENBERG_MARQUARDT)
    searched = settle(nlp, near[0][0], plan.limits)
    return first if first and not searched.beats(first) else searched, ties
