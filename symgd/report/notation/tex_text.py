"""Any text as pdfLaTeX can set it in its default fonts, and how wide TeX will come out."""

import re
import unicodedata

from .letters import GREEK, printable

# TeX has no command for the Greek letters that look like Latin ones.
_AS_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
GREEK_TEX = {
    letter: rf"\mathrm{{{_AS_LATIN[letter]}}}" if letter in _AS_LATIN else rf"\{name} "
    for letter, name in GREEK.items()
} | {"ε": r"\varepsilon ", "µ": r"\mu "}
_SIGNS = r"^2 ^3 ^\circ \pm \times \cdot - \infty \le \ge \$"
_MATH = GREEK_TEX | dict(zip("²³°±×·−∞≤≥$", _SIGNS.split(), strict=True))
_TEXT = {
    **{c: rf"\ensuremath{{{tex.strip()}}}" for c, tex in _MATH.items()},
    **{c: "\\" + c for c in "%&#{}_"},
    **{c: f"{{{c}}}" for c in "[]*"},  # after a line break they would be its options
    **{c: rf"\texttt{{\char{ord(c)}}}" for c in '"~^'},
    "\\": r"\textbackslash{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\texttt{\char18}",
    "…": r"\dots{}",
    "–": "--",
    "—": "---",
    **{c: c for c in "ßæÆœŒøØłŁ"},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def escaped(text: str) -> str:
    unjoined = re.split(r"(?<=-)(?=-)", printable(text))  # two hyphens would join into a dash
    return "{}".join("".join(map(_character, part)) for part in unjoined)


def _character(c: str) -> str:
    if c in _TEXT or c.isascii():
        return _TEXT.get(c, c)
    base, *accents = list(unicodedata.normalize("NFD", c))
    if base.isascii() and base.isalpha() and "".join(accents) in _ACCENTS:
        return rf"\{_ACCENTS[accents[0]]}{{{base}}}"
    return rf"\ensuremath{{\langle}}U+{ord(c):04X}\ensuremath{{\rangle}}"


_TOKEN = re.compile(r"\\(?:begin|end)\{cases\}|\\[a-zA-Z]+ ?|\\.|.")
_EMS = {
    **dict.fromkeys(["+", "-", r"\times", r"\pm"], 1.25),
    **dict.fromkeys(["=", "<", ">", r"\le", r"\ge", r"\ne", r"\lt", r"\gt", r"\cdots"], 1.35),
    **dict.fromkeys([r"\text", r"\mathrm", r"\operatorname", r"\ensuremath", r"\texttt"], 0.0),
    **dict.fromkeys([*"()[],.:ijlt", r"\left", r"\right", r"\vert"], 0.4),
    **dict.fromkeys([*"mwMW%", r"\sqrt", r"\quad", "&"], 1.0),
    **dict.fromkeys("0123456789", 0.5),
    r"\,": 0.17,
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

    def atom(token: str) -> float:
        if token == "{":
            return group("}")
        if token == r"\begin{cases}":
            return group(r"\end{cases}") + 7  # its columns may be widest on different lines
        if token == r"\frac":
            return max(atom(next(tokens)), atom(next(tokens))) + 0.3
        if token in ("^", "_"):
            return 0.75 * atom(next(tokens, ""))
        return _EMS.get(token, 0.85 if token.isupper() else 0.57 if token.isascii() else 1.0)

    return group("the end")
