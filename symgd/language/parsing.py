"""A formula and its constraints to trees, with the names that they share."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..symbolic.convert import from_sympy
from ..symbolic.tree import MINUS_ONE, UNIT, Applied, Call, Power, Times, names, walk
from .constraints import family
from .grammar import COMMA, Item, value
from .imaginary import called_parts, has_unit, variable_letters, with_products
from .names import Parser
from .ranges import indices_in
from .rates import Rates
from .spellings import CUSTOMARY, PREDEFINED, function_named, part_named
from .statements import Scanned, Statement, pointing, scanned
from .subscripts import Ranks, ranks_in, refuse_joined_indices
from .tilde import respellings, with_plain_tildes
from .tokens import POWERS, WORDS, Line, Misread, Token, at
from .vectors import refuse_shorthands, with_plain_norms
from .words import Products, Reader

type Formula = str | sp.Basic


@dataclass(frozen=True)
class Vocabulary:
    """What is known of the names from outside the text."""

    declared: frozenset[str] = frozenset()  # they are the user's, whatever they spell
    expected: frozenset[str] = frozenset()  # those of them that the formula has to hold
    fixed: frozenset[str] = frozenset()
    functions: frozenset[str] = frozenset()
    headers: frozenset[str] = frozenset()  # of the data, whether they were read or not
    data: frozenset[str] = frozenset()  # the arrays of a function
    ranks: tuple[tuple[str, int], ...] = ()  # of the arrays that are given
    draft: bool = False  # the columns are not known yet, so no word is split or doubted
    is_complex: bool = False  # by a column, or by the problem that the text goes with
    is_real: bool = False  # the formula is a cost, and not a model


@dataclass(frozen=True)
class Parsed:
    lines: tuple[Expr, ...]  # `g(m, s) = ...` has an `Applied` on its left
    constraints: tuple[Expr, ...] = ()
    notes: tuple[str, ...] = ()
    quoted: frozenset[str] = frozenset()
    pieces: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of the words that are split
    hidden: tuple[str, ...] = ()  # the names that any word might be split into
    spellings: frozenset[str] = frozenset()  # all that its names in LaTeX could stand for
    logarithm: str = ""  # "ln" or "log", if the formula has either
    rates: Rates = field(default_factory=Rates)


@lru_cache(maxsize=256)
def parse(
    formula: Formula,
    constraints: tuple[Formula, ...] = (),
    vocabulary: Vocabulary = Vocabulary(),
) -> Parsed:
    ranks, sources = dict(vocabulary.ranks), list(enumerate([formula, *constraints]))
    texts = [_Text(given, vocabulary, ranks, k == 0) for k, given in sources]
    ranks = dict(sorted(pair for text in texts for pair in text.ranks.items())) | ranks
    # x_{0} is an entry if any text makes x a vector.
    texts = [
        _Text(given, vocabulary, ranks, k == 0)
        if ranks and constraints and text.may_subscript
        else text
        for text, (k, given) in zip(texts, sources, strict=True)
    ]
    main = texts[0]
    indices = frozenset().union(*(text.indices for text in texts))
    functions = vocabulary.functions | main.functions
    declared = vocabulary.declared | functions | main.defined | main.dynamic
    alone = frozenset().union(*(text.alone for text in texts))
    present = frozenset().union(*(text.present for text in texts))
    every_line = [line for text in texts for line in text.lines]
    letters = variable_letters(every_line, declared | present, not vocabulary.is_real)
    for text in texts:
        text.lines = [with_products(line, letters) for line in text.lines]
        text.split(declared | indices, present)
    is_complex = vocabulary.is_complex or any(has_unit(text.lines) for text in texts)
    # The constraints follow the formula in what they mean by e.
    euler = main.raises_e if main.has_e else any(text.raises_e for text in texts)
    counters = vocabulary.fixed | indices | vocabulary.data
    shared = _Shared(declared, alone, functions, counters, frozenset(ranks), euler, is_complex)
    trees = [list(text.trees(shared)) for text in texts]
    found = [text.products for text in texts]
    lines, conditions = trees[0], [tree for part in trees[1:] for tree in part]
    given = names(*lines, *conditions) if vocabulary.draft else dict(vocabulary.ranks)
    both = with_plain_norms([*lines, *conditions], given)
    lines, conditions = both[: len(lines)], both[len(lines) :]
    if sp.Symbol("∞") in walk(both):
        raise InputError("∞ can only be a limit of an integral.")
    called = {node.name for node in walk([*lines, *conditions]) if isinstance(node, Applied)}
    missing = [name for name in PREDEFINED if name in called - functions]
    lines[:0] = [parse(PREDEFINED[name]).lines[0] for name in missing]
    notes = [note for each in found for note in each.notes]
    return Parsed(
        tuple(with_plain_tildes(lines)),
        tuple(conditions),
        tuple(dict.fromkeys([*notes, *main.respellings, *main.rates.notes])),
        main.quoted,
        main.products.pieces,
        tuple(main.hidden),
        # With no unit, the Re of Re(1 + x) may be a column.
        frozenset(() if is_complex else called_parts(main.lines)).union(
            *(text.spellings for text in texts)
        ),
        next((word for word in ("ln", "log") if word in present), ""),
        main.rates,
    )


def expression(text: str) -> Expr:
    """A formula that has to be one line."""
    *others, line = parse(text).lines
    if others:
        raise InputError(f"{text.strip()!r:.60} has to be one line, with no definitions.")
    refuse_shorthands(line)
    return line


def run_together(formula: str) -> set[str]:
    """The words of a formula that would not be read as names."""
    text = _Text(formula, Vocabulary(), {}, True)
    text.split(text.defined | text.functions | text.indices, text.present)
    return {*text.products.pieces, *text.products.doubts}


class _Shared(NamedTuple):
    """What all the texts together say of the names. The fields are as in `Parser`."""

    declared: frozenset[str]
    alone: frozenset[str]
    functions: frozenset[str]
    counters: frozenset[str]
    arrays: frozenset[str]
    euler: bool
    has_unit: bool


class _Text:
    """One string of the user's, or one SymPy expression."""

    def __init__(
        self, given: Formula, vocabulary: Vocabulary, ranks: Ranks, is_formula: bool
    ) -> None:
        self._vocabulary, self._is_formula = vocabulary, is_formula
        self.products, self.hidden = Products(), list[str]()
        if isinstance(given, str):
            self._tree, source = None, scanned(given, vocabulary.declared, ranks, is_formula)
        elif isinstance(given, sp.Basic):
            self._tree, source = from_sympy(given), Scanned([])
        else:
            kind = type(given).__name__
            raise InputError(f"A formula is a string or a SymPy expression, not a {kind}.")
        self._statements, self._text, self._dialect, self.spellings, self.rates = source
        self.dynamic = frozenset(filter(None, [self.rates.time, *self.rates.nodes]))
        self.lines = [statement.tokens for statement in self._statements]
        self.indices = frozenset(indices_in(self.lines))
        self.ranks = {} if self._dialect == "Mathematica" else ranks_in(self.lines)
        self.respellings = respellings([statement.tokens for statement in self._statements])
        self.may_subscript = self._dialect == "LaTeX" or not self._text.isascii()
        with pointing(self._text):
            for line in self.lines if self.indices and not vocabulary.draft else ():
                refuse_joined_indices(line, self.indices, vocabulary.declared)
        pairs = _with_next(self.lines)
        own = names(self._tree) if self._tree is not None else []
        self.quoted = frozenset([*own, *(t.text for t, _ in pairs if t.kind == "quoted")])
        headed = {statement.heading[0] for statement in self._statements if statement.heading}
        self.present = self.dynamic.union(own) | {t.text for t, _ in pairs if t.kind in WORDS}
        self.alone = frozenset(own) | {
            token.text
            for token, after in pairs
            if token.kind in WORDS and not _is_called(token, after, headed)
        }
        # The heading of the only line may just name the formula, as in f(x) = f*x.
        self.functions = frozenset(headed if self.lines[1:] else headed - self.alone)
        self.defined = frozenset().union(
            *(_target(line) for line in self._statements if is_formula and not line.heading)
        )

    def split(self, declared: frozenset[str], present: frozenset[str]) -> None:
        arguments = {name for statement in self._statements for name in statement.heading[1:]}
        reader = Reader(
            self.lines,
            [
                _target(statement) if self._is_formula else frozenset()
                for statement in self._statements
            ],
            declared | arguments | self.quoted | called_parts(self.lines),
            present,
            self._vocabulary.expected | arguments,
            self._vocabulary.headers,
            self._dialect == "LaTeX",
        )
        self.products = reader.products()
        self.hidden = reader.possible_pieces() if self._vocabulary.draft else []
        if not self._vocabulary.draft:
            self.lines = [self.products.split(line) for line in self.lines]
        after_e = {
            after.kind for token, after in _with_next(self.lines) if token[:2] == ("name", "e")
        }
        self.raises_e = not after_e.isdisjoint(POWERS)
        self.has_e = bool(after_e) or "e" in self.quoted

    def trees(self, shared: _Shared) -> Iterator[Expr]:
        declared, alone, functions, counters, arrays, euler, is_complex = shared
        if self._tree is not None:
            yield self._tree
            return
        vocabulary = self._vocabulary
        with pointing(self._text):
            if self.products.doubts and not vocabulary.draft:
                raise next(iter(self.products.doubts.values()))
            lines = self.lines
            constants = _constants(lines, self._dialect) | ({"e": sp.E} if euler else {})
            alone |= {piece for way in self.products.pieces.values() for piece in way[:-1]}
            numbered = _numbered(lines) - alone - {*CUSTOMARY}
            for (heading, _), line in zip(self._statements, lines, strict=True):
                own = declared.union(heading[1:]) if heading else declared
                parser = Parser(
                    own,
                    alone,
                    functions.difference(heading[1:]) if heading else functions,
                    counters,
                    arrays,
                    numbered,
                    {name: constant for name, constant in constants.items() if name not in own},
                    self._dialect,
                    vocabulary.draft,
                    self.rates,
                    is_complex,
                )
                yield from self._read(heading, line[0], *parser.read(line))

    def _read(
        self, heading: tuple[str, ...], first: Token, items: list[Item], comma: Token
    ) -> Iterator[Expr]:
        count = next((k for k, item in enumerate(items) if isinstance(item, tuple)), 0)
        items, ranges = (items[:count], items[count:]) if count else (items, [])
        trees = [value(item, first) if isinstance(item, tuple) else item for item in items]
        if not self._is_formula:
            yield from family(trees, ranges, comma)
        elif ranges and heading:
            raise Misread("A definition holds for every index. Leave its range out.", comma)
        elif ranges:
            raise Misread(
                "Only a constraint ends in a range. Give it with subject_to, "
                "or add up the terms of a cost with sum(x[i]^2, i = 1..n).",
                comma,
            )
        elif trees[1:]:
            raise Misread(COMMA, comma)
        elif heading:
            left = Applied(heading[0], *map(sp.Symbol, heading[1:]))
            yield Call("=", left, value(trees[0], first))
        else:
            yield trees[0]


