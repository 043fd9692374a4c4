"""Design problems beside IPOPT with MUMPS, through CasADi, and print a Markdown table.

python benchmarks/ipopt.py [NAME[:SIZE] ...]

Each run is a new process on one thread, so nothing that symgd parsed or derived is reused. IPOPT's
set-up counts for at most its solving time, since a user could supply the derivatives. Exits with 1
if an answer of ours is no success or misses a constraint, or if a target is missed.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import gc
import inspect
import multiprocessing
import statistics
import sys
import time

import designs
import more_designs
import reference
from harness import duration

import symgd

REPEATS, MEAN_TARGET, LEAST_TARGET = 3, 2.0, 0.5
PROBLEMS = {
    name: make
    for module in (designs, more_designs)
    for name, make in vars(module).items()
    if inspect.isfunction(make)
}


def usual_size(name):
    return inspect.signature(PROBLEMS[name]).parameters["n"].default


GROUPS = {
    "Twelve problems": [(name, usual_size(name)) for name in designs.BEST],
    "The same at 0.6 of the size": [(name, int(0.6 * usual_size(name))) for name in designs.BEST],
    "Fourteen others": [(name, usual_size(name)) for name in PROBLEMS if name not in designs.BEST],
}


def ours(name, size):
    problem = PROBLEMS[name](size)
    began = time.process_time()
    result = symgd.minimize(**problem)
    seconds = time.process_time() - began
    cost, missed = reference.evaluate(problem, result.params)
    return seconds, cost, missed, result.steps, result.success, result.point.size


def theirs(name, size):
    problem = PROBLEMS[name](size)
    params, setting_up, solving, steps = reference.ipopt(problem)
    return min(setting_up, solving) + solving, *reference.evaluate(problem, params), steps


def compare(name, size):
    """A line of the table, the ratio, and whether our answer stands."""
    runs = {ours: [], theirs: []}
    for _ in range(REPEATS):
        for side, found in runs.items():
            with multiprocessing.get_context("fork").Pool(1) as process:
                found.append(process.apply(side, (name, size)))
    own, peer = (statistics.median(run[0] for run in found) for found in runs.values())
    _, cost, missed, steps, success, variables = runs[ours][0]
    _, their_cost, their_miss, their_steps = runs[theirs][0]
    cells = [
        name,
        f"{variables:,}",
        duration(own),
        duration(peer),
        f"{peer / own:.2f}",
        f"{steps}, {their_steps}",
        f"{missed:.0e}, {their_miss:.0e}",
        f"{(their_cost - cost) / max(1, abs(cost)):.0e}",
    ]
    return f"| {' | '.join(cells)} |", peer / own, success and missed <= 1e-7


def main(chosen):
    pairs = [(name, int(size or usual_size(name))) for name, _, size in chosen]
    for side in (ours, theirs):  # loads the libraries of each, the sparse and the dense
        side("chain", 200), side("chain", 10)
    gc.freeze()  # or each process would copy all that it inherits
    all_well = True
    for title, problems in ({"Chosen": pairs} if pairs else GROUPS).items():
        print(f"\n{title}\n")
        print(
            "| problem | variables | symgd | IPOPT | ratio | steps | violation | cost above ours |"
        )
        print("|---" * 8 + "|")
        ratios = []
        for name, size in problems:
            line, ratio, stands = compare(name, size)
            print(line + " FAILS" * (not stands), flush=True)
            ratios.append(ratio)
            all_well &= stands
        mean = statistics.geometric_mean(ratios)
        print(f"\nGeometric mean {mean:.2f}, least {min(ratios):.2f}")
        all_well &= mean >= MEAN_TARGET and min(ratios) >= LEAST_TARGET
    return all_well


if __name__ == "__main__":
    sys.exit(not main([word.partition(":") for word in sys.argv[1:]]))
