"""A formula and its constraints to trees, with the names that they share."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..symbolic import limits
from ..symbolic.convert import from_sympy
from ..symbolic.functions import is_comparison
from ..symbolic.printing import NAME, brief, chain
from ..symbolic.tree import Applied, Call, Indexed, leaves, names, walk
from .grammar import COMMA, Item, value
from .latex import from_latex, is_latex
from .names import Parser
from .spellings import CUSTOMARY, PREDEFINED, function_named, is_elementary
from .tokens import WORDS, Line, Misread, Token, at, lines_of
from .words import Products, Reader

type Formula = str | sp.Basic


@dataclass(frozen=True)
class Vocabulary:
    """What is known of the names from outside the text."""

    declared: frozenset[str] = frozenset()  # they are the user's, whatever they spell
    expected: frozenset[str] = frozenset()  # those of them that the formula has to hold
    fixed: frozenset[str] = frozenset()
    functions: frozenset[str] = frozenset()
    nearby: frozenset[str] = frozenset()  # all the headers of the data
    draft: bool = False  # the columns are not known yet, so no word is split or doubted


@dataclass(frozen=True)
class Parsed:
    lines: tuple[Expr, ...]  # `g(m, s) = ...` has an `Applied` on its left
    constraints: tuple[Expr, ...] = ()
    notes: tuple[str, ...] = ()
    quoted: frozenset[str] = frozenset()
    pieces: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of the words that are split
    hidden: tuple[str, ...] = ()  # the names that any word might be split into
    spellings: frozenset[str] = frozenset()  # all that its names in LaTeX could stand for


class _Statement(NamedTuple):
    heading: tuple[str, ...]  # ("g", "m", "s") for `g(m, s) = ...`
    tokens: Line


@lru_cache(maxsize=256)
def parse(
    formula: Formula,
    constraints: tuple[Formula, ...] = (),
    vocabulary: Vocabulary = Vocabulary(),
) -> Parsed:
    texts = [_Text(given, vocabulary, k == 0) for k, given in enumerate([formula, *constraints])]
    main = texts[0]
    functions = vocabulary.functions | main.functions
    declared = vocabulary.declared | functions | main.defined
    alone = frozenset().union(*(text.alone for text in texts))
    present = frozenset().union(*(text.present for text in texts))
    for text in texts:
        text.split(declared, present)
    trees = [list(text.trees(declared, alone, functions)) for text in texts]
    found = [text.products for text in texts]
    lines, conditions = trees[0], [tree for part in trees[1:] for tree in part]
    called = {node.name for node in walk([*lines, *conditions]) if isinstance(node, Applied)}
    missing = [name for name in PREDEFINED if name in called - functions]
    lines[:0] = [parse(PREDEFINED[name]).lines[0] for name in missing]
    return Parsed(
        tuple(lines),
        tuple(conditions),
        tuple(dict.fromkeys(note for products in found for note in products.notes)),
        main.quoted,
        main.products.pieces,
        tuple(main.hidden),
        frozenset(main.spellings),
    )


def expression(text: str, declared: frozenset[str] = frozenset()) -> Expr:
    """A formula that has to be one line."""
    *others, line = parse(text, (), Vocabulary(declared)).lines
    if others:
        raise InputError(f"{text.strip()!r:.60} has to be one line, with no definitions.")
    return line


def run_together(formula: str) -> set[str]:
    """The words of a formula that would not be read as names."""
    text = _Text(formula, Vocabulary(), True)
    text.split(text.defined | text.functions, text.present)
    return {*text.products.pieces, *text.products.doubts}


class _Text:
    """One string of the user's, or one SymPy expression."""

    def __init__(self, given: Formula, vocabulary: Vocabulary, is_formula: bool) -> None:
        self._vocabulary, self._is_formula = vocabulary, is_formula
        self.products, self.hidden, self.spellings = Products(), list[str](), set[str]()
        self._dialect = ""
        self._tree, self._statements = None, list[_Statement]()
        if isinstance(given, str):
            self._statements = self._scanned(given)
        elif isinstance(given, sp.Basic):
            self._tree = from_sympy(given)
        else:
            kind = type(given).__name__
            raise InputError(f"A formula is a string or a SymPy expression, not a {kind}.")
        self._lines = [statement.tokens for statement in self._statements]
        self._pairs = [(t, at(line, k + 1)) for line in self._lines for k, t in enumerate(line)]
        own = names(self._tree) if self._tree is not None else []
        self.quoted = frozenset([*own, *(t.text for t, _ in self._pairs if t.kind == "quoted")])
        headed = {statement.heading[0] for statement in self._statements if statement.heading}
        self.present = frozenset(own) | {t.text for t, _ in self._pairs if t.kind in WORDS}
        self.alone = frozenset(own) | {
            token.text
            for token, after in self._pairs
            if token.kind in WORDS and not _is_called(token, after, headed)
        }
        # The heading of the only line may just name the formula, as in f(x) = f*x.
        self.functions = frozenset(headed if self._lines[1:] else headed - self.alone)
        self.defined = frozenset(
            line[0].text
            for line in self._lines
            if is_formula and line[0].kind in WORDS and at(line, 1)[:2] == ("relation", "=")
        )

    def _scanned(self, text: str) -> list[_Statement]:
        if len(text) > limits.LENGTH:
            raise InputError(
                f"The formula has {len(text):,} characters, and the limit is {limits.LENGTH:,}. "
                "Write repeated terms with sum(...)."
            )
        if text.lstrip().startswith("="):
            self._dialect, text = "Excel", re.sub(r"\$(?=[A-Z0-9])", "", text.replace("=", " ", 1))
        elif is_latex(text):
            text, self.spellings = from_latex(text, self._vocabulary.declared)
            self._dialect = "LaTeX"
        self._text = _with_entries(text)
        with self._pointing():
            lines = lines_of(self._text)
        if not lines:
            raise InputError("The formula is empty. Give one such as x^2 + sin(x).")
        lines = [_with_keywords(line) for line in lines]
        self._dialect = self._dialect or _dialect_of(lines)
        if not self._is_formula:
            return [_Statement((), line) for line in lines]
        return [_headed(line, line is lines[-1]) for line in lines]

    @contextmanager
    def _pointing(self) -> Iterator[None]:
        try:
            yield
        except Misread as error:
            text, place = self._text, error.position
            begins = max(text.rfind(mark, 0, place) for mark in "\r\n") + 1
            first = max(begins, place - 50)
            lead = "..." * (first > begins)
            part = re.split("[\r\n]", text[first : place + 25])[0]
            shown = "".join(c if c.isprintable() else " " for c in part)
            pointer = " " * (len(lead) + place - first) + "^"
            raise InputError(f"{error.message}\n  {lead}{shown}\n  {pointer}") from None

    def split(self, declared: frozenset[str], present: frozenset[str]) -> None:
        arguments = {name for statement in self._statements for name in statement.heading[1:]}
        reader = Reader(
            self._lines,
            declared | arguments | self.quoted,
            present,
            self._vocabulary.expected | arguments,
            self._vocabulary.nearby,
            self._dialect == "LaTeX",
        )
        self.products = reader.products()
        self.hidden = reader.possible_pieces() if self._vocabulary.draft else []

    def trees(
        self, declared: frozenset[str], alone: frozenset[str], functions: frozenset[str]
    ) -> Iterator[Expr]:
        if self._tree is not None:
            yield self._tree
            return
        vocabulary = self._vocabulary
        with self._pointing():
            if vocabulary.draft:
                lines = self._lines
            elif self.products.doubts:
                raise next(iter(self.products.doubts.values()))
            else:
                lines = [self.products.split(line) for line in self._lines]
            pairs = [(t, at(line, k + 1)) for line in lines for k, t in enumerate(line)]
            constants = _constants(pairs, self._dialect)
            counters = vocabulary.fixed | _counters(lines)
            alone |= {piece for way in self.products.pieces.values() for piece in way[:-1]}
            numbered = _numbered(lines) - alone - {*CUSTOMARY}
            for (heading, _), line in zip(self._statements, lines, strict=True):
                own = declared.union(heading[1:]) if heading else declared
                parser = Parser(
                    own,
                    alone,
                    functions.difference(heading[1:]) if heading else functions,
                    counters,
                    numbered,
                    {name: constant for name, constant in constants.items() if name not in own},
                    self._dialect,
                    vocabulary.draft,
                )
                yield from self._read(heading, line[0], *parser.read(line))

    def _read(
        self, heading: tuple[str, ...], first: Token, items: list[Item], comma: Token
    ) -> Iterator[Expr]:
        trees = [value(item, first) if isinstance(item, tuple) else item for item in items]
        if not self._is_formula:
            yield from _listed_constraints(trees, comma)
        elif trees[1:]:
            raise Misread(COMMA, comma)
        elif heading:
            left = Applied(heading[0], *map(sp.Symbol, heading[1:]))
            yield Call("=", left, value(trees[0], first))
        else:
            yield trees[0]


