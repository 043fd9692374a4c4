"""Text to lines of tokens, whose brackets match."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from ..symbolic import limits
from ..symbolic.printing import NAME, SUPERSCRIPTS, VULGAR_FRACTIONS


class Token(NamedTuple):
    kind: str  # an operator in its ASCII form, or a word such as "name", "number" or "open"
    text: str
    start: int
    end: int
    gap: str = ""  # the white space in front of it

    def retyped(self, kind: str, text: str | None = None) -> Token:
        return self._replace(kind=kind, text=self.text if text is None else text)


type Line = list[Token]
THIN_SPACE = "\u2009"
END = Token("end", "", -1, -1)


class Misread(Exception):
    """A message about one place in the text."""

    def __init__(self, message: str, token: Token) -> None:
        self.message, self.position = message, token.start


_MODULES = "np|numpy|jnp|math|cmath|Math|torch|sp|sympy|scipy|special|linalg|tf|nn|F"
_NAMES = rf"\s*{NAME}(?:\s*,\s*{NAME})*\s*"
_PATTERNS = {
    "space": r"[^\S\r\n]+|[\u200b\u2061\u2062\ufeff]|#[^\r\n]*|(?:\\|\.\.\.)[ \t]*\r?\n",
    "newline": r"[\r\n]",
    "unit": r"1(?:\.0*)?(?:j(?![\d_\[])|[iJ](?![\w\[]))",
    "number": r"(?:[0-9]+(?:\.(?![./^]|\*(?!\*))[0-9]*)?|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?",
    "lambda": rf"lambda\s{_NAMES}:(?!=)|@\({_NAMES}\)",
    "for": r"for(?:\s*(?:all|each|every))?(?=\s+[\w`∀])|∀",
    "library": rf"(?:(?:{_MODULES})\.)+{NAME}",
    "name": rf"{NAME}|∞(?=\s*(?:[,)]|\.\.))",
    "quoted": r"`[^`\n]+`",
    "constant": "[πℯ]",
    "fraction": f"(?<![0-9])[{VULGAR_FRACTIONS}]",
    "superscript": f"[⁺⁻]*[{SUPERSCRIPTS}][⁺⁻{SUPERSCRIPTS}]*",
    "relation": r"[<>=!~:]=|<>|[<>=≤≥≠⩽⩾~∼]",
    "^": r"\.?\^|\*\*",
    "*": r"\.?\*|[×·⋅∙∗]",
    "/": r"\.?/|[÷∕]",
    "-": "[-−–—]",
    "..": r"(?:,\s*)?(?:\.\.\.(?![ \t]*\r?\n)|[…⋯])(?:\s*,)?|\.\.|:",
    "sign": "[+,;!°∈]",
    "√": "[√∛]",
    "open": r"[(\[{⌊⌈⟨]",
    "close": r"[)\]}⌋⌉⟩]",
    "bar": "[|‖]",
    "prime": r"(?<=[\w`'′″\s])['′″]",
    "stray": ".",
}
_KINDS = list(_PATTERNS)
_TOKEN = re.compile("|".join(f"({pattern})" for pattern in _PATTERNS.values()))
_RELATIONS = {"∼": "~", "==": "=", ":=": "=", "≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">="}
_RELATIONS |= dict.fromkeys(["≠", "~=", "<>"], "!=")
_PAIRS = ("()", "[]", "{}", "||", "‖‖", "⌊⌋", "⌈⌉", "⟨⟩")
_TRANSPOSE = "There are no transposes and no @. Write products as dot(w, x) and dot(A, x)."
STEP = "A range counts up in steps of 1. For other steps, write x[2*i] for i = 1..m."
_STRAYS = {
    "`": "This backtick is not closed. Quote a name as `Time (s)`.",
    ".": "A point belongs in a number. Quote a name that holds one in backticks.",
    "%": "% is no operator. Write mod(a, b) for a remainder, and 5/100 for 5%.",
    "&": "& is no operator. Write 0 < x < 1, or one where(...) inside another.",
    "$": "$ is no part of a formula. Begin one from Excel with =, and put LaTeX between two $.",
    "∫": "Write an integral as integral(exp(-u^2), u = 0..x).",
    "∞": "∞ can only be a limit of an integral.",
    "∑": "Write a sum as sum(x[i]^2, i = 1..10).",
    **dict.fromkeys("¼½¾⅓⅔", "A mixed number could be a sum or a product. Write + or *."),
    **dict.fromkeys("ᵀ@", _TRANSPOSE),
}

POWERS = ("^", "superscript")
WORDS = ("name", "quoted")
STARTS = (*WORDS, "number", "library", "distribution", "constant", "√", "open")  # of an operand
ENDS = (*WORDS, "number", "library", "constant", "!", "°", "close", "prime")
_OPERATORS = ("+", "-", "*", "/", "^", "relation", ",", "..", "for")


def scan(text: str) -> Iterator[Token]:
    gap = ""
    for match in _TOKEN.finditer(text):
        token = Token(_KINDS[(match.lastindex or 1) - 1], match[0], *match.span(), gap)
        gap = token.text if token.kind == "space" else ""
        match token.kind:
            case "space":
                pass
            case "sign":
                yield token.retyped(token.text)
            case "unit":
                yield token.retyped("constant")
            case "quoted":
                yield token.retyped("quoted", token.text[1:-1])
            case "relation":
                yield token.retyped("relation", _RELATIONS.get(token.text, token.text))
            case "superscript" | "fraction":
                plain = unicodedata.normalize("NFKC", token.text).replace("⁄", "/")
                yield from [token] if token.kind == "superscript" else []
                yield from (token.retyped(part.kind, part.text) for part in scan(f"({plain})"))
            case "stray":
                raise stray(token)
            case _:
                yield token


def stray(token: Token) -> Misread:
    unknown = f"{token.text!r} is not part of a formula."
    quote = f"{unknown} If it belongs to a name, put that name in backticks."
    return Misread(_STRAYS.get(token.text, quote), token)


def lines_of(text: str) -> list[Line]:
    """A line goes on while a bracket is open, or an operator stands beside the break."""
    lines: list[Line] = [[]]
    opened: list[Token] = []
    before, broken = END, False
    signed_breaks: list[tuple[Line, int]] = []
    for token in scan(text):
        if token.kind == "newline":
            broken = True
            continue
        if token.kind == "bar":
            closes = before.kind in ENDS and opened and opened[-1].text == token.text
            token = token.retyped("close" if closes else "open")
        if token.kind == ";":
            if not opened:
                lines.append([])
                before = END
                continue
            token = token.retyped(",")  # as in f(x; a, b)
        if token.text in ("for", "forall") and token.kind == "name" and before.kind in ENDS:
            token = token.retyped("for") if token.gap else token
        if token.kind == "..":
            _drop_counted(lines[-1])
        if broken and before.kind in ENDS:
            if opened and token.kind in STARTS:
                raise Misread("An operator is missing between these lines. Write + or *.", token)
            if not opened and token.kind not in _OPERATORS:
                lines.append([])
            elif not opened and token.kind in ("+", "-"):
                signed_breaks.append((lines[-1], len(lines[-1])))
        _match_brackets(token, opened)
        lines[-1].append(token)
        before, broken = token, False
    if opened:
        raise Misread(f"This '{opened[-1].text}' is never closed. Check the brackets.", opened[-1])
    _refuse_joined_comparisons(signed_breaks)
    return [line for line in lines if line]


def _drop_counted(line: Line) -> None:
    """The 2 of `i = 1, 2, ..., n`."""
    while len(line) > 3 and line[-2].kind == ",":
        first, second = line[-3].text, line[-1].text
        is_number = re.fullmatch(r"[0-9]{1,15},[0-9]{1,15}", f"{first},{second}")
        if not (is_number and line[-4].kind in ("relation", "open", ",")):
            return
        if int(second) != int(first) + 1:
            raise Misread(STEP, line[-1])
        del line[-2:]


def _match_brackets(token: Token, opened: list[Token]) -> None:
    if token.kind == "open":
        opened.append(token)
        if len(opened) > limits.DEPTH:
            raise Misread(f"Brackets nest more than {limits.DEPTH} deep. Flatten them.", token)
    if token.kind == "close" and (not opened or opened.pop().text + token.text not in _PAIRS):
        raise Misread(f"This '{token.text}' has no partner. Check the brackets.", token)


def _refuse_joined_comparisons(breaks: list[tuple[Line, int]]) -> None:
    """`x <= 3` above `-x + y <= 2` would otherwise be read as one chain."""
    relations: dict[int, list[int]] = {}
    for line, place in breaks:
        if id(line) not in relations:
            before_ranges = takewhile(lambda pair: pair[1].kind != "for", outermost(line))
            relations[id(line)] = [k for k, t in before_ranges if t.kind == "relation"]
        found = relations[id(line)]
        if found and found[0] < place < found[-1]:
            raise Misread(
                "This could begin a new line or continue the one above. "
                "End that one with ; or move the sign up to its end.",
                line[place],
            )


def outermost(line: Line, begin: int = 0) -> Iterator[tuple[int, Token]]:
    """The tokens outside all brackets, with their places."""
    depth = 0
    for place in range(begin, len(line)):
        token = line[place]
        depth += token.kind == "open"
        if not depth:
            yield place, token
        depth -= token.kind == "close"


def at(line: Line, place: int) -> Token:
    return line[place] if 0 <= place < len(line) else END
