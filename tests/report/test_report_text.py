import math
import pickle
import re

import numpy as np
import pytest

import symgd
from symgd.report.digits import to_error
from symgd.report.notation.plain import Ascii, Unicode


def flat(result, **choices):
    return " ".join(result.to_text(width=100, **choices).split())


def test_the_default_report_tells_the_whole_story_in_order_on_one_screen():
    result = symgd.minimize("x^2 + sin(x)", {"x": 5}, rate=0.1, tol=1e-3)
    story = "f = x² + sin(x)", "df/dx = 2 x + cos(x)", "x := x - α df/dx", "optimum, after 39 steps"
    assert re.search(".*".join(map(re.escape, [*story, "x = -0.449", "0.821"])), flat(result))
    assert len(result.to_text(width=100).splitlines()) <= 24


def test_a_fit_is_explained_as_in_a_textbook(line):
    text = flat(line, explain=True)
    for expected in [
        "J = (1/n) Σ (yᵢ - (m xᵢ + c))²",
        "∂J/∂m = -(2/n) Σ xᵢ (yᵢ - (m xᵢ + c))",
        "J = (1/2) ((6 - (10 m + c))² + (11 - (20 m + c))²)",
        "500 m + 30 c = 280",
        "30 m + 2 c = 17",
        "m := 8 - 0.0001 × 3810 = 7.619",
        "c := 3 - 0.0001 × 217.57 = 2.978243",  # the slope once m has moved
    ]:
        assert expected in text


@pytest.mark.parametrize("verb", [symgd.minimize, symgd.maximize])
@pytest.mark.parametrize("method", ["gd", "momentum", "nesterov", "rmsprop", "adam"])
def test_the_printed_first_step_works_out_to_the_step_that_was_taken(verb, method):
    result = verb("cos(x) + x/3", {"x": 2}, method=method, rate=0.25, max_steps=1)
    text = result.to_text(explain=True, ascii=True, width=200)
    arithmetic, stated = re.findall(r"x := (2.*) = (.*)", text)[0]
    worked_out = symgd.derive(f"{arithmetic} + x").fun([0])
    assert worked_out == pytest.approx(result.params["x"], rel=1e-6)
    assert float(stated) == pytest.approx(result.params["x"], rel=1e-6)


def test_a_pickled_result_gives_the_same_report(results):
    for result in results.values():
        assert flat(pickle.loads(pickle.dumps(result)), explain=True) == flat(result, explain=True)


def test_to_maximize_is_to_climb():
    text = flat(symgd.maximize("-x^2", {"x": 1}, rate=0.1))
    assert "gradient ascent x := x + α df/dx" in text


def test_the_letters_of_the_report_give_way_to_the_users():
    text = flat(symgd.minimize("f^2 + alpha^2", {"f": 1, "alpha": 1}, rate=0.1))
    assert "alpha := alpha - rate ∂F/∂alpha" in text


@pytest.mark.parametrize("notation", [Ascii, Unicode])
@pytest.mark.parametrize("seed", range(25))
def test_a_printed_formula_reads_back_as_the_same_function(notation, seed, random_formula):
    formula = random_formula(seed).replace("where(x < y,", "min(")
    derivation, point = symgd.derive(formula), [0.7, 1.3, 0.4]
    printed = notation()(derivation.problem.partials["x"])
    again = symgd.derive(f"{printed} + 0*x*y*z")
    assert again.fun(point) == pytest.approx(derivation.jac(point)[0], rel=1e-10)


def test_formulas_keep_the_users_order_and_digits():
    assert "f = z - 1000 (x - 1.7e9) + 0.1234567890123456789 x/x" in flat(
        symgd.derive("z - 1000*(x - 1.7e9) + 0.1234567890123456789*x/x")
    )


def test_constraints_get_the_lagrangian_and_their_multipliers(results):
    # At (4, 6): raising 10 gains x = 4, and raising the bound gains y - x = 2.
    text = flat(results["limits"], explain=True)
    assert "L = f - λ₁ (x + y - 10) - λ₂ (y - 9)" in text
    assert "∂L/∂y = x - λ₁ - λ₂ = 0" in text
    assert "λ₂ ≥ 0" in text
    assert "x + y = 10 10 active λ₁ 4 y ≤ 9 6 slack λ₂ 0 x ≤ 4 4 active 2" in text


def test_rates_are_compared_in_one_table(results):
    text = flat(results["rates"])
    assert re.search(
        r"0\.1 \S+ \S+ 39 optimum 0\.5 \S+ \S+ 6 optimum 1\.2 \S+ \S+ \d+ diverged", text
    )


def test_a_search_lists_the_minima_that_it_met():
    assert re.search(r"The 2 minima.* 1 0 -?1 2 0 -?1$", flat(symgd.minimize("(x^2 - 1)^2")))


def test_a_wide_model_is_shown_in_matrices(results):
    text = flat(results["wide"])
    assert "(1/n) ‖y - (X w + b)‖²" in text
    assert "-(2/n) Xᵀ (y - (X w + b))" in text


def test_an_indexed_sum_has_one_partial_for_all_its_entries():
    text = flat(symgd.derive("sum((x[i+1] - x[i])^2, i = 1..4999)"))
    assert "∂f/∂xₖ = 2 (xₖ - xₖ₋₁) - 2 (xₖ₊₁ - xₖ) for 2 ≤ k ≤ 4999" in text
    assert "∂f/∂x₅₀₀₀ = 2 (x₅₀₀₀ - x₄₉₉₉)" in text