def _is_called(token: Token, after: Token, defined: set[str]) -> bool:
    is_function = token.text in defined or function_named(token.text)
    return after.text == "(" or (after.kind == "open" and bool(is_function))


def _with_entries(text: str) -> str:
    """Beside Σ[i=1..n], as the text report writes a sum, xᵢ₊₁ is the entry x[i+1]."""
    if "Σ[" not in text:
        return text
    subscripted = re.compile(r"(`[^`\n]+`|(?<!\w)\w+?)([₀-₉₊₋ᵢⱼₖₗₘₙₚ]+)")
    vectors = {base for base, below in subscripted.findall(text) if not below.isdigit()}

    def entry(match: re.Match[str]) -> str:
        index = re.sub(r"(?<=[a-z])(?=\w)", " ", unicodedata.normalize("NFKC", match[2]))
        return f"{match[1]}[{index}]" if match[1] in vectors else match[0]

    return subscripted.sub(entry, text)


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


def _headed(line: Line, is_last: bool) -> _Statement:
    """Take off `g(m, s) =`, `g[m_, s_] :=`, or `g = lambda m, s:`."""
    for place in (0, 2):
        if at(line, place).kind == "lambda" and line[place + 1 :]:
            name = line[0].text if place and line[1].text == "=" else None
            if name or not place:
                arguments = re.findall(NAME, line[place].text.removeprefix("lambda"))
                return _Statement((name or "f", *arguments), line[place + 1 :])
    end = next((k for k, token in enumerate(line) if token.kind == "close"), 0)
    inside, body = line[2:end], line[end + 2 :]
    if not (
        line[0].kind in WORDS
        and at(line, 1).text in ("(", "[")
        and at(line, end + 1)[:2] == ("relation", "=")
        and len(inside) % 2
        and all(token.kind in ((",",) if k % 2 else WORDS) for k, token in enumerate(inside))
        and body
    ):
        return _Statement((), line)
    name, is_pattern = line[0].text, line[1].text == "["
    arguments = [token.text.rstrip("_" * is_pattern) or "_" for token in inside[::2]]
    if line[0].kind == "name" and function_named(name):
        # log(y) = a + b*x is a model, but sigmoid(u) = ... may be defined anew.
        used = {token.text for token in body}
        if not used.issuperset(arguments) or (is_last and is_elementary(name)):
            return _Statement((), line)
    return _Statement((name, *arguments), body)


