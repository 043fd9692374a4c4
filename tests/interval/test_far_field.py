"""A box that `finite_box` or `contracted` gives holds every point that meets the conditions."""

import random
from math import inf

import mpmath as mp
import numpy as np
import pytest
import sympy as sp

import symgd
from symgd.interval.far_field import finite_box
from symgd.interval.gradient import gradient
from symgd.interval.program import OutOfRange, Program
from symgd.interval.propagation import Infeasible, Network
from symgd.interval.recording import Recorder
from symgd.interval.tape import Tape

CAMEL = "(4 - 2.1*x^2 + x^4/3)*x^2 + x*y + (4*y^2 - 4)*y^2"


def contracted(tape, conditions, box):
    """By propagation alone."""
    try:
        network = Network(tape, conditions, box)
        network.settle()
    except Infeasible:
        return np.array([[inf], [-inf]]).repeat(box.shape[1], axis=1)
    except OutOfRange, OverflowError:
        return box
    return network.box


def recorder_of(names):
    tape = Tape(len(names))
    return Recorder(tape, {sp.Symbol(name): tape.variable(k) for k, name in enumerate(names)})


def recorded(recorder, text):
    return recorder(symgd.derive(text).problem.formula)


def with_domain(recorder, conditions):
    return [*conditions, *((value, 0, inf) for value in recorder.domain)]


def box_of(limits, names="xy", least=-inf, effort=1):
    """Limits are (text, low, high). With text alone, its gradient vanishes."""
    recorder, conditions = recorder_of(names), []
    for text, *ends in limits:
        value = recorded(recorder, text)
        slopes = [] if ends else gradient(recorder.tape, value)
        conditions += [(slope, 0, 0) for slope in slopes] or [(value, *ends)]
    box = np.array([[least] * len(names), [inf] * len(names)])
    return finite_box(recorder.tape, with_domain(recorder, conditions), box, effort)


def assert_fits(box, points):
    points = np.array(points, float).reshape(len(points), -1)
    assert box is not None
    assert np.all(box[0] <= points.min(0)) and np.all(points.max(0) <= box[1])
    assert abs(box).max() <= 16 * abs(points).max()


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("x^2 + sin(x)", [-0.8, 0]),
        ("x^4 - 3*x^2 + x", [-1.8, 1.5]),
        ("x^4 - 1e12*x^2", [-1e6, 1e6]),
        ("x^4 - 1e-6*x^2", [-1e-3, 1e-3]),
        ("exp(x) - 5*x", [0.3, 2.5]),
        ("-log(x)/x", [2, 4]),
        ("x/(1 + x^2)", [-2, -0.5]),
        ("x^2 - log(1 + x^2)", [-1, 1]),
        ("x*exp(x)", [-2, -0.4]),
        ("x^4 + y^4 - 4*x*y", [(1.4, 1.4), (-1.4, -1.4)]),
        (CAMEL, [(1.7, -0.8), (-1.7, 0.8)]),
        ("x^2 + x*y + y^2 + sin(x)", [(-1, 0.5), (0, 0)]),
        ("x*exp(-x^2 - y^2)", [(-1, 0.5), (-0.5, -0.5)]),
        ("2*x^2 - 1.05*x^4 + x^6/6 + x*y + y^2", [(1.7, -0.9), (-1.7, 0.9)]),
        ("x^2 + y^4 - x*y^2", [(4, 2), (4, -2)]),
        ("x^4 - 3*x^2 + (y/1e6)^2", [(1.7, 0), (1.2, 1e6)]),
        ("exp(2*x) - 3*exp(x)", [0, 0.6]),
        ("x^2/50 + besselj(1, x)", [-3, -0.7]),
        ("sin(x)/x", [4, 5]),
        ("cosh(x) - x^2", [-3, 3]),
        ("x^2 + y^2 + z^2 + x*y + y*z - x*z/2 + sin(x*y)", [(2, -3, 2)]),
        ("100*(y - x^2)^2 + (1 - x)^2", [(0, 0), (2, 4)]),
    ],
)
def test_a_level_set_gets_a_box_of_its_own_size(text, points):
    names = "xyz"[: np.size(points[0])]
    level = max(symgd.derive(text).fun(np.atleast_1d(point).astype(float)) for point in points)
    assert_fits(box_of([(text, -inf, level + 1e-12 * abs(level))], names), points)


