"""Interval Newton. Set SYMGD_FUZZ to a number to try that many times more systems."""

import os
from itertools import product
from math import e, inf, pi, sqrt

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy.optimize import root

from symgd.interval import isolation
from symgd.interval.clusters import merged
from symgd.interval.roots import enclose, roots_of
from symgd.language.parsing import expression
from symgd.symbolic.calculus import differentiate
from symgd.symbolic.convert import to_sympy

FUZZ = int(os.environ.get("SYMGD_FUZZ", "1"))


@pytest.fixture
def little_work(monkeypatch):
    monkeypatch.setattr(isolation, "_WORK", 1_000_000)


def roots(texts, names="x", low=-inf, high=inf):
    ones = np.ones(len(names))
    unknowns = [sp.Symbol(name) for name in names]
    return roots_of([expression(text) for text in texts], unknowns, low * ones, high * ones)


def stationary(text, names, low=-inf, high=inf):
    unknowns, ones = [sp.Symbol(name) for name in names], np.ones(len(names))
    slopes = [differentiate(expression(text), unknown) for unknown in unknowns]
    return roots_of(slopes, unknowns, low * ones, high * ones)


def count_holding(boxes, point, slack=0.0):
    return ((boxes[0] - slack <= point) & (point <= boxes[1] + slack)).all(axis=1).sum()


@pytest.mark.parametrize(
    ("text", "low", "high", "true"),
    [
        ("x^2 - 2", -inf, inf, [-sqrt(2), sqrt(2)]),
        ("cos(x) - x", -inf, inf, [float(mp.findroot(lambda x: mp.cos(x) - x, 0.7))]),
        ("sin(x)", 0, 10, [0, pi, 2 * pi, 3 * pi]),
        ("x*(x - 1)*(x - 2)", 0, 2, [0, 1, 2]),  # on both bounds, and on a cut
        ("x - 1", 1, 1, [1]),
        ("x - 1", 2, 3, []),
        ("exp(x)", -inf, inf, []),
        ("log(x) + 1", -inf, inf, [1 / e]),
        ("sqrt(x)^2 + 1", -inf, inf, []),
        ("1/(x - 3) - 2", -inf, inf, [3.5]),
        ("(2*x - x^2)*exp(-x)", -inf, inf, [0, 2]),
        ("(3e-10/x)^12 - (3e-10/x)^6", 0, inf, [3e-10]),
        ("x^2 - 1e46", 0, inf, [1e23]),
        ("(x - 1)*(x - 1.000000001)", -5, 5, [1, 1.000000001]),
        ("abs(x - 1) - 2", -inf, inf, [-1, 3]),
    ],
)
def test_every_root_is_found_once_to_its_last_digits(text, low, high, true):
    found = roots([text], "x", low, high)
    assert found.complete
    assert found.points[:, 0] == pytest.approx(true, rel=1e-14, abs=0)
    assert [count_holding(found.boxes, x) for x in true] == [1] * len(true)


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        ("(x^2 + y - 11)^2 + (x + y^2 - 7)^2", "xy", 9),
        ("(4 - 2.1*x^2 + x^4/3)*x^2 + x*y + (-4 + 4*y^2)*y^2", "xy", 15),
        ("100*(y - x^2)^2 + (1 - x)^2", "xy", 1),
        ("x*exp(-x^2 - y^2)", "xy", 2),
        ("x/(1 + x^2 + y^2)", "xy", 2),
        ("2*pi*x^2 + 2*pi*x*y + l*(pi*x^2*y - 1000)", "xyl", 1),
        ("exp(x*y) + l*(x^3 + y^3 - 16)", "xyl", 1),
        ("x*y*z + l*(x^2 + y^2 + z^2 - 1)", "xyzl", 14),
        ("x^2 + y^2 + z^2 + l*(x^2 + y^2 - z) + m*(x + y + z - 1)", "xyzlm", 2),
        ("x*log(x) + y*log(y) + z*log(z) + l*(x + y + z - 1) + m*(y + 2*z - 1.5)", "xyzlm", 1),
    ],
)
def test_the_stationary_points_of_textbook_problems_are_settled_everywhere(text, names, count):
    found = stationary(text, names)
    assert found.complete
    assert found.points.shape == (count, len(names))


@pytest.mark.parametrize(
    ("text", "place"),
    [("x^2", 0), ("(x - 0.3)^3", 0.3), ("x^2/x", 0), ("sin(x)/x - 1", 0), ("sqrt(x)", 0)],
)
def test_what_is_no_simple_root_is_not_listed_and_is_pinned_down(text, place):
    found = roots([text], "x", -1, 1)
    assert not found.points.size
    assert count_holding(found.unresolved, place, 1e-16) == 1
    assert abs(found.unresolved - place).max() < 1e-6


