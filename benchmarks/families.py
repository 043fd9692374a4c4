"""Model families with random true values, units and noise, for the sweep of fits with no start."""

import numpy as np

# name: (formula, the true values on x in 0..1 and y of about 1, and each one's power of x's unit)
# A range is drawn evenly. Parameters in AMPLITUDES carry y's unit, and those in POSITIONS move
# with x's origin.
FAMILIES = {
    "decay": ("a*exp(-x/tau) + c", {"a": (0.5, 2, 0), "tau": (0.05, 0.6, 1), "c": (-1, 1, 0)}),
    "two decays": (
        "a*exp(-k1*x) + b*exp(-k2*x)",
        {"a": (0.5, 2, 0), "k1": (15, 40, -1), "b": (0.5, 2, 0), "k2": (1, 4, -1)},
    ),
    "stretched decay": (
        "a*exp(-(x/tau)^h)",
        {"a": (0.5, 2, 0), "tau": (0.1, 0.5, 1), "h": (0.4, 2.5, 0)},
    ),
    "gaussian": (
        "a*exp(-(x - mu)^2/(2*w^2)) + c",
        {"a": (0.5, 2, 0), "mu": (0.15, 0.85, 1), "w": (0.015, 0.15, 1), "c": (-1, 1, 0)},
    ),
    "two gaussians": (
        "a*exp(-((x - mu)/w)^2) + b*exp(-((x - nu)/v)^2) + c",
        {
            "a": (0.5, 2, 0),
            "mu": (0.2, 0.45, 1),
            "w": (0.03, 0.1, 1),
            "b": (0.5, 2, 0),
            "nu": (0.55, 0.8, 1),
            "v": (0.03, 0.1, 1),
            "c": (0, 1, 0),
        },
    ),
    "lorentzian dip": (
        "c - a*g^2/((x - mu)^2 + g^2)",
        {"c": (2, 3, 0), "a": (0.5, 2, 0), "g": (0.01, 0.1, 1), "mu": (0.15, 0.85, 1)},
    ),
    "sine": (
        "a*sin(w*x + phi) + c",
        {"a": (0.5, 2, 0), "w": (6, 150, -1), "phi": (-3, 3, 0), "c": (-1, 1, 0)},
    ),
    "damped cosine": (
        "a*exp(-x/tau)*cos(2*pi*x/T + phi)",
        {"a": (0.5, 2, 0), "tau": (0.2, 1, 1), "T": (0.05, 0.4, 1), "phi": (-3, 3, 0)},
    ),
    "two tones": (
        "a*sin(w*x + phi) + b*sin(v*x + psi)",
        {
            "a": (0.5, 2, 0),
            "w": (10, 50, -1),
            "phi": (-3, 3, 0),
            "b": (0.5, 2, 0),
            "v": (60, 130, -1),
            "psi": (-3, 3, 0),
        },
    ),
    "chirp": ("a*sin(w*x + k*x^2)", {"a": (0.5, 2, 0), "w": (10, 40, -1), "k": (5, 30, -2)}),
    "logistic": (
        "a/(1 + exp(-k*(x - mu))) + c",
        {"a": (0.5, 2, 0), "k": (8, 60, -1), "mu": (0.25, 0.75, 1), "c": (-1, 1, 0)},
    ),
    "gompertz": ("a*exp(-h*exp(-k*x))", {"a": (0.5, 2, 0), "h": (2, 20, 0), "k": (4, 12, -1)}),
    "michaelis-menten": ("a*x/(K + x)", {"a": (0.5, 2, 0), "K": (0.02, 0.5, 1)}),
    "hill": (
        "c + a/(1 + (K/x)^h)",
        {"c": (0, 1, 0), "a": (0.5, 2, 0), "K": (0.1, 0.5, 1), "h": (1, 5, 0)},
    ),
    "power law": ("a*(x/{unit})^h + c", {"a": (0.5, 2, 0), "h": (0.3, 3, 0), "c": (-1, 1, 0)}),
    "rational": (
        "(a + b*x/{unit})/(1 + p*x + q*x^2)",
        {"a": (0.5, 2, 0), "b": (2, 6, 0), "p": (-2, 2, -1), "q": (4, 20, -2)},
    ),
    "arrhenius": ("a*exp(-E/(x + {unit}))", {"a": (0.5, 2, 0), "E": (1, 8, 1)}),
    "broken stick": (
        "c + a*max(x - mu, 0)/{unit} + b*x/{unit}",
        {"c": (-1, 1, 0), "a": (2, 5, 0), "mu": (0.2, 0.8, 1), "b": (-1, 1, 0)},
    ),
    "step": ("c + a*step(x - mu)", {"c": (-1, 1, 0), "a": (0.5, 2, 0), "mu": (0.2, 0.8, 1)}),
    "error function": (
        "a*erf((x - mu)/w) + c",
        {"a": (0.5, 2, 0), "mu": (0.25, 0.75, 1), "w": (0.03, 0.25, 1), "c": (-1, 1, 0)},
    ),
    "log-normal": (
        "a*exp(-(log(x/m))^2/(2*h^2))",
        {"a": (0.5, 2, 0), "m": (0.1, 0.5, 1), "h": (0.15, 0.7, 0)},
    ),
    "delayed rise": (
        "c + where(x > mu, a*(1 - exp(-(x - mu)/tau)), 0)",
        {"c": (-1, 1, 0), "mu": (0.15, 0.5, 1), "a": (0.5, 2, 0), "tau": (0.05, 0.3, 1)},
    ),
    "resonance": (
        "a/sqrt((1 - (x/m)^2)^2 + (x/(Q*m))^2)",
        {"a": (0.1, 0.3, 0), "m": (0.3, 0.7, 1), "Q": (2, 12, 0)},
    ),
    "planck": ("a*(x/{unit})^3/(exp(x/T) - 1)", {"a": (50, 500, 0), "T": (0.06, 0.2, 1)}),
}
AMPLITUDES, POSITIONS = ("a", "b", "c"), ("mu", "nu")
SHIFTABLE = (
    "gaussian",
    "two gaussians",
    "lorentzian dip",
    "logistic",
    "step",
    "error function",
    "delayed rise",
)


def draw(name, rng):
    """A formula, its true values, and noisy data."""
    from scipy.special import erf

    right, ranges = FAMILIES[name]
    x_unit, y_unit = float(f"{10 ** rng.uniform(-9, 9):.2g}"), 10 ** rng.uniform(-9, 9)
    origin = x_unit * rng.choice([0, 0, -0.5, 3, 100]) * (name in SHIFTABLE)
    truth = {
        key: rng.uniform(low, high) * x_unit**power * (y_unit if key in AMPLITUDES else 1)
        + origin * (key in POSITIONS)
        for key, (low, high, power) in ranges.items()
    }
    rows = int(rng.integers(80, 300))
    x = origin + x_unit * (
        np.linspace(0.005, 1, rows) if rng.random() < 0.6 else np.sort(rng.uniform(0.005, 1, rows))
    )
    right = right.format(unit=repr(x_unit))
    # These formulas are this file's own, and NumPy evaluates them independently of symgd.
    names = (
        vars(np) | {"erf": erf, "max": np.maximum, "step": lambda u: 1.0 * (u > 0), "x": x} | truth
    )
    y = eval(right.replace("^", "**"), names)
    y = y + np.ptp(y) * 10 ** rng.uniform(-3, -1.2) * rng.normal(size=rows)
    return f"y = {right}", truth, {"x": x, "y": y}
