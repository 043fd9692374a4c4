"""Run arithmetic on symbols, and get it back as it was written."""

from dataclasses import dataclass

from sympy import Expr

from ...symbolic.algebra import number
from ...symbolic.printing import without_sign
from ...symbolic.tree import MINUS_ONE, Call, Plus, Power, Times, negated


@dataclass(frozen=True)
class Written:
    """Stands in for a number. SymPy's own operators would reorder and multiply out."""

    expr: Expr

    def __neg__(self) -> Written:
        rest = without_sign(self.expr)
        return Written(negated(self.expr) if rest is None else rest)

    def __add__(self, other: Written | float) -> Written:
        return Written(Plus(self.expr, _written(other).expr))

    def __sub__(self, other: Written | float) -> Written:
        return self + -_written(other)

    def __mul__(self, other: Written | float) -> Written:
        factors = self.expr.args if isinstance(self.expr, Times) else [self.expr]
        return Written(Times(*factors, _written(other).expr))

    def __truediv__(self, other: Written | float) -> Written:
        return self * Written(Power(_written(other).expr, MINUS_ONE))

    def __pow__(self, other: Written | float) -> Written:
        if other == 0.5:
            return Written(Call("sqrt", self.expr))
        return Written(Power(self.expr, _written(other).expr))

    def __radd__(self, other: float) -> Written:
        return _written(other) + self

    def __rsub__(self, other: float) -> Written:
        return _written(other) - self

    def __rmul__(self, other: float) -> Written:
        return _written(other) * self

    def __rtruediv__(self, other: float) -> Written:
        return _written(other) / self


def _written(value: Written | float) -> Written:
    return value if isinstance(value, Written) else Written(number(value))
