"""SymPy functions for what SymPy itself would write out, so that a short form stays short."""

from typing import Any

import mpmath
import numpy as np
import sympy as sp
from sympy import Expr


class sigmoid(sp.Function):
    """1/(1 + exp(-u))."""

    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        return sp.S.Half if u.is_zero else None

    @staticmethod
    def _imp_(u: Any) -> Any:  # for lambdify
        return (
            1 / (1 + mpmath.exp(-u)) if isinstance(u, mpmath.mpf) else np.exp(-np.logaddexp(0, -u))
        )

    def fdiff(self, argindex: int = 1) -> Expr:
        return self * (1 - self)

    def doit(self, **hints: Any) -> Expr:
        return 1 / (1 + sp.exp(-self.args[0].doit(**hints), evaluate=False))

    def _eval_rewrite_as_exp(self, u: Expr, **hints: Any) -> Expr:
        return 1 / (1 + sp.exp(-u))

    def _eval_evalf(self, prec: int) -> Expr | None:
        return self.doit()._eval_evalf(prec) if self.is_number else None

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        call = rf"\sigma\left({printer._print(self.args[0])}\right)"
        return call if exp is None else f"{call}^{{{exp}}}"


class real_root(sp.Function):
    """The root of an odd degree that is real below zero, as in `sympy.real_root`."""

    @classmethod
    def eval(cls, u: Expr, degree: Expr) -> Expr | None:
        return sp.real_root(u, degree) if u.is_comparable or u.is_nonnegative else None

    @staticmethod
    def _imp_(u: Any, degree: Any) -> Any:
        return np.sign(u) * abs(u) ** ((0 * u + 1) / degree)

    def fdiff(self, argindex: int = 1) -> Expr:
        return self ** (1 - self.args[1]) / self.args[1]

    def doit(self, **hints: Any) -> Expr:
        u, degree = self.args
        return sp.sign(u) * sp.Abs(u) ** (1 / degree)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        root = rf"\sqrt[{self.args[1]}]{{{printer._print(self.args[0])}}}"
        return root if exp is None else f"{root}^{{{exp}}}"
