"""A derivation in C99, with nothing beyond math.h."""

from typing import Any

import sympy as sp
from sympy import Expr

from ...codegen.program import Language, Program
from ...errors import InputError
from ...symbolic.functions import FUNCTIONS, INTERNAL, source
from ...symbolic.printing import Binding, Piece
from . import Style

_POLYGAMMA = """\
/* By its recurrence up to a large x, and there by its asymptotic series. */
static double polygamma(double n, double x)
{
    static const double bernoulli[] = {1/6., -1/30., 1/42., -1/30., 5/66., -691/2730., 7/6.};
    double sum = 0.0;
    if (x < -1e7) return NAN;
    for (; x < 20 + n; x++) sum += tgamma(n + 1)/pow(x, n + 1);
    sum += (n ? tgamma(n)/pow(x, n) : -log(x)) + tgamma(n + 1)/(2*pow(x, n + 1));
    for (int k = 2; k <= 14; k += 2)
        sum += bernoulli[k/2 - 1]*tgamma(k + n)/(tgamma(k + 1)*pow(x, k + n));
    return fmod(n, 2) ? sum : -sum;
}"""
_LAMBERTW = """\
/* The principal branch, by Newton's method on w + log(w/x) = 0. */
static double real_lambertw(double x)
{
    double near = sqrt(1 + exp(1.0)*x);
    double w = x > 3 ? log(x/log(x)) : exp(1.0)*x/(1 + exp(1.0)*x + near)*log1p(near);
    for (int k = 0; k < 6 && x != 0 && near > 1e-7; k++) w = w/(1 + w)*(1 + log(x/w));
    return near <= 1e-7 ? sqrt(2.0)*near - 1 : w;
}"""
_WRIGHTOMEGA = """\
/* Lambert's W of exp(x), which beyond 700 is x - log(W). */
static double wrightomega(double x)
{
    double w = x;
    if (x < 700) return real_lambertw(exp(x));
    for (int k = 0; k < 6; k++) w = x - log(w);
    return w;
}"""
# C's own fmax and fmin return the other argument where one is NaN.
_HELPERS = {
    "polygamma": _POLYGAMMA,
    "real_lambertw": _LAMBERTW,
    "wrightomega": _WRIGHTOMEGA,
    "nan_max": "static double nan_max(double a, double b) { return isnan(a) || a > b ? a : b; }",
    "nan_min": "static double nan_min(double a, double b) { return isnan(a) || a < b ? a : b; }",
}
_TYPES = {"number": "double "}


class _C(Language):
    assignment = "double {} = {};"
    loop = "for (long {0} = {1}; {0} < {2}; {0}++) {{"
    loop_end = ("}",)
    addition = "{} += {};"
    row_addition = "{} += ({})/rows;"
    cell = "{}[row]"
    matrix_cell = "{0}[row*{2} + {1}]"
    hessian_cell = "h[{0}*{2} + {1}]"
    as_real = "((double){})"
    as_whole = "lround({})"

    def power(self, base: Expr, exponent: Expr) -> Piece:
        if base is sp.E:
            return self.call("exp", (exponent,))
        return Piece(f"pow({self.piece(base).text}, {self.piece(exponent).text})")

    def call(self, name: str, args: tuple[Expr, ...]) -> Piece:
        function = FUNCTIONS.get(name) or INTERNAL[name]
        if function.c == "":
            raise InputError(
                f"Standard C has no {name.split()[-1]}. Export this formula as python."
            )
        texts = [self.at_least(arg, Binding.ATOM) for arg in args]
        return Piece(source(function.c or function.numpy, name, texts))


def render(derivation: Any, style: Style) -> str:
    program = Program(derivation, _C())
    size, has_rows = program.layout.size, derivation.problem.model is not None
    given = [_TYPES.get(kind, "const double *") + name for name, kind in program.arguments]
    inputs = ", ".join(["const double *p", *["long rows"] * has_rows, *given])
    names = ", ".join(["p", *["rows"] * has_rows, *(name for name, _ in program.arguments)])
    zero = f"isnan(value({names})) ? NAN : 0.0" if program.has_domain else "0.0"
    frames = {
        "value": (f"double value({inputs})", "double cost = 0.0;", ["return cost;"]),
        "gradient": (f"void gradient({inputs}, double *g)", _cleared("g", size, zero), []),
        "hessian": (f"void hessian({inputs}, double *h)", _cleared("h", size**2, zero), []),
    }
    functions = []
    for function, (unpacking, work) in program.bodies().items():
        heading, opening, closing = frames[function]
        if has_rows:
            work = ["for (long row = 0; row < rows; row++) {", *(f"    {w}" for w in work), "}"]
        body = "".join(f"    {line}\n" for line in (*unpacking, opening, *work, *closing))
        functions.append(f"{heading}\n{{\n{body}}}")
    comments = [*program.comments(), "Matrices, the Hessian too, are stored row by row."]
    header = "/*\n" + "".join(f" * {line}".rstrip() + "\n" for line in comments) + " */"
    helpers = [text for name, text in _HELPERS.items() if f"{name}(" in "".join(functions)]
    return "\n\n".join([header, "#include <math.h>", *helpers, *functions])


def _cleared(array: str, size: int, zero: str) -> str:
    return f"{array}[0] = {zero}; for (long i0 = 1; i0 < {size}; i0++) {array}[i0] = {array}[0];"
