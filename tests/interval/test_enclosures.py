"""Ranges against mpmath. Set SYMGD_FUZZ to a number to try that many times more formulas."""

import operator
import os
import random
from contextlib import suppress
from math import inf

import mpmath as mp
import numpy as np
import pytest
import sympy as sp

from symgd.interval.gradient import gradient
from symgd.interval.program import OutOfRange, Program
from symgd.interval.recording import Recorder
from symgd.interval.tape import Tape
from symgd.language.parsing import expression
from symgd.symbolic.enclosures import UNKNOWN
from symgd.symbolic.functions import FUNCTIONS, PARTS, SPELLINGS
from symgd.symbolic.rewrites import with_real_roots
from symgd.symbolic.tree import Call, Numeral, Plus, Power, Times

FUZZ = int(os.environ.get("SYMGD_FUZZ", "1"))
X, Y = sp.symbols("x y")
WITHOUT_FORM = {
    "voigt",
    "voigt_derivative",
    "unless negative",
    "normal tail",
    "common shift",
    "past seam",
    *PARTS,
}
UNARY = [name for name, row in FUNCTIONS.items() if row.arity == 1 and name in SPELLINGS]
OF_X = [
    *(f"{name}(x)" for name in UNARY),
    *(f"polygamma({n}, x)" for n in (0, 1, 2, 5, 17)),
    *(f"bessel{kind}({n}, x)" for kind in "ji" for n in (0, 1, 2, -3, 40)),
    *(f"x^({r})" for r in ("2", "7", "-1", "-2", "1/2", "-3/2", "1/3", "2/3", "-1/3", "-4/3")),
    *("x*log(x)", "x*log(abs(x))", "sin(3*x)/x", "(1 - exp(-x))/x", "x/expm1(x)"),
    *("(1 - cos(x))/x^2", "mod(x, 0.375)", "mod(pi, x)", "atan2(x, -1)", "atan2(2, x)", "x^x"),
]
EXTREME = ["x^1001", "x^(2^53 + 1)", "x^1e100", "x^1e-300", "0^x", "(-2)^x"]


class NoValue(Exception):
    """The formula has none, or mpmath would take too long over it."""


def modest(u, limit):
    if abs(u) > limit:
        raise NoValue
    return u


def power(u, v):
    if u and abs(v * mp.log(abs(u))) > 1e9:
        raise NoValue
    return u**v


TRUE = {
    "log2": lambda u: mp.log(u, 2),
    "cbrt": lambda u: mp.sign(u) * mp.cbrt(abs(u)),
    "even power": lambda u, r: power(abs(u), r),
    "odd power": lambda u, r: mp.sign(u) * power(abs(u), r),
    "acot": lambda u: mp.atan(1 / u) if u else mp.pi / 2,
    "abs": abs,
    "step": lambda u: (mp.sign(u) + 1) / 2,
    "relu": lambda u: max(u, mp.mpf(0)),
    "mod": lambda a, b: a - b * mp.floor(a / b),
    "max": max,
    "min": min,
    "erfc": lambda u: mp.erfc(modest(u, 1e100)),
    "erfcx": lambda u: mp.exp(mp.fmul(u, u, exact=True)) * mp.erfc(modest(u, 1e100)),
    "factorial": lambda u: mp.gamma(mp.fadd(u, 1, exact=True)),
    "loggamma": lambda u: mp.log(abs(mp.gamma(u))),
    "polygamma": lambda n, u: mp.psi(int(n), u if u > 0 else modest(u, 200)),
    "besselj": lambda n, u: mp.besselj(int(n), u),
    "besseli": lambda n, u: mp.besseli(abs(int(n)), u),
    "sigmoid": lambda u: 1 / (1 + mp.exp(-u)),
    "softplus": lambda u: mp.log1p(mp.exp(u)),
}
RELATIONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "=": "eq", "!=": "ne", "and": "and_"}


def holds(condition, point):
    read = holds if condition.name == "and" else value_at
    sides = [read(side, point) for side in condition.args]
    return getattr(operator, RELATIONS[condition.name])(*sides)


