"""The command, as it is typed into a shell."""

import io
import json
import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from unittest.mock import Mock

import pytest

import symgd
from symgd.cli import main

COMMAND = [sys.executable, "-m", "symgd"]
DECAY = Path(__file__).parents[1] / "examples" / "decay.csv"
MODEL = "y = a*exp(-t/tau) + b"
LINE = 'fit "y = m*x + c" --column x=10,20 --column y=6,11'
# At this rate the minimum at 3 is years away, so only a signal ends the run.
ENDLESS = 'minimize "(x - 3)^2" --start x=0 --rate 1e-13 --max-steps 1e15 --format json'
PATIENCE = 120  # seconds after which a process counts as hung

posix = pytest.mark.skipif(os.name != "posix", reason="needs pseudo-terminals and signals")


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(DECAY, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def shell(capsys):
    def run(line):
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(line))
        return Done(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def answer(shell):
    def run(line):
        done = shell(f"{line} --format json")
        assert (done.status, done.err) == (0, "")
        return json.loads(done.out, parse_constant=pytest.fail)

    return run


def process(line, **options):
    command = [*COMMAND, *shlex.split(line)]
    return subprocess.run(command, capture_output=True, timeout=PATIENCE, **options)


def test_minimize_finds_the_bottom_of_the_bowl(answer):
    found = answer('minimize "x^2 + sin(x)" --start x=5')
    assert found["params"] == pytest.approx({"x": -0.4501836112948736}, rel=1e-14)


def test_a_trace_ends_at_the_step_that_meets_the_tolerance(shell):
    done = shell('minimize "x^2 + sin(x)" --start x=5 --method gd --rate 0.1 --tol 1e-3 --trace')
    trace = done.out.partition("Result:")[0]
    firsts = [line.split()[0] for line in trace.splitlines() if line.strip()]
    assert done.status == 0
    assert [int(word) for word in firsts if word.isdigit()] == list(range(40))


def test_the_largest_rectangle_of_a_given_perimeter_is_a_square(answer):
    found = answer('maximize "x*y" --subject-to "x + y = 10" --bounds x=0..')
    assert found["params"] == pytest.approx({"x": 5, "y": 5})


def test_a_hundred_sequential_steps_give_the_worked_line(answer):
    flags = "--start m=8,c=3 --method gd --rate 1e-4 --update sequential --max-steps 100 --trace"
    found = answer(f"{LINE} {flags}")
    assert found["verdict"] == "step-limit"
    assert found["params"] == pytest.approx(
        {"m": 0.45029020181758894, "c": 2.5663640799449348}, rel=1e-13
    )


def test_a_fit_prints_its_report_and_writes_its_picture_and_page(shell, folder):
    done = shell(f'fit "{MODEL}" decay.csv --sigma dy --plot fit.png --output report.html')
    assert (done.status, done.err) == (0, "")
    assert "tau" in done.out
    assert (folder / "fit.png").read_bytes().startswith(b"\x89PNG")
    assert b"<math" in (folder / "report.html").read_bytes()
    assert sorted(os.listdir()) == ["decay.csv", "fit.png", "report.html"]


def test_derive_prints_latex(shell):
    done = shell('derive "x^2*sin(x*y)" --format latex')
    assert done == (0, symgd.derive("x^2*sin(x*y)").to_latex().rstrip("\n") + "\n", "")


@pytest.mark.parametrize(
    ("line", "x"),
    [
        ('maximize "-x^2 + 4x"', 2),
        ('maximize --start x=-1 "-(x - 3)^2"', 3),
        ('maximize -- "-x^2 + 4x"', 2),
        ('minimize -- "--x^2 - 2x"', 1),
        ('minimize "x^2" --subject-to "-x >= 1"', -1),
        ('minimize "f(x) = x^2" --bounds x=-5..-pi', -3.141592653589793),
    ],
)
def test_a_minus_sign_may_begin_a_formula_or_a_number(shell, line, x):
    verb, rest = line.split(" ", 1)
    done = shell(f"{verb} --format json {rest}")
    assert (done.status, done.err) == (0, "")
    assert json.loads(done.out)["params"] == pytest.approx({"x": x})


def test_a_file_name_may_begin_with_a_minus_sign(shell):
    shutil.copy("decay.csv", "-5C.csv")
    assert shell(f'fit "{MODEL}" --output=-5C.md -- -5C.csv')[::2] == (0, "")
    assert Path("-5C.md").exists()


def test_standard_input_gives_the_same_fit_as_the_file(answer, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(DECAY.read_text()))
    assert answer(f'fit "{MODEL}" -')["params"] == answer(f'fit "{MODEL}" decay.csv')["params"]


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ('minimize "x^4 - x" --start x=2', lambda: symgd.minimize("x^4 - x", {"x": 2})),
        ('maximize "x" --bounds x=..2', lambda: symgd.maximize("x", bounds={"x": (None, 2)})),
        ('minimize "x^2" --rate 0.1,0.4', lambda: symgd.minimize("x^2", rate=[0.1, 0.4])),
        (f'fit "{MODEL}" decay.csv --sigma dy', lambda: symgd.fit(MODEL, "decay.csv", sigma="dy")),
        (LINE, lambda: symgd.fit("y = m*x + c", {"x": [10, 20], "y": [6, 11]})),
        ('derive "x^2*y" --hessian', lambda: symgd.derive("x^2*y", hessian=True)),
    ],
)
def test_the_json_is_what_the_library_gives(answer, line, call):
    assert answer(line) == call().to_dict()


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ('minimize "x^3"', "unbounded"),
        ('minimize "x^2" --start x=1 --rate 1.1', "diverged"),
        ('minimize "x^2" --start x=1 --rate 1.1 --max-steps 1000', "diverged"),
        ('minimize "x^2" --start x=1 --rate 1e-12', "step-limit"),
        ('minimize "x^2 - y^2" --start x=1,y=0 --method gd', "saddle"),
        ('minimize "x" --subject-to "x^2 <= -1"', "infeasible"),
    ],
)
def test_a_run_that_finds_no_optimum_reports_it_and_exits_with_1(shell, line, verdict):
    done = shell(f"{line} --format json")
    assert (done.status, json.loads(done.out)["verdict"], done.err) == (1, verdict, "")


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('minimize "x^2 +"', "x^2 +"),
        ('minimize "(x - 1"', "bracket"),
        ('minimize "sine(x)"', "sin"),
        ('minimize "1/2x"', "1/(2"),
        ('minimize ""', "formula"),
        ("minimize", "FORMULA"),
        ("minimze x^2", "minimize"),
        ("minimize x^2 --strat x=1", "--start"),
        ("minimize x^2 --start q=1", "q"),
        ("minimize x^2+y^2 --start 5", "x=1,y=1"),
        ("minimize x^2+y^2 --bounds 0..,1..", "no name"),
        ("minimize @absent.txt", "absent.txt"),
        ("minimize x^2 --start x=five", "five"),
        ("minimize x^2 --start x=1,x=2", "twice"),
        ("minimize x^2 --bounds x=5..0", "bound"),
        ("minimize x^2 --bounds x=5", "range"),
        ("minimize x^2 --method adma", "adam"),
        ("minimize x^2 --method bfgs --rate 0.1", "rate"),
        ("minimize x^2 --rate -1", "rate"),
        ("minimize x^2 --tol nan", "tol"),
        ("minimize x^2 --max-steps 1.5", "steps"),
        ("minimize x^2 --sigma dy", "--sigma"),
        ("minimize x^2 --format pdf", "latex"),
        ("minimize x^2 --range x=0..1", "--plot"),
        ('fit "y = m*x"', "data"),
        (f'fit "{MODEL}" decoy.csv', "decay.csv"),
        (f'fit "{MODEL}" decay.csv --sigma dz', "dz"),
        (f'fit "{MODEL}" decay.csv --column t=1,2', "not both"),
        ('fit "y = m*x" --column x=1,2,3 --column y=1,2', "rows"),
        ('fit "y = m*x" --column x=1,two --column y=1,2', "two"),
        ("derive x^2 --wrt q", "q"),
    ],
)
def test_bad_input_gives_one_message_and_exits_with_2(shell, line, named):
    done = shell(line)
    assert (done.status, done.out) == (2, "")
    assert done.err.startswith("symgd: ")
    assert done.err.count("symgd: ") == 1
    assert named in done.err


