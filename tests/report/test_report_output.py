import csv
import io
import json
import os
import subprocess
import sys

import pytest

import symgd
from symgd.report.output import check_output


@pytest.mark.parametrize(
    ("name", "opening"),
    [
        ("a.txt", b"Fit"),
        ("a.json", b"{"),
        ("a.TEX", b"\\documentclass"),
        ("a.md", b"### Fit"),
        ("a.html", b"<!DOCTYPE html>"),
        ("a.csv", b"parameter,value,stderr"),
        ("a.png", b"\x89PNG"),
    ],
)
def test_the_suffix_chooses_the_format(line, tmp_path, name, opening):
    line.save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(opening)
    assert os.listdir(tmp_path) == [name]


def test_json_is_strict_and_holds_the_fields_of_the_result(results):
    for result in results.values():
        assert json.loads(result.render("json"), parse_constant=pytest.fail) == result.to_dict()


def test_json_loads_no_other_renderer():
    code = "import sys, symgd; symgd.minimize('x^2', {'x': 1}).render('json'); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "symgd.report.formats.json" in loaded
    assert not loaded & {"rich", "matplotlib", "latex2mathml", "symgd.report.sections"}


@pytest.mark.parametrize(
    ("kind", "format", "cause"),
    [
        ("search", "python", "does not apply"),
        ("line", "c", "does not apply"),
        ("line", "latx", "latex"),
    ],
)
def test_a_format_that_cannot_apply_is_refused(results, kind, format, cause):
    with pytest.raises(symgd.InputError, match=cause):
        results[kind].render(format)


@pytest.mark.parametrize(
    ("name", "picture", "cause"),
    [
        ("a.docx", None, "End its name"),
        ("a.py", None, "End its name"),
        ("a.txt", True, "End its name"),
        ("a.png", False, "End its name"),
        ("missing/a.txt", None, "does not exist"),
        (".", None, "is a folder"),
        ("a" * 300 + ".txt", None, "too long"),
    ],
)
def test_a_bad_path_is_refused(tmp_path, name, picture, cause):
    with pytest.raises(symgd.InputError, match=cause):
        check_output(tmp_path / name, "fit", picture=picture)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_the_input_is_never_overwritten_even_through_a_link(tmp_path, link):
    source = tmp_path / "data.csv"
    source.write_text("x,y\n1,2\n2,4\n3,7\n")
    link(source, tmp_path / "other.csv")
    fit = symgd.fit("y = m*x", source)
    for path in (source, tmp_path / "other.csv"):
        with pytest.raises(symgd.InputError, match="is the input"):
            fit.save(path)
    assert source.read_text().startswith("x,y")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(line, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.txt").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(symgd.InputError, match="no space"):
        line.save(tmp_path / "a.txt")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_text_in_a_csv_cannot_become_a_formula_and_numbers_keep_every_digit():
    labels = ["=1+1", "@SUM(A1)", "+A1", "-A1", "a,b"]
    data = {"=g": labels * 2, "y": [-1 / 3] * 10}
    text = symgd.fit("y = `-c`", data, by="=g").render("csv")
    header, *rows = csv.reader(io.StringIO(text))
    assert header[:2] == ["'=g", "'-c"]
    assert [row[0] for row in rows] == ["'=1+1", "'@SUM(A1)", "'+A1", "'-A1", "a,b"]
    assert [float(row[1]) for row in rows] == pytest.approx([-1 / 3] * 5, rel=1e-15)
