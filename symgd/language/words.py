"""Which words are letters run together, as in 4xy, xe^(-x) and xlnx."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from .integrating import INFINITE
from .letters import GREEK
from .pieces import (
    GREEK_NAMES,
    Pieces,
    Use,
    has_function,
    is_coordinate,
    is_function,
    is_number,
    shown,
    splits,
)
from .spellings import ELEMENTARY, TRIGONOMETRIC, function_named, is_letter
from .tokens import WORDS, Line, Misread, Token, at

_LONGEST = 16  # letters of a word that may be a product
# They spell a function of a letter, but are far more often meant as they stand.
_ENGLISH = frozenset(["cost", "costs", "expo", "logo", "logs", "secs", "sect", "sink", "tank"])
_AMPLITUDES = ("Asin", "Acos", "Atan")  # ASIN and ArcSin are inverses
_ANGLES = frozenset(["t", *GREEK, *GREEK_NAMES])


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
        yield Token("number" if is_number(piece) else "name", piece, start, start + len(piece), gap)
        start, gap = start + len(piece), ""


@dataclass
class Reader:
    """Decides for the words of one text."""

    lines: list[Line]
    targets: list[
        frozenset[str]
    ]  # what each line defines or measures, which is in none of its words
    whole: frozenset[str]  # the names that are declared or defined, and so never split
    present: frozenset[str]  # the names that stand somewhere as whole words
    expected: frozenset[str]  # the names that the formula has to hold
    headers: frozenset[str] = frozenset()  # of the data, whether they were read or not
    latex: bool = False

    def products(self) -> Products:
        self._found, self._uses = Products(), self._candidates()
        self._known = {*self.present, *self.whole}
        self._names = self._known | self.headers  # what a piece may be
        self._starred = any(token.text in ("*", ".*") for line in self.lines for token in line)
        self._textbook = not (self._starred or self._is_spaced())
        for word in self._uses:
            self._read_if_certain(word)
        pieces = {piece for way in self._found.pieces.values() for piece in way}
        # A formula that runs some letters together runs others together too.
        self._runs_together, self._absent = bool(pieces), self.expected - self.present - pieces
        settled = {*self._found.pieces, *self._found.doubts}
        rest = {word: ways[0] for word in self._uses if (ways := self._short_splits(word))}
        self._endings = Counter(w[1][0] for w in rest.values() if len(w) == 2 and w[0] != "d")
        for word, way in rest.items():
            if word not in settled:
                self._read_by_context(word, way)
        self._refuse_doubtful_inverses()
        return self._found

    def possible_pieces(self) -> list[str]:
        """The names that words would be split into, if those were columns."""
        ways = (way for word in self._uses for way in self._short_splits(word))
        return [piece for way in ways for piece in way if is_letter(piece) and piece != "e"]

    def _candidates(self) -> dict[str, Use]:
        uses: dict[str, Use] = {}
        for line, targets in zip(self.lines, self.targets, strict=True):
            for place, token in enumerate(line):
                if token.kind == "name" and self._may_be_product(token.text):
                    use = uses.setdefault(token.text, Use(token))
                    use.add(line, place)
                    use.targets |= targets
        return {word: uses[word] for word in sorted(uses, key=len)}

    def _may_be_product(self, word: str) -> bool:
        return not (
            len(word) > _LONGEST
            or is_letter(word)
            or word in self.whole
            or word in GREEK_NAMES
            or word in INFINITE
            or (function_named(word) and word not in _AMPLITUDES)
            or word.startswith(("Δ", "δ"))
            or word.endswith(("min", "max"))
        )

    def _is_spaced(self) -> bool:
        """Whether it parts its factors with spaces, as in `Vmax S`."""
        return not self.latex and any(
            b.gap and all(t.kind in WORDS and not _holds_function(t.text) for t in (a, b))
            for line in self.lines
            for a, b in pairwise(line)
        )

    def _splits(self, word: str) -> list[Pieces]:
        return splits(word, self._uses[word], self._names)

    def _short_splits(self, word: str) -> list[Pieces]:
        return [way for way in self._splits(word) if len(way) <= 3 + has_function(way)]

    def _read_if_certain(self, word: str) -> None:
        ways = [way for way in self._splits(word) if self._is_certain(way)]
        if not ways or word in _ENGLISH:
            return
        way = ways[0]
        if not self._textbook and not has_function(way):
            if len(way) == 2 and all(is_letter(piece) or piece == "pi" for piece in way):
                self._doubt(word, way)
        elif self._is_subscripted(word, way) or not (
            self._textbook or all(map(self._is_plain_argument, way))
        ):
            self._doubt(word, way)
        elif ways[1:]:
            message = f"{word} could be {shown(way)} or {shown(ways[1])}. Write one."
            self._found.doubts[word] = Misread(message, self._uses[word].token)
        else:
            self._read(word, way)

    def _is_certain(self, way: Pieces) -> bool:
        """All pieces are known, or all but a coefficient in front of a function."""
        unknown = [k for k in range(len(way)) if not self._is_known(way, k)]
        if not unknown or not self._textbook:
            return not unknown
        is_entropy = len(way) == 3 and way[0] == way[2]  # plogp
        is_slip = way[0] == way[1][0]  # ssin(x)
        applies = is_function(way[1]) or way[1:] == ("e",)
        return applies and is_letter(way[0]) and not is_slip and (unknown == [0] or is_entropy)

    def _is_known(self, way: Pieces, place: int) -> bool:
        piece = way[place]
        if piece in self._known or _is_no_variable(piece):
            return True
        applied = [other for other in way[:place] if not is_number(other)][-1:]
        if piece in _ANGLES and "".join(applied).removesuffix("h") in TRIGONOMETRIC:
            return True
        return is_coordinate(piece) and (self._textbook or has_function(way))

    def _is_plain_argument(self, piece: str) -> bool:
        """Even beside a *, sinx is no name if x stands there too. logK may well be one."""
        is_variable = is_coordinate(piece) or piece in (*_ANGLES, *self.headers)
        return _is_no_variable(piece) or (is_variable and piece in self._known)

    def _is_subscripted(self, word: str, way: Pieces) -> bool:
        """As the xc of x - xc. In a product, the constant would come first."""
        use, last = self._uses[word], way[-1]
        if len(way) > 2 or use.coefficient or has_function(way):
            return False
        is_variable = is_coordinate(last) or last in self.headers
        is_alone = is_coordinate(way[0]) and way[0] not in self._known
        return not is_variable and (use.beside_own_letter or way[0] in self.headers or is_alone)

    def _read_by_context(self, word: str, way: Pieces) -> None:
        """A word with a piece that stands nowhere else."""
        use = self._uses[word]
        if word in _ENGLISH:
            beside_another = any(map(has_function, self._found.pieces.values()))
            if way[-1] in self._absent or (beside_another and way[-1] in (*self._known, "t")):
                self._read(word, way)
            elif way[-1] in self._known and not self._starred:
                self._keep(word, way)
        elif self._absent.intersection(way):
            self._read(word, way, whole=not has_function(way))
        elif (self.latex and not self._starred and len(word) <= 3) or (
            self._textbook
            and (use.between_powers or (way[0] == "pi" and (use.coefficient or use.called)))
        ):
            self._read(word, way)
        elif len(way) == 2 and not has_function(way):
            self._read_pair(word, way, use)

    def _read_pair(self, word: str, way: Pieces, use: Use) -> None:
        first, last = way
        is_differential = first == "d" and not use.coefficient
        is_column = last in self.headers
        is_variable = is_column or is_coordinate(last) or last == "t"
        has_known = not self._known.isdisjoint(way)
        if is_differential or (self._starred and not (is_column and last in self._known)):
            return
        if not is_letter(first) and not is_column:
            return
        if self._starred or self._is_subscripted(word, way):
            self._keep(word, way)
        elif is_column and last not in self._known:
            self._doubt(word, way)
        elif self._textbook and (
            use.coefficient == "π"
            or (use.coefficient and has_known)
            or (first[1:].isdigit() and last[1:].isdigit())  # w1x1
            or (self._runs_together and is_letter(first) and is_variable)
        ):
            self._read(word, way)
        elif self._textbook and (
            use.coefficient
            or (word.islower() and (self._runs_together or use.grows))
            or (is_variable and (last in self._known or self._endings[last[0]] > 1))
        ):
            self._doubt(word, way)
        elif has_known or is_variable:
            self._keep(word, way)

    def _refuse_doubtful_inverses(self) -> None:
        """In acos(x) + bsin(x), and in asin(bx) + c, the a is hardly an arc."""
        letters = {*self.present, *(piece for way in self._found.pieces.values() for piece in way)}
        if not (self._textbook and self._found.pieces and "b" in letters and "a" not in letters):
            return
        for token in (token for line in self.lines for token in line):
            if token.kind == "name" and token.text in ("asin", "acos", "atan"):
                name = token.text[1:]
                message = f"This could be a*{name}(...) or arc{name}(...). Write one."
                self._found.doubts[token.text] = Misread(message, token)

    def _read(self, word: str, way: Pieces, whole: bool = False) -> None:
        is_unread = not (self.headers - self._known - {"e", "pi"}).isdisjoint(way)
        if is_unread or (self._uses[word].divides and not whole and not has_function(way)):
            self._doubt(word, way)
            return
        self._found.pieces[word] = way
        self._found.whole |= {word} if whole else set()
        self._found.notes.append(f"{word} is read as {shown(way)}.")
        self._names.discard(word)

    def _keep(self, word: str, way: Pieces) -> None:
        self._found.notes.append(f"{word} is read as one name, and not as {shown(way)}.")

    def _doubt(self, word: str, way: Pieces) -> None:
        use = self._uses[word]
        product = f"({shown(way)})" if use.divides else shown(way)
        self._found.doubts[word] = Misread(
            f"{word} could be {shown(way)} or a name of its own. "
            f"Write {product}, or `{word}` in backticks, or give {word} a start.",
            use.token,
        )


def _is_no_variable(piece: str) -> bool:
    return is_function(piece) or is_number(piece) or piece in ("pi", "e")


def _holds_function(word: str) -> bool:
    """At its start or after one letter, as sin, sinx and xsin do."""
    return bool(function_named(word)) or any(word.startswith((*ELEMENTARY,), k) for k in (0, 1))
