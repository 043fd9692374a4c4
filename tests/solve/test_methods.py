from itertools import count

import numpy as np
import pytest

import symgd
from symgd import InputError
from symgd.compile.meter import Metered

LINE = "y = m*x + c", {"x": [10, 20], "y": [6, 11]}
BOWL = "x^2 + 3*y^2 + x*y + sin(x)"
START = {"x": 2.0, "y": -1.0}


def slope(p):
    return np.array([2 * p[0] + p[1] + np.cos(p[0]), 6 * p[1] + p[0]])


def test_the_line_through_two_points_follows_the_textbook():
    result = symgd.fit(*LINE, {"m": 8, "c": 3}, rate=1e-4, update="sequential", max_steps=100)
    assert result.history[0].cost == 14516.5
    assert result.history[1].params == pytest.approx({"m": 7.619, "c": 2.978243}, rel=1e-14)
    assert result.params == pytest.approx(
        {"m": 0.45029020181758894, "c": 2.5663640799449348}, rel=1e-13
    )
    assert result.predict(x=10).value == pytest.approx(7.069266098120824, rel=1e-13)
    assert (result.verdict, result.steps, len(result.history)) == ("step-limit", 100, 101)


def test_the_sequential_update_goes_in_the_order_of_the_start():
    first = symgd.fit(*LINE, {"c": 3, "m": 8}, rate=1e-4, update="sequential", max_steps=1).params
    assert first == pytest.approx({"c": 3 - 229e-4, "m": 8 - 1e-4 * (3810 - 30 * 229e-4)})


def test_rates_run_side_by_side_and_stop_at_the_first_point_within_tol():
    results = symgd.minimize("x^2 + sin(x)", {"x": 5}, rate=[0.1, 0.5, 1.5], tol=1e-3)
    assert [results[rate].steps for rate in (0.1, 0.5)] == [39, 6]
    assert [result.verdict for result in results.values()] == ["optimum", "optimum", "diverged"]


def published(method, steps, rate=0.01):
    p, first, second = np.array([2.0, -1.0]), 0, 0
    for t in range(1, steps + 1):
        g = slope(p + 0.8 * first if method == "nesterov" else p)
        if method == "gd":
            p = p - rate * g
        elif method in ("momentum", "nesterov"):
            first = 0.8 * first - rate * g
            p = p + first
        elif method == "rmsprop":
            second = 0.9 * second + 0.1 * g**2
            p = p - rate * g / (np.sqrt(second) + 1e-8)
        else:
            first, second = 0.9 * first + 0.1 * g, 0.999 * second + 0.001 * g**2
            p = p - rate * first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
    return p


@pytest.mark.parametrize("max_steps", [50, 600], ids=["in the loop", "compiled"])
@pytest.mark.parametrize("method", ["gd", "momentum", "nesterov", "rmsprop", "adam"])
def test_each_rule_matches_its_published_update(method, max_steps):
    settings = {"momentum": 0.8} if method in ("momentum", "nesterov") else {}
    result = symgd.minimize(BOWL, START, method=method, rate=0.01, max_steps=max_steps, **settings)
    assert list(result.history[50].params.values()) == pytest.approx(
        published(method, 50), rel=1e-12
    )


@pytest.mark.parametrize("formula", ["y = m*x + c", "y = m*exp(c*x/10)"])
@pytest.mark.parametrize(
    "options", [{}, {"update": "sequential"}, {"method": "nesterov", "bounds": {"m": (0.9, 2)}}]
)
def test_compiled_steps_are_the_loops_steps(formula, options):
    quick, plain = (
        symgd.fit(
            formula,
            LINE[1],
            {"m": 1, "c": 1},
            rate=1e-4,
            max_steps=700,
            callback=callback,
            **options,
        )
        for callback in (None, lambda step: False)
    )
    assert quick.steps == plain.steps
    assert quick.history.path.points == pytest.approx(plain.history.path.points, rel=1e-9)


