"""Ties between candidates, and answers that a teacher would mark down."""

import math

import pytest
import sympy as sp

import symgd


def words(result: object) -> str:
    return " ".join(str(result).split())


@pytest.mark.parametrize(
    ("formula", "bounds"),
    [("sin(x)*tanh(x)", (30, 40)), ("x*sin(x) + exp(x - 50)", (-3, 3))],
)
def test_values_that_differ_below_the_last_digit_do_not_share_the_maximum(formula, bounds):
    result = symgd.critical(formula, bounds={"x": bounds})
    assert result.highest == []
    assert len(result.lowest) == 1
    assert "The candidates for the absolute maximum are too close to rank." in words(result)


@pytest.mark.parametrize(
    ("formula", "bounds", "apart"),
    [
        ("(x - 1)*sin(x - 1)", (-2, 4), 2 * 2.028757838110434),  # tan(u) = -u
        ("exp(sin(x)) + cos(3x)", (0, 13), 2 * math.pi),
    ],
)
def test_mirror_images_and_repeats_share_the_maximum(formula, bounds, apart):
    first, second = symgd.critical(formula, bounds={"x": bounds}).highest
    assert second.params["x"] - first.params["x"] == pytest.approx(apart)


def test_demand_has_a_tidy_multiplier_and_lists_its_corners_once():
    positive = {"x": (0, None), "y": (0, None)}
    budget = "px*x + py*y = M"
    text = words(symgd.critical("x^a*y^(1-a)", subject_to=budget, wrt=["x", "y"], bounds=positive))
    assert "λ = (a/px)^a ((1 - a)/py)^(1 - a)" in text
    assert text.count("(0, M/py)") == text.count("(M/px, 0)") == 1
    assert "(M/px, 0) a < 1" in text
    assert "or the formula not continuous on it" in text  # for a > 1, it has a pole at y = 0


@pytest.mark.parametrize(("sign", "square"), [("-", "sin(x)**2"), ("+", "cos(x)**2")])
def test_a_double_angle_becomes_a_square(sign, square):
    assert symgd.derive(f"x/2 {sign} sin(2x)/4").simplified["x"] == sp.sympify(square)


def test_a_pole_at_zero_is_named_as_zero():
    assert "without limit near r = 0. " in symgd.minimize("2*pi*r^2 + 2000/r").message


def test_bounds_are_shown_as_they_are_taken():
    text = words(symgd.critical("sin(x)", bounds={"x": (0.1, 2 * math.pi)}))
    assert "Bounds 0.1 ≤ x ≤ 2 π" in text
