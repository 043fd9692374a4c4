"""Formulas that only look like one of the other kinds of model."""

import numpy as np
import pytest

import symgd

X = np.linspace(1, 3, 8)
Z = 1 + np.cos(X) ** 2


@pytest.mark.parametrize(
    ("formula", "data"),
    [
        ("u = log(y); u = a*x + b", {"x": X, "y": np.exp(2 * X + 1)}),
        ("r = y - a*x - b; r = 0", {"x": X, "y": 2 * X + 1}),
        ("dose/dist = a*x + b", {"x": X, "dose": (2 * X + 1) * Z, "dist": Z}),
        ("dx = 2*x; dt = z; y = a*dx/dt + b", {"x": X, "z": Z, "y": 4 * X / Z + 1}),
        ("y = a*phase(z + 1) + b", {"phase": X, "z": Z, "y": 2 * X * (Z + 1) + 1}),
        ("y = a*I + b", {"I": X, "y": 2 * X + 1}),
    ],
)
def test_it_is_a_plain_fit(formula, data):
    assert symgd.fit(formula, data).params == pytest.approx({"a": 2, "b": 1})