def _constants(pairs: list[tuple[Token, Token]], dialect: str) -> dict[str, Expr]:
    constants = {"pi": sp.pi} | ({"Pi": sp.pi, "E": sp.E} if dialect == "Mathematica" else {})
    if any(t[:2] == ("name", "e") and after.kind in ("^", "superscript") for t, after in pairs):
        constants["e"] = sp.E
    if any(t[:2] == ("name", "PI") and after.text == "(" for t, after in pairs):
        constants["PI"] = sp.pi
    return constants


def _counters(lines: list[Line]) -> set[str]:
    """The i of each `i = 1..n`."""
    return {
        token.text
        for line in lines
        for place, token in enumerate(line)
        if at(line, place - 1).text in (",", "[") and at(line, place + 1).text == "="
    }


def _numbered(lines: list[Line]) -> frozenset[str]:
    """The x of x(1), as MATLAB writes a vector's first entry."""
    return frozenset(
        token.text
        for line in lines
        for place, token in enumerate(line)
        if token.kind == "name" and [t.text for t in line[place + 1 : place + 4]] == ["(", "1", ")"]
    )


def _listed_constraints(items: list[Expr], comma: Token) -> Iterator[Expr]:
    """`x >= 0, y >= 1` is two constraints, and so is `x, y >= 0`."""
    waiting: list[Expr] = []
    for before, item in zip([None, *items], items, strict=False):
        links = chain(item) if is_comparison(item) else []
        opens = links[0].args[0] if links else item
        if before is not None and _ends_open(before) and _is_variable(opens):
            raise Misread(
                f"{brief(opens)} may or may not have the same bound as {brief(before.args[1])}. "
                "Give each constraint apart.",
                comma,
            )
        if waiting and not (_is_variable(opens) and len(links) < 2):
            raise Misread(COMMA, comma)
        if links or not items[1:]:
            yield from (item.func(name, item.args[1]) for name in waiting)
            waiting = []
            yield item
        elif _is_variable(item):
            waiting.append(item)
        else:
            raise Misread(COMMA, comma)
    if waiting:
        raise Misread(COMMA, comma)


def _is_variable(expr: Expr) -> bool:
    return expr.is_Symbol or isinstance(expr, Indexed)


def _ends_open(item: Expr) -> bool:
    """Such as the `0 <= x` of `0 <= x, y <= 1`."""
    return is_comparison(item) and not leaves(item.args[0]) and _is_variable(item.args[1])
