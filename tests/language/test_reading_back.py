"""What symgd writes, it reads as the same formula."""

import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import symgd
from symgd.symbolic.functions import FUNCTIONS, SPELLINGS

# Each is awkward in some notation. TeX sets x1 like x_1 and τ like tau, so one of each is here.
NAMES = ["x", "y", "t", "f", "T", "E", "x1", "k_on", "tau", "gamma", "sigma", "rate", "Km"]
NAMES += ["`xy`", "`ax`", "`e`", "`pi`", "`sinx`", "`exp`", "`Time (s)`", "`é%_b`", "`Pi`", "`Δx`"]
NUMBERS = ["1", "2", "3", "0.5", "1.25e-3", "1e2", "2.5e1", "pi", "np.e"]
UNARY = [name for name, function in FUNCTIONS.items() if function.arity == 1 and name in SPELLINGS]
SHAPES = [
    *["{} + {}", "{} - ({})", "({})*({})", "({})*({})", "({})/({})", "({})^({})", "-({})"],
    *["({})^2", "({})^(-1)", "({})^(2/3)", "e^({})", "exp({})", "abs({})", "({})!", "2*({})/3"],
    *["max({}, {})", "atan2({}, {})", "mod({}, {})", "besselj(1, {})", "polygamma(1, {})"],
    *["where({} < 1, {}, 2)", "where(0 <= {} <= 1, 1, {})", "voigt({}, 1, {})", "log({}, 3)"],
    *["({})*sum(i*v[i]*v[i+1], i = 1..2)", "sum(v[j], j = 1..3)/({})", "gaussian({}, 1, {})"],
]
SHAPE = st.sampled_from(SHAPES) | st.sampled_from(UNARY).map(lambda name: name + "({})")
PARTS = st.recursive(
    st.sampled_from(NAMES + NUMBERS),
    lambda parts: st.builds(str.format, SHAPE, parts, parts),
    max_leaves=6,
)
FORMULAS = PARTS | st.builds("u = {}; g(m) = m*({}); u*g(u) + {}".format, PARTS, PARTS, PARTS)


def as_text(derivation, **choices):
    """The lines between the report's title and its list of variables."""
    report = derivation.to_text(width=2000, **choices)
    return report[report.index("\n") : report.index("\n  Variable")]


def as_latex(derivation):
    block = re.search(r"\\begin\{align\*\}.*?\\end\{align\*\}", derivation.to_latex(), re.S)[0]
    assume(r"\text{where}" not in block)  # a long part was given a name below the formula
    return block


def values(derivation):
    order = sorted(derivation.variables)
    point = [0.3 + 0.07 * order.index(name) for name in derivation.variables]
    return order, derivation.fun(point)


@settings(derandomize=True, max_examples=250, deadline=None, database=None)
@given(FORMULAS)
def test_text_json_and_latex_read_back_as_the_same_formula(formula):
    try:
        derivation = symgd.derive(formula)
    except symgd.InputError:  # such as log(-1)
        assume(False)
    names, value = values(derivation)
    written = [derivation.to_dict()["formula"], as_text(derivation), as_latex(derivation)]
    if formula.isascii():
        written.append(as_text(derivation, ascii=True))
    for text in written:
        # With no data, `f = a*x` would be a model.
        again = symgd.derive(re.sub(r"(?m)^\s*(f|F) &?= ", "", text))
        assert values(again) == (names, pytest.approx(value, rel=1e-9, nan_ok=True)), text
