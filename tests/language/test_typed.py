"""Formulas as students type them, and as they are pasted from elsewhere."""

import math

import pytest
import sympy as sp

import symgd
from symgd import InputError


def assert_reads_as(typed, meant, **options):
    """`meant` is read by SymPy, which shares nothing with the grammar."""
    found = symgd.derive(typed, **options).cost_formula
    words = {"gamma", "beta", "N", "E"} & {symbol.name for symbol in found.free_symbols}
    true = sp.sympify(meant, {word: sp.Symbol(word) for word in words})
    assert found.free_symbols == true.free_symbols
    at = {symbol: 0.31 + 0.09 * k for k, symbol in enumerate(sorted(true.free_symbols, key=str))}
    assert complex(found.subs(at)) == pytest.approx(complex(true.subs(at)), rel=1e-12)


def pairs(text):
    return [tuple(part.strip() for part in row.split("  :  ")) for row in text.strip().splitlines()]


TEXTBOOK = r"""
    x^2 + 4xy + y^3             :  x**2 + 4*x*y + y**3
    x^2y + xy^2 + xyz           :  x**2*y + x*y**2 + x*y*z
    x1^2 + x1x2 - 3x_1x_2       :  x1**2 + x1*x2 - 3*x_1*x_2
    2πr^2 + 2πrh                :  2*pi*r**2 + 2*pi*r*h
    4pir^2                      :  4*pi*r**2
    xe^(-x) + te^-t             :  x*exp(-x) + t*exp(-t)
    Ae^(-kt)                    :  A*exp(-k*t)
    Asin(wt)                    :  A*sin(w*t)
    x^ay^b                      :  x**a*y**b
    xlnx + sinxcosx             :  x*log(x) + sin(x)*cos(x)
    e^xsinx + xsin(x)           :  exp(x)*sin(x) + x*sin(x)
    sint + cost                 :  sin(t) + cos(t)
    2*x*sinx                    :  2*x*sin(x)
    exp(-ln2*t/T)               :  exp(-log(2)*t/T)
    sin 2x cos 3x + ln x/x      :  sin(2*x)*cos(3*x) + log(x)/x
    ln|x - 2| + ln ln(x + 3)    :  log(Abs(x - 2)) + log(log(x + 3))
    sin^2(x) + cos²x + tan^3 x  :  sin(x)**2 + cos(x)**2 + tan(x)**3
    sin^-1(x) + tan⁻¹x          :  asin(x) + atan(x)
    log(x, b) + log_2 x         :  log(x)/log(b) + log(x)/log(2)
    2n! + (n + 1)!              :  2*factorial(n) + factorial(n + 1)
    [x + 1]^2 + exp[-x]         :  (x + 1)**2 + exp(-x)
    A[1 - exp(-k*t)]            :  A*(1 - exp(-k*t))
    k(x - 1)                    :  k*(x - 1)
    ½x² + eˣ + xⁿ⁺¹             :  x**2/2 + exp(x) + x**(n + 1)
    y = x^2*sin(x)              :  x**2*sin(x)
    z = x^2 + 4xy               :  x**2 + 4*x*y
    V = pi*r^2*h                :  pi*r**2*h
    -plogp + log₂x + ∛x          :  -p*log(p) + log(x)/log(2) + x**Rational(1, 3)
    N0e^(-kt) + w1x1            :  N0*exp(-k*t) + w1*x1
    𝑥𝑦 + 𝑒^𝑥 + sin(30°)         :  x*y + exp(x) + 1/2
    L = (w*x - y)^2             :  (w*x - y)**2
    f = k*(x - 1)               :  k*(x - 1)
    f(x) = ax^2 + bx + c        :  a*x**2 + b*x + c
"""
WORDS = r"""
    tau^2 + rate + cost^2 + t   :  tau**2 + rate + cost**2 + t
    theta^2 - sin(theta) + eta  :  theta**2 - sin(theta) + eta
    px^2 + py^2                 :  px**2 + py**2
    px*x^2 + py*y               :  px*x**2 + py*y
    (x - xc)^2 + (y - ymax)^2   :  (x - xc)**2 + (y - ymax)**2
    Vmax S/(Km + S) + m         :  Vmax*Symbol('S')/(Km + Symbol('S')) + m
    cos1*x + sin1 + E^2         :  cos1*x + sin1 + E**2
    De*(1 - e^(-a*(r - re)))    :  De*(1 - exp(-a*(r - Symbol('re'))))
    Ae^(-Ea/T) + dx             :  A*exp(-Ea/T) + dx
    `xy` + x + y                :  xy + x + y
"""
PASTED = r"""
    np.exp(-x**2) + math.sqrt(x)*np.pi          :  exp(-x**2) + sqrt(x)*pi
    np.sinc(x) + sinc(x) + np.e**x              :  sin(pi*x)/(pi*x) + sin(x)/x + exp(x)
    np.power(x, 3) + np.maximum(x, 0.5)         :  x**3 + Max(x, 0.5)
    lambda x, y: x**2 if x > y else 2*y         :  2*y + Piecewise((x**2, x > y), (0, True))
    f = @(x) x.^2./(1 + x) .* sind(30)          :  x**2/(1 + x)/2
    =EXP(-x)*POWER(x,2)+PI()*$B$2               :  exp(-x)*x**2 + pi*B2
    =LOG(x)+LN(x)+IF(x>0;ATAN2(x;2);0)          :  log(x)/log(10) + log(x) + atan2(2, x)
    Sin[x]^2 + Log[2, x] + E^x + Pi x           :  sin(x)**2 + log(x)/log(2) + exp(x) + pi*x
    g[u_] := u^2; ArcTan[g[x], y]               :  atan2(y, x**2)
    \frac{1}{2}mv^2 + mgh                       :  m*v**2/2 + m*g*h
    $e^{-kt}\cos(\omega t + \phi)$              :  exp(-k*t)*cos(omega*t + phi)
    \sin^2\theta + \cos x^2 + \log_{10} y       :  sin(theta)**2 + cos(x**2) + log(y)/log(10)
    \sqrt[3]{x} + \sqrt2 y + \frac12 \cdot z    :  x**Rational(1, 3) + sqrt(2)*y + z/2
    \left|x - \left|y\right|\right| \times 2    :  2*Abs(x - Abs(y))
    \beta_0 + \beta_{1} k_{\text{on}} \hat{y}   :  beta_0 + beta1*k_on*y_hat
    \Gamma(x) + \gamma \, (x + 1)               :  factorial(x - 1) + gamma*(x + 1)
    {\displaystyle g(x)=\binom{x}{2} k_BT}      :  x*(x - 1)/2*k_B*T
    \phi + 2\varphi + x_{\rm on}                :  phi + 2*varphi + x_on
    =MAX(x;0,5)                                 :  Max(x, 0.5)
    \prod_{i=1}^{3} (x + i)                     :  (x + 1)*(x + 2)*(x + 3)
    \begin{cases} 1 & x < 0 \\ x & x \ge 0 \end{cases}  :  x
"""


