"""Optima where the formula is not regular, and points that only look like optima."""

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
    ],
)
def test_what_only_looks_like_an_optimum_is_not_called_one(formula, options, verdict):
    assert symgd.minimize(formula, **options).verdict == verdict
