"""Families of constraints, as people type and paste them."""

import random
import re

import pytest

import symgd
from symgd.language.reading import read_function
from symgd.language.vectors import Sizes
from symgd.language.writing import readable
from symgd.report.document import Line
from symgd.report.notation.layout import Layout
from symgd.report.notation.plain import Ascii, Unicode
from symgd.report.notation.tex import TeX
from symgd.symbolic.printing import to_text
from symgd.symbolic.tree import names

COST = """
    row[i] = sum(y[i, j], j = 1..m); total = sum(x[i], i = 1..n)
    rise = x[i+1] - x[i]; gap[i][j] = x[i] - x[j]
    sum(x[i]^2, i = 1..n) + sum(y[i, j]^2, i = 1..n, j = 1..m) + t
"""
EACH = "x[i] >= 0 for i = 1..n"
BOTH = "y[i, j] >= 0 for i = 1..n, j = 1..m"
ABOVE = "y[i, j] >= 0 for i = 1..n - 1, j = i + 1..n"
READ = {
    "x[i] >= 0, for i in 1..n": EACH,
    "x[i] >= 0\n  for all i = 1:n": EACH,
    "x[i] >= 0 forall i = 1...n": EACH,
    "x[i] ≥ 0 ∀ i ∈ {1, 2, ..., n}": EACH,
    "x[i] >= 0, i = 1,…,n": EACH,
    "x[i] >= 0  (i = 1..n)": EACH,
    "x[i] >= 0 for i in range(1, n + 1)": EACH,
    "x[i] >= 0 for i in range(n)": "x[i] >= 0 for i = 0..n - 1",
    "x[ij] >= 0 for ij = 1..n": "x[ij] >= 0 for ij = 1..n",
    "y[i][j] >= 0 for i in 1..n for j in 1..m": BOTH,
    "y[i, j] >= 0 for i = 1..n and j = 1..m": BOTH,
    "yᵢⱼ ≥ 0 for i = 1..n, j = 1..m": BOTH,
    "y[i, j] >= 0 for i, j = 1..n": "y[i, j] >= 0 for i = 1..n, j = 1..n",
    "y[i, j] >= 0 for 1 <= i < j <= n": ABOVE,
    "0 <= t <= x[i] for i = 1..n": "0 <= t; t <= x[i] for i = 1..n",
    "x[i], z[j] >= 0 for i = 1..n, j = 1..m": f"{EACH}; z[j] >= 0 for j = 1..m",
    "x[i] >= 0 for i = 1..n,\nz[j] >= 0 for j = 1..m": f"{EACH}; z[j] >= 0 for j = 1..m",
    "x[i] <= t for i = 1..n, 0 <= t <= 5": "x[i] <= t for i = 1..n; 0 <= t; t <= 5",
    "x[i] = t\n + 1 for i = 1..n": "x[i] = t + 1 for i = 1..n",
    "sum(x[k] for k in 1..n) = 1": "sum(x[k], k = 1..n) = 1",
    "x[to[k]] - x[from[k]] >= 1 for k = 1..m": "x[to[k]] - x[from[k]] >= 1 for k = 1..m",
    "rise <= 1 for i = 1..n": "x[i + 1] - x[i] <= 1 for i = 1..n",
    "gap[k, 1] <= 1 for k = 1..n": "x[k] - x[1] <= 1 for k = 1..n",
    "row[j] <= 1 for j = 1..n": "sum(y[j, j2], j2 = 1..m) <= 1 for j = 1..n",
    "x[i] <= total for i = 1..n": "x[i] <= sum(x[i2], i2 = 1..n) for i = 1..n",
    r"x_i \ge 0 \quad i = 1, \ldots, n": EACH,
    r"y_{ij} \ge 0 \quad \forall i \in \{1,\dots,n\}, j = 1, \cdots, m.": BOTH,
    r"y_{i,j} \ge 0 \text{ for all } 1 \le i \le n, 1 \le j \le m": BOTH,
    r"\text{s.t.} \sum_{1 \le i < j \le n} y_{ij} = 1": (
        "sum(sum(y[i, j], j = i + 1..n), i = 1..n - 1) = 1"
    ),
    r"y_{1j} + y_{0,j} = k_{on,j} + T_{in}, \; j=1,\dots,m": (
        "y[1, j] + y[0, j] = k_on[j] + T_in for j = 1..m"
    ),
    r"x_{0} + y_{12} = x_n": "x[0] + y[1, 2] = x[n]",
    "x₁ = 1": "x[1] = 1",
}
REFUSED = {
    "x[i] >= 0": r"as x\[i\] >= 0 for i = 1\.\.n",
    r"x_i \ge 0": r"as x\[i\] >= 0 for i = 1\.\.n",
    "y[i, j] >= 0 for i = 1..n": r"for i = 1\.\.n, j = 1\.\.m",
    "x[i] >= 0 for all i": r"Write for i = 1\.\.n",
    "x[i] >= 0 for": "needs a range",
    "y[ij] >= 0 for i = 1..n, j = 1..m": r"Write \[i, j\]",
    "x_i <= z[i] for i = 1..n": r"Write x\[i\]",
    "x[i] >= 0 for i = 1..n; xi <= 1 for i = 1..n": "does not use its index i",
    "x[i] >= 0 for i = 1:2:n": "steps of 1",
    "x[i] >= 0 for i = 1, 3, ..., n": "steps of 1",
    "y[i, j] >= 0 for i = 1..n, j = 1..n, i != j": "no condition",
    "y[i, j] >= 0 for i = 1..n, j = 1..n if i < j": "no condition",
    "for i = 1..n: x[i] >= 0": "follows its constraint",
    "x[i] >= 0 where i = 1..n": "Write ranges as",
    "x[i] >= 0 for i in [1, n]": "Write ranges as",
    "x[i] in [0, 1] for i = 1..n": "0 <= x <= 1",
    "y[i, j] >= 0 for j = i..n, i = 1..n": "Put that range first",
    "sum(x[i], i = 1..n) >= x[i] for i = 1..n": "A sum and the for around it",
    "x[i] >= 0 for i = 1..n, i = 1..m": "Two ranges",
    "x[t] >= 0 for t = 1..n": "t is the index of a for",
    "x[i] >= 0 for i = 1..q": "q is the limit of a range",
    "x[z[i]] >= 0 for i = 1..n": "z is an index of x",
}