def test_a_very_long_history_is_thinned_and_keeps_its_ends():
    result = symgd.minimize("x^2 + y^2", START, rate=1e-7, max_steps=1_200_000)
    steps = result.history.path.steps
    assert len(steps) < 1_200_000 and steps[:3].tolist() == [0, 1, 2] and steps[-1] == 1_200_000
    assert result.history.path.points[:, 0] == pytest.approx(2 * (1 - 2e-7) ** steps, rel=1e-9)


@pytest.mark.parametrize("method", ["gd", "bfgs", "lbfgs", "newton", "momentum", "nesterov"])
@pytest.mark.parametrize("bounds", [{}, {"x": (0, 5)}])
def test_each_method_reaches_the_minimum(method, bounds):
    result = symgd.minimize(BOWL, START, method=method, bounds=bounds)
    point = np.array([*result.params.values()])
    assert result.verdict == "optimum"
    assert (point if bounds else slope(point)) == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize("method", ["bfgs", "lbfgs", "newton"])
def test_curvature_methods_follow_rosenbrocks_valley(method):
    result = symgd.minimize("100*(y - x^2)^2 + (1 - x)^2", {"x": -1.2, "y": 1}, method=method)
    assert result.verdict == "optimum" and result.steps < 100
    assert result.params == pytest.approx({"x": 1, "y": 1}, rel=1e-10)


def test_a_setting_implies_its_method():
    assert symgd.minimize(BOWL, START, rate=0.05, momentum=0.8).method == "momentum"


def test_the_steps_go_to_a_spreadsheet():
    runs = symgd.minimize("x^2", {"x": 8}, rate=[0.25, 0.125], max_steps=1)
    assert runs[0.25].render("csv").split() == [
        "step,x,cost,d_x",
        "0,8.0,64.0,16.0",
        "1,4.0,16.0,8.0",
    ]
    assert runs.render("csv", trace=True).split()[-1] == "0.125,1,6.0,36.0,12.0"


def test_maximising_climbs():
    result = symgd.maximize("4 - (x - 1)^2", {"x": 0}, rate=0.25, max_steps=1)
    assert (result.params["x"], result.cost, result.history[0].gradient["x"]) == (0.5, 3.75, 2)


def test_descent_diverges_once_the_rate_exceeds_two_over_the_curvature():
    verdicts = {
        rate: symgd.minimize("x^2", {"x": 1}, rate=rate) for rate in (0.9, 1.0, 1.0001, 1.1)
    }
    assert [result.verdict for result in verdicts.values()] == ["optimum", *["diverged"] * 3]
    assert verdicts[1.1].steps < 50


def test_advice_on_the_rate_comes_from_the_hessian():
    advice = symgd.minimize("x^2 + sin(x)", {"x": 5}, rate=0.1).advice
    assert (f"{advice.largest_rate:.3g}", f"{advice.best_rate:.3g}") == ("0.821", "0.411")
    slow = symgd.fit(*LINE, {"m": 8, "c": 3}, rate=1e-4, max_steps=100)
    assert "0.00399" in slow.message and "2,500 times flatter" in slow.message
    assert "0.00399" in symgd.fit(*LINE, rate=0.01).message


@pytest.mark.parametrize("method", ["gd", "momentum", "nesterov"])
def test_the_advised_limit_and_step_count_hold_on_a_parabola(method):
    def run(**options):
        return symgd.minimize("x^2 + 30*y^2", START, method=method, tol=1e-6, **options)

    result = run(rate=0.001)
    assert result.advice.steps_needed == pytest.approx(result.steps, rel=0.25)
    assert run(rate=0.98 * result.advice.largest_rate).verdict == "optimum"
    assert run(rate=1.02 * result.advice.largest_rate).verdict == "diverged"


