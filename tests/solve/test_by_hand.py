"""Named methods against steps that are worked out independently."""

import itertools
import math
import pickle
import re
from fractions import Fraction

import numpy as np
import pytest

import symgd
from symgd import InputError, flags, maximize, minimize

# Its gradient is A x + b.
BOWL, ORIGIN = "x - y + 2x^2 + 2x*y + y^2", {"x": 0, "y": 0}
A, B = np.array([[4.0, 2], [2, 2]]), np.array([1.0, -1])
VALLEY = "100*(y - x^2)^2 + (1 - x)^2"
DATA = {"x": np.linspace(-2, 2, 12), "y": np.cos(np.linspace(-4, 4, 12))}
NETWORK = "y = sum(v[j]*tanh(w[j]*x + b[j]), j = 1..2)"


def flat(result):
    return " ".join(result.to_text(explain=True, trace=True, width=200).split())


def lengths(result):
    return [step.step_length for step in result.history]


def test_steepest_descent_takes_the_length_that_minimises_along_the_line():
    result = minimize(BOWL, ORIGIN, line_search="exact", max_steps=6)
    point = np.zeros(2)
    for step in result.history[1:]:
        slope = A @ point + B
        length = slope @ slope / (slope @ A @ slope)
        point = point - length * slope
        assert [step.step_length, *step.params.values()] == pytest.approx([length, *point], 1e-11)
    assert (result.method, result.steps, lengths(result)[0]) == ("gd", 6, None)


def test_an_exact_search_finds_the_root_of_the_slope_on_a_quartic():
    line = np.polynomial.Polynomial
    x, y = line([0, 44]), line([3, -24])  # the start, less α times its gradient
    roots = ((x - 2) ** 4 + (x - 2 * y) ** 2).deriv().roots()
    result = minimize("(x - 2)^4 + (x - 2y)^2", {"x": 0, "y": 3}, line_search="exact", max_steps=1)
    assert lengths(result)[1] == pytest.approx(roots[abs(roots.imag).argmin()].real, 1e-12)


@pytest.mark.parametrize("method", ["cg", "bfgs", "lbfgs"])
@pytest.mark.parametrize("size", [2, 3, 6])
def test_conjugate_directions_follow_the_linear_method_and_end_in_n_steps(method, size):
    rng = np.random.default_rng(size)
    root, b = rng.normal(size=(size, size)), rng.normal(size=size)
    matrix = root @ root.T + size * np.eye(size)
    result = minimize(
        "sum(A[i, j]*x[i]*x[j]/2, i = 1..n, j = 1..n) - sum(b[i]*x[i], i = 1..n)",
        {"x": 0},
        data={"A": matrix, "b": b},
        method=method,
        line_search="exact",
    )
    assert (result.verdict, result.steps) == ("optimum", size)
    point, residual, way = np.zeros(size), b, b
    for step in result.history[1:]:
        length = residual @ residual / (way @ matrix @ way)
        point, left = point + length * way, residual - length * matrix @ way
        way, residual = left + (left @ left) / (residual @ residual) * way, left
        assert step.params["x"] == pytest.approx(point, 1e-9)
        assert method != "cg" or step.step_length == pytest.approx(length, 1e-9)


@pytest.mark.parametrize("method", ["cg", "bfgs", "lbfgs"])
def test_an_exact_search_follows_a_valley_and_bends_along_a_bound(method):
    options = {"method": method, "line_search": "exact"}
    free = minimize(VALLEY, {"x": -1.2, "y": 1}, **options)
    held = minimize(VALLEY, {"x": -1.2, "y": 1}, bounds={"x": (None, 0.5)}, **options)
    assert free.verdict == held.verdict == "optimum" and free.steps < 40
    assert [*free.point, *held.point] == pytest.approx([1, 1, 0.5, 0.25])


@pytest.mark.parametrize(
    ("formula", "verdict"),
    [("x", "unbounded"), ("exp(-x)", "unbounded"), ("abs(x)", "optimum"), ("x - ln(x)", "optimum")],
)
def test_an_exact_search_ends_on_lines_with_no_level_point_or_no_value(formula, verdict):
    assert minimize(formula, 30, line_search="exact").verdict == verdict


