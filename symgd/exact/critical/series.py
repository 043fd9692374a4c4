"""Taylor series in several variables, with exact coefficients, up to a given degree."""

from collections.abc import Iterable, Mapping, Sequence

import sympy as sp
from sympy import Expr

from ..solving.budget import TooHardError, spend
from ..solving.enclosure import is_undefined
from ..solving.factors import ONE, ZERO, derivative, expanded, substituted, tidy
from ..solving.signs import NULL, Region

type Degrees = tuple[int, ...]
type Series = dict[Degrees, Expr]
_U = sp.Dummy("u", real=True)


class Expansion:
    """Arithmetic on series in `count` variables, cut off above the degree `order`."""

    def __init__(self, count: int, order: int, region: Region) -> None:
        self.count, self.order, self.region = count, order, region
        self.origin = (0,) * count

    def unit(self, *places: int) -> Degrees:
        return tuple(places.count(k) for k in range(self.count))

    def total(self, terms: Iterable[tuple[Degrees, Expr]]) -> Series:
        like: dict[Degrees, list[Expr]] = {}
        for degrees, coefficient in terms:
            like.setdefault(degrees, []).append(coefficient)
        sums = ((degrees, expanded(sp.Add(*parts))) for degrees, parts in like.items())
        return {degrees: coefficient for degrees, coefficient in sums if coefficient != 0}

    def times(self, first: Series, second: Series) -> Series:
        spend(0.3 * len(first) * len(second))
        return self.total(
            (tuple(map(sum, zip(i, j, strict=True))), a * b)
            for i, a in first.items()
            for j, b in second.items()
            if sum(i) + sum(j) <= self.order
        )

    def pruned(self, series: Series) -> Series:
        """Without the coefficients that are 0 in disguise."""
        return {d: c for d, c in series.items() if self.region.signs(c) != NULL}

    def of(self, expr: Expr, place: Mapping[Expr, Expr]) -> Series:
        """In the distances from a place, at which the expression must be analytic."""
        done = {
            x: self.total([(self.origin, value), (self.unit(k), ONE)])
            for k, (x, value) in enumerate(place.items())
        }

        def visit(node: Expr) -> Series:
            if node not in done:
                done[node] = convert(node)
            return done[node]

        def convert(node: Expr) -> Series:
            if not node.has(*place):
                return self.total([(self.origin, node)])
            if node.is_Add:
                return self.total(term for arg in node.args for term in visit(arg).items())
            if node.is_Mul:
                product = {self.origin: ONE}
                for arg in node.args:
                    product = self.times(product, visit(arg))
                return product
            if node.is_Pow and node.base.has(*place) and node.exp.has(*place):
                return visit(sp.exp(node.exp * sp.log(node.base), evaluate=False))
            varying = [arg for arg in node.args if arg.has(*place)]
            outer = node.func(*(_U if arg in varying else arg for arg in node.args))
            return self._composed(outer, visit(varying[0]))

        return visit(expr)

    def _composed(self, outer: Expr, inner: Series) -> Series:
        centre = tidy(inner.get(self.origin, ZERO))
        is_whole_power = outer.is_Pow and outer.exp.is_Integer and outer.exp > 0
        is_singular = isinstance(outer, sp.log | sp.Abs) or (outer.is_Pow and outer.base == _U)
        if is_singular and not is_whole_power and 0 in self.region.signs(centre):
            raise TooHardError
        step = {degrees: c for degrees, c in inner.items() if any(degrees)}
        power, terms, n = {self.origin: ONE}, list[tuple[Degrees, Expr]](), 0
        while power and outer != 0:
            coefficient = substituted(outer, {_U: centre})
            if is_undefined(coefficient):
                raise TooHardError
            terms += self.times(power, self.total([(self.origin, coefficient)])).items()
            n += 1
            power = self.times(power, step)
            outer = tidy(derivative(outer, _U) / n) if power else ZERO
        return self.total(terms)

    def slope(self, series: Series, k: int) -> Series:
        return {_with(d, k, d[k] - 1): d[k] * c for d, c in series.items() if d[k]}

    def inserted(self, series: Series, k: int, value: Series) -> Series:
        """With a series in place of the variable k, by Horner's rule."""
        result: Series = {}
        for degree in range(max((d[k] for d in series), default=0), -1, -1):
            own = [(_with(d, k, 0), c) for d, c in series.items() if d[k] == degree]
            result = self.total([*self.times(result, value).items(), *own])
        return result


def _with(degrees: Sequence[int], k: int, degree: int) -> Degrees:
    return (*degrees[:k], degree, *degrees[k + 1 :])
