"""Solve a system as one does by hand: factor, split into cases, eliminate and substitute.

Each step replaces a case by cases that have exactly its real solutions. So if every case ends in
solutions or in a contradiction, none is missing. SymPy's `solve` gives no such assurance.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import sympy as sp
from sympy import Expr

from .budget import TooHardError, share, spend
from .enclosure import IV, enclosure, is_undefined, names_in
from .factors import ONE, factored, substituted, tidy
from .groebner import triangular
from .inversion import Branch, inverted
from .monomials import by_logarithms, exponents_of
from .signs import NEGATIVE, NONNEGATIVE, NONZERO, NULL, POSITIVE, Condition, Region, coefficients
from .waves import in_single_angles, waves_in

_DEEPEST = 60  # steps, one within another


@dataclass(frozen=True)
class Case:
    """The points where all the equations are 0 and the conditions hold.

    In a solution, the unknowns that are left are free, but for any one equation that is left.
    """

    equations: tuple[Expr, ...]
    conditions: tuple[Condition, ...]
    unknowns: tuple[Expr, ...]  # in the order in which they are best eliminated
    values: Mapping[Expr, Expr] = field(default_factory=dict)
    depth: int = 0
    tried: frozenset[Callable] = frozenset()  # steps that would only go round in a circle

    def replacing(self, old: Iterable[Expr], new: Branch) -> Case:
        kept = (equation for equation in self.equations if equation not in old)
        return replace(
            self, equations=(*new.equations, *kept), conditions=(*self.conditions, *new.conditions)
        )

    def with_values(self, values: Mapping[Expr, Expr]) -> Case:
        positive = [Condition(value, POSITIVE) for x, value in values.items() if x.is_positive]
        later = (Condition(substituted(e, values), signs) for e, signs in self.conditions)
        return Case(
            tuple(substituted(equation, values) for equation in self.equations),
            (*positive, *later),
            tuple(x for x in self.unknowns if x not in values),
            {**{x: substituted(value, values) for x, value in self.values.items()}, **values},
            self.depth,
        )

    def unknowns_in(self, *exprs: Expr) -> list[Expr]:
        held = set().union(*(expr.free_symbols for expr in exprs))
        return [x for x in self.unknowns if x in held]


@dataclass
class Solutions:
    cases: list[Case] = field(default_factory=list)
    complete: bool = True
    assumed: list[Expr] = field(default_factory=list)  # expressions in the constants, taken as not 0

    def add(self, other: Solutions) -> None:
        self.cases += other.cases
        self.complete &= other.complete
        self.assumed += [expr for expr in other.assumed if expr not in self.assumed]


def solutions_of(
    equations: Sequence[Expr], conditions: Sequence[Condition], unknowns: Sequence[Expr]
) -> Solutions:
    """The conditions must include those under which the equations are defined.

    The unknowns are dummy symbols, and all other names are constants.
    """
    try:
        with share(0.9):
            region = Region(conditions)
            # SymPy takes powers apart only for symbols that are marked as positive.
            marked = {
                x: sp.Dummy(x.name, positive=True) for x in unknowns if region.signs(x) == POSITIVE
            }
            case = Case(tuple(equations), tuple(conditions), tuple(marked.get(x, x) for x in unknowns))
            found = _solved(case.with_values(marked), True)
        restored = {new: x for x, new in marked.items()}
        found.cases = [_restored(case, restored, unknowns) for case in found.cases]
    except TooHardError:
        return Solutions(complete=False)
    return found


def _restored(case: Case, restored: Mapping[Expr, Expr], unknowns: Sequence[Expr]) -> Case:
    free = {new: x for new, x in restored.items() if new in case.unknowns}
    values = {x: substituted(tidy(case.values.get(x, x)), free) for x in unknowns}
    conditions = [Condition(x, POSITIVE) for x in free.values()]
    conditions += [Condition(substituted(e, free), signs) for e, signs in case.conditions]
    equations = tuple(substituted(equation, free) for equation in case.equations)
    return Case(equations, tuple(conditions), tuple(free.get(x, x) for x in case.unknowns), values)


type Step = Callable[[Case, Region], Iterable[Iterable[Case]]]  # the ways to take it


def _solved(case: Case, may_approximate: bool) -> Solutions:
    spend(20)
    region = Region(case.conditions)
    if region.is_empty or (equations := _essential(case, region)) is None:
        return Solutions()
    case = replace(
        case, equations=equations, conditions=tuple(region.conditions), depth=case.depth + 1
    )
    if case.depth > _DEEPEST:
        raise TooHardError
    for equation in equations:
        if not case.unknowns_in(equation):
            if (turns := _whole_root(equation)) is not None:
                return _solved(case.with_values(turns), may_approximate)
            return Solutions(assumed=[_generically_nonzero(equation)])
    for condition in region.conditions:
        if condition.allowed == NULL:  # it is an equation too
            rest = tuple(other for other in case.conditions if other != condition)
            case = replace(case, equations=(condition.expr, *equations), conditions=rest)
            return _solved(case, may_approximate)
    if not equations:
        if any(not names_in(condition.expr) for condition in case.conditions):
            raise TooHardError
        return Solutions([case])
    with suppress(TooHardError), share(0.9):
        return _by_steps(case, region, may_approximate)
    if len(equations) == 1 and len(case.unknowns_in(*equations)) > 1:
        return Solutions([case])
    if not may_approximate:
        raise TooHardError
    from .numerical import by_intervals

    cases, complete = by_intervals(case, region)
    return Solutions(cases, complete)


def _by_steps(case: Case, region: Region, may_approximate: bool) -> Solutions:
    def joined(cases: Iterable[Case], may_approximate: bool) -> Solutions:
        found = Solutions()
        for each in cases:
            found.add(_solved(each, may_approximate))
        return found

    for step in _SURE:
        for cases in step(case, region):
            return joined(cases, may_approximate)
    for step in _TENTATIVE:
        with suppress(TooHardError):
            for cases in () if step in case.tried else step(case, region):
                with suppress(TooHardError), share(0.5):
                    return joined(cases, False)
    raise TooHardError


def _essential(case: Case, region: Region) -> tuple[Expr, ...] | None:
    """The equations without the factors that cannot be 0. None if that leaves one with none."""
    found = []
    for equation in case.equations:
        if is_undefined(equation):
            return None
        if not case.unknowns_in(equation):
            signs = region.signs(equation)
            if 0 not in signs:
                return None
            if signs == NULL:
                continue
        number, powers = factored(equation)
        if not number:
            continue
        parts = [part.base for part, p in powers.items() if 0 in region.of_power(part, p)]
        if not parts:
            return None
        if not any(region.signs(part) == NULL for part in parts if not names_in(part)):
            found.append(sp.Mul(*dict.fromkeys(parts)))
    return tuple(sorted(dict.fromkeys(found), key=lambda e: (len(case.unknowns_in(e)), _size(e))))


def _size(expr: Expr) -> int:
    return 1 + sum(map(_size, expr.args))


def _whole_root(equation: Expr) -> dict[Expr, Expr] | None:
    """Of an equation that is linear in a count of turns."""
    k, *others = names_in(equation) or [ONE]
    terms = coefficients(equation, k) if k.is_Symbol and k.is_integer and not others else None
    root = tidy(-terms.get(0, sp.S.Zero) / terms[1]) if terms and max(terms) == 1 else None
    return {k: root} if root is not None and root.is_Integer else None


def _generically_nonzero(expr: Expr) -> Expr:
    """An equation among the constants, which holds only for special values of them."""
    symbols = sorted(names_in(expr), key=sp.default_sort_key)
    trial = {symbol: IV.mpf(37 + 7 * k) / 101 for k, symbol in enumerate(symbols)}
    if any(symbol.is_Dummy for symbol in symbols) or 0 in enclosure(expr, trial):
        raise TooHardError
    return expr


def _linear(case: Case) -> Iterator[tuple[Expr, Expr, Expr, Expr]]:
    """Each equation that is linear in an unknown, with that, its coefficient and the rest."""
    for x in case.unknowns:
        for equation in case.equations:
            terms = None if equation.is_Mul or not equation.has(x) else coefficients(equation, x)
            if terms and max(terms) == 1:
                yield equation, x, terms[1], terms.get(0, sp.S.Zero)


def _eliminating(case: Case, region: Region, linear: tuple[Expr, ...]) -> Iterator[Case]:
    equation, x, slope, rest = linear
    may_vanish = 0 in region.signs(slope)
    usable = Branch((), (Condition(slope, NONZERO),) * may_vanish)
    yield case.replacing([equation], usable).with_values({x: tidy(-rest / slope)})
    if may_vanish:
        yield case.replacing([equation], Branch((slope, rest)))


def _substitute(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """Solve for an unknown whose coefficient is not 0, or holds only constants."""

    def merit(linear: tuple[Expr, ...]) -> tuple[bool, ...]:
        return len(case.unknowns_in(linear[0])) > 1, 0 in region.signs(linear[2])

    safe = (
        linear
        for linear in _linear(case)
        if not case.unknowns_in(linear[2]) or 0 not in region.signs(linear[2])
    )
    if best := min(safe, key=merit, default=None):
        yield _eliminating(case, region, best)


def _divide(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """Solve for an unknown whose coefficient may be 0, which is then a case of its own."""
    for linear in list(_linear(case))[:2]:
        yield _eliminating(case, region, linear)


def _split_product(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    for equation in case.equations:
        if equation.is_Mul:
            yield (case.replacing([equation], Branch((part,))) for part in equation.args)


def _split_absolute(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """SymPy writes |u| for the root of u²."""
    for call in (c for equation in case.equations for c in equation.atoms(sp.Abs)):
        u = call.args[0]
        sides = [Branch((), (Condition(u, signs),)) for signs in (NONNEGATIVE, NEGATIVE)]
        cases = (case.replacing((), side) for side in sides)
        yield (
            replace(each, equations=tuple(substituted(e, {call: value}) for e in each.equations))
            for each, value in zip(cases, (u, -u), strict=True)
        )


def _split_squares(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """A sum of terms of one sign is 0 only where each is, and a quadratic where it is least."""
    for equation in case.equations:
        if not equation.is_Add or region.signs(equation) >= NONZERO:
            continue
        if not frozenset().union(*map(region.signs, equation.args)) >= NONZERO:
            yield [case.replacing([equation], Branch(equation.args))]
        for x in case.unknowns_in(equation):
            terms = coefficients(equation, x) or {0: ONE}
            if max(terms) == 2 and 0 not in region.signs(a := terms[2]):
                b, c = terms.get(1, sp.S.Zero), terms.get(0, sp.S.Zero)
                if 1 not in region.signs(b**2 - 4 * a * c):
                    yield [case.replacing([equation], Branch((2 * a * x + b, b**2 - 4 * a * c)))]


def _undoing(case: Case, region: Region, equation: Expr, unknowns: set[Expr]) -> list[list[Case]]:
    with suppress(TooHardError), share(0.5):
        if (branches := inverted(equation, unknowns, region)) is not None:
            return [[case.replacing([equation], branch) for branch in branches]]
    return []


def _invert(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """Undo a function, in an equation whose coefficients hold no unknown."""
    for equation in case.equations:
        yield from _undoing(case, region, equation, set(case.unknowns_in(equation)))


def _isolate(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """Undo a function of one unknown, in terms of the others. One equation alone is a curve."""
    for equation in case.equations if case.equations[1:] else ():
        for x in case.unknowns_in(equation):
            yield from _undoing(case, region, equation, {x})


def _take_ratio(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """x^r y = c x y^r says that x is a multiple of y, which eliminating either would hide."""
    for equation in case.equations:
        unknowns = case.unknowns_in(equation)
        if len(unknowns) == 2 and all(x.is_positive for x in unknowns):
            row = exponents_of(equation, unknowns)
            if row and tidy(sp.Add(*row)) == 0 and abs(row[0]) != 1:
                yield from _undoing(case, region, equation, {unknowns[0]})


def _take_logarithms(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    unknowns = case.unknowns_in(*case.equations)
    if found := by_logarithms(case.equations, unknowns, region):
        values, conditions, determinant = found
        regular = case.replacing(case.equations, Branch((), conditions))
        special = [case.replacing((), Branch((determinant,)))] * (0 in region.signs(determinant))
        yield [regular.with_values(values), *special]


def _name_root(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """A root of an expression in the unknowns becomes an unknown, which leaves polynomials."""
    powers = sorted({p for e in case.equations for p in e.atoms(sp.Pow)}, key=sp.default_sort_key)
    roots = [p for p in powers if p.exp.is_Rational and p.exp.q > 1 and case.unknowns_in(p)]
    if roots:
        base = max(roots, key=_size).base
        own = [root for root in roots if root.base == base]
        degree, w = math.lcm(*(root.exp.q for root in own)), sp.Dummy("w", real=True)
        named = {root: w ** (root.exp * degree) for root in own}
        equations = (w**degree - base, *(substituted(e, named) for e in case.equations))
        sign = Condition(w, region.signs(base) & NONNEGATIVE)
        named_case = case.replacing(case.equations, Branch(equations, (sign,)))
        yield [replace(named_case, unknowns=(*case.unknowns, w))]


def _triangulate(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """A Gröbner basis, in which each function of the unknowns counts as one more."""
    unknowns = case.unknowns_in(*case.equations)
    if len(case.equations) < 2:
        return
    equations = in_single_angles(case.equations, set(unknowns))
    angles = dict.fromkeys(call.args[0] for call in waves_in(equations, set(unknowns)))
    equations += [sp.sin(angle) ** 2 + sp.cos(angle) ** 2 - 1 for angle in angles]
    for order in (unknowns, unknowns[::-1]):
        with share(0.4):
            basis = triangular(equations, order)
        if circles := {sp.sin(angle): angle for angle in angles}:
            basis = [each for each in basis if not _is_identity(each, circles)]
        yield [replace(case, equations=tuple(basis), tried=case.tried | {_triangulate})]


def _is_identity(equation: Expr, circles: Mapping[Expr, Expr]) -> bool:
    return any(equation == sine**2 + sp.cos(angle) ** 2 - 1 for sine, angle in circles.items())


def _triangulate_polynomials(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    pairs = ((e, x) for e in case.equations for x in case.unknowns_in(e))
    if _triangulate not in case.tried and all(coefficients(e, x) for e, x in pairs):
        yield from _triangulate(case, region)


def _drop_multiplier(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """The first unknown, if every equation is linear in it. That is so for a multiplier."""
    x = case.unknowns_in(*case.equations)[0]
    holding = [equation for equation in case.equations if equation.has(x)]
    linear = [each for each in _linear(case) if each[1] == x]
    if len(linear) == len(holding) > 1:
        yield _eliminating(case, region, linear[0])


# The first of these that applies is taken.
_SURE: list[Step] = [
    _take_ratio,
    _substitute,
    _split_product,
    _split_absolute,
    _split_squares,
    _invert,
    _take_logarithms,
    _drop_multiplier,
]
# These may lead nowhere, and are tried in turn.
_TENTATIVE: list[Step] = [_triangulate_polynomials, _divide, _name_root, _isolate, _triangulate]
