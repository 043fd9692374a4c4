"""Definite integrals, differentiated by Leibniz's rule."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import count
from typing import Self

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Indices
from ..symbolic.algebra import add, divide, multiply, negative, subtract
from ..symbolic.calculus import differentiate
from ..symbolic.convert import from_sympy, to_sympy
from ..symbolic.predictor import Compiler, Evaluate, Predicted, Predictor
from ..symbolic.structure import factors_of
from ..symbolic.tree import (
    HALF,
    ONE,
    ZERO,
    Applied,
    Bound,
    Call,
    Integral,
    Plus,
    Power,
    Times,
    difference,
    is_call,
    leaves,
    rewrite,
    substitute,
    walk,
)
from .brackets import Gap, close_in
from .closures import UNKNOWN, closed, in_chunks, opened, slots, stacked
from .integrands import CompiledIntegrands
from .landmarks import Jump, jumps_of, landmarks, singular_parts, varies, zero_of_line
from .quadrature import TOLERANCE, Pieces, integrate, pieces_between

_AT_ONCE = 2048  # integrals
_FACTORED = 60  # nodes under a root
_SCAN = np.arcsinh(np.log(1 / np.linspace(0, 1, 514)[1:-1] - 1) / np.pi)  # even on a finite range
_SCAN = np.sort(np.append(_SCAN, np.linspace(-5, 5, 128)))
_GLANCE = np.arcsinh(np.linspace(-32, 32, 129) / np.pi)  # even in the logarithm of the distance


def integral(integrand: Expr, variable: Expr, low: Expr | None, high: Expr | None) -> Expr:
    """A limit may be SymPy's infinity of either sign, or None for that on its own side."""
    low, high = -sp.oo if low is None else low, sp.oo if high is None else high
    if low == high or integrand is ZERO:
        return ZERO
    name = variable.name if variable.name.isidentifier() else "u"
    own = Bound(name, integrand)  # a limit may hold the same name, as in the integral up to x of dx
    integrand, variable = substitute(integrand, {variable: own}), own
    if _may_be_singular_at(integrand, variable, leaves(low) | leaves(high)):
        integrand, low, high = _between_fixed_limits(integrand, variable, low, high)
    # In front of the integral, a factor can be seen to be linear.
    factors = factors_of(integrand)
    outside = [f for f in factors if leaves(f) and variable not in leaves(f)]
    inside = [f for f in factors if f not in outside] or [ONE]
    if outside:
        integrand = Times(*inside) if inside[1:] else inside[0]
    (body,), args = closed([integrand], variable)
    infinite = tuple(limit if is_infinite(limit) else None for limit in (low, high))
    limits = [ZERO if is_infinite(limit) else limit for limit in (low, high)]
    node = Predicted(Quadrature(body, body, name, infinite, len(args)), *args, *limits)
    return multiply(*outside, node)


def is_infinite(limit: Expr) -> bool:
    return limit is sp.oo or limit is sp.S.NegativeInfinity


def _may_be_singular_at(integrand: Expr, variable: Expr, moving: frozenset[Expr]) -> bool:
    """Whether a pole or an edge of its domain moves with a limit, as that of 1/sqrt(a - u)."""
    held = map(leaves, singular_parts(integrand))
    return any(variable in names and names & moving for names in held)


def _between_fixed_limits(
    integrand: Expr, variable: Expr, low: Expr, high: Expr
) -> tuple[Expr, Expr, Expr]:
    """By a change of variable. Leibniz's rule would give a difference of infinities there."""
    if is_infinite(low) or is_infinite(high):
        shifted = substitute(
            integrand, {variable: Plus(high if is_infinite(low) else low, variable)}
        )
        return (shifted, low, ZERO) if is_infinite(low) else (shifted, ZERO, high)
    length = difference(high, low)
    moved = substitute(integrand, {variable: add(low, Times(length, variable))})
    return Times(length, _with_scales_apart(moved, variable)), ZERO, ONE


