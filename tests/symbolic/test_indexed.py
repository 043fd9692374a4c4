"""Indexed formulas made numeric, against plain Python loops and automatic differentiation."""

import gc
import pickle
import re
import weakref
from fractions import Fraction

import numpy as np
import pytest

import symgd
from symgd.compile import congruence, level, shapes
from symgd.run.options import Keywords, read_options
from symgd.run.preparing import prepare_function
from symgd.solve.objective import Order


def compiled(formula, subject_to=(), **options):
    data = options.pop("data", None) or None
    given = {"start": None, **options} | ({"subject_to": subject_to} if subject_to else {})
    checked = read_options("minimize", Keywords.__annotations__, given)
    return prepare_function("minimize", formula, data, checked)[0]


class Jet:
    """A value with its gradient and Hessian, by forward differentiation. It is the oracle."""

    __array_ufunc__ = None

    def __init__(self, value, slope=0.0, bend=0.0):
        self.value, self.slope, self.bend = value, slope, bend

    def through(self, value, first, second):
        outer = np.multiply.outer(self.slope, self.slope)
        return Jet(value, first * self.slope, first * self.bend + second * outer)

    def __add__(self, other):
        other = jet(other)
        return Jet(self.value + other.value, self.slope + other.slope, self.bend + other.bend)

    def __mul__(self, other):
        a, b = self, jet(other)
        cross = np.outer(a.slope, b.slope) if np.ndim(a.slope) * np.ndim(b.slope) else np.zeros(())
        bend = a.value * b.bend + b.value * a.bend + cross + cross.T
        return Jet(a.value * b.value, a.value * b.slope + b.value * a.slope, bend)

    def __pow__(self, p):
        u = self.value
        return self.through(u**p, p * u ** (p - 1), p * (p - 1) * u ** (p - 2))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __truediv__(self, other):
        return self * jet(other) ** -1

    def __rtruediv__(self, other):
        return self**-1 * other


def jet(u):
    return u if isinstance(u, Jet) else Jet(float(u))


FUNCTIONS = {
    "sin": lambda u: jet(u).through(s := np.sin(jet(u).value), np.cos(jet(u).value), -s),
    "exp": lambda u: jet(u).through(*[np.exp(jet(u).value)] * 3),
    "log": lambda u: jet(u).through(np.log(v := jet(u).value), 1 / v, -1 / v**2),
    "sqrt": lambda u: jet(u) ** 0.5,
    "mod": lambda a, b: a % b,
}


def as_python(text):
    """Sums become generators, and branches conditional expressions."""
    if not (found := re.search(r"\b(sum|where)\(", text)):
        return re.sub(r"(?<![<>!])=", "==", text).replace("^", "**")
    depth, args, start = 0, [], found.end()
    for end in range(start, len(text)):
        depth += (text[end] in "([") - (text[end] in ")]")
        if depth < 0 or (depth == 0 and text[end] == ","):
            args, start = [*args, text[start:end]], end + 1
        if depth < 0:
            break
    if found[1] == "sum":
        call = f"sum(({as_python(args[0])}) {loops(args[1:])})"
    else:
        call = "({1} if {0} else {2})".format(*map(as_python, args))
    return as_python(text[: found.start()]) + call + as_python(text[start:])


def loops(ranges):
    parts = (re.fullmatch(r"\s*(\w+) = (.*)\.\.(.*)", one).groups() for one in ranges)
    return " ".join(f"for {i} in range(int({a}), int({b}) + 1)" for i, a, b in parts)


def oracle(text, problem, point, data):
    """The value, gradient and Hessian of each member."""
    size, names = len(point), dict(FUNCTIONS)
    for name, array in data.items():
        keys = (tuple(k + 1 for k in at) for at in np.ndindex(array.shape))
        names[name] = {k if k[1:] else k[0]: v for k, v in zip(keys, array.flat, strict=True)}
    for label, value, unit in zip(problem.layout.labels, point, np.eye(size), strict=True):
        name, _, index = label.rstrip("]").partition("[")
        if index:
            names.setdefault(name, {})[eval(index)] = Jet(value, unit)
        else:
            names[name] = Jet(value, unit)
    member, _, ranges = text.partition(" for ")
    source = f"[({as_python(member)}) {loops(ranges.split(',')) if ranges else ''}]"
    jets = [
        jet(found) + Jet(0, np.zeros(size), np.zeros((size, size))) for found in eval(source, names)
    ]
    return [np.array([getattr(j, part) for j in jets]) for part in ("value", "slope", "bend")]


