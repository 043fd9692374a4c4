"""Formulas in TeX."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import sympy as sp
from sympy import Expr

from ...language.letters import GREEK, printable
from ...language.spellings import PREDEFINED, TRIGONOMETRIC
from ...language.tex_text import GREEK_TEX, escaped
from ...symbolic.predictor import Predicted
from ...symbolic.printing import Binding, Piece, Printer
from ...symbolic.tree import ONE, UNIT, At, Slope, Sum, is_call, size
from .base import Factors, Notation, is_name, ratios
from .tex_width import OPERATORS, ems

# `tau` is set as τ, but not `Beta` as a B, nor a column named `pi` as the constant.
_LETTERS = GREEK_TEX | {
    name: GREEK_TEX[c] for c, name in GREEK.items() if "mathrm" not in GREEK_TEX[c] and c != "π"
}
_NAME = re.compile(rf"({'|'.join(_LETTERS)}|[a-zA-Z])(?:([0-9]+)|_((?<=σ_).+|[^\W_]+))?")
_SPELT = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "re": "Re", "im": "Im"}
_RAISED_BY_NAME = [name + h for name in TRIGONOMETRIC for h in ("", "h")]
_FUNCTION = re.compile(r"\\(?:ln|log|(?:sin|cos|tan|cot)h?|sec|csc)(?![a-z_])(?:\^\{[0-9]+\})?")
_BARE = re.compile(rf"({_FUNCTION.pattern})(?: |\\,)([a-zA-Z]|\\theta )")
_ENDS_BARE = re.compile(_BARE.pattern + "$")
_TALL = re.compile(r"\\(frac|sum|int|begin)")


class TeX(Notation):
    """For pdfLaTeX with amsmath."""

    column = 2
    note_scale = 0.65
    relations = {"<=": r"\le", ">=": r"\ge", "!=": r"\ne", "≈": r"\approx", "~": r"\sim"}  # noqa: RUF012
    stroke = "/"
    tall_row = r" \\[3ex] "  # what ends a row of a matrix that has fractions
    before_operator = " "  # TeX itself leaves a thin space there

    def __init__(self, names: Iterable[str] = (), small: bool = False) -> None:
        super().__init__()
        self._names, self._small = frozenset(names), small
        self._as_typed: set[str] = set()
        # Names that would look alike, such as x1 and x_1, are set as they were typed.
        looks = {name: self._styled(name) for name in self._names}
        counts = Counter(looks.values())
        self._as_typed = {name for name, look in looks.items() if counts[look] > 1}

    @cached_property
    def script(self) -> Printer:
        """The notation of exponents and indices, where a fraction is written with a stroke."""
        return self if self._small else type(self)(self._names, small=True).spelt(self.spelling)

    def width(self, printed: str) -> float:
        return ems(printed)

    def words(self, text: str) -> str:
        return rf"\text{{{escaped(text)}}}"

    def verbatim(self, name: str) -> str:
        return self.words(name)

    def upright(self, letter: str) -> str:
        return rf"\mathrm{{{letter}}}"

    def operator(self, name: str) -> str:
        return rf"\{name}" if name in OPERATORS else rf"\operatorname{{{escaped(name)}}}"

    def _word(self, word: str) -> str:
        if word in _LETTERS or re.fullmatch("[a-zA-Z]|[0-9]+", word):
            return _LETTERS.get(word, word)
        return rf"\mathrm{{{word}}}" if word.isascii() and word.isalnum() else self.verbatim(word)

    def _styled(self, name: str) -> tuple[str, str]:
        """The letter and its subscript."""
        if not (match := _NAME.fullmatch(name)):
            return self._word(name), ""
        below = match[2] or match[3]
        if match[1] == "σ" and below:  # the error of a quantity, which keeps its own look
            return self._word("σ"), self._subscripted(below).text
        return self._word(match[1]), self._word(below) if below else ""

    def _subscripted(self, name: str, *indices: str) -> Piece:
        as_typed = name in self._as_typed and len(name) > 1
        letter, below = (self.verbatim(name), "") if as_typed else self._styled(name)
        if indices and below and name.rstrip("_0123456789") in self._names - {name}:
            letter, below = self.verbatim(name), ""  # or x1[i] would look like x[1, i]
        below = ",".join(filter(None, [below, *indices]))
        return Piece(f"{letter.strip()}_{{{below}}}" if below else letter)

    def symbol(self, name: str) -> Piece:
        # It looks like any e, but is not read back as Euler's number.
        return Piece(r"\mathit{e}") if name == "e" else self._subscripted(name)

    def applied(self, name: str, args: tuple[Expr, ...]) -> Piece:
        function = self.operator(name) if name in PREDEFINED else self.symbol(name).text
        return Piece(function + self.bracket(", ".join(self.piece(arg).text for arg in args)))

    def entry(self, array: Expr, indices: tuple[Expr, ...]) -> Piece:
        below = ",".join(map(self.script, indices))
        if not array.is_Symbol:
            return Piece(f"{{{self.piece(array).text}}}_{{{below}}}")
        return self._subscripted(array.name, below)

    def bracket(self, text: str) -> str:
        return rf"\left({text}\right)" if _TALL.search(text) else f"({text})"

    def matrix(self, rows: list[tuple[str, ...]]) -> str:
        is_tall = any(_TALL.search(cell) for row in rows for cell in row)
        style, end = (r"\displaystyle ", self.tall_row) if is_tall else ("", r" \\ ")
        body = end.join(" & ".join(f"{{{style}{cell}}}" for cell in row) for row in rows)
        # Not bmatrix, which stops at ten columns.
        return rf"\left[\begin{{array}}{{{'c' * len(rows[0])}}} {body} \end{{array}}\right]"

    def number(self, text: str) -> Piece:
        mantissa, _, exponent = text.partition("e")
        if not exponent:
            return Piece(text)
        power = f"10^{{{int(exponent)}}}"
        if mantissa == "1":
            return Piece(power, Binding.POWER)
        binding = Binding.PRODUCT if self._small else Binding.POWER  # after a stroke
        return Piece(rf"{mantissa} \times {power}", binding)

    def constant(self, expr: Expr) -> Piece:
        return Piece(r"\pi " if expr is sp.pi else self.upright("j" if expr is UNIT else "e"))

    def relation(self, name: str) -> str:
        return self.relations.get(name, name)

    def product(self, factors: Factors) -> Piece:
        if any(divides for _, divides in factors):  # a derivative would be cramped in a numerator
            factors = sorted(factors, key=lambda factor: _is_derivative(factor[0]))
        runs, text = list(ratios(factors)), ""
        for above, below in runs:
            if not below:
                part = self._run(above)
            elif self._small:
                top, bottom = self._run(above or [ONE]), self._run(below)
                part = f"{top}{self.stroke}{self.bracket(bottom) if below[1:] else bottom}"
                part = self.bracket(part) if runs[1:] else part
            else:
                sides = (above or [ONE], below)
                top, bottom = (self._run(side) if side[1:] else self(side[0]) for side in sides)
                part = rf"\frac{{{top}}}{{{bottom}}}"
            text = self._beside(text, part)
        return Piece(text, Binding.PRODUCT)

    def _run(self, factors: list[Expr]) -> str:
        text = ""
        for place, factor in enumerate(factors, 1):
            ends = place == len(factors) and isinstance(factor, Sum)
            binding = Binding.PRODUCT if ends else Binding.POWER
            text = self._beside(text, self.at_least(factor, binding))
        return text

    def _beside(self, left: str, right: str) -> str:
        if not left:
            return right
        if not _FUNCTION.match(right):  # sin x y would be the sine of x y
            left = _ENDS_BARE.sub(r"\1(\2)", left)
        # Side by side, 2 and 3 would be 23, and 2 and a half would be a mixed number.
        mixed = left[-1].isdigit() and re.match(r"\\frac\{[0-9]", right)
        if mixed or left.endswith("^{T}") or re.match(r"(\(-)?[0-9]", right):
            return rf"{left} \times {right}"
        command = re.match(r"\\([a-z]+)", right)
        if command and command[1] in (*OPERATORS, "operatorname", "log", "sum"):
            return left + self.before_operator + right
        is_coefficient = re.fullmatch("[0-9.]+", left) and not right.startswith(
            (r"\mathrm", r"\text")
        )
        return left + (" " if is_coefficient else r"\,") + right

    def power(self, base: Expr, exponent: Expr) -> Piece:
        if is_call(base, *_RAISED_BY_NAME) and exponent.is_Integer and exponent.p > 1:
            function = f"{self.operator(base.name)}^{{{exponent}}}"
            return Piece(self._of(function, base.args[0]).text, Binding.POWER)
        return Piece(
            f"{self.at_least(base, Binding.ATOM)}^{{{self.script(exponent)}}}", Binding.POWER
        )

    def call(self, name: str, args: tuple[Expr, ...]) -> Piece:
        texts = [self.piece(arg).text for arg in args]
        match name:
            case "exp" if size(args[0]) <= 8 and not self._small:
                return self.power(sp.E, args[0])
            case "sqrt" | "cbrt":
                return Piece(rf"\sqrt{'[3]' * (name == 'cbrt')}{{{texts[0]}}}", Binding.POWER)
            case "abs":
                return Piece(rf"\left\vert {texts[0]}\right\vert ")
            case "floor" | "ceil":
                return Piece(rf"\left\l{name} {texts[0]}\right\r{name} ")
            case "factorial":
                return Piece(f"{self.at_least(args[0], Binding.ATOM)}!", Binding.POWER)
            case "where":
                condition, yes, no = texts
                cases = rf"{yes} & \text{{if }} {condition} \\ {no} & \text{{otherwise}}"
                return Piece(rf"\begin{{cases}} {cases} \end{{cases}}", Binding.PRODUCT)
            case "log10" | "log2":
                function = rf"\log_{{{name[3:]}}}"
            case "log":
                return self._of("\\" + (self.spelling.logarithm or "ln"), args[0])
            case _ if name in _RAISED_BY_NAME:
                return self._of(self.operator(name), args[0])
            case "sigmoid" if self._names.isdisjoint(["σ", "sigma"]):
                function = r"\sigma"
            case "gamma":
                function = r"\Gamma"
            case _:
                function = self.operator(_SPELT.get(name, name))
        return Piece(function + self.bracket(", ".join(texts)))

    def _of(self, function: str, argument: Expr) -> Piece:
        """sin x, with no brackets around a single letter."""
        text = self(argument)
        if self._small or not _BARE.fullmatch(f"{function} {text}"):
            return Piece(function + self.bracket(text))
        return Piece(f"{function}{self.before_operator}{text}", Binding.POWER)

    def total(self, term: Expr, index: Expr, first: Expr, last: Expr) -> Piece:
        limits = f"_{{{self(index)}={self.script(first)}}}^{{{self.script(last)}}}"
        return Piece(rf"\sum{limits} {self.at_least(term, Binding.PRODUCT)}", Binding.PRODUCT)

    infinity = r"\infty "

    def integral(self, term: Expr, variable: Expr, low: Expr, high: Expr) -> Piece:
        limits = f"_{{{self.script(low)}}}^{{{self.script(high)}}}"
        body, d = self.at_least(term, Binding.PRODUCT), self.upright("d")
        return Piece(rf"\int{limits} {body}\,{d}{self(variable)}", Binding.POWER)

    for_word, comma = r"\quad \text{for }", r",\;"

    def range(self, index: Expr, first: Expr, last: Expr) -> str:
        return rf"{self(index)} = {self.script(first)}, \ldots, {self.script(last)}"

    def slope(self, sign: str, expr: Expr, variables: tuple[Expr, ...]) -> Piece:
        d = r"\partial " if sign == "∂" else self.upright("d")
        below = [d + self(variable) for variable in dict.fromkeys(variables)]
        squared = f"^{{{len(variables)}}}" if variables[1:] else ""
        by = r"\,".join(below) if below[1:] else below[0] + squared
        if is_name(expr):
            return Piece(rf"\frac{{{d}{squared}{self(expr)}}}{{{by}}}", Binding.POWER)
        return Piece(rf"\frac{{{d}{squared}}}{{{by}}}\left[{self(expr)}\right]", Binding.POWER)


def _is_derivative(expr: Expr) -> bool:
    expr = expr.predictor.written(expr.args) if isinstance(expr, Predicted) else expr
    return isinstance(expr.args[0] if isinstance(expr, At) else expr, Slope)


class WebTeX(TeX):
    """For MathJax on GitHub, which refuses some commands and reads `<` and `|` as its own."""

    relations = TeX.relations | {"<": r"\lt", ">": r"\gt"}
    tall_row = r" \\ "
    escapes = {c: "\\" + c for c in "%&#{}_$ "} | {
        "\\": r"\backslash ",
        "<": r"{\lt}",
        ">": r"{\gt}",
        "|": r"\vert ",
        "~": r"{\sim}",
        "^": r"{\wedge}",
        "'": r"\text{'}",
        "`": r"\text{'}",
        "-": r"\text{-}",
    }

    def words(self, text: str) -> str:
        return rf"\text{{{text}}}"  # only our own words stand inside formulas

    def verbatim(self, name: str) -> str:
        return rf"\mathrm{{{''.join(map(self.character, printable(name)))}}}"

    def character(self, c: str) -> str:
        return self.escapes.get(c, c)

    def operator(self, name: str) -> str:
        return rf"\{name}" if name in OPERATORS else self.verbatim(name)
