"""Which words are letters run together, as in 4xy, xe^(-x) and xlnx."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise

from .letters import GREEK
from .spellings import ELEMENTARY, TRIGONOMETRIC, function_named, is_letter
from .tokens import STARTS, WORDS, Line, Misread, Token, at

_LONGEST = 16  # letters of a word that may be a product
_COORDINATE = re.compile(r"[xyz](?:_?[0-9]+|[₀-₉]+)?")
_GREEK_NAMES = frozenset(GREEK.values())
# They spell a function of a letter, but are far more often meant as they stand.
_ENGLISH = frozenset(["cost", "costs", "expo", "logo", "logs", "secs", "sect", "sink", "tank"])

type Pieces = tuple[str, ...]


@dataclass
class _Word:
    """How a word is used, over all its places."""

    token: Token
    called: bool = False  # an operand follows it, so it may end in a function
    raised: bool = False  # to a power that is no plain number, so it may end in e
    between_powers: bool = False  # as ay is in x^ay^b
    coefficient: str = ""  # the number or π that touches it in front


@dataclass
class Products:
    pieces: dict[str, Pieces] = field(default_factory=dict)
    whole: set[str] = field(default_factory=set)  # those that stay one factor after / and ^
    notes: list[str] = field(default_factory=list)
    doubts: dict[str, Misread] = field(default_factory=dict)

    def split(self, line: Line) -> Line:
        done: Line = []
        for place, token in enumerate(line):
            if token.kind != "name" or token.text not in self.pieces:
                done.append(token)
                continue
            parts = list(_tokens(token, self.pieces[token.text]))
            before = at(line, place - 1 - (at(line, place - 1).kind in ("+", "-")))
            bound = before.kind in ("/", "^") and at(line, place + 1).kind != "^"
            if token.text in self.whole and bound:
                parts = [token.retyped("open", "("), *parts, token.retyped("close", ")")]
            done += parts
        return done


def _tokens(word: Token, pieces: Pieces) -> Iterator[Token]:
    start, gap = word.start, word.gap
    for piece in pieces:
        yield Token("number" if piece.isdigit() else "name", piece, start, start + len(piece), gap)
        start, gap = start + len(piece), ""


@dataclass
class Reader:
    """Decides for the words of one text."""

    lines: list[Line]
    whole: frozenset[str]  # the names that are declared or defined, and so never split
    present: frozenset[str]  # the names that stand somewhere as whole words
    expected: frozenset[str]  # the names that the formula has to hold
    nearby: frozenset[str] = frozenset()  # columns that it might have been meant to hold
    latex: bool = False

    def products(self) -> Products:
        self._found, self._words = Products(), self._candidates()
        self._known = {*self.present, *self.whole}
        for word in self._words:
            self._read_if_certain(word)
        # A formula that runs some letters together runs others together too.
        self._shown = bool(self._found.pieces)
        self._absent = self.expected - self.present - {*sum(self._found.pieces.values(), ())}
        rest = [w for w in self._words if w not in self._found.pieces | self._found.doubts]
        self._endings = Counter(word[1] for word in rest if len(word) == 2)
        for word in rest:
            self._read_by_context(word)
        self._refuse_inverse_beside_coefficient()
        return self._found

    def possible_pieces(self) -> list[str]:
        """The names that words would be split into, if those were columns."""
        ways = (way for word in self._words for way in self._short_splits(word))
        return [piece for way in ways for piece in way if is_letter(piece) and piece != "e"]

    def _short_splits(self, word: str) -> list[Pieces]:
        ways = [way for way in self._splits(word) if len(way) <= 3 + _has_function(way)]
        return sorted(ways, key=len)

    def _candidates(self) -> dict[str, _Word]:
        tokens = [token for line in self.lines for token in line]
        self._starred = any(token.text in ("*", ".*") for token in tokens)
        spaced = not self.latex and any(
            a.kind in WORDS
            and b.kind in WORDS
            and b.gap
            and not any(map(_holds_function, (a.text, b.text)))
            for line in self.lines
            for a, b in pairwise(line)
        )
        self._textbook = not (self._starred or spaced)
        words: dict[str, _Word] = {}
        for line in self.lines:
            for place, token in enumerate(line):
                if token.kind == "name" and self._may_be_product(token.text):
                    word = words.setdefault(token.text, _Word(token))
                    before, after = at(line, place - 1), at(line, place + 1)
                    is_power = after.kind in ("^", "superscript")
                    word.called |= after.kind in STARTS or is_power
                    word.raised |= is_power and not _is_number(line[place + 2 : place + 6])
                    word.between_powers |= is_power and before.kind == "^"
                    is_exponent = at(line, place - 2).kind == "^"
                    if before.end == token.start and before.kind in ("number", "constant"):
                        word.coefficient = word.coefficient or before.text * (not is_exponent)
        return {text: words[text] for text in sorted(words, key=len)}

    def _may_be_product(self, word: str) -> bool:
        return not (
            len(word) > _LONGEST
            or is_letter(word)
            or word in self.whole
            or word in _GREEK_NAMES
            or (function_named(word) and word[:1] + word[1:].lower() not in _COEFFICIENT_A)
            or word.startswith(("Δ", "δ"))
            or word.endswith(("min", "max"))
        )

    def _read_if_certain(self, word: str) -> None:
        """All pieces are known, or all but a coefficient in front of a function."""
        if word in _ENGLISH:
            return None
        ways = [way for way in self._splits(word) if self._is_certain(way)]
        if not self._textbook:
            plain = [way for way in ways if not _has_function(way)]
            if doubtful := [way for way in plain if len(way) == 2 and all(map(_is_short, way))]:
                self._doubt(word, doubtful[0])
            ways = [way for way in ways if way not in plain]
            if ways and not all(map(self._is_settled, ways[0])):
                return self._doubt(word, ways[0])
        if ways[1:]:
            message = f"{word} could be {_shown(ways[0])} or {_shown(ways[1])}. Write one."
            self._found.doubts[word] = Misread(message, self._words[word].token)
        elif ways:
            self._read(word, ways[0])
        return None

    def _is_certain(self, way: Pieces) -> bool:
        unknown = [k for k, piece in enumerate(way) if not self._is_known(way, k)]
        if unknown != [0]:
            return not unknown
        is_slip = way[0] == way[1][0]  # ssin(x)
        return self._textbook and not is_slip and (way[1] in ELEMENTARY or way[1:] == ("e",))

    def _is_known(self, way: Pieces, place: int) -> bool:
        piece, before = way[place], way[place - 1] if place else ""
        if self._is_settled(piece):
            return True
        if before.removesuffix("h") in TRIGONOMETRIC and piece in ("t", *GREEK, *_GREEK_NAMES):
            return True
        free = self._textbook or _has_function(way)
        return free and _COORDINATE.fullmatch(piece) is not None

    def _is_settled(self, piece: str) -> bool:
        return piece in self._known or piece in (*ELEMENTARY, "pi", "e") or piece.isdigit()

    def _splits(self, word: str) -> list[Pieces]:
        """The ways to cut a word into single letters, known names, functions and constants."""
        use = self._words[word]

        def cuts(done: Pieces, rest: str) -> Iterator[Pieces]:
            if not rest:
                yield done
            for end in range(len(rest), 0, -1):
                piece, after = rest[:end], rest[end:]
                if piece != word and self._may_follow(done, piece, after, use):
                    yield from cuts((*done, piece), after)

        return list(islice(cuts((), word), 64))

    def _may_follow(self, done: Pieces, piece: str, after: str, use: _Word) -> bool:
        if piece in ELEMENTARY:
            return bool(after) or use.called
        last = max((k for k, earlier in enumerate(done) if earlier in ELEMENTARY), default=-1)
        if piece in done[last + 1 :] or after[:1].isdigit():
            return False
        if piece.isdigit():  # sin2x and ln2, but cos1 is a name
            follows = bool(done) and last == len(done) - 1
            return follows and (bool(after) or done[-1] in ("ln", "sqrt"))
        if piece == "e" and piece not in self._known:
            return not after and use.raised
        if piece in self._known:
            return piece not in self._found.pieces
        is_argument = bool(done) and last == len(done) - 1
        return (
            (len(piece) == 1 and piece.isalpha())
            or piece == "pi"
            or (piece in _GREEK_NAMES and is_argument)
            or _COORDINATE.fullmatch(piece) is not None
        )

    def _read_by_context(self, word: str) -> None:
        """A word with a piece that stands nowhere else."""
        use = self._words[word]
        if not (ways := self._short_splits(word)):
            return
        way = ways[0]
        if word in _ENGLISH:
            beside_another = any(map(_has_function, self._found.pieces.values()))
            if way[-1] in self._absent or (beside_another and way[-1] in {*self._known, "t"}):
                self._read(word, way)
        elif self._absent.intersection(way):
            self._read(word, way)
            if not _has_function(way):
                self._found.whole.add(word)
        elif (self.latex and not self._starred and len(word) <= 3) or (
            self._textbook and (use.between_powers or (use.coefficient and way[0] == "pi"))
        ):
            self._read(word, way)
        elif len(word) == 2 and not self._starred:
            self._read_pair(word, use)

    def _read_pair(self, word: str, use: _Word) -> None:
        has_known = not self._known.isdisjoint(word)
        ends_in_coordinate = word[1] in "xyzt" and word[0] != "d"
        alike = word[1] in self._known or word[1] in self.nearby or self._endings[word[1]] > 1
        if self._textbook and (
            use.coefficient == "π"
            or (has_known and use.coefficient)
            or (self._shown and (has_known or ends_in_coordinate))
        ):
            self._read(word, tuple(word))
        elif self._textbook and (self._shown or use.coefficient or (ends_in_coordinate and alike)):
            self._doubt(word, tuple(word))
        elif has_known or ends_in_coordinate:
            self._found.notes.append(f"{word} is read as one name, and not as {'*'.join(word)}.")

    def _refuse_inverse_beside_coefficient(self) -> None:
        """In acos(x) + bsin(x), the a is hardly an arc."""
        if any(way[1] in TRIGONOMETRIC for way in self._found.pieces.values()):
            for token in (token for line in self.lines for token in line):
                if token.kind == "name" and token.text in ("asin", "acos", "atan"):
                    name = token.text[1:]
                    message = f"This could be a*{name}(...) or arc{name}(...). Write one."
                    self._found.doubts[token.text] = Misread(message, token)

    def _read(self, word: str, way: Pieces) -> None:
        self._found.pieces[word] = way
        self._found.notes.append(f"{word} is read as {_shown(way)}.")

    def _doubt(self, word: str, way: Pieces) -> None:
        self._found.doubts[word] = Misread(
            f"{word} could be {_shown(way)} or a name of its own. "
            f"Write {_shown(way)}, or `{word}` in backticks, or give {word} a start.",
            self._words[word].token,
        )


_COEFFICIENT_A = ("Asin", "Acos", "Atan")  # an amplitude, where ASIN and ArcSin are inverses


def _has_function(way: Pieces) -> bool:
    return any(piece in ELEMENTARY for piece in way) or way[-1] == "e"


def _holds_function(word: str) -> bool:
    """At its start or after one letter, as sin, sinx and xsin do."""
    return bool(function_named(word)) or any(word.startswith((*ELEMENTARY,), k) for k in (0, 1))


def _is_short(piece: str) -> bool:
    return is_letter(piece) or piece == "pi"


def _is_number(exponent: Line) -> bool:
    """Whether what follows a ^ begins with a plain number: 2, -2, (2) or (1/2)."""
    for token, after in pairwise([*exponent, *exponent[-1:]]):
        if token.kind not in ("open", "-", "+"):
            return token.kind == "number" and (token is after or after.kind not in STARTS)
    return False


def _shown(way: Pieces) -> str:
    """`x*ln(x)` for x, ln, x."""
    factors: list[str] = []
    for place, piece in reversed(list(enumerate(way))):
        if piece not in ELEMENTARY:
            factors.insert(0, piece)
            continue
        count = next((k for k, later in enumerate(way[place + 1 :]) if later in ELEMENTARY), None)
        count = len(way) - place - 1 if count is None else count or 1
        factors[:count] = [f"{piece}({'*'.join(factors[:count]) or '...'})"]
    return "*".join(factors)
