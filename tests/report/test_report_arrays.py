"""Results, reports and pictures of problems with arrays and families of constraints."""

import csv
import io
import json
import pickle
import subprocess

import numpy as np
import pytest
from matplotlib.figure import Figure

import symgd
from symgd.compile.layout import Layout
from symgd.report.plots import picture_bytes

TARGET = np.arange(40.0).reshape(5, 8)


def flat(result, **choices):
    return " ".join(result.to_text(**choices).split())


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.render("csv"))))


@pytest.fixture(scope="module")
def capped():
    """Rows 0..4 of x go as near to TARGET as 2 <= x and x^2 <= 900 let them."""
    return symgd.minimize(
        "sum(sum((x[i, j] - t[i, j])^2, j = 1..8), i = 0..4)",
        {"x": 3},
        data={"t": TARGET},
        bounds={"x": (2, None)},
        subject_to=["x[i, j]^2 <= 900 for i = 2..4, j = 1..8", "x[1, 1] + x[1, 2] = 19"],
    )


def cap_multipliers():
    """At x = sqrt(c), the cost (x - t)^2 changes with c by (x - t)/x."""
    return np.minimum(30 - TARGET[2:], 0) / 30


def test_a_rectangular_family_has_its_own_shape(capped):
    assert capped.params["x"].shape == (5, 8)
    assert capped.multipliers[0] == pytest.approx(cap_multipliers(), abs=1e-7)
    assert capped.active[0][2].all()
    assert not capped.active[0][0].any()
    assert (capped.indices[0]["i"][2, 5], capped.indices[0]["j"][2, 5]) == (4, 6)
    assert (capped.multipliers[1], capped.active[1]) == (pytest.approx(2), True)
    assert capped.indices[1] == {}


def test_a_triangular_family_is_flat_and_has_its_indices():
    result = symgd.minimize(
        "sum(x[i]^2, i = 1..3)", {"x": 0}, subject_to="x[j] - x[i] >= 1 for i = 1..2, j = i+1..3"
    )
    assert {k: v.tolist() for k, v in result.indices[0].items()} == {"i": [1, 1, 2], "j": [2, 3, 3]}
    assert result.active[0].tolist() == [True, False, True]
    assert result.multipliers[0] == pytest.approx([2, 0, 2])
    assert result.gaps[0] == pytest.approx([0, 1, 0])


def test_the_report_summarises_arrays_and_families(capped):
    text = flat(capped)
    assert "Variable x (5 × 8 values, from x₀,₁)" in text
    assert "5 × 8 values, t[0, 1] to t[4, 8]" in text
    assert "∂f/∂xₖ,ₗ = 2 (xₖ,ₗ - tₖ,ₗ) for 0 ≤ k ≤ 4, 1 ≤ l ≤ 8" in text
    assert "- 2 λ₁,ₖ,ₗ xₖ,ₗ if k ≥ 2" in text
    assert "x 5 × 8 2 x₀,₁ 18.5 30" in text
    assert "-0.3 (i, j) = (4, 8)" in text
    assert " of 24" in text
    assert " of 40 4 x₀,₁" in text  # the slope 2 (2 - 0) that the bound holds


def test_csv_holds_every_entry(capped):
    rows = rows_of(capped)
    assert [row["kind"] for row in rows] == ["variable"] * 40 + ["constraint"] * 25 + ["cost"]
    for row in rows[:40]:
        assert (
            float(row["value"]) == capped.params["x"][int(row["index_1"]), int(row["index_2"]) - 1]
        )
    assert (rows[0]["lower"], rows[0]["upper"], rows[0]["active"]) == ("2.0", "", "True")
    assert float(rows[0]["multiplier"]) == pytest.approx(4)
    last = rows[63]
    assert (last["name"], last["index_1"], last["index_2"]) == ("(1) x[i, j]^2 <= 900", "4", "8")
    assert float(last["multiplier"]) == pytest.approx(-0.3)
    assert float(rows[40]["value"]) == pytest.approx(16**2 - 900)
    assert capped.render("csv", trace=True).startswith('step,"x[0, 1]",')


def test_json_and_pickles_keep_the_arrays(capped):
    fields = json.loads(pickle.loads(pickle.dumps(capped)).render("json"))
    assert fields["params"] == {"x": capped.params["x"].tolist()}
    assert fields["multipliers"][0] == pytest.approx(cap_multipliers(), abs=1e-7)
    assert fields["indices"][0]["i"] == [[2] * 8, [3] * 8, [4] * 8]
    assert repr(capped).startswith("<Result optimum: x=[5 × 8 values]; cost=")


