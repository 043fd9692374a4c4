"""How wide TeX will come out."""

import re

_TOKEN = re.compile(r"\\(?:begin|end)\{(?:cases|array)\}(?:\{c+\})?|\\[a-zA-Z]+ ?|\\.|.")
_EMS = {
    **dict.fromkeys(["+", "-", r"\times", r"\pm"], 1.25),
    **dict.fromkeys(["=", "<", ">", r"\le", r"\ge", r"\ne", r"\approx", r"\lt", r"\gt"], 1.35),
    **dict.fromkeys([r"\cdots", r"\ldots", r"\sim"], 1.35),
    **dict.fromkeys(
        [
            r"\text",
            r"\mathrm",
            r"\mathit",
            r"\operatorname",
            r"\ensuremath",
            r"\texttt",
            r"\displaystyle",
        ],
        0.0,
    ),
    **dict.fromkeys([*"()[],.:ijlt", r"\left", r"\right", r"\vert"], 0.4),
    **dict.fromkeys([*"mwMW%", r"\sqrt", r"\quad", "&"], 1.0),
    **dict.fromkeys("0123456789", 0.5),
    r"\,": 0.17,
    r"\;": 0.28,
    r"\sum": 1.7,
    "": 0.1,
}
_OPERATORS = "sin cos tan cot sec csc sinh cosh tanh coth arcsin arccos arctan exp ln min max"
OPERATORS = _OPERATORS.split()  # the functions that TeX has a command for
_EMS |= {"\\" + name: 0.5 * len(name) + 0.2 for name in [*OPERATORS, "log"]}


def ems(tex: str) -> float:
    """An estimate of the width, which errs on the wide side."""
    tokens = iter(_TOKEN.findall(tex))

    def group(end: str) -> float:
        lines = [0.0]
        for token in tokens:
            if token == end:
                break
            if token == "\\\\":
                lines.append(0.0)
            else:
                lines[-1] += atom(token.strip())
        return max(lines)

    def array() -> float:
        rows = [[0.0]]
        for token in tokens:
            if token == r"\end{array}":
                break
            if token == "\\\\":
                rows.append([0.0])
            elif token == "&":
                rows[-1].append(0.0)
            else:
                rows[-1][-1] += atom(token.strip())
        return sum(max(column) + 1 for column in zip(*rows, strict=True)) + 0.5

    def atom(token: str) -> float:
        if token == "{":
            return group("}")
        if token == r"\begin{cases}":
            return group(r"\end{cases}") + 7  # its columns may be widest on different lines
        if token.startswith(r"\begin{array}"):
            return array()
        if token == r"\frac":
            return max(atom(next(tokens)), atom(next(tokens))) + 0.3
        if token in ("^", "_"):
            return 0.75 * atom(next(tokens, ""))
        return _EMS.get(token, 0.85 if token.isupper() else 0.57 if token.isascii() else 1.0)

    return group("the end")