def _with_scales_apart(integrand: Expr, variable: Expr) -> Expr:
    """sqrt(a^2 - (a*u)^2) as sqrt(a^2)*sqrt(1 - u^2), whose derivatives do not cancel at u = 1."""
    split: list[Expr] = []

    def change(node: Expr) -> Expr:
        if isinstance(node, Power) and node.args[0] in split and node.args[1].is_Integer:
            return Times(*(Power(factor, node.args[1]) for factor in node.args[0].args))
        is_root = isinstance(node, Power) and not (node.args[1].is_Integer or leaves(node.args[1]))
        if not (is_root or is_call(node, "sqrt")) or variable not in leaves(node):
            return node
        base, *exponent = node.args
        is_algebraic = all(
            isinstance(part, Plus | Times | Power) or is_call(part, "sqrt") or not part.args
            for part in walk([base], lambda part: part == variable)
            if part != variable
        )
        if not is_algebraic or base.size > _FACTORED:
            return node
        factored = sp.factor_terms(to_sympy(substitute(base, {variable: UNKNOWN}), exact=True))
        scale, shape = factored.as_independent(UNKNOWN, as_Add=False)
        if not scale.free_symbols or shape.free_symbols != {UNKNOWN}:
            return node
        scale, shape = from_sympy(scale), substitute(from_sympy(shape), {UNKNOWN: variable})
        if not leaves(scale) <= leaves(base):  # the variable of an outer integral came back changed
            return node
        is_square = isinstance(scale, Power) and scale.args[1].is_even
        signed = Call("abs", scale), Times(Call("sign", scale), shape)
        parts = (scale, shape) if is_square else signed
        split.append(Times(*(node.func(part, *exponent) for part in parts)))
        return split[-1]

    return rewrite(integrand, change)


@dataclass(frozen=True)
class _OverRange(Predictor):
    """Its arguments are those that fill the slots, and then the two limits."""

    body: Expr
    origin: Expr  # the integrand from which the body was derived
    name: str  # of the variable
    infinite: tuple[Expr | None, ...]  # each limit that is so, whose argument is then idle
    count: int  # of slots

    tolerance = TOLERANCE
    rule = "Leibniz's rule"

    @cached_property
    def expense(self) -> float:  # type: ignore[override]
        """An infinite range is never settled by one rule."""
        return 1024 if any(self.infinite) else 512

    def limits(self, args: tuple[Expr, ...]) -> list[Expr]:
        return [end or arg for end, arg in zip(self.infinite, args[-2:], strict=True)]

    def variable(self, args: tuple[Expr, ...]) -> Expr:
        """Under a name that no argument has."""
        taken = {node.name for node in walk(args[:-2]) if node in leaves(node)}
        spellings = (f"{self.name}{k if k > 1 else ''}" for k in count(1))
        return Bound(next(name for name in spellings if name not in taken), self.origin)

    def with_body(self, body: Expr, args: tuple[Expr, ...]) -> Expr:
        return ZERO if body is ZERO else Predicted(replace(self, body=body), *args)

    def likeness(self, args: tuple[Expr, ...]) -> Expr:
        """The integrand within the range. Only a shift, as in t - u, scales an endless one."""
        finite = [limit for limit in self.limits(args) if not is_infinite(limit)]
        moving = [limit for limit in finite if leaves(limit)]
        if any(self.infinite) and not moving:
            sums = (node for node in walk([self.origin]) if isinstance(node, Plus) and varies(node))
            shifts = [zero for zero in map(zero_of_line, sums) if zero is not None and leaves(zero)]
            moving = [opened(zero, ZERO, args[:-2]) for zero in shifts[-1:]]
        place = multiply(HALF, add(*(moving or finite), *[ONE] * (not moving and not finite[1:])))
        return opened(self.origin, place, args[:-2])

    def vanishes(self, args: tuple[Expr, ...]) -> bool:
        return not any(self.infinite) and subtract(*args[-2:]) is ZERO

    @property
    def family(self) -> Hashable:
        return replace(self, body=self.origin)

    def _pieces(self, table: Floats, marks: Evaluate) -> tuple[Pieces, Floats]:
        """With the sign of each range, which is NaN if an argument is."""
        ends = zip(self.infinite, table[-2:], strict=True)
        low, high = stacked([float(end) if end else row for end, row in ends], table.shape[1:])
        sign = np.where(np.isnan(table).any(axis=0), np.nan, np.where(low > high, -1.0, 1.0))
        cuts = stacked(marks(*table[:-2]), low.shape)
        pieces = pieces_between(np.minimum(low, high), np.maximum(low, high), cuts)
        return pieces.taking(np.isfinite(sign[pieces.owners])), sign


