"""Data beside a cost: tables, arrays, matrices in files, and whole vectors."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import symgd
from symgd.cli import main

S = np.array([[4.0, 1.5, 0], [1.5, 3, 0.5], [0, 0.5, 2]])
R = np.array([1.0, 2, 4])
BEST = np.linalg.solve(S, R)
QUADRATIC = "sum(S[i, j]*w[i]*w[j], i = 1..n, j = 1..n)/2 - sum(r[i]*w[i], i = 1..n)"
NEAREST = "sum((w[i] - r[i])^2, i = 1..n)"
TABLE = "name,r,cap\nA,1,0.5\nB,2,9\nC,4,3\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("assets.csv").write_text(TABLE)


def saved(text, name="m.csv"):
    Path(name).write_text(text)
    return name


def matrix_of(source, shape=(3, 3), **options):
    formula = "sum(S[i, j]*x[i, j], i = 1..{}, j = 1..{})".format(*shape)
    derivation = symgd.derive(formula, {"S": source}, **options)
    assert "Only" not in " ".join(derivation.to_dict()["notes"])
    return derivation.jac(np.zeros(shape)).reshape(shape)


def _npz():
    np.savez("d.npz", S=S, r=R, n=3)
    return "d.npz"


def _sheet():
    frame = pd.DataFrame(S, [*"ABC"], [*"ABC"])
    frame.to_excel("m.xlsx", startrow=2, startcol=1)
    return ["assets.csv", {"S": "m.xlsx"}]


SOURCES = {
    "lists": lambda: {"S": S.tolist(), "r": R.tolist()},
    "sparse": lambda: {"S": scipy.sparse.csr_array(S), "r": R},
    "npz": _npz,
    "json": lambda: saved(json.dumps({"S": S.tolist(), "r": [1, 2, 4], "n": 3}), "d.json"),
    "numbered columns": lambda: saved("r;S1;S2;S3\n1;4;1,5;0\n2;1,5;3;0,5\n4;0;0,5;2\n"),
    "frame": lambda: pd.DataFrame(np.column_stack([S, R]), columns=["S1", "S2", "S3", "r"]),
    "labels in another order": lambda: {
        "r": pd.Series(R, [*"ABC"]),
        "S": pd.DataFrame(S, [*"ABC"], [*"ABC"]).loc[[*"CAB"], [*"BCA"]],
    },
    "a file in another order": lambda: [
        "assets.csv",
        {"S": saved(",C,A,B\nC,2,0,0.5\nA,0,4,1.5\nB,0.5,1.5,3\n")},
    ],
    "sheet": _sheet,
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_minimum(source):
    result = symgd.minimize(QUADRATIC, {"w": 0}, data=SOURCES[source]())
    assert result.params["w"] == pytest.approx(BEST)


@pytest.mark.parametrize(
    "text",
    [
        "4,1.5,0\n1.5,3,0.5\n0,0.5,2\n",
        "# covariance\n4 1.5 0\n1.5 3 0.5\n0 0.5 2\n",
        "A,B,C\n4,1.5,0\n1.5,3,0.5\n0,0.5,2\n",
        "A,4,1.5,0\nB,1.5,3,0.5\nC,0,0.5,2\n",
        "A\tB\tC\nA\t4\t1.5\t0\nB\t1.5\t3\t0.5\nC\t0\t0.5\t2\n",
        ",0,1,2\n0,4,1.5,0\n1,1.5,3,0.5\n2,0,0.5,2\n",
        "id,a,b,c\n1,4,1.5,0\n2,1.5,3,0.5\n3,0,0.5,2\n",
        "Costs\n\nfrom;X;Y;Z;Total\nA;4;1,5;0;5,5\nB;1,5;3;0,5;5\nC;0;0,5;2;2,5\nTotal;5,5;5;2,5;13\n",
        "[[4, 1.5, 0], [1.5, 3, 0.5], [0, 0.5, 2]]",
    ],
)
def test_a_matrix_is_read_with_or_without_labels(text):
    assert matrix_of(saved(text)) == pytest.approx(S)


def test_a_first_row_that_could_be_labels_is_refused():
    with pytest.raises(symgd.InputError, match="could label the columns"):
        matrix_of(saved("0,1,2\n4,1.5,0\n1.5,3,0.5\n0,0.5,2\n"))


def test_an_empty_diagonal_does_no_harm_until_it_is_used():
    data = {"d": saved(",3,4\n3,,5\n4,5,\n")}
    above = symgd.derive("x*sum(d[i, j], i = 1..3, j = i+1..3)", data)
    assert above.jac([0]) == pytest.approx([12])
    with pytest.raises(symgd.InputError, match=r"line 2.*d\[2, 2\] has no value"):
        symgd.derive("x*sum(d[2, j], j = 1..3)", data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("name,r\nA,1\nB,\nC,4\n", r"line 3, column r: r\[2\] has no value"),
        ("name,r\nA,NA\nB,2\nC,4\n", r"line 2, column r: r\[1\] has no value"),
        ("name,r\nA,1\nB,2\nC,\n", r"line 4, column r: r\[3\] has no value"),
        ("r\n1\n\n4\n", "line 3 is empty"),
        ("r,s\n1,1\n,\n4,1\n", "line 3 is empty"),
        ({"r": [1, None, 4]}, r"row 2, column r: r\[2\] has no value"),
    ],
)
def test_a_missing_cell_never_shifts_the_rows(data, message):
    with pytest.raises(symgd.InputError, match=message):
        symgd.minimize(NEAREST, data=saved(data) if isinstance(data, str) else data)


def test_the_notes_say_how_each_array_was_read():
    data = {"r": [5, 6, np.nan, 8], "c": 2, "spare": [1]}
    result = symgd.minimize("(x - c*r[0] - r[3])^2", data=data)
    assert result.params["x"] == pytest.approx(18)
    assert list(result.notes) == [
        "r is read from the given data: 4 values, r[0] to r[3]. Only 2 of them are used.",
        "The formula does not use spare of the data.",
    ]
    assert "n is 3, the number of rows" in symgd.minimize(NEAREST, data="assets.csv").notes[0]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("(w - r)^2", {}, r"r has 3 values .* no index. Write r\[i\]"),
        (NEAREST, {"start": {"r": 1}}, "r is in assets.csv, so it is no variable"),
        (NEAREST, {"fixed": {"r": [1, 2, 3]}}, "r is in assets.csv"),
        (f"{NEAREST} + CAP[1]", {}, "another letter case, cap"),
        (NEAREST, {"fixed": {"n": 4}}, "r has 3 values.* 4"),
        (NEAREST, {"bounds": {"w": (0, "cpa")}}, "Did you mean cap"),
        (NEAREST, {"sheet": "A"}, "sheet does not apply"),
        (NEAREST, {"data": {"r": R}, "decimal": ","}, "decimal does not apply"),
        (NEAREST, {"data": None, "names": ["r"]}, "names does not apply"),
        (NEAREST, {"data": {"q": R}}, "No name in the formula is in the data"),
        (NEAREST, {"data": {"r": 2.0}}, "one number"),
        (NEAREST, {"data": ["assets.csv", {"r": R}]}, "in both"),
        (QUADRATIC, {"data": {"r": R, "S": np.eye(4)}}, "r has 3.*Give n with fixed"),
        (QUADRATIC, {"data": ["assets.csv", {"S": np.eye(4)}]}, "3 rows .* S has 4 × 4"),
        (QUADRATIC, {"data": {"r": R, "S": [[1, 2], [3]]}}, "rows of equal length"),
        ("dot(r, w) + sum(w[i]^2, i = 1..2)", {}, "r has 3 and w has 2|w has 2 and r has 3"),
        ("sum(w)^2", {"data": None}, "needs the length of w"),
        ("dot(S, w)", {"data": {"S": S}}, "is a vector, where one number"),
    ],
)
def test_data_that_do_not_suit_the_formula_are_refused(formula, options, message):
    with pytest.raises(symgd.InputError, match=message):
        symgd.minimize(formula, **{"data": "assets.csv"} | options)


def test_latex_finds_its_entries_and_greek_letters_in_the_data():
    data = {"μ": [1, 2], "b": [3, 4], "c": [[1, 2], [3, 4]]}
    formula = r"\sum_{i=1}^n (x_i - \mu_i - b_2 - c_{21})^2"
    assert symgd.minimize(formula, data=data).params["x"] == pytest.approx([8, 9])


def test_a_result_keeps_its_own_copy_of_the_data():
    data = {"S": S.copy(), "r": R.copy()}
    derivation = symgd.derive(QUADRATIC, data)
    data["S"][:], data["r"][:] = 0, 0
    assert derivation.jac(BEST) == pytest.approx(np.zeros(3), abs=1e-12)
    assert derivation.hess(BEST) == pytest.approx(S)


def test_an_array_of_three_indices_keeps_its_order():
    cube = np.arange(24.0).reshape(2, 3, 4)
    formula = "sum(c[i, j, k]*x[i, j, k], i = 1..2, j = 1..3, k = 1..4)"
    assert symgd.derive(formula, {"c": cube}).jac(cube) == pytest.approx(cube.ravel())


def test_an_equation_beside_data_is_a_model_only_if_its_left_side_is_in_them():
    assert symgd.derive(f"risk = {NEAREST}", "assets.csv").fun([0, 0, 0]) == pytest.approx(21)
    assert symgd.derive("cap = a*r", "assets.csv").fun([0]) == pytest.approx(90.25 / 3)
    assert symgd.derive("dot(r, w)").to_dict()["formula"] == "sum(r[j]*w[j], j = 1..m)"


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("dot(w, dot(S, w))", BEST @ S @ BEST),
        ("dot(dot(r, S), w) + sum(w)", R @ S @ BEST + BEST.sum()),
        ("norm(dot(S, w) - 2*r) + sum(S)", np.linalg.norm(R) + S.sum()),
        ("u = w - r; dot(u, u) + norm(u)^2 + sum(w)", 2 * (BEST - R) @ (BEST - R) + BEST.sum()),
        ("g(v) = sum(v^2); g(w)*g(r) + dot(w, r)", BEST @ BEST * 21 + BEST @ R),
        ("sum(w[i]^2, i = 0..2) + dot(r, w)", BEST @ BEST + BEST @ R),
        ("‖w‖ + dot(r, w) + norm(w[1])", np.linalg.norm(BEST) + BEST @ R + abs(BEST[0])),
    ],
)
def test_whole_vectors_are_short_for_sums(formula, value):
    assert symgd.derive(formula, {"S": S, "r": R}).fun(BEST) == pytest.approx(value)


def test_a_name_beside_a_whole_vector_is_one_number_and_the_notes_say_so():
    result = symgd.minimize("sum((x - r)^2)", data={"r": R})
    assert result.params["x"] == pytest.approx(R.mean())
    assert "x is read as one number" in result.notes[0]


def test_a_wide_model_reads_back_and_takes_constraints_on_its_whole_vector():
    x = np.random.default_rng(0).normal(size=(20, 3))
    data = {"x": x, "y": x @ [0.2, 0.3, 0.5]}
    first = symgd.fit("y = dot(w, x)", data, subject_to=["sum(w) = 1", "w[1] >= 0"])
    again = symgd.fit(first.to_dict()["formula"], data)
    assert first.params["w"] == pytest.approx([0.2, 0.3, 0.5]) == again.params["w"]
    with pytest.raises(symgd.InputError, match="3 columns"):
        symgd.fit("y = sum(w[j]*x[j], j = 1..2)", data)
    with pytest.raises(symgd.InputError, match="takes entries of w"):
        symgd.fit("y = dot(w, x)", data, derived="norm(w)")


def shell(capsys, *words):
    with pytest.raises(SystemExit) as exit:
        main(words)
    return exit.value.code, *capsys.readouterr()


def test_the_shell_takes_a_table_a_matrix_and_a_column_as_a_bound(capsys):
    files = ["assets.csv", f"S={saved('1,0,0\n0,1,0\n0,0,1\n')}"]
    flags = ["--bounds", "w=0..cap", "--start", "w=r", "--format", "json"]
    status, out, _ = shell(capsys, "minimize", QUADRATIC, *files, *flags)
    assert status == 0 and json.loads(out)["params"]["w"] == pytest.approx([0.5, 2, 3])
    for name in ("assets.csv", "m.csv"):
        assert shell(capsys, "minimize", QUADRATIC, *files, "--output", name)[0] == 2
    with pytest.raises(symgd.InputError):
        symgd.minimize(NEAREST, data="assets.csv").save("assets.csv")
    assert Path("assets.csv").read_text() == TABLE


def test_sigma_is_still_one_number_for_each_row():
    with pytest.raises(symgd.InputError, match="sigma has the shape"):
        symgd.fit("y = a*x", {"x": R, "y": R}, sigma=np.ones((3, 3)))
