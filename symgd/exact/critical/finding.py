"""From an exercise to its answer. Each part is worked out when it is first read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import sympy as sp
from sympy import Expr

from ...errors import InputError
from ..solving.budget import TooHardError, budget, share
from ..solving.enclosure import IV, Root, approximate, enclosure, names_in
from ..solving.factors import derivative, tidy
from ..solving.signs import NONZERO, NULL, Condition, Region
from .compactness import is_bounded
from .exercise import Exercise
from .faces import Face, Found
from .kinds import Slope, Test, slope_on_seam, tested, tested_without_derivative
from .loci import Locus, contains, distinct, is_endless, is_zero_at, sample
from .pieces import Piece, Pieces, pieces_of
from .rays import changes_sign_for_ever
from .ties import is_tie
from .uniqueness import is_only_one

WORK = 120_000  # for each of the parts: a few seconds at the most
_MOST_FACES = 300


@dataclass(frozen=True, eq=False)
class Spot:
    """A locus, with the value of the formula there and its kind."""

    locus: Locus
    value: Expr
    test: Test = field(default_factory=Test)
    slope: Slope | None = None  # on a seam


@dataclass
class Spots:
    each: list[Spot]
    complete: bool
    assumed: list[Expr]  # expressions in the constants, taken as not 0


@dataclass(frozen=True)
class Extremes:
    highest: list[Spot]
    lowest: list[Spot]


class Answer:
    def __init__(self, exercise: Exercise, work: float = WORK) -> None:
        self.exercise, self._work = exercise, work
        try:
            with budget(work):
                self.pieces: Pieces = pieces_of(exercise)
        except TooHardError:
            raise InputError(
                "The numbers in this formula are too large or too tangled to work with exactly. "
                "Use minimize or maximize."
            ) from None

    @property
    def smooth(self) -> list[Piece]:
        return [piece for piece in self.pieces.each if not piece.seams]

    @cached_property
    def stationary(self) -> Spots:
        """Where the gradient vanishes or, under equalities, that of the Lagrangian."""
        found = self._gathered(Face.stationary, [Face(self.exercise, p) for p in self.smooth])
        if not found.complete and len(found.loci) == len(self.pieces.each) == 1:
            with budget(self._work):
                found.complete = is_only_one(self.exercise, found.loci[0])
        spots = self._judged(found, lambda locus: tested(self.exercise, self.pieces.each, locus))
        seams = self._on_seams
        spots.each = _in_order(spots.each + [s for s in seams.each if s.slope is Slope.VANISHES])
        spots.complete &= seams.complete and all(s.slope is not Slope.UNKNOWN for s in seams.each)
        spots.assumed += [expr for expr in seams.assumed if expr not in spots.assumed]
        return spots

    @cached_property
    def _on_seams(self) -> Spots:
        exercise, pieces = self.exercise, self.pieces.each
        found = self._gathered(Face.candidates, [Face(exercise, p) for p in pieces if p.seams])
        spots = self._judged(found, lambda each: tested_without_derivative(exercise, pieces, each))
        with budget(self._work):
            spots.each = [replace(s, slope=slope_on_seam(exercise, s.locus)) for s in spots.each]
        return spots

    @cached_property
    def singular(self) -> Spots:
        """Where the derivative does not exist, or the gradients of the equalities are dependent."""
        found = self._gathered(Face.dependent, [Face(self.exercise, p) for p in self.smooth])
        with budget(self._work), suppress(TooHardError):
            known = [spot.locus for spot in self.stationary.each]
            found.loci = [each for each in found.loci if not any(contains(k, each) for k in known)]
        spots = self._judged(
            found, lambda each: tested_without_derivative(self.exercise, self.pieces.each, each)
        )
        smooth = (Slope.VANISHES, Slope.EXISTS)
        spots.each += [spot for spot in self._on_seams.each if spot.slope not in smooth]
        spots.complete &= self._on_seams.complete
        return spots

    @cached_property
    def boundary(self) -> Spots:
        """The candidates for an extreme on the bounds and inequalities."""
        found = Found(complete=False)
        with budget(self._work), suppress(TooHardError):
            faces = [face for piece in self.pieces.each for face in self._faces(piece)]
            found = self._gathered(Face.candidates, faces)
            found.loci += [s.locus for s in self._on_seams.each if _limits_at(s.locus)]
        found.complete &= self._on_seams.complete
        return self._judged(found, lambda locus: Test())

    def limits_at(self, spot: Spot) -> list[Expr]:
        with budget(self._work), suppress(TooHardError):
            return _limits_at(spot.locus)
        return []

    def _faces(self, piece: Piece) -> Iterator[Face]:
        region = Region([*self.exercise.bounds, *piece.all_conditions])
        limits = [limit for limit in piece.limits if len(region.signs(limit)) > 1]
        room = len(self.exercise.variables) - len(piece.equalities) - len(piece.seams)
        count = 0
        for size in range(1, max(room, 1) + 1):
            for active in combinations(limits, size):
                if not region.given(*(Condition(limit, NULL) for limit in active)).is_empty:
                    if (count := count + 1) > _MOST_FACES:
                        raise TooHardError
                    yield Face(self.exercise, piece, active)

    def _gathered(self, solve: Callable[[Face], Found], faces: Sequence[Face]) -> Found:
        found = Found()
        with budget(self._work):
            for face in faces:
                with share(0.6 if faces[1:] else 1):
                    found.add(solve(face))
        return found

    def _judged(self, found: Found, test: Callable[[Locus], Test]) -> Spots:
        spots, loci = Spots([], found.complete, list(found.assumed)), []
        with budget(self._work), suppress(TooHardError):
            loci = [(locus, _value_at(locus)) for locus in distinct(found.loci)]
        spots.complete &= bool(loci) == bool(found.loci)
        with budget(self._work):
            spots.each = [Spot(locus, value, test(locus)) for locus, value in loci]
        spots.each = _in_order(spots.each)
        return spots

    @cached_property
    def representatives(self) -> list[Spot]:
        """The stationary points, and one from each family that repeats."""
        found = []
        with budget(self._work):
            for spot in self.stationary.each:
                with suppress(TooHardError):
                    if spot.locus.is_point:
                        found.append(spot)
                    elif not spot.locus.free and (first := sample(spot.locus)):
                        found.append(Spot(first, _value_at(first), spot.test))
        return _in_order(found)

    @property
    def assumptions(self) -> list[Condition]:
        with budget():
            region = Region(self.pieces.each[0].premises)
            assumed = region.given(*(Condition(e, NONZERO) for e in self.stationary.assumed))
            return assumed.conditions[len(region.conditions) :]

    @cached_property
    def is_infinite(self) -> bool:
        with budget():
            loci = [spot.locus for spot in self.stationary.each]
            return any(locus.free or is_endless(locus) for locus in loci) or self._oscillates

    @property
    def _oscillates(self) -> bool:
        """Whether the slope is shown to change its sign infinitely often."""
        if self.stationary.complete or self.exercise.variables[1:] or self.exercise.equalities:
            return False
        (x,) = self.exercise.variables
        with budget(self._work), suppress(TooHardError):
            return any(
                changes_sign_for_ever(derivative(piece.formula, x), x, piece.all_conditions)
                for piece in self.smooth
            )
        return False

    @cached_property
    def is_compact(self) -> bool:
        """Whether the formula is shown to be continuous on a closed and bounded region."""
        with budget(self._work), suppress(TooHardError):
            return self.pieces.is_continuous and all(
                is_bounded(piece, self.exercise.variables) for piece in self.pieces.each
            )
        return False

    @cached_property
    def extremes(self) -> Extremes | None:
        """The highest and the lowest points of all, where that is proven."""
        if not self.is_compact:
            return None
        parts = [self.stationary, self.singular, self._on_seams, self.boundary]
        if not all(part.complete and not part.assumed for part in parts):
            return None
        return self.best_of([spot for part in parts for spot in part.each])

    def best_of(self, spots: Sequence[Spot]) -> Extremes | None:
        """None if they cannot be compared, as for values that depend on constants."""
        is_level = all(not spot.value.has(*spot.locus.free, *spot.locus.integers) for spot in spots)
        with budget(self._work), suppress(TooHardError):
            if spots and is_level and not any(map(_is_conditional, spots)):
                return Extremes(_furthest(spots, 1), _furthest(spots, -1))
        return None


def _value_at(locus: Locus) -> Expr:
    """Exact, unless that takes numbers that are too large."""
    try:
        with share(0.2):
            return tidy(locus.at(locus.piece.formula))
    except TooHardError:
        if (
            names_in(sp.Tuple(locus.piece.formula, *locus.place.values())) - {*locus.place}
            or locus.free
        ):
            raise
    ranges = {x: enclosure(value) for x, value in locus.place.items()}
    return Root.within(enclosure(locus.piece.formula, ranges))


def _limits_at(locus: Locus) -> list[Expr]:
    """The bounds and inequalities that it lies on."""
    return [g for g in locus.piece.limits if is_zero_at(locus.at(g), locus.region)]


def _is_conditional(spot: Spot) -> bool:
    return any(not s.is_Dummy for c in spot.locus.provisos for s in c.expr.free_symbols)


def _furthest(spots: Sequence[Spot], side: int) -> list[Spot]:
    """Empty if the best values are too close to tell apart, and are not shown to be equal."""
    leader, region = spots[0], Region(spots[0].locus.piece.premises)

    def lead(spot: Spot) -> int:
        gap = spot.value - leader.value
        if (sign := 0 if is_zero_at(gap, region) else region.sign(gap)) is None:
            raise TooHardError
        return side * sign

    for spot in spots[1:]:
        leader = spot if lead(spot) > 0 else leader
    best = [spot for spot in spots if lead(spot) >= 0]
    if not all(is_tie(leader.value, spot.value) for spot in best if spot is not leader):
        return []
    by_locus = {spot.locus: spot for spot in best}
    return _in_order([by_locus[locus] for locus in distinct(list(by_locus))])


def _in_order(spots: Sequence[Spot]) -> list[Spot]:
    """Points from left to right, and then families. A constant counts as 1."""

    def place(spot: Spot) -> tuple:
        values = spot.locus.place.values()
        ranges = {s: IV.mpf(int(not s.is_Dummy)) for v in values for s in names_in(v)}
        near = (approximate(value, ranges) for value in values)
        return spot.locus.dimension, [float(f"{value:.12g}") for value in near]

    with budget():
        return sorted(spots, key=place)
