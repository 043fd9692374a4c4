import ctypes
import subprocess

import numpy as np
import pytest

import symgd
from symgd.symbolic.functions import FUNCTIONS, SPELLINGS

_rng = np.random.default_rng(0)
X, MATRIX = np.linspace(0, 2, 7), _rng.normal(size=(7, 3))
Y = _rng.random(7)
ONE_ARGUMENT = [
    name for name, function in FUNCTIONS.items() if function.arity == 1 and name in SPELLINGS
]
BEYOND_ONE = {"acosh", "asec", "acsc", "acoth"}
# Each formula, the options of derive, and the arguments that follow p.
CASES = {
    "functions": (
        " + ".join(f"{f}(x*y{' + 1' * (f in BEYOND_ONE)})" for f in ONE_ARGUMENT),
        {},
        [],
    ),
    "choices": ("atan2(x, y) + min(x, y, 2)^2 + where(0 < x < y, x^3, y^3) + e^x*pi + 1/3", {}, []),
    "lambertw": (
        "lambertw(-0.9x) + lambertw(x*y/9) + lambertw(1e9y) + lambertw(3y) + lambertw(exp(3000x))",
        {},
        [],
    ),
    "roots": ("(-x)^(2/3) + (-y)^(1/5) + mod(5x, y) + erfcx(50x)", {}, []),
    "overflow": ("log(1 + exp(5000x)) + y/(1 + exp(5000y))", {}, []),
    "names": ("lambda*int^2 + exp(p*g*`exp`)/t0 + `*/ #error`^3*`x\\`*θ*NAN*`??/`", {}, []),
    "fixed": ("k*x^2/y", {"fixed": {"k": -2.5}}, []),
    "chain": ("sum(100*(x[i+1] - x[i]^2)^2 + (1 - x[i])^2/i, i = 0 + 1..5) + a*x[2]", {}, []),
    "outside": ("sqrt(sum(x[i]^2, i = 0..3))*log(a + sum(exp(x[j]), j = 1..2))", {}, []),
    "nested": ("sum(sum(i/j*x[i]*x[j]^2, j = 1..i), i = 1..4) + sum(x[2k/2]^3, k = 1..2)", {}, []),
    "held": ("sum(c[i]*x[i]^3, i = 1..3)", {"fixed": {"c": [1, 2, 3]}}, [np.array([1.0, 2, 3])]),
    "grid": ("sum((v[i+1, j] - v[i, j]^2)^2*j, i = 0..1, j = 2..4) + a*v[2, 3]", {}, []),
    "matrix": (
        "sum(S[i, j]*w[j]^2*exp(r[i]*w[1]), i = 0..4, j = 1..2) + dot(w, w)",
        {"data": {"S": MATRIX, "r": Y}},
        [MATRIX, Y],
    ),
    "lookup": (
        "sum((x[to[k]] - x[from[k]]^2)^2, k = 1..3) + sum(x[j]^3, k = 1..3, j = 0..to[k])",
        {"data": {"from": [0, 0, 2], "to": [1, 2, 3]}},
        [np.array([0.0, 0, 2]), np.array([1.0, 2, 3])],
    ),
    "power at 0": ("y = a*x^(h + 2)", {"data": {"x": X, "y": Y}}, [Y, X]),
    "weights": (
        "y = a*sin(b*x)",
        {"data": {"x": X, "y": Y, "s": Y + 1}, "sigma": "s"},
        [Y, X, Y + 1],
    ),
    "huber": (
        "y = a*x + b",
        {"data": {"x": X, "y": Y}, "loss": "huber", "loss_scale": 0.3},
        [Y, X],
    ),
    "wide": ("y = tanh(dot(w, x)) + b", {"data": {"x": MATRIX, "y": Y}}, [Y, MATRIX]),
    "series": ("y = sum(a[k]*cos(k*x), k = 0..2)", {"data": {"x": X, "y": Y}}, [Y, X]),
}


def from_python(derivation, point, arguments, *_):
    module = {}
    exec(derivation.to_python(), module)
    return [module[name](point, *arguments) for name in ("value", "gradient", "hessian")]


def from_c(derivation, point, arguments, tool, folder):
    (folder / "f.c").write_text(derivation.to_c())
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-shared", "-fPIC"]
    subprocess.run(
        [tool("cc", "gcc", "clang"), *flags, "f.c", "-o", "f.so", "-lm"], cwd=folder, check=True
    )
    library = ctypes.CDLL(str(folder / "f.so"))
    library.value.restype = ctypes.c_double
    rows = [ctypes.c_long(derivation.problem.rows)] if derivation.problem.model else []
    given = [point.ctypes, *rows, *(array.ctypes for array in arguments)]
    gradient, hessian = np.ones(len(point)), np.ones((len(point), len(point)))
    library.gradient(*given, gradient.ctypes)
    library.hessian(*given, hessian.ctypes)
    return library.value(*given), gradient, hessian


def assert_agrees(derivation, run, *rest):
    point = np.linspace(0.4, 0.9, len(derivation.variables))
    expected = derivation.fun(point), derivation.jac(point), derivation.hess(point)
    for found, wanted in zip(run(derivation, point, *rest), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-10, atol=1e-12, equal_nan=False)


@pytest.mark.parametrize("run", [from_python, from_c])
@pytest.mark.parametrize("case", CASES)
def test_exported_source_agrees_with_the_library(case, run, tool, tmp_path):
    formula, options, arguments = CASES[case]
    assert_agrees(symgd.derive(formula, **options), run, arguments, tool, tmp_path)


@pytest.mark.parametrize("run", [from_python, from_c])
@pytest.mark.parametrize("seed", range(10))
def test_exported_random_formulas_agree_with_the_library(seed, run, tool, tmp_path, random_formula):
    assert_agrees(symgd.derive(random_formula(seed)), run, [], tool, tmp_path)


@pytest.mark.parametrize("run", [from_python, from_c])
@pytest.mark.parametrize("call", ["min(U, 2)", "max(2, U)", "sign(U)", "step(U)", "U"])
def test_exported_source_keeps_an_undefined_value_undefined(call, run, tool, tmp_path):
    derivation = symgd.derive(call.replace("U", "log(x)"))
    with np.errstate(all="ignore"):
        assert np.isnan(run(derivation, np.array([-1.0]), [], tool, tmp_path)[0])


def test_a_name_without_a_value_becomes_an_argument():
    value, gradient, hessian = from_python(symgd.derive("k*x^3", wrt="x"), [2], [5])
    assert (value, gradient.tolist(), hessian.tolist()) == (40, [60], [[60]])


@pytest.mark.parametrize("formula", ["sum(x[i]^2, i = 1..n)", "y = dot(w, x)"])
def test_source_needs_the_length_of_every_vector(formula):
    with pytest.raises(symgd.InputError, match=r"fixed|data"):
        symgd.derive(formula).to_c()
