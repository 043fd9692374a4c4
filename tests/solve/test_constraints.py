import numpy as np
import pytest
from scipy.optimize import nnls

import symgd
from symgd.compile.terms import Terms


def test_a_multiplier_is_how_fast_the_optimum_moves_with_the_right_side():
    result = symgd.maximize("x*y", subject_to=["x + y = 10"], bounds={"x": (0, None)})
    assert result.params == pytest.approx({"x": 5, "y": 5}, rel=1e-13)
    assert result.multipliers == pytest.approx([5])  # the best product is b^2/4


def test_a_linear_programme_ends_on_its_vertex_with_its_shadow_prices():
    result = symgd.maximize(
        "3x + 2y", subject_to=["x + y <= 4", "x + 3y <= 9", "0 <= x <= 3"], bounds={"y": (0, None)}
    )
    assert (result.verdict, result.active) == ("optimum", [True, False, False, True])
    assert result.params == pytest.approx({"x": 3, "y": 1}, rel=1e-13)
    assert result.multipliers == pytest.approx([2, 0, 0, 1])


def test_a_bound_has_a_multiplier_too():
    result = symgd.minimize("(x - 1)^2 + (y - a)^2", bounds={"x": (3, None)}, fixed={"a": 7})
    assert (result.params, result.active_bounds) == ({"x": 3, "y": 7, "a": 7}, {"x": 4})


@pytest.mark.parametrize("volume", [3.3e-4, 330, 3.3e11])
@pytest.mark.parametrize("method", ["auto", "newton"])
def test_the_best_can_is_as_tall_as_it_is_wide_in_any_units(volume, method):
    start = None if method == "auto" else dict.fromkeys("rh", volume ** (1 / 3))
    result = symgd.minimize(
        "2pi*r^2 + 2pi*r*h",
        start,
        subject_to=f"pi*r^2*h = {volume}",
        bounds=dict.fromkeys("rh", (0, None)),
        method=method,
    )
    radius = (volume / (2 * np.pi)) ** (1 / 3)
    assert result.verdict == "optimum"
    assert result.params == pytest.approx({"r": radius, "h": 2 * radius}, rel=1e-9)


@pytest.mark.parametrize(
    ("formula", "constraints", "verdict"),
    [
        ("x + y", ["x + y >= 1"], "not-unique"),
        ("x^2 + y^2", ["x^2 + y^2 >= 1"], "not-unique"),
        ("x^2 + y^2", ["x + y = 1", "2x + 2y = 2"], "optimum"),
        ("x + 2y", ["abs(x) + abs(y) <= 1"], "optimum"),
        ("x", ["x <= y"], "unbounded"),
        ("x*y", ["log2(y) = 10"], "unbounded"),
        ("x + 2y", ["max(abs(x), abs(y)) <= 1"], "optimum"),
        ("y", ["(x - 1)^2 + y^2 <= 1", "(x + 1)^2 + y^2 <= 1"], "optimum"),
        ("x^2", ["x >= 2", "x <= 1"], "infeasible"),
        ("x^2", ["x >= 1.00001", "x <= 1"], "infeasible"),
    ],
)
def test_verdicts_hold_under_constraints(formula, constraints, verdict):
    assert symgd.minimize(formula, subject_to=constraints).verdict == verdict


def test_the_formula_is_never_evaluated_outside_the_bounds(monkeypatch):
    seen, evaluate = [], Terms.__call__
    monkeypatch.setattr(
        Terms,
        "__call__",
        lambda self, points, *rest: seen.append(points) or evaluate(self, points, *rest),
    )
    bounds = dict.fromkeys("xy", (0.25, 2))
    for options in (
        {},
        {"method": "nesterov", "rate": 0.3, "max_steps": 50},
        {"method": "bfgs"},
        {"subject_to": "x + y >= 1"},
    ):
        assert str(symgd.minimize("sqrt(x) + abs(y - x) + (y - 3)^2", bounds=bounds, **options))
    points = np.concatenate(seen)
    assert points.min() == 0.25 and points.max() == 2


def test_a_fit_keeps_to_a_constraint_and_its_errors_follow():
    rng = np.random.default_rng(0)
    u, v = rng.normal(size=(2, 40))
    data = {"u": u, "v": v, "y": 0.3 * u + 0.8 * v + 0.1 * rng.normal(size=40)}
    tied = symgd.fit("y = a*u + b*v", data, subject_to="a + b = 1")
    eliminated = symgd.fit("y = a*u + (1 - a)*v", data)
    assert tied.params["a"] == pytest.approx(eliminated.params["a"], rel=1e-10)
    assert tied.stderr == pytest.approx(dict.fromkeys("ab", eliminated.stderr["a"]), rel=1e-8)


def test_an_optimal_edge_between_bounds_is_not_unique():
    result = symgd.minimize("x + y", subject_to="x + y >= 1", bounds=dict.fromkeys("xy", (0, None)))
    assert (result.verdict, result.cost) == ("not-unique", pytest.approx(1))


@pytest.mark.parametrize("shift", [0, 9530.1])
def test_the_largest_box_in_an_ellipsoid_is_found_wherever_it_lies(shift):
    x, y, z = (f"({name} - {shift})" for name in "xyz")
    result = symgd.maximize(
        f"{x}*{y}*{z}",
        dict.fromkeys("xyz", shift + 1),
        subject_to=f"{x}^2 + 2*{y}^2 + 4*{z}^2 <= 48",
    )
    assert (result.verdict, result.cost) == ("optimum", pytest.approx(16 * np.sqrt(2)))


