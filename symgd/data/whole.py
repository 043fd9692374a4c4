"""Whole numbers beyond 2^53, such as times in nanoseconds, whose last digits a float drops."""

from collections.abc import Iterable
from decimal import Decimal
from math import ulp
from typing import Any, NamedTuple

import numpy as np

EXACT = 2**53
NEGLIGIBLE = 1e-6  # rounding, as a share of the column's range


class Rounding(NamedTuple):
    """The range of some long whole numbers, and the most by which floats miss them."""

    low: int
    high: int
    error: int

    @staticmethod
    def of(numbers: Iterable[Any], origin: int) -> Rounding | None:
        wholes = [int(number) for number in numbers if _is_whole(number) and abs(number) > EXACT]
        errors = (abs(whole - origin - int(float(whole - origin))) for whole in wholes)
        return Rounding(min(wholes), max(wholes), max(errors)) if wholes else None

    def add(self, other: Rounding) -> Rounding:
        lows, highs, errors = zip(self, other, strict=True)
        return Rounding(min(lows), max(highs), max(errors))

    def refusal(self, name: str, span: float) -> str | None:
        """`span` is the range of the whole column, as floats."""
        span = max(span, self.high - self.low)
        if not span or self.error <= NEGLIGIBLE * span:
            return None
        return (
            f"{name} holds whole numbers too long for floating point, which would move them by up "
            f"to {self.error} in a range of {span:.0f}. Subtract an origin in the formula: "
            f"write ({counted_from(name, self.low)}) for every {name}."
        )


def counted_from(name: str, origin: int) -> str:
    return f"{name} {'+' if origin < 0 else '-'} {abs(origin)}"


def extent(values: np.ndarray) -> tuple[float, float]:
    """The least and the greatest value that is not missing."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    return float(low), float(high)


def is_coarse(values: np.ndarray) -> bool:
    """Whether the floats around the largest values lie far apart, for the range of those.

    Small values do not count, as they may be in rows that are then left out.
    """
    low, high = extent(values)
    if not EXACT <= (size := max(-low, high)) < np.inf:
        return False
    return ulp(size) > NEGLIGIBLE * np.ptp(abs(values[abs(values) >= EXACT]))


def subtract(values: np.ndarray, origin: int) -> np.ndarray:
    """Each value minus the origin, rounded only afterwards."""
    if values.dtype == object:
        return np.array([float(Decimal(value) - origin) for value in values])
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
        # Each half is exact as a float, and neither can overflow.
        high, low = (values >> 32).astype(float), (values & 0xFFFFFFFF).astype(float)
        return (high - float(origin >> 32)) * 2**32 + (low - (origin & 0xFFFFFFFF))
    return values.astype(float) - float(origin) - float(origin - int(float(origin)))


def _is_whole(number: Any) -> bool:
    """6.02e23 is a measurement, which claims no more digits than a float has."""
    if isinstance(number, Decimal):
        return str(number).lstrip("-").isdigit()
    return isinstance(number, int)
