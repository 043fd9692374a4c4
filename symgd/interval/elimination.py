"""Equations that follow from a system, and rule out boxes that its own cannot.

They lack the factors that are never 0, whose overflow and underflow hide the sign of the rest, and
the unknowns that occur linearly, as Lagrange multipliers do, for which no bound is known.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import combinations, islice

from .tape import UNIT, Ratio, Tape, TooLong, Value

type Monomial = frozenset[tuple[int, Ratio]]  # nodes with their exponents
type Polynomial = dict[Monomial, Ratio]

_PRODUCTS = 400  # of terms, when two polynomials are multiplied
_TERMS = 40  # of an equation that is worth its cost
_ELIMINATED, _MINORS = 3, 20  # at most


def consequences(tape: Tape, equations: Sequence[Value], unbounded: Sequence[int]) -> list[Value]:
    """Each is 0 at every root. The last of the unbounded unknowns are eliminated first."""
    rows = []
    known: dict[int, Polynomial] = {}
    for equation in equations:
        with suppress(TooLong, RecursionError):
            rows.append(_combination([(equation.factor, _expanded(tape, equation.node, known))]))
    nonzero = set().union(*(_never_zero(tape, row) for row in rows))
    linear = _linear(tape, rows, [tape.variable(k).node for k in unbounded])
    found = [reduced for row in rows if (reduced := _reduced(row, nonzero)) != row]
    minors = [_reduced(minor, nonzero) for minor in _minors(rows, linear)]
    minors.sort(key=lambda p: (sum(bool(_coefficient(p, node)) for node in linear), len(p)))
    distinct = {_normalised(p): p for p in found + minors if 0 < len(p) <= _TERMS}
    return [_recorded(tape, p) for p in islice(distinct.values(), len(found) + _MINORS)]


def _expanded(tape: Tape, node: int, known: dict[int, Polynomial]) -> Polynomial:
    """With its products multiplied out. A power of a sum stays whole."""
    if node not in known:
        name, args, detail = tape.operations[node]
        if name == "linear":
            parts = [_expanded(tape, arg, known) for arg in args]
            known[node] = _combination(zip(detail, parts, strict=True))
        elif name == "product":
            known[node] = _product(*(_expanded(tape, arg, known) for arg in args))
        else:
            power = (args[0], detail) if name == "power" else (node, 1)
            known[node] = {frozenset([] if node == UNIT else [power]): 1}
    return known[node]


def _combination(parts: Iterable[tuple[Ratio, Polynomial]]) -> Polynomial:
    total: Polynomial = {}
    for factor, part in parts:
        for monomial, ratio in part.items():
            total[monomial] = total.get(monomial, 0) + factor * ratio
    return {monomial: ratio for monomial, ratio in total.items() if ratio}


def _joined(first: Monomial, second: Monomial) -> Monomial:
    exponents = dict(first)
    for node, exponent in second:
        exponents[node] = exponents.get(node, 0) + exponent
    return frozenset(power for power in exponents.items() if power[1])


def _product(p: Polynomial, q: Polynomial) -> Polynomial:
    if len(p) * len(q) > _PRODUCTS:
        raise TooLong
    return _combination((a, {_joined(m, n): b for n, b in q.items()}) for m, a in p.items())


def _normalised(p: Polynomial) -> frozenset[tuple[Monomial, Ratio]]:
    first = Fraction(p[min(p, key=sorted)])
    return frozenset((monomial, ratio / first) for monomial, ratio in p.items())


def _never_zero(tape: Tape, row: Polynomial) -> set[int]:
    """At a root: divisors, exponentials, and any factor without which only a number is left."""
    terms = [dict(monomial) for monomial in row if monomial]
    found = {n for term in terms for n, e in term.items() if e < 0 or _is_positive(tape, n)}
    if 0 < len(terms) < len(row):
        found |= set(terms[0]).intersection(*terms)
    return found


def _reduced(p: Polynomial, nonzero: set[int]) -> Polynomial:
    """With no divisors, and without those of these factors that all its terms share."""
    terms = [dict(monomial) for monomial in p]
    least = {node: min((term.get(node, 0) for term in terms), default=0) for node in nonzero}
    factor = frozenset((node, -exponent) for node, exponent in least.items())
    return {_joined(monomial, factor): ratio for monomial, ratio in p.items()}


def _is_positive(tape: Tape, node: int) -> bool:
    """A power of 0 is recorded as the exponential of a logarithm."""
    names = (tape.operations[each].name for each in tape.below([node]))
    return tape.operations[node].name == "exp" and "log" not in names


def _linear(tape: Tape, rows: list[Polynomial], candidates: list[int]) -> list[int]:
    """Unknowns in all of which together the rows are linear."""
    chosen: list[int] = []
    for candidate in reversed(candidates):
        trial = [*chosen, candidate]
        held = sum(tape.holds[node] for node in trial)
        allowed = [[], *([(node, 1)] for node in trial)]
        if len(chosen) < _ELIMINATED and all(
            [power for power in monomial if tape.holds[power[0]] & held] in allowed
            for row in rows
            for monomial in row
        ):
            chosen = trial
    return chosen


def _minors(rows: list[Polynomial], linear: list[int]) -> Iterator[Polynomial]:
    """Some of the unknowns cancel from one row more than there are of them, as in Cramer's rule."""
    for count in range(1, len(linear) + 1):
        for nodes in combinations(linear, count):
            matrix = [[*(_coefficient(row, node) for node in nodes), row] for row in rows]
            choices = combinations([line for line in matrix if any(line[:-1])], count + 1)
            for chosen in islice(choices, _MINORS):
                with suppress(TooLong):
                    yield _determinant(list(chosen))


def _coefficient(p: Polynomial, node: int) -> Polynomial:
    return {monomial - {(node, 1)}: ratio for monomial, ratio in p.items() if (node, 1) in monomial}


def _determinant(matrix: list[list[Polynomial]]) -> Polynomial:
    if len(matrix) == 1:
        return matrix[0][0]
    rest = [row[1:] for row in matrix]
    return _combination(
        ((-1) ** k, _product(row[0], _determinant(rest[:k] + rest[k + 1 :])))
        for k, row in enumerate(matrix)
        if row[0]
    )


def _recorded(tape: Tape, p: Polynomial) -> Value:
    return tape.add(
        tape.multiply(
            Value(ratio), *(tape.power(Value(1, node), e) for node, e in sorted(monomial))
        )
        for monomial, ratio in p.items()
    )