def check(text, data=None, seed=0):
    """As constraints and, if it is no family, as a cost; for one point and for a batch."""
    member, _, ranges = text.partition(" for ")
    data = {name: array for name, array in (data or {}).items() if f"{name}[" in text}
    constraint = f"{member} <= 0" + f" for {ranges}" * bool(ranges)
    problem = compiled("t^2" if ranges else text, constraint, **({"data": data} if data else {}))
    points = np.random.default_rng(seed).uniform(0.3, 1, (2, problem.layout.size))
    with np.errstate(all="ignore"):
        batch, single = (problem.constraints(p, Order.HESSIAN) for p in (points, points[1:]))
        costs = [problem.objective()(p, Order.HESSIAN) for p in (points, points[1:])]
        plain = problem.constraints(points, Order.COST).values[1]
    values, slopes, bends = oracle(text, problem, points[1], data)

    def same(found, expected):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-10, err_msg=text)

    where = batch.sparsity
    assert (np.diff(where.rows * where.size + where.columns) > 0).all()
    same(plain, values)
    for found, cost in zip((batch, single), costs, strict=True):
        upper = np.zeros(bends.shape)
        np.add.at(upper, where.second, found.second[-1])
        same(found.values[-1], values)
        same(found.dense()[-1], slopes)
        same(upper + upper.mT - upper * np.eye(where.size), bends)
        if not ranges:
            same(cost.cost[-1], values[0])
            same(cost.gradient[-1], slopes[0])
            same(cost.curvature.dense()[-1], bends[0])
    return problem


_random = np.random.default_rng(1)
DATA = {
    "A": _random.normal(size=(6, 6)) * (_random.random((6, 6)) < 0.7),
    "b": _random.normal(size=6),
    "to": np.array([2, 3, 1, 3, 6, 2]),
    "up": np.array([3, 2, 6, 4, 5, 6]),
}
ROW = "sum(A[i, j]*x[j], j = 1..6)"


@pytest.mark.parametrize(
    "text",
    [
        "sum(sum(A[i, j]*x[i]*x[j], j = 1..6), i = 1..6)",
        f"sum(x[i]*{ROW} - b[i]*x[i], i = 1..6)/2",
        f"{ROW} - b[i] for i = 1..6",
        "sum(sum(A[i, j]*y[k, i]*y[k, j], j = 1..6), i = 1..6) - x[k] for k = 1..3",
        f"sum(({ROW} - b[i])^2, i = 1..6)",
        f"sum(log(1 + exp(-b[i]*{ROW})), i = 1..6)",
        f"log(sum(exp({ROW} + b[i]), i = 1..6))",
        "sum(log(sum(exp(sum(A[i, j]*y[j, k], j = 1..6)), k = 1..2)), i = 1..6)",
        "sqrt(sum(y[i, k]^2, k = 1..3)) - 1 for i = 1..4",
        "t^2 - sum((y[i, k] - y[j, k])^2, k = 1..2) for i = 1..4, j = i+1..4",
        "sqrt(9 + sum(sum(A[i, j]*x[i]*x[j], j = 1..6), i = 1..6))",
        "sum(x[i], i = 1..4)*sum(x[i]^2, i = 3..6)",
        "sum((x[i] - sum(x[j], j = 1..5)/5)^2, i = 1..5)",
        "x[i]/sum(x[j], j = 1..5) - x[i]/sum(b[j]^2, j = 1..i) for i = 1..5",
        "sum(x[j]^2, j = i+1..5) - 1 for i = 1..5",
        "sin(sum(x[j], j = i+1..5)) for i = 1..5",
        "sum(x[to[k]]*x[k]^2, k = 1..6)",
        "sum(x[j]^3, j = to[i]..up[i]) for i = 1..6",
        "x[up[to[i]]]*x[mod(i, 6) + 1] for i = 1..6",
        "sum(where(to[k] = v, x[k], 0) - where(v = up[k], x[k]^2, 0), k = 1..6) for v = 1..6",
        "sum(sum(where(i != j, 1/(x[i] - x[j])^2, 0), j = 1..4), i = 1..4)",
        "where(i > 1, x[i-1]*b[i-1], 0) + x[i]^2 for i = 1..4",
        "where(sum(A[i, j], j = 1..6) > 0, x[i]^2, sum(x[j], j = 1..i)^2) for i = 1..6",
        "sum(b[i]*sin(t*i + s), i = 1..6)",
        "sin(sum(0*b[j]*x[j], j = 1..6)) + sin(sum(x[j], j = 1..0))",
        "sin(sum(sin(sum(sin(sum(x[k]*x[j], k = j..4)), j = i..4)), i = 1..4))*t",
    ],
)
def test_values_and_derivatives_are_those_of_the_loops_written_out(text):
    check(text, DATA)


