"""What the options say of the misfit of a row: its loss, its uncertainties and its range."""

from collections.abc import Collection
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..symbolic.algebra import number
from ..symbolic.functions import is_comparison
from ..symbolic.tree import names
from .parsing import Vocabulary, parse

type Sigma = str | float  # a header, a formula in the columns, or one number for all rows


@dataclass(frozen=True)
class Weighing:
    loss: str = "squares"
    sigma: tuple[tuple[str | None, Sigma], ...] = ()  # each with its output, unless it is for all
    x_sigma: tuple[tuple[str | None, str], ...] = ()
    support: tuple[tuple[str | None, tuple[float, float]], ...] = ()
    censored: tuple[tuple[str | None, str], ...] = ()

    @property
    def texts(self) -> list[str]:
        return [sigma for _, sigma in self.sigma if isinstance(sigma, str)]

    @property
    def columns(self) -> list[str]:
        """Those that the data must have."""
        headers = (text for text in self.texts if not _names_in(text))
        return [*headers, *(column for _, column in (*self.x_sigma, *self.censored))]

    @property
    def used(self) -> list[str]:
        """The names within its formulas."""
        return [name for text in self.texts for name in _names_in(text)]

    def sigmas(
        self, columns: Collection[str], parameters: Collection[str]
    ) -> dict[str | None, Expr]:
        return {output: _read(sigma, columns, parameters) for output, sigma in self.sigma}


def _names_in(text: str) -> list[str]:
    """None, unless the text could be a formula. A header such as dy/mV could."""
    try:
        lines = parse(text, (), Vocabulary(draft=True)).lines
    except InputError:
        return []
    return [] if lines == (sp.Symbol(text),) else names(*lines)


def _read(sigma: Sigma, columns: Collection[str], parameters: Collection[str]) -> Expr:
    if not isinstance(sigma, str):
        return number(sigma)
    if sigma in columns:
        return sp.Symbol(sigma)
    *others, formula = parse(sigma, (), Vocabulary(frozenset(columns))).lines
    if others or is_comparison(formula):
        raise InputError(f"sigma is {sigma!r:.60}. Give a column or one formula, such as 0.05*y.")
    for name in (name for name in names(formula) if name not in columns):
        fix = f"To fit the spread, write the model as y ~ normal(..., {sigma:.60})."
        raise InputError(
            f"sigma is {sigma!r:.60}, and neither that nor {name} is a column. "
            + (
                fix
                if name in parameters
                else "Give a column, a number or a formula in the columns."
            )
        )
    return formula