def test_a_named_method_stays_on_a_saddle_and_refuses_an_undefined_start():
    assert symgd.minimize("x^2 - y^2 + y^4", {"x": 1, "y": 0}, rate=0.1).verdict == "saddle"
    assert (
        symgd.minimize("x^2 - y^2 + y^4", {"x": 1, "y": 0}, rate=0.1, tol=1e-3).verdict == "saddle"
    )
    with pytest.raises(InputError, match=r"log\(x - 2\) is undefined"):
        symgd.minimize("x^2 + 3*log(x - 2)", {"x": 1}, method="bfgs")
    with pytest.raises(InputError, match=r"exp\(b\*x\) overflows"):
        symgd.fit("y = a*exp(b*x)", {"x": [1, 900], "y": [1, 2]}, method="lm")


def test_mini_batches_are_seeded_and_end_near_the_full_fit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    data = {"x": x, "y": 2 * x + 1 + 0.01 * rng.normal(size=400)}
    first, again, other = (
        symgd.fit("y = m*x + c", data, rate=0.05, batch_size=20, max_steps=300, seed=seed).params
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert first == pytest.approx({"m": 2, "c": 1}, abs=0.01)


def test_a_callback_sees_each_step_and_can_stop_the_run():
    seen = []
    result = symgd.minimize(
        "x^2", {"x": 8}, rate=0.25, callback=lambda s: seen.append(s) or s.step == 3
    )
    assert [step.params["x"] for step in seen] == [8, 4, 2, 1]
    assert (result.params, result.verdict) == ({"x": 1}, "step-limit")


def test_ctrl_c_ends_with_the_best_point_so_far():
    def press(step):
        if step.step == 2:
            raise KeyboardInterrupt

    result = symgd.minimize("x^2", {"x": 8}, rate=0.25, callback=press)
    assert (result.params, result.cost, result.success) == ({"x": 2}, 4, False)
    assert "best point so far" in str(result)


@pytest.mark.parametrize("after", [1, 2, 5, 9, 14])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"start": None, "prove": False},
        {"method": "bfgs"},
        {"rate": 1e-3, "max_steps": 400},
        {"subject_to": "x^2 + y^2 <= 1"},
    ],
)
def test_after_ctrl_c_the_steps_the_values_and_the_cost_belong_together(
    monkeypatch, options, after
):
    calls, evaluate = count(), Metered.__call__

    def interrupted(*arguments):
        if next(calls) == after:
            raise KeyboardInterrupt
        return evaluate(*arguments)

    monkeypatch.setattr(Metered, "__call__", interrupted)
    options = {"start": {"x": -1.2, "y": 1}} | options
    result = symgd.minimize("(1 - x)^2 + 100*(y - x^2)^2", **options)
    x, y = result.point
    assert not result.success and result.cost == pytest.approx((1 - x) ** 2 + 100 * (y - x**2) ** 2)
    last = result.history[-1]
    assert (last.step, last.params, last.cost) == (result.steps, result.params, result.cost)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "adm"}, "Did you mean adam?"),
        ({"method": "bfgs", "rate": 0.1}, "rate does not apply"),
        ({"method": "lm"}, "residuals"),
        ({"rate": -1}, "above 0"),
        ({"method": "gd", "beta1": 0.5}, "use adam"),
        ({"update": "sequential"}, "fixed rate"),
        ({"rate": 0.1, "subject_to": ["x = 1"]}, "cannot keep to constraints"),
        ({"max_steps": 1.5}, "whole number"),
        ({"maxsteps": 5}, "Did you mean max_steps?"),
        ({"sigma": "dy"}, "belongs to fit"),
        ({"start": {"z": 1}}, "z, which is not among the parameters"),
        ({"start": {"x": float("nan")}}, "finite"),
        ({"start": {"x": [1, 2]}}, "one number"),
        ({"start": "x=1"}, "dict"),
        ({"start": [1, 2]}, "one number"),
        ({"bounds": {"x": (2, 1)}}, "lower one first"),
        ({"start": {"x": 1}, "fixed": {"x": 1}}, "is fixed"),
        ({"subject_to": ["x + 1"]}, "needs =, <= or >="),
    ],
)
def test_an_option_that_cannot_apply_is_an_error(options, words):
    with pytest.raises(InputError) as refusal:
        symgd.minimize("x^2", **options)
    assert words in str(refusal.value)