def random_formula(random, indices, depth):
    def index():
        i = random.choice([*indices, *indices, "2"])
        return random.choice([i, i, i, f"to[{i}]"])

    def part(within=indices):
        return random_formula(random, within, depth - 1)

    kind = random.integers(8) if depth else -1
    if kind in (0, 1, 2) and len(indices) < 3:
        new = "ijk"[len(indices)]
        first = random.choice(["1", *(f"{i}+1" for i in indices), *indices])
        return f"sum({part([*indices, new])}, {new} = {first}..4)"
    if kind == 3 and indices:
        return f"where({index()} {random.choice(['=', '!=', '<'])} {indices[-1]}, {part()}, 0)"
    if kind >= 0:
        forms = ["sin({})", "sqrt(1 + ({})^2)", "({} - {})", "({} + {})", "{}*{}", "{}*{}"]
        return random.choice(forms).format(part(), part())
    entries = ["x[{}]", "y[{}, {}]", "A[{}, {}]*x[{}]", "x[{}]*x[{}]", "b[{}]*t", "b[{}]"]
    return random.choice(entries).format(index(), index(), index())


@pytest.mark.parametrize("seed", range(40))
def test_random_indexed_formulas_agree_with_the_loops(seed, monkeypatch):
    if seed % 2:  # the ways meant for long arrays
        monkeypatch.setattr(shapes, "LONG", 2)
        monkeypatch.setattr(level, "LONG", 2)
    random = np.random.default_rng(seed)
    indices = ["i"] * (seed % 3 == 0)
    text = f"{random_formula(random, indices, 4)} + sum(x[m] + y[m, m], m = 1..2)"
    check(text + " + x[i] for i = 1..4" * len(indices), DATA, seed)


@pytest.mark.parametrize(("width", "filled"), [(20, 1.0), (90, 0.1)], ids=["dense", "sparse"])
@pytest.mark.parametrize("term", ["A[i, j]*x[j]", "where(A[i, j] != 0, sin(A[i, j]*x[j]), 0)"])
def test_many_overlapping_sums_are_multiplied_as_matrices(width, filled, term, monkeypatch):
    monkeypatch.setattr(congruence, "_MANY_PRODUCTS", 100)
    monkeypatch.setattr(congruence, "_CHUNK", 200)
    matrix = _random.normal(size=(25, width)) * (_random.random((25, width)) < filled)
    text = f"sum(sin(t*sum({term}, j = 1..{width})), i = 1..25)"
    owners, rows, columns = check(text, {"A": matrix}).constraints.sparsity.second
    coupled = np.triu((matrix != 0).T @ (matrix != 0))
    assert len(set(zip(rows, columns, strict=True))) == coupled.sum() + matrix.any(0).sum() + 1
    assert len(owners) <= coupled.sum() + np.count_nonzero(matrix) + 3 * width + 1


def test_a_defined_sum_keeps_its_index_apart_from_that_of_a_sum_around_it():
    problem = compiled("s = sum(x[i], i = 1..3); sum(s*x[i]^2, i = 1..3)")
    assert problem.objective()(np.array([[1.0, 2, 3]]), Order.COST).cost == 6 * 14


def test_only_the_variables_of_a_sum_are_coupled():
    problem = compiled("sum(x[i]^2, i = 1..5000) + sin(sum(x[i], i = 1..3))")
    here = problem.objective()(np.ones((1, 5000)), Order.HESSIAN)
    assert here.curvature.data.shape == (1, 5000 + 3)