def test_a_rewritten_formula_says_so():
    assert "f = softplus(x) safe from overflow" in flat(symgd.derive("log(1 + exp(x))"))


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (2.41734, 0.0612, ["0.061", "2.417"]),
        (2.41734, 0.0996, ["0.10", "2.42"]),
        (12345.6, 234, ["230", "12350"]),
        (6.62607e-34, 8.1e-38, ["0.00081e-34", "6.62607e-34"]),
        (-0.0001, 0.5, ["0.50", "0.00"]),
        (0.5, math.nan, ["–", "0.5"]),
        (0.5, 0.0, ["0", "0.5"]),
    ],
)
def test_a_value_is_rounded_to_the_second_figure_of_its_error(value, error, expected):
    assert to_error(error, value) == expected


def test_a_fit_reports_its_uncertainty():
    # The slope is 1.9, the residuals' squares sum to 0.7, and t(0.975, 2) = 4.303.
    data = {"x": [0, 1, 2, 3, 4], "y": [1, 3, 4, 7, math.nan]}
    text = flat(symgd.fit("y = m*x + c", data, derived="both = m + c"))
    assert "n = 4" in text
    assert re.search("[Ll]eft out", text)
    assert "m 1.90 0.26 0.76 to 3.04" in text
    assert "m and c (-0.802)" in text
    assert "scaled by the residual variance (2 degrees of freedom)" in text
    assert "σ_both = sqrt(σ_m² + σ_c² + 2 cov(m, c))" in text
    assert "both is 2.80 ± 0.32"  # its variance is 0.07 + 0.245 - 2*0.105 in text


def test_parameters_without_an_error_say_why(decay):
    text = flat(symgd.fit("y = a*b*exp(-t/tau) + c", decay, bounds={"c": (None, 0.1)}))
    assert re.search(r"a \S+ – undetermined", text)
    assert "c 0.1 – on its bound" in text


def test_errors_that_were_not_asked_for_are_not_worked_out(decay):
    fit = symgd.fit("y = a + b*t", decay, errors=False)
    assert "not worked out" in flat(fit, explain=True)
    assert fit.render("csv").startswith("parameter,value\n")
    assert "uncertainty" not in vars(fit)


@pytest.mark.parametrize("width", [60, 100])
def test_every_report_keeps_to_its_width_and_to_ascii(results, width):
    for result in results.values():
        choices = {"explain": True, "trace": result.kind != "derivation", "width": width}
        plain = result.to_text(ascii=True, **choices)
        assert plain.isascii()
        assert max(map(len, f"{plain}\n{result.to_text(**choices)}".splitlines())) <= width


def test_names_come_out_as_typed_and_control_characters_do_not(results, odd_names, decay):
    assert all(name in flat(results["names"]) for name in odd_names)
    groups = symgd.fit("y = a + b*t", decay | {"run": ["\x1b[2J", "b"] * 20}, by="run")
    assert "\\x1b[2J" in flat(groups)


def test_named_parts_put_back_give_the_formula():
    formula = "exp(sin(x*y + x^3 + y^5 + 17)^2 + cos(x*y + x^3 + y^5 + 17)^3)/(1 + x^2*y^4 + x*y)"
    text = symgd.derive(formula).to_text(ascii=True, width=50).split("Variables")[0]
    whole, *parts = re.split(r" (u\d+) = ", " ".join(text.replace("where", "").split()))
    assert parts
    for name, part in list(zip(parts[::2], parts[1::2], strict=True)) * len(parts):
        whole = re.sub(rf"\b{name}\b", f"({part})", whole)
    point = [0.3, 0.8]
    assert symgd.derive(whole.split("f = ")[1]).fun(point) == symgd.derive(formula).fun(point)


def test_every_named_part_is_defined_below_the_equations_that_use_it(random_formula):
    texts = [symgd.derive(random_formula(seed, 5)).to_text(width=70) for seed in range(12)]
    blocks = [block for text in texts for block in text.split("\n\n") if "where" in block]
    assert blocks
    for block in blocks:
        used, defined = re.findall(r"u\d+", block), re.findall(r"^ +(u\d+) =", block, re.M)
        assert set(used) == set(defined) or "JSON" in block
        assert all(used.count(name) > 1 for name in defined)


def test_huge_problems_are_summarised():
    rng = np.random.default_rng(0)
    data = {"g": np.repeat(np.arange(500), 4), "x": rng.random(2000), "y": rng.random(2000)}
    nest = "x"
    for _ in range(25):
        nest = f"tanh(sqrt({nest}) + y)"
    huge = [
        (symgd.derive(" + ".join(f"(x{k} - x{k + 1})^2" for k in range(300))), False),
        (symgd.derive(nest), False),
        (symgd.fit("y = m*x + c", data, by="g"), False),
        (symgd.minimize("x^2", {"x": 1}, rate=1e-6, max_steps=20_000), True),
    ]
    assert all(len(result.to_text(trace=trace).splitlines()) < 250 for result, trace in huge)
    assert "Results of 500 groups: 500 optimum" in flat(huge[2][0])


def test_the_trace_has_a_row_for_each_step(line):
    rows = re.findall(
        r"^ +(\d+) +(\S+) +(\S+) +(\S+) +\S+ +\S+$", line.to_text(trace=True, width=100), re.M
    )
    assert [int(row[0]) for row in rows] == list(range(101))
    assert list(map(float, rows[1][1:])) == pytest.approx([7.619, 2.978243, 13096.447])