@pytest.mark.parametrize(
    ("text", "true"), [("tan(x)", [pi]), ("1/(x - 1.1)", []), ("floor(x) - 2.5", [])]
)
def test_a_change_of_sign_at_a_pole_or_a_jump_is_no_root(text, true):
    assert roots([text], "x", 1, 4).points[:, 0] == pytest.approx(true)


def test_a_curve_of_roots_is_unresolved_and_hides_no_other(little_work):
    found = stationary("(x^2 + y^2 - 1)^2", "xy")
    assert found.points.tolist() == [[0, 0]]
    assert all(count_holding(found.unresolved, [np.cos(t), np.sin(t)]) for t in range(7))


def test_endless_roots_are_not_called_complete(little_work):
    found = roots(["sin(x)"])
    assert not found.complete
    assert all(count_holding(found.boxes, k * pi, 1e-14) == 1 for k in range(-5, 6))


def test_a_number_beyond_floating_point_leaves_all_unresolved():
    assert roots(["1e300*1e300*x - 1"], "x", 0, 1).unresolved.tolist() == [[[0]], [[1]]]


def test_trees_are_enclosed_on_boxes():
    boxes = np.array([[[0, 1], [2, -1]], [[1, 2], [3, 1]]], float)
    found = enclose([expression(t) for t in ("x + y", "y^2", "3")], sp.symbols("x y"), boxes)
    assert found == pytest.approx(np.array([[[1, 1, 3], [1, 0, 3]], [[3, 4, 3], [4, 1, 3]]]))
    assert enclose([expression("x")], sp.symbols("x y"), boxes[:, :0]).shape == (2, 0, 1)


def test_merged_boxes_hold_the_others_and_do_not_touch():
    corners = np.random.default_rng(0).integers(0, 40, (2, 25)).astype(float)
    joined = merged(np.array([corners, corners + 2])).mT
    assert 1 < joined.shape[1] < 25
    assert all(
        count_holding(joined, corner + shift) == 1 for corner in corners.T for shift in (0, 2)
    )
    touch = (joined[0][:, None] <= joined[1]) & (joined[0] <= joined[1][:, None])
    assert touch.all(axis=2).sum() == joined.shape[1]


@pytest.mark.parametrize("seed", range(4 * FUZZ))
def test_the_roots_of_a_sheared_grid_are_exactly_those_planted(seed):
    rng = np.random.default_rng(seed)
    size = 2 + seed % 2
    names, shear = "xyz"[:size], rng.integers(-1, 2, (size, size)) + 4 * np.eye(size, dtype=int)
    levels = [rng.choice(np.arange(-8, 9) / 2, 2, replace=False) for _ in names]
    sums = [
        " + ".join(f"({a})*{name}" for a, name in zip(row, names, strict=True)) for row in shear
    ]
    texts = [f"({u} - ({a}))*sinh({u} - ({b}))" for u, (a, b) in zip(sums, levels, strict=True)]
    found = roots(texts, names, -4, 4)
    assert found.complete
    assert len(found.points) == 2**size
    for values in product(*levels):
        assert count_holding(found.boxes, np.linalg.solve(shear, values), 1e-14) == 1


def some_equation(rng, names):
    forms = ["{}", "{}", "{}*{}", "{}^2", "{}^3", "sin({} + {}^2)", "exp(-{}^2)*{}", "log({})"]
    forms += ["{}/{}", "sqrt({} + 1)", "tanh({}*{})", "abs({} - 1)", "{}*log({})", "1", "1"]
    terms = [rng.choice(forms).format(*rng.choice(list(names), 2)) for _ in range(3)]
    return " + ".join(f"({rng.choice([-3, -2, -1, 0.5, 1, 2])})*{term}" for term in terms)


@pytest.mark.parametrize("seed", range(9 * FUZZ))
@np.errstate(all="ignore")
def test_no_root_that_minpack_finds_is_missing_and_none_listed_is_false(seed, little_work):
    rng = np.random.default_rng(seed)
    names, end = "xyz"[: 1 + seed % 3], rng.choice([5, inf])
    texts = [f"{some_equation(rng, names)} + {name}" for name in names]
    found = roots(texts, names, -end, end)
    equations = [to_sympy(expression(text)) for text in texts]
    function = sp.lambdify([sp.symbols(list(names))], equations)
    for point in found.points:
        assert np.abs(function(point)).max() < 1e-9 * (1 + abs(point).max() ** 3), texts
    boxes = np.concatenate([found.boxes, found.unresolved], axis=1)
    for start in rng.uniform(-5, 5, (30, len(names))):
        result = root(function, start, tol=1e-13)
        is_root = abs(result.fun).max() < 1e-13 and abs(result.x).max() < 5
        if is_root and abs(result.x).min() > 1e-4:  # at 0 a limit may pass for a root
            assert count_holding(boxes, result.x, 1e-6), texts
