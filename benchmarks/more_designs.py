"""Fourteen more design problems, in the manner of `designs`. Their data are made up."""

import numpy as np


def robot(n=800):
    """The quickest swing of a robot's arm through 120 degrees, in n time steps (COPS)."""
    t = np.linspace(0, 1, n + 1)
    return {
        "formula": ("h = T/n; tilt(r) = ((5 - r)^3 + r^3)/3; turn(r, p) = tilt(r)*sin(p)^2; T"),
        "start": {
            "q": np.column_stack([4.5 + 0 * t, 2 * np.pi / 3 * t**2, np.pi / 4 + 0 * t]),
            "v": np.outer(t, [0, 4 * np.pi / 3, 0]),
            "u": 0,
            "T": 1,
        },
        "bounds": {
            "q": (np.tile([0, -np.pi, 0], (n + 1, 1)), np.tile([5, np.pi, np.pi], (n + 1, 1))),
            "u": (-1, 1),
            "T": (0, None),
        },
        "fixed": {"n": n},
        "subject_to": [
            "q[i+1, k] - q[i, k] = h*(v[i, k] + v[i+1, k])/2 for i = 0..n-1, k = 1..3",
            "v[i+1, 1] - v[i, 1] = h*(u[i, 1] + u[i+1, 1])/10 for i = 0..n-1",
            "v[i+1, 2] - v[i, 2] = h*(u[i, 2]/turn(q[i, 1], q[i, 3])"
            " + u[i+1, 2]/turn(q[i+1, 1], q[i+1, 3]))/2 for i = 0..n-1",
            "v[i+1, 3] - v[i, 3] = h*(u[i, 3]/tilt(q[i, 1]) + u[i+1, 3]/tilt(q[i+1, 1]))/2"
            " for i = 0..n-1",
            "v[n*i, k] = 0 for i = 0..1, k = 1..3",
            "q[n*i, 1] = 4.5 for i = 0..1",
            "q[n*i, 2] = 2*pi*i/3 for i = 0..1",
            "q[n*i, 3] = pi/4 for i = 0..1",
        ],
    }


def catalyst(n=2000):
    """The mix of two catalysts along a reactor that yields most, in n steps (COPS)."""
    return {
        "formula": (
            "first(p, q, s) = s*(10*q - p); second(p, q, s) = s*(p - 10*q) - (1 - s)*q;"
            " a[n] + b[n] - 1"
        ),
        "start": {"a": 1, "b": 0, "u": 0},
        "bounds": {"u": (0, 1)},
        "fixed": {"n": n, "h": 1 / n},
        "subject_to": [
            "a[i+1] - a[i] = h*(first(a[i], b[i], u[i]) + first(a[i+1], b[i+1], u[i+1]))/2"
            " for i = 0..n-1",
            "b[i+1] - b[i] = h*(second(a[i], b[i], u[i]) + second(a[i+1], b[i+1], u[i+1]))/2"
            " for i = 0..n-1",
            "a[0] = 1",
            "b[0] = 0",
        ],
    }


def beam(n=5000):
    """A clamped beam under a load that buckles it (Maurer and Mittelmann, 1991)."""
    wave = 0.05 * np.cos(np.arange(n + 1) / n)
    return {
        "formula": "sum(u[i]^2 + u[i+1]^2 + 350*(cos(t[i]) + cos(t[i+1])), i = 0..n-1)*h/2",
        "start": {"t": wave, "x": wave, "u": 0.01},
        "bounds": {"t": (-1, 1), "x": (-0.05, 0.05)},
        "fixed": {"n": n, "h": 1 / n},
        "subject_to": [
            "x[i+1] - x[i] = h*(sin(t[i]) + sin(t[i+1]))/2 for i = 0..n-1",
            "t[i+1] - t[i] = h*(u[i] + u[i+1])/2 for i = 0..n-1",
            "x[n*i] = 0 for i = 0..1",
            "t[n*i] = 0 for i = 0..1",
        ],
    }


