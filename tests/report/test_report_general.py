"""What a report states for a general index, checked entry by entry against differences."""

import math
import operator
from itertools import product

import numpy as np
import pytest
import sympy as sp

import symgd
from symgd.report.document import FOR, IF, Equations
from symgd.report.sections import compose
from symgd.symbolic.tree import Applied, Call, Indexed, Numeral, Plus, Power, Slope, Sum, Times

CALLS = {
    **{name: getattr(math, name) for name in ("sin", "cos", "exp", "log", "sqrt")},
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "and": operator.and_,
    "min": min,
    "max": max,
    "mod": operator.mod,
}


class Reader:
    """Works out a printed formula as a reader would, one term at a time."""

    def __init__(self, values, lines=()):
        self.values, self.random = values, np.random.default_rng(1)
        named = (
            e for e in lines if isinstance(e.left, Applied | sp.Symbol) and e.links[0][0] == "="
        )
        self.defined = {line.left.name: (line.left.args, line.links[-1][1]) for line in named}

    def __call__(self, expr, at):
        if isinstance(expr, Sum):
            term, index, *ends = expr.args
            first, last = (round(self(end, at)) for end in ends)
            return sum(self(term, at | {index.name: k}) for k in range(first, last + 1))
        if isinstance(expr, Indexed):
            key = self.key(expr, at)
            if key[0] == "λ" and key not in self.values:  # the Lagrangian's line comes first
                assert self.random, f"{key} is no multiplier"
                self.values[key] = self.random.normal()
            return self.values[key]
        if isinstance(expr, Call) and expr.name == "where":
            return self(expr.args[1 if self(expr.args[0], at) else 2], at)
        if isinstance(expr, Slope):
            return self.slope(expr.args[0], self.key(expr.args[1], at))
        args = [self(arg, at) for arg in expr.args]
        if isinstance(expr, Applied | sp.Symbol):
            if expr.name in at or expr.name not in self.defined:
                return at[expr.name] if expr.name in at else self.values[expr.name,]
            formal, body = self.defined[expr.name]
            indices = {name: value for name, value in at.items() if isinstance(value, int)}
            return self(body, indices | {a.name: v for a, v in zip(formal, args, strict=True)})
        if isinstance(expr, Call):
            return CALLS[expr.name](*args)
        if isinstance(expr, Plus | Times | Power):
            return {Plus: sum, Times: math.prod, Power: lambda a: a[0] ** a[1]}[type(expr)](args)
        return float(expr.name if isinstance(expr, Numeral) else expr)

    def key(self, entry, at):
        name, *indices = entry.args or [entry]
        return (name.name, *(round(self(index, at)) for index in indices))

    def slope(self, expr, key):
        here, sides = self.values[key], []
        for step in (1e-6, -1e-6):
            self.values[key] = here + step
            sides.append(self(expr, {}))
        self.values[key] = here
        return (sides[0] - sides[1]) / 2e-6

    def holds(self, note, word, at):
        tests = [part for part in note[1:] if not isinstance(part, str)]
        return not note or note[0] is not word or all(self(test, at) for test in tests)

    def stated(self, lines, key, indices):
        """The value that each equation for this entry gives."""
        at, found = dict(zip(indices, key[1:], strict=False)), []
        for line in lines:
            if line.left is not None:
                entry = line.left.args[1]
                is_named = (entry.args or [entry])[0].name == key[0]
                applies = is_named and self.key(entry, at) == key and self.holds(line.note, FOR, at)
                found += [0.0] * applies
            sign, term = line.links[0]
            if applies and (line.left is not None or sign != "=") and self.holds(line.note, IF, at):
                found[-1] += self(term, at) * (-1 if sign == "-" else 1)
        return found


def lines_of(section):
    return [line for b in section.blocks if isinstance(b, Equations) for line in b.lines]