def test_pure_newton_steps_are_herons_and_end_at_a_maximum():
    result, x = minimize("x^3/3 - 2x", -1, method="newton", rate=1), Fraction(-1)
    for step in result.history[1:4]:
        x = (x + 2 / x) / 2
        assert step.params["x"] == pytest.approx(float(x), 1e-14)
    assert result.verdict == "saddle" and "this one is a maximum" in result.message


@pytest.mark.parametrize(
    ("formula", "start", "verdict", "steps", "words"),
    [
        (BOWL, ORIGIN, "optimum", 1, "confirm"),
        ("x^2 - y^2 + x*y", {"x": 1, "y": 2}, "saddle", 1, "is a saddle point"),
        ("x^3 - 3x", 0, "stalled", 0, "Hessian is singular"),
        ("x^2/2 + cosh(y) - y", {"x": 1e-9, "y": 0}, "optimum", 5, "confirm"),
    ],
)
def test_the_verdict_says_where_newton_ended(formula, start, verdict, steps, words):
    result = minimize(formula, start, method="newton", rate=1)
    assert result.verdict == verdict and abs(result.steps - steps) <= (steps > 1)
    assert words in result.message


def test_newton_steps_that_fly_off_or_cycle_have_diverged():
    flying = minimize("sqrt(1 + x^2)", 2, method="newton", rate=1)  # x becomes -x^3
    assert [step.params["x"] for step in flying.history[:3]] == pytest.approx([2, -8, 512])
    cycling = minimize("x^4/4 - x^2 + 2x", 0, method="newton", rate=1, max_steps=50)
    assert flying.verdict == cycling.verdict == "diverged"


def test_a_newton_rate_goes_that_share_of_the_way_unless_another_method_takes_it():
    half = minimize(BOWL, ORIGIN, method="newton", rate=0.5, max_steps=1)
    assert half.point == pytest.approx(np.linalg.solve(A, -B) / 2)
    both = minimize(BOWL, ORIGIN, method=["gd", "newton"], rate=0.1, tol=1e-3)
    assert both["newton"].steps < 5 and "trust region" in str(both)


@pytest.mark.parametrize("steps", [20, 600])  # the longer run is compiled
def test_adagrad_under_a_schedule(steps):
    result = minimize(BOWL, ORIGIN, method="adagrad", rate="0.05/sqrt(k)", max_steps=steps)
    point, squares = np.zeros(2), np.zeros(2)
    for k in range(1, steps + 1):
        slope = A @ point + B
        squares += slope**2
        point = point - 0.05 / math.sqrt(k) * slope / (np.sqrt(squares) + 1e-8)
    assert result.point == pytest.approx(point, 1e-11)
    assert lengths(result)[1:] == pytest.approx(0.05 / np.sqrt(np.arange(1, steps + 1)))


def test_schedules_are_compared_beside_rates_and_known_by_their_text():
    rates = flags.rates("--rate", ("1/4, max(0.1, 1/(2 + 2k))",))
    runs = pickle.loads(pickle.dumps(minimize("x^2", 8, rate=rates, max_steps=2)))
    assert {key: run.params["x"] for key, run in runs.items()} == pytest.approx(
        {0.25: 2, "max(0.1, 1/(2 + 2k))": 8 * (1 - 2 / 4) * (1 - 2 / 6)}
    )
    assert runs.render("csv", trace=True).splitlines()[0].endswith("d_x,step_length")


def test_a_schedule_may_warm_up_from_zero_and_is_blamed_when_it_fades():
    assert minimize("x^2", 1, rate="min(0.4, (k - 1)/10)").verdict == "optimum"
    assert "The rate has faded" in minimize("x^2", 1, rate="0.1*0.5^k").message
    assert "The rate 9/k^0.1 is too large" in minimize("x^2", 1, rate="9/k^0.1").message


def test_a_callback_sees_the_step_lengths():
    seen = []
    result = minimize(BOWL, ORIGIN, method="cg", callback=seen.append)
    assert seen == result.history[:]


