"""Find the derivatives among the tokens, however they are spelt, and make each one token.

A formula has derivatives only if one stands on the left of a line. Otherwise dx/dt is a quotient.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ..symbolic.printing import to_text
from ..symbolic.tree import Slope
from .tokens import WORDS, Line, Misread, Token, at, outermost, stray

_HIGHEST = 9  # order

# These match a line's tokens, each followed by a space.
_WORD = r"(?:`[^` ]+`|[^\W\d]\w*)"
_POWER = r"(?:\^ |superscript )(?:[({] \d [)}] |\d )"
_D = rf"(?:d|`d`)(?P<up>\d? ?(?:{_POWER})?)"
_STATE = rf"(?P<state>{_WORD} |\( {_WORD} \) |\[ {_WORD} \] )"
_BELOW = rf"/ (?P<b>\( )?(?:d ?|`d` )(?P<time>{_WORD} |\( {_WORD} \) )(?P<down>{_POWER})?(?(b)\) )"
_SPELLINGS = [  # compiled on first use
    rf"(?<![^ ]){pattern}"
    for pattern in (
        rf"(?P<a>\( )?{_D}{_STATE}(?:\( {_WORD} \) )?(?(a)\) ){_BELOW}",
        rf"(?P<o>[({{] )?(?P<a>\( )?{_D}(?(a)\) ){_BELOW}(?(o)[)}}] ){_STATE}",
        rf"{_STATE}(?P<primes>(?:['′″] )+)",
    )
]


class _Rate(NamedTuple):
    begin: int
    end: int
    state: str
    time: str  # empty after a prime
    order: int  # 0 if the two halves disagree


@dataclass(frozen=True)
class Rates:
    """The names that a formula's derivatives bring."""

    time: str = ""
    nodes: dict[str, Expr] = field(default_factory=dict)  # the states and derivatives, by token
    words: frozenset[str] = frozenset()  # if these are columns, there is no derivative after all
    notes: tuple[str, ...] = ()


def derivative(state: Expr, time: Expr, order: int) -> Expr:
    return Slope("d", state, *[time] * order) if order else state


def name_of(node: Expr) -> str:
    """That of a state's or a derivative's token, and of its column."""
    return node.name if node.is_Symbol else to_text(node).replace("`", "")


def with_rates(lines: list[Line], declared: Collection[str]) -> tuple[list[Line], Rates]:
    found = [[*_rates_in(line)] if _may_hold_rate(line) else [] for line in lines]
    lefts = [
        (line, rate)
        for line, rates in zip(lines, found, strict=True)
        for rate in rates
        if rate.end <= _equals(line)
    ]
    is_begun = any(_initial_time(line) == ["0"] for line in lines)
    known = {*declared, *(line[0].text for line in lines if _equals(line) == 1)}
    doubtful = {rate: _as_quotient(line, rate) for line, rate in lefts if not is_begun}
    quotients = [rate for rate, words in doubtful.items() if words and words <= known]
    lefts = [(line, rate) for line, rate in lefts if rate not in quotients]
    states = {rate.state for _, rate in lefts}
    time = _time(lefts) if lefts else ""
    if lefts or lines[1:]:
        _refuse_lone_initial_values(lines, states, time)
    nodes: dict[str, Expr] = {state: sp.Symbol(state) for state in states}
    if lefts:
        lines = [_joined(*pair, time, nodes) for pair in zip(lines, found, strict=True)]
    primed = [r.state for _, r in lefts if not r.time]
    notes = [f"{state}' is read as d{state}/d{time}." for state in primed[:1]]
    notes += [
        f"d{r.state}/d{r.time} is read as a quotient. For a derivative, give {r.state}(0) a value."
        for r in quotients
        if any(token.text == r.state for line in lines for token in line)
    ]
    words = frozenset().union(*(doubtful.get(rate, ()) for _, rate in lefts))
    return lines, Rates(time, nodes, words, tuple(notes))


def refuse_primes(lines: list[Line]) -> None:
    for token in (token for line in lines for token in line if token.kind == "prime"):
        raise stray(token)


def _equals(line: Line) -> int:
    """Where its left side ends, or 0."""
    return next((k for k, token in outermost(line) if token[:2] == ("relation", "=")), 0)


def _may_hold_rate(line: Line) -> bool:
    kinds = {token.kind for token in line}
    return "prime" in kinds or ("/" in kinds and any(token.text[:1] == "d" for token in line))


