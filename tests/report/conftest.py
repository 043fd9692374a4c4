import os
import shutil

import numpy as np
import pytest

import symgd


@pytest.fixture
def tool():
    """The path of a program. Without it a test skips, or fails if SYMGD_REQUIRE_TOOLS is set."""

    def find(*names):
        for path in filter(None, map(shutil.which, names)):
            return path
        give_up = pytest.fail if os.environ.get("SYMGD_REQUIRE_TOOLS") else pytest.skip
        return give_up(f"{names[0]} is not installed")

    return find


@pytest.fixture(scope="session")
def decay():
    t = np.linspace(0, 10, 40)
    noise = np.random.default_rng(0).normal(0, 0.05, 40)
    return {"t": t, "y": 3 * np.exp(-t / 2.5) + 0.5 + noise, "dy": np.full(40, 0.05)}


@pytest.fixture(scope="session")
def line():
    """The line through (10, 6) and (20, 11), by 100 sequential steps."""
    data, start = {"x": [10, 20], "y": [6, 11]}, {"m": 8, "c": 3}
    return symgd.fit("y = m*x + c", data, start, rate=1e-4, update="sequential", max_steps=100)


@pytest.fixture(scope="session")
def odd_names():
    return ["a_b_c", "θ", "temp%", "<b>x</b>", "a|b & $c #1 {~^}\\", "Größe", "*[x](y)*"]


@pytest.fixture(scope="session")
def results(decay, line, odd_names):
    """One result of every kind, between them with every section that a report can have."""
    rng = np.random.default_rng(1)
    matrix, bowl = rng.normal(size=(60, 3)), "x^2 + sin(x)"
    odd = " + ".join(f"(`{name}` - {k})^2" for k, name in enumerate(odd_names))
    labels = ["<script>alert(1)</script>", "=1+1\\input{x}%"] * 20
    model = "y = a*exp(-t/tau) + b"
    return {
        "line": line,
        "rates": symgd.minimize(bowl, {"x": 5}, rate=[0.1, 0.5, 1.2], tol=1e-3),
        "methods": symgd.minimize(bowl, {"x": 5}, method=["bfgs", "gd", "adam"], max_steps=20),
        "search": symgd.minimize("sin(3x) + x^2/10"),
        "limits": symgd.maximize("x*y", subject_to=["x + y = 10", "y <= 9"], bounds={"x": (0, 4)}),
        "chain": symgd.minimize("sum((x[i+1] - x[i]^2)^2 + (1 - x[i])^2, i = 1..49)", {"x": 0.5}),
        "decay": symgd.fit(model, decay, sigma="dy", derived=["half_life = tau*log(2)", "a + b"]),
        "huber": symgd.fit(model, decay, {"a": 3, "tau": 2, "b": 0}, loss="huber"),
        "groups": symgd.fit(model, decay | {"run": labels}, by="run"),
        "wide": symgd.fit("y = dot(w, x) + b", {"x": matrix, "y": rng.normal(size=60)}),
        "names": symgd.minimize(odd, dict.fromkeys(odd_names, 1.0)),
        "hessian": symgd.derive("x^2*sin(x*y)/(1 + y^2)", hessian=True),
    }
