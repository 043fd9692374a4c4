"""What other languages call the functions, and those that are short for a formula."""

import re
import unicodedata
from collections.abc import Callable
from difflib import get_close_matches

import sympy as sp
from sympy import Expr

from ..symbolic.functions import SPELLINGS
from ..symbolic.tree import MINUS_ONE, ONE, TWO, UNIT, ZERO, Call, Plus, Power, Times, difference

TRIGONOMETRIC = ("sin", "cos", "tan", "sec", "csc", "cot")
# These may go without brackets, and take a power before their argument.
ELEMENTARY = frozenset(
    [
        *("exp", "log", "ln", "log2", "log10", "sqrt", "cosec"),
        *(a + name + h for name in TRIGONOMETRIC for a in ("", "a", "arc") for h in ("", "h")),
    ]
)
# The report shows these as they show the user's own definitions.
PREDEFINED = {
    "gaussian": "gaussian(x, centre, sd) = exp(-(x - centre)^2/(2*sd^2))",
    "lorentzian": "lorentzian(x, centre, half_width) = 1/(1 + ((x - centre)/half_width)^2)",
}
_ALIASES = {
    **{name: name for name in ("sum", "prod", "norm", "integral", *PREDEFINED)},
    "absolute": "abs",
    "fabs": "abs",
    "maximum": "max",
    "minimum": "min",
    "sgn": "sign",
    "cosec": "csc",
    "expit": "sigmoid",
    "if": "where",
    "cuberoot": "cbrt",
    "fact": "factorial",
    "hypot": "norm",
    "productlog": "lambertw",
    "jv": "besselj",
    "iv": "besseli",
    "product": "prod",
    "integrate": "integral",
}
# These are common names of variables too, so only a bracket after one makes it a function.
_PARTS = {
    **dict.fromkeys(["re", "real"], "re"),
    **dict.fromkeys(["im", "imag"], "im"),
    **dict.fromkeys(["arg", "angle", "phase"], "arg"),
    **dict.fromkeys(["conj", "conjugate"], "conj"),
}


def logarithm(u: Expr, base: Expr) -> Expr:
    if base in (2, 10, sp.E):
        return Call("log" if base is sp.E else f"log{base}", u)
    return Times(Call("log", u), Power(Call("log", base), MINUS_ONE))


def norm(*parts: Expr) -> Expr:
    if not parts[1:]:
        return Call("abs", *parts)
    return Call("sqrt", Plus(*(Power(part, TWO) for part in parts)))


def radians(degrees: Expr) -> Expr:
    return Times(degrees, sp.pi, Power(sp.Integer(180), MINUS_ONE))


def _in_degrees(name: str) -> Callable[[Expr], Expr]:
    return lambda degrees: Call(name, radians(degrees))


# By name and number of arguments.
SHORTHANDS: dict[tuple[str, int], Callable[..., Expr]] = {
    ("log", 2): logarithm,
    ("dot", 2): lambda u, v: Call("dot", u, v),
    ("complex", 2): lambda u, v: Plus(u, Times(UNIT, v)),
    ("pow", 2): Power,
    ("power", 2): Power,
    ("square", 1): lambda u: Power(u, TWO),
    ("exp2", 1): lambda u: Power(TWO, u),
    ("logit", 1): lambda p: Call("log", Times(p, Power(difference(ONE, p), MINUS_ONE))),
    ("logaddexp", 2): lambda u, v: Call("log", Plus(Call("exp", u), Call("exp", v))),
    ("clip", 3): lambda u, low, high: Call("min", Call("max", u, low), high),
    ("step", 2): lambda u, at_0: Call("where", Call("=", u, ZERO), at_0, Call("step", u)),
    ("unitstep", 1): lambda u: Call("where", Call("<", u, ZERO), ZERO, ONE),
    ("nthroot", 2): lambda u, n: Power(u, Power(n, MINUS_ONE)),
    ("digamma", 1): lambda u: Call("polygamma", ZERO, u),
    ("radians", 1): radians,
    ("deg2rad", 1): radians,
    **{(f"{name}d", 1): _in_degrees(name) for name in TRIGONOMETRIC[:3]},
}


def _normalised_sinc(u: Expr) -> Expr:
    return Call("sinc", Times(sp.pi, u))


# Where another language means something else by the same words.
DIALECTS: dict[tuple[str, str, int], Callable[..., Expr]] = {
    ("Excel", "log", 1): lambda u: Call("log10", u),
    ("Excel", "atan2", 2): lambda x, y: Call("atan2", y, x),
    ("Mathematica", "log", 2): lambda base, u: logarithm(u, base),
    ("Mathematica", "arctan", 2): lambda x, y: Call("atan2", y, x),
    ("NumPy", "sinc", 1): _normalised_sinc,
    ("MATLAB", "sinc", 1): _normalised_sinc,
}
KNOWN = SPELLINGS | _ALIASES | {name: name for name, _ in SHORTHANDS}
# Letters that name a function as often as a number.
CUSTOMARY = {
    **dict.fromkeys(["f", "Σ", "Sigma", "Φ", "Phi", "ζ", "zeta", "ψ", "psi"]),
    **dict.fromkeys(["σ", "sigma"], "sigmoid(...)"),
    "Γ": "gamma(...)",
    **{f"J{mark}{n}": f"besselj({n}, ...)" for mark in ("", "_") for n in (0, 1)},
}
_LOG_BASE = re.compile(r"log(?:_([0-9]{1,15}|[^\W\d_])|([₀-₉]{1,15}))")


def _uncapitalised(word: str) -> str:
    """A function is spelt in lower case, or with capitals as in SIN and ArcSin."""
    return word.lower() if word[:1].isupper() else word


def function_named(word: str) -> str | None:
    return KNOWN.get(_uncapitalised(word)) or (log_base(word) and "log")


def part_named(word: str) -> str | None:
    return _PARTS.get(_uncapitalised(word))


def log_base(word: str) -> str | None:
    """The b of log_b."""
    match = _LOG_BASE.fullmatch(word)
    return match and unicodedata.normalize("NFKC", match[1] or match[2])


def is_elementary(word: str) -> bool:
    return _uncapitalised(word) in ELEMENTARY or bool(log_base(word))


def is_letter(word: str) -> bool:
    """Such as k, θ or k_1, which multiplies a bracket that follows it."""
    return re.fullmatch(r"\w[\d_₀-₉]*", word) is not None


def misspelt(word: str) -> str | None:
    """The function that this is a slip for. erfi is near erf too, but is another function."""
    word = word.lower()
    spelt_out = {"sine": "sin", "cosine": "cos", "tangent": "tan", "exponential": "exp", "in": "ln"}
    near = get_close_matches(word, KNOWN, n=5, cutoff=0.65) if word[2:] else []
    slips = (name for name in near if name[0] == word[0] and {*name} >= {*word})
    return spelt_out.get(word) or next(slips, None)
