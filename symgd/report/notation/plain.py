"""Formulas on one line of a terminal."""

import re

import sympy as sp
from rich.cells import cell_len
from sympy import Expr

from ...language.letters import in_ascii, printable
from ...language.spellings import CUSTOMARY, function_named, is_letter
from ...symbolic.printing import NAME, Binding, Piece
from ...symbolic.tree import ONE, Slope, Sum
from ..marks import RowSum
from .base import Factors, Notation, is_name, ratios

_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_LOWERED = dict(zip("0123456789+-ijklmnp ", [*"₀₁₂₃₄₅₆₇₈₉₊₋ᵢⱼₖₗₘₙₚ", ""], strict=True))


class Ascii(Notation):
    """The formula language, as it is typed."""

    column = 1

    def width(self, printed: str) -> float:
        return max(map(cell_len, printed.split("\n")))

    def matrix(self, rows: list[tuple[str, ...]]) -> str:
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        lines = []
        for k, row in enumerate(rows):
            cells = (" " * (w - cell_len(cell)) + cell for cell, w in zip(row, widths, strict=True))
            left, right = self.sides[0 if k == 0 else 2 if k == len(rows) - 1 else 1]
            lines.append(f"{left} {'   '.join(cells)} {right}")
        return "\n".join(lines)

    sides = (("[", "]"),) * 3  # of a matrix's first row, of those between, and of its last

    def call(self, name: str, args: tuple[Expr, ...]) -> Piece:
        return super().call((self.spelling.logarithm or name) if name == "log" else name, args)

    def words(self, text: str) -> str:
        return in_ascii(printable(text))

    def symbol(self, name: str) -> Piece:
        return Piece(self.words(super().symbol(name).text))

    def slope(self, sign: str, expr: Expr, variables: tuple[Expr, ...]) -> Piece:
        d = self.differential(sign)
        below = [d + self(variable) for variable in dict.fromkeys(variables)]
        squared = self.order(len(variables)) if variables[1:] else ""
        by = self.bracket(" ".join(below)) if below[1:] else below[0] + squared
        if is_name(expr):
            return Piece(f"{d}{squared}{self(expr)}/{by}", Binding.PRODUCT)
        return Piece(f"{d}{squared}/{by}[{self(expr)}]", Binding.POWER)

    def at(self, state: Expr, time: Expr) -> Piece:
        if isinstance(state, Slope) and state.name == "∂":
            return Piece(self.bracket(self(state)) + self.bracket(self(time)))
        return super().at(state, time)

    def relation(self, name: str) -> str:
        return "~" if name == "≈" else name

    def order(self, count: int) -> str:
        return f"^{count}"

    def differential(self, sign: str) -> str:
        return "d"

    def at_least(self, expr: Expr, binding: Binding) -> str:
        # A derivative reads as one factor, though it is written with a stroke.
        whole = isinstance(expr, Slope) and binding <= Binding.POWER
        return self.piece(expr).text if whole else super().at_least(expr, binding)

    def dispatch(self, expr: Expr) -> Piece:
        return self.row_sum(expr.args[0]) if isinstance(expr, RowSum) else super().dispatch(expr)

    def row_sum(self, term: Expr) -> Piece:
        return Piece(f"sum({self(term)})")


class Unicode(Ascii):
    """As it is written by hand: `2 x sin(x y) + x²`."""

    column = 0
    sides = (("⎡", "⎤"), ("⎢", "⎥"), ("⎣", "⎦"))

    def words(self, text: str) -> str:
        return printable(text)

    def differential(self, sign: str) -> str:
        return sign

    def order(self, count: int) -> str:
        return str(count).translate(_RAISED)

    def constant(self, expr: Expr) -> Piece:
        return Piece("π") if expr is sp.pi else super().constant(expr)

    def relation(self, name: str) -> str:
        return {"<=": "≤", ">=": "≥", "!=": "≠"}.get(name, name)

    def product(self, factors: Factors) -> Piece:
        runs, text = list(ratios(factors)), ""
        for above, below in runs:
            part = self._run(above or [ONE], is_last=not below)
            if below:
                part = self.bracket(part) if "∫" in part else part
                divisor = self._run(below, is_last=False)
                part += "/" + (self.bracket(divisor) if below[1:] or divisor[0] == "∫" else divisor)
            text = _beside(text, self.bracket(part) if below and runs[1:] else part)
        return Piece(text, Binding.PRODUCT)

    def _run(self, factors: list[Expr], is_last: bool) -> str:
        text = ""
        for place, factor in enumerate(factors, 1):
            ends = is_last and place == len(factors) and isinstance(factor, Sum)
            text = _beside(text, self.at_least(factor, Binding.PRODUCT if ends else Binding.POWER))
        return text

    def power(self, base: Expr, exponent: Expr) -> Piece:
        if not (exponent.is_Integer and exponent.p >= 0):
            return super().power(base, exponent)
        raised = "e" if base is sp.E else self.at_least(base, Binding.ATOM)
        raised = self.bracket(raised) if raised[0].isdigit() and "e" in raised else raised
        return Piece(raised + str(exponent).translate(_RAISED), Binding.POWER)

    def call(self, name: str, args: tuple[Expr, ...]) -> Piece:
        texts = [self.piece(arg).text for arg in args]
        if name == "abs" and "|" not in texts[0]:
            return Piece(f"|{texts[0]}|")
        if name == "where":
            return Piece("{{{1} if {0}, else {2}}}".format(*texts), Binding.POWER)
        if name == "factorial":
            return Piece(f"{self.at_least(args[0], Binding.ATOM)}!", Binding.POWER)
        return super().call(name, args)

    def entry(self, array: Expr, indices: tuple[Expr, ...]) -> Piece:
        text = ",".join(map(self, indices))
        # Side by side, the factors of i j would be taken for two indices.
        if set(text) <= {*_LOWERED, ","} and not re.search("[a-z] [a-z]", text):
            return Piece(self.piece(array).text + "".join(_LOWERED.get(c, c) for c in text))
        return super().entry(array, indices)

    def total(self, term: Expr, index: Expr, first: Expr, last: Expr) -> Piece:
        limits = f"{self(index)}={self(first)}..{self(last)}"
        return Piece(f"Σ[{limits}] {self.at_least(term, Binding.PRODUCT)}", Binding.PRODUCT)

    infinity = "∞"

    def integral(self, term: Expr, variable: Expr, low: Expr, high: Expr) -> Piece:
        body = self.at_least(term, Binding.PRODUCT)
        return Piece(f"∫[{self(low)}..{self(high)}] {body} d{self(variable)}", Binding.POWER)

    def row_sum(self, term: Expr) -> Piece:
        return Piece(f"Σ {self.at_least(term, Binding.PRODUCT)}", Binding.PRODUCT)


def _beside(left: str, right: str) -> str:
    """Factors side by side, with a sign where numbers would run together or a call would seem."""
    is_number = right[0].isdigit() or (right.startswith("(-") and right[2].isdigit())
    last = re.search(rf"(?:{NAME}|`[^`]+`)$", left[-80:])
    word = last[0].strip("`") if last and last[0][-1] not in _LOWERED.values() else "x"
    is_call = function_named(word) or (
        right[0] == "(" and (word in CUSTOMARY or not is_letter(word))
    )
    needs_sign = is_number or is_call or left.endswith("^T")
    return f"{left}{' × ' if needs_sign else ' '}{right}" if left else right
