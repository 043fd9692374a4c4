import numpy as np
import pytest

import symgd


def test_a_search_lists_the_minima_it_met_and_claims_no_proof():
    result = symgd.minimize("(x^2 + y - 11)^2 + (x + y^2 - 7)^2 + x/10", prove=False)
    signs = {tuple(np.sign([*minimum.params.values()])) for minimum in result.minima}
    assert len(result.minima) == len(signs) == 4  # Himmelblau's function has one in each quadrant
    assert result.minima[0].params == result.params and result.params["x"] < -3.7
    assert "no proof" in result.message


@pytest.mark.parametrize("seed", range(3))
def test_the_lowest_of_a_million_wells_is_found(seed):
    centre = np.random.default_rng(seed).uniform(-3, 3, 6).round(3)
    terms = [f"(x{k} - ({c}))^2 - 10*cos(2pi*(x{k} - ({c})))" for k, c in enumerate(centre)]
    result = symgd.minimize(" + ".join(terms), bounds={f"x{k}": (-5.12, 5.12) for k in range(6)})
    assert list(result.params.values()) == pytest.approx(centre)


def test_a_search_is_repeatable_and_a_start_keeps_it_local():
    formula = "sin(5x) + (x - 2)^2/10"
    assert symgd.minimize(formula).to_dict() == symgd.minimize(formula).to_dict()
    assert symgd.minimize(formula, {"x": -4}).params["x"] < -3
    everywhere = symgd.minimize(formula, {"x": -4}, search="global")
    assert everywhere.params == pytest.approx(symgd.minimize(formula).params, rel=1e-15)


def test_a_chain_of_thousands_is_solved_through_its_sparse_hessian():
    result = symgd.minimize(
        "sum((x[i+1] - x[i])^2, i = 0..n) + x[0]^2 + (x[n+1] - 1)^2", {"x": 0}, fixed={"n": 4998}
    )
    assert result.verdict == "optimum"
    assert result.params["x"] == pytest.approx(np.arange(1, 5001) / 5001, rel=1e-9)


def test_a_ring_is_too_wide_a_band_and_is_solved_all_the_same():
    target = np.sin(np.arange(1, 401))
    formula = (
        "sum((x[i+1] - x[i])^2, i = 1..399) + (x[400] - x[1])^2 + sum((x[i] - t[i])^2, i = 1..400)"
    )
    matrix = 3 * np.eye(400) - np.roll(np.eye(400), 1, 0) - np.roll(np.eye(400), -1, 0)
    result = symgd.minimize(formula, {"x": 0.5}, fixed={"t": target})
    assert result.params["x"] == pytest.approx(np.linalg.solve(matrix, target), abs=1e-12)


def test_a_long_sum_walks_off_its_saddle_and_sees_its_level_floor():
    assert symgd.minimize("sum((x[i]^2 - 1)^2, i = 1..400)", {"x": 0}).cost == 0
    assert (
        symgd.minimize("sum((x[i+1] - x[i])^2, i = 1..399)", {"x": np.arange(400)}).verdict
        == "not-unique"
    )


def test_a_search_under_equalities_keeps_its_lowest_end():
    # Haverly's pooling problem has the local optima 100 and 400.
    bounds = dict.fromkeys(["A", "B", "cx", "cy", "px", "py"], (0, 300))
    bounds |= {"x": (0, 100), "y": (0, 200), "p": (1, 3)}
    constraints = ["px + py = A + B", "x = px + cx", "y = py + cy", "p*(px + py) = 3A + B"]
    constraints += ["p*px + 2cx <= 2.5x", "p*py + 2cy <= 1.5y"]
    result = symgd.maximize(
        "9x + 15y - 6A - 16B - 10(cx + cy)", subject_to=constraints, bounds=bounds
    )
    assert result.success and result.cost == pytest.approx(400)


def test_an_inflection_is_not_listed_among_the_maxima():
    (only,) = symgd.maximize("p^7*(1 - p)^3").minima
    assert only.params["p"] == pytest.approx(0.7)
