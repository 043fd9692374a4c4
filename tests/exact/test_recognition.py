"""Closed forms of floats, and of the optima that runs find."""

import json
import math
import pickle

import numpy as np
import pytest
import sympy as sp
from sympy import E, Rational, log, pi, sqrt

from symgd import maximize, minimize
from symgd.exact.recognition import UndecidedError, candidates, is_zero, sign_of

THIRD = Rational(1, 3)


@pytest.mark.parametrize(
    "form",
    [
        Rational(-355, 113),
        Rational(17, 10**40),
        (25 - 5 * sqrt(7)) / 3,
        (169 - sqrt(7771)) / 20,
        (500 / pi) ** THIRD,
        -3 * pi / 4,
        sp.exp(Rational(-5, 7)),
        5 * log(5) / 2,
        1 / log(2),
        sp.atan(Rational(3, 4)) - pi,
        2 - log(3),
        40 / (4 + pi),
    ],
    ids=str,
)
def test_the_first_candidate_is_the_form_that_gave_the_float(form):
    assert abs((next(candidates(float(form))) - form).evalf(40)) < 1e-35 * abs(form)


def test_hardly_any_random_float_has_a_candidate():
    values = np.random.default_rng(0).lognormal(0, 2, 100).tolist()
    assert sum(any(candidates(value)) for value in values) <= 5
    assert [*candidates(math.inf), *candidates(math.nan)] == []


@pytest.mark.parametrize(
    "zero",
    [
        1 / (1 + sqrt(2)) - sqrt(2) + 1,
        sqrt(3 + 2 * sqrt(2)) - 1 - sqrt(2),
        sqrt(12) / 12 ** Rational(1, 6) - 12**THIRD,
        log(6) - log(2) - log(3),
        sp.sinh(log(2)) - Rational(3, 4),
        sp.sin(2 * sp.atan(THIRD)) - Rational(3, 5),
    ],
    ids=str,
)
def test_a_hidden_zero_is_told_from_a_number_very_near_it(zero):
    assert is_zero(zero)
    assert not is_zero(zero + Rational(1, 10**200))


def test_what_is_too_large_to_multiply_out_is_left_undecided():
    huge = (1 + sqrt(2) + sqrt(3)) ** 10**6
    assert not is_zero(huge - 1)
    with pytest.raises(UndecidedError):
        sign_of(huge - 1)


CAN = {"subject_to": "pi*r^2*h = 1000", "bounds": (0, None)}
# Three constraints meet at this vertex of two variables.
VERTEX = {"subject_to": ["3x <= 1", "7y <= 1", "3x + 7y <= 2"]}


@pytest.mark.parametrize(
    ("verb", "formula", "options", "point", "cost"),
    [
        (minimize, "x + 2/x", {"bounds": (0, None)}, [sqrt(2)], 2 * sqrt(2)),
        (minimize, "3x^2 - sqrt(x)", {"start": 1}, [12**THIRD / 12], -(2**THIRD) * 9**THIRD / 8),
        (minimize, "x*ln(x)", {}, [1 / E], -1 / E),
        (minimize, "(x - 1/3)^4", {}, [THIRD], 0),
        (minimize, "(x - a)^2 + x", {"fixed": {"a": 0.1}}, [Rational(-2, 5)], Rational(-3, 20)),
        (minimize, "abs(x^2 - 2)", {"start": 1}, [sqrt(2)], 0),
        (minimize, "max(x^2, (x - 1)^2 + 1/3)", {}, [2 * THIRD], Rational(4, 9)),
        (maximize, "sin(x)", {"bounds": (0, math.pi / 3)}, [pi / 3], sqrt(3) / 2),
        (maximize, "x + y", {"subject_to": "x^2 + y^2 = 1"}, [sqrt(2) / 2] * 2, sqrt(2)),
        (maximize, "x + y", VERTEX, [THIRD, Rational(1, 7)], Rational(10, 21)),
    ],
)
def test_an_optimum_has_its_closed_form(verb, formula, options, point, cost):
    result = verb(formula, **options)
    assert (list(result.exact.values()), result.exact_cost) == (point, cost)


def test_an_array_is_exact_in_its_own_shape():
    result = maximize("-sum(p[i]*ln(p[i]), i = 1..3)", subject_to="sum(p[i], i = 1..3) = 1")
    assert result.exact == {"p": sp.Array([THIRD] * 3)}
    assert result.to_dict()["exact"] == {"p": ["1/3"] * 3}
    assert pickle.loads(pickle.dumps(result)).exact == result.exact


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("x^2 + exp(x)", {}),
        ("(x - 1)^2 + 1e-20*exp(x)", {}),  # its float is 1
        ("(x - 1)^2 - 1e-20*exp(x)", {"bounds": (1, None)}),  # the bound does not hold it
        ("x^2*(1e12*x - sin(1))^2", {"start": 8e-13}),  # 0 is another minimum
        ("(x - 1.5)^2 + (x/2)^1000000000", {"start": 1}),
        ("(x + y)^2", {}),
        ("x^3", {"start": 1}),
    ],
)
def test_no_closed_form_is_claimed_where_it_does_not_hold(formula, options):
    assert minimize(formula, **options).exact is None


def test_each_format_prints_the_closed_form():
    can = minimize("2*pi*r^2 + 2*pi*r*h", **CAN)
    assert "r = ∛(500/π) = 5.419260701" in str(can)
    assert "f = 300 ∛(2 π) = 553.5810446" in str(can)
    assert r"\sqrt[3]{\frac{500}{\pi }}" in can.to_latex()
    box = maximize("x(20 - 2x)(30 - 2x)", bounds=(0, 10))
    assert "x = (25 - 5*sqrt(7))/3 = 3.923747815" in box.to_text(ascii=True)
    written = json.loads(box.render("json"))["exact"]["x"]
    assert sp.sympify(written) == (25 - 5 * sqrt(7)) / 3


@pytest.mark.parametrize(
    ("formula", "points"),
    [
        ("x^4 - 4x^2", [[2**0.5], [-(2**0.5)]]),
        ("(x + 1)^2*(x - 1.5)^2", [[-1], [1.5]]),
        ("cos(x)", [[math.pi], [-math.pi]]),
        ("(x^2 - 1)^2 + (y^2 - 4)^2", [[1, 2], [1, -2], [-1, 2], [-1, -2]]),
    ],
)
def test_equal_optima_are_listed_nearest_the_origin_first(formula, points):
    result = minimize(formula)
    listed = [list(minimum.params.values()) for minimum in result.minima]
    assert np.array(listed[: len(points)]) == pytest.approx(np.array(points))
    assert result.params == result.minima[0].params
