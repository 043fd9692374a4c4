"""One step of a fixed-rate rule as a single compiled formula, for `run_fused_steps`."""

from dataclasses import replace
from functools import partial

import numpy as np
import sympy as sp
from sympy import Expr

from ..solve.methods.fixed_rate import FixedRate
from ..solve.methods.fused import Stepper
from ..solve.objective import Order
from ..symbolic.algebra import add, multiply, number
from ..symbolic.convert import from_sympy
from ..symbolic.derived import differentiated
from ..symbolic.losses import SIGNAL
from ..symbolic.series import with_limits
from ..symbolic.tree import Call, Plus, size, substitute
from .blocks import InMemory
from .compiled import Compiled, CompiledFunction
from .fit import Fit
from .kernel import compile_expressions

_MOST_VARIABLES, _MOST_NODES, _MOST_ROWS = 12, 1000, 2000


def stepper_for(compiled: Compiled, method: FixedRate) -> Stepper | None:
    """None where arrays are quicker than floats."""
    layout = compiled.layout
    if (
        compiled.problem.vectors
        or layout.size > _MOST_VARIABLES
        or method.batches
        or method.rates[1:]
        or method.order is not Order.GRADIENT
    ):
        return None
    names = [sp.Symbol(name) for name in layout.labels]
    found = _gradient(compiled, names)
    if found is None or sum(map(size, found[0])) > _MOST_NODES:
        return None
    gradient, columns = found

    rate = sp.Symbol("`rate")
    rule = replace(method.rule, rate=rate)
    slope, count, *memory = sp.symbols(["`slope", "`count", *(f"`{name}" for name in rule.memory)])
    ahead, updates = (
        rule.ahead(*memory),
        [from_sympy(part) for part in rule.step(slope, count, *memory)],
    )
    held = [[sp.Symbol(f"{symbol} {k}") for k in range(len(names))] for symbol in memory]
    point, remembered = list(names), [list(row) for row in held]

    def of_variable(expr: Expr, k: int) -> Expr:
        return substitute(expr, {symbol: row[k] for symbol, row in zip(memory, held, strict=True)})

    def clipped(value: Expr, k: int) -> Expr:
        for name, end in (("max", compiled.box.low[k]), ("min", compiled.box.high[k])):
            value = Call(name, value, number(end)) if np.isfinite(end) else value
        return value

    for turn in method.turns:
        where = dict(zip(names, point, strict=True))
        if ahead is not None:
            where = {
                name: clipped(
                    Plus(
                        point[k],
                        substitute(
                            from_sympy(ahead),
                            {s: row[k] for s, row in zip(memory, remembered, strict=True)},
                        ),
                    ),
                    k,
                )
                for k, name in enumerate(names)
            }
        for k in range(len(names))[turn]:
            change, *new = (
                substitute(of_variable(part, k), {slope: substitute(gradient[k], where)})
                for part in updates
            )
            point[k] = clipped(Plus(names[k], change), k)
            for row, value in zip(remembered, new, strict=True):
                row[k] = value
    state = (*names, *(symbol for row in held for symbol in row))
    outputs = [*point, *(value for row in remembered for value in row)]
    step = compile_expressions(
        outputs, [*columns, state, (count, rate)], list(columns), floats=not columns
    )
    return partial(step, *columns.values()) if columns else step


def _gradient(
    compiled: Compiled, names: list[Expr]
) -> tuple[list[Expr], dict[Expr, np.ndarray]] | None:
    if isinstance(compiled, CompiledFunction):
        if compiled.problem.has_sums:
            return None
        return _slopes(compiled.variables.prepared(compiled.expr), names), {}
    assert isinstance(compiled, Fit)
    if not isinstance(compiled.source, InMemory) or compiled.source.rows > _MOST_ROWS:
        return None
    loss = compiled.with_scales(substitute(compiled.loss, {SIGNAL: compiled.signal}))
    if compiled.nlp.quadratic:  # each slope is linear, so its coefficients are averaged just once
        derived, origin = differentiated(loss, tuple(names)), np.zeros(len(names))
        pairs = derived.second | {(b, a): expr for (a, b), expr in derived.second.items()}
        means = {
            expr: number(compiled.mean(expr, origin))
            for expr in {*pairs.values(), *derived.first.values()}
        }
        return [
            add(means[slope], *(multiply(means[pairs[a, b]], b) for b in names if (a, b) in pairs))
            for a, slope in derived.first.items()
        ], {}
    columns = {sp.Symbol(name): values for name, values in compiled.source.columns.items()}
    return [Call("mean", slope) for slope in _slopes(loss, names)], columns


def _slopes(expr: Expr, names: list[Expr]) -> list[Expr]:
    return list(differentiated(with_limits(expr), tuple(names)).first.values())
