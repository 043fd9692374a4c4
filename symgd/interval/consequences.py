"""Conditions that follow from others, and from which a bound is easier to see."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from itertools import product
from math import inf, isfinite

from . import spans
from .operations import enclosure_of
from .propagation import Condition, Network
from .recording import is_never_negative
from .tape import ONE, UNIT, ZERO, Ratio, Tape, Value

type Parts = dict[Value, Value]  # a sum of exponentials: the coefficient for each exponent

_MOST_EXPONENTS = 4
_MOST_PRODUCTS = 24  # or factors of them, as each may be paired with every other


def thinned(tape: Tape, condition: Condition, kept: int) -> Condition:
    """A few rows of a fit bound its parameters too. This many are kept for each variable."""
    value, low, high = condition
    if low > -inf:
        return condition
    groups = defaultdict(list)
    for term in tape.terms(value):
        if tape.holds[term.node] and not is_never_negative(tape, term):
            return condition
        groups[tape.holds[term.node]].append(term)
    terms = groups.pop(0, [])
    if all(len(group) <= kept * held.bit_count() for held, group in groups.items()):
        return condition
    for held, group in groups.items():
        count = min(kept * held.bit_count(), len(group))
        terms += [group[k * (len(group) - 1) // max(count - 1, 1)] for k in range(count)]
    return tape.add(terms), low, high


def completed_squares(tape: Tape, condition: Condition) -> Iterator[Condition]:
    """With a definite quadratic form written as a sum of squares. It may be one in x^2 or sin y."""
    value, low, high = condition
    terms = {node: factor for factor, node in tape.terms(value)}
    parts = sorted({part for pair in _pairs(tape, terms) for part in pair if tape.holds[part]})
    if len(parts) > _MOST_PRODUCTS:
        return
    parts = [part for part in parts if _is_finite(tape, part)]
    squares: list[Value] = []
    for part in parts:
        u, pairs = Value(1, part), _pairs(tape, terms) | {(UNIT, part): terms.get(part, 0)}
        factor = terms.get(tape.power(u, 2).node, 0)
        slopes = {
            other: pairs.get((min(part, other), max(part, other))) for other in [UNIT, *parts]
        }
        if factor and any(slopes.values()):
            shifts = [Value(Fraction(s, 2 * factor), other) for other, s in slopes.items() if s]
            row = [u, *shifts]
            squares.append(tape.power(tape.add(row), 2).times(factor))
            for v, w in product(row, row):
                share, node = tape.multiply(v, w)
                terms[node] = terms.get(node, 0) - factor * share
    if len({square.factor > 0 for square in squares}) == 1:
        yield tape.add([*squares, *(Value(f, node) for node, f in terms.items())]), low, high


def _pairs(tape: Tape, terms: dict[int, Ratio]) -> dict[tuple[int, ...], Ratio]:
    """The terms that are products, by their two factors."""
    found = ((tape.operations[node], factor) for node, factor in terms.items())
    return {args: factor for (name, args, _), factor in found if name == "product"}


def over_exponentials(tape: Tape, condition: Condition) -> Iterator[Condition]:
    """The condition divided by each of its exponentials, whose growth no power can tell apart."""

    @cache
    def parts_of(node: int) -> Parts:
        name, args, detail = tape.operations[node]
        found: list[tuple[Value, Value]] = []
        if name == "exp" and tape.holds[node] and _is_finite(tape, args[0]):
            return {_sum(tape, Value(1, args[0])): ONE}
        if name == "linear":
            for arg, factor in zip(args, detail, strict=True):
                found += [(e, c.times(factor)) for e, c in parts_of(arg).items()]
        elif name == "product" and (parts_of(args[0]).keys() | parts_of(args[1])) != {ZERO}:
            for e, c in parts_of(args[0]).items():
                found += [
                    (_sum(tape, e, f), tape.multiply(c, d)) for f, d in parts_of(args[1]).items()
                ]
        elif name == "power" and [*parts_of(args[0]).values()] == [ONE]:
            found = [(_sum(tape, e.times(detail)), ONE) for e in parts_of(args[0])]
        exponents = dict.fromkeys(e for e, _ in found)
        if not exponents.keys() - {ZERO} or len(exponents) > _MOST_EXPONENTS:
            return {ZERO: Value(1, node)}
        return {e: tape.add(c for f, c in found if f == e) for e in exponents}

    value, low, high = condition
    nodes = tape.below([value.node])
    if (low != high and isfinite(low) == isfinite(high)) or not any(
        tape.operations[node].name == "exp" for node in nodes
    ):
        return
    for node in nodes:  # in order, so that no recursion is deep
        parts_of(node)
    limit = Value(-Fraction(low if isfinite(low) else high))
    parts = [(e, c.times(value.factor)) for e, c in parts_of(value.node).items()]
    for divisor in parts_of(value.node).keys() - {ZERO}:
        terms = [
            tape.multiply(c, _exp(tape, e, divisor.times(-1))) for e, c in [*parts, (ZERO, limit)]
        ]
        yield tape.add(terms), 0.0 if isfinite(low) else low, 0.0 if isfinite(high) else high


def _is_finite(tape: Tape, node: int) -> bool:
    """Everywhere, unlike the exponent of 0^y = exp(y log 0)."""
    return not any(
        args and name != "linear" and enclosure_of(name, detail).breaks
        for name, args, detail in map(tape.operations.__getitem__, tape.below([node]))
    )


def _sum(tape: Tape, *values: Value) -> Value:
    """Written out, so that equal sums are one node."""
    return tape.add([term for value in values for term in tape.terms(value)])


def _exp(tape: Tape, *terms: Value) -> Value:
    exponent = _sum(tape, *terms)
    return ONE if exponent == ZERO else tape.call("exp", exponent)


def quotients(network: Network) -> Iterator[Condition]:
    """Of two narrowed products, where a variable cancels.

    So the volume and the side of a can bound its radius, and two rows of a*exp(-k*t) bound k.
    """
    tape, ranges = network.tape, network.ranges
    products = [
        node
        for node, name, _, _ in network.steps
        if name == "product" and node in network.limited and tape.holds[node].bit_count() > 1
    ]
    products = products[:: 1 + len(products) // _MOST_PRODUCTS]
    sizes = {node: spans.magnitude(ranges[node]) for node in products}
    divisors = [node for node in products if sizes[node][0] > 0]
    if not divisors:
        return
    divisor = min(divisors, key=lambda node: sizes[node][1] / sizes[node][0])
    below = _factors(tape, divisor)
    for node in products:
        above = _factors(tape, node)
        for ratio in {Fraction(above[base], below[base]) for base in above.keys() & below}:
            if ratio.denominator == 1 and node != divisor:
                times = -ratio.numerator
                exponents = {b: above.get(b, 0) + times * below.get(b, 0) for b in above | below}
                value = _product(tape, exponents)
                if tape.holds[value.node].bit_count() < tape.holds[node].bit_count():
                    yield value, *spans.multiply(ranges[node], spans.power(ranges[divisor], times))


def _factors(tape: Tape, node: int) -> dict[int, Ratio]:
    """The exponent of each base."""
    found: dict[int, Ratio] = {node: 1}
    for node in reversed(tape.below(found)):
        name, args, detail = tape.operations[node]
        if name in ("product", "power") and node in found and found[node].denominator == 1:
            exponent = found.pop(node) * (detail or 1)
            for arg in args:
                found[arg] = found.get(arg, 0) + exponent
    return {base: exponent for base, exponent in found.items() if exponent}


def _product(tape: Tape, exponents: dict[int, Ratio]) -> Value:
    """With its exponentials joined."""
    powers, terms = [], []
    for base, exponent in exponents.items():
        name, args, _ = tape.operations[base]
        if name == "exp":
            terms.append(Value(1, args[0]).times(exponent))
        else:
            powers.append(tape.power(Value(1, base), exponent))
    return tape.multiply(*powers, _exp(tape, *terms))
