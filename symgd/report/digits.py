"""Numbers for reading: as many digits as mean something."""

import math
from collections.abc import Collection
from decimal import Decimal

from sympy import Expr

from ..symbolic.algebra import number
from .document import Digits
from .marks import Mark


def digits(value: float, figures: int = 10) -> Digits:
    return _tidied(f"{value + 0.0:.{figures}g}")


def _tidied(text: str) -> Digits:
    mantissa, _, exponent = text.replace("inf", "∞").replace("nan", "–").partition("e")
    return Digits(f"{mantissa}e{int(exponent)}" if exponent else mantissa.removesuffix("."))


def aligned(values: Collection[float], figures: int) -> list[Digits]:
    """A column of a table, to one decimal place throughout if that leaves each value 3 figures."""
    sizes = [abs(value) for value in values if math.isfinite(value) and value] or [1.0]
    places = figures - 1 - math.floor(math.log10(max(sizes)))
    if 0 <= places < figures + 3 and min(sizes) >= 10.0 ** (2 - places):
        return [Digits(f"{v + 0.0:.{places}f}") if math.isfinite(v) else digits(v) for v in values]
    return [_tidied(f"{value + 0.0:#.{figures}g}") for value in values]


def numeral(value: float, figures: int = 10) -> Expr:
    """The same, to stand in a formula."""
    if not math.isfinite(value):
        return Mark("undefined" if math.isnan(value) else "∞" if value > 0 else "-∞")
    return number(float(f"{value:.{figures}g}") if abs(value) < 1e308 else value)


def to_error(error: float, *values: float) -> list[Digits]:
    """The error to two figures, then the values to the same decimal place and power of ten."""
    largest = max((abs(value) for value in (error, *values) if math.isfinite(value)), default=0.0)
    if not 1e-13 * largest < error < math.inf:  # unknown, or no more than rounding
        return [digits(error, 2), *map(digits, values)]
    place = Decimal(f"{error:.1e}").adjusted() - 1
    leading = max(Decimal(abs(values[0])).adjusted() if values[0] else place, place + 1)
    power = 0 if -4 <= leading < 9 and place < 4 else leading

    def rounded(value: float) -> Digits:
        if not abs(value) < 1e15 * error:
            return digits(value, 3)
        shown = round(Decimal(value), -place).scaleb(-power) + 0
        return Digits(f"{shown:f}e{power}" if power else f"{shown:f}")

    return [rounded(value) for value in (error, *values)]