@pytest.mark.parametrize(("typed", "meant"), pairs(TEXTBOOK) + pairs(WORDS) + pairs(PASTED))
def test_what_has_one_honest_reading_is_read(typed, meant):
    assert_reads_as(typed, meant)


@pytest.mark.parametrize(
    ("typed", "words"),
    pairs(r"""
        ax^2 + bx + c       :  Write a*x, or `ax`
        b^2 - 4ac           :  Write a*c, or `ac`
        2*x + y + xy        :  Write x*y, or `xy`
        a*logx              :  Write log(x), or `logx`
        sin x^2             :  sin(x^2) or sin(x)^2
        sin x/2             :  sin(x/2) or sin(x)/2
        ln x y              :  log(x*y) or log(x)*y
        \ln x \, y          :  log(x*y) or log(x)*y
        e^xy                :  e^(x*y) or e^x*y
        1/xy                :  Write (x*y), or `xy`
        log2x               :  log2(x) or log(2*x)
        asinx               :  asin(x) or a*sin(x)
        acos(x) + bsin(x)   :  a*cos(...) or arccos(...)
        U(x)*V(x)           :  Write U*(x), or define it
        f(x + 1)            :  Write f*(x + 1), or define it
        σ(w*x + b)          :  σ*(w*x + b), or sigmoid
        m(10)               :  m[10]
        x^T A x             :  transpose
        x^{T} A x           :  transpose
        w^\top x            :  no transposes
        exp^(-x)            :  Write exp(...)
        E^x                 :  Write e, or `E`
        Pi*r^2              :  Write pi, or `Pi`
        LOG(x)              :  ln or log10
        =-x^2               :  (-x)^2. Write that, or -(x^2)
        =x^2^3              :  (a^b)^c
        norm(x, 1)          :  order of the norm
        2\frac{1}{2}x       :  added to it or multiply
        c + (x - xc)^2      :  Write x*c, or `xc`
        asin(2bx) + x       :  a*sin(...) or arcsin(...)
        xc^2 + c            :  Write x*c, or `xc`
        x.^2.^3             :  MATLAB reads
        \frac{d}{dx}x^2     :  no derivatives
        w^{(2)} x           :  number a layer
        1_000*x             :  no separators
        lg x                :  log10
        sin -x              :  Write sin(...)
        np.clip(x, 0, None)  :  in place of None
        =Sheet1!A1          :  other sheets
        A = xy; y = 10 - x  :  put it last
        n!!                 :  double factorial
        \int x dx           :  \int needs both limits
        \frac{x}{           :  lacks a }
        \sum_i x_i          :  both limits
    """),
)
def test_what_has_two_is_refused_with_both(typed, words):
    with pytest.raises(InputError) as refusal:
        symgd.derive(typed)
    assert words in str(refusal.value)