def check(formula, subject_to=(), n=7):
    fixed = {"n": n} if "..n" in f"{formula}{subject_to}" else {}
    derivation = symgd.derive(formula, subject_to=list(subject_to), fixed=fixed)
    sections = {s.title: lines_of(s) for s in compose(derivation, False, False).sections}
    point = np.random.default_rng(0).uniform(0.5, 1.5, len(derivation.variables))
    keys = [(s.name, *at) for s in derivation.compiled.layout.spans for at in product(*s.axes)]
    del sections["Derivation"]
    values = dict(zip(keys, point, strict=True)) | {("n",): n, ("λ",): 0.7}
    read = Reader(values, [line for lines in sections.values() for line in lines])
    indices = [index.name for index in derivation.problem.entry_indices]
    assert read(sp.Symbol("f"), {}) == pytest.approx(derivation.fun(point))
    read(sp.Symbol("L" if subject_to else "f"), {})
    read.random = None
    slopes = zip(keys, derivation.jac(point), derivation.compiled.unused, strict=True)
    for key, slope, is_unused in slopes:
        exact = derivation.problem.gradient[key[0]]
        assert read(exact, dict(zip(indices, key[1:], strict=False))) == pytest.approx(slope)
        for title, owner in {"Gradient": "f", "Lagrangian": "L"}.items():
            if title in sections and not is_unused:
                lines = [e for e in sections[title] if isinstance(e.left, Slope | None)]
                expected = read.slope(sp.Symbol(owner), key)
                stated = read.stated(lines, key, indices)
                assert stated == [pytest.approx(expected, rel=1e-5, abs=1e-6)], (title, key)


@pytest.mark.parametrize(
    "formula",
    [
        "sum(100*(x[i]^2 - x[i+1])^2 + (x[i] - 1)^2, i = 1..n-1)",
        "sum(sum(S[i, j]*w[i]*w[j], j = 1..n), i = 1..n)",
        "sum(sum(1/sqrt(1 + (x[i] - x[j])^2), j = i+1..n), i = 1..n-1)",
        "sum(sum(x[j]*x[i+1]*j, j = i-1..i+2), i = 1..n)",
        "sum(sum(sum(x[i]*x[j]^2*x[k]^3, k = j..n), j = i..n), i = 1..n)",
        "sum(sum(i*a[j]*x[i-j]^2, j = 0..i), i = 0..n)",
        "sum(i*x[i]*x[n+1-i]^2, i = 1..n)",
        "sum((x[2i] - x[2i-1]^2)^2, i = 1..n)",
        "sum(x[i]^2*x[mod(i, n) + 1], i = 1..n)",
        "log(sum(exp(x[i]), i = 1..n))*sum(x[i]*sum(x[j], j = 2..n), i = 1..n) + x[1]*x[n]",
        "sum(sum((v[i+1, j] - v[i, j])^2*v[j, i], j = 0..n), i = 0..n) + sum(v[i, i]^3, i = 1..n)",
        "sum(sum(sum(t[i, j, k]*t[k, i, j]^2, k = 1..3), j = 1..3), i = 1..3)",
        "sum(where(i <= 3, x[i]^2, sin(x[i+1])), i = 1..n)",
        "r[i] = x[i+1] - x[i]^2; sum(r[i]^2*r[i+1], i = 1..n)",
        "r = x[i] - y[i+1]; s = sum(r^2, i = 1..n); a*sqrt(s)",
        "h = 2a; g(a, b) = a*b*h*sin(a + b); q(a) = g(a, a^2)^2; sum(q(x[i])*g(a, x[i]), i = 1..n)",
    ],
)
def test_the_gradient_holds_for_every_entry(formula):
    check(formula)


