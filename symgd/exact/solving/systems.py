"""Solve a system as one does by hand: factor, split into cases, eliminate and substitute.

Each step replaces a case by cases that have exactly its real solutions. So if every case ends in
solutions or in a contradiction, none is missing. SymPy's `solve` gives no such assurance.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import sympy as sp
from sympy import Expr

from .budget import TooHardError, share, spend
from .case import Case
from .enclosure import IV, enclosure, is_undefined, names_in
from .factors import ONE, factored, length, substituted, tidy
from .numerical import by_intervals
from .signs import NULL, POSITIVE, Condition, Region, coefficients
from .steps import SURE, TENTATIVE

_DEEPEST = 60  # steps, one within another


@dataclass
class Solutions:
    cases: list[Case] = field(default_factory=list)
    complete: bool = True
    assumed: list[Expr] = field(
        default_factory=list
    )  # expressions in the constants, taken as not 0
    is_stuck: bool = False  # in some case, so that an earlier form may do better in numbers

    def add(self, other: Solutions) -> None:
        self.cases += other.cases
        self.complete &= other.complete
        self.is_stuck |= other.is_stuck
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
            case = Case(
                tuple(equations), tuple(conditions), tuple(marked.get(x, x) for x in unknowns)
            )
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
    found = Solutions(complete=False, is_stuck=True)
    with suppress(TooHardError), share(0.9):
        found = _by_steps(case, region, may_approximate)
    if not found.is_stuck:
        return found
    if len(equations) == 1 and len(case.unknowns_in(*equations)) > 1:
        return Solutions([case])
    if not may_approximate:
        raise TooHardError
    with suppress(TooHardError):
        return Solutions(*by_intervals(case, region))
    return found


def _by_steps(case: Case, region: Region, may_approximate: bool) -> Solutions:
    def joined(cases: Iterable[Case], may_approximate: bool) -> Solutions:
        found = Solutions()
        for each in cases:
            try:
                found.add(_solved(each, may_approximate))
            except TooHardError:
                if not may_approximate:
                    raise
                found.add(Solutions(complete=False, is_stuck=True))
        return found

    for step in SURE:
        for cases in step(case, region):
            return joined(cases, may_approximate)
    for step in TENTATIVE:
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
        try:
            with share(0.3):
                number, powers = factored(equation)
        except TooHardError:  # it can still be solved in numbers
            found.append(equation)
            continue
        if not number:
            continue
        parts = [part.base for part, p in powers.items() if 0 in region.of_power(part, p)]
        if not parts:
            return None
        if not any(region.signs(part) == NULL for part in parts if not names_in(part)):
            found.append(sp.Mul(*dict.fromkeys(parts)))
    return tuple(sorted(dict.fromkeys(found), key=lambda e: (len(case.unknowns_in(e)), length(e))))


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
