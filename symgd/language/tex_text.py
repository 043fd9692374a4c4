"""Any text as pdfLaTeX can set it in its default fonts, and back."""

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


_PLAIN = {tex: c for c, tex in reversed(_TEXT.items()) if tex != c} | {"{}": "", "\\ ": " "}
_PLAIN |= {  # as the pages for the web write them
    r"\backslash ": "\\",
    r"{\lt}": "<",
    r"{\gt}": ">",
    r"\vert ": "|",
    r"{\sim}": "~",
    r"{\wedge}": "^",
    r"\text{'}": "'",
    r"\text{-}": "-",
    r"\$": "$",
}
_ESCAPE = (  # compiled on first use, as every start-up imports this
    r"\\ensuremath\{\\langle\}U\+(?P<code>[0-9A-F]{4,5})\\ensuremath\{\\rangle\}"
    rf"|\\(?P<accent>[{re.escape(''.join(_ACCENTS.values()))}])\{{(?P<base>[a-zA-Z])\}}|"
    + "|".join(map(re.escape, sorted(_PLAIN, key=len, reverse=True)))
)


def unescaped(tex: str) -> str:
    def character(match: re.Match[str]) -> str:
        if match["code"]:
            return chr(int(match["code"], 16))
        if match["base"]:
            mark = next(mark for mark, accent in _ACCENTS.items() if accent == match["accent"])
            return unicodedata.normalize("NFC", match["base"] + mark)
        return _PLAIN[match[0]]

    return re.sub(_ESCAPE, character, tex)
