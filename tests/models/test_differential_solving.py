"""States and their sensitivities against closed forms, and fits against SciPy."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import symgd
from symgd.compile.kernel import compile_expressions
from symgd.language.parsing import expression
from symgd.predictors.effort import EFFORT
from symgd.symbolic.derived import differentiated
from symgd.symbolic.tree import ZERO

T = np.linspace(0.05, 10.05, 21)
UNEVEN = np.geomspace(0.01, 10, 80)  # too many gaps for the exponential of a matrix
TIME = sp.Symbol("t")


def model(formula, **columns):
    return symgd.derive(formula, {"t": T, "y": T, **columns}).problem.model.right


def compiled(expr, names, order):
    derived = differentiated(expr, tuple(map(sp.Symbol, names)))
    pairs = [(a, b) for k, a in enumerate(derived.variables) for b in derived.variables[k:]]
    if order == 2:
        exprs = [derived.second.get(pair, ZERO) for pair in pairs]
    else:
        exprs = [*derived.first.values()] if order else [expr]
    return compile_expressions(exprs, [*derived.variables, TIME])


def values(expr, point, order):
    return scaled(compiled(expr, point, order), point, order, T)


def scaled(function, point, order, times):
    """Each derivative is scaled by its parameters, which leaves the units of the value."""
    sizes = np.array([*point.values()], float)
    found = np.broadcast_arrays(times, *function(*sizes, times))[1:]
    scales = [np.ones(1), sizes, np.outer(sizes, sizes)[np.triu_indices(len(sizes))]][order]
    return np.array(found) * scales[:, None]


CHAIN = "dA/dt = -k*A; dB/dt = k*A - q*B; A(0) = a; B(0) = 0; y = B"
BATEMAN = "a*k*(exp(-q*t) - exp(-k*t))/(k - q)"
CLOSED = {
    "scarce": (CHAIN, BATEMAN, {"k": 1, "q": 0.3, "a": 1e-12}),
    "plentiful": (CHAIN, BATEMAN, {"k": 1, "q": 0.3, "a": 1e9}),
    "stiff": (CHAIN, BATEMAN, {"k": 1e7, "q": 0.3, "a": 1}),
    "oscillating": (
        "d2x/dt2 = -w^2*x; x(0) = a; dx/dt(0) = 0; y = x",
        "a*cos(w*t)",
        {"w": 5, "a": 1},
    ),
    "from a parameter, both ways": (
        "dA/dt = -k*A^2; A(s) = a; y = A",
        "1/(1/a + k*(t - s))",
        {"k": 0.1, "s": 3.3, "a": 2},
    ),
    "a later slope": (
        "dA/dt = -k*A; A(0) = a; y = dA/dt(t - s)",
        "-k*a*exp(-k*(t - s))",
        {"k": 0.5, "s": 1.2, "a": 2},
    ),
    "eleven decades": ("dA/dt = -k*A; A(0) = a; y = log(A)", "log(a) - k*t", {"k": 2.5, "a": 2}),
    "a short dose": (
        "dA/dt = where(s < t < s + w, 1/w, 0) - k*A; A(0) = 0; y = A",
        "where(t > s, (exp(k*w) - 1)*exp(-k*(t - s))/(k*w), 0)",
        {"k": 0.5, "s": 3.3, "w": 1e-3},
    ),
    "repeated doses": (
        "dA/dt = r*step(w - mod(t, p)); A(0) = 0; y = A",
        "r*(w*floor(t/p) + min(mod(t, p), w))",
        {"r": 2, "w": 0.11, "p": 1.37},
    ),
    "a brief window": (
        "dA/dt = where((t - s)^2 < w, r, 0); A(0) = 0; y = A",
        "where(t > s, 2*r*sqrt(w), 0)",
        {"r": 2, "s": 5.21, "w": 1e-5},
    ),
    "a thermostat that holds, until its heater fails": (
        "dA/dt = where(A < s, p, 0)*step(f - t) - k*A; A(0) = 0; y = A",
        "where(t < f, min(p/k*(1 - exp(-k*t)), s), s*exp(-k*(t - f)))",
        {"s": 2, "p": 3, "k": 0.5, "f": 6.2},
    ),
    "friction that gives way": (
        "dv/dt = r*t - c*sign(v); v(0) = 0; y = v",
        "r*relu(t - c/r)^2/2",
        {"r": 0.7, "c": 2},
    ),
    "a threshold": (
        "dA/dt = -where(A > c, k, q)*A; A(0) = a; y = A",
        "where(t < log(a/c)/k, a*exp(-k*t), c*exp(-q*(t - log(a/c)/k)))",
        {"k": 0.5, "q": 0.1, "c": 1, "a": 3},
    ),
}


@pytest.mark.parametrize(("formula", "closed", "point"), CLOSED.values(), ids=CLOSED)
def test_a_state_and_its_derivatives_match_the_closed_form(formula, closed, point):
    for order, tolerance in enumerate([1e-8, 1e-7, 1e-4]):
        ours, exact = (compiled(e, point, order) for e in (model(formula), expression(closed)))
        for times in (T, UNEVEN):
            wanted = scaled(exact, point, order, times)
            error = scaled(ours, point, order, times) - wanted
            assert abs(error).max() <= tolerance * abs(wanted).max()


def test_second_derivatives_of_a_large_system_come_from_differences(monkeypatch):
    monkeypatch.setattr("symgd.predictors.states._MOST_SECOND", 0)
    point = {"k": 1, "q": 0.3, "a": 1e-6}
    ours, exact = (values(expr, point, 2) for expr in (model(CHAIN), expression(BATEMAN)))
    assert abs(ours - exact).max() <= 1e-4 * abs(exact).max()


@pytest.mark.parametrize("switch", ["", "*step(B + 1)"])
def test_a_large_stiff_system_steers_by_the_blocks_of_its_jacobian(monkeypatch, switch):
    monkeypatch.setattr("symgd.predictors.field._DENSE", 0)
    point, before = {"k": 2e7, "q": 0.3, "a": 1}, EFFORT.spent
    exact = values(expression(BATEMAN), point, 1)
    ours = values(model(CHAIN.replace("q*B", "q*B" + switch)), point, 1)
    assert abs(ours - exact).max() <= 1e-7
    assert EFFORT.spent - before < 5000


def test_a_tank_stays_empty():
    found = values(model("dh/dt = -k*h^n; h(0) = 4; y = h"), {"k": 0.7, "n": 0.5}, 0)[0]
    assert found == pytest.approx(np.maximum(2 - 0.35 * T, 0) ** 2, abs=1e-8)


def test_a_smooth_pulse_is_not_stepped_over():
    found = values(model("dA/dt = exp(-((t - 5.3)/w)^2); A(0) = 0; y = A"), {"w": 0.01}, 0)[0]
    assert found == pytest.approx((T > 5.3) * 0.01 * np.sqrt(np.pi), abs=1e-10)


@pytest.mark.parametrize(
    ("formula", "end"),
    [
        ("dA/dt = k*A^2; A(0) = 1", 1),
        ("dA/dt = 900*k*A; A(0) = 1", 710 / 900),  # where floats overflow
        ("dA/dt = log(A - k); A(0) = 1.5", 0.3787),  # -li(1/2)
    ],
)
def test_a_solution_that_fails_is_nan_soon_and_silently(formula, end, capfd):
    before = EFFORT.spent
    assert (np.isnan(values(model(formula + "; y = A"), {"k": 1}, 1)) == (end < T)).all()
    assert EFFORT.spent - before < 30_000
    assert capfd.readouterr() == ("", "")


def test_threads_get_the_same_numbers():
    function = compiled(model(CHAIN), ["k", "q", "a"], 1)
    rates = np.linspace(0.5, 2, 12)
    with ThreadPoolExecutor(4) as pool:
        together = [*pool.map(lambda k: function(k, 0.3, 1.0, T), rates)]
    assert np.array_equal(together, [function(k, 0.3, 1.0, T) for k in rates])


def test_a_stiff_fit_agrees_with_scipy():
    times, rng = np.geomspace(1e-3, 1e3, 25), np.random.default_rng(0)

    def solved(k1, k3):
        def slopes(_, y):
            a, b, c = y
            return [-k1 * a + k3 * b * c, k1 * a - k3 * b * c - 3e7 * b * b, 3e7 * b * b]

        return solve_ivp(slopes, (0, 1e3), [1, 0, 0], "LSODA", times, rtol=1e-10, atol=1e-16).y[1]

    y = solved(0.04, 1e4) + rng.normal(0, 3e-7, len(times))
    result = symgd.fit(
        "dA/dt = -k1*A + k3*B*C; dB/dt = k1*A - k3*B*C - 3e7*B^2; dC/dt = 3e7*B^2;"
        "A(0) = 1; B(0) = 0; C(0) = 0",
        {"t": times, "B": y},
        {"k1": 0.05, "k3": 8e3},
    )
    peer = least_squares(lambda p: 1e6 * (solved(*p) - y), [0.04, 1e4], diff_step=1e-5)
    assert result.verdict == "optimum"
    assert result.point == pytest.approx(peer.x, rel=1e-4)


def driven(times, inputs, start):
    """dA/dt = 2*u - A/2, exactly, for an input that is straight between the times."""
    found = [start]
    for gap, u, rise in zip(np.diff(times), inputs, np.diff(inputs), strict=False):
        level = 4 * u - 8 * rise / gap
        found.append(level + 4 * rise + (found[-1] - level) * np.exp(-gap / 2))
    return np.array(found)


TANK, START = "dA/dt = b*u - k*A", {"b": 1, "k": 1, "A_0": 2}
U = np.sin(T) + (T > 4)


@pytest.fixture(scope="module")
def tank():
    """Its rows are shuffled, and the state is measured in every third, from the second on."""
    measured = np.where(np.arange(len(T)) % 3 == 1, driven(T, U, 1.0), np.nan)
    order = np.random.default_rng(0).permutation(len(T))
    return symgd.fit(TANK, {"t": T[order], "u": U[order], "A": measured[order]}, START)


def test_rows_with_no_measurement_still_give_the_input_and_the_earliest_time(tank):
    assert tank.params == pytest.approx({"b": 2, "k": 0.5, "A_0": 1}, rel=1e-7)
    assert tank.rows == 7


def test_predictions_take_new_inputs_or_else_the_fitted_ones(tank):
    again, exact = pickle.loads(pickle.dumps(tank)), driven(T, U, 1.0)
    assert again.predict(t=T[[9, 3]]).value == pytest.approx(exact[[9, 3]])
    assert tank.predict(t=T, u=U**2).value == pytest.approx(driven(T, U**2, 1.0))
    assert tank.predict(t=4.05, u=0).value == pytest.approx(np.exp(-2))
    later = T[-1] + np.arange(3.0)
    forecast = driven(later, [1, 3, 0], exact[-1])
    assert tank.predict(t=later, u=[1, 3, 0]).value == pytest.approx(forecast)


def test_a_driven_nonlinear_state_matches_the_closed_form():
    """With B = A^2, it is the linear tank."""
    root = model("dA/dt = (2*u - A^2/2)/(2*A); A(0.05) = a; y = A^2", u=U + 2)
    assert values(root, {"a": 1}, 0)[0] == pytest.approx(driven(T, U + 2, 1.0), rel=1e-8)


def test_each_group_has_its_own_input_and_earliest_time():
    first, second = driven(T, U, 1.0), driven(T + 3, -U, 5.0)
    table = {
        "t": [*T, *T + 3],
        "u": [*U, *-U],
        "A": [*first, *second],
        "run": np.repeat([1, 2], 21),
    }
    fits = symgd.fit(TANK, table, START, by="run", shared=["b", "k"])
    assert [each.params["A_0"] for each in fits.values()] == pytest.approx([1, 5])
    assert fits[2].predict(t=T[5] + 3).value == pytest.approx(second[5])


def test_a_column_in_an_initial_value_gives_a_solution_for_each_of_its_values():
    doses, times = np.tile([1.0, 2, 4], 7), T
    table = {"t": times, "D": doses, "A": 1 / (1 / doses + 0.3 * times)}
    assert symgd.fit("dA/dt = -k*A^2; A(0) = D", table, {"k": 1}).point == pytest.approx([0.3])


def test_a_derived_quantity_takes_a_state_that_is_not_measured():
    table = {"t": T, "A": 2 * np.exp(-T / 2) + np.random.default_rng(0).normal(0, 0.01, len(T))}
    formula = "dA/dt = -k*A; dB/dt = k*A; A(0) = a; B(0) = 0"
    result = symgd.fit(formula, table, {"k": 1, "a": 1}, derived=["B(3)", "a*(1 - exp(-3*k))"])
    solved, closed = result.derived.values()
    assert (solved.value, solved.stderr) == pytest.approx((closed.value, closed.stderr))
    assert "B(3)" in result.to_text()


def test_blocks_and_samples_of_many_rows_share_the_earliest_time():
    times = np.random.default_rng(0).uniform(2, 12, 70_000)
    table = {"t": times, "A": 3 * np.exp(-0.4 * (times - times.min()))}
    result = symgd.fit("dA/dt = -k*A", table, {"k": 0.5, "A_0": 2})
    assert result.params == pytest.approx({"k": 0.4, "A_0": 3}, rel=1e-7)
