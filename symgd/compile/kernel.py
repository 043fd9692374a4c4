"""Compile expressions with `lambdify`, each common part worked out once."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ..symbolic.functions import FUNCTIONS, INTERNAL, source
from ..symbolic.overflow import at_risk, checked, extended
from ..symbolic.predictor import Evaluate, Predicted, predicted_in
from ..symbolic.printing import Binding, Piece, Printer, as_divisor
from ..symbolic.rewrites import guarded
from ..symbolic.special import NAMESPACE
from ..symbolic.tree import (
    MINUS_ONE,
    ONE,
    TWO,
    Call,
    Named,
    Numeral,
    Plus,
    Power,
    Times,
    exact,
    fold,
    is_call,
    leaves,
    substitute,
    walk,
)

_INLINE = 40  # nodes on one line of code; Python's compiler recurses on long expressions
_PLAIN_FLOATS = {
    **NAMESPACE,
    **{name: value for name, value in vars(math).items() if name in NAMESPACE},
    **{name: NAMESPACE[name] for name in ("floor", "ceil")},  # those of `math` give integers
    "abs": abs,
    "maximum": max,
    "minimum": min,
    "float64": float,
    "where": lambda condition, yes, no: yes if condition else no,
}


class _Source(Named):
    """Code that is no function of the language. Its name is its text, with {} for the arguments."""


class NumPyPrinter(Printer):
    """Source in the names of `NAMESPACE`. Symbols print as they are, so rename them first."""

    def symbol(self, name: str) -> Piece:
        return Piece(name)

    def number(self, text: str) -> Piece:
        return Piece(repr(float(text)))

    def constant(self, expr: Expr) -> Piece:
        return self.number(str(float(expr)))

    def power(self, base: Expr, exponent: Expr) -> Piece:
        if base is sp.E:
            return self.call("exp", (exponent,))
        raised = self.at_least(base, Binding.ATOM)
        # A Python float would raise on overflow, and make roots of negative numbers complex.
        raised = raised if leaves(base) else f"float64({raised})"
        by = str(exponent) if exponent == TWO else self.at_least(exponent, Binding.ATOM)
        return Piece(f"{raised}**{by}", Binding.POWER)

    def dispatch(self, expr: Expr) -> Piece:
        if isinstance(expr, _Source):
            return Piece(expr.name.format(", ".join(self.piece(arg).text for arg in expr.args)))
        return super().dispatch(expr)

    def call(self, name: str, args: tuple[Expr, ...]) -> Piece:
        template = (FUNCTIONS.get(name) or INTERNAL[name]).numpy
        return Piece(source(template, name, [self.at_least(arg, Binding.ATOM) for arg in args]))

    def real_power(self, call: Call) -> Piece:
        return self.call(call.name, call.args)

    over_squares = comparison = real_power


def common_parts(
    exprs: Sequence[Expr], prefix: str = "t"
) -> tuple[list[tuple[Expr, Expr]], list[Expr]]:
    """Assignments for the parts that are shared or long, and the expressions in terms of them."""
    uses = Counter(exprs)
    for node in walk(exprs):
        repeats = (
            isinstance(node, Call) and (FUNCTIONS.get(node.name) or INTERNAL[node.name]).repeats
        )
        uses.update(node.args * (2 if repeats else 1))
    assignments: list[tuple[Expr, Expr]] = []

    def named(value: Expr) -> Expr:
        assignments.append((sp.Symbol(f"{prefix}{len(assignments)}"), value))
        return assignments[-1][0]

    def visit(node: Expr, args: list[Expr]) -> Expr:
        while len(args) > _INLINE:
            args = [named(node.func(*args[:_INLINE])), *args[_INLINE:]]
        value = node.func(*args) if args else node
        if not args or not leaves(node) or as_divisor(node) is not None:
            return value
        return named(value) if uses[node] > 1 or value.size > _INLINE else value

    done = fold(exprs, visit)
    return assignments, [done[expr] for expr in exprs]


def _reusing_names(exprs: Sequence[Expr]) -> tuple[list[tuple[Expr, Expr | None]], list[Expr]]:
    """`common_parts`, with each part deleted after its last use so that it leaves the cache."""
    assignments, results = common_parts(exprs)
    needed = set().union(*map(leaves, results))
    parts = {name for name, _ in assignments}
    lines: list[tuple[Expr, Expr | None]] = []
    for name, value in reversed(assignments):
        lines += [(last, None) for last in (leaves(value) & parts) - needed]
        needed |= leaves(value)
        lines.append((name, value))
    return lines[::-1], results


def _lowered(exprs: Sequence[Expr], arrays: frozenset[Expr]) -> list[Expr]:
    """Fewer and cheaper operations on long arrays: scalars first, and whole powers as products."""

    def whole_power(base: Expr, count: int) -> Expr:
        if count <= 2:
            return base if count == 1 else Power(base, TWO)
        half = Power(whole_power(base, count // 2), TWO)
        return Times(half, base) if count % 2 else half

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if as_divisor(node) is not None and not leaves(node) and not exact(args[0]):
            return Power(Power(args[0], ONE), args[1])  # as NumPy's number, which may be 0
        if isinstance(node, Power) and args[1].is_Integer and 2 <= abs(args[1].p) <= 16:
            raised = whole_power(args[0], abs(args[1].p))
            return raised if args[1].p > 0 else Power(raised, MINUS_ONE)
        if is_call(node, "sin", "cos") and not arrays.isdisjoint(leaves(node)):
            # NumPy's tangent is vectorised where its sine and cosine are not, and one gives both.
            half = Call("tan", Times(Numeral("0.5"), args[0]))
            ratio = Plus(Times(TWO, Power(Plus(ONE, Power(half, TWO)), MINUS_ONE)))
            return Times(half, ratio) if node.name == "sin" else Plus(ratio, MINUS_ONE)
        if isinstance(node, Times):
            long = [arg for arg in args if not arrays.isdisjoint(leaves(arg))]
            short = [arg for arg in args if arrays.isdisjoint(leaves(arg))]
            if long and len(short) > 1:
                return Times(Plus(Times(*short)), *long)
        return node.func(*args) if args else node

    done = fold(exprs, visit)
    return [done[expr] for expr in exprs]


def _with_predictors(exprs: Sequence[Expr]) -> tuple[Sequence[Expr], dict[str, Evaluate]]:
    """With one call for each family of predicted values, and the functions that are called."""
    families: dict[Hashable, list[Predicted]] = {}
    for node in predicted_in(exprs):
        families.setdefault((node.predictor.family, node.args), []).append(node)
    if not families:
        return exprs, {}
    functions: dict[str, Evaluate] = {}
    places: dict[Expr, tuple[str, int]] = {}
    for members in families.values():
        name, predictors = f"predictor{len(functions)}", [node.predictor for node in members]
        functions[name] = predictors[0].compiled(predictors, compile_expressions)
        places |= {node: (name, k) for k, node in enumerate(members)}

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if node not in places:
            return node.func(*args) if args else node
        name, k = places[node]
        return _Source(f"{{}}[{k}]", _Source(f"{name}({{}})", *args))

    done = fold(exprs, visit)
    return [done[expr] for expr in exprs], functions


def _with_voigt_shared(exprs: Sequence[Expr]) -> Sequence[Expr]:
    """With one call for all the derivatives of a Voigt profile."""
    orders: dict[tuple[Expr, ...], list[tuple[Expr, ...]]] = {}
    for node in walk(exprs):
        if is_call(node, "voigt_derivative") and all(n.is_Integer for n in node.args[:2]):
            orders.setdefault(node.args[2:], []).append(node.args[:2])

    def visit(node: Expr, args: list[Expr]) -> Expr:
        shared = orders.get(node.args[2:], []) if is_call(node, "voigt_derivative") else []
        if node.args[:2] not in shared:
            return node.func(*args) if args else node
        j, k = map(list, zip(*shared, strict=True))
        call = _Source(f"voigt_derivative({j}, {k}, {{}})", *args[2:])
        return _Source(f"{{}}[{shared.index(node.args[:2])}]", call)

    return [*map(fold(exprs, visit).get, exprs)] if orders else exprs


def compile_expressions(
    exprs: Sequence[Expr],
    inputs: Sequence[Expr | tuple],
    arrays: Sequence[Expr] = (),
    floats: bool = False,
) -> Callable[..., Any]:
    """A function from the inputs to the list of values. `floats` makes it quick on plain floats.

    The user's names never reach the generated code: the inputs become v0, v1, ... A tuple of
    inputs is passed as one argument.
    """
    flat = [part for given in inputs for part in (given if isinstance(given, tuple) else [given])]
    renamed = {variable: sp.Symbol(f"v{k}") for k, variable in enumerate(flat)}
    exprs = substitute(Plus(ONE, *exprs), renamed).args[1:]
    exprs, predictors = _with_predictors(_with_voigt_shared(exprs))
    lowered = _lowered(exprs, frozenset(renamed[variable] for variable in arrays))
    printer = NumPyPrinter()
    return sp.lambdify(
        [
            [renamed[v] for v in given] if isinstance(given, tuple) else renamed[given]
            for given in inputs
        ],
        lowered,
        modules=[predictors, _PLAIN_FLOATS if floats else NAMESPACE],
        printer=lambda expr: printer(expr),
        cse=_reusing_names,
        use_imps=False,
        docstring_limit=0,
    )


class Kernel:
    """A value and its derivatives, compiled.

    `quick` is right wherever all that it returns is finite. `careful` is right everywhere: it
    takes the limit of 0 × infinity, and holds factors that overflow in an extended range.
    """

    def __init__(
        self, exprs: tuple[Expr, ...], inputs: tuple[Expr, ...], arrays: tuple[Expr, ...]
    ) -> None:
        self._arguments, self._at_risk = (exprs, inputs, arrays), at_risk(exprs[0])
        self._checked = [checked(exprs[0], self._at_risk), *exprs[1:]]
        self.quick = compile_expressions(self._checked, inputs, arrays)

    def careful(self, *inputs: Any) -> list[Any]:
        outputs = self._guarded(*inputs)
        if not self._at_risk or np.isfinite(outputs[0]).all():
            return outputs
        shape = np.broadcast_shapes(*map(np.shape, (*inputs, *outputs)))
        lost = np.broadcast_to(~np.isfinite(outputs[0]), shape)
        again = self._extended(*(np.broadcast_to(given, shape)[lost] for given in inputs))
        outputs = [np.array(np.broadcast_to(output, shape)) for output in outputs]
        for output, values in zip(outputs, again, strict=True):
            output[lost] = values
        return outputs

    @cached_property
    def _guarded(self) -> Callable[..., Any]:
        safe = guarded(self._checked)
        _, inputs, arrays = self._arguments
        return self.quick if safe == self._checked else compile_expressions(safe, inputs, arrays)

    @cached_property
    def _extended(self) -> Callable[..., Any]:
        exprs, inputs, arrays = self._arguments
        return compile_expressions(guarded(extended(exprs)), inputs, arrays)

    def __reduce__(self) -> tuple:
        return kernel, self._arguments  # generated functions do not pickle; expressions do


@lru_cache(maxsize=512)
def kernel(
    exprs: tuple[Expr, ...], inputs: tuple[Expr, ...], arrays: tuple[Expr, ...] = ()
) -> Kernel:
    return Kernel(exprs, inputs, arrays)


@dataclass
class KernelChoice:
    """Runs kernels quickly, and again carefully if a result is not finite.

    It remembers when care has mended something, which spares later runs the first attempt.
    """

    careful: bool = False

    def run[Totals: Sequence[Any]](self, evaluate: Callable[[bool], Totals]) -> Totals:
        first = evaluate(self.careful)
        if self.careful or math.isfinite(sum(part.sum() for part in first if part is not None)):
            return first
        second = evaluate(True)
        pairs = zip(first, second, strict=True)
        self.careful = any(np.isnan(a).sum() > np.isnan(b).sum() for a, b in pairs if a is not None)
        return second


def value_of(expr: Expr, given: dict[Expr, Any]) -> Any:
    return kernel((expr,), tuple(given)).careful(*given.values())[0]


def constants(exprs: Sequence[Expr]) -> list[float]:
    """The values of expressions that hold no variable."""
    values: dict[Expr, Any] = {expr: exact(expr) for expr in dict.fromkeys(exprs)}
    if rest := [expr for expr, value in values.items() if value is None]:
        # Raised to the first power, every number is NumPy's, which gives inf where Python raises.
        safe = substitute(
            Plus(*rest), {n: Power(n, ONE) for n in walk(rest) if n.is_Integer and n.p == 0}
        )
        values.update(zip(rest, compile_expressions(safe.args, [])(), strict=True))
    return [float(values[expr]) for expr in exprs]
