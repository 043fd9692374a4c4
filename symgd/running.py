"""Run the chosen method on a compiled problem."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from .analysis.history import History
from .errors import InputError
from .evaluate.compiled import Compiled
from .evaluate.fit import Fit
from .evaluate.starts import explore
from .evaluate.stepper import stepper_for
from .evaluate.tied import Ties, agreed_start, tied
from .options import Options
from .preparing import start_of
from .solve.auto import Batch, Outcome, Search, solve, solve_groups
from .solve.finding import Finding, Verdict
from .solve.fixed_rate import FixedRate
from .solve.landscapes import descend_batch
from .solve.leg import Leg
from .solve.loop import Limits, Method, Stop
from .solve.methods import METHODS
from .solve.named import judged, run_named
from .solve.objective import Array, Local, Order
from .solve.path import Path
from .solve.settle import settle

_AUTO_STEPS = 20_000
_NORMAL_MAD = 0.6744897501960817  # the median of |z| for a standard normal z


@dataclass(frozen=True)
class Plan:
    """A method with its settings. `method` is None for `auto`."""

    name: str
    method: Method | None
    limits: Limits

    @property
    def rate(self) -> float | None:
        return self.method.rates[0] if isinstance(self.method, FixedRate) else None

    def singly(self) -> list[Plan]:
        """A plan for each rate, without what cannot be pickled."""
        plan = replace(self, limits=replace(self.limits, callback=None))
        if not isinstance(self.method, FixedRate):
            return [plan]
        method = self.method
        return [
            replace(
                plan, method=replace(method, rule=replace(method.rule, rate=rate), rates=(rate,))
            )
            for rate in method.rates
        ]


def plan_for(name: str, compiled: Compiled, options: Options) -> Plan:
    default = _AUTO_STEPS + 4 * compiled.layout.size if name == "auto" else METHODS[name].max_steps
    chosen = options.max_steps is not None
    limits = Limits(
        options.max_steps or 0 if chosen else default,
        options.tol,
        _callback(compiled, options),
        chosen,
    )
    if name == "auto":
        return Plan(name, None, limits)
    named = METHODS[name]
    settings = {key: value for key, value in options.settings.items() if key in named.options()}
    if named.rule is None or not named.is_fixed_rate(bool(options.rate)):
        assert named.adaptive is not None
        if name == "bfgs":
            compiled.refuse_dense("The method bfgs")
        return Plan(name, named.adaptive(**settings), limits)
    rule, turns = named.rule(**settings), (slice(None),)
    if options.update == "sequential":
        parts = [
            compiled.layout.slices[name]
            for name in dict.fromkeys([*options.start, *compiled.problem.parameters])
        ]
        turns = tuple(slice(k, k + 1) for part in parts for k in range(part.start, part.stop))  # type: ignore[assignment]
    return Plan(name, FixedRate(rule, options.rate or (rule.rate,), turns), limits)


def _callback(compiled: Compiled, options: Options) -> Callable[[int, Local], object] | None:
    """Steps are counted across the stages of a run, and valued by the formula as typed."""
    if (user := options.callback) is None:
        return None
    steps, last = count(), [np.zeros(0)]

    def callback(_: int, here: Local) -> object:
        if np.array_equal(here.point, last[0]):
            return False
        last[0] = here.point
        if compiled.task.constraints or compiled.task.cornered:
            here = compiled.task.objective(here.point, Order.GRADIENT)
        return user(
            History.of(Path.through(np.array([next(steps)]), here), compiled.layout, compiled.sign)[
                0
            ]
        )

    return callback


def _search(start: Array, plan: Plan, options: Options) -> Search:
    if options.search is None and plan.method is None and np.isnan(start).any():
        return "global"
    return options.search


def run(
    compiled: Compiled, plan: Plan, options: Options, start: Array | None = None
) -> list[Outcome]:
    """An outcome for each of the plan's rates."""
    given = start_of(compiled, options)
    start = given if start is None else start
    search, first = _search(start, plan, options), compiled.default_start(start)
    if plan.method is None:
        return [
            solve(
                compiled.task,
                first,
                search,
                lambda: explore(compiled, given, options.seed),
                plan.limits,
            )
        ]
    method, descents = plan.method, 0
    if search == "global":
        pool = explore(compiled, start, options.seed, method)
        first, descents = pool.starts[0, 0], pool.descents
    stand_in = stepper = None
    if isinstance(method, FixedRate):
        if (
            options.batch_size
            and isinstance(compiled, Fit)
            and options.batch_size < compiled.source.rows
        ):
            batches = compiled.mini_batches(options.batch_size, np.random.default_rng(options.seed))
            # On small data the history can afford the cost of all rows.
            cheap = compiled.source.rows * len(first) < 200_000 or options.tol is not None
            method, stand_in = replace(method, batches=batches), None if cheap else batches
        stepper = stepper_for(compiled, method) if plan.limits.max_steps > 500 else None
    starts = np.tile(first, (len(plan.singly()), 1))
    legs = run_named(compiled.task, starts, method, plan.limits, stepper, stand_in)
    return [Outcome(judged(compiled.task, leg, method), descents) for leg in legs]


