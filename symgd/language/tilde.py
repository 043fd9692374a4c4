"""The line `x ~ normal(mu, s)`, and what other languages call the distributions.

It is read as `x = ...` with its right side marked as drawn from, so it is a line like any other.
"""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from sympy import Expr

from ..symbolic.distributions import FAMILIES, family_of_call, named
from ..symbolic.tree import DRAWN, Applied, Call, drawn_from, is_call, names, walk
from .grammar import Item, value
from .spellings import function_named
from .tokens import Line, Misread, Token, at, outermost

# Only those whose arguments mean the same there, in R, Stan, PyMC and textbooks.
_SPELLINGS = {
    "normal": "norm dnorm gauss gaussian",
    "lognormal": "lnorm dlnorm",
    "exponential": "dexp",
    "gamma": "dgamma",
    "weibull": "dweibull",
    "beta": "dbeta",
    "student": "studentt",
    "cauchy": "dcauchy lorentz lorentzian",
    "laplace": "doubleexponential",
    "uniform": "unif dunif",
    "poisson": "pois dpois",
    "bernoulli": "bern dbern",
    "binomial": "binom dbinom",
    "negative_binomial": "negbinomial2",
}
_FAMILY = {name.replace("_", ""): name for name in FAMILIES} | {
    spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()
}
# Books and programs disagree on their arguments, or on which distribution they are.
_AMBIGUOUS = {
    **dict.fromkeys(["N", "𝒩"], "normal"),
    **dict.fromkeys(["t", "dt"], "student"),
    **dict.fromkeys(["Exp", "expon"], "exponential"),
    **dict.fromkeys(["B", "Bin"], "binomial"),
    **dict.fromkeys(["G", "Ga", "Γ"], "gamma"),
    **dict.fromkeys(["NB", "nbinom", "dnbinom", "negbin", "neg_binomial"], "negative_binomial"),
    "lognorm": "lognormal",
    "U": "uniform",
}
_KEYWORDS = (
    ("mean", "mu", "μ", "loc", "location", "meanlog", "lambda", "λ"),
    ("sd", "sigma", "σ", "sdlog"),
    ("df", "nu", "ν"),
    ("p", "prob"),
    ("n", "size"),
    ("a", "alpha", "shape1"),
    ("b", "beta", "shape2"),
    ("low", "min", "lower"),
    ("high", "max", "upper"),
)
_MISPLACED = "~ stands once in a line of a model, as in x ~ normal(mu, s)."


def family_spelt(word: str) -> str | None:
    return _FAMILY.get(word.lower().replace("_", ""))


def with_tilde_read(line: Line, defined: Collection[str], is_formula: bool) -> Line:
    """As `left = ~(right)`. The functions that the formula defines are no distributions."""
    tildes = [token for token in line if token[:2] == ("relation", DRAWN)]
    if not tildes:
        return line
    relations = [(k, token) for k, token in outermost(line) if token.kind == "relation"]
    is_alone = not tildes[1:] and [token for _, token in relations] == tildes
    if not (is_formula and is_alone) or tildes[0] in (line[0], line[-1]):
        raise Misread(_MISPLACED, tildes[-1])
    (place, tilde), end = relations[0], line[-1]
    right = line[place + 1 :]
    for k, token in enumerate(right):
        if token.kind == "name" and token.text not in defined and at(right, k + 1).text == "(":
            _mark(right, k)
    parts = {"relation": "=", "distribution": DRAWN, "open": "("}
    opening = [tilde.retyped(kind, text) for kind, text in parts.items()]
    return [*line[:place], *opening, *right, end.retyped("close", ")")]


