"""Characters by name, for the formats that cannot show them all."""

import unicodedata

_SPELT = {"lamda": "lambda", "final sigma": "varsigma"}
# Each Greek letter and its name, which has a capital if the letter is one.
GREEK = {
    letter: spelt.title() if letter.isupper() else spelt
    for letter in "αβγδεζηθικλμνξοπρςστυφχψωΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ"
    for name in [unicodedata.name(letter).partition("LETTER ")[2].lower()]
    for spelt in [_SPELT.get(name, name)]
}
_SIGNS = {"²": "^2", "³": "^3", "±": "+/-", "×": "*", "–": "-", "−": "-", "…": "...", "∞": "inf"}
_ASCII = str.maketrans(GREEK | _SIGNS | {"µ": "mu", "Σ": "Sigma"})


def printable(text: str) -> str:
    """Line ends and control characters are spelt out, so that none acts on a page or terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def in_ascii(text: str) -> str:
    return text.translate(_ASCII).encode("ascii", "backslashreplace").decode()
