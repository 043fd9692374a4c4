"""Interval Newton, for what has no exact solution. Roots with a short form are given it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import sympy as sp
from sympy import Expr

from ...arrays import Floats
from ...errors import InputError
from ...interval.roots import enclose, roots_of
from ...symbolic.convert import from_sympy
from ..recognition import candidates
from .budget import TooHardError, share, spend
from .case import Case
from .enclosure import IV, LINE, Interval, Root, between, enclosure, is_undefined, names_in
from .factors import derivative, substituted
from .signs import NONNEGATIVE, NULL, Condition, Region, signs_within

_SEARCH = 8000  # the work that one search counts as
_NAMED_ROOTS = 30  # for which a short form is looked for
_MOST_ROOTS = 400  # beyond which only those nearest the origin are kept
_HIGHEST_MULTIPLE = 8
_CRUMB = 1e-4
_FAR = 2**20


def by_intervals(case: Case, region: Region) -> tuple[list[Case], bool]:
    """The solutions, and whether there is no other. Spare equations are checked afterwards."""
    unknowns = case.unknowns_in(*case.equations)
    equations = _square(case.equations, unknowns)
    if any(equation.free_symbols - {*unknowns} for equation in equations):
        raise TooHardError
    spend(_SEARCH)
    plain = [sp.Symbol(f"x{k}") for k in range(len(unknowns))]
    trees = [_tree(e.xreplace(dict(zip(unknowns, plain, strict=True)))) for e in equations]
    low, high = np.transpose([_floats(enclosure(x, region.ranges)) for x in unknowns])
    roots = roots_of(trees, plain, low, high)
    complete = len(roots.points) <= _MOST_ROOTS
    found, nearest = [], np.argsort(abs(roots.points).max(axis=1), kind="stable")
    for count, k in enumerate(nearest[: _MOST_ROOTS if complete else _NAMED_ROOTS]):
        ends = roots.boxes[:, k].tolist()
        values = dict(
            zip(unknowns, map(Root.within, map(between, *ends, strict=True)), strict=True)
        )
        if count < _NAMED_ROOTS:
            values = _with_short_forms(equations, values, roots.points[k])
        try:
            found += _checked(case, equations, values)
        except TooHardError:
            complete = False
    doubts = _joined(roots.unresolved.swapaxes(0, 1))
    for box in doubts[:_NAMED_ROOTS]:
        ranges, is_settled = (
            dict(zip(unknowns, map(between, *box.tolist(), strict=True), strict=True)),
            False,
        )
        with suppress(TooHardError), share(0.2):
            is_settled = _is_excluded(case, ranges) or _leaves_zero(case, ranges)
            if not is_settled and (root := next(_exact_roots(equations, unknowns, box), None)):
                found += _checked(case, equations, root)
                is_settled = _is_alone(equations, root, ranges)
        complete &= is_settled
    return found, complete and len(doubts) <= _NAMED_ROOTS


def _joined(boxes: Floats) -> list[Floats]:
    """On a line, rounding leaves crumbs around a multiple root, which are judged with it."""
    if boxes.shape[2] > 1:
        return list(boxes)
    joined: list[Floats] = []
    for box in boxes[np.argsort(boxes[:, 0, 0])]:
        if joined and box[0, 0] - joined[-1][1, 0] < _CRUMB:
            box = np.array([joined[-1][0], np.maximum(box[1], joined.pop()[1])])
        joined.append(box)
    return joined


def _square(equations: Sequence[Expr], unknowns: Sequence[Expr]) -> list[Expr]:
    """As many equations as there are unknowns, with all of those in them."""
    spare, chosen = list(equations), list[Expr]()
    for x in unknowns:
        if holding := [equation for equation in spare if equation.has(x)]:
            chosen.append(holding[0])
            spare.remove(holding[0])
    chosen += spare[: len(unknowns) - len(chosen)]
    if len(chosen) < len(unknowns):
        raise TooHardError
    return chosen


def _tree(expr: Expr) -> Expr:
    try:
        return from_sympy(expr)
    except InputError:
        raise TooHardError from None


def _floats(interval: Interval) -> tuple[float, float]:
    low, high = float(interval.a), float(interval.b)
    return low and math.nextafter(low, -math.inf), high and math.nextafter(high, math.inf)


def _checked(case: Case, solved: Sequence[Expr], values: dict[Expr, Expr]) -> list[Case]:
    rest = replace(case, equations=tuple(e for e in case.equations if e not in solved))
    rest = rest.with_values(values)
    region = Region([*rest.conditions, *(Condition(e, NULL) for e in rest.equations)])
    if region.is_empty:
        return []
    if any(not names_in(condition.expr) for condition in region.conditions):
        raise TooHardError
    return [replace(rest, equations=(), conditions=tuple(region.conditions))]


def _is_excluded(case: Case, ranges: dict[Expr, Interval]) -> bool:
    conditions = [*case.conditions, *(Condition(e, NULL) for e in case.equations)]
    return any(signs.isdisjoint(signs_within(enclosure(e, ranges))) for e, signs in conditions)


def _leaves_zero(case: Case, ranges: dict[Expr, Interval]) -> bool:
    """Whether an equation in one unknown moves away from 0 all the way out to infinity."""
    (x, span), *others = ranges.items()
    side = 1 if span.a > 1 else -1 if span.b < -1 else 0
    if others or not side:
        return False
    end = side * sp.Integer(min(int(abs(span).a), _FAR))
    beyond = Region([Condition(side * (x - end), NONNEGATIVE)])
    if not all(beyond.signs(e) <= signs for e, signs in case.conditions):  # it may have poles
        return False
    slope = case.equations[0]
    sign = Region().sign(substituted(slope, {x: end}))
    for _ in range(_HIGHEST_MULTIPLE if sign else 0):
        slope = side * derivative(slope, x)
        if beyond.sign(slope) == sign:
            return True
        if Region().sign(substituted(slope, {x: end})) != sign:
            break
    return False


def _with_short_forms(
    equations: Sequence[Expr], values: dict[Expr, Expr], point: Floats
) -> dict[Expr, Expr]:
    """A box holds one root, so an exact root within it is that one."""
    options = []
    for root, value in zip(values.values(), point.tolist(), strict=True):
        forms = candidates(0.0 if 0 in root.interval else value)
        options.append([form for form in forms if enclosure(form) in root.interval][:2])
    return next(_vanishing(equations, list(values), options), values)


def _exact_roots(
    equations: Sequence[Expr], unknowns: Sequence[Expr], box: Floats
) -> Iterator[dict[Expr, Expr]]:
    """A multiple root is known to few digits, so only the plainest numbers are tried."""
    options = []
    for low, high in box.T.tolist():
        if not high - low < 0.1:
            return
        steps = [sp.Rational(1, n) * unit for n in (1, 2, 3, 4) for unit in (1, sp.pi)]
        forms = (round((low + high) / 2 / float(step)) * step for step in steps)
        options.append(list(dict.fromkeys(f for f in forms if low <= float(f) <= high))[:2])
    yield from _vanishing(equations, unknowns, options)


def _vanishing(
    equations: Sequence[Expr], unknowns: Sequence[Expr], options: list[list[Expr]]
) -> Iterator[dict[Expr, Expr]]:
    with suppress(TooHardError):
        for forms in product(*options):
            values = dict(zip(unknowns, forms, strict=True))
            with share(0.2):
                vanishes = all(_is_zero(substituted(e, values)) for e in equations)
            if vanishes:
                yield values


def _is_zero(number: Expr) -> bool:
    return not is_undefined(number) and Region().signs(number) == NULL


def _is_alone(
    equations: Sequence[Expr], root: dict[Expr, Expr], ranges: dict[Expr, Interval]
) -> bool:
    """By Rolle's theorem, a root of order n is alone where the nth derivative is never 0."""
    if len(root) > 1:
        return False
    (x,), slope = root, equations[0]
    for _ in range(_HIGHEST_MULTIPLE):
        slope = derivative(slope, x)
        if not _is_zero(substituted(slope, root)):
            span = enclosure(slope, ranges)
            return 0 not in span and span.delta < IV.inf
    return False


def enclosure_of_call(call: Expr, args: list[Interval]) -> Interval:
    """For a function that mpmath has no intervals of, to the digits of a float."""
    spend(30)
    varying = {k: sp.Symbol(f"x{k}") for k, arg in enumerate(call.args) if not arg.is_Integer}
    varying = varying or {len(args) - 1: sp.Symbol("x")}
    try:
        tree = _tree(call.func(*(varying.get(k, arg) for k, arg in enumerate(call.args))))
    except TooHardError:
        return LINE
    box = np.transpose([_floats(args[k]) for k in varying])[:, None]
    low, high = enclose([tree], list(varying.values()), box).ravel().tolist()
    return between(low, high) if low <= high else LINE
