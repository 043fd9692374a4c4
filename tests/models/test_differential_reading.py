"""Differential equations as people type them, and their reports."""

import json
import re

import numpy as np
import pytest

import symgd
from symgd.errors import InputError
from symgd.predictors.states import system_in
from symgd.symbolic.printing import to_text

T = np.linspace(0, 5, 6)
TABLE = {"t": T, "A": 3 * np.exp(-0.7 * T)}


def read(formula, table=TABLE):
    """Each state's right side and initial value, or None if the model has no states."""
    state = system_in(symgd.derive(formula, table).problem.formula)
    pairs = zip(state.system.slopes, state.system.initial, strict=True) if state else None
    return pairs and [(to_text(slope), to_text(value)) for slope, value in pairs]


@pytest.mark.parametrize(
    "formula",
    [
        "dA/dt = -k*A; A(0) = a",
        "A(0) = a\nd(A)/dt = -k*A",
        "dA(t)/dt = -k*A(t); A(t0) = a",
        "d/dt A = -k*A; A(-2) = a",
        "d[A]/dt = -k[A]; [A](0) = a",
        "A' = -k*A; A(0) = a",
        "d`A`/d`t` = -k*`A`; `A`(0) = a",
        "-dA/dt = k*A; A(0) = a",
        "dA/dt + k*A = 0; A(0) = a",
        "dA/dt = r(A); r(u) = -k*u; A(0) = a",
        r"\frac{dA}{dt} = -kA \\ A(0) = a",
        r"\frac{\mathrm{d}A}{\mathrm{d}t} = -k A; A(0) = a",
        r"\dot{A} = -k A; A(0) = a",
    ],
)
def test_spellings_of_the_first_order(formula):
    assert read(formula) == [("-k*A", "a")]


@pytest.mark.parametrize(
    "formula",
    [
        "d2A/dt2 = -k*A - c*dA/dt; dA/dt(0) = v",
        "d^2A/dt^2 = -k*A - c*dA/dt; (dA/dt)(0) = v",
        "d²A/dt² = -k*A - c*A'; A'(0) = v",
        "A'' = -k*A - c*A'; A'(0) = v",
        r"\frac{d^2A}{dt^2} = -k A - c \frac{dA}{dt}; \frac{dA}{dt}(0) = v",
    ],
)
def test_spellings_of_the_second_order(formula):
    assert read(formula) == [("`dA/dt`", "A_0"), ("-k*A - c*`dA/dt`", "v")]


def test_brackets_that_hold_a_state_are_a_product():
    assert read("dA/dt = r*A(1 - A/K)") == [("r*A*(1 - A/K)", "A_0")]


def test_a_measured_name_in_an_equation_is_the_models_value():
    table = {"t": T, "P": T}
    assert read("dS/dt = k*P; S(0) = s; P = s - S", table) == [("k*(s - S)", "s")]


def test_a_state_that_nothing_measured_depends_on_brings_no_parameter():
    assert symgd.derive("dA/dt = -k*A; dR/dt = k*A", TABLE).problem.parameters == ("k", "A_0")


@pytest.mark.parametrize("formula", ["y = a*dx/dt", "dx/dt = a*y", "dose/duration = a*y"])
def test_columns_that_look_like_differentials_are_divided(formula):
    table = dict.fromkeys(["y", "dx", "dt", "Dose", "duration"], T + 1) | {"x": [*"abcdef"]}
    assert read(formula, table) is None


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("dA/dt = -k*A*B; B(0) = 1", "B has an initial value and no equation"),
        ("A(0) = 1; y = A", "A has an initial value and no equation"),
        ("dA/dt = k*dB/dt", "B has no equation"),
        ("dA/dt = -B; dB/dt = k*A; A(0) = 1; B(1) = 0", "at two different times"),
        ("dA/dt = -k*A; dB/dx = A", "for both t and x"),
        ("dA/dt = -k*A; dA/dt = 2", "A has two equations"),
        ("dA/dt = -k*A; A(0) = 1; A(0) = 2", "A(0) is given twice"),
        ("dA/dt = -k*A; dA/dt(0) = 1", "follows from the equation"),
        ("dA/dt = -k*A(t - lag); A(0) = 1", "holds A(t - lag)"),
        ("dA/dtime = -k*A", "time, which is no column"),
        ("dB/dt = -k*B", "Nothing is measured"),
        ("dA/dt = -k*A; A = 2*t", "both a differential equation and a formula"),
        ("(dA/dt)^2 = k*A", "has to be solved for dA/dt"),
        ("dA/dt = k*dB/dt; dB/dt = dA/dt", "in terms of each other"),
        ("dA/dt^2 = k", "Write d2A/dt2"),
        ("dA/dt = -k*A; A(0) = A", "holds A, which varies"),
        ("dA/dt = -k*integral(A, t = 0..t)", "integrates a state"),
        ("A = k*t'", "is not part of a formula"),
    ],
)
def test_a_faulty_system_gets_one_message(formula, message):
    with pytest.raises(InputError, match=re.escape(message)):
        symgd.fit(formula, TABLE)


def test_minimize_points_to_fit():
    with pytest.raises(InputError, match="minimize takes no differential equations"):
        symgd.minimize("dA/dt = -k*A; A(0) = 1; (A(5) - 2)^2")


def test_an_input_with_two_values_at_one_time_points_to_groups():
    with pytest.raises(InputError, match=r"both 1 and 2 at t = 0.* by.* shared"):
        symgd.fit("dA/dt = u - k*A", {"t": [0, 0, 1], "A": [1, 2, 3], "u": [1, 2, 1]})


def test_the_report_derives_the_sensitivities_with_no_data():
    found = symgd.derive("d2x/dt2 = -k*x; x(0) = a; dx/dt(0) = 0", hessian=True)
    text = re.sub(" +", " ", found.to_text())
    assert "d²x/dt² = -k x" in text
    assert "d/dt[∂x′/∂k] = -k ∂x/∂k - x from 0" in text
    assert "d/dt[∂x/∂a] = ∂x′/∂a from 1" in text
    assert r"\frac{\partial {x}'}{\partial k}" in found.to_latex()
    assert "Sensitivity equations" in found.to_html()
    assert "Sensitivity equations" in found.to_markdown()


def test_the_formula_of_the_json_report_reads_back():
    formula = "d2A/dt2 = -k*A - c*(dA/dt)^3; dA/dt(0) = v"
    saved = json.loads(symgd.derive(formula, TABLE).render("json"))
    assert read(saved["formula"]) == read(formula)


@pytest.mark.parametrize("language", ["python", "c"])
def test_source_code_is_refused(language):
    with pytest.raises(InputError, match="no closed form"):
        symgd.derive("dA/dt = -k*A").render(language)
