from itertools import product

import numpy as np
import pytest

import symgd


@pytest.mark.parametrize(
    ("formula", "start", "expected"),
    [
        ("x^2 + sin(x)", {"x": 5}, [-0.45018361129487355]),
        ("x^4", {"x": 1}, [0]),
        ("(x - 3)^4 + 1", {"x": 1}, [3]),
        ("1 + x^8", {"x": 1}, [0]),
        ("(y - x^2)^2 + x^6", {"x": 1, "y": 2}, [0, 0]),
        ("x^3 - 3x", {"x": 2}, [1]),
        ("x - log(x)", {"x": 50}, [1]),
        ("x*log(x)", {"x": 5}, [np.exp(-1)]),
        ("1e12 + (x - 1)^2", {"x": 5}, [1]),
        ("(x - 1e9)^2 + (1e9*y - 1)^2", None, [1e9, 1e-9]),
        ("-exp(-(x - 1e5)^2)", {"x": 1}, [1e5]),
        ("cosh(x - 1)", {"x": 800}, [1]),
        ("log(1 + exp(x)) + (x - 1000)^2/200", None, [900]),
        ("abs(x - 2) + 3*abs(y + 1) + (x - y)^2/10", None, [2, -1]),
        ("10*abs(x - 2y) + (x + y - 3)^2", {"x": 5, "y": -3}, [2, 1]),
        ("100*abs(y - x^2) + (1 - x)^2", {"x": -1.2, "y": 1}, [1, 1]),
        ("max(x, y, 3 - x - y)", {"x": 5, "y": -3}, [1, 1]),
        ("where(x > y, x - y, 2*(y - x)) + (x + y - 2)^2", {"x": 5, "y": 1}, [1, 1]),
        ("sqrt((x - 1)^2 + (y - 2)^2) + x/2", {"x": 5, "y": 1}, [1, 2]),
        ("sqrt(x^2 + y^2) + (x - 3)^2 + (y - 4)^2", {"x": 0, "y": 0}, [2.7, 3.6]),
        ("sqrt(1 - x^2)", {"x": 0.5}, [1]),
        ("(x - 1)^1.5 + x + (y - 2)^2", {"x": 3, "y": 7}, [1, 2]),
    ],
)
def test_auto_lands_on_the_optimum(formula, start, expected):
    result = symgd.minimize(formula, start)
    assert result.verdict == "optimum"
    assert list(result.params.values()) == pytest.approx(expected, rel=1e-11, abs=1e-20)


def test_auto_walks_off_a_maximum():
    result = symgd.minimize("x^4 - 6*x^2 + y^4 - 2*y^2", {"x": 0, "y": 0}, search="local")
    assert (result.verdict, result.cost) == ("optimum", pytest.approx(-10))


@pytest.mark.parametrize(
    ("formula", "start"),
    [
        *[
            (formula, {"x": 1})
            for formula in [
                "x",
                "x^3",
                "exp(-x)",
                "1 + exp(-x)",
                "exp(-x^2)",
                "1/x^2",
                "log(x)",
                "-log(x)",
                "tanh(x)",
                "1/sqrt(x)",
                "exp(-abs(x))",
            ]
        ],
        ("x^3", {"x": 0}),
        ("x^3 - 3x", None),
        ("1 + (x - 1)^3", {"x": 2}),
        ("1 + exp(-x)", {"x": 1000}),
        ("-1/(x - 1)^2", {"x": 3}),
        ("x*y*z*w", dict.fromkeys("xyzw", 0)),
        ("(y - x^2)*(y - 2*x^2)", {"x": 0, "y": 0}),
        ("(x*y - 1)^2 + x^2", {"x": 1, "y": 1}),
        ("abs(x) + exp(-y)", {"x": 1, "y": 1}),
    ],
)
def test_no_finite_optimum_is_unbounded(formula, start):
    assert symgd.minimize(formula, start).verdict == "unbounded"


@pytest.mark.parametrize(
    ("formula", "undetermined", "cost"),
    [
        ("(x + y - 1)^2 + (z - 2)^2", "xy", 0),
        ("(x*y - 1)^2", "xy", 0),
        ("(x^2 + y^2 - 1)^2 + 5", "xy", 5),
        ("(exp(x) + exp(y) - 1)^2", "xy", 0),
        ("x^2 + 0*y", "y", 0),
        ("abs(x - 1) + abs(x + 1)", "x", 2),
        ("max(x, 0)^2", "x", 0),
        ("sqrt((x - 3)^2 + (y - 4)^2) + sqrt(x^2 + y^2)", "xy", 5),
    ],
)
def test_a_level_floor_is_not_unique_and_its_parameters_are_named(formula, undetermined, cost):
    result = symgd.minimize(formula)
    assert (result.verdict, result.undetermined) == ("not-unique", list(undetermined))
    assert result.success and result.cost == pytest.approx(cost, abs=1e-12)