@pytest.mark.parametrize(
    "flags",
    [
        "--output nowhere/report.html",
        "--output report.docx",
        "--output .",
        "--output decay.csv",
        "--output ./decay.csv",
        "--plot fit.html",
        "--output report.md --plot nowhere/fit.png",
        "--plot fit.png --plot-kind pie",
    ],
)
def test_a_bad_output_is_refused_before_the_work_starts(shell, monkeypatch, flags):
    monkeypatch.setattr(symgd.api, "fit", lambda *_, **__: pytest.fail("the work started"))
    done = shell(f'fit "{MODEL}" decay.csv {flags}')
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert os.listdir() == ["decay.csv"]
    assert Path("decay.csv").read_bytes() == DECAY.read_bytes()


def test_a_format_that_cannot_apply_is_refused_before_the_work_starts(shell, monkeypatch):
    monkeypatch.setattr(symgd.api, "minimize", lambda *_, **__: pytest.fail("the work started"))
    assert shell("minimize x^2 --format python")[:2] == (2, "")


@pytest.mark.parametrize("verb", ["minimize", "maximize", "fit", "derive"])
def test_the_help_of_each_verb_has_examples_that_run(shell, verb):
    lines = map(str.strip, shell(f"{verb} --help").out.splitlines())
    examples = [line.removeprefix("symgd ") for line in lines if line.startswith(f"symgd {verb} ")]
    assert {shell(example).status for example in examples} == {0}
    assert verb in shell("").out


