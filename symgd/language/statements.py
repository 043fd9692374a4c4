"""One string to its statements, whichever language it was pasted from."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..errors import InputError
from ..symbolic import limits
from ..symbolic.printing import NAME
from .latex import from_latex, is_latex
from .ranges import with_ranges
from .rates import Rates, refuse_primes, with_rates
from .spellings import function_named, is_elementary
from .subscripts import Ranks, with_entries
from .tilde import with_tilde_read
from .tokens import WORDS, Line, Misread, at, lines_of

_STYLED = re.compile(r"`[^`\n]+`|[\U0001d400-\U0001d7ffℎⅇ]")  # the italics of a word processor

# The (2) at the margin of a constraint, as reports and books number them.
_NUMBERED = re.compile(r"(?<=[^-+*/^=<>≤≥,(\s])\s{2,}\([0-9]+\)[ \t]*$", re.M)


class Statement(NamedTuple):
    heading: tuple[str, ...]  # ("g", "m", "s") for `g(m, s) = ...`
    tokens: Line


class Scanned(NamedTuple):
    statements: list[Statement]
    text: str = ""  # what the tokens' places refer to
    dialect: str = ""
    spellings: frozenset[str] = frozenset()  # all that its names in LaTeX could stand for
    rates: Rates = Rates()


def scanned(text: str, declared: Collection[str], ranks: Ranks, has_headings: bool) -> Scanned:
    if len(text) > limits.LENGTH:
        raise InputError(
            f"The formula is too long: the limit is {limits.LENGTH:,} characters. "
            "Write repeated terms with sum(...)."
        )
    dialect, spellings = "", set[str]()
    text = _STYLED.sub(
        lambda m: m[0] if m[0][0] == "`" else unicodedata.normalize("NFKC", m[0]), text
    )
    if text.lstrip().startswith("="):
        dialect, text = "Excel", re.sub(r"\$(?=[A-Z0-9])", "", text.replace("=", " ", 1))
        text = text.replace(",", ".") if ";" in text else text  # as most of Europe writes it
    elif is_latex(text):
        dialect, (text, spellings) = "LaTeX", from_latex(text, declared, ranks)
    text = with_entries(text if has_headings else _NUMBERED.sub("", text), ranks)
    with pointing(text):
        lines = [_with_keywords(part) for line in lines_of(text) for part in with_ranges(line)]
        lines, rates = with_rates(lines, declared) if has_headings else (lines, Rates())
        refuse_primes(lines)
        defined = {name for line in lines for name in _headed(line, False).heading[:1]}
        lines = [with_tilde_read(line, defined, has_headings) for line in lines]
    if not lines:
        raise InputError("The formula is empty. Give one such as x^2 + sin(x).")
    statements = [
        _headed(line, line is lines[-1])
        if has_headings and line[0].text not in rates.nodes
        else Statement((), line)
        for line in lines
    ]
    return Scanned(statements, text, dialect or _dialect_of(lines), frozenset(spellings), rates)


@contextmanager
def pointing(text: str) -> Iterator[None]:
    """Show where in its line the text was misread."""
    try:
        yield
    except Misread as error:
        place = error.position
        begins = max(text.rfind(mark, 0, place) for mark in "\r\n") + 1
        first = max(begins, place - 50)
        lead = "..." * (first > begins)
        part = re.split("[\r\n]", text[first : place + 25])[0]
        shown = "".join(c if c.isprintable() else " " for c in part)
        pointer = " " * (len(lead) + place - first) + "^"
        raise InputError(f"{error.message}\n  {lead}{shown}\n  {pointer}") from None


def _with_keywords(line: Line) -> Line:
    """`if` and `else` are names, except together."""
    words = {token.text for token in line if token.kind == "name"}
    if not {"if", "else"} <= words:
        return line
    return [t.retyped(t.text) if t[:2] in (("name", "if"), ("name", "else")) else t for t in line]


def _dialect_of(lines: list[Line]) -> str:
    for line in lines:
        for place, token in enumerate(line):
            if token.text in (".^", ".*", "./") or token.text.startswith("@("):
                return "MATLAB"
            is_function = token.kind == "name" and token.text[0].isupper() and token.text[1:]
            if is_function and at(line, place + 1).text == "[" and function_named(token.text):
                inside = [token.text for token in line[place + 2 : place + 4]]
                if is_elementary(token.text) or not re.fullmatch(r"([i-n]|\d+)]", "".join(inside)):
                    return "Mathematica"
    return ""


def _headed(line: Line, is_last: bool) -> Statement:
    """Take off `g(m, s) =`, `g[m_, s_] :=`, or `g = lambda m, s:`."""
    for place in (0, 2):
        if at(line, place).kind == "lambda" and line[place + 1 :]:
            name = line[0].text if place and line[1].text == "=" else None
            if name or not place:
                arguments = re.findall(NAME, line[place].text.removeprefix("lambda"))
                return Statement((name or "f", *arguments), line[place + 1 :])
    end = next((k for k, token in enumerate(line) if token.kind == "close"), 0)
    inside = line[2:end]
    while [token.text for token in line[end : end + 4] if token.kind not in WORDS] == [*"][]"]:
        inside, end = [*inside, line[end].retyped(","), line[end + 2]], end + 3  # d[i][j]
    body = line[end + 2 :]
    if not (
        line[0].kind in WORDS
        and at(line, 1).text in ("(", "[")
        and at(line, end + 1)[:2] == ("relation", "=")
        and len(inside) % 2
        and all(token.kind in ((",",) if k % 2 else WORDS) for k, token in enumerate(inside))
        and body
    ):
        return Statement((), line)
    name, is_pattern = line[0].text, line[1].text == "["
    arguments = [token.text.rstrip("_" * is_pattern) or "_" for token in inside[::2]]
    if line[0].kind == "name" and function_named(name):
        # log(y) = a + b*x is a model, but sigmoid(u) = ... may be defined anew.
        used = {token.text for token in body}
        if not used.issuperset(arguments) or (is_last and is_elementary(name)):
            return Statement((), line)
    return Statement((name, *arguments), body)
