"""Where a table ends: summaries, remarks and settings are left out, and data never is."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from symgd.data import Wanted
from symgd.errors import InputError

X, Y = [1, 2, 3, 4, 5, 6], [2.5, 4.5, 6.5, 8.5, 10.5, 12.5]
NAMES = ["Anna", "Bob", "Carl", "Dan", "Eve", "Fay"]


def table(*columns, header="x,y"):
    rows = zip(*columns, strict=True)
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


BARE = table(X, Y)
SERIES = table([f"s{x}" for x in X], X, Y, header="id,x,y")
NAMED = table(NAMES, X, Y, header="id,x,y")
NUMBERED = table(range(6), X, Y, header=",x,y")

ENDINGS = {
    "total": SERIES + "Total,21,45\n",
    "stale total": NAMED + "Grand Total:,20,41\n",
    "partial total": SERIES + "Total,,45\n",
    "unknown word": SERIES + "Keskiarvo,3.5,7.5\n",
    "foreign word among names": NAMED + "Mittelwert,3.5,7.5\n",
    "unknown words among names": NAMED + "Keskiarvo,3.5,7.5\nHajonta,1.87,3.74\n",
    "unknown total among names": NAMED + "Yhteensä,21,45\n",
    "no label": SERIES + ",21,45\n",
    "word among numbers": NUMBERED + "x̄,3.5,7.5\n",
    "deviation alone": NAMED + "SD,1.9,3.7\n",
    "deviation of the population": SERIES + "σ,1.708,3.416\n",
    "extremes first": SERIES + "pienin,1,2.5\nsuurin,6,12.5\nkeskiarvo,3.5,7.5\n",
    "count": NAMED + "n,6,6\n",
    "line of best fit": SERIES + "slope,1.98,0.04\nintercept,0.56,0.15\n",
    "extremes": NAMED + "Min,1,2.5\nMax,6,12.5\n",
    "unknown rows after a mean": NAMED + "Mean,3.5,7.5\n95% CI,1.96,3.93\nslope,2,0.5\n",
    "unknown row before a mean": SERIES + "95% CI,1.96,3.93\nMean,3.5,7.5\n",
    "word in the margin": table([""] * 6, X, Y, header=",x,y") + "Keskiarvo,3.5,7.5\n",
    "heading above": SERIES + "\nStatistics\nMean,3.5,7.5\nSD,1.87,3.74\n",
    "header above": SERIES + "\n,x,y\nMean,3.5,7.5\nSD,1.87,3.74\n",
    "bare total": BARE + "21,45\n",
    "bare mean and deviation": BARE + "3.5,7.5\n1.87,3.74\n",
    "bare mean set apart": BARE + "\n3.5,7.5\n",
    "label on the right": BARE + "3.5,7.5,mean\n",
    "label in a used column": BARE + "Mean,7.5\nSD,3.74\n",
    "plus or minus": SERIES + "Mean ± SD,3.5 ± 1.9,7.5 ± 3.7\n",
    "total and remark": SERIES + "Total,21,45\n\nSource: lab book, p. 7\n",
    "remark": BARE + 'Measured "by hand, on 3 May\n',
    "open quote": BARE + '"Measured by hand\nPage 1 of 1\n',
    "row count": BARE + "(6 rows)\n",
    "date of export": BARE + "\n2024-01-31 10:00\n",
    "marker": BARE.replace(",", "\t") + ">>>>>End Spectral Data<<<<<\n",
    "settings": BARE + "\n[Method]\nScan rate,600\nBand width,2.0 nm\nRange,200,800\n600\n",
    "aligned settings": BARE.replace(",", "  ") + "Scan Rate (nm/min) 600\nEND\n",
    "settings under labels": SERIES + "\nOperator,Bob\nBand width,2.0 nm\nGain,5\n",
    "results under labels": SERIES + "\nFit results\nslope,2,0.1\nintercept,0.5,0.2\n",
    "count of a query": BARE.replace(",", " ") + "\n6 rows selected.\n",
    "another table": BARE + "\nResults\nslope,intercept\n2,0.5\n",
    "describe": (frame := pd.DataFrame({"x": X, "y": Y})).to_csv()
    + frame.describe().to_csv(header=False),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_stands_below_the_data_is_left_out_and_counted(read_file, ending):
    content = ENDINGS[ending]
    data = read_file(content)
    assert (data.arrays["x"].tolist(), data.arrays["y"].tolist()) == (X, Y)
    counts = [int(note.split()[0]) for note in data.notes if "left out" in note]
    assert sum(counts) == len(list(filter(None, content.splitlines()))) - 7


@pytest.mark.parametrize("labels", [("Mean", "SD", "SEM"), ("śr.", "odch.", "błąd"), ("", "", "")])
def test_summaries_may_come_in_any_order(read_file, labels):
    rows = zip(labels, ["3.5,7.5", "1.87,3.74", "0.76,1.53"], strict=True)
    for order in permutations(f"{label},{values}\n" for label, values in rows):
        data = read_file(SERIES + "".join(order))
        assert data.rows == 6
        assert data.notes[0].startswith("3 rows are left out as a summary of the others (the first")


def test_a_total_allows_for_the_rounding_of_the_rows(read_file):
    values = np.random.default_rng(1).uniform(1, 9, (30, 2))
    labels = [*(f"p{row}" for row in range(30)), "Razem"]
    shown = np.vstack([values, values.sum(axis=0)]).round(1)
    assert shown[:-1].sum(axis=0).round(1).tolist() != shown[-1].tolist()
    assert read_file(table(labels, *shown.T, header="id,x,y")).rows == 30


def test_subtotals_are_left_out(read_file):
    groups = "a,1,2\na,2,5\na,3,8\nMean,2,5\nb,4,9\nb,6,13\nMean,5,11\nTotal,16,37\n"
    assert read_file("g,x,y\n" + groups).arrays["x"].tolist() == [1, 2, 3, 4, 6]
    with pytest.raises(InputError, match="summaries among its rows"):
        read_file("g,x,y\n" + groups.removesuffix("Total,16,37\n") * 400)


DATA = {
    "sum of two": table([1, 2, 3], [2, 4, 6]),
    "sum of three": table([1, 2, 3, 6], [2, 4, 6, 12]),
    "standards": table([10, 20, 30, 40, 100], [2.1, 3.9, 6.2, 7.8, 20.0]),
    "dilutions": table(x := [0.1 * 2**k for k in range(12)], [round(3 * v, 1) for v in x]),
    "centre point": table([-1, 1, -1, 1, 0], [3, 7, 3, 7, 5]),
    "centre point with a name": table(
        ["corner"] * 4 + ["centre"], [-1, 1, -1, 1, 0], [3.1, 6.9, 2.9, 7.1, 5.0], header="n,x,y"
    ),
    "middle last": table([1, 2, 4, 5, 3], [2.5, 4.5, 8.5, 10.5, 6.5]),
    "middle last, named": table(NAMES[:5], [1, 2, 4, 5, 3], [2, 4, 8, 10, 6], header="n,x,y"),
    "next of a series": SERIES + "s7,3.5,7.5\n",
    "next letter": table("ABCDEFG", [*X, 21], [*Y, 45], header="n,x,y"),
    "constant": table([*"aaaaa", "other"], [5] * 6, [2] * 6, header="n,x,y"),
    "blank": SERIES + "blank,0,0\n",
    "control": SERIES + "control,4,8\n",
    "repeat": table([*X, 3.5], [*Y, 7.5], [""] * 6 + ["repeat"], header="x,y,note"),
    "flag": table([*X, 3.5], [*Y, 7.5], ["ok"] * 6 + ["redo"], header="x,y,flag"),
    "category": "n,x,y\naverage,1,2\ngood,2,4\npoor,6,9\naverage,3,5\n",
    "category in the middle": "n,x,y\npoor,1,2\nfair,2,3\naverage,3,5\ngood,4,9\n",
    "last category": "n,x,y\nfree,1,2\nfree,2,3\nfree,3,3\ntotal,1,4\ntotal,2,6\n",
    "second series": SERIES + "\nc1,1,2\nc2,2,3\n",
    "state": table(["CA", "NY", "TX", "OH", "UT", "SD"], X, Y, header="n,x,y"),
    "boy": NAMED + "Max,6,12.5\n",
    "word beside": table(X, Y, [""] * 6, [""] * 5 + ["Mean"], header="x,y,,"),
    "empty line between all": table([1, 2, 4, 5, 3], [2, 4, 8, 10, 6]).replace("\n", "\n\n"),
    "word among numbers": NUMBERED + "ctrl,7,14.5\n",
    "words among numbers, set apart": NUMBERED + "\nQC1,2,4.6\nQC2,5,10.4\n",
    "control at the centre": table(
        ["S1", "S2", "S3", "S4", "S5", "Control"],
        [10, 20, 30, 40, 50, 30],
        [0.11, 0.2, 0.32, 0.39, 0.52, 0.31],
        header="id,x,y",
    ),
    "microscope": table(["DLS", "AFM", "TEM", "NMR", "XRD", "SEM"], X, Y, header="n,x,y"),
}


@pytest.mark.parametrize("name", DATA)
def test_a_row_of_data_stays_though_it_resembles_a_summary(read_file, name):
    assert read_file(DATA[name]).rows == len(DATA[name].split()) - 1


def test_a_coincidence_above_a_true_summary_stays(read_file):
    assert read_file("n,x,y\nAl,1,2\nBo,2,4\nCy,3,6\nTotal,6,12\n").rows == 3
    assert read_file(SERIES + "blank,0,0\nTotal,21,45\n").rows == 7


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (table([1, 2, 4, 5, 6, 0, 3], [2, 4, 8, 10, 12, 0, 6]), "equals the mean"),
        (SERIES + "\nRange,200,800\n", "stands apart"),
        (SERIES + "Std,4,1\n", "is labelled like a summary"),
    ],
)
def test_a_last_row_that_may_not_be_data_is_pointed_out(read_file, content, reason):
    (note,) = read_file(content).notes
    assert note.startswith(f"Line {content.count('\n')} is fitted as data, though it {reason}")


def test_a_second_series_below_a_summary_is_data(read_file):
    assert read_file(SERIES + "Mean,3.5,7.5\nb1,7,1\nb2,8,2\nb3,9,4\n").rows == 9


def test_the_mean_of_each_pair_takes_no_pair_with_it(read_file):
    pairs = "a1,1,2.7\na2,1,2.3\nMean,1,2.5\nSD,1,0.28\nb1,2,4.6\nb2,2,4.4\nMean,2,4.5\nSD,2,0.14\n"
    assert read_file("id,x,y\n" + pairs).arrays["y"].tolist() == [2.7, 2.3, 4.6, 4.4]


def test_a_total_may_head_the_table(read_file):
    assert read_file(SERIES.replace("s1,", "Total,21,45\ns1,")).arrays["y"].tolist() == Y


def test_a_remark_takes_no_row_with_it(read_file):
    assert read_file(SERIES + "\nControl,7,14.6\n\nSource: lab book\n").rows == 7


def test_a_noisy_table_loses_its_unlabelled_mean_and_deviation(read_file):
    noisy = table(X, [2.6, 4.4, 6.7, 8.3, 10.6, 12.4])
    assert read_file(noisy + "3.5,7.5\n1.87,3.70\n").rows == 6


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (SERIES + "Mean,3.5,7.5\n\nBlank,0,0.4\nSpike,40,80.3\n", "line 10 follows a summary"),
        (BARE + "\nAfter lunch,new lamp\n7,14.4\n8,16.6\n", "line 9"),
        (BARE + "7O,14.4\n", "line 8"),
        (table(X, Y, [0.1] * 6), "either the first column or the last"),
    ],
)
def test_rows_that_may_be_data_are_never_dropped_or_shifted(read_file, content, words):
    with pytest.raises(InputError, match=words):
        read_file(content)


def test_any_number_of_empty_rows_may_follow_the_end(read_file):
    assert read_file(SERIES + "Total,21,45\n" + ",,\n" * 5000).rows == 6


def test_random_tables_lose_no_row(read_file):
    random = np.random.default_rng(0)
    for _ in range(300):
        rows, digits = random.integers(3, 12), random.integers(0, 2)
        x = random.integers(0, 8, rows)
        y = (random.integers(3) * x + random.normal(random.integers(3), 1, rows)).round(digits)
        assert read_file(table(x, y)).rows == rows


@pytest.mark.parametrize("label", ["", "Yhteensä,"])
def test_a_long_table_is_checked_against_all_its_rows(read_file, label):
    x = np.arange(40_000)
    y = np.random.default_rng(0).normal(50, 9, len(x)).round(3)
    columns = [[f"s{row}" for row in x], x, y] if label else [x, y]
    content = table(*columns, header="id,x,y" if label else "x,y")
    assert read_file(content + f"{label}{x.sum()},{y.sum():.3f}\n\nEnd\n").rows == len(x)
    assert read_file(content + f"{label}{x.sum()},{y[1:].sum():.3f}\n").rows == len(x) + 1


@pytest.mark.parametrize(
    "content",
    [BARE + "7,oops\n", BARE + "\n7,4 kg\n", SERIES + "s7,ND,ND\n", NAMED + "Gus,7,oops\n"],
)
def test_a_bad_last_row_is_not_taken_for_a_remark(read_file, content):
    with pytest.raises(InputError, match="is not a number"):
        read_file(content)


def test_a_remark_between_two_runs_is_not_taken_for_the_header_of_another_table(read_file):
    with pytest.raises(InputError, match="line 9"):
        read_file(BARE + BARE.replace("x,y", "\nnew probe, recalibrated"))


def test_a_remark_does_not_cost_the_table_its_decimal_mark(read_file):
    assert read_file("x;y\n0,5;1.234\nEnd;of data\n").arrays["y"] == 1234


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_settings_around_a_table_without_a_header(read_file, separator):
    above = "Date: Mon Jan 04 10:00:00 2021\n" + "".join(f"SET{k},{k}\n" for k in range(30))
    content = above + BARE.removeprefix("x,y\n") + "\n[Comments]\nBand width,2.0 nm\nGain,5\n"
    data = read_file(content.replace(",", separator), Wanted(("y", "x"), ("y",)), names=("x", "y"))
    assert data.arrays["y"].tolist() == Y