def _mark(right: Line, place: int) -> None:
    """If this word before a bracket names a distribution, make it and its keywords no names."""
    token, depth, starts = right[place], 0, [place + 2]
    for end in range(place + 1, len(right)):
        depth += (right[end].kind == "open") - (right[end].kind == "close")
        if depth == 1 and right[end].kind == ",":
            starts.append(end + 1)
        if not depth:
            break
    word, count, is_whole = token.text, len(starts), (place, end) == (0, len(right) - 1)
    name = family_spelt(word)
    if name is None:
        is_bare = is_whole and word == "exp" and end == 3  # exp(k) is more likely no constant
        meant = "exponential" if is_bare else _AMBIGUOUS.get(word)
        if meant and (count > 1 or (is_whole and meant in ("exponential", "student"))):
            fix = f"Write {meant}{FAMILIES[meant].signature}"
            fix += ", with the standard deviation and not the variance" * (meant == "normal")
            raise Misread(f"{word}(...) has several meanings. {fix}.", token)
        if not function_named(word) and (count > 1 or (is_whole and len(word) > 5)):
            raise _no_distribution(token)
        return
    # gamma(x) is the function, and beta(1 - x) a product.
    is_other = word.lower() in ("gamma", "beta") and not is_whole
    is_other |= bool(function_named(word)) and word.lower() != "gamma"
    if is_other and count != len(FAMILIES[name].arguments):
        return
    right[place] = token.retyped("distribution")
    for start in starts:
        if right[start].kind == "name" and at(right, start + 1)[:2] == ("relation", "="):
            right[start] = right[start].retyped("quoted")


def _no_distribution(token: Token) -> Misread:
    near = get_close_matches(re.sub("_", "", token.text.lower()), _FAMILY, n=1, cutoff=0.75)
    fix = (
        f"Did you mean {_FAMILY[near[0]]}?"
        if near
        else f"Choose {', '.join(FAMILIES)}, or type its density."
    )
    return Misread(f"There is no distribution or function {token.text}. {fix}", token)


def distribution_of(token: Token, items: list[Item]) -> Expr:
    """What a marked word and the items in its brackets stand for."""
    if token.text == DRAWN:
        if items[1:]:
            raise Misread("Give each ~ a line of its own. Part lines with ;.", token)
        return Call(DRAWN, value(items[0], token))
    name = family_spelt(token.text) or ""
    wanted = [*FAMILIES[name].arguments]
    given = {}
    for item in items:
        if not isinstance(item, tuple) and is_call(item, "=") and item.args[0].is_Symbol:
            keyword = item.args[0].name
            alike = next((words for words in _KEYWORDS if keyword in words), ())
            argument = keyword if keyword in wanted else next((w for w in alike if w in wanted), "")
            given[argument] = item.args[1]
    placed = [item for item in items if isinstance(item, tuple) or not is_call(item, "=")]
    given |= zip((word for word in wanted if word not in {*given}), placed, strict=False)
    if len(items) != len(wanted) or {*given} != {*wanted}:
        raise Misread(f"Write this distribution as {name}{FAMILIES[name].signature}.", token)
    return named(name, *(value(given[word], token) for word in wanted))


def respellings(lines: Sequence[Line]) -> list[str]:
    """A note for each distribution that goes by another name."""
    words = (token.text for line in lines for token in line if token.kind == "distribution")
    pairs = ((word, family_spelt(word)) for word in words)
    return [
        f"{word} is read as {name}{FAMILIES[name].signature}."
        for word, name in pairs
        if name and name != word.lower()
    ]


def with_plain_tildes(lines: Sequence[Expr]) -> list[Expr]:
    """With neither a distribution nor the left side on its right, ~ means =, as it does in R."""
    bodies = {
        line.args[0].name: line.args[1]
        for line in lines
        if is_call(line, "=") and (line.args[0].is_Symbol or isinstance(line.args[0], Applied))
    }

    def settled(line: Expr) -> Expr:
        if not is_call(line, "=") or (right := drawn_from(line.args[1])) is None:
            return line
        left = line.args[0]
        own = {left.name} if isinstance(left, Applied) else {*names(left)}
        if any(map(family_of_call, walk([right]))):
            return line
        used, waiting = set[str](), [right]
        while waiting:
            nodes = walk([waiting.pop()])
            found = {node.name for node in nodes if node.is_Symbol or isinstance(node, Applied)}
            waiting += [bodies[name] for name in found - used if name in bodies]
            used |= found
        return Call("=", left, right) if own.isdisjoint(used) else line

    return [*map(settled, lines)]
