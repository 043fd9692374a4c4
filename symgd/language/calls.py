"""A function and its arguments to a tree, if they suit each other."""

import re

import sympy as sp
from sympy import Expr

from ..symbolic.functions import FUNCTIONS, is_comparison
from ..symbolic.tree import TWO, Applied, Call, Power, Product, Sum, exact
from .grammar import COMPARISON, Item, shallow, value
from .integrating import integral_of
from .spellings import DIALECTS, PREDEFINED, SHORTHANDS, misspelt, norm
from .tilde import family_spelt
from .tokens import Misread, Token

OVER_A_RANGE = {"sum": Sum, "Σ": Sum, "prod": Product, "Π": Product}


def is_whole(item: Item) -> bool:
    return isinstance(item, sp.Integer) and item.p >= 0


def are_ranges(items: list[Item]) -> bool:
    return bool(items) and all(isinstance(item, tuple) for item in items)


def over_ranges(name: str, term: Item, ranges: list[Item], token: Token) -> Expr:
    if not are_ranges(ranges):
        raise Misread(f"Write {name} as {name}(x[i]^2, i = 1..10).", token)
    expr = value(term, token)
    for limits in reversed(ranges):
        expr = shallow(OVER_A_RANGE[name](expr, *limits))
    return expr


def no_function(token: Token) -> Misread:
    word = token.text
    if family_spelt(word) and word != "beta":
        return Misread(f"{word} is a distribution. Write its line as x ~ {word}(...).", token)
    if meant := misspelt(word):
        return Misread(f"There is no function {word}. Did you mean {meant}?", token)
    fix = f"Define it first, as in {word}(u) = u^2; ..."
    # Only a word that could well be a number gets that hint, which would mislead for softmax.
    if re.fullmatch(
        r"[A-Z]\w*|\w\w|\w_\w+|alpha|beta|delta|kappa|lambda|mu|omega|rho|tau|theta", word
    ):
        fix += f" If {word} is a number, put a * after it."
    return Misread(f"There is no function {word}. {fix}", token)


def call_of(name: str, items: list[Item], dialect: str, token: Token) -> Expr:
    if name == "integral":
        return integral_of(items, token)
    if name in ("sum", "norm") and len(items) == 1 and token.text.lower() != "hypot":
        return Call(name, value(items[0], token))  # of a whole vector
    if name in OVER_A_RANGE:
        return over_ranges(name, items[0] if items else (), items[1:], token)
    if name == "norm" and are_ranges(items[1:]):
        return Call(
            "sqrt", over_ranges("sum", Power(value(items[0], token), TWO), items[1:], token)
        )
    if name in ("min", "max") and are_ranges(items[1:]):
        raise Misread(
            f"{name} takes no range. Put a variable t in its place, with the constraint "
            f"t {'>=' if name == 'max' else '<='} x[i] for i = 1..n.",
            token,
        )
    conditions = items[:1] if name == "where" else []
    args = [*conditions, *(value(item, token) for item in items[len(conditions) :])]
    if conditions and (isinstance(args[0], tuple) or not is_comparison(args[0])):
        raise Misread(COMPARISON, token)
    word = token.text.rpartition(".")[2].lower()
    meaning = DIALECTS.get((dialect, word, len(args))) or SHORTHANDS.get((name, len(args)))
    if meaning:
        return meaning(*args)
    if name in PREDEFINED:
        return Applied(name, *args)
    if name == "norm" and args:
        if len(args) == 2 and is_whole(args[1]) and word == "norm":
            message = (
                "The number could be an entry or the order of the norm. Write the root out; "
                "for a vector, write norm(w) or sum(abs(w))."
            )
            raise Misread(message, token)
        return norm(*args)
    counts = (count for short, count in SHORTHANDS if short == name)
    arity = FUNCTIONS[name].arity if name in FUNCTIONS else next(counts, 1)
    if len(args) != arity and (arity or len(args) < 2):
        count = f"{arity or 'at least 2'} argument{'' if arity == 1 else 's'}"
        raise Misread(f"{token.text} takes {count}, not {len(args)}.", token)
    orders = [] if name.startswith("bessel") else args[: FUNCTIONS[name].orders]
    if any(exact(order) not in range(20) for order in orders):
        raise Misread(f"The order of {name} is a whole number from 0 to 19.", token)
    return Call(name, *args)
