"""Text to tree. The text is only ever matched against this grammar, never executed."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import pairwise
from math import isfinite

import sympy as sp
from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken
from sympy import Expr

from ..errors import InputError, did_you_mean
from . import limits
from .functions import FUNCTIONS, SPELLINGS, is_comparison
from .printing import NAME, brief
from .tree import (
    MINUS_ONE,
    Call,
    Indexed,
    Numeral,
    Plus,
    Power,
    Sum,
    Times,
    exact,
    is_call,
    negated,
)

_GRAMMAR = rf"""
    ?start: chain
    ?chain: sum (RELATION sum)*
    ?sum: product ((PLUS | MINUS) product)*
    product: signed ((TIMES | OVER) signed)*
    signed: (PLUS | MINUS)* power+
    ?power: raised (_POWER exponent)?
    exponent: (PLUS | MINUS)* power
    ?raised: atom SUPERSCRIPT?
    ?atom: NUMBER -> number
        | (NAME | QUOTED) -> name
        | (NAME | QUOTED) _OPEN_INDEX sum _CLOSE_INDEX -> entry
        | PI -> pi
        | ROOT atom -> root
        | _OPEN sum _CLOSE
        | _BAR sum _CLOSE_BAR -> absolute
        | FUNCTION _OPEN chain (_COMMA chain)* (RANGE sum)? _CLOSE -> call

    NUMBER: /([0-9]+(\.(?!\.)[0-9]*)?|\.[0-9]+)([eE][-+−]?[0-9]+)?/
    NAME: /{NAME}/
    QUOTED: /`[^`\n]+`/
    SUPERSCRIPT: /[⁺⁻]?[⁰¹²³⁴-⁹]+/
    RELATION: /[<>=!]=|[<>=≤≥≠]/
    _POWER.2: /\^|\*\*/
    TIMES: /[*×·⋅∙∗]/
    OVER: /[\/÷∕]/
    MINUS: /[-−–]/
    PLUS: "+"
    PI: "π"
    ROOT: "√"
    RANGE.2: ".."
    _OPEN: "("
    _CLOSE: ")"
    _OPEN_INDEX: "["
    _CLOSE_INDEX: "]"
    _BAR: "|"
    _COMMA: ","
    %declare FUNCTION _CLOSE_BAR
    %ignore /\s+/
"""
_RELATIONS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!="}
_ENDS = {"NUMBER", "NAME", "QUOTED", "PI", "SUPERSCRIPT", "_CLOSE", "_CLOSE_INDEX", "_CLOSE_BAR"}
_STARTS = {"NUMBER", "NAME", "QUOTED", "PI", "ROOT", "FUNCTION"}
_HEADING = re.compile(rf"\s*({NAME})\s*\(\s*({NAME}(?:\s*,\s*{NAME})*)\s*\)\s*=(?!=)")


@dataclass(frozen=True)
class Parsed:
    """An expression, or a chain of comparisons, before its names are given their meaning."""

    expr: Expr
    heading: tuple[str, ...] = ()  # ("f", "x", "y") for `f(x, y) = ...`
    quoted: frozenset[str] = frozenset()


class _Misread(Exception):
    def __init__(self, message: str, token: Token) -> None:
        self.message, self.position = message, token.start_pos or 0


@lru_cache(maxsize=256)
def parse(text: str, allow_heading: bool = True) -> Parsed:
    if len(text) > limits.LENGTH:
        raise InputError(
            f"The formula has {len(text):,} characters, and the limit is {limits.LENGTH:,}. "
            "Write repeated terms with sum(...)."
        )
    if not text.strip():
        raise InputError("The formula is empty. Give one such as x^2 + sin(x).")
    heading: tuple[str, ...] = ()
    body = text
    if allow_heading and (match := _HEADING.match(text)) and match[1] not in SPELLINGS:
        heading = (match[1], *re.findall(NAME, match[2]))
        body = " " * match.end() + text[match.end() :]
    try:
        tokens = list(_classified(list(_LARK.lex(body))))
        _refuse_two_readings(tokens)
        parser = _LARK.parse_interactive()
        for token in tokens:
            parser.feed_token(token)
        expr = parser.feed_eof(tokens[-1] if tokens else None)
    except _Misread as error:
        raise _pointing(text, error.position, error.message) from None
    except UnexpectedCharacters as error:
        raise _pointing(text, error.pos_in_stream or 0, _about_character(error.char)) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            message = "The formula ends too early. Add the missing value."
            raise _pointing(text, len(text.rstrip()), message) from None
        message = f"'{error.token}' cannot stand here. Check for a missing value or operator."
        if error.token == ",":
            message = (
                "A comma cannot stand here. Write 1.5 with a point, and each constraint apart."
            )
        raise _pointing(text, error.token.start_pos or 0, message) from None
    return Parsed(expr, heading, frozenset(t[1:-1] for t in tokens if t.type == "QUOTED"))


def _pointing(text: str, position: int, message: str) -> InputError:
    first = max(0, position - 50)
    lead = "..." if first else ""
    shown = "".join(c if c.isprintable() else " " for c in text[first : position + 25])
    return InputError(f"{message}\n  {lead}{shown}\n  {' ' * (len(lead) + position - first)}^")


def _about_character(character: str) -> str:
    hints = {
        "`": "This backtick is not closed. Quote a name as `Time (s)`.",
        "\\": "LaTeX is not read. Write \\frac{a}{b} as a/b and \\sin x as sin(x).",
        "{": "Braces do not group. Use round brackets.",
        "!": "There is no factorial. Write gamma(n + 1).",
        ".": "A point belongs in a number. Write np.exp as exp, and quote a name in backticks.",
    }
    fallback = f"{character!r} is not part of a formula. Quote a name that holds it in backticks."
    return hints.get(character, fallback)


