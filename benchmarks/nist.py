"""Digits on NIST's certified nonlinear fits, beside SciPy and lmfit at their defaults.

python benchmarks/nist.py FOLDER

The data are not part of this project. FOLDER holds a CSV for each problem and nonlinear.json, a
list of {"name", "formula", "data", "starts", "params", "stderr", "rss"}.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np

import symgd


def problems(folder):
    return json.loads(Path(folder, "nonlinear.json").read_text())


def digits(found, certified):
    errors = [abs(found[name] / value - 1) for name, value in certified.items()]
    return -np.log10(max(np.nan_to_num(errors, nan=1.0).max(), 1e-11))


def peers(problem, path, start):
    import lmfit
    from scipy.optimize import curve_fit

    table = np.genfromtxt(path, delimiter=",", names=True)
    columns = vars(np) | {name: table[name] for name in table.dtype.names}
    left, right = (
        compile(side.strip(), "model", "eval")
        for side in problem["formula"].replace("^", "**").split("=")
    )
    y = eval(left, columns)

    def model(_, *values):
        return eval(right, columns | dict(zip(start, values, strict=True)))

    return {
        "curve_fit": lambda: dict(
            zip(start, curve_fit(model, None, y, [*start.values()])[0], strict=True)
        ),
        "lmfit": lambda: lmfit.minimize(
            lambda p: model(None, *p.valuesdict().values()) - y, lmfit.create_params(**start)
        ).params.valuesdict(),
    }


def main(folder):
    found, blind = {}, 0
    for problem in problems(folder):
        path = Path(folder, problem["data"])
        blind += symgd.fit(problem["formula"], path).rss <= problem["rss"] * (1 + 1e-6) + 1e-20
        for start in problem["starts"]:
            ours = symgd.fit(problem["formula"], path, start).params
            found.setdefault("symgd", []).append(digits(ours, problem["params"]))
            for name, solve in peers(problem, path, start).items():
                try:
                    with warnings.catch_warnings(action="ignore"):
                        reached = digits(solve(), problem["params"])
                except RuntimeError, ValueError:
                    reached = 0.0
                found.setdefault(name, []).append(reached)
    for name, values in found.items():
        counts = [int((np.array(values) >= least).sum()) for least in (4, 10)]
        print(f"{name}: {counts[0]} of {len(values)} runs to 4 digits, {counts[1]} to 10")
    print(f"symgd with no start: {blind} of {len(problems(folder))}")


if __name__ == "__main__":
    main(sys.argv[1])
