"""Exercises from calculus and economics, with answers worked out by hand."""

import math
import pickle

import pytest
import sympy as sp

import symgd

XY, TURN = {"wrt": ["x", "y"]}, {"bounds": (0, 2 * math.pi)}
KINDS = {"min": "minimum", "max": "maximum", "sad": "saddle", "und": "undecided"}
CONSTANTS = {"a": 0.3, "b": 0.45, "p": 2.0, "q": 5.0, "M": 120.0, "r": 0.6, "n": 7.0}
NAMES = {name: sp.Symbol(name) for name in CONSTANTS}


def on(*constraints: str, **options) -> dict:
    return {"subject_to": list(constraints), **options}


# A formula, its options, and its points from left to right.
EXERCISES = [
    ("x^3 - 6x", {}, "-sqrt(2): max; sqrt(2): min"),
    ("3x^4 - 4x^3", {}, "0: sad; 1: min"),
    ("x^101", {}, "0: sad"),
    ("x^x", {}, "1/E: min"),
    ("x^(1/x)", {}, "E: max"),
    ("x/(1 + x^2)", {}, "-1: min; 1: max"),
    ("log(x)/x", {}, "E: max"),
    ("exp(x) + x", {}, ""),
    ("exp(x) + exp(-2x)", {}, "log(2)/3: min"),
    ("cosh(x) - 2x", {}, "asinh(2): min"),
    ("atan(x) - x/2", {}, "-1: min; 1: max"),
    ("x^2/2 + cos(x)", {}, "0: min"),
    ("0.1x^2 - 0.3x", {}, "3/2: min"),
    ("x*sqrt(4 - x^2)", {}, "-sqrt(2): min; sqrt(2): max"),
    ("sqrt(x^2 + 1) + sqrt((3 - x)^2 + 4)", {}, "1: min"),
    ("x^(2/3)*(x - 5)", {}, "2: min"),
    ("x*abs(x)", {}, "0: sad"),
    ("abs(x)^3", {}, "0: min"),
    ("(2 - x)*log(x) - x", {}, "1: max"),
    ("x^2/x", {}, ""),
    ("x^2 + 0*log(x)", {}, ""),
    ("-x*log(x) - (1 - x)*log(1 - x)", {}, "1/2: max"),
    ("2sin(x) + cos(2x)", TURN, "pi/6: max; pi/2: min; 5*pi/6: max; 3*pi/2: min"),
    ("sin(x) + cos(x)", TURN, "pi/4: max; 5*pi/4: min"),
    ("cos(x)", TURN, "0: max; pi: min; 2*pi: max"),
    ("tan(x) + cot(x)", {"bounds": (0, 3)}, "pi/4: min; 3*pi/4: max"),
    ("x*exp(-x^2 - y^2)", {}, "-1/sqrt(2), 0: min; 1/sqrt(2), 0: max"),
    ("x^4 + y^4", {}, "0, 0: min"),
    ("x^4 + y^6", {}, "0, 0: min"),
    ("x^2 + y^3", {}, "0, 0: sad"),
    ("x^3 - 3x*y^2", {}, "0, 0: sad"),
    ("(2x^2 - y)*(y - x^2)", {}, "0, 0: sad"),
    ("x^4 + y^4 - 2(x - y)^2", {}, "-sqrt(2), sqrt(2): min; 0, 0: sad; sqrt(2), -sqrt(2): min"),
    ("3x*exp(y) - x^3 - exp(3y)", {}, "1, 0: max"),
    ("x*y + 1/x + 1/y", {}, "1, 1: min"),
    ("x*y*(1 - x - y)", {}, "0, 0: sad; 0, 1: sad; 1/3, 1/3: max; 1, 0: sad"),
    ("(x^2 - 1)^2 + (x^2*y - x - 1)^2", {}, "-1, 0: min; 1, 2: min"),
    ("exp(x)*cos(y)", {}, ""),
    ("sin(x) + cos(y)", {"bounds": (-2, 2)}, "-pi/2, 0: sad; pi/2, 0: max"),
    ("12*x^0.5*y^0.25 - 1.2*x - 0.6*y", {}, "625, 625: max"),
    ("x^2 + y^2 - z^4", {}, "0, 0, 0: sad"),
    ("x^2 + 2y^2", on("x^2 + y^2 = 1"), "-1, 0: min; 0, -1: max; 0, 1: max; 1, 0: min"),
    ("exp(x*y)", on("x^3 + y^3 = 16"), "2, 2: max"),
    ("y - x^4", on("y = 0"), "0, 0: max"),
    ("y", on("y = x^3"), "0, 0: sad"),
    ("x^0.3*y^0.7", on("2x + 5y = 120"), "18, 84/5: max"),
    ("x*y*z", on("2x*z + 2y*z + x*y = 12"), "-2, -2, -1: min; 2, 2, 1: max"),
    (
        "x^2 + y^2 + z^2",
        on("x + y + 2z = 2", "z = x^2 + y^2"),
        "-1, -1, 2: max; 1/2, 1/2, 1/2: min",
    ),
    ("-x*log(x) - y*log(y) - z*log(z)", on("x + y + z = 1"), "1/3, 1/3, 1/3: max"),
    ("a/x + b*x", {"wrt": "x"}, "-sqrt(a/b): max; sqrt(a/b): min"),
    ("f(x) = x^n*exp(-x)", {}, "n: max"),
    ("a*log(x) + (n - a)*log(1 - x)", {"wrt": "x"}, "a/n: max"),
    ("x^a*y^b", on("p*x + q*y = M", **XY), "a*M/(a + b)/p, b*M/(a + b)/q: max"),
    ("x^a*y^(1 - a)", on("p*x + q*y = M", **XY), "a*M/p, (1 - a)*M/q: max"),
    (
        "(x^r + y^r)^(1/r)",
        on("p*x + q*y = M", bounds={"r": (0, 1)}, **XY),
        "M/(p + q*(q/p)**(1/(r - 1))), M/(q + p*(p/q)**(1/(r - 1))): max",
    ),
    (
        "p*x + q*y",
        on("x^a*y^b = M", **XY),
        "(M*(a*q/b/p)**b)**(1/(a + b)), (M*(b*p/a/q)**a)**(1/(a + b)): min",
    ),
    (
        "M*x^a*y^b - p*x - q*y",
        on("a + b <= 1", **XY),
        "(M*(a/p)**(1 - b)*(b/q)**b)**(1/(1 - a - b)), "
        "(M*(a/p)**a*(b/q)**(1 - a))**(1/(1 - a - b)): max",
    ),
]


