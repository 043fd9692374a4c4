"""Whole processes, files and pictures."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from fits import decay, simulated
from harness import Case
from scipy.optimize import curve_fit

import symgd

FOLDER = tempfile.TemporaryDirectory()
SCRIPT = """
import sys, numpy as np, pandas, scipy.optimize
data = pandas.read_csv(sys.argv[1])
model = lambda x, a, tau, c: a*np.exp(-x/tau) + c
values = scipy.optimize.curve_fit(model, data.x, data.y)[0]
print(values)
if sys.argv[2:]:
    from matplotlib.figure import Figure
    top, bottom = (figure := Figure()).subplots(2)
    top.plot(data.x, data.y, ".", data.x, model(data.x, *values))
    bottom.plot(data.x, data.y - model(data.x, *values), ".")
    figure.savefig(sys.argv[2])
"""


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def written(rows):
    formula, _, x, y = simulated(decay, rows)
    path = Path(FOLDER.name, f"{rows}.csv")
    np.savetxt(path, np.c_[x, y], "%.8g", ",", header="x,y", comments="")
    return formula, path


def start_up(*arguments):
    peer = 'python -c "import numpy, sympy"'
    ours = partial(python, "-m", "symgd", "minimize", *arguments, "--format", "json")
    name = f"`symgd minimize {' '.join(arguments)} --format json`"
    return Case(
        name, ours, {peer: partial(python, "-c", "import numpy, sympy")}, {peer: 0.5}, repeats=9
    )


def command(rows, picture):
    formula, path = written(rows)
    plot = [Path(FOLDER.name, "fit.png")] * picture
    ours = partial(python, "-m", "symgd", "fit", formula, path, *["--plot"] * picture, *plot)
    name = f"`symgd fit` on a CSV of {rows:,} rows{', with a PNG' * picture}"
    return Case(
        name,
        ours,
        {"a script on pandas and curve_fit": partial(python, "-c", SCRIPT, path, *plot)},
        repeats=3,
    )


def reading(rows):
    import pandas

    formula, path = written(rows)

    def theirs():
        data = pandas.read_csv(path)
        return np.mean(
            (decay(data.x, *curve_fit(decay, data.x, data.y, np.ones(3))[0]) - data.y) ** 2
        )

    def ours():
        return symgd.fit(formula, path, {"a": 1, "tau": 1, "c": 1}).cost

    return Case(f"read and fit a CSV of {rows:,} rows", ours, {"pandas and curve_fit": theirs})


CASES = {
    "start-up": [
        partial(start_up, "x^2+sin(x)", "--start", "x=5"),
        partial(start_up, "100*(y-x^2)^2+(1-x)^2"),
    ],
    "shell": [
        partial(command, rows, picture) for picture in (False, True) for rows in (100, 1_000_000)
    ],
    "files": [partial(reading, rows) for rows in (100, 1_000_000)],
}
