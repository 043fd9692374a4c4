import random

import pytest

_CALLS = ["sin", "cos", "exp", "tanh", "atan", "erf", "sigmoid", "softplus", "cbrt", "asinh"]


@pytest.fixture(scope="session")
def random_formula():
    """A formula in x, y and z for each seed, defined and smooth where they are positive."""

    def part(rng, depth):
        if depth == 0:
            return rng.choice(["x", "y", "z", "x", "2x", "0.5y", "(z - 3)", "(-x)", "1.25"])
        a, b = part(rng, depth - 1), part(rng, rng.randrange(depth))
        return rng.choice(
            [
                f"({a} + {b})",
                f"({a} - {b})",
                f"{a}*{b}",
                f"{a}*{b}",
                f"{a}/(2 + ({b})^2)",
                f"({a})^{rng.randint(2, 3)}",
                f"(1 + ({a})^2)^sin({b})",
                f"{rng.choice(['log', 'sqrt'])}(1 + ({a})^2)",
                f"{rng.choice(_CALLS)}(sin({a}) + {rng.choice('xyz')})",
                f"{rng.choice(['sin', 'atan', 'abs'])}({a} + 0.1)",
                f"where(x < y, {a}, {b})",
                f"max({a}, {b} + 0.1)",
            ]
        )

    return lambda seed, depth=3: f"{part(random.Random(seed), depth)} + x*y/z"
