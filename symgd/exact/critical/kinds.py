"""Whether a point is a minimum, a maximum or neither, and what shows it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from itertools import combinations, product

import sympy as sp
from sympy import Expr

from ..solving.budget import TooHardError, share
from ..solving.factors import ZERO, derivative, tidy
from ..solving.matrices import Matrix, condensed, determinant
from ..solving.signs import ANY, NEGATIVE, NONZERO, POSITIVE, Condition, Region, Signs
from .degenerate import signs_nearby
from .exercise import Exercise
from .faces import lagrangian
from .loci import Locus
from .pieces import Piece
from .rays import change_along


class Kind(StrEnum):
    MINIMUM = "minimum"
    MAXIMUM = "maximum"
    SADDLE = "saddle"  # neither, so an inflection too
    UNDECIDED = "undecided"

    def __repr__(self) -> str:
        return repr(self.value)


class Ground(Enum):
    NONE = auto()
    MINORS = auto()  # the second-derivative test
    ACROSS = auto()  # the curvature across a curve or a surface of points
    SERIES = auto()  # the Taylor series
    EVERYWHERE = auto()  # the formula is nowhere lower, or nowhere higher
    RAYS = auto()  # the change on each side


_KINDS = {POSITIVE: Kind.MINIMUM, NEGATIVE: Kind.MAXIMUM, NONZERO: Kind.SADDLE}


@dataclass(frozen=True)
class Test:
    kind: Kind = Kind.UNDECIDED
    ground: Ground = Ground.NONE
    minors: tuple[Expr, ...] = ()  # the leading ones that the second-derivative test looks at
    signs: tuple[int | None, ...] = ()  # of those
    degree: int = 0  # of the terms of the series that decide
    cases: tuple[tuple[Kind, list[Condition]], ...] = ()  # where the kind depends on constants


def hessian(exercise: Exercise, piece: Piece) -> Matrix:
    """Under equalities that of the Lagrangian, bordered by their gradients."""
    variables, count = exercise.variables, len(piece.equalities)
    function = lagrangian(piece.formula, piece.equalities, exercise.multipliers)
    border = [[derivative(g, x) for x in variables] for g in piece.equalities]
    rows = [[*[ZERO] * count, *row] for row in border]
    for i, x in enumerate(variables):
        pairs = ((x, y) if i <= j else (y, x) for j, y in enumerate(variables))
        second = [derivative(derivative(function, a), b) for a, b in pairs]
        rows.append([*(row[i] for row in border), *second])
    return rows


def leading_minors(matrix: Matrix, constraints: int) -> list[Expr]:
    sizes = range(2 * constraints + 1, len(matrix) + 1)
    return [determinant([row[:size] for row in matrix[:size]]) for size in sizes]


def tested(exercise: Exercise, pieces: Sequence[Piece], locus: Locus) -> Test:
    """For a stationary point of a smooth piece."""
    test = Test()
    is_regular = len(locus.multipliers) == len(exercise.equalities) < len(exercise.variables)
    with suppress(TooHardError), share(0.4):
        if is_regular and not locus.free:
            test = _by_minors(exercise, locus)
        elif not exercise.equalities:
            test = _across(exercise, locus)
    if test.kind is not Kind.UNDECIDED:
        return test
    if is_regular and not locus.free and not test.cases:
        with share(0.4):
            count = len(exercise.equalities)
            function = lagrangian(locus.piece.formula, locus.piece.equalities, exercise.multipliers)
            found = signs_nearby(function, locus.place | locus.multipliers, count, locus.region)
        if found and found[0] in _KINDS:
            return replace(test, kind=_KINDS[found[0]], ground=Ground.SERIES, degree=found[1])
    return _everywhere(pieces, locus, test)


def _by_minors(exercise: Exercise, locus: Locus) -> Test:
    count = len(exercise.equalities)
    matrix = [[condensed(locus.at(e)) for e in row] for row in hessian(exercise, locus.piece)]
    minors = leading_minors(matrix, count)
    test = Test(minors=tuple(minors), signs=tuple(map(locus.region.sign, minors)))
    # These have the signs of the minors of the Hessian along the constraints.
    reduced = [(-1) ** count * minor for minor in minors]
    signs = [sign and (-1) ** count * sign for sign in test.signs]
    if kind := kind_by_signs(signs):
        return replace(test, kind=kind, ground=Ground.MINORS)
    has_constants = any(not s.is_Dummy for minor in minors for s in minor.free_symbols)
    cases = _cases(reduced, locus.region) if None in signs and has_constants else ()
    return replace(test, cases=tuple(cases))


def kind_by_signs(signs: Sequence[int | None]) -> Kind | None:
    odd, even = set(signs[::2]), set(signs[1::2])
    if -1 in even or odd >= {-1, 1}:
        return Kind.SADDLE
    if even <= {1} and odd in ({1}, {-1}):
        return Kind.MINIMUM if odd == {1} else Kind.MAXIMUM
    return None


def _cases(minors: list[Expr], region: Region) -> Iterator[tuple[Kind, list[Condition]]]:
    patterns = {
        Kind.MINIMUM: [POSITIVE] * len(minors),
        Kind.MAXIMUM: [POSITIVE if k % 2 else NEGATIVE for k in range(len(minors))],
        **({Kind.SADDLE: [ANY, NEGATIVE]} if len(minors) == 2 else {}),
    }
    for kind, pattern in patterns.items():
        narrower = region.given(*reversed(list(map(Condition, minors, pattern, strict=True))))
        if not narrower.is_empty:
            yield kind, narrower.conditions[len(region.conditions) :]


def _across(exercise: Exercise, locus: Locus) -> Test:
    """The signs of the eigenvalues that are not 0, by Descartes' rule of signs."""
    matrix, sums = hessian(exercise, locus.piece), []
    for size in range(1, len(matrix) - locus.dimension + 1):
        chosen = combinations(range(len(matrix)), size)
        minors = (determinant([[matrix[i][j] for j in own] for i in own]) for own in chosen)
        sums.append(locus.at(tidy(sp.Add(*minors))))
    signs = list(map(locus.region.sign, sums))
    if kind := kind_by_signs(signs):
        return Test(kind, Ground.ACROSS)
    return Test(cases=tuple(_cases(sums, locus.region)) if None in signs else ())