def pendulum(n=3000):
    """Swinging a pendulum upright in 6 seconds with the least effort, from a weak motor."""
    return {
        "formula": "push(p, q, s) = s - 9.81*sin(p) - 0.1*q; sum(u[i]^2, i = 0..n)*h",
        "start": {"a": np.linspace(0, np.pi, n + 1), "w": 0, "u": 0},
        "bounds": {"u": (-6, 6)},
        "fixed": {"n": n, "h": 6 / n},
        "subject_to": [
            "a[i+1] - a[i] = h*(w[i] + w[i+1])/2 for i = 0..n-1",
            "w[i+1] - w[i] = h*(push(a[i], w[i], u[i]) + push(a[i+1], w[i+1], u[i+1]))/2"
            " for i = 0..n-1",
            "a[0] = 0",
            "w[0] = 0",
            "a[n] = pi",
            "w[n] = 0",
        ],
    }


def growth(n=3000):
    """How much an economy should consume in each of n periods (Ramsey, 1928)."""
    return {
        "formula": "-sum(exp(-0.03*h*i)*log(c[i]), i = 0..n-1)*h",
        "start": {"c": 0.5, "K": 1},
        "bounds": {"c": (0, None), "K": (0, None)},
        "fixed": {"n": n, "h": 100 / n},
        "subject_to": [
            "K[i+1] = K[i] + h*(K[i]^0.3 - 0.08*K[i] - c[i]) for i = 0..n-1",
            "K[0] = 1",
            "K[n] >= 2",
        ],
    }


def heating(n=60):
    """The heat supplied to an n × n plate that brings it nearest a profile, below a limit."""
    side = np.linspace(0, 1, n + 2)[1:-1]
    return {
        "formula": "sum(sum((y[i, j] - d[i, j])^2 + 0.001*u[i, j]^2, j = 1..n), i = 1..n)*h^2",
        "start": {"y": 0, "u": 0},
        "bounds": {"y": (None, 0.185), "u": (1.5, 4.5)},
        "fixed": {"n": n, "h": 1 / (n + 1)},
        "data": {"d": 1 + 2 * np.add.outer(side * (side - 1), side * (side - 1))},
        "subject_to": [
            "4*y[i, j] - y[i-1, j] - y[i+1, j] - y[i, j-1] - y[i, j+1] = h^2*u[i, j]"
            " for i = 1..n, j = 1..n",
            "y[(n+1)*i, j] = 0 for i = 0..1, j = 0..n+1",
            "y[i, (n+1)*j] = 0 for i = 1..n, j = 0..1",
        ],
    }


def bearing(n=100):
    """The pressure in the oil of a journal bearing, on n × n inner nodes. It has bounds only."""
    angle = np.linspace(0, 2 * np.pi, n + 2)
    highest = np.pad(np.full((n, n), np.inf), 1)
    return {
        "formula": (
            "sum(sum((1 + 0.1*cos(a*i))^3*(((v[i+1, j] - v[i, j])/a)^2"
            " + ((v[i, j+1] - v[i, j])/b)^2)/2 - 0.1*sin(a*i)*v[i, j], j = 0..n), i = 0..n)*a*b"
        ),
        "start": {"v": np.outer(np.sin(angle).clip(0), np.ones(n + 2))},
        "bounds": {"v": (0, highest)},
        "fixed": {"n": n, "a": angle[1], "b": 20 / (n + 1)},
    }


def battery(n=8760):
    """When to charge and discharge a battery against n hourly prices: a linear programme."""
    hours, random = np.arange(n), np.random.default_rng(4)
    price = 60 + 25 * np.sin(2 * np.pi * hours / 24) + random.normal(0, 10, n)
    return {
        "formula": "sum(price[t]*(buy[t] - sell[t]), t = 1..n)",
        "start": {"buy": 0, "sell": 0, "level": 0},
        "bounds": {"buy": (0, 1), "sell": (0, 1), "level": (0, 4)},
        "fixed": {"n": n},
        "data": {"price": price},
        "subject_to": [
            "level[t] = level[t-1] + 0.95*buy[t] - sell[t]/0.95 for t = 1..n",
            "level[0] = 2",
        ],
    }


