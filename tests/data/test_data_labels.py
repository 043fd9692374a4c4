"""Arrays are paired by their labels, or refused where that is not safe."""

import pandas as pd
import pytest

import symgd

GAINS = pd.Series([1, 2, 3], ["bonds", "gold", "land"])


def weighted(path, text):
    path.write_text(text)
    formula = "x + sum(r[i]*S[i, 1], i = 1..3)"
    return symgd.derive(formula, {"r": GAINS, "S": path}).fun([0])


@pytest.mark.parametrize(
    "text", ["Land,100,0\nGold,10,0\nBONDS,1,0\n", "bonds,1,0\n   \ngold,10,0\nland,100,0\n"]
)
def test_letter_case_and_blank_lines_do_not_shift_a_matrix(tmp_path, text):
    assert weighted(tmp_path / "S.csv", text) == 321


def test_a_misspelt_label_does_not_leave_the_others_paired_by_place(tmp_path):
    with pytest.raises(symgd.InputError, match=r"rows of S have most of the labels of r .* gld"):
        weighted(tmp_path / "S.csv", "land,100,0\ngld,10,0\nbonds,1,0\n")


def test_a_bound_has_to_be_in_the_order_of_the_data():
    result = symgd.maximize("dot(r, x)", data={"r": GAINS}, bounds={"x": (0, GAINS)})
    assert result.cost == pytest.approx(14)
    with pytest.raises(symgd.InputError, match="bounds has the labels of r in another order"):
        symgd.maximize("dot(r, x)", data={"r": GAINS}, bounds={"x": (0, GAINS[::-1])})


@pytest.mark.parametrize("corner", ["", "about 4"])
def test_a_symmetric_matrix_with_a_bad_corner_does_not_lose_its_first_row(tmp_path, corner):
    with pytest.raises(symgd.InputError, match="could label the columns"):
        weighted(tmp_path / "S.csv", f"{corner},1.5,0\n1.5,3,0.5\n0,0.5,2\n")


def test_a_matrix_that_is_given_as_a_table_is_told_how_to_name_it(tmp_path):
    (path := tmp_path / "S.csv").write_text(",a,b\na,1,0\nb,0,1\n")
    with pytest.raises(symgd.InputError, match="S=FILE"):
        symgd.minimize("dot(w, dot(S, w))", data=path)