def _everywhere(pieces: Sequence[Piece], locus: Locus, test: Test) -> Test:
    """By the sign of the formula less its value, on every piece."""
    with suppress(TooHardError), share(0.5):
        value, signs = tidy(locus.at(locus.piece.formula)), frozenset[int]()
        if value.has(*locus.free):
            return test
        for piece in pieces:
            signs |= Region(piece.conditions).signs(piece.formula - value) & NONZERO
        if signs in (POSITIVE, NEGATIVE):
            return replace(test, kind=_KINDS[signs], ground=Ground.EVERYWHERE, cases=())
    return test


class Slope(Enum):
    """What the partial derivatives do at a point of a seam."""

    EDGE = auto()  # the formula has no value on one side
    MISSING = auto()
    VANISHES = auto()
    EXISTS = auto()  # and one is not 0
    UNKNOWN = auto()


def slope_on_seam(exercise: Exercise, locus: Locus) -> Slope:
    with suppress(TooHardError), share(0.5):
        for seam in (seam for seam in locus.piece.seams if seam.ends_domain):
            normal = sp.Add(*(derivative(seam.expr, x) ** 2 for x in locus.place))
            if locus.region.signs(locus.at(normal)) == POSITIVE:
                return Slope.EDGE
    trees = (exercise.formula, *exercise.equalities)
    found = {_partial(exercise, locus, tree, k) for tree in trees for k in range(len(locus.place))}
    if exercise.equalities and not found & {Slope.EDGE, Slope.MISSING}:
        return Slope.UNKNOWN
    order = (Slope.EDGE, Slope.MISSING, Slope.EXISTS, Slope.UNKNOWN, Slope.VANISHES)
    return next(slope for slope in order if slope in found)


def _partial(exercise: Exercise, locus: Locus, tree: Expr, k: int) -> Slope:
    slopes = []
    with suppress(TooHardError), share(0.3):
        for side in (1, -1):
            change = change_along(
                exercise, locus, [side * (j == k) for j in range(len(locus.place))], tree
            )
            if change is None:
                return Slope.EDGE
            if change.power < 1 and locus.region.sign(change.coefficient):
                return Slope.MISSING
            if change.power < 1:
                return Slope.UNKNOWN
            slopes.append(side * change.coefficient if change.power == 1 else ZERO)
        gap, first = locus.region.sign(slopes[0] - slopes[1]), locus.region.sign(slopes[0])
        if gap or (gap == 0 and first is not None):
            return Slope.MISSING if gap else Slope.EXISTS if first else Slope.VANISHES
    return Slope.UNKNOWN


def tested_without_derivative(exercise: Exercise, pieces: Sequence[Piece], locus: Locus) -> Test:
    """One variable has only two sides. With more, rays can show only that it is a saddle."""
    count, signs = len(locus.place), frozenset[int]()
    if not exercise.equalities and not locus.free:
        steps = (d for d in product((0, 1, -1), repeat=count) if 0 < sum(map(abs, d)) <= 2)
        for direction in steps if count <= 3 else ():
            signs |= _signs_along(exercise, locus, direction) or frozenset()
        if count == 1 and any(_signs_along(exercise, locus, [d]) is None for d in (1, -1)):
            signs = frozenset()
    if signs >= NONZERO or (count == 1 and signs & NONZERO):
        return Test(_KINDS[signs & NONZERO], Ground.RAYS)
    return _everywhere(pieces, locus, Test())


def _signs_along(exercise: Exercise, locus: Locus, direction: Sequence[int]) -> Signs | None:
    """None if that is not known, and no sign where the formula has no value."""
    with suppress(TooHardError), share(0.2):
        if (change := change_along(exercise, locus, direction, exercise.formula)) is None:
            return frozenset()
        if (sign := locus.region.sign(change.coefficient)) is not None:
            return frozenset([sign])
    return None
