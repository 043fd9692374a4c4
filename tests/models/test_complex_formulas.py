"""Complex values in formulas, against Python's own complex arithmetic."""

import cmath

import numpy as np
import pytest
import sympy as sp

import symgd
from symgd import InputError
from symgd.compile.kernel import value_of
from symgd.language.parsing import expression
from symgd.report.notation.plain import Ascii, Unicode
from symgd.report.notation.tex import TeX
from symgd.symbolic.calculus import differentiate
from symgd.symbolic.complex import parts_of

X, Y = sp.symbols("x y")
POINTS = np.array([0.3 + 0.4j, -1.7 + 0.2j, -0.6 - 2.1j, 2.5 - 0.01j])
OF_CMATH = "exp log log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
FORMULAS = {f"{name}(z)": getattr(cmath, name) for name in OF_CMATH.split()} | {
    "1/z": lambda z: 1 / z,
    "z^5/(z - 1j)^3": lambda z: z**5 / (z - 1j) ** 3,
    "z^0.8 + z^(1/3)": lambda z: z**0.8 + z ** (1 / 3),
    "z^z + 2^z + e^z": lambda z: z**z + 2**z + cmath.exp(z),
    "(1j*y)^x": lambda z: (1j * z.imag) ** z.real,
    "coth(z) + 2*sech(z) + 3/sinh(z)": lambda z: (
        1 / cmath.tanh(z) + 2 / cmath.cosh(z) + 3 / cmath.sinh(z)
    ),
    "cot(z) + 2*sec(z) + 3*csc(z)": lambda z: (
        1 / cmath.tan(z) + 2 / cmath.cos(z) + 3 / cmath.sin(z)
    ),
    "expm1(z) + log1p(z)*sinc(z)": lambda z: cmath.exp(z) - 1 + cmath.log(1 + z) * cmath.sin(z) / z,
    "acoth(z)": lambda z: cmath.atanh(1 / z),
    "conj(z)*arg(z) + re(z^2) - 1j*im(1/z)": lambda z: (
        z.conjugate() * cmath.phase(z) + (z * z).real - 1j * (1 / z).imag
    ),
    "abs(y*exp(z)/z^1.5) + abs(z)^2": lambda z: abs(z.imag * cmath.exp(z) / z**1.5) + abs(z) ** 2,
    "where(x > 0, z, 1/z)": lambda z: z if z.real > 0 else 1 / z,
}


def _parts(formula):
    return parts_of(expression(formula.replace("z", "(x + 1j*y)")))


def _at(pair, points):
    with np.errstate(all="ignore"):
        re, im = (value_of(part, {X: points.real, Y: points.imag}) for part in pair)
    return re + 1j * im


@pytest.mark.parametrize(("formula", "oracle"), FORMULAS.items(), ids=list(FORMULAS))
def test_the_parts_and_their_slopes_are_those_of_complex_arithmetic(formula, oracle):
    pair, exact = _parts(formula), np.vectorize(oracle, otypes=[complex])
    assert _at(pair, POINTS) == pytest.approx(exact(POINTS), rel=1e-12)
    slopes = (exact(POINTS + 1e-6j) - exact(POINTS - 1e-6j)) / 2e-6
    assert _at([differentiate(p, Y) for p in pair], POINTS) == pytest.approx(slopes, rel=1e-6)


@pytest.mark.parametrize(
    ("formula", "point", "value"),
    [
        ("tanh(sqrt(z))", 1e12j, 1),
        ("coth(z)", -900 + 5j, -1),
        ("1/cosh(z)", 900 + 5j, 0),
        ("tan(z)", 1 + 900j, 1j),
        ("1/z", 1e200 + 1e200j, 5e-201 - 5e-201j),
        ("1/z", 1e-200j, -1e200j),
        ("sqrt(z)", -4 + 0j, 2j),
    ],
)
def test_a_value_in_range_is_found_whatever_the_size_of_its_terms(formula, point, value):
    assert _at(_parts(formula), np.array([point])) == pytest.approx([value], rel=1e-14, abs=1e-300)


def test_the_peak_of_a_second_order_gain_is_where_the_textbook_has_it():
    found = symgd.maximize("s = 1j*w; abs(1/(s^2 + 0.4*s + 1))", bounds={"w": (0, 5)})
    assert found.params["w"] == pytest.approx(np.sqrt(1 - 2 * 0.2**2))
    assert found.cost == pytest.approx(1 / (0.4 * np.sqrt(1 - 0.2**2)))


def test_a_sum_of_complex_terms_may_have_the_index_j():
    cost = "abs(sum(exp(1j*j*x), j = 0..2))^2"
    found = symgd.minimize(cost, {"x": 2}, bounds={"x": (0, 3)})
    assert found.params["x"] == pytest.approx(2 * np.pi / 3)


@pytest.mark.parametrize(
    "spelt", ["np.real(z)", "Re(z)", "real(np.conj(z))", "abs(z)*cos(np.angle(z))", "im(1i*z)"]
)
def test_the_spellings_of_other_languages_are_read(spelt):
    cost = f"z = x + 1j*(x + 1); ({spelt} - 3)^2"
    assert symgd.minimize(cost, {"x": 1}).params["x"] == pytest.approx(3)


@pytest.mark.parametrize(
    ("cost", "answer"),
    [
        ("(2j - 4)^2", {"j": 2}),
        ("abs(2j - 4)", {"j": 2}),
        ("(1j - 3)^2 + (j - 3)^2 + (1i - 2)^2 + (i - 2)^2", {"i": 2, "j": 3}),
        ("(re - 1)^2 + (arg - 2)^2 + (re(arg - 2))^2", {"re": 1, "arg": 2}),
        ("abs(re + 1j*im - 1 - 2*1j)^2", {"re": 1, "im": 2}),
    ],
)
def test_names_that_stand_alone_stay_variables(cost, answer):
    assert symgd.minimize(cost).params == pytest.approx(answer, abs=1e-6)


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        ("(x + 1j)^2", "A cost has to be real"),
        ("abs(x + 1j - 2j)", "j could be the imaginary unit"),
        ("re(exp(I*x))", "I could be the imaginary unit"),
        ("abs(erf(1j*x))", "erf has no complex form"),
        ("where(1j*x > 0, x, 1)", "compares complex values"),
    ],
)
def test_what_has_no_real_value_is_refused(cost, message):
    with pytest.raises(InputError, match=message):
        symgd.minimize(cost)


def test_a_constraint_is_real():
    with pytest.raises(InputError, match="compares complex values"):
        symgd.minimize("x^2 + y^2", subject_to="x + 1j*y = 1")


@pytest.mark.parametrize("notation", [Ascii, Unicode, TeX])
def test_every_notation_is_read_back(notation):
    typed = expression("re(2*1j*x/(1 + 1j*y)) + arg(conj(exp(1j*x)))*im((1j*y)^x)")
    again = expression(notation()(typed))
    assert _at(parts_of(again), POINTS) == pytest.approx(_at(parts_of(typed), POINTS))