def _rates_in(line: Line) -> Iterator[_Rate]:
    text, reached = "".join(_spelt(token) + " " for token in line), 0
    matches = [match for pattern in _SPELLINGS for match in re.finditer(pattern, text)]
    begin = 0
    for match in sorted(matches, key=re.Match.start):
        if match.start() < reached:
            continue
        begin += text.count(" ", reached, match.start())
        end, reached = begin + match[0].count(" "), match.end()
        yield _Rate(begin, end, _word(match["state"]), *_time_and_order(match))
        begin = end


def _spelt(token: Token) -> str:
    if token.kind == "quoted":
        return f"`{token.text.replace(' ', '\0')}`"
    return token.kind if token.kind in ("superscript", "^", "/") else token.text.replace(" ", "")


def _word(matched: str) -> str:
    return matched.strip("()[] ").strip("`").replace("\0", " ")


def _time_and_order(match: re.Match[str]) -> tuple[str, int]:
    if primes := match.groupdict().get("primes"):
        return "", primes.count(" ") + primes.count("″")
    up, down = (re.sub(r"\D", "", match[part] or "") for part in ("up", "down"))
    time = _word(match["time"])
    if up and not down and time[1:].endswith(up):  # dt2
        time, down = time.removesuffix(up), up
    return time, int(up or 1) * (up == down)


def _as_quotient(line: Line, rate: _Rate) -> set[str]:
    """The two names that it would divide, if it can be read so."""
    words = [token.text for token in line[rate.begin : rate.end] if token.kind in WORDS]
    return {*words} if rate.time and len(words) == 2 else set()


def _time(lefts: list[tuple[Line, _Rate]]) -> str:
    """After a prime it is t, unless the equation names another, as y'(x) does."""
    if named := [rate.time for _, rate in lefts if rate.time]:
        return named[0]
    line, rate = max(lefts, key=lambda pair: pair[1].order)
    opening, word, closing = (at(line, rate.end + k) for k in range(3))
    is_named = (opening.text, closing.text) == ("(", ")") and word.kind in WORDS
    return word.text if is_named else "t"


def _initial_time(line: Line) -> list[str]:
    """The 0 of `A(0) = ...`."""
    end = _equals(line)
    is_value = end == 4 and line[0].kind in WORDS and (line[1].text, line[3].text) == ("(", ")")
    return [line[2].text] if is_value else []


def _refuse_lone_initial_values(lines: list[Line], states: set[str], time: str) -> None:
    starts = [["0"], *(_initial_time(line) for line in lines if line[0].text in states)]
    for line in lines:
        name, start = line[0].text, _initial_time(line)
        is_start = start in starts or (states and at(line, 2).kind == "number")
        if start and start != [time] and is_start and name not in states:
            raise Misread(
                f"{name} has an initial value and no equation. "
                f"Add a line d{name}/d{time or 't'} = ...",
                line[0],
            )


def _joined(line: Line, rates: list[_Rate], time: str, nodes: dict[str, Expr]) -> Line:
    """With a token for each derivative, which is added to the nodes."""
    line = [*line]
    for begin, end, state, own, order in reversed(rates):
        token, is_state = line[begin], state in nodes
        if not is_state and own not in (time, ""):
            continue
        if own not in (time, ""):
            message = f"The derivatives are for both {time} and {own}. Take them all for one."
            raise Misread(message, token)
        if not is_state:
            message = f"{state} has no equation. Add a line d{state}/d{time} = ..."
            raise Misread(message, token)
        if not 0 < order <= _HIGHEST:
            raise Misread(
                f"Write d2{state}/d{time}2 for a second derivative, "
                f"or (d{state}/d{time})^2 for a square.",
                token,
            )
        node = derivative(sp.Symbol(state), sp.Symbol(time), order)
        nodes[name_of(node)] = node
        around = [at(line, k).kind for k in (begin - 1, end, end + 1)]
        if around == ["open", "close", "open"] and line[begin - 1].text in "({":
            is_argument = at(line, begin - 2).kind in (*WORDS, "library")
            begin, end = (begin, end) if is_argument else (begin - 1, end + 1)  # (dx/dt)(0)
        line[begin:end] = [token.retyped("quoted", name_of(node))._replace(end=line[end - 1].end)]
    for k in reversed(range(len(line) - 2)):  # [A] is the concentration of A
        if (at(line, k).text, at(line, k + 2).text) == ("[", "]") and line[k + 1].text in nodes:
            line[k : k + 3] = [line[k + 1].retyped("quoted")]
    return line
