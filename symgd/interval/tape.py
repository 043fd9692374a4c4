"""Formulas as a list of elementary operations, each written once."""

import sys
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

type Ratio = Fraction | int

UNIT = 0  # the node whose value is 1. The variables follow it.
_LONGEST_RATIO = 2000  # bits, up to which a power of a number is worked out exactly


class Operation(NamedTuple):
    """One of: `unit`; `variable`, with its place; `pi`; `linear`, with a factor for each argument;
    `product`, of two; `power`, with its exponent; a function's name; and `break`, with the name of
    an operation and its detail, which is 0 where that is continuous and unknown elsewhere.
    """

    name: str
    args: tuple[int, ...] = ()
    detail: Any = None


class Value(NamedTuple):
    """A multiple of a node. The factor stays outside, to join those of the next sum."""

    factor: Ratio
    node: int = UNIT

    @property
    def is_number(self) -> bool:
        return self.node == UNIT

    def times(self, factor: Ratio) -> Value:
        product = factor if self.factor == 1 else self.factor * factor
        return Value(product, self.node) if product else ZERO


ZERO, ONE = Value(0), Value(1)


class TooLong(Exception):
    """The formulas have more operations than the tape may hold."""


class Tape:
    """A node is a place in `operations`, and comes after its arguments."""

    def __init__(self, size: int, longest: int = 100_000) -> None:
        self.size, self.longest = size, longest
        self.operations = [Operation("unit"), *(Operation("variable", (), k) for k in range(size))]
        self.holds = [0, *(1 << k for k in range(size))]  # the variables of each node, as bits
        self._nodes: dict[Operation, int] = {}

    def scratch(self) -> Tape:
        """A copy with no limit on its length, for nodes that are soon thrown away."""
        copy = Tape(self.size, sys.maxsize)
        copy.operations, copy.holds = [*self.operations], [*self.holds]
        copy._nodes = {**self._nodes}
        return copy

    def variable(self, place: int) -> Value:
        return Value(1, 1 + place)

    def record(self, name: str, args: tuple[int, ...] = (), detail: Any = None) -> Value:
        operation = Operation(name, args, detail)
        node = self._nodes.setdefault(operation, len(self.operations))
        if node == len(self.operations):
            if node > self.longest:
                raise TooLong
            held = 0
            for arg in args:
                held |= self.holds[arg]
            self.operations.append(operation)
            self.holds.append(held)
        return Value(1, node)

    def node(self, value: Value) -> int:
        """With its factor taken in."""
        if value.factor == 1:
            return value.node
        return self.record("linear", (value.node,), (value.factor,)).node

    def call(self, name: str, *args: Value) -> Value:
        return self.record(name, tuple(map(self.node, args)))

    def add(self, terms: Iterable[Value]) -> Value:
        factors: dict[int, Ratio] = {}
        for factor, node in terms:
            factors[node] = factors[node] + factor if node in factors else factor
        nodes = tuple(sorted(node for node, factor in factors.items() if factor))
        if len(nodes) < 2:
            return Value(factors[nodes[0]], nodes[0]) if nodes else ZERO
        return self.record("linear", nodes, tuple(map(factors.__getitem__, nodes)))

    def multiply(self, *values: Value) -> Value:
        """Equal bases are joined, as x*x has a narrower range than a product of two numbers."""
        if len(values) == 2 and UNIT in (values[0].node, values[1].node):  # as most are
            number, other = values if values[0].node == UNIT else values[::-1]
            return other if number.factor == 1 else other.times(number.factor)
        ratio: Ratio = 1
        exponents: dict[int, Ratio] = {}
        for factor, node in values:
            ratio = factor if ratio == 1 else ratio if factor == 1 else ratio * factor
            if node != UNIT:
                name, args, exponent = self.operations[node]
                base, exponent = (args[0], exponent) if name == "power" else (node, 1)
                exponents[base] = exponents.get(base, 0) + exponent
        if not ratio:
            return ZERO
        nodes = self._with_x_log_x(exponents)
        nodes.sort(key=lambda node: (bool(self.holds[node]), node))  # constants are joined once
        product = nodes[0] if nodes else UNIT
        for node in nodes[1:]:
            product = self.record("product", (product, node)).node
        return Value(ratio, product)

    def _with_x_log_x(self, exponents: dict[int, Ratio]) -> list[int]:
        """The factors of a product. Near 0, x log x has a limit that its factors do not show."""
        nodes = []
        for node in [node for node in exponents if self.operations[node].name == "log"]:
            (inner,) = self.operations[node].args
            if self.operations[inner].name == "abs" and inner not in exponents:
                (inner,) = self.operations[inner].args
            if exponents[node] == 1 and exponents.get(inner, 0) >= 1:
                exponents[node], exponents[inner] = 0, exponents[inner] - 1
                nodes.append(self.record("x log x", (inner,)).node)
        return nodes + [
            base if exponent == 1 else self.power(Value(1, base), exponent).node
            for base, exponent in exponents.items()
            if exponent
        ]

    def power(self, base: Value, exponent: Ratio) -> Value:
        if exponent in (0, 1):
            return base if exponent else ONE
        factor, node = base
        is_whole = exponent.denominator == 1
        digits = abs(exponent.numerator) * (
            factor.numerator.bit_length() + factor.denominator.bit_length()
        )
        if factor == 1:
            pass
        elif is_whole and factor and digits <= _LONGEST_RATIO:
            factor = (factor if exponent > 0 else Fraction(factor)) ** int(exponent)
        else:
            factor, node = 1, self.node(base)
        name, args, inner = self.operations[node]
        if name == "power" and is_whole:
            return self.power(Value(1, args[0]), inner * exponent).times(factor)
        return Value(factor, node and self.record("power", (node,), exponent).node)

    def below(self, roots: Iterable[int]) -> list[int]:
        """These nodes and all that they rest on, in order."""
        found, waiting = set(), list(roots)
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                waiting += self.operations[node].args
        return sorted(found)

    def terms(self, value: Value) -> list[Value]:
        """What a value is the sum of."""
        factors = {value.node: value.factor}
        for node in reversed(self.below([value.node])):
            name, args, detail = self.operations[node]
            if name == "linear" and node in factors:
                outer = factors.pop(node)
                for arg, factor in zip(args, detail, strict=True):
                    factors[arg] = factors.get(arg, 0) + outer * factor
        return [Value(factor, node) for node, factor in factors.items() if factor]
