"""Complex numbers in cells, as Python, MATLAB, Excel, Julia and Mathematica write them."""

import re

_DIGITS = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+−]?\d+)?|nan|inf"
_COMPLEX = (  # compiled on first use
    rf"""(?xa)(?P<bracket>\(\s*)?
         (?:(?P<re>[-+−]?(?:{_DIGITS}))\s*(?=[-+−]))?
         (?:\+(?=[-−]))?(?P<sign>[-+−]?)\s*
         (?: (?P<im>{_DIGITS})(?:\s?(?:im|[ij])|[*\s]I|\*[ij])
           | (?(re)[ij]\*?(?P<after>{_DIGITS})?|(?!)) )
         (?(bracket)\s*\))"""
)
UNITS = re.compile("[ijI]")  # text with none of these holds no complex number


def split(text: str) -> tuple[str, str] | None:
    """The texts of the real and the imaginary part, if this is written as a complex number."""
    if not (match := re.fullmatch(_COMPLEX, text)):
        return None
    return match["re"] or "0", match["sign"] + (match["im"] or match["after"] or "1")


def parts(name: str) -> tuple[str, str]:
    """The real columns that hold a complex one, as `symbolic/complex.py` calls them."""
    return f"re({name})", f"im({name})"