def read(*constraints, cost=COST):
    sizes = Sizes((("to", (3,)), ("from", (3,))))
    fixed, data = (("n", 3), ("m", 3)), frozenset(["to", "from"])
    return read_function("minimize", cost, frozenset("nm"), fixed, constraints, data, data, sizes)


def meaning(problem):
    return "; ".join(to_text(constraint.expr) for constraint in problem.constraints)


@pytest.mark.parametrize("typed", READ)
def test_a_family_is_read_as_it_is_meant(typed):
    assert meaning(read(typed)) == READ[typed]


@pytest.mark.parametrize("typed", REFUSED)
def test_a_family_with_no_one_reading_is_refused_with_the_form_to_write(typed):
    with pytest.raises(symgd.InputError, match=REFUSED[typed]):
        read(typed)


@pytest.mark.parametrize(
    ("cost", "message"),
    [("x[i]^2 for i = 1..3", "sum"), ("r[i] = 2*i for i = 1..3; r[1]*x", "every index")],
)
def test_only_a_constraint_ends_in_a_range(cost, message):
    with pytest.raises(symgd.InputError, match=message):
        symgd.minimize(cost)


def test_for_is_still_a_name_where_no_range_follows():
    assert symgd.derive("for*in + (for - 1)^2").variables == ["for", "in"]


def random_family(rng):
    entries = ["x[i]", "x[i + 1]", "y[i, j]", "y[0, j]", "y[i - 1, j + 2]", "y[n, 1]", "x[0]"]
    entries += ["x[to[i]]", "x1[j]", "x[2*i]", "x[i*j]", "y[j, i]", "t", "x[n - 1]", "y[1, 2]"]
    entries += ["sum(y[i, k]*x[k], k = j..m)", "sin(y[i, j])", "x[j]^2", "y[from[j], i]"]

    def side():
        return " + ".join("*".join(rng.sample(entries, 2)) for _ in range(rng.randint(1, 3)))

    ranges = rng.choice(["i = 1..n, j = 1..m", "i = 0..n - 1, j = i + 1..n", "j = 2..m, i = 1..j"])
    return f"y[i, j] + {side()} {rng.choice(['=', '<=', '>='])} {side()} for {ranges}"


@pytest.mark.parametrize("seed", range(25))
def test_every_notation_of_a_family_reads_back_also_over_several_lines(seed):
    problem = read(random_family(random.Random(seed)))
    family = problem.constraints[0].written
    taken = {*names(*problem.roots), "i", "j", "k"}
    texts = [readable(family)]
    for notation, room, end in ((Ascii(), 75, ""), (Unicode(), 60, ""), (TeX(taken), 34, r"\\")):
        rows = Layout(notation, room, taken).rows([Line(None, [("", family)])])
        texts += [notation(family), f"{end}\n".join(row.right for row in rows)]
    for text in texts:
        if not re.search(r"\bwhere\b", text):  # a long part was given a name below the formula
            assert meaning(read(text)) == meaning(problem), text


def test_the_numbered_constraints_of_a_report_read_back():
    constraints = ["y[i+1, k] - y[i, k] = t*(y[i, k+1] + x[i]) for i = 0..n-1, k = 1..m"]
    constraints += ["y[n, 2] = 5", "x[i] >= 2 for i = 0..n", "x[0] <= 4"]
    derivation = symgd.derive("t", fixed={"n": 3, "m": 3}, subject_to=constraints)
    reports = [derivation.to_text(width=w, ascii=a) for w in (50, 99) for a in (False, True)]
    texts = [re.search(r"subject to\n(.*?)\n  Variables", text, re.S)[1] for text in reports]
    texts.append(re.search(r"subject to\n(.*?\\end\{align\*\})", derivation.to_latex(), re.S)[1])
    for text in texts:
        assert meaning(read(text, cost="t")) == meaning(derivation.problem), text


def test_a_formula_with_several_indices_reads_back_from_its_report():
    formula = "sum(v[i + 1, j]*v[0, j]^2/(1 + v[j, i]^2), i = 0..2, j = i..3)"
    derivation = symgd.derive(formula)
    point = [0.1 * k for k in range(len(derivation.variables))]
    latex = re.search(r"f &= (.*)\n", derivation.to_latex())[1]
    plain = (re.search(r"f = (.*)", derivation.to_text(ascii=a))[1] for a in (False, True))
    for text in (derivation.to_dict()["formula"], latex, *plain):
        assert symgd.derive(text).fun(point) == pytest.approx(derivation.fun(point)), text