@pytest.mark.parametrize(("formula", "options", "answer"), EXERCISES, ids=[e[0] for e in EXERCISES])
def test_every_point_is_found_exactly_with_its_kind(formula, options, answer):
    result = symgd.critical(formula, **options)
    expected = [point.split(": ") for point in answer.split("; ") if point]
    assert result.complete
    assert [point.kind for point in result.points] == [KINDS[kind] for _, kind in expected]
    for point, (place, _) in zip(result.points, expected, strict=True):
        for found, true in zip(point.exact.values(), sp.sympify(f"[{place}]", NAMES), strict=True):
            assert not found.has(sp.Float)
            assert float(found.subs(CONSTANTS)) == pytest.approx(float(true.subs(CONSTANTS)))


def places(points) -> list[tuple]:
    return [tuple(point.exact.values()) for point in points]


def test_roots_with_no_short_form_are_listed_beside_those_with_one():
    result = symgd.critical("(x^2 + y - 11)^2 + (x + y^2 - 7)^2")
    kinds = [point.kind for point in result.points]
    assert result.complete
    assert [kinds.count(kind) for kind in ("minimum", "maximum", "saddle")] == [4, 1, 4]
    assert (3, 2) in places(result.points)
    assert result.points[0].params == pytest.approx({"x": -3.779310253377747, "y": -3.283185991286})


def test_a_transcendental_root_is_proven_to_be_the_only_one():
    result = symgd.critical("x^2 + sin(x)")
    (point,) = result.points
    assert result.complete
    assert point.exact is None
    assert 2 * point.params["x"] + math.cos(point.params["x"]) == pytest.approx(0, abs=1e-14)


def test_a_point_with_constants_has_conditions_and_no_floats():
    (point,) = symgd.critical("x^a*y^(1 - a)", **on("p*x + q*y = M", **XY)).points
    assert point.params is None
    assert point.conditions == [NAMES["a"] < 1]


def test_special_values_of_the_constants_are_named():
    result = symgd.critical("exp(-a*x) - exp(-b*x)", wrt="x")
    assert result.assumptions == [sp.Ne(NAMES["a"], NAMES["b"])]
    assert result.points[0].kind == "undecided"
    assert "a maximum if a < b" in result.to_text() or "a maximum if b > a" in result.to_text()


def test_a_multiplier_is_the_rate_at_which_the_value_follows_the_right_side():
    (point,) = symgd.critical("x*y", subject_to="x + y = 10").points
    assert (point.value, point.exact_value, point.multipliers) == (25, 25, [5])


def test_periodic_points_are_families():
    result = symgd.critical("x + 2sin(x)")
    k = result.families[0].integers[0]
    assert (result.infinite, result.complete) == (True, False)
    assert [(f.place["x"] - 2 * sp.pi * k, f.kind) for f in result.families] == [
        (2 * sp.pi / 3, "maximum"),
        (4 * sp.pi / 3, "minimum"),
    ]


def test_a_ring_and_a_line_are_families():
    x, y = sp.symbols("x y")
    ring, line = (symgd.critical(f) for f in ("(x^2 + y^2)*exp(-x^2 - y^2)", "(x - y)^2"))
    assert places(ring.points) == [(0, 0)]
    assert (ring.families[0].conditions, ring.families[0].kind) == (
        [sp.Eq(x**2 + y**2, 1)],
        "maximum",
    )
    assert (line.families[0].place, line.families[0].kind) == ({"x": y, "y": y}, "minimum")
    assert ring.infinite and line.infinite and not ring.complete


