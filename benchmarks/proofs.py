"""Proofs of a global optimum beside SCIP's, and print a Markdown table.

python benchmarks/proofs.py [NAME ...]

Each side gets the formula and nothing else, and is timed until it has found the optimum and proved
it to a millionth. Each round is a new process that meets each problem once, so nothing that symgd
derived is reused. SCIP is stopped after 10 s, which is then its time. Exits with 1 if a bound of
ours lies above a known cost, or if the target is missed.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import gc
import json
import math
import multiprocessing
import re
import statistics
import sys
import time
from pathlib import Path

import pyscipopt
from harness import duration

import symgd

ROUNDS, TARGET, SECONDS = 3, 5.0, 10
GROUPS = json.loads(Path(__file__).with_suffix(".json").read_text())
WARM_UP = [
    {"formula": "cos(3*u)*exp(v/9) + sqrt(abs(u - v))/7 + log(1 + u^2)*sin(v) + v^4"},
    {"formula": "u*v^3", "subject_to": ["u^4 + v^2 <= 3", "u^2 + v = 1"]},
]


def ours(problem):
    options = {key: problem[key] for key in ("bounds", "subject_to") if key in problem}
    result = symgd.minimize(problem["formula"], **options)
    return result.cost, result.proven, result.bound


class Variables(dict):
    """SCIP's variables, made as a formula names them."""

    def __init__(self, model, bounds):
        functions = {
            name: getattr(pyscipopt, name) for name in ("exp", "log", "sqrt", "sin", "cos")
        }
        super().__init__(functions, pi=math.pi, abs=abs, sum=pyscipopt.quicksum, range=range)
        self.model, self.bounds = model, bounds

    def __missing__(self, name):
        low, high = self.bounds.get(name, (None, None))
        self[name] = self.model.addVar(name, lb=low, ub=high)
        return self[name]

    def read(self, text):
        """One of the benchmark's own formulas."""
        text = re.sub(
            r"(?<![<>])=", "==", re.sub(r", i = 1\.\.(\d+)", r" for i in range(1, \1 + 1)", text)
        )
        text = re.sub(r"x\[i\]", "variables[f'x{i}']", text).replace("exp(1)", repr(math.e))
        return eval(text.replace("^", "**"), {**self, "variables": self}, self)


def theirs(problem):
    model = pyscipopt.Model()
    model.hideOutput()
    model.setParams({"limits/time": SECONDS, "limits/gap": 1e-6, "limits/absgap": 1e-9})
    variables = Variables(model, problem.get("bounds", {}))
    model.addCons(variables.read(problem["formula"]) <= variables["cost"])
    for constraint in problem.get("subject_to", []):
        model.addCons(variables.read(constraint))
    model.setObjective(variables["cost"])
    model.optimize()
    cost = model.getObjVal() if model.getNSols() else math.nan
    return cost, model.getStatus() in ("optimal", "gaplimit"), model.getDualbound()


def one_round(side, problems):
    found = []
    for problem in WARM_UP:
        side(problem)
    gc.freeze()  # or a chance problem would pay for a sweep over all the libraries
    for problem in problems:
        began = time.process_time()
        answer = side(problem)
        found.append((time.process_time() - began, *answer))
    return found


def measured(problems):
    """For each problem and side: the median time, the cost, whether it is proven, the bound."""
    rounds = {ours: [], theirs: []}
    for _ in range(ROUNDS):
        for side, found in rounds.items():
            with multiprocessing.get_context("fork").Pool(1) as process:
                found.append(process.apply(one_round, (side, problems)))
    medians = (
        [
            (statistics.median(run[0] for run in runs), *runs[0][1:])
            for runs in zip(*found, strict=True)
        ]
        for found in rounds.values()
    )
    return zip(problems, *medians, strict=True)


def main(chosen):
    all_well, all_ratios = True, []
    for title, problems in GROUPS.items():
        problems = [problem for problem in problems if problem["name"] in chosen or not chosen]
        if not problems:
            continue
        print(f"\n{title}\n\n| problem | symgd | SCIP | ratio | remark |\n{'|---' * 5}|")
        ratios = []
        for problem, (own, cost, proven, bound), (peer, other, ended, _) in measured(problems):
            # SCIP allows each constraint to be missed by 1e-6, and so the cost too.
            slack = 1e-4 * max(1, abs(cost))
            is_false = bound is not None and bound > problem.get("best", other + slack) + 1e-8
            remarks = {
                "OUR BOUND IS FALSE": is_false,
                "ours is not proven": not proven,
                "SCIP did not finish": not ended,
                "SCIP proved a worse point": ended and other > cost + slack,
            }
            remark = "; ".join(text for text, holds in remarks.items() if holds)
            ratios.append(peer / (own if proven else SECONDS))
            cells = [problem["name"], duration(own), duration(peer), f"{ratios[-1]:.3g}", remark]
            print(f"| {' | '.join(cells)} |")
            all_well &= not is_false
        print(f"\n{summary(ratios)}")
        all_ratios += ratios
    print(f"\nAll together\n\n{summary(all_ratios)}")
    return all_well and statistics.geometric_mean(all_ratios) >= TARGET


def summary(ratios):
    mean, middle = statistics.geometric_mean(ratios), statistics.median(ratios)
    return f"Geometric mean {mean:.2f}, median {middle:.2f}, least {min(ratios):.2f}"


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