@pytest.mark.parametrize("word", ["softmax", "erfi", "besselk", "round"])
def test_no_hint_leads_from_a_missing_function_to_a_wrong_answer(word):
    with pytest.raises(InputError) as refusal:
        symgd.derive(f"{word}(x + 1)")
    assert "Define it" in str(refusal.value)
    assert "*" not in str(refusal.value) and "Did you mean" not in str(refusal.value)


def test_a_declared_name_settles_a_word():
    assert_reads_as("ax^2 + bx + c", "a*x**2 + b*x + c", wrt="x")
    assert symgd.minimize("(xy - 2)^2 + x^2 + y^2", {"xy": 0}).params["xy"] == pytest.approx(2)


def test_the_constraints_settle_a_word_too():
    result = symgd.maximize("lw", subject_to="2l + 2w = 40")
    assert result.params == pytest.approx({"l": 10, "w": 10})
    assert "lw is read as l*w." in result.notes


def test_a_word_that_is_kept_though_it_might_be_a_product_is_reported():
    assert "xc is read as one name, and not as x*c." in symgd.minimize("(x - xc)^2 + x^2").notes


def test_constraints_mean_by_e_what_the_formula_does():
    assert symgd.maximize("x + e^0", subject_to="x <= e").params == pytest.approx({"x": math.e})
    assert symgd.maximize("e", subject_to="e^2 <= 4").params == pytest.approx({"e": 2})


def test_matlab_numbers_the_entries_of_a_vector_in_round_brackets():
    result = symgd.minimize("(x(1) - 3)^2 + (x(2) - x(1) - 1)^2")
    assert result.params["x"] == pytest.approx([3, 4])


@pytest.mark.parametrize(
    ("formula", "options", "variables"),
    [
        ("y = m*x + c", {}, ["m", "c"]),
        ("y = mx + c", {}, ["m", "c"]),
        ("v = Vmax*S/(Km + S)", {"wrt": ["Vmax", "Km"]}, ["Vmax", "Km"]),
        ("u = k*x; y = a*exp(u)", {"loss": "poisson"}, ["a", "k"]),
    ],
)
def test_with_no_data_a_model_is_still_a_model_and_says_so(formula, options, variables):
    derivation = symgd.derive(formula, **options)
    assert derivation.variables == variables
    assert derivation.cost_formula.has(sp.Sum)
    assert "read as a model" in " ".join(derivation.to_text().split())


def test_a_customary_column_in_wrt_asks_for_the_slope_of_the_right_side():
    derivation = symgd.derive("y = m*x + c", wrt="x")
    assert derivation.gradient == {"x": sp.Symbol("m")}
    assert "∂y/∂x = m" in derivation.to_text()


@pytest.mark.parametrize(
    ("typed", "constraints"),
    [
        ("x, y >= 0", ["x >= 0", "y >= 0"]),
        ("x >= 1, y <= x", ["x >= 1", "y <= x"]),
        ("x + y <= 3  # hours\nx - y >= 1;\n-x <= 2", ["x + y <= 3", "x - y >= 1", "-x <= 2"]),
    ],
)
def test_one_text_may_list_several_constraints(typed, constraints):
    result = symgd.minimize("x^2 + y^2", subject_to=typed)
    assert result.to_dict()["constraints"] == constraints


@pytest.mark.parametrize("typed", ["0 <= x, y <= 1", "x <= 1,5", "x + y <= 3\n-x + y <= 2"])
def test_a_list_of_constraints_with_two_readings_is_refused(typed):
    with pytest.raises(InputError):
        symgd.minimize("x^2 + y^2", subject_to=typed)


def test_a_start_and_bounds_need_no_name():
    assert symgd.minimise("(x^2 - 4)^2", -5).params == pytest.approx({"x": -2})
    assert symgd.minimize("(x + 1)^2 + (y - 1)^2", bounds=(0, None)).params == {"x": 0, "y": 1}
    assert symgd.minimize("x^2", 1, lr=0.25, iterations=2).params == {"x": 0.25}
    with pytest.raises(InputError, match="Write x=1,y=1"):
        symgd.minimize("x^2 + y^2", 5)
    with pytest.raises(InputError, match="another word for rate"):
        symgd.minimize("x^2", 5, lr=0.1, rate=0.1)
