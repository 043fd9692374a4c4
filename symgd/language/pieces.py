"""How a word is used, and the ways in which it can be cut into names and functions."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from .letters import GREEK
from .spellings import ELEMENTARY, log_base
from .tokens import POWERS, STARTS, Line, Token, at

GREEK_NAMES = frozenset(GREEK.values())
_LETTER = re.compile(r"[^\W\d_₀-₉](?:_?[0-9]+|[₀-₉]+)?")  # with any number after it

type Pieces = tuple[str, ...]


@dataclass
class Use:
    """What stands around a word, over all its places."""

    token: Token
    called: bool = False  # an operand or a power follows it, so it may end in a function
    exponential: bool = True  # it is always raised to a power that varies, so it may end in e
    grows: bool = False  # it is raised to x or t
    between_powers: bool = False  # as ay is in x^ay^b
    divides: bool = False
    beside_own_letter: bool = False  # as xc is in x - xc, and Tc in T/Tc
    coefficient: str = ""  # the number or π that touches it in front
    targets: frozenset[str] = frozenset()  # the names that its lines define or measure

    def add(self, line: Line, place: int) -> None:
        token, before, after = line[place], at(line, place - 1), at(line, place + 1)
        is_power = after.kind in POWERS
        self.called |= after.kind in STARTS or is_power
        self.exponential &= is_power and not _is_number(line[place + 2 : place + 6])
        self.grows |= after.kind == "^" and at(line, place + 2).text in ("x", "t")
        self.between_powers |= is_power and before.kind == "^"
        self.divides |= before.kind == "/"
        self.beside_own_letter |= any(
            at(line, place + side).kind in ("-", "/")
            and at(line, place + 2 * side).text == token.text[0]
            for side in (-1, 1)
        )
        touches = before.end == token.start and at(line, place - 2).kind != "^"
        if touches and before.kind in ("number", "constant"):
            self.coefficient = self.coefficient or before.text


def _is_number(exponent: Line) -> bool:
    """Whether what follows a ^ begins with a plain number: 2, -2, (2) or (1/2)."""
    for token, after in pairwise([*exponent, *exponent[-1:]]):
        if token.kind not in ("open", "-", "+"):
            return token.kind == "number" and (token is after or after.kind not in STARTS)
    return False


def is_function(piece: str) -> bool:
    return piece in ELEMENTARY or (log_base(piece) or "").isdigit()


def has_function(way: Pieces) -> bool:
    return any(map(is_function, way)) or way[-1] == "e"


def is_number(piece: str) -> bool:
    return piece.isascii() and piece.isdigit()


def is_coordinate(piece: str) -> bool:
    return piece[0] in "xyz" and _LETTER.fullmatch(piece) is not None


def splits(word: str, use: Use, names: Collection[str]) -> list[Pieces]:
    """The ways to cut a word into letters, these names, functions and constants, shortest first."""

    def may_follow(done: Pieces, piece: str, after: str) -> bool:
        if is_function(piece):
            return bool(after) or use.called
        last = max((k for k, earlier in enumerate(done) if is_function(earlier)), default=-1)
        is_argument = bool(done) and last == len(done) - 1
        if piece in (*done[last + 1 :], *use.targets) or after[:1].isdigit():
            return False
        if is_number(piece):  # sin2x and ln2, but cos1 is a name
            return is_argument and (bool(after) or done[-1] in ("ln", "sqrt"))
        if piece == "e":
            return not after and use.exponential
        if piece in GREEK_NAMES:
            return piece in ("pi", *names) or is_argument or not (done or piece == "delta")
        is_front = not done and piece[-1].islower() and after[:1].isupper()  # the Vmax of VmaxS
        return piece in names or is_front or _LETTER.fullmatch(piece) is not None

    def cuts(done: Pieces, rest: str) -> Iterator[Pieces]:
        if not rest:
            yield done
        for end in range(len(rest), 0, -1):
            piece, after = rest[:end], rest[end:]
            if piece != word and may_follow(done, piece, after):
                yield from cuts((*done, piece), after)

    return sorted(islice(cuts((), word), 64), key=lambda way: (len(way), not has_function(way)))


def shown(way: Pieces) -> str:
    """`x*ln(x)` for x, ln, x."""
    factors: list[str] = []
    for place, piece in reversed(list(enumerate(way))):
        if not is_function(piece):
            factors.insert(0, piece)
            continue
        later = way[place + 1 :]
        count = next((k or 1 for k, other in enumerate(later) if is_function(other)), len(later))
        factors[:count] = [f"{piece}({'*'.join(factors[:count]) or '...'})"]
    return "*".join(factors)
