"""Every example in the manual runs. A `text` block straight after one is what it prints."""

import doctest
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import symgd.api
from symgd.flags import FLAGS
from symgd.symbolic.functions import SPELLINGS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8")
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_page_runs_and_prints_what_it_shows(page, folder, capsys):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "manual"}
    for language, code, shown in BLOCK.findall(text):
        if language == "sh":
            done = subprocess.run(["bash", "-ec", code], capture_output=True, encoding="utf-8")
            assert (done.returncode, done.stderr) == (0, ""), code
            printed = done.stdout
        else:
            exec(code, names)
            printed = capsys.readouterr().out
        assert not shown or printed.strip() == shown.strip()
    for link in re.findall(r"\]\(([\w./-]+)[#)]", text):
        assert (page.parent / link).exists()


def test_the_manual_names_every_flag_and_function():
    reference, language = (
        (ROOT / "docs" / name).read_text(encoding="utf-8")
        for name in ("reference.md", "formulas.md")
    )
    assert [flag for flag in FLAGS if f"`--{flag}" not in reference] == []
    assert [
        name for name in set(SPELLINGS.values()) if not re.search(rf"\b{name}\b", language)
    ] == []


def test_the_docstrings_hold():
    failed, tried = doctest.testmod(symgd.api)
    assert (failed, tried) == (0, 4)


def test_the_worked_examples_give_the_published_figures(capsys):
    line, bowl = (runpy.run_path(str(ROOT / "examples" / name)) for name in ("line.py", "bowl.py"))
    assert line["descent"].params["m"] == pytest.approx(0.45029020181758894, rel=1e-13)
    assert line["exact"].params == {"m": 0.5, "c": 1}
    assert [run.steps for run in bowl["runs"].values()] == [39, 6]
    assert "m := 8 - 0.0001 × 3810 = 7.619" in capsys.readouterr().out


def test_the_simulated_decay_is_recovered_within_its_errors():
    result = runpy.run_path(str(ROOT / "examples" / "decay.py"))["result"]
    for name, truth in {"a": 5, "tau": 2.5, "b": 0.8}.items():
        assert abs(result.params[name] - truth) < 3 * result.stderr[name]


def test_the_design_examples_meet_their_constraints():
    mix, cart = (
        runpy.run_path(str(ROOT / "examples" / name))["result"]
        for name in ("portfolio.py", "trajectory.py")
    )
    assert mix.success and mix.params["w"].sum() == pytest.approx(1)
    assert cart.cost == pytest.approx(15)  # 25 m in 5 s at each end, and 50 m at 10 m/s


def test_the_notebook_runs(folder, monkeypatch):
    monkeypatch.chdir(folder / "examples")
    cells, names = json.loads(Path("tour.ipynb").read_text())["cells"], {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert "<math" in names["fit"]._repr_html_()
