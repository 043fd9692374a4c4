"""Ranges as people write them, to the one form that the grammar reads: `, i = 1..n`."""

from collections.abc import Iterator
from itertools import pairwise

from .spellings import function_named
from .tokens import END, ENDS, STEP, WORDS, Line, Misread, Token, at, outermost, scan

_FORM = "Write ranges as in x[i, j] >= 0 for i = 1..n, j = 1..m."
_CONDITION = (
    "A range takes no condition. Put it into the limits, as in for i = 1..n, j = i+1..n, "
    "or into the term, as in sum(where(to[k] = i, x[k], 0), k = 1..m)."
)
_MEMBER = "∈ belongs in a range, as in i ∈ 1..n. Write an interval as 0 <= x <= 1."


def with_ranges(line: Line) -> list[Line]:
    """A constraint that follows the ranges of another comes back as a line of its own."""
    if not any(token.kind in ("for", "..", "∈") for token in line):
        return [line]
    if line[0].kind == "for":
        raise Misread(f"for follows its constraint. {_FORM}", line[0])
    levels: list[Line] = [[]]
    for token in _unbracketed(line):
        if token.kind == "close":
            opening, *inside = levels.pop()
            done, end = _rewritten(inside, 0, is_bracketed=True)
            if end < len(inside):
                raise Misread("Write sum as sum(x[i]^2, i = 1..10).", inside[end])
            levels[-1] += [opening, *done, token]
        elif token.kind == "open":
            levels.append([token])
        else:
            levels[-1].append(token)
    lines, end = [], 0
    while end < len(levels[0]):
        done, end = _rewritten(levels[0], end, is_bracketed=False)
        lines.append(done)
    for token, after in (pair for line in lines for pair in pairwise([*line, END])):
        if token.kind == "∈" or (
            token[:2] == ("name", "in") and after.kind == "open" and after.gap
        ):
            raise Misread(_MEMBER, token)
    return lines


def indices_in(lines: list[Line]) -> set[str]:
    """The i of each `i = 1..n`. The variable of an integral is none."""
    found = set()
    for line in lines:
        callers = [""]  # the word before each bracket that is open
        for place, token in enumerate(line):
            before = at(line, place - 1).text
            if token.kind in ("open", "close"):
                callers = [*callers, before] if token.kind == "open" else callers[:-1] or [""]
            elif before in (",", "[") and _is_range(line, place):
                found |= {token.text} if function_named(callers[-1]) != "integral" else set()
    return found


def _is_equals(token: Token) -> bool:
    return token.kind == "∈" or token[:2] in (("relation", "="), ("name", "in"))


def _is_range(line: Line, place: int) -> bool:
    if not (at(line, place).kind in WORDS and _is_equals(at(line, place + 1))):
        return False
    depth = 0
    for k in range(place + 2, len(line)):
        depth += (line[k].kind == "open") - (line[k].kind == "close")
        if depth < 0 or line[k].kind in ("..", "relation", "for"):
            return line[k].kind == ".."
    return False


def _unbracketed(line: Line) -> Line:
    """Without the brackets of `x[i] >= 0 (i = 1..n)` and `for (i = 1..n)`."""
    last = max((k for k, _ in outermost(line)), default=-1)
    depth = 0
    for place in range(len(line) - 1, last, -1):
        depth += (line[place].kind == "close") - (line[place].kind == "open")
        if not depth:
            if line[place].text != "[" and place and _is_range(line, place + 1):
                return [*line[:place], line[place].retyped("for"), *line[place + 1 : -1]]
            break
    return line


def _rewritten(tokens: Line, begin: int, is_bracketed: bool) -> tuple[Line, int]:
    """The tokens from `begin` to the end of their ranges, and the place of what follows."""
    start = _opening(tokens, begin, is_bracketed)
    if start is None:
        return tokens[begin:], len(tokens)
    body, mark = tokens[begin:start], tokens[start]
    body = body[:-1] if body and body[-1].kind == "," else body
    done: Line = []
    waiting: Line = []  # the i of `i, j = 1..n`
    resume = len(tokens)
    for place, part in _parts(tokens, start):
        resume = resume if waiting else place
        if len(part) == 1 and part[0].kind in WORDS:
            waiting += part
            continue
        if part[0].kind in WORDS and _is_equals(part[1]) and (span := _span(part[2:])):
            ranges = [[index, *_typed("=", index), *span] for index in (*waiting, part[0])]
        elif waiting or not (ranges := _between(part, body)):
            _refuse_unless_constraint(part, done, tokens, place)
            return _joined(body, done), resume
        done += [token for limits in ranges for token in (*_typed(",", part[0]), *limits)]
        waiting = []
    if waiting or not done:
        index = waiting[0].text if waiting else "i"
        raise Misread(f"This needs a range. Write for {index} = 1..n.", at(waiting or [mark], 0))
    return _joined(body, done), len(tokens)


def _joined(body: Line, ranges: Line) -> Line:
    return body + ranges if body else ranges[1:]