@dataclass(frozen=True)
class Quadrature(_OverRange):
    def partial(self, args: tuple[Expr, ...], k: int) -> Expr:
        if k >= self.count:
            if self.infinite[k - self.count]:
                return ZERO
            height = opened(self._at_limit, args[k], args[:-2])
            return height if k > self.count else negative(height)
        slot = slots(self.count)[k]
        moving = [jump for jump in self._jumps if slot in leaves(jump.level)]
        within = self.with_body(differentiate(self.body, slot), args)
        return add(within, *(self._swept(jump, slot, args) for jump in moving))

    @cached_property
    def _jumps(self) -> list[Jump]:
        return jumps_of(self.body)

    @cached_property
    def _at_limit(self) -> Expr:
        """A jump on a limit counts half here and half in `_swept`, as `step` does by itself."""
        height = self.body
        for jump in self._jumps:
            if not jump.is_repeated and not all(is_call(n, "step", "sign") for n in jump.after):
                mean = multiply(HALF, add(*jump.sides(height)))
                height = Call("where", Call("=", jump.level, ZERO), mean, height)
        return height

    def _swept(self, jump: Jump, slot: Expr, args: tuple[Expr, ...]) -> Expr:
        """What a jump adds by moving: its height times its speed, if it is within the range."""
        before, after = jump.sides(self.body)
        steepness = Call("abs", differentiate(jump.level, UNKNOWN))
        term = multiply(subtract(after, before), divide(differentiate(jump.level, slot), steepness))
        if jump.is_repeated or (place := zero_of_line(jump.level)) is None:
            gap = Call("sin", Times(sp.pi, jump.level)) if jump.is_repeated else jump.level
            return Crossings(term, gap, self.name, self.infinite, self.count).with_body(term, args)
        place = opened(place, UNKNOWN, args[:-2])
        above_low, above_high = (
            sp.Integer(int(limit is not sp.oo))
            if is_infinite(limit)
            else Call("step", subtract(place, limit))
            for limit in self.limits(args)
        )
        share = subtract(above_low, above_high)
        swept = multiply(share, opened(term, place, args[:-2]))
        return Call("where", Call("=", share, ZERO), ZERO, swept) if leaves(share) else swept

    def written(self, args: tuple[Expr, ...]) -> Expr:
        variable = self.variable(args)
        return Integral(opened(self.body, variable, args[:-2]), variable, *self.limits(args))

    def compiled(self, members: Sequence[Self], compile_: Compiler) -> Evaluate:
        return self._compiled(tuple(member.body for member in members), compile_)

    @lru_cache(maxsize=128)  # noqa: B019
    def _compiled(self, bodies: tuple[Expr, ...], compile_: Compiler) -> Evaluate:
        exprs = tuple(dict.fromkeys([self.origin, *bodies]))
        integrands = CompiledIntegrands(exprs, self.count, compile_)
        marks = compile_(landmarks(self.origin), slots(self.count))
        wanted = [exprs.index(body) for body in bodies]

        def solve(table: Floats) -> Floats:
            def values(owners: Indices, end: Floats, offset: Floats, careful: bool) -> Floats:
                return integrands(table[:-2, owners], end, offset, careful)

            pieces, sign = self._pieces(table, marks)
            found = sign * integrate(values, pieces, (len(exprs), len(sign)))
            return (found + 0 * found[0])[wanted]

        return in_chunks(solve, _AT_ONCE)


