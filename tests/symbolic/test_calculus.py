import mpmath
import numpy as np
import pytest
import scipy.optimize
import sympy as sp

import symgd
from symgd.symbolic.functions import FUNCTIONS, SPELLINGS

x, y = sp.symbols("x y")
SMOOTH = [
    name
    for name, f in FUNCTIONS.items()
    if f.arity == 1
    and name not in ("sign", "step", "abs", "cbrt", "floor", "ceil")
    and name in SPELLINGS
]


def test_the_gradient_is_an_ordinary_sympy_expression():
    assert symgd.minimize("x^2 + sin(x)", {"x": 5}).gradient == {"x": 2 * x + sp.cos(x)}
    assert (
        symgd.derive("x^2*sin(x*y)").hessian["y", "x"]
        == sp.diff(x**2 * sp.sin(x * y), x, y).expand()
    )


@pytest.mark.parametrize("name", SMOOTH)
def test_each_function_agrees_with_differences_at_high_precision(name):
    derivation = symgd.derive(f"{name}(x)")
    exact = sp.lambdify(x, FUNCTIONS[name].sympy(x), "mpmath")
    point = 1.7 if name in ("acosh", "asec", "acsc", "acoth") else 0.6
    with mpmath.workdps(40):
        expected = [float(mpmath.diff(exact, point, order)) for order in range(3)]
    found = [derivation.fun([point]), derivation.jac([point])[0], derivation.hess([point])[0, 0]]
    assert found == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("formula", "point", "value", "gradient"),
    [
        ("x^h", [2, 0], 0, [0, 0]),
        ("abs(log(x))", [1], 0, [0]),
        ("max(x, y)", [1, 1], 1, [0.5, 0.5]),
        ("where(x > 0, sqrt(x), x^2)", [-2], 4, [-4]),
        ("log(1 + exp(x))", [1000], 1000, [1]),
        ("log(exp(x) + exp(y))", [1000, 0], 1000, [1, 0]),
        ("1/(1 + exp(-x))", [-1000], 0, [0]),
        ("exp(x)/(1 + exp(x))", [1000], 1, [0]),
        ("3x + y", [1, 1], 4, [3, 1]),
        ("cbrt(x)", [-8], -2, [1 / 12]),
        ("atan2(y, x)", [1, 1], np.pi / 4, [-0.5, 0.5]),
    ],
)
def test_derivatives_are_finite_wherever_the_mathematics_allows(formula, point, value, gradient):
    derivation = symgd.derive(formula)
    assert derivation.fun(point) == pytest.approx(value)
    assert derivation.jac(point) == pytest.approx(gradient)
    assert np.isfinite(derivation.hess(point)).all()


def test_derivatives_are_infinite_or_undefined_where_the_mathematics_says():
    root = symgd.derive("sqrt(x)")
    assert np.isnan([root.fun([-1]), root.jac([-1])[0], root.hess([-1])[0, 0]]).all()
    assert (root.fun([0]), root.jac([0])[0], root.hess([0])[0, 0]) == (0, np.inf, -np.inf)
    assert np.isnan(symgd.derive("log(x)").jac([-1])).all()
    assert symgd.derive("sqrt(x^2 + y^2)").jac([0, 0]).tolist() == [0, 0]


@pytest.mark.parametrize("seed", range(40))
def test_the_chained_rules_agree_with_sympy_on_the_whole_formula(seed, random_formula):
    derivation = symgd.derive(random_formula(seed), hessian=True)
    real = {sp.Symbol(name): sp.Symbol(name, real=True) for name in derivation.variables}
    whole, point = derivation.cost_formula.xreplace(real), np.linspace(0.4, 0.9, len(real))
    at = dict(zip(real.values(), point, strict=True))

    def number(expr):
        return float(expr.xreplace(real).xreplace(at).evalf(30))

    gradient = [number(sp.diff(whole, variable)) for variable in at]
    hessian = [[number(sp.diff(whole, a, b)) for b in at] for a in at]
    close = {"rel": 1e-9, "abs": 1e-11}
    assert derivation.jac(point) == pytest.approx(gradient, **close)
    assert derivation.hess(point) == pytest.approx(np.array(hessian), **close)
    assert [number(e) for e in derivation.gradient.values()] == pytest.approx(gradient, **close)