@pytest.mark.parametrize(
    ("text", "names", "roots"),
    [
        ("(x^2 + y - 11)^2 + (x + y^2 - 7)^2", "xy", [(3, 2), (-3.7793, -3.2831)]),
        (CAMEL, "xy", [(1.7036, -0.796), (-1.7036, 0.796)]),
        ("100*(y - x^2)^2 + (1 - x)^2", "xy", [(1, 1)]),
        ("(x + y)/(1 + x^2 + y^2)", "xy", [(0.7071, 0.7071), (-0.7071, -0.7071)]),
        ("x^2*exp(-x)", "x", [0, 2]),
        ("x*exp(-x^2 - y^2)", "xy", [(0.7071, 0), (-0.7071, 0)]),
        ("x*y - z*(x^2 + y^2 - 8)", "xyz", [(2, 2, 0.5), (-2, 2, -0.5), (2, -2, -0.5)]),
    ],
)
def test_the_critical_points_get_a_box(text, names, roots):
    assert_fits(box_of([(text,)], names, effort=2), roots)


def test_a_budget_bounds_quantities_that_are_not_negative():
    assert box_of([("x + 2*y", -inf, 10)], least=0) == pytest.approx(np.array([[0, 0], [10, 5]]))


def test_the_volume_of_a_can_bounds_it_with_its_area():
    limits = [("2*pi*r^2 + 2*pi*r*h", -inf, 560), ("pi*r^2*h", 1000, 1000)]
    assert_fits(box_of(limits, "rh", least=0), [(r, 1000 / (np.pi * r * r)) for r in (5, 6)])


@pytest.mark.parametrize("rows", [6, 100])
@pytest.mark.parametrize("model", ["a*exp(-b*{0})", "a*{0}/(b + {0})", "a*{0}^b", "a + b*{0}"])
def test_the_rows_of_a_fit_bound_its_parameters(model, rows):
    curve = symgd.derive(model.format("t")).fun
    times = np.linspace(0.5, 4, rows).round(3)
    seen = [curve(np.array([5, 0.8, t])) + 0.02 * (-1) ** k for k, t in enumerate(times)]
    text = "+".join(f"({model.format(t)} - {y})^2" for t, y in zip(times, seen, strict=True))
    assert_fits(box_of([(text, -inf, 1.001 * rows * 0.02**2)], "ab"), [(5, 0.8)])


def test_a_chain_of_squares_is_bounded_in_many_variables():
    names = [f"x{k}" for k in range(30)]
    text = "+".join(f"100*(x{k + 1} - x{k}^2)^2 + (1 - x{k})^2" for k in range(29))
    assert_fits(box_of([(text, -inf, 1)], names), [[1] * 30])


def test_a_variable_that_no_condition_holds_keeps_its_ends():
    assert box_of([("x^4 - x^2", -inf, 0)])[:, 1].tolist() == [-inf, inf]


def test_the_callers_tape_is_left_as_it_was():
    recorder = recorder_of("xy")
    conditions = [(recorded(recorder, "x^2 + x*y + y^2 - exp(-x^2)"), -inf, 1)]
    before = [*recorder.tape.operations]
    assert finite_box(recorder.tape, conditions, np.array([[-inf] * 2, [inf] * 2])) is not None
    assert recorder.tape.operations == before


def test_propagation_narrows_a_finite_box_through_any_function():
    recorder = recorder_of("xy")
    conditions = [(recorded(recorder, "atan(x) + y^2"), -inf, -1)]
    low, high = contracted(recorder.tape, conditions, np.array([[-9.0, -9.0], [9.0, 9.0]]))
    assert low[0] == -9 and -np.tan(1) <= high[0] < -1.3
    assert [-low[1], high[1]] == pytest.approx([np.sqrt(np.atan(9) - 1)] * 2)