def test_zero_data_and_false_conditions_leave_no_entries():
    sparse = compiled("x[1]", f"{ROW} = 1 for i = 1..6", data={"A": DATA["A"]})
    assert len(sparse.constraints.sparsity.rows) == np.count_nonzero(DATA["A"])
    # Each arc tried with each node would be 400,000,000 terms.
    network = compiled(
        "sum(f[k]^2, k = 1..n)",
        "sum(where(to[k] = v, f[k], 0) - where(k = v, f[k], 0), k = 1..n) = 0 for v = 1..n",
        data={"to": np.roll(np.arange(1, 20_001), 1)},
        fixed={"n": 20_000},
    ).nlp
    assert len(network.constraints.sparsity.rows) == 40_000
    assert network.quadratic and not network.nonsmooth


@pytest.mark.parametrize(
    ("formula", "term"),
    [
        ("sum(b[i]*x[i], i = 1..n)", lambda b, x: b * x),
        ("sum(b[i]*x[i]*x[i], i = 1..n)", lambda b, x: b * x * x),
        ("sum(b[i]*x[i]^3, i = 1..n)", lambda b, x: b * x**3),
    ],
)
def test_the_noise_bounds_the_rounding_of_a_long_sum_and_no_more(formula, term):
    n = 20_000
    problem = compiled(formula, f"{formula} = 0", data={"b": np.full(n, 0.1)}, fixed={"n": n})
    point = np.full((1, n), 1 / 3)  # equal terms round alike, so their errors add up
    exact = n * term(Fraction(0.1), Fraction(1 / 3))
    cost, found = (f(point, Order.GRADIENT) for f in (problem.objective(), problem.constraints))
    for value, noise in [(cost.cost[0], cost.noise[0]), (found.values[0, 0], found.noise[0, 0])]:
        assert abs(Fraction(value) - exact) <= 4 * noise < 1e-14 * exact


def test_the_noise_of_an_inner_sum_reaches_the_cost():
    point = np.array([[1e9, -1e9, 1.0]])
    here = compiled("sum(x[i], i = 1..3)^2").objective()(point, Order.GRADIENT)
    assert 4e9 * np.finfo(float).eps <= here.noise[0] < 1e-5


def test_a_caller_may_overwrite_what_it_is_given():
    problem = compiled(f"sum({ROW}^2, i = 1..6)", f"x[i]^2 <= {ROW} for i = 1..6", data=DATA)

    def parts():
        here = problem.nlp.evaluate(np.ones((1, 6)), Order.HESSIAN)
        found = here.constraints
        return here.gradient, here.curvature.data, found.values, found.jacobian, found.second

    before = [part.copy() for part in parts()]
    for part in parts():
        part[:] = np.nan
    assert all(map(np.array_equal, parts(), before, strict=True))


def test_a_sum_in_a_branch_that_is_not_taken_may_be_undefined():
    problem = compiled("where(t > 0, sum(log(x[i]), i = 1..3)^2, sum(x[i]^2, i = 1..3))")
    with np.errstate(all="ignore"):
        here = problem.objective()(np.full((1, 4), -1.0), Order.HESSIAN)
    assert here.gradient.tolist() == [[0, -2, -2, -2]]
    assert here.curvature.dense()[0].tolist() == np.diag([0, 2, 2, 2]).tolist()


@pytest.mark.parametrize(
    ("formula", "constraint", "convex"),
    [
        (f"sum(({ROW} - b[i])^2, i = 1..6)", (), True),
        (f"log(sum(exp({ROW}), i = 1..6))", (), True),
        ("sum(b[i]*x[i]^2, i = 1..6)", (), False),
        ("sum(b[i]*x[i], i = 1..6)", "b[i]^2*x[i]^2 <= 1 for i = 1..6", True),
        ("sum(where(b[i] > 0, x[i]^2, exp(x[i])), i = 1..6)", (), True),
        ("sum(where(b[i] > 0, x[i]^2, -exp(x[i])), i = 1..6)", (), False),
        ("{S} + sum(abs(x[i]), i = 1..6)", (), True),
        ("{A} + sum(abs(x[i]), i = 1..6)", (), False),
        ("x[1]", "sqrt({S}) <= 1", True),
        ("x[1]", "sqrt({S} - 1) <= 1", False),
        ("x[1]", "sqrt({S} + x[2]) <= 1", False),
        ("x[1]", "x[i]^2 + x[i]*t + t^2 <= 1 for i = 1..6", True),
        # These add up to a convex function, and are not each one.
        ("x[1]", "(i - 2)*t^2 + x[i] <= 1 for i = 1..6", False),
    ],
)
def test_convexity_is_claimed_where_it_holds(formula, constraint, convex):
    forms = {name: f"sum(sum({name}[i, j]*x[i]*x[j], j = 1..6), i = 1..6)" for name in "SA"}
    formula, constraint = formula.format(**forms), constraint and constraint.format(**forms)
    data = DATA | {"S": DATA["A"] @ DATA["A"].T}
    data = {name: array for name, array in data.items() if f"{name}[" in f"{formula}{constraint}"}
    assert compiled(formula, constraint, data=data).nlp.convex == convex


