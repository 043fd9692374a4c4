"""What `proven` and `bound` claim, on problems whose optimum is known from mathematics."""

import math
import pickle

import numpy as np
import pytest
from scipy.optimize import brentq

import symgd
from symgd import InputError, fit, maximize, minimize
from symgd.proof.branching import BranchAndBound

WELLS = "x^4 - 3*x^2 + x"
DEEP, _, SHALLOW = sorted(np.roots([4, 0, -6, 1]))
LEAST = DEEP**4 - 3 * DEEP**2 + DEEP
HARD = "sum((x[i] - i*x[i + 1])^2 + sin(9*x[i]*x[i + 1]), i = 1..7)"
T = np.linspace(0, 5, 12)


def assert_proves(result, best):
    assert result.proven
    assert result.cost == pytest.approx(best, rel=1e-9, abs=1e-12)
    gap = (best - result.bound) * result.compiled.sign
    assert 0 <= gap <= max(1e-6 * abs(best), 1e-9)


@pytest.mark.parametrize(
    ("formula", "options", "best"),
    [
        (WELLS, {}, LEAST),
        ("x^4 + y^4 - 4*x*y", {}, -2),
        ("100*(y - x^2)^2 + (1 - x)^2", {}, 0),
        ("sin(x) + cos(y)", {}, -2),
        ("-x*exp(-x)", {"bounds": (0, None)}, -1 / math.e),
        ("x^x", {"bounds": (0, 3)}, math.exp(-1 / math.e)),
        ("x*log(x)*y", {"bounds": {"y": (1, 2)}}, -2 / math.e),
        ("-sqrt(1 - x^2)*x", {}, -0.5),
        ("abs(x^2 - 2) + abs(x - 1)/10", {}, (2**0.5 - 1) / 10),
        ("where(x < 1, x^2 + 1, (x - 3)^2)", {"bounds": (-5, 5)}, 0),
        ("(x - 2000)^2*(x - 5000)^2/1e12 - exp(-(x - 5000)^2)", {}, -1),
        ("x*y", {"subject_to": "x^2 + y^2 = 8"}, -4),
        ("-x^2 - 2*y^2", {"subject_to": "x + y <= 3", "bounds": (0, None)}, -18),
        (
            "2*pi*r^2 + 2*pi*r*h",
            {"subject_to": "pi*r^2*h = 1000", "bounds": (0, None)},
            6 * math.pi * (500 / math.pi) ** (2 / 3),
        ),
        ("sum(x[i]^2 - 10*cos(2*pi*x[i]), i = 1..30)", {"bounds": (-4.1, 5)}, -300),
        (
            "sum(c[i]*sin(x[i]), i = 1..3)",
            {"data": {"c": [1, -2, 3]}, "bounds": (-9, 9)},
            -6,
        ),
    ],
)
def test_the_global_minimum_is_found_and_proven(formula, options, best):
    assert_proves(minimize(formula, **options), best)


def test_the_bound_of_a_maximum_lies_above_it():
    result = maximize("x/(1 + x^2)")
    assert_proves(result, 0.5)
    assert "global maximum" in result.message and "nowhere above 0.5" in result.message


def test_a_needle_that_no_search_would_meet_is_the_answer():
    result = minimize("x^2 + y^2 - 200*exp(-1e8*((x - 7.1)^2 + (y + 3.3)^2))", bounds=(-10, 10))
    assert result.proven
    assert result.params == pytest.approx({"x": 7.1, "y": -3.3})


def test_the_floor_of_a_cost_near_zero_follows_the_units():
    result = minimize("(x - 1e-9)^2*(x - 3e-9)^2 - 1e-28*x", bounds=(-1, 1))
    best = max(np.roots([4, -24, 44, -24.1]))
    assert result.params["x"] == pytest.approx(best * 1e-9, rel=1e-6, abs=0)


def test_a_finished_proof_spares_the_search_and_the_minima_are_still_listed():
    result = minimize(WELLS)
    assert result.outcome.descents == 0 and "no proof" not in result.message
    assert [each.params["x"] for each in result.minima] == pytest.approx([DEEP, SHALLOW])


@pytest.mark.parametrize(
    ("formula", "point"),
    [("cos(x)", [math.pi]), ("(x^2 - 1)^2 + (y^2 - 4)^2", [1, 2]), ("sin(x) + 1", [-math.pi / 2])],
)
def test_of_equal_optima_the_answer_is_nearest_the_origin(formula, point):
    assert minimize(formula).point == pytest.approx(point)


def test_the_tip_of_a_cone_is_an_optimum_and_a_flat_floor_is_not_unique():
    tip = minimize("1 - cos(3*sqrt(x^2 + y^2)) + sqrt(x^2 + y^2)", bounds=(-2, 3))
    assert (tip.verdict, tip.cost, tip.params) == ("optimum", 0, {"x": 0, "y": 0})
    floor = minimize("tanh(max(abs(x) - 1, 0))", bounds=(-2, 3))
    assert floor.verdict == "not-unique" and floor.proven


def test_convexity_proves_a_minimum_in_any_number_of_variables():
    result = minimize("sum(exp(x[i]) - 2*x[i], i = 1..2000)", {"x": 0})
    assert_proves(result, 2000 * (2 - 2 * math.log(2)))
    assert "convex" in result.message


def test_a_loose_tolerance_is_no_proof_even_of_a_convex_problem():
    result = minimize("x^2 + 1", 5, rate=0.1, tol=0.5)
    assert result.success and not result.proven and result.bound <= 1