def test_a_node_refuses_sympy_and_does_not_mislead_it():
    with pytest.raises(TypeError, match="to_sympy"):
        sp.diff(symgd.derive("x^2*sin(x)").problem.formula, x)


@pytest.mark.parametrize(
    "formula",
    [
        "sum(100*(x[i+1] - x[i]^2)^2 + (1 - x[i])^2, i = 1..6)",
        " + ".join(f"100*(x{k + 1} - x{k}^2)^2 + (1 - x{k})^2" for k in range(1, 7)),
    ],
    ids=["indexed", "written out"],
)
def test_a_chain_has_the_derivatives_that_scipy_gives_rosenbrock(formula):
    derivation, point = symgd.derive(formula), np.linspace(-1, 2, 7)
    assert derivation.fun(point) == pytest.approx(scipy.optimize.rosen(point))
    assert derivation.jac(point) == pytest.approx(scipy.optimize.rosen_der(point))
    assert derivation.hess(point) == pytest.approx(scipy.optimize.rosen_hess(point))


def test_sums_inside_functions_and_sums_agree_with_sympy():
    v = sp.symbols("v1:4")
    expected = sp.log(sum(sp.exp(k * a) for k, a in enumerate(v, 1))) * v[0] + sum(
        a * b**2 for a in v for b in v
    )
    derivation = symgd.derive(
        "log(sum(exp(i*v[i]), i = 1..3))*v[1] + sum(sum(v[i]*v[j]^2, j = 1..3), i = 1..3)"
    )
    point = [0.3, -0.2, 0.5]
    hessian = sp.hessian(expected, v).subs(dict(zip(v, point, strict=True)))
    assert derivation.hess(point) == pytest.approx(np.array(hessian, float))
    k, entries = (
        sp.Symbol("k"),
        {sp.IndexedBase("v")[n + 1]: value for n, value in enumerate(point)},
    )
    printed = [float(derivation.gradient["v"].subs(k, n).doit().subs(entries)) for n in (1, 2, 3)]
    assert printed == pytest.approx(derivation.jac(point))


def test_deep_nests_are_derived_without_swelling():
    formula = "x"
    for _ in range(25):
        formula = f"tanh(sqrt({formula}) + y)"
    derivation = symgd.derive(formula)
    point = np.array([0.5, 0.2])
    assert derivation.hess(point) == pytest.approx(
        scipy.optimize.approx_fprime(point, derivation.jac), abs=1e-5
    )


def test_scipy_accepts_the_compiled_callables():
    d = symgd.derive("100*(y - x^2)^2 + (1 - x)^2")
    found = scipy.optimize.minimize(d.fun, [-1.2, 1], jac=d.jac, hess=d.hess, method="trust-exact")
    assert found.x == pytest.approx([1, 1], abs=1e-5)


def test_wrt_holds_the_other_names_constant():
    derivation = symgd.derive("a*x^2*y", wrt=["y", "x"], fixed={"a": 2})
    assert list(derivation.gradient) == ["y", "x"]
    assert derivation.jac([3, 5]) == pytest.approx([50, 60])
    with pytest.raises(symgd.InputError, match="a value for a"):
        symgd.derive("a*x^2", wrt="x").fun([1])


def test_a_model_is_derived_as_a_mean_over_its_rows():
    derivation = symgd.derive("y = m*x + c", {"x": [10, 20], "y": [6, 11]})
    assert derivation.fun([8, 3]) == 14516.5
    assert derivation.jac([8, 3]) == pytest.approx([3810, 229])
    rows = {
        sp.IndexedBase(name)[k + 1]: v
        for name, vs in {"x": (10, 20), "y": (6, 11)}.items()
        for k, v in enumerate(vs)
    }
    assert derivation.gradient["m"].doit().subs(rows).subs({"m": 8, "c": 3}) == 3810
    assert list(symgd.derive("y = m*x + c").gradient) == ["m", "c"]