def test_conditions_that_nothing_meets_give_an_empty_box():
    low, high = box_of([("x^2 + y^2", -inf, 1), ("x + y", 3, inf)])
    assert np.any(low > high)


@pytest.mark.parametrize(
    "limit",
    [
        ("x^3 - 3*x + y^2", -inf, 0),
        ("x^2 + y^2", -inf, np.nan),
        ("(y - x^2)^2", -inf, 1e-9),
        ("(x*y - 1)^2 + x^2", -inf, 1e-9),
        ("x^2 - 2*x*y + y^2", -inf, 1e-9),
        ("x^2 - 1e-200*x^3 + y^2", -inf, 1),
        ("where(x > 0, sqrt(x), 0) + y^2", -inf, 1),
    ],
)
def test_an_endless_set_gets_no_box(limit):
    assert box_of([limit]) is None


def real(function):
    def checked(*args):
        if max(map(abs, args)) > 1e300:
            raise ArithmeticError
        value = function(*args)
        if not isinstance(value, mp.mpf) or not mp.isfinite(value):
            raise ArithmeticError
        return value

    return checked


FORMS = {
    "({} + {})": mp.fadd,
    "({} - {})": mp.fsub,
    "({} - 3*{})": lambda u, v: u - 3 * v,
    "({}*{})": mp.fmul,
    "({}/{})": mp.fdiv,
    "({0}*{1} - {0}*{2})": lambda u, v, w: u * v - u * w,
    "({0}^4 + {1}^2 - {0}*{1})": lambda u, v: u**4 + v**2 - u * v,
    "({0}^2 + 2*{1}^2 - {0}*{1} + {0})": lambda u, v: u**2 + 2 * v**2 - u * v + u,
    "({0}*exp(2*{1}) - exp({1}))": lambda u, v: u * real(mp.exp)(2 * v) - real(mp.exp)(v),
    "({})^2": lambda u: u**2,
    "({})^3": lambda u: u**3,
    "({})^(-2)": lambda u: u**-2,
    "({})^1.5": lambda u: u**1.5,
    "(1/(1 + {}^2))": lambda u: 1 / (1 + u**2),
    "(abs({})^sin({}))": lambda u, v: abs(u) ** real(mp.sin)(v),
    "({0}*log(abs({0})))": lambda u: u * mp.log(abs(u)),
    "log(1 + {}^2)": lambda u: mp.log1p(u**2),
    "exp(-{}^2)": lambda u: real(mp.exp)(-(u**2)),
    "softplus({})": lambda u: mp.log1p(real(mp.exp)(u)),
    "abs({})": abs,
    "max({}, {})": max,
    "min({}, {})": min,
    **{
        name + "({})": getattr(mp, name)
        for name in ("exp", "log", "sqrt", "sin", "cos", "atan", "tanh", "cosh", "sinh")
    },
}


def random_formula(rng, names, depth):
    """Its text, and its function of a point in mpmath."""
    if not depth or rng.random() < 0.1:
        k, shift = rng.randrange(len(names)), rng.choice([0, 0, 0, 1, -2, 0.25, 100])
        return f"({names[k]} + {shift})", lambda point: point[k] + shift
    if rng.random() < 0.05:
        (s, f), (t, g), (u, h) = (random_formula(rng, names, depth - 1) for _ in range(3))
        return f"(where({s} > 1, {t}, {u}))", lambda point: (g if f(point) > 1 else h)(point)
    form = rng.choice([*FORMS, *list(FORMS)[:10]])
    arity = form.count("{}") or len({*form} & {*"012"} & {part[0] for part in form.split("{")})
    texts, parts = zip(*(random_formula(rng, names, depth - 1) for _ in range(arity)), strict=True)
    return f"({form.format(*texts)})", lambda point: real(FORMS[form])(*(f(point) for f in parts))


def random_point(rng, size):
    """Near or very far, and often in a thin valley."""
    x = rng.choice([-1, 1]) * 10 ** rng.uniform(-2, rng.choice([0.5, 2, 8, 40]))
    valleys = [x * x, 1 / x, x, -x, abs(x) ** 0.5, 0.0, rng.gauss(0, 2), x * rng.gauss(0, 1)]
    return rng.sample([x, *rng.choices(valleys, k=size - 1)], size)


