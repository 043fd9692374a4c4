r"""Find the dx that ends an integral in LaTeX."""

import re

_D = r"(?:\\(?:mathrm|text|operatorname)\{d\}|\{\\mathrm\{d\}\}|d)"
_VARIABLE = r"(?:\\(?:mathrm|mathit|text)\{\w+\}|\\[a-zA-Z]+|[a-zA-Z])(?:_\{[^{}]*\}|_\w)?"
_NO_VARIABLE = r"(?!\\(?:cdot|times|left|right|frac|sqrt|exp|ln|log|sin|cos|tan|int|quad)\b)"
_PART = re.compile(
    rf"{_D}\s*{_NO_VARIABLE}(?P<variable>{_VARIABLE})(?=d|[^a-zA-Z]|$)"
    r"|\\(?:mathrm|mathit|text|operatorname)\{[^{}]*\}|_\{[^{}]*\}|_\w|\\[a-zA-Z]+|\\.|.",
    re.S,
)
_BLANK = re.compile(r"(?:\s|\\[,;:! ])*")


def parted_at_differential(text: str) -> tuple[str, str, str] | None:
    r"""What follows an integral's limits, as its integrand, its variable and the rest.

    The differential may also stand above a fraction that ends the integrand, as in \frac{dx}{x}.
    """
    inner = depth = 0
    for part in _PART.finditer(text):
        depth += (part[0] == "{") - (part[0] == "}")
        inner += (part[0] == r"\int") - bool(part["variable"])
        if depth < 0:
            return None
        if inner < 0:
            before, after = text[: part.start()], text[part.end() :]
            is_alone = bool(_BLANK.fullmatch(before.rpartition("{")[2] if depth else before))
            if not depth:
                return None if is_alone else (before, part["variable"], after)
            end = _end_of_fraction(after)
            return before + "1" * is_alone + after[:end], part["variable"], after[end:]
    return None


def _end_of_fraction(text: str) -> int:
    """From within its numerator."""
    depth = 1
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if not depth and not text[brace.end() :].lstrip().startswith("{"):
            return brace.end()
    return len(text)
