"""A simplified form is as short as a textbook's, and never differs from the formula."""

import operator
import random
from functools import reduce
from pathlib import Path

import mpmath
import pytest
import sympy as sp

import symgd
from symgd.exact.simplify import QUICK, Effort, simplified
from symgd.exact.simplify.checking import agrees
from symgd.exact.simplify.polynomials import Budget
from symgd.language.parsing import expression
from symgd.symbolic.calculus import differentiate
from symgd.symbolic.printing import to_text
from symgd.symbolic.rewrites import with_real_roots
from symgd.symbolic.specification import Specification
from symgd.symbolic.tree import Call, Numeral, Plus, Power, Times, fold, variables

LINES = Path(__file__).with_name("exercises.txt").read_text().splitlines()
EXERCISES = [line.split(" | ") for line in LINES if not line.startswith("#")]

FUNCTIONS = {
    "abs": abs,
    "max": max,
    "cbrt": lambda u: mpmath.sign(u) * mpmath.cbrt(abs(u)),
    "even power": lambda u, r: abs(u) ** r,
    "odd power": lambda u, r: mpmath.sign(u) * abs(u) ** r,
    "softplus": lambda u: mpmath.log(1 + mpmath.exp(u)),
}


def value(tree, point):
    """By mpmath; None where any part is not a real number of moderate size."""

    def visit(node, args):
        if None in args:
            return None
        if node.is_Symbol:
            return point[node]
        try:
            if isinstance(node, Plus | Times):
                found = reduce(operator.add if isinstance(node, Plus) else operator.mul, args)
            elif isinstance(node, Power):
                found = args[0] ** args[1]
            elif isinstance(node, Call):
                found = (FUNCTIONS.get(node.name) or getattr(mpmath, node.name))(*args)
            else:
                found = mpmath.mpf(node.name if isinstance(node, Numeral) else node.evalf(60))
        except ZeroDivisionError, ValueError:
            return None
        is_usable = isinstance(found, mpmath.mpf) and (not found or 1e-12 < abs(found) < 1e6)
        return found if is_usable else None if found is None or found.imag else extreme(found)

    return fold([tree], visit)[tree]


def extreme(found):
    if mpmath.isfinite(found):
        raise OverflowError  # too near a pole or a zero to tell
    return


def differences(found, given, seed):
    """The points of either sign, and 0 and ±1, at which `given` has a value that `found` lacks."""
    rng, wrong = random.Random(seed), []
    with mpmath.workdps(60):
        for draw in [
            lambda: rng.uniform(0, 1),
            lambda: rng.uniform(-3, 3),
            lambda: rng.randint(-2, 2),
        ] * 4:
            point = {name: mpmath.mpf(draw()) for name in variables(given, found)}
            try:
                true = value(given, point)
                if true is None:
                    continue
                other = value(found, point)
            except OverflowError:
                continue
            if other is None or abs(other - true) > 1e-20 * (1 + abs(true)):
                wrong.append(point)
    return wrong


SHAPES = [
    *["{} + {}", "{} - ({})", "({})*({})", "({})/({})"] * 4,
    *["({})^2", "({})^3", "sqrt({})", "sqrt(({})^2)", "abs({})", "log({})", "exp({})"],
    *["({})^(1/3)", "({})^(2/3)", "({})^(3/2)", "({})^(-1/2)", "({})^0.2", "({})^({})", "({})^y"],
    *["sin({})", "cos({})", "tan({})", "sec({})", "sin(2*({}))", "tanh({})", "cosh({})"],
    *["asin({})", "atan({})", "acosh({})", "sigmoid({})", "softplus({})", "sign({})", "cbrt({})"],
]


