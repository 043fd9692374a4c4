"""How often the 95% intervals of each kind of model hold the truth, in seeded simulations.

python benchmarks/coverage.py [--replicates N] [NAME ...]

Each fit starts from the true values. Exits with 1 if a parameter's share is further from 95% than
chance and the 1.5 points that intervals from a finite sample are allowed.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import integrate, optimize

import symgd

LEVEL, ALLOWED = 0.95, 0.015


@dataclass
class Study:
    formula: str
    truth: dict
    draw: Callable  # from a generator and the true values to the columns
    options: dict = field(default_factory=dict)


def outputs(rng, k, a, b):
    t = np.linspace(0, 5, 30)
    fade = np.exp(-k * t)
    return {"t": t, "u": rng.normal(a * fade, 0.05), "v": rng.normal(b * (1 - fade), 8)}


def impedance(rng, R0, R1, tau):
    w = np.geomspace(1, 1e4, 30)
    return {"w": w, "Z": R0 + R1 / (1 + 1j * w * tau) + rng.normal(0, 1.5, (30, 2)) @ [1, 1j]}


def chain(rng, k1, k2, a0):
    t = np.linspace(0.2, 10, 25)
    first, second = np.exp(-k1 * t), np.exp(-k2 * t)
    A, B = a0 * first, a0 * k1 / (k2 - k1) * (first - second)
    return {"t": t, "A": rng.normal(A, 0.05), "B": rng.normal(B, 0.02)}


def growth(rng, r, K, n0):
    t = np.linspace(0, 12, 25)
    return {"t": t, "N": rng.normal(K / (1 + (K / n0 - 1) * np.exp(-r * t)), 2)}


def binding(rng, K, top):
    total = np.geomspace(0.1, 30, 30)
    bound = [optimize.brentq(lambda b, x=x: b - top * (x - b) / (K + x - b), 0, x) for x in total]
    return {"total": total, "y": rng.normal(bound, 0.05)}


def debye(rng, a, theta):
    T = np.linspace(20, 300, 25)
    areas = [integrate.quad(lambda u: u**3 / np.expm1(u), 0, theta / each)[0] for each in T]
    return {"T": T, "y": rng.normal(a * (T / theta) ** 3 * areas, 0.02)}


def gamma(rng, shape, rate):
    return {"x": rng.gamma(shape, 1 / rate, 200)}


def mixture(rng, f, m1, s1, m2, s2):
    first = rng.random(600) < f
    return {"x": rng.normal(np.where(first, m1, m2), np.where(first, s1, s2))}


def truncated(rng, mu, s):
    x = rng.normal(mu, s, 2000)
    return {"x": x[(x > 0) & (x < 6)][:500]}


def censored(rng, k, b0, b1):
    z, end = rng.integers(0, 2, 250), rng.uniform(0, 1200, 250)
    life = rng.weibull(k, 250) * np.exp(b0 + b1 * z)
    return {"t": np.minimum(life, end), "z": z, "alive": life > end}


def counts(rng, a, b, size):
    z = np.linspace(-1, 1, 300)
    return {"z": z, "y": rng.negative_binomial(size, size / (size + np.exp(a + b * z)))}


def angles(rng, a, b):
    c = rng.uniform(-1, 1, 4000)
    return {"c": c[rng.uniform(0, 1 + a + b, 4000) < 1 + a * c + b * c**2][:800]}


STUDIES = {
    "outputs": Study(
        "u = a*exp(-k*t); v = b*(1 - exp(-k*t))", {"k": 0.7, "a": 2, "b": 300}, outputs
    ),
    "complex": Study("Z = R0 + R1/(1 + 1j*w*tau)", {"R0": 20, "R1": 100, "tau": 0.01}, impedance),
    "ode": Study("dN/dt = r*N*(1 - N/K); N(0) = n0", {"r": 0.8, "K": 100, "n0": 4}, growth),
    "ode-outputs": Study(
        "dA/dt = -k1*A; dB/dt = k1*A - k2*B; A(0) = a0; B(0) = 0",
        {"k1": 0.8, "k2": 0.3, "a0": 2},
        chain,
    ),
    "implicit": Study("b = top*(total - b)/(K + total - b); y = b", {"K": 1.5, "top": 3}, binding),
    "integral": Study(
        "y = a*(T/theta)^3*integral(u^3/expm1(u), u = 0..theta/T)", {"a": 9, "theta": 200}, debye
    ),
    "gamma": Study("x ~ gamma(shape, rate)", {"shape": 3, "rate": 2}, gamma),
    "mixture": Study(
        "x ~ f*normal(m1, s1) + (1 - f)*normal(m2, s2)",
        {"f": 0.36, "m1": 55, "s1": 6, "m2": 80, "s2": 6},
        mixture,
    ),
    "truncated": Study("x ~ normal(mu, s)", {"mu": 2, "s": 1.5}, truncated, {"support": (0, 6)}),
    "censored": Study(
        "t ~ weibull(k, exp(b0 + b1*z))",
        {"k": 1.3, "b0": 5.9, "b1": 0.4},
        censored,
        {"censored": "alive"},
    ),
    "counts": Study(
        "y ~ negative_binomial(exp(a + b*z), size)", {"a": 2, "b": 0.5, "size": 1.5}, counts
    ),
    "typed": Study("c ~ 1 + a*c + b*c^2", {"a": 0.6, "b": 0.9}, angles, {"support": (-1, 1)}),
}


def shares(study, replicates):
    """For each parameter. A fit that gives no interval counts as a miss."""
    held = dict.fromkeys(study.truth, 0)
    for seed in range(replicates):
        data = study.draw(np.random.default_rng(seed), **study.truth)
        result = symgd.fit(study.formula, data, study.truth, **study.options)
        for name, (low, high) in result.confidence_intervals(LEVEL).items():
            held[name] += low <= study.truth[name] <= high
    return {name: count / replicates for name, count in held.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", choices=STUDIES, metavar="NAME")
    parser.add_argument("--replicates", type=int, default=700)
    given, all_well = parser.parse_args(), True
    chance = np.sqrt(LEVEL * (1 - LEVEL) / given.replicates)
    print(f"{given.replicates} replicates, so a share has a standard error of {chance:.1%}.\n")
    print("| kind | all | each parameter |\n|---|---|---|")
    for name in given.names or STUDIES:
        found = shares(STUDIES[name], given.replicates)
        well = all(abs(share - LEVEL) <= ALLOWED + 3 * chance for share in found.values())
        each = ", ".join(f"{parameter} {share:.1%}" for parameter, share in found.items())
        overall = np.mean([*found.values()])
        print(f"| {name} | {overall:.1%} | {each}{' OFF' * (not well)} |", flush=True)
        all_well &= well
    return all_well


if __name__ == "__main__":
    sys.exit(not main())