def test_members_with_no_variable_are_left_out_if_they_hold():
    cost = "sum((x[i] - 1)^2, i = 1..3)"
    result = symgd.minimize(cost, subject_to="sum(x[j], j = i+1..3) <= 0 for i = 1..3")
    assert result.verdict == "optimum"
    assert result.params["x"] == pytest.approx([1, 0, 0], abs=1e-7)
    assert result.multipliers[0] == pytest.approx([-2, 0, 0], abs=1e-6)
    broken = symgd.minimize(cost, subject_to="sum(x[j], j = i+1..3) >= 1 for i = 1..3")
    assert broken.verdict == "infeasible"


def test_a_family_may_have_no_members():
    problem = compiled(
        "(x[1] - 2)^2 + sum(x[i]^2, i = 2..n)",
        ["x[i] <= x[i+1] for i = 1..n-1", "x[1]^2 <= 1"],
        fixed={"n": 1},
    )
    assert problem.constraints.counts.tolist() == [0, 1]
    assert problem.nlp.evaluate(np.array([[3.0]]), Order.HESSIAN).constraints.values == 8


def test_entries_that_no_formula_uses_stay_at_their_start():
    triangle = "sum(sum((x[i, j] - i*j)^2, j = i..2), i = 1..2)"
    for options, rest in [({}, 0), ({"start": {"x": 7}}, 7), ({"bounds": {"x": (0.5, 9)}}, 0.5)]:
        result = symgd.minimize(triangle, **options)
        assert result.verdict == "optimum"
        assert result.params["x"] == pytest.approx(np.array([[1, 2], [rest, 4]]))


def test_each_member_rounds_its_kink_off_over_its_own_width():
    nlp = compiled("x[1]^2", f"abs({ROW}) <= 1 for i = 1..6", data={"A": DATA["A"]}).nlp
    anchor, step, point = np.random.default_rng(2).normal(size=(3, 6))
    found = nlp.kinks.smoothed(anchor, step).constraints(point[None], Order.GRADIENT)
    inside, matrix = DATA["A"] @ point, DATA["A"]
    rounded = np.hypot(inside, matrix @ step)
    assert found.values[0] == pytest.approx(rounded - 1)
    assert found.dense()[0] == pytest.approx((inside / rounded)[:, None] * matrix)


def test_a_minimum_on_the_kinks_of_inner_sums_is_found():
    result = symgd.minimize("sum(abs(sum(x[j], j = 1..i) - i^2), i = 1..2)", {"x": 0})
    assert result.success
    assert result.params["x"] == pytest.approx([1, 3])


def test_an_edge_of_the_domain_is_followed_within_a_family():
    result = symgd.minimize(
        "sum((x[i] + 1)^2 + (y[i] - 1)^2, i = 1..2)",
        {"x": 1, "y": 0},
        subject_to="(x[i] - y[i])^1.5 <= 9 for i = 1..2",
    )
    assert result.success
    assert result.cost == pytest.approx(4)


def test_the_undefined_part_is_named_within_families_and_sums():
    problem = compiled("t^2", "exp(sum(log(x[j] - j), j = 1..i)) <= 1 for i = 1..3")
    with np.errstate(all="ignore"):
        assert problem.undefined_at(np.full(4, 2.5)) == "log(x[j] - j) is undefined"


def test_a_branch_that_divides_by_zero_is_named():
    with pytest.raises(symgd.InputError, match="divides by zero"):
        symgd.minimize("sum(x[i]^2 + 1/where(i > 1, x[i], 0), i = 1..3)", search="local")