@pytest.mark.parametrize(
    ("formula", "subject_to"),
    [
        (
            "arc(p) = sqrt(1 + p^2); sum(x[i]*arc(u[i]) + x[i+1]*arc(u[i+1]), i = 0..n-1)",
            [
                "x[i+1] - x[i] = h*(u[i] + u[i+1])/2 for i = 0..n-1",
                "sum(arc(u[i]) + arc(u[i+1]), i = 0..n-1)*h/2 = 4",
                "x[n] = 3",
            ],
        ),
        (
            "bend(p, q, s) = 2*p*s - q*(p + s); -sum(r[i], i = 1..n)",
            ["bend(r[i-1], r[i], r[i+1]) <= 0 for i = 2..n-1", "bend(r[n], 2, r[n]) <= 0"],
        ),
        (
            "h = T/n; T",
            [
                "y[i+1, k] - y[i, k] = h*y[i, k+2] for i = 0..n-1, k = 1..2",
                "y[i+1, 3] = y[i, 4]*cos(u[i]) for i = 0..n-1",
                "y[n, k] = 0 for k = 1..4",
            ],
        ),
        (
            "sum(sum(x[i, j]^2, j = 1..3), i = 1..n)",
            ["sum(x[i, j], j = 1..3) = i for i = 1..n", "sum(x[i, j], i = 1..n) <= 9 for j = 1..3"],
        ),
        ("sum(x[i], i = 1..n)", ["(x[i] - x[j])^2 >= 1 for i = 1..n-1, j = i+1..n"]),
        ("sum(x[i]^2, i = 1..n)", ["sum(j*x[j], j = 1..i) >= i for i = 1..n"]),
        ("sum(x[i]^2, i = 0..n+2)", ["sum(x[i+2]*sin(x[j-1]), j = i+1..n) = 1 for i = 0..n"]),
        ("a^2 + b^2", ["a + b*i >= sin(i) for i = 1..n"]),
    ],
)
@pytest.mark.parametrize("n", [3, 7])
def test_the_lagrangian_is_stationary_as_stated(formula, subject_to, n):
    check(formula, subject_to, n)


def flat(result):
    return " ".join(str(result).split())


def test_a_double_sum_leaves_a_sum_for_each_entry_that_it_holds():
    text = flat(symgd.derive("sum(sum(S[i, j]*w[i]*w[j], j = 1..n), i = 1..n)", wrt="w"))
    assert "∂f/∂wₖ = Σ[j=1..n] Sₖ,ⱼ wⱼ + Σ[i=1..n] Sᵢ,ₖ wᵢ for 1 ≤ k ≤ n" in text


def test_a_triangle_narrows_the_sum_that_is_left():
    text = flat(symgd.derive("sum(sum(x[i]*x[j], j = i+1..n), i = 1..n-1)"))
    assert "∂f/∂xₖ = Σ[j=k + 1..n] xⱼ + Σ[i=1..k - 1] xᵢ for 1 ≤ k ≤ n" in text


def test_the_ends_of_a_vector_get_their_own_equations_and_names_are_kept():
    text = flat(
        symgd.derive(
            "arc(p) = sqrt(1 + p^2); sum(arc(x[i]), i = 1..n)",
            subject_to="x[i] <= x[i+1] for i = 1..n-1",
        )
    )
    assert "L = f - Σ[i=1..n - 1] λᵢ (xᵢ - xᵢ₊₁)" in text
    assert "∂L/∂x₁ = arc_p(x₁) - λ₁ = 0" in text
    assert "∂L/∂xₖ = arc_p(xₖ) - λₖ + λₖ₋₁ = 0 for 2 ≤ k ≤ n - 1" in text
    assert "∂L/∂xₙ = arc_p(xₙ) + λₙ₋₁ = 0" in text
    assert "arc_p(p) = ∂arc(p)/∂p = p/sqrt(1 + p²)" in text
    assert "λᵢ (xᵢ - xᵢ₊₁) = 0 for i = 1..n - 1 with λᵢ ≤ 0" in text


def test_a_model_with_a_matrix_keeps_its_names():
    data = {"x": np.eye(6, 2), "y": np.arange(6.0)}
    text = flat(symgd.derive("z = dot(w, x) + b; y = exp(z)", data=data))
    assert "rᵢ = yᵢ - exp(zᵢ)" in text
    assert "∂J/∂wₖ = -(2/n) Σ rᵢ xᵢ,ₖ exp(zᵢ) for 1 ≤ k ≤ 2" in text
