"""A formula past a limit is refused, by a process with little memory and little processor time."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the caps")

# The formula comes on standard input, since some are longer than an argument may be.
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from symgd.cli import main
main([sys.argv[1], sys.stdin.read(), *sys.argv[2:]])
"""
COLUMNS = "--column x=1,2,3 --column y=2,4,7"

# name: (the verb and its flags, the formula, what the message says)
PAST_A_LIMIT = {
    "tower": ("minimize", "x^2 + 9^9^9^9", "9^9"),
    "tower in a model": (f"fit {COLUMNS}", "y = a*x + 9^9^9^9", "9^9"),
    "tower in a derivation": ("derive", "x*9^9^9^9", "9^9"),
    "tower in a flag": ("minimize --start x=9^9^9^9", "x^2", "finite"),
    "tower in a range": ("minimize", "sum(x[i]^2, i = 1..9^9^9^9)", "overflows"),
    "exponent": ("minimize", "x^2 + 1e999999999", "1e999999999"),
    "digits": ("minimize", "x^2 + 0." + "1" * 5000, "400 digits"),
    "brackets": ("minimize", "(" * 5000 + "x" + ")" * 5000, "100 deep"),
    "calls": ("derive", "sin(" * 5000 + "x" + ")" * 5000, "100 deep"),
    "powers": ("derive", "x^" * 5000 + "x", "100 operations deep"),
    "bare calls": ("derive", "sin " * 5000 + "x", "100 operations deep"),
    "fractions": ("derive", r"\frac{1}{" * 5000 + "x" + "}" * 5000, "100 deep"),
    "roots": ("derive", r"\sqrt" * 5000 + " x", "100 deep"),
    "definitions": (
        "derive",
        "".join(f"u{k} = u{k + 1}*u{k + 1};" for k in range(9000)) + "u0",
        "parts",
    ),
    "product": ("derive", "prod(prod(x + i*j, i = 1..2000), j = 1..2000)", "2,000 factors"),
    "length": ("minimize", "x + " * 10**6 + "x", "200,000"),
    "sum": ("minimize", "sum(x[i]^2, i = 1..10^12)", "10,000,000"),
    "sum in a derivation": ("derive", "sum(x[i]^2, i = 1..10^12)", "10,000,000"),
    "sum in a model": (f"fit {COLUMNS}", "y = sum(a[i]*x^i, i = 1..10^6)", "10,000 param"),
    "written out": (f"fit {COLUMNS}", "y = sum(sin(a*x*i), i = 1..10^6)", "2,000 terms"),
    "nested sums": ("minimize", "sum(sum(x[i]*x[j], j = 1..10^6), i = 1..10^6)", "10,000,000"),
    "index": ("minimize", "sum(x[10^11*i]^2, i = 1..3)", "10,000,000"),
    "coupling": ("minimize", "sin(sum(x[i]^2, i = 1..10^5))", "25,000,000"),
    "swell": ("derive", "*".join(f"sin(x + {k})" for k in range(3000)), "1,500,000"),
    "hessian": ("derive --hessian", " + ".join(f"x{k}^2" for k in range(101)), "100"),
}


def capped(command, formula):
    return subprocess.run(
        [sys.executable, "-c", CAPPED, *command.split()],
        input=formula,
        capture_output=True,
        encoding="utf-8",
        # OpenBLAS reserves address space for each core.
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONIOENCODING": "utf-8"},
    )


@pytest.mark.parametrize(("command", "formula", "said"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_a_formula_past_a_limit_is_refused_in_a_few_lines(command, formula, said):
    done = capped(command, formula)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr[-1000:]
    assert said in done.stderr
    assert len(done.stderr) < 500


@pytest.mark.parametrize(
    "formula",
    ["(" * 100 + "x" + ")" * 100 + "^2", "sum((x[i] - 1)^2, i = 1..10000)"],
    ids=["brackets", "sum"],
)
def test_a_large_formula_within_the_limits_is_solved_under_the_same_caps(formula):
    done = capped("minimize --start x=2", formula)
    assert (done.returncode, done.stderr) == (0, "")