def value_at(expr, point):
    if expr.is_Symbol:
        return mp.mpf(point[expr == Y])
    if isinstance(expr, Numeral):
        return mp.mpf(expr.name)
    if not expr.args:
        return {sp.pi: +mp.pi, sp.E: +mp.e}.get(expr) or mp.mpf(expr.p) / expr.q
    if isinstance(expr, Call) and expr.name == "where":
        return value_at(expr.args[1 if holds(expr.args[0], point) else 2], point)
    args = [value_at(arg, point) for arg in expr.args]
    if isinstance(expr, Plus | Times):
        return mp.fsum(args) if isinstance(expr, Plus) else mp.fprod(args)
    if any(arg and abs(mp.mag(arg)) > 1400 for arg in args):
        raise NoValue
    function = power if isinstance(expr, Power) else TRUE.get(expr.name) or getattr(mp, expr.name)
    try:
        found = function(*args)
    except ValueError, ZeroDivisionError:
        raise NoValue from None
    if mp.im(found) or not mp.isfinite(found):
        raise NoValue
    return mp.re(found)


def program_of(expr):
    """Its outputs are the value, the two slopes, the second derivative in x, and the domain."""
    tape = Tape(2)
    record = Recorder(tape, {X: tape.variable(0), Y: tape.variable(1)})
    slopes = gradient(tape, value := record(expr))
    return Program(tape, [value, *slopes, gradient(tape, slopes[0])[0], *record.domain])


def parsed(text):
    return with_real_roots(expression(text))


def ranges(text, x, y=(0, 0)):
    return program_of(parsed(text))(np.array([x, y], float).T[:, :, None])[:, :, 0].T


def some_number(rng):
    size = rng.choice(
        [
            *(rng.uniform(0, 1), rng.uniform(0, 4), rng.uniform(0, 30), rng.uniform(0, 800)),
            *(rng.randrange(5), rng.randrange(9) * np.pi / 2, 10 ** rng.uniform(-20, 20), 0),
            *(10 ** rng.uniform(-323, 308), rng.choice([5e-324, 1.7e308, np.exp(-1), 1, 1])),
        ]
    )
    return rng.choice([-1.0, 1.0]) * size * rng.choice([1, 1, 1, 1 + 2**-52, 1 - 2**-53])


def some_interval(rng):
    a = some_number(rng)
    near = a * (1 - 10 ** rng.uniform(-16, 0))
    return sorted(
        [a, rng.choice([a, near, near, a + rng.random(), some_number(rng), 0, inf, -inf])]
    )


def some_point(rng, low, high):
    first, last = max(low, -1.75e308), min(high, 1.75e308)
    share = rng.random()
    choices = [first, last, share * first + (1 - share) * last, some_number(rng)]
    return min(max(rng.choice(choices), first), last)


def some_formula(rng, depth):
    if depth == 0:
        return rng.choice(["x", "x", "x", "y", "y", "1", "2", "0", "0.1", "pi", "1e-200", "1e200"])
    a, b, c = (f"({some_formula(rng, rng.randrange(depth))})" for _ in range(3))
    relation = rng.choice(["<", "<=", ">", ">=", "==", "!="])
    of_one = rng.choice(OF_X).replace("exp", "EXP").replace("cx", "CX").replace("x", a).lower()
    forms = [
        *(of_one, of_one, of_one, f"{a} + {b}", f"{a} - {b}", f"{a}*{b}", f"{a}/{b}"),
        *(f"{a}^{b}", f"{a}*{b}/{a}", f"{b}*{a}*{of_one}", f"{of_one}/{a}", f"{of_one} - {a}"),
        f"{rng.choice(['max', 'min', 'mod', 'atan2'])}({a}, {b})",
        f"where({rng.choice([f'{a} {relation} {c}', f'0 < {a} <= {c}'])}, {of_one}, {b})",
    ]
    return rng.choice(forms)


def is_within(true, ends, size):
    slack = size * mp.mpf(10) ** -750 if mp.mp.dps > 750 else 0
    return ends[0] - slack <= true <= ends[1] + slack


def fault(expr, found, point, other, axis):
    """Which claim the values at two points of a box deny. They differ along this axis."""
    try:
        value = value_at(expr, point)
        if not is_within(value, found[:, 0], 1 + abs(value)):
            return "value"
        if (found[1, 4:] < 0).any():
            return "domain"
        if run := mp.mpf(other[axis]) - point[axis]:
            slope = (value_at(expr, other) - value) / run
            if not is_within(
                slope, found[:, 1 + axis], 1 + abs(slope) + (1 + abs(value)) / abs(run)
            ):
                return "slope"
    except NoValue:
        pass
    return None