def test_the_typeset_report_compiles(capped, tool, tmp_path):
    capped.save(tmp_path / "report.tex", explain=True)
    command = [tool("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "report.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0
    assert "Overfull" not in done.stdout
    assert capped.to_text(ascii=True, explain=True, trace=True).isascii()


def test_the_member_that_is_missed_is_named():
    result = symgd.minimize(
        "sum(x[i]^2, i = 1..30)",
        {"x": 0},
        bounds={"x": (-1, 1)},
        subject_to="x[i] + x[i+1] >= 3 - (i - 17)^2*9 for i = 1..29",
    )
    assert result.verdict == "infeasible"
    assert "misses x[i] + x[i + 1] >= 3 - (i - 17)^2*9 at i = 17 by 1." in result.message
    assert "1 i = 17" in flat(result)


def test_a_large_result_stays_small_and_names_only_what_it_shows(monkeypatch):
    n = 20_000
    formula, data = "sum((x[i] - r[i])^2, i = 1..n)", {"r": np.arange(1, n + 1)}
    result = symgd.minimize(formula, {"x": 1}, data=data, bounds={"x": (0, 100.5)})
    with monkeypatch.context() as patch:
        patch.setattr(Layout, "labels", None)
        assert "with 19,900 entries of x on a bound" in result.message
        assert len(str(result)) < 2000
        assert "x ≤ 100.5 19,900 of 20,000 -39799 x₂₀₀₀₀" in flat(result)
        assert len(rows_of(result)) == n + 1
    assert len(result.to_dict()["history"]) <= 5


def test_a_fit_under_a_family_has_errors_in_its_table():
    x = np.linspace(0, 1, 12)
    fit = symgd.fit("y = m*x + c", {"x": x, "y": 2 * x}, subject_to="m*i/4 + c <= 1 for i = 0..4")
    assert fit.active[0].tolist() == [False] * 4 + [True]
    rows = rows_of(fit)
    assert [float(row["stderr"]) for row in rows[:2]] == [fit.stderr[r["name"]] for r in rows[:2]]
    ax = fit.plot(Figure().gca(), kind="descent")
    assert "infeasible" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_matrix_is_drawn_as_an_image(capped):
    (image,) = capped.plot(Figure().gca()).images
    assert (image.get_array() == capped.params["x"]).all()
    assert list(image.get_extent()) == [0.5, 8.5, 4.5, -0.5]


def test_a_vector_is_drawn_against_its_index_with_the_bound_that_holds_it():
    result = symgd.minimize("sum((x[i] - i)^2, i = 0..30)", {"x": 1}, bounds={"x": (-50, 20)})
    values, bound = result.plot(Figure().gca()).lines
    assert values.get_xydata().tolist() == [[i, pytest.approx(min(i, 20))] for i in range(31)]
    assert set(bound.get_ydata()) == {20}


def test_a_narrow_matrix_is_drawn_as_lines_and_can_be_played():
    result = symgd.minimize("sum(sum((y[i, k] - i*k)^2, k = 1..2), i = 1..20)", {"y": 0})
    ax = result.plot(Figure().gca())
    assert [line.get_label().strip() for line in ax.lines] == ["y[·, 1]", "y[·, 2]"]
    assert ax.lines[1].get_ydata() == pytest.approx(2 * np.arange(1, 21))
    assert picture_bytes(result, ".gif", kind="solution").startswith(b"GIF")


def test_entries_that_stand_in_no_formula_are_counted_apart():
    result = symgd.minimize(
        "sum((x[i, j] - (j - i - 2))^2, i = 1..6, j = i+1..7)", bounds={"x": (0, None)}
    )
    assert "x 6 × 6 0 x₁,₂ 0.952381 4 x₁,₇ 15" in flat(result)  # the mean is 20/21
    assert " of 21 " in flat(result)
    (image,) = result.plot(Figure().gca()).images
    assert (image.get_array().mask == np.tri(6, k=-1)).all()


def test_a_family_may_have_no_members():
    result = symgd.minimize(
        "sum(x[i]^2, i = 1..n)", fixed={"n": 1}, subject_to="x[i] <= x[i+1] for i = 1..n-1"
    )
    assert result.multipliers[0].shape == result.indices[0]["i"].shape == (0,)
    assert "0 of 0" in flat(result)


@pytest.mark.parametrize(("demands", "is_redundant"), [(3, True), (2, False)])
def test_a_member_that_follows_from_the_others_is_noted(demands, is_redundant):
    # The rows' totals fix the grand total, and so any two columns' totals fix the third.
    rows = "sum(x[i, j], j = 1..3) = 3 for i = 1..2"
    columns = f"sum(x[i, j], i = 1..2) = 2 for j = 1..{demands}"
    result = symgd.minimize("sum(x[i, j]^2, i = 1..2, j = 1..3)", subject_to=[rows, columns])
    assert ("follow from the others" in flat(result)) == is_redundant


def test_a_slack_constraint_has_no_trace_of_a_multiplier():
    result = symgd.minimize("(x - 1)^2 + (y - 1)^2", subject_to=["x + y <= 1", "x - y <= 1"])
    result.outcome.solution.multipliers[0, 1] = 1e-12
    assert result.multipliers == [pytest.approx(-1), 0]


def test_the_shape_of_an_array_is_stated_once():
    text = symgd.minimize("(x - sum(r))^2", data={"r": np.ones(7)}).to_text()
    assert text.count("7 values") == 1


def test_one_long_vector_keeps_a_row_for_each_step_in_csv():
    result = symgd.minimize("sum((x[i] - 1)^2, i = 1..8200)", {"x": 0})
    assert result.render("csv").startswith("step,x[1],x[2],")