def test_the_version_is_that_of_the_package(shell):
    assert shell("--version") == (0, f"symgd {version('symgd')}\n", "")


def test_a_process_reads_a_pipe_and_keeps_to_an_ascii_terminal():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = process('fit "y = θ*x^2" -', input=b"x,y\n1,7\n2,28\n", env=environment)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "x^2" in done.stdout.decode("ascii")


@pytest.mark.parametrize("format", ["json", "csv", "html"])
def test_formats_for_programs_are_utf_8_whatever_the_console(format):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = process(f'minimize "(θ - 1)^2" --format {format}', env=environment)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "θ" in done.stdout.decode("utf-8")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_one_message():
    with open("/dev/full", "w") as full:
        command = [*COMMAND, "derive", "x^2"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, timeout=PATIENCE)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert b"no space left" in done.stderr


def test_a_formula_and_its_constraints_may_come_from_files_that_are_never_overwritten(shell):
    Path("can.txt").write_text("\ufeffV = πr²h  # volume\r\nA = 2πr² + 2πrh\r\n", "utf-8")
    Path("rules.txt").write_text("V = 2π\nr, h >= 0.1\n", "utf-8")
    done = shell("minimise @can.txt --subject-to @rules.txt --format json")
    assert json.loads(done.out)["params"] == pytest.approx({"h": 2, "r": 1})
    assert "never overwritten" in shell("minimize @can.txt --output can.txt").err


def test_flags_take_their_everyday_forms(shell):
    done = shell("minimize x^2 --start -4 --lr 0.25 --iterations 2 --format json")
    assert json.loads(done.out)["params"] == {"x": -1}
    done = shell('minimize "(x + 1)^2 + (y + 1)^2" --bounds 0..,y=2.. --format json')
    assert json.loads(done.out)["params"] == {"x": 0, "y": 2}
    assert shell("derive x^2 --explain") == shell("derive x^2")


def test_a_process_refuses_bad_input_with_no_traceback():
    done = process('fit "y = m*x" absent.csv', text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "symgd: There is no file absent.csv.\n"


@posix
def test_a_reader_that_leaves_early_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "derive", "x^2"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=PATIENCE)
    os.close(writer)
    assert done.stderr == b""


@posix
def test_a_terminal_shows_progress_and_ctrl_c_ends_with_the_best_point():
    screen, terminal = os.openpty()
    with subprocess.Popen(
        [*COMMAND, *shlex.split(ENDLESS)],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        # A test run in the background would hand down its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        os.close(terminal)
        try:
            shown = b""
            while b"best" not in shown:
                assert select.select([screen], [], [], PATIENCE)[0]
                shown += os.read(screen, 4096)
            running.send_signal(signal.SIGINT)
            found = json.loads(running.communicate(timeout=PATIENCE)[0])
        finally:
            running.kill()
            os.close(screen)
    assert b"evaluations" in shown
    assert (running.returncode, found["verdict"]) == (1, "step-limit")
    assert 0 < found["params"]["x"] < 3
    assert found["cost"] == pytest.approx((found["params"]["x"] - 3) ** 2, rel=1e-14)


@pytest.mark.parametrize(("flag", "shown"), [("", False), ("--progress", True)])
def test_a_pipe_gets_a_progress_bar_only_on_request(shell, monkeypatch, flag, shown):
    monkeypatch.setattr(symgd.api, "minimize", spy := Mock(wraps=symgd.minimize))
    assert shell(f"minimize x^2 {flag}").status == 0
    assert spy.call_args.kwargs["progress"] is shown
