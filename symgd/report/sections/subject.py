"""The problem that a report is about, with the letters that the report adds to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, count
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ...analysis.entries import Entries
from ...arrays import Mask
from ...compile.compiled import Compiled
from ...compile.fit import Fit
from ...compile.layout import Span
from ...exact.simplify import QUICK, THOROUGH, Effort, simplified
from ...exact.simplify.derivatives import Simplified
from ...language.letters import in_ascii
from ...language.losses import cross_entropy
from ...run.options import Options
from ...symbolic.backpropagation import Backpropagation
from ...symbolic.entrywise import Names
from ...symbolic.losses import Logistic
from ...symbolic.predictor import predicted_in
from ...symbolic.printing import as_divisor
from ...symbolic.problem import Model, Problem
from ...symbolic.specification import Definition, Specification
from ...symbolic.tree import (
    MINUS_ONE,
    ONE,
    ZERO,
    Call,
    Indexed,
    Plus,
    Power,
    Slope,
    Times,
    exact,
    is_call,
    leaves,
    substitute,
    walk,
)
from ..digits import numeral
from ..document import Line, Spelling, equation, excerpt
from ..marks import DOTS, Mark, RowSum
from .general import GeneralEntry

MOST_CONSTRAINTS = 20  # that are written out
_LISTED = 20  # values, up to which a report lists them all
_SPARE = ("qghuvw", "QGHUVW")  # letters for the parts of a likelihood
_FEW = 6  # entries of an array that are listed even beside more values than that


@dataclass(frozen=True)
class Subject:
    problem: Problem
    options: Options
    compiled: Compiled | None
    explains: bool = False  # whether the report derives the gradient, or only states it

    @cached_property
    def names(self) -> frozenset[str]:
        problem = self.problem
        defined = problem.written.intermediates
        roots = [problem.cost, *problem.roots, *(definition.expr for definition in defined)]
        own = {definition.name for definition in defined}
        own |= {problem.unused_symbol("n", "N").name} if problem.model else set()
        return frozenset(node.name for node in walk(roots) if node.is_Symbol) | own

    @property
    def spelling(self) -> Spelling:
        written = self.problem.written
        arrays = (d.name for d in written.intermediates if _takes_indices(d))
        return Spelling(written.logarithm, frozenset(arrays))

    @cached_property
    def _spellings(self) -> frozenset[str]:
        label = self.problem.written.label
        return frozenset(map(_spelling, self.names if label is None else [*self.names, label.name]))

    def letter(self, *wishes: str) -> sp.Symbol:
        """The first of these that no name of the user's could be taken for, as α for alpha."""
        numbered = (f"{wishes[0]}{k}" for k in count())
        free = (name for name in chain(wishes, numbered) if _spelling(name) not in self._spellings)
        return sp.Symbol(next(free))

    @cached_property
    def cost(self) -> sp.Symbol:
        label = self.problem.written.label
        if label is not None and label.name not in self.names:
            return sp.Symbol(label.name)
        return self.letter("J", "C") if self.problem.model else self.letter("f", "F")

    @cached_property
    def named(self) -> Specification | None:
        """For a formula with named quantities, which its derivatives keep. Its goal is `term`."""
        written, model = self.problem.written, self.problem.model
        has_parts = model and (
            model.outputs or (model.distribution and model.distribution.shorthands)
        )
        if not (written.quantities([written.goal]) or has_parts):
            return None
        if not model:
            return written
        losses, definitions = [], [*written.definitions]
        for output, residual in zip(model.each, self.residuals, strict=True):
            if output.distribution:
                loss, named = self._with_shorthands(output, {d.name for d in definitions})
                losses.append(loss)
                definitions += named
                continue
            signal = output.written_signal(written)
            if output.loss.of_residual:
                definitions.append(Definition(residual, signal))
                signal = residual
            losses.append(output.loss_of(signal, output.line.args[0]))
        goal = Plus(*losses) if losses[1:] else losses[0]
        return replace(written, goal=goal, definitions=tuple(definitions))

    def _with_shorthands(self, output: Model, taken: set[str]) -> tuple[Expr, list[Definition]]:
        """The loss of a distribution, with a letter for each density and each normalising total."""
        assert output.distribution is not None
        shorthands, letters = output.distribution.shorthands, {}
        for each in shorthands:
            letter, number = each.letter[0], each.letter[1:]
            wishes = (other + number for other in (letter, *_SPARE[letter.isupper()]))
            letters[each.part] = self.letter(*(name for name in wishes if name not in taken))

        def written(expr: Expr, own: Expr | None = None) -> Expr:
            short = substitute(expr, {p: name for p, name in letters.items() if p is not own})
            return output.written_signal(self.problem.written, short)

        definitions = [
            Definition(
                letters[s.part],
                written(s.part, s.part),
                logarithm=s.logarithm and written(s.logarithm),
            )
            for s in shorthands
        ]
        return written(output.distribution.posed), definitions

    @cached_property
    def backpropagation(self) -> Backpropagation | None:
        """For named quantities that hold no array."""
        if self.problem.ranks or not self.named:
            return None
        found = Backpropagation(self.named.goal, self.named, self.simplified)
        return found if found.bodies else None

    @cached_property
    def quantities(self) -> dict[Expr, Expr]:
        """What each name in `term` equals."""
        if self.named and self.problem.ranks:
            return self.named.quantities([self.named.goal])
        return self.backpropagation.bodies if self.backpropagation else {}

    @cached_property
    def residuals(self) -> list[sp.Symbol]:
        """One for each output."""
        count = len(self.problem.model.outputs) if self.problem.model else 0
        endings = [str(k + 1) for k in range(count)] or [""]
        return [self.letter(f"r{ending}", f"ρ{ending}") for ending in endings]

    def residual_lines(self) -> list[Line]:
        """Among named quantities, each residual and each density gets a name too."""
        own = self.problem.written.by_name
        named = (q for q in self.quantities if q.is_Symbol and q.name not in own)
        return [equation(self.for_row(r), self.for_row(self.quantities[r])) for r in named]

    @property
    def term(self) -> Expr:
        if self.backpropagation:
            return self.backpropagation.root
        return self.named.goal if self.named and self.quantities else self.problem.term

    @cached_property
    def posed(self) -> Expr:
        """`term` as a textbook poses it, before it is made safe from overflow."""
        model = self.problem.model
        if self.quantities:
            return self.term
        if model and isinstance(model.loss, Logistic) and is_call(model.prediction, "sigmoid"):
            loss = cross_entropy(model.prediction, model.left)
            return loss if model.loss.trials is ONE else Times(model.loss.trials, loss)
        return self.problem.posed

    @cached_property
    def _effort(self) -> Effort:
        return THOROUGH if self.explains else QUICK

    @cached_property
    def _simplified(self) -> Simplified:
        return Simplified(self.problem, self._effort)

    def simplified(self, expr: Expr, among: int = 1) -> Expr:
        """One of so many formulas for each parameter."""
        if not self.named:
            return self._simplified(expr, among * len(self.shown()))
        count = among * len(self.shown()) + len(self.named.definitions)
        return simplified(expr, self.named, self._effort.shared(count))

    def shortened(self, expr: Expr) -> Expr:
        """A formula that is written out, as the steps of a derivation show it."""
        return expr

    def slope(self, name: str) -> Expr:
        """The derivative of `term`, simplified."""
        through = self.backpropagation
        return through.total(sp.Symbol(name)) if through else self.unnamed_partial(name)

    @cached_property
    def partials(self) -> dict[str, Expr]:
        """Those that are shown."""
        return {name: self.slope(name) for name in self.shown()}

    def unnamed_partial(self, name: str) -> Expr:
        """The same with every definition written out."""
        return self._simplified.first(name, len(self.shown()))

    def second_partial(self, first: str, second: str) -> Expr:
        if (through := self.backpropagation) is None:
            return self._simplified.second(first, second)
        again = Backpropagation(self.slope(first), through.specification)
        return self.simplified(again.total(sp.Symbol(second)), len(self.shown()))

    @property
    def rows(self) -> sp.Symbol:
        return self.problem.unused_symbol("n", "N")

    @property
    def cells(self) -> sp.Symbol:
        """How many values the cost is the mean over."""
        is_several = self.problem.model and self.problem.model.outputs
        return self.letter("N", "M") if is_several else self.rows

    @property
    def fit(self) -> Fit | None:
        return self.compiled if isinstance(self.compiled, Fit) else None

    @cached_property
    def places(self) -> Sequence[Expr]:
        """The parameter or entry at each place of a result's point."""
        return Entries(self.compiled.layout) if self.compiled else []

    @cached_property
    def summarised(self) -> list[Span]:
        """The arrays that are too long to list."""
        spans = self.compiled.layout.spans if self.compiled and len(self.places) > _LISTED else ()
        return [span for span in spans if span.size > _FEW]

    @cached_property
    def listed(self) -> Mask:
        """The places of all else."""
        listed = np.ones(len(self.places), bool)
        for span in self.summarised:
            assert self.compiled is not None
            listed[self.compiled.layout.slices[span.name]] = False
        return listed

    @cached_property
    def sign(self) -> str:
        """The d of an ordinary derivative, or the ∂ of a partial one."""
        return "d" if len(self.names) == 1 and "d" not in self.names else "∂"

    @cached_property
    def is_general(self) -> bool:
        """Whether the problem is stated for general indices."""
        problem = self.problem
        return bool(problem.ranks) or any(constraint.ranges for constraint in problem.constraints)

    @cached_property
    def defined(self) -> Names:
        return Names(self.named or self.problem.written)

    @cached_property
    def general(self) -> dict[str, GeneralEntry]:
        """For each parameter that is shown."""
        problem = self.problem
        letters = list(map(self.multiplier, range(len(problem.constraints[:MOST_CONSTRAINTS]))))
        fixed = dict(self.compiled.variables.numbers) if self.compiled else self.options.fixed
        sizes = {sp.Symbol(name): value for name, value in fixed.items() if not np.ndim(value)}
        tidy = partial(self.simplified, among=1 + len(letters))
        return {
            name: GeneralEntry(problem, name, self.term, self.defined, letters, sizes, tidy)
            for name in self.shown()
        }

    def multiplier(self, k: int) -> Expr:
        """λ, with the number of its constraint if there are several, and a family's indices."""
        constraints, letter = self.problem.constraints, self.letter("λ", "ν", "κ")
        indices = [sp.Integer(k + 1)] * (len(constraints) > 1)
        indices += [index for index, *_ in constraints[k].ranges]
        return Indexed(letter, *indices) if indices else letter

    def partial(self, *variables: Expr) -> Expr:
        return Slope(self.sign, self.cost, *variables)

    def shown(self) -> list[str]:
        """The parameters that get a formula each: all, or of very many the first and the last."""
        names = self.problem.parameters
        return [names[k] for k in excerpt(len(names), most=12, tail=1) if k is not None]

    def for_row(self, expr: Expr) -> Expr:
        """With the index of a row on each column, and on all that depends on one."""
        return substitute(expr, self._by_row)

    @cached_property
    def _by_row(self) -> dict[Expr, Expr]:
        columns = {*map(sp.Symbol, self.problem.columns)}
        varying: dict[Expr, None] = {}
        for quantity, body in self.quantities.items() if columns else ():
            if any(node in columns or node in varying for node in walk([body])):
                varying[quantity] = None
        row = self.problem.row_index
        indexed = {c: Indexed(c, row) for c in (*columns, *(q for q in varying if q.is_Symbol))}
        # A function that is given no column shows the row behind its brackets.
        calls = [q for q in varying if q.args and substitute(q, indexed) is q]
        # So does a root, which shows as a bare name where a state shows its time.
        roots = predicted_in([self.problem.formula, *self.quantities.values()])
        calls += [
            r
            for r in roots
            if r.predictor.written(substitute(r, indexed).args).is_Symbol
            and leaves(r) & {*indexed, *calls}
        ]
        return indexed | {call: Indexed(call, row) for call in calls}

    def summed(self, row: Expr) -> Expr:
        return RowSum(self.for_row(row), self.problem.row_index, ONE, self.rows)

    def averaged(self, row: Expr) -> Expr:
        """The mean over the rows as a textbook has it, with the number in front: -(2/n) Σ ..."""
        if self.problem.model is None or exact(row) is not None:
            return row
        front, rest = split_number(row)
        return over(front, self.cells, self.summed(rest))