def assignment(n=100):
    """The cheapest match of n workers to n jobs. Its vertices are highly degenerate."""
    return {
        "formula": "sum(sum(c[i, j]*x[i, j], j = 1..n), i = 1..n)",
        "start": {"x": 1 / n},
        "bounds": {"x": (0, None)},
        "fixed": {"n": n},
        "data": {"c": np.random.default_rng(5).integers(1, 100, (n, n)).astype(float)},
        "subject_to": [
            "sum(x[i, j], j = 1..n) = 1 for i = 1..n",
            "sum(x[i, j], i = 1..n) = 1 for j = 1..n",
        ],
    }


def classifier(n=3000):
    """A support vector machine for n points with 20 features (Cortes and Vapnik, 1995)."""
    random = np.random.default_rng(6)
    features = random.normal(size=(n, 20))
    labels = np.sign(features @ random.normal(size=20) + random.normal(0, 2, n))
    return {
        "formula": "sum(w[k]^2, k = 1..20)/2 + sum(s[i], i = 1..n)",
        "start": {"w": 0, "b": 0, "s": 1},
        "bounds": {"s": (0, None)},
        "fixed": {"n": n},
        "data": {"X": features, "y": labels},
        "subject_to": ["y[i]*(sum(X[i, k]*w[k], k = 1..20) + b) >= 1 - s[i] for i = 1..n"],
    }


def convex(n=2000):
    """The convex sequence nearest to n noisy values (Hildreth, 1954)."""
    values = np.linspace(-1, 1, n) ** 2 + np.random.default_rng(7).normal(0, 0.1, n)
    return {
        "formula": "sum((x[i] - y[i])^2, i = 1..n)",
        "start": {"x": 0},
        "fixed": {"n": n},
        "data": {"y": values},
        "subject_to": ["x[i-1] - 2*x[i] + x[i+1] >= 0 for i = 2..n-1"],
    }


def channels(n=20000):
    """The split of a transmitter's power over n noisy channels that carries most."""
    return {
        "formula": "-sum(log(1 + p[i]/s[i]), i = 1..n)",
        "start": {"p": 0.1},
        "bounds": {"p": (0, None)},
        "fixed": {"n": n},
        "data": {"s": np.random.default_rng(8).lognormal(0, 1, n)},
        "subject_to": ["sum(p[i], i = 1..n) <= n/2"],
    }


def minimax(n=4000):
    """The sum of 15 cosines whose largest error at n points is least: a linear programme."""
    t = np.linspace(0, np.pi, n)
    return {
        "formula": "z",
        "start": {"z": 1, "a": 0},
        "fixed": {"n": n},
        "data": {"B": np.cos(np.outer(t, np.arange(15))), "y": abs(np.cos(t) - 0.2)},
        "subject_to": ["-z <= sum(B[i, k]*a[k], k = 1..15) - y[i] <= z for i = 1..n"],
    }


def polygon(n=50):
    """The polygon of diameter 1 with n corners and the largest area (COPS)."""
    k = np.arange(1, n + 1)
    return {
        "formula": "-sum(r[i+1]*r[i]*sin(t[i+1] - t[i]), i = 1..n-1)/2",
        "start": {"r": 4 * k * (n + 1 - k) / (n + 1) ** 2, "t": np.pi * k / n},
        "bounds": {"r": (0, 1), "t": (0, np.pi)},
        "fixed": {"n": n},
        "subject_to": [
            "r[i]^2 + r[j]^2 - 2*r[i]*r[j]*cos(t[i] - t[j]) <= 1 for i = 1..n-1, j = i+1..n",
            "t[i] <= t[i+1] for i = 1..n-1",
            "r[n] = 0",
            "t[n] = pi",
        ],
    }