def _with_next(lines: list[Line]) -> list[tuple[Token, Token]]:
    return [(token, at(line, k + 1)) for line in lines for k, token in enumerate(line)]


def _target(statement: Statement) -> frozenset[str]:
    """The name on the left of `name = ...`."""
    heading, line = statement
    is_named = line[0].kind in WORDS and at(line, 1)[:2] == ("relation", "=")
    return frozenset(heading[:1] or [line[0].text] * is_named)


def _is_called(token: Token, after: Token, defined: set[str]) -> bool:
    is_function = token.text in defined or function_named(token.text) or part_named(token.text)
    return after.text == "(" or (after.kind == "open" and bool(is_function))


def _constants(lines: list[Line], dialect: str) -> dict[str, Expr]:
    if dialect == "Mathematica":
        degree = Times(sp.pi, Power(sp.Integer(180), MINUS_ONE))
        return {"pi": sp.pi, "Pi": sp.pi, "E": sp.E, "I": UNIT, "Degree": degree}
    is_called = any(a.text == "PI" and b.text == "(" for a, b in _with_next(lines))
    return dict.fromkeys(["pi", "PI"] if is_called else ["pi"], sp.pi)


def _numbered(lines: list[Line]) -> frozenset[str]:
    """The x of x(1), as MATLAB writes a vector's first entry."""
    return frozenset(
        token.text
        for line in lines
        for place, token in enumerate(line)
        if token.kind == "name" and [t.text for t in line[place + 1 : place + 4]] == ["(", "1", ")"]
    )
