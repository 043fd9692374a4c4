"""Throw random commands at symgd. Each must give a result or be refused as bad input.

python benchmarks/fuzz.py [SECONDS [FIRST_SEED]]

A seed makes one command. Prints the shortest command for each distinct exception, warning or
hang, and exits with 1 if there is any.
"""

import io
import json
import random
import shlex
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from contextlib import chdir, redirect_stderr, redirect_stdout
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from symgd.cli import command_line, main
from symgd.language.losses import LOSSES
from symgd.report.formats import FORMATS
from symgd.solve.methods import METHODS
from symgd.symbolic.functions import FUNCTIONS

PATIENCE = 15  # seconds of processor time, after which a command counts as hung
UNARY = [name for name, entry in FUNCTIONS.items() if entry.arity == 1 and not entry.infix]
NUMBERS = ["1", "2", "3", "0.5", "10"] * 4 + ["0", "-1", "1e-9", "1e9", "1e300", "1e-300", "pi"]
SCRAPS = [*"()[]|,=<>^*/+-.`'\"\\_ \n\t%#$&{}²√πθ−×é∞0e", "..", "**", "sum", "dot", "1e999", "nan"]
SCRAPS += [
    *";!@⁻⌊⟨Σ",
    "np.",
    "if",
    "else",
    "\\frac",
    "\\left",
    "\\,",
    "\\\\",
    "\\begin{cases}",
    "_{",
]
TABLE = "x,y,dy,g,x1,x2\n" + "".join(
    f"{k / 2},{1 + k + k % 3},{0.1 + k / 50},{'pq'[k % 2]},{k % 4},{k * k % 5}\n" for k in range(12)
)
SHAPES = [
    *["{} + {}", "{} - {}", "{}*{}", "({})*({})", "({} - {})^2"] * 3,
    *["{}/({})", "({})^({})", "-{}", "|{}|", "2({})", "√({})", "({})²", "e^({})"],
    *["max({}, {})", "min({}, {})", "atan2({}, {})", "where({} < 1, {}, 2)"],
    *["({})!", "({})^(2/3)", "({})^(1/3)", "mod({}, {})", "norm({}, {})", "log({}, 3)"],
    *["besselj(1, {})", "besseli(0, {})", "voigt({}, {}, 1)", "gaussian({}, {}, 2)"],
    *["prod(i + {}, i = 1..3)", "({} if a > 0 else {})"],
    # As people type and paste it.
    *["2ab + {}", "ae^({})", "asinb*{}", "sin^2({})", "ln a + {}", "[{}]", "a[1 - exp({})]"],
    *["np.exp({})", "Sin[{}]", "POWER({}, 2)", "({}).^2", r"\frac{{{}}}{{{}}}", r"\sqrt{{{}}}"],
    *[r"\left|{}\right|", r"\sum_{{i=1}}^{{2}} v_i^2 ({})", r"\alpha_1 \cdot {}"],
]
VECTORS = [
    "sum((v[i] - {})^2, i = 1..4)",
    "sum(v[i]*v[i+1]*({}), i = 0..2)",
    "sum(i*({}), i = 1..3)",
]


def formula(rng, names, depth):
    if depth == 0:
        return rng.choice(names if rng.random() < 0.7 else NUMBERS)
    call = f"{rng.choice(UNARY)}({{}})"
    shape = rng.choices([rng.choice(SHAPES), call, rng.choice(VECTORS)], [20, 8, 1])[0]
    return shape.format(formula(rng, names, depth - 1), formula(rng, names, rng.randrange(depth)))


def mangled(rng, text):
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(["", rng.choice(SCRAPS)]) + text[at + rng.randrange(3) :]
    return text