def random_formula(rng, depth, used=None):
    """Parts come again, so that there is much to cancel."""
    used = [] if used is None else used
    if not depth:
        return rng.choice(["x", "x", "x", "y", "-x", "1", "2", "0.5", "x - 1", "1 - x", "x*y"])
    if used and rng.random() < 0.3:
        return rng.choice(used)
    parts = (random_formula(rng, rng.randrange(depth // 2, depth), used) for _ in range(2))
    used.append(rng.choice(SHAPES).format(*parts))
    return used[-1]


def tree(text):
    return with_real_roots(expression(text))


def in_sympy(text):
    """With `sigmoid` as one operation, as a reader counts it."""
    return sp.sympify(text.replace("^", "**"), {name: sp.Symbol(name) for name in "SNEIQO"})


@pytest.mark.parametrize(("formula", "variable", "answer"), EXERCISES)
def test_an_exercise_ends_as_in_the_textbook(formula, variable, answer):
    text = symgd.derive(formula, wrt=variable).to_dict()["simplified"][variable]
    for first in (0.21, 1.3):  # one of these is in the formula's domain
        point = {
            name: mpmath.mpf(first + 0.09 * k) for k, name in enumerate(variables(tree(formula)))
        }
        if value(tree(formula), point) is not None:
            break
    assert float(value(tree(text), point)) == pytest.approx(
        float(value(tree(answer), point)), abs=1e-12
    )
    assert sp.count_ops(in_sympy(text)) <= sp.count_ops(in_sympy(answer)) + 1


def test_no_simplified_form_of_a_random_formula_differs():
    changed = 0
    for seed in range(120):
        formula = tree(random_formula(random.Random(seed), 2 + seed % 3))
        for given in (formula, differentiate(formula, sp.Symbol("x"))):
            found = simplified(given, Specification(formula), Effort(3000, 3000))
            changed += found is not given
            assert found is given or not differences(found, given, seed), to_text(given)
    assert changed > 60


@pytest.mark.parametrize(
    ("given", "found"),
    [
        ("x/sqrt(x^2) + x/sqrt(x^2)", "2*sign(x)"),
        ("sqrt(x^2*y^2)/x^2*x^2", "abs(x)*abs(y)"),
        ("(x^3)^(1/3)", "x"),
        ("(x^(1/3))^2*x^(1/3)", "x"),
        ("log(x*y) - log(x) - log(y)", "log(x*y) - log(x) - log(y)"),
        ("log(x^2) - 2*log(abs(x))", "log(x^2) - 2*log(abs(x))"),
        ("sqrt(x*y)/sqrt(x^2)", "sqrt(x*y)/abs(x)"),
        ("x^(1/3)*x^y", "x^(1/3)*x^y"),
        ("y*sign(x)*sign(x)", "y*sign(x)^2"),
        ("(x - 3)^(y - 1)*y + 1", "(x - 3)^(y - 1)*y + 1"),
    ],
)
def test_signs_and_domains_are_kept(given, found):
    assert to_text(simplified(tree(given), Specification(tree(given)))) == found


@pytest.mark.parametrize(
    ("found", "given"),
    [
        ("x", "sqrt(x^2)"),
        ("log(x) + log(y)", "log(x*y)"),
        ("sqrt(x)*sqrt(y)", "sqrt(x*y)"),
        ("x^0.2", "x^(1/5)"),
        ("x^y/x", "x^(y - 1)"),
        ("x*(1 + 1e-6)", "x"),
        ("v[1]*sum(v[i], i = 1..n)", "sum(v[i]^2, i = 1..n)"),
    ],
)
def test_the_check_refuses_what_holds_only_in_places(found, given):
    assert agrees(tree(given), tree(given))
    assert not agrees(tree(found), tree(given))


NASTY = [
    "sin(" * 40 + "x" + ")" * 40,
    "*".join(f"(x - {k})" for k in range(1, 40)),
    " + ".join(f"1/(x + {k})^2" for k in range(1, 30)),
    "(x + y + z + 1)^50 + (x - y)^49*z",
    "x^1000000 - 1 + (x^999999 + 2)/(x - 1)",
    "(1e300*x + 1e-300)^7 + (x + 123456789.123456789)^6",
    "x^(1/1000003)*(x + 2)^(1/999983) + 2^(10^9*x)",
    "tanh(sqrt(" * 8 + "x" + ") + y)" * 8,
]


@pytest.mark.parametrize("formula", NASTY, ids=range(len(NASTY)))
def test_a_large_or_nasty_derivative_is_left_after_little_work(formula, monkeypatch):
    spent, spend = [], Budget.spend
    monkeypatch.setattr(Budget, "spend", lambda self, work: spent.append(work) or spend(self, work))
    problem = symgd.derive(formula).problem
    given = problem.partials["x"]
    found = simplified(given, problem.written, QUICK)
    assert sum(spent) < 2 * QUICK.most
    assert found is given or not differences(found, given, 0)


def test_many_partials_are_left_as_they_are():
    derivation = symgd.derive(" + ".join(f"x{k}/(x{k} + 1)" for k in range(700)))
    fields = derivation.to_dict()
    assert fields["simplified"] == fields["gradient"]


def test_a_sigmoid_and_an_odd_root_stay_short_and_work_in_sympy():
    x = sp.Symbol("x")
    slope = symgd.derive("softplus(x) + 3*x^(4/3)/4").simplified["x"]
    true = 1 / (1 + mpmath.exp(8)) - 2
    assert str(slope) == "real_root(x, 3) + sigmoid(x)"
    assert float(slope.subs(x, -8)) == pytest.approx(true)
    assert sp.lambdify(x, slope)(-8.0) == pytest.approx(true)
    assert float(slope.doit().subs(x, -8)) == pytest.approx(true)
    assert symgd.derive(slope).fun([-8]) == pytest.approx(true)
    assert float(slope.diff(x).subs(x, -8)) == pytest.approx(symgd.derive(slope).jac([-8])[0])