@dataclass(frozen=True)
class Summit(_OverRange):
    """About the largest value of the body. It only scales an integral, so it counts as constant."""

    def partial(self, args: tuple[Expr, ...], k: int) -> Expr:
        return ZERO

    def written(self, args: tuple[Expr, ...]) -> Expr:
        return Applied("max", opened(self.body, self.variable(args), args[:-2]))

    def compiled(self, members: Sequence[Self], compile_: Compiler) -> Evaluate:
        body = compile_([self.body], [UNKNOWN, *slots(self.count)])
        marks = compile_(landmarks(self.body), slots(self.count))

        def solve(table: Floats) -> Floats:
            pieces, sign = self._pieces(table, marks)
            end, offset, length = pieces.at(_GLANCE[None])
            heights = stacked(body(end + offset, *table[:-2, pieces.owners, None]), end.shape)[0]
            # By the length, a pole at an end counts only for what it holds.
            heights = np.nan_to_num(heights + np.log(length), nan=-np.inf, posinf=-np.inf)
            found = np.full(len(sign), -np.inf)
            np.maximum.at(found, pieces.owners, heights.max(axis=1))
            return np.where(abs(found) < 1e300, found, 0.0)[None]

        return in_chunks(solve, _AT_ONCE // 8)


def summit(logarithm: Expr, variable: Expr, low: Expr | None, high: Expr | None) -> Expr:
    """What to take off the logarithm of an integrand, so that its integral is of modest size."""
    (body,), args = closed([logarithm], variable)
    infinite = (-sp.oo if low is None else None, sp.oo if high is None else None)
    limits = (ZERO if limit is None else limit for limit in (low, high))
    return Predicted(Summit(body, body, "u", infinite, len(args)), *args, *limits)


@dataclass(frozen=True)
class Crossings(_OverRange):
    """The sum of the body over the places within the range at which the origin changes sign."""

    def partial(self, args: tuple[Expr, ...], k: int) -> Expr:
        if k >= self.count:
            return ZERO
        slot, body, gap = slots(self.count)[k], self.body, self.origin
        speed = negative(divide(differentiate(gap, slot), differentiate(gap, UNKNOWN)))
        carried = multiply(differentiate(body, UNKNOWN), speed)
        return self.with_body(add(differentiate(body, slot), carried), args)

    def written(self, args: tuple[Expr, ...]) -> Expr:
        variable = self.variable(args)
        body, gap = (opened(expr, variable, args[:-2]) for expr in (self.body, self.origin))
        return Integral(
            Times(
                body,
                Call("abs", opened(differentiate(self.origin, UNKNOWN), variable, args[:-2])),
                Applied("delta", gap),
            ),
            variable,
            *self.limits(args),
        )

    def compiled(self, members: Sequence[Self], compile_: Compiler) -> Evaluate:
        inputs = [UNKNOWN, *slots(self.count)]
        gap = Gap.of(self.origin, self.count, compile_)
        bodies = compile_([member.body for member in members], inputs)
        marks = compile_(landmarks(self.origin)[:1], inputs[1:])

        def solve(table: Floats) -> Floats:
            pieces, sign = self._pieces(table, marks)
            end, offset, _ = pieces.at(_SCAN[None])
            grid = end + offset
            heights = gap.on(table[:-2, pieces.owners]).along(grid)[0]
            is_low, is_high = heights < 0, heights >= 0
            changes = (is_low[:, 1:] & is_high[:, :-1]) | (is_high[:, 1:] & is_low[:, :-1])
            piece, cell = np.nonzero(changes)
            owners, rises = pieces.owners[piece], is_low[piece, cell]
            low, high, given = (
                grid[piece, cell + ~rises],
                grid[piece, cell + rises],
                table[:-2, owners],
            )
            places = close_in(gap.on(given), low, high, low)
            terms = stacked(bodies(places, *given), places.shape)
            return sign * np.array([np.bincount(owners, row, len(sign)) for row in terms])

        return in_chunks(solve, _AT_ONCE // 16)