def _classified(tokens: list[Token]) -> Iterator[Token]:
    """Tell functions from names and closing bars from opening ones, and match the brackets."""
    called = [after.type == "_OPEN" for after in tokens[1:]] + [False]
    plain = {str(token) for token, call in zip(tokens, called, strict=False) if not call}
    opened: list[Token] = []
    before = ""
    for token, call in zip(tokens, called, strict=False):
        if token.type == "NAME" and call:
            if token in SPELLINGS or token == "sum":
                token = token.update("FUNCTION")
            elif not re.fullmatch(r"\w[\d_]*|pi", token) and str(token) not in plain:
                hint = did_you_mean(token, [*SPELLINGS, "sum"])
                message = f"There is no function {token}.{hint} To multiply, write {token}*(...)."
                raise _Misread(message, token)
        elif token == "|" and before in _ENDS and opened and opened[-1] == "|":
            token = token.update("_CLOSE_BAR")
        if token.type in ("_OPEN", "_OPEN_INDEX", "_BAR"):
            opened.append(token)
            if len(opened) > limits.DEPTH:
                raise _Misread(f"Brackets nest more than {limits.DEPTH} deep. Flatten them.", token)
        closes = token.type.startswith("_CLOSE")
        if closes and (not opened or opened.pop() + token not in ("()", "[]", "||")):
            raise _Misread(f"This '{token}' has no partner. Check the brackets.", token)
        before = token.type
        yield token
    if opened:
        raise _Misread(f"This '{opened[-1]}' is never closed. Check the brackets.", opened[-1])


def _refuse_two_readings(tokens: list[Token]) -> None:
    padded = [*tokens, *[Token("END", "")] * 4]
    for k, a in enumerate(tokens):
        b, c, d, e = padded[k + 1 : k + 5]
        if a.type in _ENDS and b.type == "NUMBER":
            raise _Misread(f"An operator is missing before {b}. Write *{b} or ^{b}.", b)
        if (
            a.type in _ENDS
            and b.type in (*_STARTS, "_OPEN", "_BAR")
            and (b.line or 0) > (a.end_line or 0)
        ):
            raise _Misread("An operator is missing between these lines. Write + or *.", b)
        if a.type == "NAME" and a in SPELLINGS:
            if b.type in _STARTS:
                raise _Misread(f"Write {a}({b}) for the function, or {a}*{b} for a product.", a)
            if (b.type == "SUPERSCRIPT" and c == "(") or (b.type == "_POWER" and d == "("):
                raise _Misread(f"Put the power after the brackets, as in {a}(x)^2.", a)
        if a.type == "ROOT" and b.type in ("NUMBER", "NAME", "PI") and c.type in _STARTS:
            raise _Misread(f"This could be sqrt({b})*{c} or sqrt({b}*{c}). Write one.", a)
        if b.type == "_POWER" and (a == "e" or a.type == "NUMBER"):
            sign, c, d = ("-", d, e) if c.type == "MINUS" else ("", c, d)
            if c.type == "NUMBER" and d.type in _STARTS and c.end_pos == d.start_pos:
                readings = f"{a}^({sign}{c}*{d}) or {a}^({sign}{c})*{d}"
                raise _Misread(f"This could be {readings}. Write one.", d)


def _shallow(expr: Expr) -> Expr:
    if getattr(expr, "depth", 0) > limits.DEPTH:
        raise InputError(f"The formula nests more than {limits.DEPTH} operations deep. Flatten it.")
    return expr


