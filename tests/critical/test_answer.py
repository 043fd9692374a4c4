"""The worked answer in each format, its picture, and its use by `minimize`."""

import csv
import io
import json

import pytest
from matplotlib.figure import Figure

import symgd
from symgd.cli import main

FOUR = "x^3 - 3x + y^3 - 3y"


def words(text: str) -> str:
    return " ".join(text.split())


def test_the_answer_has_the_equations_the_solutions_and_the_test():
    text = words(str(symgd.critical(FOUR)))
    assert "∂f/∂x = 3 x² - 3 = 3 (x - 1) (x + 1) = 0" in text
    assert "There are exactly 4 critical points." in text
    assert "(-1, 1) 0 -6 -36 saddle" in text
    assert "(1, 1) -4 6 36 minimum" in text


def test_under_a_constraint_the_test_is_the_bordered_hessian():
    # det [[0, 4, 4], [4, -1, 1], [4, 1, -1]] = 64
    text = words(str(symgd.critical("x*y", subject_to="x^2 + y^2 = 8")))
    assert "bordered Hessian" in text
    assert "(2, 2) 1/2 4 64 maximum" in text
    assert "The absolute minimum is f = -4, at (-2, 2) and (2, -2)." in text


def test_a_degenerate_point_says_what_decided_it():
    assert "Taylor series, up to degree 4" in words(str(symgd.critical("x^4 + y^4")))


def test_the_best_and_the_worst_of_the_boundary_are_marked():
    text = words(str(symgd.critical("x^3 - 3x", bounds=(-3, 0))))
    assert "-3 -18 lowest 0 0 highest" in text


def test_json_and_csv_hold_the_points():
    result = symgd.critical("x^3 - 6x")
    fields = json.loads(result.render("json"))
    assert fields["complete"] is True
    assert [(p["exact"], p["kind"]) for p in fields["points"]] == [
        ({"x": "-sqrt(2)"}, "maximum"),
        ({"x": "sqrt(2)"}, "minimum"),
    ]
    rows = list(csv.DictReader(io.StringIO(result.render("csv"))))
    assert [float(row["x"]) for row in rows] == pytest.approx([-(2**0.5), 2**0.5])


@pytest.mark.parametrize("format", ["latex", "markdown", "html"])
def test_each_format_writes_an_answer_with_constants(format):
    result = symgd.critical("K*D/q + h*q/2", wrt="q", bounds=(0, None))
    assert "minimum" in result.render(format, explain=True)


def test_the_picture_marks_every_point_by_its_kind():
    ax = symgd.critical(FOUR).plot(Figure().add_subplot())
    marked = {line.get_label().strip(): line.get_xydata().tolist() for line in ax.lines}
    assert marked == {"minimum": [[1, 1]], "maximum": [[-1, -1]], "saddle": [[-1, 1], [1, -1]]}


def test_a_picture_needs_values_for_the_constants():
    with pytest.raises(symgd.InputError, match="needs a value for a"):
        symgd.critical("a*x^2", wrt="x").plot()


def test_the_command_takes_bounds_in_pi(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["critical", "-cos(x)", "--bounds", "0..2pi"])
    assert stop.value.code == 0
    assert "exactly 3 critical points" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("verb", "formula", "place", "bounds"),
    [
        (symgd.minimize, FOUR, {"x": 1, "y": 1}, {"x": (0, None), "y": (0, None)}),
        (symgd.maximize, "x^3 - x^2", {"x": 0}, {"x": (None, 0.5)}),
    ],
)
def test_an_unbounded_run_lists_its_local_optimum_and_what_selects_it(verb, formula, place, bounds):
    result = verb(
        formula, dict.fromkeys(place, 5 if verb is symgd.maximize else -5), search="local"
    )
    (optimum,) = result.local_optima
    assert (result.verdict, optimum.exact, optimum.bounds) == ("unbounded", place, bounds)
    assert verb(formula, bounds=bounds).params == pytest.approx(place)
    assert "There is a local m" in str(result)
    assert f"{result.params['x']:.3e}"[:5] not in str(result)