def split_number(expr: Expr) -> tuple[Expr, Expr]:
    """The whole number or ratio in front of a product, and the rest of it."""
    if isinstance(expr, Times) and expr.args[0].is_Rational and expr.args[0] is not ZERO:
        front, *rest = expr.args
        return front, Times(*rest) if rest[1:] else rest[0]
    return ONE, expr


def over(front: Expr, divisor: Expr, rest: Expr) -> Expr:
    """`(front/divisor) rest`."""
    factors = rest.args if isinstance(rest, Times) and as_divisor(rest.args[-1]) is None else [rest]
    return Times(front, Power(divisor, MINUS_ONE), *factors)


def valued(name: Expr, value: float, figures: int = 10) -> Expr:
    return Call("=", name, numeral(value, figures))


def as_tuple(items: Any, shown: Callable[[Any], Expr]) -> Expr:
    places = excerpt(len(items), 5, 3, 1)
    return Mark("tuple", *(DOTS if k is None else shown(items[k]) for k in places))


def _takes_indices(definition: Definition) -> bool:
    entries = [leaf for leaf in leaves(definition.right) if isinstance(leaf, Indexed)]
    indices = {*walk(index for entry in entries for index in entry.args[1:])}
    return bool(definition.left.args) and indices.issuperset(definition.left.args)


def _spelling(name: str) -> str:
    return in_ascii(name).replace("_", "")
