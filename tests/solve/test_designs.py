"""Design problems, at sizes that are quick and yet take the sparse paths.

Costs are checked by `reference`, which shares no code with symgd. The least costs come from
mathematics, from another algorithm, or from IPOPT with tolerances of 1e-11 and no relaxed bounds.
"""

import designs
import more_designs
import numpy as np
import pytest
import reference
from scipy.optimize import isotonic_regression, linear_sum_assignment

import symgd
from symgd.solve.ldl import factorise, factorise_definite
from symgd.solve.pattern import Pattern

BY_IPOPT = [
    (designs.chain, 500, 5.0685777901),
    (designs.cam, 400, -4.2756884792),
    (designs.rocket, 400, -1.0128366128),
    (designs.steering, 200, 0.5545770161),
    (designs.torsion, 30, -0.4173967281),
    (designs.surface, 15, 2.4960199402),
    (designs.portfolio, 60, 180.16293729),
    (designs.transport, 15, 32525.042098),
    (designs.entropy, 1000, -6.2701007122),
    (more_designs.robot, 200, 9.1413954984),
    (more_designs.catalyst, 300, -0.048057210811),
    (more_designs.heating, 15, 0.083447612497),
    (more_designs.classifier, 300, 93.097937989),
    (more_designs.minimax, 300, 0.018793529326),
]


def solved(problem, **changes):
    result = symgd.minimize(**problem | changes)
    assert result.success, result.message
    cost, missed = reference.evaluate(problem, result.params)
    assert missed < 1e-10
    assert result.cost == pytest.approx(cost, rel=1e-11, abs=1e-13)
    return result


@pytest.mark.parametrize(("make", "size", "least"), BY_IPOPT)
def test_a_design_costs_no_more_than_ipopt_finds(make, size, least):
    result = solved(make(size))
    assert result.cost <= least + 1e-9 * abs(least)  # a singular arc has lower minima close by
    assert result.outcome.descents == 0


def test_a_rising_sequence_is_that_of_pooled_adjacent_violators():
    problem = designs.isotonic(2000)
    result = solved(problem)
    pooled = isotonic_regression(problem["data"]["y"]).x
    assert result.verdict == "optimum"
    assert result.params["x"] == pytest.approx(pooled, abs=1e-12)
    assert (result.active[0] == (np.diff(pooled) == 0)).all()


def test_a_degenerate_assignment_costs_what_the_hungarian_method_finds():
    problem = more_designs.assignment(80)
    result, costs = solved(problem), problem["data"]["c"]
    assert result.cost == pytest.approx(costs[linear_sum_assignment(costs)].sum())
    assert result.steps < 40


def test_power_fills_the_quietest_channels_to_one_level():
    problem = more_designs.channels(1000)
    result, noise = solved(problem), problem["data"]["s"]
    level = -1 / result.multipliers[0]
    assert result.params["p"] == pytest.approx(np.maximum(level - noise, 0), abs=1e-10)


def test_charges_on_a_sphere_can_turn_without_changing_their_energy():
    result = solved(designs.electrons(48))
    assert result.verdict == "not-unique"
    assert result.cost == pytest.approx(968.713455344, rel=1e-10)  # Thomson's problem


def test_the_slight_curvature_of_a_singular_arc_is_not_taken_for_none():
    assert solved(designs.rocket(700)).verdict == "optimum"


def test_the_steps_against_an_obstacle_do_not_grow_with_the_grid():
    coarse, fine = (solved(designs.torsion(size)) for size in (25, 75))
    assert fine.verdict == "optimum"
    assert fine.steps < coarse.steps + 8


def test_a_trajectory_is_found_from_a_start_whose_linearisation_has_no_solution():
    problem = designs.steering(200)
    result = solved(problem, start=problem["start"] | {"y": 0}, search="local")
    assert result.cost == pytest.approx(solved(problem).cost, rel=1e-10)


def test_more_demand_than_supply_is_infeasible():
    problem = designs.transport(12)
    problem["data"]["demand"] = problem["data"]["demand"] + 1
    assert symgd.minimize(**problem).verdict == "infeasible"


def test_a_long_rising_sequence_can_rise_for_ever():
    result = symgd.minimize(
        "x[1] - x[300]", {"x": 0}, subject_to="x[i] <= x[i+1] for i = 1..299", bounds=(0, None)
    )
    assert result.verdict == "unbounded"


@pytest.mark.parametrize(
    ("term", "verdict"), [("(x[1] - 1)^4", "optimum"), ("0*x[1]", "not-unique")]
)
def test_a_direction_with_no_curvature_is_probed(term, verdict):
    result = symgd.minimize(
        f"{term} + sum((y[i] - 1)^2, i = 1..200)",
        {"x": 2, "y": 0},
        subject_to="x[i+1] = x[i] + y[i]^3 for i = 1..200",
    )
    assert result.verdict == verdict
    assert result.cost == pytest.approx(0, abs=1e-20)


@pytest.mark.parametrize("size", [100, 200, 400])
def test_a_large_inflection_is_no_optimum(size):
    result = symgd.minimize(
        "x[1]^3 + sum((y[i] - 1)^2, i = 1..n)",
        {"x": np.arange(size + 1.0), "y": 1},
        bounds={"x": (-2, 2000)},
        fixed={"n": size},
        subject_to="x[i+1] = x[i] + y[i]^3 for i = 1..n",
    )
    assert result.cost == pytest.approx(-8)


@pytest.mark.parametrize("reach", [1, 60, 399], ids=["banded", "sparse", "dense"])
def test_every_factorisation_solves_and_counts_the_negative_eigenvalues(reach):
    rng, size = np.random.default_rng(reach), 400
    rows, columns = np.triu_indices(size, 1)
    near = np.isin(columns - rows, (1, reach)) | (reach == size - 1)
    pattern = Pattern.of(rows[near], columns[near], size)[0]
    entries, right = rng.uniform(-1, 1, (2, len(pattern.rows))) / size, rng.normal(size=size)
    entries[:, pattern.on_diagonal] = [np.ones(size), rng.choice([-1, 1], size)]
    matrices, shifts = pattern.dense(entries), 1e-12 * entries[:, pattern.on_diagonal]
    for matrix, factors in zip(matrices, factorise(pattern, entries, shifts), strict=True):
        assert factors.negatives == (np.linalg.eigvalsh(matrix) < 0).sum()
        assert matrix @ factors.solve(right) == pytest.approx(right, abs=1e-8)
    assert matrices[0] @ factorise_definite(pattern, entries[0])(right) == pytest.approx(right)
    assert factorise_definite(pattern, entries[1]) is None


def test_a_callback_stops_a_descent_against_an_obstacle():
    result = symgd.minimize(**designs.torsion(25), callback=lambda step: step.step == 3)
    assert (result.verdict, result.steps) == ("step-limit", 3)