def _opening(tokens: Line, begin: int, is_bracketed: bool) -> int | None:
    """Where the ranges begin: at `for`, or else at the first `i = 1..n` or `i, j = 1..n`."""
    for place, token in outermost(tokens, begin):
        if token.kind == "for":
            return place
        before = tokens[place - 1] if place > begin else END
        # A word that only follows another, as in `0 where i = 1..n`, is hardly a factor.
        is_word = before.kind in WORDS and before.text[1:] and at(tokens, place - 2).kind in ENDS
        if is_word and token.gap and _is_range(tokens, place):
            raise Misread(_FORM, before)
        is_apart = before.kind in ENDS and token.gap and not is_bracketed
        if (before.kind == "," or is_apart) and _is_range(tokens, place):
            while place > begin + 3 and _is_listed(tokens, place - 2):
                place -= 2
            return place
    return None


def _is_listed(tokens: Line, place: int) -> bool:
    return tokens[place].kind in WORDS and tokens[place - 1].kind == tokens[place + 1].kind == ","


def _parts(tokens: Line, start: int) -> Iterator[tuple[int, Line]]:
    """What stands between commas, `for` and `and`, and where each begins."""
    depth = 0
    for place in range(start, len(tokens) + 1):
        token = at(tokens, place)
        depth += (token.kind == "open") - (token.kind == "close")
        parts = token.kind in (",", "for", "end") or token[:2] == ("name", "and")
        if parts and not depth:
            if place > start:
                yield start, tokens[start:place]
            start = place + 1


def _span(tokens: Line) -> Line | None:
    """`first..last`, from that, `{1, ..., n}`, `1:n` or Python's `range(n)`."""
    outer = [token for _, token in outermost(tokens)]
    if not outer and tokens and tokens[0].text != "[" and _is_one_group(tokens):
        return _span(tokens[1:-1])
    if [token.text for token in outer] == ["range"] and at(tokens, 1).text == "(":
        ends = [part for _, part in _parts(tokens[2:-1], 0)]
        if len(ends) not in (1, 2):
            raise Misread(STEP, tokens[0])
        first = ends[0] if ends[1:] else _typed("0", tokens[0])
        return [*first, *_typed("..", tokens[0]), *_shifted(ends[-1], -1)]
    dots = [token for token in outer if token.kind == ".."]
    if not dots:
        return None
    for token in outer:
        if token.kind == "relation" or token.text in ("if", "where"):
            raise Misread(_CONDITION, token)
    if dots[1:] or any(token.kind == "," for token in outer):
        raise Misread(STEP, dots[-1])
    return tokens


def _is_one_group(tokens: Line) -> bool:
    depth = 0
    for token in tokens[:-1]:
        depth += (token.kind == "open") - (token.kind == "close")
        if not depth:
            return False
    return True


def _between(part: Line, body: Line) -> list[Line]:
    """The ranges of `1 <= i < j <= n`, if i and j are indices in what goes before."""
    places = [k for k, token in outermost(part) if token.kind == "relation"]
    signs = [part[k].text for k in places]
    sides = [part[a + 1 : b] for a, b in pairwise([-1, *places, len(part)])]
    if len(signs) < 2 or not {*signs} <= {"<", "<="} or not all(sides):
        return []
    if not all(len(side) == 1 and _is_index(side[0], body) for side in sides[1:-1]):
        return []
    return [
        [
            *(index, *_typed("=", index), *_shifted(sides[k], signs[k] == "<")),
            *(*_typed("..", index), *_shifted(sides[-1], -signs[k + 1 :].count("<"))),
        ]
        for k, (index,) in enumerate(sides[1:-1])
    ]


def _is_index(word: Token, body: Line) -> bool:
    """In square brackets or a subscript, unlike the t of `x[i] <= t for i = 1..n, 0 <= t <= 1`."""
    depth = 0
    for token in body:
        depth += (token.text == "[") - (token.text == "]")
        # LaTeX has made names of its subscripts, until it is known which are indices.
        below = token.text.split("_")[1:] if token.kind == "quoted" else []
        below += [letter for part in below if {*part} <= {*"ijklmn"} for letter in part]
        if (depth and token.text == word.text) or word.text in below:
            return word.kind in WORDS
    return word.kind in WORDS and not body


def _refuse_unless_constraint(part: Line, ranges: Line, tokens: Line, place: int) -> None:
    outer = [token for _, token in outermost(part)]
    if not (ranges and any(token.kind == "relation" for token in outer)):
        raise Misread(_FORM, part[0])
    indices = indices_in([ranges])
    if any(token.text in indices for token in outer) and _opening(tokens, place, False) is None:
        raise Misread(_CONDITION, part[0])


def _shifted(limit: Line, by: int) -> Line:
    if not by:
        return limit
    if [token.text for token in limit[-2:]] == ["+", str(-by)]:  # range(1, n + 1)
        return limit[:-2]
    return [*limit, *_typed(f"{by:+}", limit[-1])]


def _typed(text: str, beside: Token) -> Line:
    return [beside.retyped(token.kind, token.text) for token in scan(text)]