def conditions_on_slopes(rng, tape, value, point):
    slopes = gradient(tape, value)
    lows, highs = Program(tape, slopes)(np.array([point, point])[:, :, None])[:, :, 0].tolist()
    return [
        rng.choice([(slope, low, high), (slope, low, inf), (slope, -inf, high)])
        for slope, low, high in zip(slopes, lows, highs, strict=True)
    ]


def check_random_conditions(seed):
    """Conditions are made to hold at a point, and only just. Gives how many boxes were finite."""
    rng = random.Random(seed)
    names = "xyz"[: rng.choice([1, 2, 2, 3])]
    recorder, formulas, finite = recorder_of(names), [], 0
    for _ in range(rng.choice([1, 1, 2, 3])):
        is_bowl = rng.random() < 0.6
        text, function = random_formula(rng, names, rng.choice([1, 1, 2, 2, 3]))
        powers = [rng.choice([0, 2, 2, 4, 6]) * is_bowl for _ in names]
        text += "".join(f" + {name}^{n}" for name, n in zip(names, powers, strict=True) if n)
        formulas.append((recorded(recorder, text), function, powers))
    for _ in range(4):
        point, conditions = random_point(rng, len(names)), []
        exact = [*map(mp.mpf, point)]
        try:
            for value, function, powers in formulas:
                with mp.workdps(700):
                    true = function(exact) + sum(
                        x**n for x, n in zip(exact, powers, strict=True) if n
                    )
                low, high = np.nextafter(float(true), [-inf, inf]).tolist()
                ends = rng.choice([(-inf, high), (-inf, high), (low, high), (low, inf)])
                conditions.append((value, *ends))
        except ArithmeticError:
            continue
        if rng.random() < 0.2:
            conditions += conditions_on_slopes(rng, recorder.tape, formulas[0][0], point)
        box = np.array(
            [
                [rng.choice([-inf, -inf, -inf, min(x, 0), x - rng.random()]) for x in point],
                [rng.choice([inf, inf, inf, max(x, 0), x + rng.random()]) for x in point],
            ]
        )
        for narrow in (finite_box, contracted):
            found = narrow(recorder.tape, with_domain(recorder, conditions), box)
            if found is not None:
                assert np.all((box[0] <= found[0]) & (found[0] <= point)), (seed, point, found)
                assert np.all((point <= found[1]) & (found[1] <= box[1])), (seed, point, found)
                finite += narrow is finite_box
    return finite


def test_no_point_that_meets_random_conditions_is_left_out():
    assert sum(map(check_random_conditions, range(60))) > 60


def check_random_products(seed):
    """Products of powers and exponentials, as in a design problem or the rows of a fit."""
    rng, recorder, conditions = random.Random(seed), recorder_of("xyz"), []
    least = rng.choice([0, -inf])
    point = [rng.uniform(0.1, 3) * rng.choice([1, -1 if least else 30]) for _ in range(3)]
    for _ in range(rng.randint(2, 5)):
        exponents = rng.choices([0, 1, 1, 2, -1, 3 if least else 0.5], k=3)
        rate = rng.choice([0, 0, 0.25, -1])
        text = "x^({})*y^({})*z^({})*exp({}*y)".format(*exponents, rate)
        true = np.prod(np.power(point, exponents)) * np.exp(rate * point[1])
        low, high = true - 1e-9 * abs(true), true + 1e-9 * abs(true)
        ends = rng.choice([(low, high), (low, high), (-inf, high), (low, inf)])
        conditions.append((recorded(recorder, text), *ends))
    box = np.array([[least] * 3, [inf] * 3])
    found = finite_box(recorder.tape, with_domain(recorder, conditions), box)
    assert found is None or np.all((found[0] <= point) & (point <= found[1])), seed
    return found is not None


def test_no_point_that_meets_conditions_on_products_is_left_out():
    assert sum(map(check_random_products, range(60))) > 5