def flag_values(rng):
    """What may follow each flag. --scheduler is left out, so that nothing touches the network."""
    number, name = rng.choice(NUMBERS), rng.choice("ab")
    return {
        "--start": [number, f"{name}={number}", f"a={number},b={rng.choice(NUMBERS)}"],
        "--bounds": ["0..", f"{name}={number}..", f"{name}=..{number}", f"a=-2..{number},b=0..1"],
        "--fixed": [f"{name}={number}"],
        "--subject-to": [
            "a, b >= 0",
            f"{formula(rng, 'ab', 1)} {rng.choice(['=', '<=', '>='])} {number}",
        ],
        "--method": [*METHODS, "gd,newton"],
        "--rate": [number, "0.01", "0.1,0.5"],
        "--update": ["sequential"],
        "--tol": [number, "1e-4"],
        "--max-steps": ["0", "1", "5", "600"],
        "--search": ["local", "global"],
        "--seed": [number],
        "--batch-size": ["1", "5", "100"],
        "--sigma": ["dy", "x", number],
        "--x-sigma": ["dy"],
        "--loss": [*LOSSES, formula(rng, ["r"], 2), formula(rng, "yf", 2)],
        "--level": ["0.5", number],
        "--by": ["g", "x1"],
        "--shared": [name],
        "--derived": [f"q = {formula(rng, 'ab', 2)}"],
        "--wrt": [name, "b,a"],
        "--output": [f"out{format.suffix}" for format in FORMATS.values()],
        "--plot": ["out.png", "out.svg"],
        **{flag: [] for flag in ("--profile", "--hessian", "--trace", "--explain", "--ascii")},
    }


def command(rng, verbs):
    verb = rng.choice(sorted(verbs))
    depth = rng.randint(1, 3)
    if verb == "fit" or (verb == "derive" and rng.random() < 0.3):
        left = rng.choice(["y"] * 6 + ["log(y)", "y - dot(w, x)"])
        words = [f"{left} = a*({formula(rng, 'xxb', depth)}) + {formula(rng, 'xb', 1)}", "data.csv"]
    else:
        words = [f"{formula(rng, 'ab', depth)} + {rng.choice(['a^2 + b^2', 'a*b', 'a'])}"]
    if rng.random() < 0.25:
        lines = [f"u = {formula(rng, 'ab', 1)}", f"h(m) = {formula(rng, 'mau', 1)}"]
        words[0] = rng.choice([";", "\n"]).join([*lines, f"{words[0]} + u*h({rng.choice('ub')})"])
    values = flag_values(rng)
    options = {option.opts[0]: option for option in verbs[verb].params}
    for flag in rng.sample([flag for flag in values if flag in options], rng.randint(0, 4)):
        words += [flag, *rng.sample(values[flag], bool(values[flag]))]
    words += ["--format", rng.choice(options["--format"].type.choices)]
    # Paths stay whole, so that nothing is written outside the working folder.
    loose = [k for k, word in enumerate(words) if not word.startswith(("out.", "data."))]
    if rng.random() < 0.35:
        k = rng.choice([0, rng.choice(loose)])
        words[k] = mangled(rng, words[k])
    return [verb, *words]


class Hang(BaseException):
    """Not an Exception, which the code under test might catch."""


def give_up(*_):
    raise Hang(f"still running after {PATIENCE} s")


def status_of(words):
    out = io.StringIO()
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
    try:
        with redirect_stdout(out), redirect_stderr(io.StringIO()):
            main(words)
    except SystemExit as ending:
        if words[-2:] == ["--format", "json"] and ending.code < 2:
            json.dumps(json.loads(out.getvalue()), allow_nan=False)
        return ending.code
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def place_of(error):
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "symgd" in Path(frame.filename).parts[-4:-1]]
    frame = ([frame for frame in ours if frame.filename != __file__] or frames)[-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"


def fuzz(seconds=300, first=0):
    warnings.simplefilter("error")
    signal.signal(signal.SIGVTALRM, give_up)
    verbs, endings, shortest = command_line().commands, Counter(), {}
    with TemporaryDirectory() as folder, chdir(folder):
        Path("data.csv").write_text(TABLE)
        end = time.monotonic() + seconds
        for seed in takewhile(lambda _: time.monotonic() < end, count(first)):
            words = command(random.Random(seed), verbs)
            try:
                endings[f"exit status {status_of(words)}"] += 1
            except (Exception, Hang) as error:
                place, line = place_of(error), shlex.join(words)
                endings[place] += 1
                if place not in shortest or len(line) < len(shortest[place]):
                    shortest[place] = line
                    print(f"seed {seed}: {place}: {error!s:.200}\n    symgd {line}", flush=True)
    for ending, times in endings.most_common():
        print(f"{times:7}  {ending}")
    return not shortest


if __name__ == "__main__":
    sys.exit(not fuzz(*map(int, sys.argv[1:3])))
