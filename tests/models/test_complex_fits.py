"""Fits to complex data, against SciPy on the stacked real and imaginary residuals."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy.optimize import least_squares

import symgd
from symgd import InputError
from symgd.data import Wanted, load, text

ARC = "R0 + R1/(1 + (1j*w*tau)^alpha)"
TRUE = {"R0": 20, "R1": 400, "tau": 1e-3, "alpha": 0.8}
W = np.logspace(0, 6, 30)


def arc(w, R0, R1, tau, alpha):
    return R0 + R1 / (1 + (1j * w * tau) ** alpha)


def noisy(values, size):
    return values + size * ([1, 1j] @ np.random.default_rng(1).normal(size=(2, len(values))))


Z = noisy(arc(W, **TRUE), 2)
DATA = {"w": W, "Z": Z}


def reference(sigma=1.0):
    def residuals(point):
        return ((Z - arc(W, *point)) / sigma).view(float)

    start = [*TRUE.values()]
    found = least_squares(residuals, start, "3-point", x_scale=start, ftol=1e-15, xtol=1e-15)
    return found.x, np.sqrt(np.linalg.inv(found.jac.T @ found.jac).diagonal()), 2 * found.cost


@pytest.fixture(scope="module")
def fitted():
    return symgd.fit(f"Z = {ARC}", DATA)


def test_a_complex_line_has_two_residuals_a_row_and_one_noise_level(fitted):
    point, errors, rss = reference()
    assert (fitted.verdict, fitted.rows) == ("optimum", 30)
    assert fitted.point == pytest.approx(point, rel=1e-6)
    assert fitted.rss == pytest.approx(rss)
    assert fitted.errors == pytest.approx(errors * np.sqrt(rss / 56), rel=1e-3)


@pytest.mark.parametrize(
    ("left", "columns"),
    [
        ("a + 1j*b", {"a": Z.real, "b": Z.imag}),
        ("a - 1j*b", {"a": Z.real, "b": -Z.imag}),
        ("a*exp(1j*phase)", {"a": abs(Z), "phase": np.angle(Z)}),
    ],
)
def test_real_columns_are_combined_on_the_left(fitted, left, columns):
    found = symgd.fit(f"{left} = {ARC}", pd.DataFrame({"w": W} | columns), TRUE)
    assert found.params == pytest.approx(fitted.params)


def test_sigma_may_be_a_share_of_the_modulus():
    found = symgd.fit(f"Z = {ARC}", DATA, TRUE, sigma="0.01*abs(Z)")
    point, errors, _ = reference(0.01 * abs(Z))
    assert found.point == pytest.approx(point, rel=1e-6)
    assert found.errors == pytest.approx(errors, rel=1e-3)


def test_predictions_are_complex(fitted):
    found = pickle.loads(pickle.dumps(fitted)).predict(w=[5.0, 700.0])
    assert found.value == pytest.approx(arc(np.array([5, 700]), **fitted.params))
    assert complex(fitted.predict(w=5)) == pytest.approx(found.value[0])
    # At a high frequency only R0 is left, and it is real.
    assert fitted.predict(w=1e30).stderr == pytest.approx(fitted.stderr["R0"])


def test_an_input_may_be_complex():
    s = 0.3 + 1j * np.linspace(1, 5, 6)
    found = symgd.fit("H = (a + 1j*b)*s^2", {"s": s, "H": (2 - 3j) * s**2})
    assert found.params == pytest.approx({"a": 2, "b": -3})
    assert found.predict(s=1j).value == pytest.approx(-2 + 3j)


def test_the_gradient_is_stated_in_complex_form(fitted):
    assert "(2/N) Σ re(-conj(rᵢ))" in fitted.to_text()
    derivation = symgd.derive("abs(1/(1 + 1j*x))")
    slope = derivation.gradient["x"].subs(sp.Symbol("x"), 2).doit()
    assert complex(slope) == pytest.approx(-2 / 5**1.5)


def test_a_phasor_and_a_negative_frequency_are_found_with_no_start():
    t = np.linspace(0, 0.3, 60)
    y = noisy(5 * np.exp(1j * (2 * np.pi * -37 * t + 2.5) - 8 * t), 0.01)
    found = symgd.fit("y = A*exp(1j*(2*pi*nu*t + p) - r*t)", {"t": t, "y": y})
    assert found.params == pytest.approx({"A": 5, "nu": -37, "p": 2.5, "r": 8}, rel=0.01)


def test_a_modulus_is_fitted_to_real_data():
    data = {"w": W, "gain": 3 / np.hypot(1, W * 2e-3)}
    found = symgd.fit("gain = abs(K/(1 + 1j*w*tau))", data)
    assert found.params == pytest.approx({"K": 3, "tau": 2e-3})


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y = R/(1 + 1j*w*tau)", "y is real, and the right side of its line is complex"),
        ("Z = R/(1 + w*tau)", "Z is complex, and the right side of its line is real"),
        ("Z = R/(1 + j*w*tau)", "j could be the imaginary unit"),
        ("Z = R/(1 + 2j*pi*w*tau)", "j could be the imaginary unit"),
        ("y + i*x = R/(1 + i*w*tau)", "i could be the imaginary unit"),
        ("y = abs(R/(1 + I*w*tau))", "I could be the imaginary unit"),
    ],
)
def test_a_line_that_is_half_complex_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        symgd.fit(formula, DATA | {"y": Z.real, "x": Z.imag})


def test_a_column_that_is_spelt_like_a_part_still_multiplies_its_bracket():
    data = {"Re": [1, 2, 3], "x": [0, 1, 5], "y": [2, 8, 36]}
    assert symgd.fit("y = a*Re(1 + x)", data).params == pytest.approx({"a": 2})


def _column(source):
    arrays = load(source, Wanted(("x", "Z"))).arrays
    return list(arrays["re(Z)"] + 1j * arrays["im(Z)"])


def test_cells_are_read_as_other_programs_write_them(tmp_path):
    cells = {"1+2j": 1 + 2j, "(1.5-2i)": 1.5 - 2j, "3": 3, "-2e-3j": -2e-3j, "1 - 2im": 1 - 2j}
    cells |= {"4-j7": 4 - 7j, "1e-3+2E+2*I": 1e-3 + 200j, "2+i": 2 + 1j, "(1+-2j)": 1 - 2j}
    path = tmp_path / "z.csv"
    path.write_text("x,Z\n0,NA\n" + "".join(f"{k},{cell}\n" for k, cell in enumerate(cells)))
    assert _column(path) == [*cells.values()]
    path.write_text("x;Z\n1;1,5+2,25i\n2;3-0,5i\n")
    assert _column(path) == [1.5 + 2.25j, 3 - 0.5j]


def test_a_column_is_complex_though_its_first_blocks_are_real(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 4000)
    path = tmp_path / "late.csv"
    path.write_text("x,Z\n" + "1,2\n" * 3000 + "1,2+3j\n")
    assert _column(path) == [2] * 3000 + [2 + 3j]


@pytest.mark.parametrize("cell", ["4.1 - 0.5i", "4.1 + 0.5i", "4.1 -0.5i"])
def test_an_imaginary_part_after_a_space_is_no_note_beside_the_table(cell, tmp_path):
    path = tmp_path / "spaced.txt"
    path.write_text("w Z\n" + "".join(f"{w} {cell}\n" for w in (1.5, 20, 300)))
    with pytest.raises(symgd.InputError, match="cells for 2 columns"):
        symgd.fit("abs(Z) = a/w + b", path)
