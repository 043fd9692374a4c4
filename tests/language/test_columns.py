"""Which names of a model are columns."""

import numpy as np
import pytest

import symgd
from symgd import InputError

X = np.linspace(0.5, 3, 12)
GROWTH = {"x": X, "y": 2 * np.exp(0.7 * X), "e": np.linspace(0.1, 0.2, 12)}


@pytest.mark.parametrize("formula", ["y = a*e^(k*x)", "y = ae^(kx)", "u = k*x; y = a*e^u"])
@pytest.mark.parametrize("sigma", [None, "e"])
def test_e_to_a_power_of_the_data_is_eulers_number_beside_a_column_e(formula, sigma):
    assert symgd.fit(formula, GROWTH, sigma=sigma).params == pytest.approx({"a": 2, "k": 0.7})


def test_gaps_in_a_column_e_that_is_not_used_cost_no_rows():
    assert symgd.fit("y = a*e^(k*x)", GROWTH | {"e": [np.nan] * 12}).rows == 12


def test_e_is_the_column_where_the_model_has_no_other():
    strain = {"e": X, "stress": 5 * X**0.3}
    assert symgd.fit("stress = K*e^n", strain).params == pytest.approx({"K": 5, "n": 0.3})


def test_e_is_the_column_in_a_polynomial_or_in_backticks():
    data = {"x": X, "e": X[::-1], "y": 3 * X[::-1] ** 2 + X, "z": X[::-1] ** (2 * X)}
    assert symgd.fit("y = a*e^2 + b*x", data).params == pytest.approx({"a": 3, "b": 1})
    assert symgd.fit("z = `e`^(k*x)", data).params == pytest.approx({"k": 2})


@pytest.mark.parametrize("formula", ["y = a*e^(k*x) + b*e", "y = a*x + e^b"])
def test_an_e_that_could_be_either_is_refused(formula):
    with pytest.raises(InputError, match="Euler's number or the column e"):
        symgd.fit(formula, GROWTH)


@pytest.mark.parametrize(
    "formula", ["y = a sinx + bx", "y = a*sinx + b*x", "y = a\\sin x + bx", "y = bx + a sin x"]
)
def test_a_column_may_hide_in_a_word(formula):
    result = symgd.fit(formula, {"x": X, "y": 2 * np.sin(X) + 3 * X}, {"a": 1, "b": 1})
    assert result.params == pytest.approx({"a": 2, "b": 3})


def test_a_word_that_is_a_column_is_not_split():
    data = {"x": X, "z": X**2, "xz": np.cos(X), "y": 4 * np.cos(X) + X}
    assert symgd.fit("y = a xz + b x", data).params == pytest.approx({"a": 4, "b": 1})


@pytest.mark.parametrize("column", ["x1", "x_1"])
def test_a_subscript_in_latex_finds_its_column_in_either_spelling(column):
    result = symgd.fit(r"y = \beta x_{1}", {column: X, "y": 2 * X})
    assert result.params == pytest.approx({"beta": 2})


@pytest.mark.parametrize("source", ["dict", "file"])
def test_an_origin_beyond_the_whole_floats_is_subtracted_exactly(source, tmp_path):
    origin, after = 1_700_000_000_000_000_003, np.arange(0, 140, 7)
    data = {"t": origin + after, "y": 2.0 * after + 5}
    if source == "file":
        rows = "".join(f"{t},{y}\n" for t, y in zip(*data.values(), strict=True))
        (data := tmp_path / "times.csv").write_text(f"t,y\n{rows}")
    result = symgd.fit(f"u = t - {origin}; y = m*u + c", data)
    assert result.params == pytest.approx({"m": 2, "c": 5})
    assert result.predict(t=origin + 1).value == pytest.approx(7)
    with pytest.raises(InputError, match="t - 17"):
        symgd.fit("y = m*t + c", data)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("T(t) = Te + a*exp(-k*t)", {"Te": 20, "a": 60, "k": 0.8}),
        ("T = Te + (T0 - Te)*e^(-k*t)", {"Te": 20, "T0": 80, "k": 0.8}),
        ("T = Ts + (T0 - Ts)e^(-t/s)", {"Ts": 20, "T0": 80, "s": 1.25}),
        ("T = Te + N0e^(-kt)", {"Te": 20, "N0": 60, "k": 0.8}),
        ("T = c + ae^(-t/te)", {"c": 20, "a": 60, "te": 1.25}),
    ],
)
def test_the_names_of_a_cooling_curve_are_told_from_products(formula, expected):
    data = {"t": X, "T": 20 + 60 * np.exp(-0.8 * X)}
    assert symgd.fit(formula, data).params == pytest.approx(expected)


@pytest.mark.parametrize(
    ("formula", "word"),
    [
        ("y = VmaxS/(Km + S)", "VmaxS"),
        ("y = c + A/(1 + (S/Sc)^2)", "Sc"),
        ("y = AK^a S^b", "AK"),
        ("y = a - bS + cSs", "cSs"),
        ("y = ab^S + bx", "bx"),
    ],
)
def test_a_word_that_may_hide_a_column_is_not_fitted_silently(formula, word):
    with pytest.raises(InputError, match=f"{word} could be"):
        symgd.fit(formula, dict.fromkeys(["y", "S", "K", "Ss", "x"], X))


def test_a_concentration_in_square_brackets_is_not_taken_for_a_parameter():
    with pytest.raises(InputError, match=r"write `\[S\]`"):
        symgd.fit("v = V*[S]/(K + [S])", {"v": X, "[S]": X})


def test_an_origin_is_never_rounded_to_a_whole_number():
    after = np.arange(0, 140, 7)
    with pytest.raises(InputError, match="t - 17"):
        symgd.fit(f"y = m*(t - {17 * 10**17}.5) + c", {"t": 17 * 10**17 + after, "y": 2.0 * after})