def test_a_model_keeps_the_entries_of_a_branch_that_is_never_taken():
    result = symgd.fit(
        "y = sum(where(i > 1, a[i], 0)*x^i, i = 1..2)", {"x": [1, 2, 3], "y": [2, 8, 18]}
    )
    assert result.params["a"][1] == pytest.approx(2)


def test_exported_code_stays_within_the_entries_that_conditions_leave():
    formula = "sum(where(i < 3, x[i+1]*x[i], 0) + where(i > 1, x[i-1]^2, 0), i = 1..3)"
    exported = {}
    exec(symgd.derive(formula).to_python(), exported)
    assert list(exported["gradient"](np.array([1.0, 2, 3]))) == [4, 8, 2]


def test_data_are_numbered_from_0_wherever_index_0_turns_up():
    data = {"to": np.array([1, 2, 3]), "b": np.array([10, 20, 30])}
    problem = compiled("sum(b[to[i]]*x[i], i = 1..2) + to[0]*t", data=data)
    assert problem.objective()(np.ones((1, 3)), Order.GRADIENT).gradient.tolist() == [[1, 20, 30]]


def test_a_fixed_vector_can_be_looked_into():
    problem = compiled("sum(i*x[c[i]], i = 2..4)", fixed={"c": [7, 5, 7]})
    assert problem.layout.labels == ["x[5]", "x[6]", "x[7]"]
    assert problem.objective()(np.ones((1, 3)), Order.GRADIENT).gradient.tolist() == [[3, 0, 6]]


SQUARES = "sum(sum(y[i, k]^2, k = 1..2), i = 0..2)"


@pytest.mark.parametrize(
    ("formula", "options", "said"),
    [
        (
            "sum(A[i+1, 2]*x[i], i = 1..6)",
            {},
            ["A has 6 × 6", "7 × 2", "A[i + 1, 2] reaches A[7, 2]"],
        ),
        ("sum(b[i]*x[i], i = 0..6)", {}, ["b has 6", "need 7", "b[0..6]"]),
        ("sum(b[i-2]*x[i], i = 1..6)", {}, ["b has 6", "reaches b[-1]"]),
        ("sum(A[to[i] + 1, 1]*x[i], i = 1..6)", {}, ["A has 6 × 6", "reaches A[7, 1]"]),
        ("sum(A[i]*x[i], i = 1..6)", {}, ["A has 6 × 6", "2 indices", "A[i] has 1"]),
        ("sum(x[b[i]], i = 1..6)", {}, ["b[i] must be a whole number"]),
        ("x[1]^2 + x[1, 2]^2", {}, ["x has 1 index", "x[1, 2]"]),
        ("sum(x[i]^2, i = 9..1)", {}, ["i = 9..1 has no terms"]),
        ("t^2 + sum(x[i]^2, i = 1..0)", {}, ["x has no entries"]),
        (
            SQUARES,
            {"start": {"y": np.ones((2, 3))}},
            ["start gives y 2 × 3", "y[0..2, 1..2]", "3 × 2"],
        ),
        (SQUARES, {"bounds": {"y": ([0, 0], None)}}, ["bounds gives y 2 values", "3 × 2"]),
        (
            "sum(x[c[i]]^2, i = 1..3)",
            {"fixed": {"c": [1, 2]}},
            ["fixed gives c 2 values", "c[1..3]"],
        ),
    ],
)
def test_a_wrong_shape_or_index_is_refused_with_both_sizes(formula, options, said):
    data = {name: array for name, array in DATA.items() if f"{name}[" in formula}
    with pytest.raises(symgd.InputError) as refusal:
        symgd.minimize(formula, **options, **({"data": data} if data else {}))
    assert [part for part in said if part not in str(refusal.value)] == [], refusal.value


def test_a_large_problem_is_freed_with_its_result_and_pickles_without_its_patterns():
    problem = compiled("sum((x[i] - i)^4, i = 1..2000)", "x[i] <= x[i+1] for i = 1..1999")
    point = np.ones((1, 2000))
    cost = problem.nlp.evaluate(point, Order.HESSIAN).cost
    stored = pickle.dumps(problem)
    assert len(stored) < 8 * point.nbytes
    assert pickle.loads(stored).nlp.evaluate(point, Order.COST).cost == cost
    variables = weakref.ref(problem.variables)
    del problem
    gc.collect()
    assert variables() is None