def check(text, rng, count):
    expr = parsed(text)
    boxes = [[some_interval(rng), some_interval(rng)] for _ in range(count)]
    found = program_of(expr)(np.array(boxes).T)
    assert (found[0] <= found[1]).all(), text
    assert (found[0] < inf).all() and (found[1] > -inf).all(), text
    for box, ends in zip(boxes, found.transpose(2, 0, 1), strict=True):
        point = [some_point(rng, *side) for side in box]
        axis = int("y" in text.replace("poly", "") and rng.random() < 0.5)
        other = [*point[:axis], some_point(rng, *box[axis]), *point[axis + 1 :]]
        with mp.workdps(45):
            doubt = fault(expr, ends, point, other, axis)
        if doubt:  # mpmath's own sums may have cancelled
            with mp.workdps(1000):
                assert not fault(expr, ends, point, other, axis), (text, box, point, other)


def test_every_function_has_a_form_or_is_known_to_lack_one():
    assert {name for name, row in FUNCTIONS.items() if row.interval is UNKNOWN} == WITHOUT_FORM


@pytest.mark.parametrize("text", OF_X + EXTREME)
def test_no_function_leaves_its_range_its_domain_or_the_bounds_on_its_slope(text):
    check(text, random.Random(text), 20 * FUZZ)


@pytest.mark.parametrize("seed", range(FUZZ))
def test_no_random_formula_does(seed):
    rng = random.Random(seed)
    for _ in range(100):
        with suppress(OutOfRange):
            check(some_formula(rng, 3), rng, 12)


@pytest.mark.parametrize("text", OF_X)
def test_at_a_point_the_value_and_two_derivatives_are_narrow(text):
    expr, checked = parsed(text), 0
    for x in (-2.3, -0.3, 0.7, 2.6):
        with mp.workdps(30), suppress(NoValue):
            true = list(mp.diffs(lambda u: value_at(expr, (u, 0)), mp.mpf(x), 2))
            for (low, high), each in zip(ranges(text, (x, x))[[0, 1, 3]], true, strict=True):
                assert low - 1e-25 <= each <= high + 1e-25
                assert high - low < 1e-9 * (1 + abs(each))
            checked += 1
    assert checked


@pytest.mark.parametrize(
    ("text", "x", "true"),
    [
        ("sin(x)/x", (-1, 1), (np.sin(1), 1)),
        ("sin(pi*x)^2/(pi*x)^2", (-1, 0.5), (0, 1)),
        ("(1 - exp(-2*x))/x", (0, inf), (0, 2)),
        ("x/(exp(x) - 1)", (0, 1), (1 / np.expm1(1), 1)),
        ("(1 - cos(x))/x^2", (-1, 1), (1 - np.cos(1), 0.5)),
        ("x*log2(x)", (0, 1), (-np.log2(np.e) / np.e, 0)),
        ("gamma(x)", (0, 2), (0.8856031944108887, inf)),
        ("mod(x, 2)", (-inf, inf), (0, 2)),
        ("sech(x)", (-inf, inf), (0, 1)),
        ("lambertw(x)", (-5, np.e), (-1, 1)),
        ("sum(mod(k, 2)*floor(k/2), k=1..5)", (0, 0), (3, 3)),
    ],
)
def test_ranges_are_tight_at_limits_poles_and_edges(text, x, true):
    assert ranges(text, x)[0] == pytest.approx(true, abs=1e-9)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("y*log(x)", 0),
        ("x^y", 1),
        ("0^y", 1),
        ("x*log10(x)", 0),
        ("where(log(x - 1) < 0, 1, 2)", 2),
    ],
)
def test_the_values_that_the_solver_gives_at_the_origin_are_held(text, value):
    for side in [(0, 0), (0, 1), (-1, 0), (-0.0, 0)]:
        found = ranges(text, side, side)
        assert found[0, 0] <= value <= found[0, 1]
        assert (found[4:, 1] >= 0).all()


def test_a_row_of_zero_leaves_the_slope_of_a_power_law_bounded():
    assert ranges("x*0^y", (1, 2), (1, 2))[:3].tolist() == [[0, 0]] * 3


def test_a_huge_odd_power_keeps_its_sign():
    low, high = ranges("x^(2^53 + 1)", (-1, -1))[0]
    assert low <= -1 <= high < 0
