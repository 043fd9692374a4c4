"""Proofs where rounding, scale or the way a formula is written could mislead."""

import math

import pytest

from symgd import fit, minimize

POSITIVE = {"bounds": (0, None)}


@pytest.mark.parametrize(
    ("formula", "options", "occurs"),
    [
        ("1e14*(x - y)^2 - x*y", {"bounds": (-1, 2), "start": {"x": -1, "y": -1}}, -4),
        ("x^2 + 2.000000000000002*x*y + y^2", {"start": {"x": 0, "y": 0}}, -1),
        ("1e12*abs(x - y) + abs(x - 5) + 1", {}, 1),
    ],
)
def test_rounding_does_not_pass_for_a_proof_by_convexity(formula, options, occurs):
    result = minimize(formula, **options)
    assert result.bound is None or result.bound <= occurs
    assert not result.proven or result.cost == pytest.approx(occurs)


@pytest.mark.parametrize(
    ("formula", "options", "best"),
    [
        ("0.01*x^2 + 0.06*x*y + 0.09*y^2 + 1", {}, 1),
        ("x*log(x/y) + y^2 - x", POSITIVE, -0.25),
        ("x*log(2*x)", {}, -0.5 / math.e),
        ("(x - 1)^2/y + y", {"bounds": {"y": (1, None)}}, 1),
        ("log(cosh(x - 1)) + 1", {}, 1),
        ("2^x + 0.5^x", {}, 2),
        ("exp(x)*exp(-y) + exp(y - x) + x^2", {}, 2),
    ],
)
def test_convexity_is_seen_in_other_ways_of_writing(formula, options, best):
    result = minimize(formula, **options)
    assert result.proven and "convex" in result.message
    assert result.cost == pytest.approx(best)


@pytest.mark.parametrize(
    "formula",
    ["x*log(-2*x)", "x*log(x/y)", "x*log(x*z)", "x^2/y", "-x^2/z", "0.5^(x^2)", "y*exp(x)"],
)
def test_near_misses_of_those_rules_are_not_convex(formula):
    bounds = {"x": (-2, 2), "y": (-2, 2), "z": (1, 2)}
    start = {"x": -1 if "-2" in formula else 1, "y": 1, "z": 1}
    result = minimize(f"{formula} + y + z", start, bounds=bounds, method="gd", max_steps=0)
    assert not result.compiled.nlp.convex


@pytest.mark.parametrize(
    ("formula", "bounds", "first"),
    [
        ("x^4 + y^4 - 4*x*y", (-1000, 900), [1, 1]),
        ("(x^2 + y - 11)^2 + (x + y^2 - 7)^2", (-1000, 900), [3, 2]),
        ("(x^2 - 1e-12)^2", None, [1e-6]),
        ("-cos(x - 3)", (-1e6, 2e6), [3]),
        ("abs(x*y - 1) + abs(x - y)", (-2, 3), [1, 1]),
        ("abs(x^2 - 1) + abs(y^2 - 2)", None, [1, math.sqrt(2)]),
    ],
)
def test_a_proof_ends_on_the_first_of_equal_optima(formula, bounds, first):
    result = minimize(formula, bounds=bounds)
    assert result.proven and result.point == pytest.approx(first)


@pytest.mark.parametrize(("formula", "best"), [("x^2 - 3*x^(2/3)", -2), ("x^2 + 6*x^(1/3)", -5)])
def test_a_square_outgrows_a_real_root(formula, best):
    result = minimize(formula)
    assert result.proven and result.cost == pytest.approx(best) and result.bound <= best


def test_a_fit_does_not_report_that_squares_are_not_negative():
    data = {"t": [0, 1, 2, 3, 4], "y": [4.0, 2.2, 1.3, 1.2, 1.0]}
    result = fit("y = a*exp(-k*t) + c", data, start={"a": 3, "k": 1, "c": 1})
    assert result.bound == 0 and "nowhere" not in result.message


def test_whoever_asked_for_a_proof_is_not_told_to_ask():
    message = minimize("x^4 - 3*x^2 + x", 2, search="local", prove=True).message
    assert "not the global minimum" in message and "with prove" not in message