def test_a_plateau_where_the_gradient_underflows_is_no_optimum():
    for options in (
        {"search": "local"},
        {"rate": 0.1},
        {"method": "bfgs"},
        {"rate": 0.1, "tol": 1e-3},
    ):
        assert not symgd.minimize("-exp(-(x - 0.5e5)^2)", {"x": 1}, **options).success


def test_auto_says_when_it_left_the_start():
    result = symgd.minimize("x - log(x)", {"x": -1})
    assert result.params == {"x": 1} and "log(x) is undefined" in result.message


def test_the_users_step_limit_ends_auto_too():
    result = symgd.minimize("100*(y - x^2)^2 + (1 - x)^2", {"x": -1.2, "y": 1}, max_steps=3)
    assert (result.verdict, result.steps) == ("step-limit", 3)


# Each in u and v, with its only minimum at u = v = 0, or none at all.
WITH_MINIMUM = [
    "U^2 + 50*V^2",
    "100*(V - U^2 - 2*U)^2 + U^2",
    "U^4 + V^2",
    "cosh(U) + exp(V) - V",
    "abs(U) + V^2",
    "max(U, V, -U - V)",
    "log(1 + U^2 + 3*V^2)",
]
WITHOUT = ["U^3 + V^2", "exp(U) + V^2", "U^2 - V^2", "1/(1 + U^2) + V^2", "U + abs(V)"]


def disguised(formula, rng, decades=9):
    """The formula shifted, rotated and rescaled, a start, and the way back to u and v."""
    turn, units = rng.uniform(0, 2 * np.pi), 10 ** rng.uniform(-decades, decades, 2)
    shift, (c, s) = rng.normal(size=2) * 3, (np.cos(turn), np.sin(turn))
    x, y = (
        f"({name}/{unit:.17g} - ({at:.17g}))"
        for name, unit, at in zip("xy", units, shift, strict=True)
    )
    formula = formula.replace("U", f"(({c:.17g})*{x} + ({s:.17g})*{y})").replace(
        "V", f"(({c:.17g})*{y} - ({s:.17g})*{x})"
    )
    start = dict(zip("xy", (shift + rng.normal(size=2) * 2) * units, strict=True))
    return (
        f"{10 ** rng.uniform(-decades, decades):.3g}*({formula})",
        start,
        lambda p: np.array([p["x"], p["y"]]) / units - shift,
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("formula", WITH_MINIMUM)
def test_the_answer_does_not_depend_on_shifts_rotations_or_units(formula, seed):
    text, start, distance = disguised(formula, np.random.default_rng(seed))
    result = symgd.minimize(text, start)
    assert result.verdict == "optimum"
    assert abs(distance(result.params)).max() < (1e-6 if "^4" in formula else 1e-9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("formula", WITHOUT)
def test_no_disguise_makes_a_success_of_a_problem_with_no_optimum(formula, seed):
    text, start, _ = disguised(formula, np.random.default_rng(seed))
    assert not symgd.minimize(text, start).success


@pytest.mark.parametrize("method", ["gd", "bfgs", "lbfgs", "adam"])
def test_a_named_method_claims_success_only_at_the_optimum(method):
    successes = 0
    # Units as unlike as 1e-9 and 1e9 defeat these methods, and like ones do not.
    for formula, decades in product(WITH_MINIMUM[:5], (0, 9)):
        text, start, distance = disguised(formula, np.random.default_rng(len(formula)), decades)
        rate = 0.02 if method == "adam" else None
        tol = None if decades else 1e-10
        result = symgd.minimize(text, start, method=method, rate=rate, tol=tol, max_steps=3000)
        assert not result.success or abs(distance(result.params)).max() < 1e-3
        successes += result.success
    assert successes


def test_a_variable_that_starts_beside_its_corner_at_zero():
    formula = "abs(x + y - 3.5) + 3*abs(x - 2*y + 4.59) + max(z, -2*z) + (x - z)^2/50"
    result = symgd.minimize(formula, {"x": 0.80337, "y": 2.69668, "z": 3e-10}, search="local")
    assert result.verdict == "optimum"
    assert result.cost == pytest.approx((2.41 / 3) ** 2 / 50, rel=1e-8)


@pytest.mark.parametrize(
    ("formula", "start", "success"),
    [("x^3", 1, False), ("x^4 - 3x^3 + 2", -1, False), ("exp(-x)", 4, False), ("x^4", 1, True)],
)
def test_a_tolerance_met_on_an_inflection_or_a_tail_is_no_success(formula, start, success):
    result = symgd.minimize(formula, {"x": start}, rate=0.02, tol=1e-2)
    assert abs(result.history[-1].gradient["x"]) < 1e-2 and result.success == success


def test_advice_promises_no_steps_to_a_run_that_diverged_far_from_the_optimum():
    result = symgd.minimize("x^4 - 3x^3 + 2", {"x": 6}, rate=0.05)
    assert result.verdict == "diverged" and result.advice.largest_rate > 0.05
    assert result.advice.steps_needed == float("inf") and "smaller rate" in result.advice.text