@pytest.mark.parametrize(
    ("gap", "verdict"), [(0.1, "infeasible"), (1e-3, "infeasible"), (-0.1, "unbounded")]
)
def test_running_far_out_does_not_hide_a_contradiction(gap, verdict):
    constraints = ["x + y <= 1", f"x + y >= {1 + gap}"]
    assert symgd.minimize("x - 3.15*y", subject_to=constraints).verdict == verdict


def test_many_constraints_of_one_shape():
    # Five equal circles in a unit square: one in each corner and one in the middle.
    apart = [f"(x{i} - x{j})^2 + (y{i} - y{j})^2 >= 4r^2" for i in range(5) for j in range(i)]
    inside = [f"r <= {axis}{i} <= 1 - r" for axis in "xy" for i in range(5)]
    result = symgd.maximize("r", subject_to=apart + inside)
    assert result.success and result.cost == pytest.approx((2**0.5 - 1) / 2, rel=1e-10)


def test_constraints_of_one_shape_keep_their_own_numbers_and_multipliers():
    constraints = [
        "x[1]^2 <= 4",
        "x[1] + x[4] <= 50",
        "x[2]^2 <= 400",
        "x[3]^2 <= 9",
        "x[4]^2 <= 1",
    ]
    result = symgd.minimize("sum((x[i] - 5)^2, i = 1..4)", subject_to=constraints)
    assert result.params["x"] == pytest.approx([2, 5, 3, 1])
    # The best (sqrt(b) - 5)^2 changes with b at the rate 1 - 5/sqrt(b).
    assert result.multipliers == pytest.approx([-1.5, 0, 0, -2 / 3, -4])


@pytest.mark.parametrize("rows", [20, 70_000])
@pytest.mark.parametrize("seed", range(3))
def test_constraints_that_hold_parameters_at_zero(seed, rows):
    rng = np.random.default_rng(seed)
    x = np.linspace(1, 5, rows)
    y = np.polyval(rng.normal(size=3), x) + rng.normal(size=rows)
    expected = nnls(np.vander(x, 3, increasing=True), y)[0]
    problem = {"data": {"x": x, "y": y}, "subject_to": ["a >= 0", "b >= 0", "c >= 0"]}
    first = symgd.fit("y = a + b*x + c*x^2", **problem)
    again = symgd.fit("y = a + b*x + c*x^2", start=first.params, **problem)
    for result in (first, again):
        assert result.verdict == "optimum"
        assert result.point == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("size", [1e-16, 1e-34, 1e-56])
def test_an_optimum_at_the_origin_is_known_from_a_start_that_is_all_but_there(size):
    start = {"a": size, "b": -1e-34, "c": -2e-16}
    constraints = ["a >= 0", "b >= 0", "c >= 0", "2a + 3b + c <= 700"]
    result = symgd.minimize("0.6a + 1.4b + c", start, subject_to=constraints, search="local")
    assert result.verdict == "optimum" and abs(result.point).max() < 1e-12


@pytest.mark.parametrize("method", ["newton", "bfgs"])
@pytest.mark.parametrize(
    ("formula", "constraints", "verdict"),
    [
        ("x^2 + y^2", ["x + y >= 2", "x + y <= 1"], "infeasible"),
        ("x - 3y", ["x + y >= 2", "x + y <= 1"], "infeasible"),
        ("x^2 + y^2", ["x + y >= 1e9"], "optimum"),
        ("x", ["x + y <= 1"], "unbounded"),
    ],
)
def test_a_named_method_tells_infeasible_from_unbounded(formula, constraints, verdict, method):
    assert symgd.minimize(formula, subject_to=constraints, method=method).verdict == verdict


def test_a_convex_problem_gets_one_descent_and_exact_zeros():
    result = symgd.minimize(
        "sum((w[i] - i/2)^2 + exp(w[i]), i = 1..5)",
        subject_to=["sum(w[i], i = 1..5) = 1"],
        bounds={"w": (0, None)},
    )
    assert result.verdict == "optimum" and result.outcome.descents == 0
    assert result.params["w"][:2].tolist() == [0, 0] and "convex" in result.message


def test_the_history_is_the_path_that_was_taken():
    seen = []
    result = symgd.minimize(
        "(x - 2)^2 + (y - 1)^2",
        {"x": -3, "y": 2},
        subject_to="x^2 + y^2 <= 1",
        callback=lambda step: seen.append(step.params),
    )
    assert result.history[0].params == {"x": -3, "y": 2} and result.steps > 3
    assert all(step.params in seen for step in result.history)
    for step in result.history:
        x, y = step.params.values()
        assert step.cost == pytest.approx((x - 2) ** 2 + (y - 1) ** 2)


def test_ten_thousand_variables_under_a_constraint():
    size = 10_000
    result = symgd.minimize(
        f"sum((x[i] - i/{size})^2, i = 1..{size})",
        subject_to=f"sum(x[i], i = 1..{size}) = 1250.25",
        bounds={"x": (0, None)},
    )
    # The projection onto a simplex takes the same amount from each entry, down to zero.
    expected = np.maximum(np.arange(1, size + 1) / size - 0.5, 0)
    assert result.verdict == "optimum" and result.point == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(("limit", "is_said"), [(3, True), (5, False)])
def test_the_report_says_when_multipliers_are_not_unique(limit, is_said):
    result = symgd.maximize(
        "3x + 2y", subject_to=["x + y <= 4", "x + 3y <= 6", f"x <= {limit}", "y >= 0"]
    )
    assert result.verdict == "optimum"
    assert ("other multipliers fit" in " ".join(str(result).split())) == is_said