def _product(factors: list[Expr]) -> Expr:
    return _shallow(Times(*factors)) if factors[1:] else factors[0]


class _Builder(Transformer):
    def number(self, items: list[Token]) -> Expr:
        text = items[0].lower().replace("−", "-")
        if len(text) > limits.DIGITS:
            raise _Misread(f"A number has at most {limits.DIGITS} digits. Round it.", items[0])
        if not text.split("e")[0].strip("0."):
            return sp.S.Zero
        if not (isfinite(float(text)) and float(text)):
            message = f"{text} is beyond floating point, 1e-323 to 1e308. Change the units."
            raise _Misread(message, items[0])
        return sp.Integer(int(text)) if text.isdigit() and len(text) < 16 else Numeral(text)

    def name(self, items: list[Token]) -> Expr:
        return sp.Symbol(items[0].strip("`"))

    def entry(self, items: list) -> Expr:
        return Indexed(self.name(items), items[1])

    def pi(self, _: list) -> Expr:
        return sp.pi

    def root(self, items: list) -> Expr:
        return _shallow(Call("sqrt", items[1]))

    def absolute(self, items: list) -> Expr:
        return Call("abs", items[0])

    def raised(self, items: list) -> Expr:
        if not items[1:]:
            return items[0]
        digits = unicodedata.normalize("NFKC", items[1].lstrip("⁺⁻"))
        exponent = self.number([items[1].update(value=digits)])
        return Power(items[0], negated(exponent) if items[1][0] == "⁻" else exponent)

    def power(self, items: list) -> Expr:
        return _shallow(Power(*items)) if items[1:] else items[0]

    def exponent(self, items: list) -> Expr:
        return self.product([self.signed(items)])

    def signed(self, items: list) -> tuple[bool, list[Expr]]:
        """Whether the signs come to a minus, and the factors written side by side."""
        signs = [item for item in items if isinstance(item, Token)]
        return sum(sign.type == "MINUS" for sign in signs) % 2 == 1, items[len(signs) :]

    def product(self, items: list) -> Expr:
        minus, factors = items[0]
        for operator, (inner_minus, group) in zip(items[1::2], items[2::2], strict=True):
            if inner_minus:
                group = [negated(group[0]), *group[1:]]
            if operator.type == "OVER":
                below = [Power(factor, MINUS_ONE) for factor in group]
                if group[1:]:
                    one = brief(Times(*factors, below[0], *group[1:]))
                    other = brief(Times(*factors, *below))
                    raise _Misread(f"This could be {one} or {other}. Write one.", operator)
                group = below
            factors = [*factors, *group]
        return negated(_product(factors)) if minus else _product(factors)

    def sum(self, items: list) -> Expr:
        signed = zip(items[1::2], items[2::2], strict=True)
        rest = [negated(term) if sign.type == "MINUS" else term for sign, term in signed]
        return _shallow(Plus(items[0], *rest)) if rest else items[0]

    def chain(self, items: list) -> Expr:
        links = [
            Call(_RELATIONS.get(relation, str(relation)), *sides)
            for relation, sides in zip(items[1::2], pairwise(items[::2]), strict=True)
        ]
        return reduce(lambda a, b: _shallow(Call("and", a, b)), links) if links else items[0]

    def call(self, items: list) -> Expr:
        token, *args = items
        last = args.pop() if len(args) > 1 and isinstance(args[-2], Token) else None
        if token == "sum":
            if last is None or len(args) != 3 or not _is_range(args[1]) or is_comparison(args[0]):
                raise _Misread("Write a sum as sum(x[i]^2, i = 1..10).", token)
            return Sum(args[0], *args[1].args, last)
        name = SPELLINGS[token]
        arity = FUNCTIONS[name].arity
        if last is not None:
            raise _Misread("A range belongs in sum(...) only.", args[-1])
        if len(args) != arity and (arity or len(args) < 2):
            count = f"{arity or 'at least 2'} argument{'' if arity == 1 else 's'}"
            hint = " For another base b, write log(x)/log(b)." if name == "log" else ""
            raise _Misread(f"{token} takes {count}, not {len(args)}.{hint}", token)
        if [is_comparison(arg) for arg in args] != [name == "where"] + [False] * (len(args) - 1):
            raise _Misread("A comparison belongs first in where, as in where(x > 0, x, 0).", token)
        if name == "polygamma" and exact(args[0]) not in range(20):
            raise _Misread("The order of polygamma is a whole number from 0 to 19.", token)
        return _shallow(Call(name, *args))


def _is_range(expr: Expr) -> bool:
    return is_call(expr, "=") and expr.args[0].is_Symbol


_LARK = Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())
