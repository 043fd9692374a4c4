"""Differential equations with data and options as people bring them."""

from itertools import repeat

import numpy as np
import pytest

import symgd
from symgd.search.dynamics.descents import Descents

T = np.array([0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 24])
ORAL = "dG/dt = -ka*G; dA/dt = ka*G - ke*A; G(0) = dose; A(0) = 0; c = A/V"
DECAY = {"t": T, "A": 5 * np.exp(-0.4 * T)}
CHAIN = "dA/dt = -k*A; dB/dt = k*A - k2*B; A(0) = 5; B(0) = 0"


def level(dose, ka, ke, volume):
    return dose / volume * ka / (ka - ke) * (np.exp(-ke * T) - np.exp(-ka * T))


@pytest.mark.parametrize("seed", range(2))
def test_of_two_rates_that_can_be_swapped_absorption_is_the_faster(seed):
    data = {"t": T, "c": level(100, 1.2, 0.15, 30), "dose": 100 + 0 * T}
    params = symgd.fit(ORAL, data, seed=seed).params
    assert params == pytest.approx({"ka": 1.2, "ke": 0.15, "V": 30}, rel=1e-5)


def test_a_dose_on_the_first_row_of_a_group_holds_for_the_rest():
    data = {
        "t": np.tile([0, *T], 2),
        "c": np.r_[np.nan, level(100, 1.2, 0.15, 20), np.nan, level(50, 1.2, 0.15, 30)],
        "dose": np.r_[100, np.nan * T, 50, np.nan * T],
        "subject": np.repeat(["a", "b"], 11),
    }
    fits = symgd.fit(ORAL, data, {"ka": 1, "ke": 0.1, "V": 25}, by="subject")
    assert fits.params["V"] == pytest.approx([20, 30], rel=1e-5)


def test_a_parameter_that_nothing_measured_depends_on_takes_a_start_and_is_named():
    result = symgd.fit(CHAIN, DECAY, {"k": 1, "k2": 1}, bounds={"k2": (0, None)})
    assert result.params == pytest.approx({"k": 0.4})
    assert "The data say nothing about k2." in " ".join(result.notes)


def test_a_vector_with_an_entry_that_matters_keeps_its_bounds():
    formula = "dA/dt = -k[1]*A; dB/dt = k[2]*A; A(0) = 5; B(0) = 0"
    result = symgd.fit(formula, DECAY, {"k": 0.1}, bounds={"k": (0, 0.3)})
    assert result.params["k"] == pytest.approx([0.3])


def test_a_dask_frame_is_asked_for_its_headers():
    import dask.dataframe as dd
    import pandas as pd

    frame = dd.from_pandas(pd.DataFrame(DECAY).set_index("t"), npartitions=2)
    result = symgd.fit("dA/dt = -k*A", frame, {"k": 1, "A_0": 4})
    assert result.params["k"] == pytest.approx(0.4)


def test_a_state_downstream_is_kept_once_its_parameters_are_fixed():
    result = symgd.fit(CHAIN, DECAY, {"k": 1}, fixed={"k2": 1}, derived={"b": "B(2)"})
    assert result.derived["b"].value == pytest.approx(2 / 0.6 * (np.exp(-0.8) - np.exp(-2)))


def test_a_solution_is_predicted_until_it_blows_up():
    result = symgd.fit("dy/dt = k*y^2; y(0) = 1", {"t": T, "y": 1 / (1 - T / 40)}, {"k": 0.02})
    found = result.predict(t=[20, 39, 41, 60]).value
    assert found == pytest.approx([2, 40, np.nan, np.nan], rel=1e-5, nan_ok=True)


def test_a_report_tells_a_state_from_its_column():
    assert "(Aᵢ - A(tᵢ))²" in str(symgd.derive("dA/dt = -k*A", DECAY))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("dose/dt = -k*dose", "write ddose/dt"),
        ("ddose/dx = -k*dose", "There are `Time in h`, dose, t"),
        ("ddose/dt = -k*dose; dose(0) = 1; dose(12) = 2", "add a short infusion"),
    ],
)
def test_a_slip_is_answered_with_what_to_write(formula, message):
    with pytest.raises(symgd.InputError, match=message):
        symgd.fit(formula, {"t": T, "dose": T, "Time in h": T})


def test_a_redundant_formula_needs_no_search_from_a_good_start():
    data = {"t": T, "y": 5 * np.exp(-0.4 * T) + 0.01 * np.cos(5 * T)}
    result = symgd.fit("dA/dt = -k*A; A(0) = a; y = g*A", data, {"k": 0.5, "a": 2, "g": 2})
    assert {*result.undetermined} == {"a", "g"}
    assert "descents" not in str(result)


def test_a_pulse_begins_before_it_ends(monkeypatch):
    times = np.linspace(0.5, 12, 24)
    rise, fall = (4 * (1 - np.exp(-0.5 * np.maximum(times - edge, 0))) for edge in (3.2, 6.3))
    backwards = np.array([-2, 6.3, 3.2, 0.5])
    monkeypatch.setattr(Descents, "_starts", lambda *_: repeat((backwards, np.full(4, 0.01))))
    formula = "dy/dt = h*(step(t - t1) - step(t - t2)) - k*y; y(0) = 0"
    params = symgd.fit(formula, {"t": times, "y": rise - fall}).params
    assert params == pytest.approx({"h": 2, "t1": 3.2, "t2": 6.3, "k": 0.5}, rel=1e-5)