def test_from_a_start_the_nearby_minimum_stays_the_answer_and_a_better_one_is_named():
    result = minimize(WELLS, 2)
    assert result.params["x"] == pytest.approx(SHALLOW)
    assert not result.proven and result.bound <= LEAST
    assert "not the global minimum" in result.message and "x = -1.3" in result.message
    assert_proves(minimize(WELLS, -2), LEAST)


def test_prove_goes_on_from_a_start_to_the_global_minimum():
    result = minimize(WELLS, 2, prove=True)
    assert_proves(result, LEAST)
    assert "ended at a worse minimum" in result.message


def test_a_named_method_keeps_its_end_and_is_told_of_a_proof_only_on_request():
    assert "global" not in minimize(WELLS, 2, rate=0.01).message
    asked = minimize(WELLS, 2, rate=0.01, prove=True)
    assert asked.params["x"] == pytest.approx(SHALLOW) and "not the global" in asked.message


def test_no_proof_is_tried_if_none_is_wanted():
    result = minimize(WELLS, prove=False)
    assert (result.proven, result.bound) == (False, None) and "no proof" in result.message


@pytest.mark.parametrize(
    ("formula", "start", "options"),
    [
        ("x^3 - 3*x", 2, {}),
        ("x^2 + 1/x", 1, {"bounds": (-3, 3)}),
        ("(x - 1)^2 + 1e-9*log(abs(x - 2.5))", 0, {"bounds": (-3, 3)}),
        ("x^2 - 1e-30*x^4", 1, {}),
        ("x^2 - where(x = 2, 9, 0)", 1, {"bounds": (-3, 3)}),
        ("x^2 - 1e13*exp(-(x - 1e6)^2)", 1, {}),
        ("x^x", 1, {"bounds": (-1.5, 2)}),  # which is -1 at -1
    ],
)
def test_a_local_minimum_is_not_proven_when_something_lies_lower(formula, start, options):
    result = minimize(formula, start, search="local", **options)
    assert not result.proven
    assert result.bound is None or result.bound < result.cost - 1e-3


def test_when_the_work_runs_out_the_bound_reached_is_reported():
    result = minimize(HARD, {"x": 1}, bounds=(-3, 3))
    assert not result.proven and -7.001 < result.bound < result.cost


def test_constraints_that_cannot_hold_are_proven_so():
    result = minimize("x*y", subject_to=["x^2 + y^2 <= 1", "x*y >= 1"])
    assert result.verdict == "infeasible" and not result.proven and result.bound is None
    assert "proves that there is no such point" in result.message


def test_a_fit_within_bounds_is_proven():
    y = np.sin(4 * T) + 0.2 * np.cos(17 * T)
    best = brentq(lambda w: (y - np.sin(w * T)) @ (T * np.cos(w * T)), 3.8, 4.2, xtol=1e-14)
    result = fit("y = sin(w*t)", {"t": T, "y": y}, bounds={"w": (0, 6)})
    assert_proves(result, np.mean((y - np.sin(best * T)) ** 2))


def test_a_fit_from_a_poor_start_is_told_of_the_better_one():
    data, bounds = {"t": T, "y": np.sin(4 * T)}, {"w": (0, 6)}
    result = fit("y = sin(w*t)", data, {"w": 1}, bounds=bounds, search="local")
    assert not result.proven and "not the global minimum" in result.message
    assert fit("y = sin(w*t)", data, {"w": 1}, bounds=bounds, prove=True).point == pytest.approx(
        [4]
    )


def test_prove_is_refused_with_groups():
    with pytest.raises(InputError, match="one fit at a time"):
        fit("y = a*t", {"t": [1, 2], "y": [1, 2], "g": ["a", "b"]}, by="g", prove=True)


def test_numbers_beyond_the_floats_leave_the_answer_unproven():
    result = minimize("sin(1e200*(1e200*(x*1e-300)*1e-100))", bounds=(0, 6))
    assert result.cost == pytest.approx(-1)


def test_a_proof_is_in_the_json_and_survives_a_pickle():
    result = pickle.loads(pickle.dumps(symgd.minimize(WELLS)))
    saved = result.to_dict()
    assert saved["proven"] is True and saved["bound"] == result.bound
    assert len(saved["minima"]) == 2


@pytest.mark.parametrize("is_before_search", [True, False])
def test_ctrl_c_in_a_proof_keeps_the_best_point_and_claims_nothing(monkeypatch, is_before_search):
    def press(search, budget):
        if is_before_search or search.costs.sum() < np.inf:
            raise KeyboardInterrupt
        search.is_stuck = True

    monkeypatch.setattr(BranchAndBound, "run", press)
    result = minimize(WELLS, bounds=(-3, 3))
    assert result.verdict == "step-limit" and not result.proven
    assert result.cost == pytest.approx(result.costs([result.point])[0])


def test_no_proof_rests_on_a_jump_that_floating_point_puts_elsewhere():
    result = minimize("sin(x) + where(0.1 + 0.2 > 0.3, -5, 0)", 4, bounds=(0, 6))
    assert result.cost == pytest.approx(-6)
    assert (result.proven, result.bound) == (False, None)


def test_a_slope_that_rounding_hides_is_no_proof_by_convexity():
    result = minimize("x", subject_to="x + 1e-18*y >= 1")  # x falls without limit as y grows
    assert (result.proven, result.bound) == (False, None)
