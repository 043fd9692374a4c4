"""Optima where the formula is not regular, and points that only look like optima."""

import math

import pytest

import symgd

MIXTURE = "d*(-70 + log(d/(d + m + o))) + m*(-25 + log(m/(d + m + o))) + o*log(o/(d + m + o))"


@pytest.mark.parametrize(
    ("formula", "options", "cost"),
    [
        ("((1 + r)^60 - 1)/r", {"bounds": {"r": (0, 0.1)}}, 60),
        ("(x - sin(x))/x^3", {"bounds": {"x": (-1, 1)}}, 0.1585290151921035),
        ("sqrt(2x - y) + (x - 1)^2 + (y - 7)^2", {"start": {"x": 9, "y": 1}}, 5),
        ("(x - y)^1.5 + x^2 + (y - 4)^2", {}, 8),
        ("where(x + y >= 2, x^2 + y^2, 9 + x^2)", {}, 2),
        ("x^2", {"subject_to": ["2/x <= 1", "x >= 0"]}, 4),
        ("x + 1", {"subject_to": ["y <= x^3", "y >= 0"]}, 1),
        ("x - 3y", {"subject_to": "abs(x) + abs(y - 1) <= 2"}, -9),
        ("x + 2y", {"subject_to": "abs(x) + abs(y) = 1"}, -2),
        ("x", {"subject_to": "max(abs(x - 9), 100*abs(y - x)) <= 0.1"}, 8.9),
        ("x", {"subject_to": "log(x) >= 95"}, math.exp(95)),
        ("1 + x*log(x) + y*log(y) + 30y", {"subject_to": "x + y = 1"}, 1),
        ("1 + x + y", {"subject_to": "sqrt(x) + sqrt(y) <= 1"}, 1),
        ("x", {"subject_to": "sqrt(1 - x^2 - y^2) >= 0"}, -1),
        ("(x + 2)^2 + y^2", {"subject_to": "sqrt(x + y) <= 3"}, 2),
        ("sqrt(x - y) + sqrt(x + y) + x", {}, 0),
        ("sqrt(x + 2y - 1) + x^2 + y^2", {"start": {"x": 3, "y": 1}}, 0.2),
        ("x + y", {"subject_to": "x^2 + y^2 <= 0"}, 0),
        ("x", {"subject_to": "y^2 <= x^3"}, 0),
        ("x^2 + 1000", {"subject_to": "x >= 1e-5"}, 1000),
        ("1e250*((x - 1)^2 - 1)", {}, -1e250),
        ("(x - y)^2 + (x/1e9 - 1)^2", {}, 0),
        (
            MIXTURE,
            {
                "bounds": dict.fromkeys("dmo", (0, None)),
                "subject_to": ["d + m = 1", "2d + m + 2o = 2"],
            },
            -70,
        ),
    ],
)
def test_an_irregular_optimum_is_found(formula, options, cost):
    result = symgd.minimize(formula, **options)
    assert (result.verdict, result.cost) == ("optimum", pytest.approx(cost, rel=1e-9))


@pytest.mark.parametrize(
    ("formula", "options", "verdict"),
    [
        ("x^4 + y^4 + z^4 - 3.5*x^2*y*z", {"start": dict.fromkeys("xyz", 0)}, "unbounded"),
        ("cbrt(x - 2)", {}, "unbounded"),
        ("x + 4y", {"subject_to": "x*y = 3"}, "unbounded"),
        ("-x", {"subject_to": "y = x^2"}, "unbounded"),
        ("x*y", {"subject_to": ["x >= 0", "y >= 0"]}, "not-unique"),
        ("(x - 1)^2", {"subject_to": "exp(-x) <= 0"}, "infeasible"),
        ("x - y", {"subject_to": ["x*y = 2", "x = 0"]}, "infeasible"),
        # Valleys that fall for ever, until rounding hides the slope.
        ("(x - y)^2 + x", {}, "unbounded"),
        ("cosh(2x - 3y) + x + 5y", {}, "unbounded"),
        ("(x - y)^2 - log(x)", {}, "unbounded"),
        ("cosh(2x - y) + 0.001y", {}, "unbounded"),
        ("sqrt(1 + (7x - 2y)^2) + x", {"start": {"x": 2, "y": 1}}, "unbounded"),
        ("(0.1x - y + 4)^4 - sqrt(x)", {}, "unbounded"),
        ("cosh(7x - 7y + 4) + x", {"start": {"x": 2, "y": 1}}, "unbounded"),
        ("x - y", {"subject_to": ["x >= y", "x + y >= 1e12"]}, "not-unique"),
        ("atanh(min(x, 2)) + y", {}, "unbounded"),
        ("max(abs(x), y)*y + x", {"subject_to": "sinh(x) <= -1"}, "unbounded"),
        ("abs(x - 1e50) - x/2", {}, "optimum"),
        ("(x - 1e45)^2", {}, "optimum"),
        ("(0.1x - 7y)^4", {}, "not-unique"),
        ("(x*y/1e30 - 1)^2", {}, "not-unique"),
        ("(x - y)^2 + 1/x", {"subject_to": "x >= 1"}, "unbounded"),
        ("sum((x[i+1] - x[i])^2, i=1..59) + x[1]", {}, "unbounded"),
        # The open side of a jump.
        ("where(x > 0, x, 1)", {}, "unbounded"),
        ("where(x <= 1, (x - 2)^2 + 5, x^2)", {}, "unbounded"),
        # Constraints that only rounding meets.
        ("y^2", {"subject_to": "tanh(x) >= 1"}, "infeasible"),
        ("y^2", {"subject_to": ["x/(1 + x) >= 1", "x >= 0"]}, "infeasible"),
        ("y^2", {"subject_to": "sqrt(x^2 + 1) <= x"}, "infeasible"),
        ("y^2", {"subject_to": "x + 1e10 = 1e10 + 5"}, "optimum"),
    ],
)
def test_what_only_looks_like_an_optimum_is_told_from_one(formula, options, verdict):
    assert symgd.minimize(formula, **options).verdict == verdict


@pytest.mark.parametrize(
    ("constraint", "slope"), [("max(x, y) = 1", 2), ("-min(-x, -2y) = 2", 1.5)]
)
def test_a_multiplier_on_a_kink_is_the_slope_of_the_optimum(constraint, slope):
    result = symgd.maximize("x + y", subject_to=constraint)
    assert result.multipliers == pytest.approx([slope])


@pytest.mark.parametrize("formula", ["floor(x) - x", "-mod(x, 3)", "(x - 1)^2 + 3*step(x)"])
def test_the_open_side_of_a_functions_jump_is_no_minimum(formula):
    assert not symgd.minimize(formula, {"x": -0.5}).success


def test_the_closed_side_of_a_functions_jump_is_one():
    result = symgd.minimize("(x - 2.5)^2 + ceil(x)")
    assert result.success and (result.params["x"], result.cost) == pytest.approx((2, 2.25))