def refuse_undefined(compiled: Compiled, outcome: Outcome) -> None:
    leg = outcome.leg
    if leg.finding.detail == "undefined":
        at = ", ".join(
            f"{label} = {value:g}"
            for label, value in zip(compiled.layout.labels[:8], leg.point, strict=False)
        )
        fault = compiled.undefined_at(leg.point)
        elsewhere = (
            ", and a search found no point where the formula has a value"
            if outcome.descents
            else ""
        )
        raise InputError(f"At {at}, {fault}{elsewhere}. Give a start where the formula is finite.")


def interrupted(compiled: Compiled, options: Options, group: int = 0) -> Outcome:
    """The best point that was met before Ctrl-C."""
    first = compiled.default_start(start_of(compiled, options))
    point, cost = compiled.meter.best_of(group, first)
    path = Path(np.zeros(1, int), point[None], np.array([cost]), np.full((1, len(point)), np.nan))
    end = Local(path.points, path.costs, path.gradients, np.zeros(1))
    return Outcome(
        Leg(path, Stop.ASKED, end, compiled.task, Finding(Verdict.STEP_LIMIT, detail="asked"))
    )


def _group_starts(fit: Fit, plan: Plan, options: Options) -> Array:
    start = start_of(fit, options)
    if _search(start, plan, options) != "global":
        return np.tile(fit.default_start(start), (fit.groups, 1))
    pool = explore(fit, start, options.seed, plan.method)
    return pool.starts[:, 0]


def run_groups(
    fit: Fit, plan: Plan, options: Options, starts: Array | None
) -> Batch | list[Outcome]:
    starts = _group_starts(fit, plan, options) if starts is None else starts
    if plan.method is None:
        local = replace(options, search="local" if options.search == "local" else None)
        return solve_groups(
            fit.task,
            starts,
            lambda group: run(fit.group(group), plan, local, starts[group])[0],
            plan.limits,
        )
    if fit.problem.constraints:
        return [
            run(fit.group(group), plan, options, start)[0] for group, start in enumerate(starts)
        ]
    legs = run_named(fit.task, starts, plan.method, plan.limits, groups=np.arange(fit.groups))
    tasks = (fit.group(group).task for group in range(fit.groups))
    return [
        Outcome(judged(task, replace(leg, judged=task), plan.method))
        for task, leg in zip(tasks, legs, strict=True)
    ]


def run_shared(fit: Fit, plan: Plan, options: Options, starts: Array | None) -> tuple[Leg, Ties]:
    shared = fit.layout.flat(dict.fromkeys(options.shared, 1.0), 0.0, "shared") > 0
    task, ties = tied(fit, shared)
    leg = None
    if starts is None and _search(start_of(fit, options), plan, options) != "global":
        leg = settle(task, ties.joined(_group_starts(fit, plan, options)), plan.limits)
        if (
            leg.finding.verdict is Verdict.OPTIMUM
            or options.search == "local"
            or leg.stop is Stop.STEP_LIMIT
        ):
            return leg, ties
    if starts is None:
        starts = _group_starts(fit, plan, replace(options, search="global"))
    searched = settle(
        task,
        agreed_start(fit, ties, descend_batch(fit.task, starts, np.arange(fit.groups), 30)[0]),
        plan.limits,
    )
    return leg if leg and not searched.beats(leg) else searched, ties


def with_loss_scale(fit: Fit, options: Options) -> tuple[Fit, Array | None]:
    """Set the scale of a robust loss from the residuals, and give the points that it was set at.

    The scale is the loss's tuning constant times the residuals' standard deviation, estimated by
    their median size. It starts wide and is narrowed with the fit until the two agree.
    """
    model = fit.model
    if not model.loss.tuning or options.loss_scale:
        return fit, None
    if model.is_weighted and not options.scale_errors:
        return replace(fit, scales=fit.scales * model.loss.tuning), None
    part, groups, auto = fit.sampled or fit, np.arange(fit.groups), Plan("auto", None, Limits(0))
    members = [part] if fit.groups == 1 else [fit.group(group) for group in groups]
    samples = [member.sample(200_000) for member in members]

    def scales_of(residuals: list[Array]) -> Array:
        sizes = np.array(
            [max(np.median(abs(r)), 1e-10 * abs(r).mean()) for r in map(np.nan_to_num, residuals)]
        )
        return model.loss.tuning / _NORMAL_MAD * np.where(sizes > 0, sizes, 1e-100)

    points = np.tile(fit.default_start(start_of(fit, options)), (fit.groups, 1))
    observed = [
        member.value(model.left, points[0], sample)
        for member, sample in zip(members, samples, strict=True)
    ]
    scales = scales_of(
        [
            (values - np.median(values)) / member.value(model.spread, points[0], sample)
            for values, member, sample in zip(observed, members, samples, strict=True)
        ]
    )
    searched_at = np.inf
    for _ in range(60):
        scaled = replace(part, scales=scales)
        points, costs = descend_batch(scaled.task, points, groups, 100)
        if (scales < searched_at / 5).any() and options.search != "local":
            found, lower = descend_batch(
                scaled.task, _group_starts(scaled, auto, options), groups, 100
            )
            points, searched_at = (
                np.where((lower < np.nan_to_num(costs, nan=np.inf))[:, None], found, points),
                scales,
            )
        before, scales = (
            scales,
            scales_of(
                [
                    member.value(model.residual, *at)
                    for member, *at in zip(members, points, samples, strict=True)
                ]
            ),
        )
        if np.allclose(scales, before, rtol=1e-8, atol=0):
            break
    return replace(fit, scales=scales), points
