"""A simplified form is as short as a textbook's, and never differs from the formula."""

import operator
import random
from functools import reduce
from pathlib import Path

import mpmath

from symgd.symbolic.tree import Call, Numeral, Plus, Power, Times, fold, variables

LINES = Path(__file__).with_name("exercises.txt").read_text().splitlines()
EXERCISES = [line.split(" | ") for line in LINES if not line.startswith("#")]

FUNCTIONS = {
    "abs": abs,
    "cbrt": lambda u: mpmath.sign(u) * mpmath.cbrt(abs(u)),
    "even power": lambda u, r: abs(u) ** r,
    "odd power": lambda u, r: mpmath.sign(u) * abs(u) ** r,
    "softplus": lambda u: mpmath.log(1 + mpmath.exp(u)),
}


def value(tree, point):
    """By mpmath; None where any part is not a real number of moderate size."""

    def visit(node, args):
        if None in args:
            return None
        if node.is_Symbol:
            return point[node]
        try:
            if isinstance(node, Plus | Times):
                found = reduce(operator.add if isinstance(node, Plus) else operator.mul, args)
            elif isinstance(node, Power):
                found = args[0] ** args[1]
            elif isinstance(node, Call):
                found = (FUNCTIONS.get(node.name) or getattr(mpmath, node.name))(*args)
            else:
                found = mpmath.mpf(node.name if isinstance(node, Numeral) else node.evalf(60))
        except ZeroDivisionError, ValueError:
            return None
        is_usable = isinstance(found, mpmath.mpf) and (not found or 1e-12 < abs(found) < 1e6)
        return found if is_usable else None if found is None or found.imag else extreme(found)

    return fold([tree], visit)[tree]


def extreme(found):
    if mpmath.isfinite(found):
        raise OverflowError  # too near a pole or a zero to tell
    return


def differences(found, given, seed, list_all=False):
    """The points of either sign, and 0 and ±1, at which `given` has a value that `found` lacks."""
    rng, wrong = random.Random(seed), []
    with mpmath.workdps(60):
        for draw in [
            lambda: rng.uniform(0, 1),
            lambda: rng.uniform(-3, 3),
            lambda: rng.randint(-2, 2),
        ] * 4:
            point = {name: mpmath.mpf(draw()) for name in variables(given, found)}
            try:
                true = value(given, point)
                if true is None:
                    continue
                other = value(found, point)
            except OverflowError:
                continue
            if list_all or other is None or abs(other - true) > 1e-20 * (1 + abs(true)):
                wrong.append(point)
    return wrong


SHAPES = [
    *["{} + {}", "{} - ({})", "({})*({})", "({})/({})"] * 4,
    *["({})^2", "({})^3", "sqrt({})", "sqrt(({})^2)", "abs({})", "log({})", "exp({})"],
    *["({})^(1/3)", "({})^(2/3)", "({})^(3/2)", "({})^(-1/2)", "({})^0.2", "({})^({})", "({})^y"],
    *["sin({})", "cos({})", "tan({})", "sec({})", "sin(2*({}))", "tanh({})", "cosh({})"],
    *["asin({})", "atan({})", "acosh({})", "sigmoid({})", "softplus({})", "sign({})", "cbrt({})"],
]


def random_formula(rng, depth, used=None):
    """Parts come again, so that there is much to cancel."""
    used = [] if used is None else used
    if not depth:
        return rng.choice(["x", "x", "x", "y", "-x", "1", "2", "0.5", "x - 1", "1 - x", "x*y"])
    if used and rng.random() < 0.3:
        return rng.choice(used)
    parts = (random_formula(rng, rng.randrange(depth // 2, depth), used) for _ in range(2))
    used.append(rng.choice(SHAPES).format(*parts))
    return used[-1]