def test_rings_without_end_are_one_family_for_each_kind():
    result = symgd.critical("cos(x^2 + y^2)")
    assert result.infinite and [family.kind for family in result.families] == ["maximum", "minimum"]
    assert [len(family.integers) for family in result.families] == [1, 1]


def test_a_kind_that_alternates_along_a_family_is_not_given():
    # At (πk, 0), the curvature is positive in x, and 2 cos(πk) in y.
    result = symgd.critical("exp(x)*(sin(2x) - 2cos(2x)) + y^2*cos(x)")
    kinds = {str(family.place["x"]): family.kind for family in result.families}
    assert kinds == {"pi*k": "undecided", "pi*k + pi/2": "saddle"}


def test_an_oscillation_with_no_closed_form_is_still_known_to_be_endless():
    result = symgd.critical("sin(x)/x")
    assert (result.infinite, result.complete) == (True, False)


@pytest.mark.parametrize(
    ("formula", "options", "place", "kind"),
    [
        ("x^(2/3)*(x - 5)", {}, (0,), "maximum"),
        ("max(x^2, 2 - x)", {"bounds": (0, None)}, (1,), "minimum"),
        ("sqrt(x) - x", {}, (0,), "minimum"),
        ("sqrt(x^2 + y^2)", {}, (0, 0), "minimum"),
        ("x", on("y^2 = x^3"), (0, 0), "undecided"),
    ],
)
def test_points_that_the_equations_miss_are_listed_apart(formula, options, place, kind):
    result = symgd.critical(formula, **options)
    assert (places(result.singular), result.singular[0].kind) == ([place], kind)
    assert place not in places(result.points)


@pytest.mark.parametrize(
    ("formula", "options", "highest", "lowest"),
    [
        ("x - 3x^(1/3)", {"bounds": (-1, 8)}, "[(-1,), (8,)]", "[(1,)]"),
        ("x^2 - 2x*y + 2y", {"bounds": {"x": (0, 3), "y": (0, 2)}}, "[(3, 0)]", "[(0, 0), (2, 2)]"),
        ("2x^3 + y^4", on("x^2 + y^2 <= 1"), "[(1, 0)]", "[(-1, 0)]"),
        ("x*y - x - y", on("x, y >= 0", "x + y <= 4"), "[(0, 0), (2, 2)]", "[(0, 4), (4, 0)]"),
        ("x", on("y^2 + x^4 = x^3"), "[(1, 0)]", "[(0, 0)]"),
        ("1/x", {"bounds": (-1, 1)}, "[]", "[]"),
        ("x^2 + y^2", on("x*y = 1"), "[]", "[]"),
    ],
)
def test_absolute_extremes_are_claimed_only_on_a_compact_region(formula, options, highest, lowest):
    result = symgd.critical(formula, **options)
    assert (str(places(result.highest)), str(places(result.lowest))) == (highest, lowest)


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("x^2", {"start": 1}, "no start"),
        ("x^2", {"rate": 1}, "no option rate"),
        ("x^2", {"wrt": "y"}, "wrt names y"),
        ("x^2", {"bounds": (2, 1)}, "leave no room"),
        ("x^2", {"bounds": {"x": ([0, 1], 2)}}, "given several"),
        ("sum(x[i]^2, i = 1..3)", {}, "x is an array"),
        ("floor(x) + x^2", {}, "cannot work with floor"),
        ("sqrt(-1 - x^2)", {}, "no real value"),
        ("x^1000000", {}, "power above"),
        ("sin(sin(sin(sin(sin(sin(x))))))", {}, "nests more"),
        (" + ".join(f"x{k}^2" for k in range(11)), {}, "at most 10"),
        ("a*x^2", on("a = 1", wrt="x"), "holds no variable"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(formula, options, cause):
    with pytest.raises(symgd.InputError, match=cause):
        symgd.critical(formula, **options)


@pytest.mark.parametrize(
    ("formula", "options", "count"),
    [
        ("x^1000 - x", {}, 1),
        ("x^199 + x^100 - 3x^7 + x", {}, 4),
        ("exp(1e9*x) - x", {}, 1),
        ("x^300*exp(-x)", {"bounds": (1, None)}, 1),
        ("x^0.123456789 - x", {}, 1),
        ("exp(exp(exp(exp(x))))", {"bounds": (0, 10)}, 0),
        ("a*x^5 + b*x^4 + c*x^3 + x", {"wrt": "x"}, None),
        ("(x + y + 1)^200 - x", {}, 0),
    ],
)
def test_formulas_that_would_stall_sympy_get_an_answer(formula, options, count):
    result = symgd.critical(formula, **options)
    assert (len(result.points) if result.complete else None) == count
    assert result.to_text() and result.render("json")


def test_a_result_survives_pickling():
    result = symgd.critical("x^4 - 4x^2 + x")
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