def test_a_random_start_is_seeded_and_lies_within_the_bounds_and_the_domain():
    def start(seed):
        formula = "sum(x[i]*ln(x[i]), i = 1..12) + y^2 + z^2"
        bounds = {"y": (5, 6), "z": (None, -7)}
        return minimize(formula, "random", bounds=bounds, seed=seed, rate=0.1, max_steps=0)

    first = start(1)
    x, y, z = first.params.values()
    assert len({*x}) == 12 and x.min() > 0 and 5 < y < 6 and z < -7
    assert (start(1).point == first.point).all() and (start(2).point != first.point).all()
    assert f"y = {y:.10g}" in flat(first) and "(random, with seed 1)" in flat(first)
    assert flags.start("--start", ("random",)) == "random"


def test_identical_units_are_pointed_out_and_a_random_start_parts_them():
    options = {"method": "adam", "rate": 0.05, "max_steps": 60}
    same, apart = (symgd.fit(NETWORK, DATA, start, **options) for start in (None, "random"))
    assert re.search(r"(.)\[1] and \1\[2] started equal", same.message)
    assert same.params["w"][0] == same.params["w"][1] and 'start="random"' in same.message
    assert "started equal" not in apart.message and np.ptp(apart.params["w"]) > 0.01
    copies = "sum((y[i] - x[i]^2)^2 + (2 - x[i])^2, i = 1..3)"
    assert "started equal" not in minimize(copies, **options).message


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rate": "1/t"}, "formula in the step's number k"),
        ({"rate": "0.1 - k/100"}, "at step k = 11"),
        ({"rate": 0.1, "line_search": "exact"}, "takes no rate"),
        ({"method": "adam", "line_search": "exact"}, "use gd, cg, bfgs, lbfgs"),
        ({"line_search": "exakt"}, "exact"),
        ({"method": "cg", "subject_to": "x^2 >= 1"}, "cannot keep to constraints"),
        ({"method": "newton", "rate": 1, "update": "sequential"}, "does not apply"),
        ({"start": "randm"}, "or 'random'"),
    ],
)
def test_what_cannot_apply_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        minimize("x^2", **options)


def test_conjugate_gradients_are_worked_as_in_a_textbook():
    text = flat(minimize(BOWL, ORIGIN, method="cg"))
    for line in [
        "d := -(-1, -1) + 1 × (-1, 1) = (0, 2)",
        "φ(α) = -1 - 2 α + 4 α² α = 2/8 = 0.25",
        "θ := (-1, 1) + 0.25 (0, 2) = (-1, 1.5)",
        "Step α x y",
    ]:
        assert line in text


WAYS = [
    *({"method": name, "rate": "0.2/k"} for name in ("gd", "nesterov", "adam", "adagrad")),
    *({"method": name} for name in ("gd", "cg", "bfgs", "lbfgs", "newton")),
    {"method": "newton", "rate": 0.5},
    {"method": "momentum", "update": "sequential"},
]


@pytest.mark.parametrize(("verb", "options"), [*zip(itertools.cycle([minimize, maximize]), WAYS)])
def test_each_printed_line_of_three_steps_adds_up(verb, options):
    sign = "" if verb is minimize else "-"
    result = verb(f"{sign}((x - 2)^4 + (x - 2y)^2)/20", {"x": 0, "y": 3}, max_steps=4, **options)
    text = result.to_text(explain=True, ascii=True, width=300)
    worked = text[text.index("The first step") : text.index("Result")]
    sums = re.findall(r"= ([-+*/^() .\d]+|.*sqrt.*) = ([-(), .\de]+?)(?:  |$)", worked, re.M)
    sums += re.findall(r":= ([-+*() .\d]+,[-+*(), .\d]+) = (.*)", worked)
    assert len(sums) >= 6 and "The third step" in worked and "The fourth" not in text
    for arithmetic, stated in sums:
        python = re.sub(r"(\([^()]*,[^()]*\))", r"array(\1)", f"{arithmetic} - ({stated})")
        # The text is our own, and holds only numbers.
        error = eval(python.replace("^", "**"), {"array": np.array, "sqrt": math.sqrt})
        assert abs(error) == pytest.approx(0 * error, abs=1e-5)
    assert f"f = {result.history[3].cost:.7g}" in worked
    assert "The third step" in result.to_latex(explain=True)
