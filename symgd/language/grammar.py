"""A line of tokens to its tree.

    items       = item ("," item)*
    item        = conditional [".." sum]
    conditional = chain ["if" chain [","] "else" conditional]
    chain       = sum (relation sum)*
    sum         = product (("+" | "-") product)*
    product     = signed (("*" | "/") signed)*
    signed      = ("+" | "-")* power+
    power       = postfix ["^" ("+" | "-")* power]
    postfix     = atom ("!" | "°" | superscript)*
    atom        = number | constant | brackets | "√" atom | a name and what it applies to

What an atom that begins with a name means depends on the names, and is settled in `names`.
Brackets are read from the inside out, so that their depth costs no recursion.
"""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from math import isfinite
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..symbolic import limits
from ..symbolic.functions import is_comparison
from ..symbolic.printing import brief
from ..symbolic.tree import (
    MINUS_ONE,
    UNIT,
    Call,
    Numeral,
    Plus,
    Power,
    Range,
    Times,
    is_call,
    negated,
)
from .spellings import radians
from .tokens import END, STARTS, Line, Misread, Token

type Item = Expr | Range
COMMA = "A comma cannot stand here. Write numbers as 1.5 and 10000, and part lines with ;."
COMPARISON = "A comparison belongs first in where, as in where(x > 0, x, 0)."
DERIVATIVE = "A formula holds no derivatives. Leave the d/dx out, and name x with wrt."
_ENCLOSING: dict[str, tuple[int | None, Callable[..., Expr]]] = {
    "|": (1, lambda u: Call("abs", u)),
    "⌊": (1, lambda u: Call("floor", u)),
    "⌈": (1, lambda u: Call("ceil", u)),
    "⟨": (2, lambda w, x: Call("dot", w, x)),
    "‖": (1, lambda u: Call("norm", u)),
}


class Brackets(NamedTuple):
    """Stands among the tokens, for what has been read between two brackets."""

    kind: str
    text: str
    start: int
    end: int
    gap: str
    items: list[Item]
    comma: Token = END

    def operand(self) -> Expr:
        count, meaning = _ENCLOSING.get(self.text, (1, lambda u: u))
        if not self.items:
            raise Misread("These brackets are empty. Add the missing value.", self.token)
        if len(self.items) != count:
            raise Misread(COMMA, self.comma if self.items[1:] else self.token)
        return meaning(*(value(item, self.token) for item in self.items))

    @property
    def token(self) -> Token:
        return Token(self.kind, self.text, self.start, self.end, self.gap)


def value(item: Item, token: Token) -> Expr:
    if isinstance(item, tuple):
        raise Misread("A range belongs in sum(...) or prod(...), or ends a constraint.", token)
    if is_comparison(item):
        raise Misread(COMPARISON, token)
    return item


def shallow(expr: Expr) -> Expr:
    if getattr(expr, "depth", 0) > limits.DEPTH:
        raise _too_deep()
    return expr


def _too_deep() -> InputError:
    return InputError(f"The formula nests more than {limits.DEPTH} operations deep. Flatten it.")


def product_of(factors: list[Expr]) -> Expr:
    return shallow(Times(*factors)) if factors[1:] else factors[0]


class Grammar:
    """The operators. A subclass says what names mean."""

    dialect: str

    def read(self, line: Line) -> tuple[list[Item], Token]:
        """What stands between the line's commas, and the first of those."""
        levels: list[list[Token | Brackets]] = [[]]
        for token in line:
            if token.kind == "open":
                levels.append([token])
            elif token.kind == "close":
                opening, *inside = levels.pop()
                read = self._items(inside, token) if inside else ([], END)
                levels[-1].append(
                    Brackets("open", opening.text, opening.start, token.end, opening.gap, *read)
                )
            else:
                levels[-1].append(token)
        return self._items(levels[0], END._replace(start=line[-1].end))

    def named(self, token: Token) -> Expr:
        raise NotImplementedError

    def is_function(self, offset: int = 0) -> bool:
        """Whether a function begins at the next token."""
        raise NotImplementedError

    def peek(self, offset: int = 0) -> Token:
        return self._ahead[self._place + offset]

    def advance(self) -> Token:
        self._place += 1
        return self.peek(-1)

    def take(self, *kinds: str) -> Token | None:
        return self.advance() if self._ahead[self._place].kind in kinds else None

    def brackets(self, *shapes: str) -> Brackets | None:
        """The next token, if it is brackets that open with one of these. It is not taken."""
        found = self._tokens[self._place] if self._place < len(self._tokens) else None
        return found if isinstance(found, Brackets) and found.text in shapes else None

    def _items(self, tokens: list[Token | Brackets], end: Token) -> tuple[list[Item], Token]:
        self._tokens, self._place, self._depth = tokens, 0, 0
        self._ahead = [t.token if isinstance(t, Brackets) else t for t in tokens] + [end] * 6
        items, comma = [self._item()], self.peek()
        while self.take(","):
            items.append(self._item())
        if self._place < len(tokens):
            raise self._unexpected()
        return items, comma

    def _unexpected(self) -> Misread:
        token = self.peek()
        if token.kind == "..":
            return Misread("Write a range as i = 1..10, and a sum as sum(x[i], i = 1..10).", token)
        if token.kind == "end":
            return Misread("The formula ends too early. Add the missing value.", token)
        message = f"'{token.text}' cannot stand here. Check for a missing value or operator."
        return Misread(message, token)

    def _item(self) -> Item:
        expr = self._conditional()
        if not (dots := self.take("..")):
            return expr
        if not (is_call(expr, "=") and expr.args[0].is_Symbol):
            raise Misread("Write a range as i = 1..10.", dots)
        return *expr.args, self._sum()

    def _conditional(self) -> Expr:
        cases, expr = [], self._chain()
        while word := self.take("if"):
            cases.append((self._chain(), value(expr, word)))
            self.take(",")
            if not (is_comparison(cases[-1][0]) and self.take("else")):
                raise Misread("Write a choice as where(x > 0, x, 0).", word)
            expr = value(self._chain(), word)
        for case in reversed(cases):
            expr = shallow(Call("where", *case, expr))
        return expr

    def _chain(self) -> Expr:
        sides, relations = [self._sum()], []
        while relation := self.take("relation"):
            relations.append(relation.text)
            sides.append(self._sum())
        links = [Call(name, *pair) for name, pair in zip(relations, pairwise(sides), strict=True)]
        return reduce(lambda a, b: shallow(Call("and", a, b)), links) if links else sides[0]

    def _sum(self) -> Expr:
        terms = [self.product()]
        while sign := self.take("+", "-"):
            term = self.product()
            terms.append(negated(term) if sign.kind == "-" else term)
        return shallow(Plus(*terms)) if terms[1:] else terms[0]

    def product(self) -> Expr:
        minus, factors = self._signed()
        while operator := self.take("*", "/"):
            inner_minus, group = self._signed()
            if inner_minus:
                group[0] = negated(group[0])
            if operator.kind == "/":
                below = [Power(factor, MINUS_ONE) for factor in group]
                if group[1:] and factors == [sp.Symbol("d")] and brief(group[0])[0] == "d":
                    raise Misread(DERIVATIVE, operator)
                if group[1:]:
                    one, other = Times(*factors, below[0], *group[1:]), Times(*factors, *below)
                    raise two_readings(one, other, operator)
                group = below
            factors += group
        return shallow(negated(product_of(factors))) if minus else product_of(factors)

    def is_negative(self) -> bool:
        """Take the signs in front of an operand, and say whether they come to a minus."""
        minus = False
        while sign := self.take("+", "-"):
            minus ^= sign.kind == "-"
        return minus

    def _signed(self) -> tuple[bool, list[Expr]]:
        """Whether it is negative, and the factors written side by side."""
        minus, first = self.is_negative(), self.peek()
        bare_power = self.peek(1).kind == "^"
        factors = [self.power()]
        if self.dialect == "Excel" and minus and bare_power:  # Excel takes the sign first
            base, exponent = factors[0].args
            excel, usual = Power(negated(base), exponent), f"-({brief(factors[0])})"
            raise Misread(f"Excel reads this as {brief(excel)}. Write that, or {usual}.", first)
        while (token := self.peek()).kind in STARTS:
            before = self.peek(-1)
            if token.kind == before.kind == "number" or _is_subscript(token):
                message = "Write a number with no separators, a sum with + and a product with *."
                raise Misread(f"An operator is missing before {token.text}. {message}", token)
            if token.kind == "number":
                message = f"Write *{token.text} or ^{token.text}."
                raise Misread(f"An operator is missing before {token.text}. {message}", token)
            factors.append(self.power())
        return minus, factors

    def power(self) -> Expr:
        base = self._postfix()
        if not (operator := self.take("^")):
            return base
        minus, first = self.is_negative(), self.peek()
        if self.dialect in ("Excel", "MATLAB") and self.peek(1).kind == "^":
            message = f"{self.dialect} reads a^b^c as (a^b)^c. Write that, or a^(b^c)."
            raise Misread(message, operator)
        exponent = self._nested(self.power)
        raised = shallow(Power(base, negated(exponent) if minus else exponent))
        if self.peek().kind in STARTS and self.peek(-1) == first:
            self._refuse_open_exponent(raised, first)
        return raised

    def _refuse_open_exponent(self, raised: Expr, first: Token) -> None:
        """e^2x, e^xy and x^T A."""
        base, exponent = raised.args
        if first[:2] == ("name", "T") and base is not sp.E and not base.is_Number:
            message = "This could be a transpose, which is written as a sum over entries, "
            raise Misread(f"{message}or a power, which needs a * after it.", first)
        after = self.peek()
        touches = first.end == after.start and "open" not in (first.kind, after.kind)
        if not touches or self.is_function() or after.kind == "number":
            return
        is_exponential = base is sp.E or isinstance(base, Numeral | sp.Integer)
        if (first.kind == "number" and is_exponential) or (
            first.kind != "number" and self.peek(1).kind != "^"
        ):
            factor = self.atom()
            factors = exponent.args if isinstance(exponent, Times) else [exponent]
            raise two_readings(Power(base, Times(*factors, factor)), Times(raised, factor), after)

    def _postfix(self) -> Expr:
        expr = self._nested(self.atom)
        if is_call(expr, "norm") and _is_subscript(self.peek()):
            expr = _of_order(expr, self.advance())
        while mark := self.take("!", "°", "superscript"):
            if mark.kind == "superscript":
                expr = Power(expr, self.atom())
            elif mark.kind == "°":
                expr = radians(expr)
            elif self.dialect == "Excel":
                raise Misread("Cells of other sheets are not read. Give this one a name.", mark)
            elif self.peek().kind == "!":
                raise Misread("There is no double factorial. For two, write (n!)!.", mark)
            else:
                expr = Call("factorial", expr)
        return shallow(expr)

    def _nested(self, part: Callable[[], Expr]) -> Expr:
        self._depth += 1
        if self._depth > limits.DEPTH + 1:
            raise _too_deep()
        expr = part()
        self._depth -= 1
        return expr

    def atom(self) -> Expr:
        if self.peek().kind not in STARTS:
            raise self._unexpected()
        brackets, token = self.brackets(self.peek().text), self.advance()
        if brackets:
            return brackets.operand()
        if token.kind == "number":
            return _number(token)
        if token.kind == "constant":
            return {"π": sp.pi, "ℯ": sp.E}.get(token.text, UNIT)
        if token.kind != "√":
            return self._nested(lambda: self.named(token))
        first, inside = self.peek(), self._nested(self.atom)
        root = "sqrt" if token.text == "√" else "cbrt"
        if first.kind != "open" and self.peek(-1) == first and self.peek().kind in STARTS[:-1]:
            after, factor = self.peek(), self.power()
            one, other = Times(Call(root, inside), factor), Call(root, Times(inside, factor))
            raise two_readings(one, other, after)
        return shallow(Call(root, inside))


def _is_subscript(token: Token) -> bool:
    return token.text.startswith(("_", *"₀₁₂₃₄₅₆₇₈₉")) and not token.gap


def _of_order(norm: Expr, order: Token) -> Expr:
    if order.text in ("_1", "₁"):
        return Call("sum", Call("abs", *norm.args))
    if order.text not in ("_2", "₂"):
        raise Misread("A norm has the order 1 or 2. Write any other out.", order)
    return norm


def two_readings(one: Expr, other: Expr, token: Token) -> Misread:
    return Misread(f"This could be {brief(one)} or {brief(other)}. Write one.", token)


def _number(token: Token) -> Expr:
    text = token.text.lower().replace("−", "-")
    if len(text) > limits.DIGITS:
        raise Misread(f"A number has at most {limits.DIGITS} digits. Round it.", token)
    if not text.split("e")[0].strip("0."):
        return sp.S.Zero
    if not (isfinite(float(text)) and float(text)):
        message = f"{text} is beyond floating point, 1e-323 to 1e308. Change the units."
        raise Misread(message, token)
    return sp.Integer(int(text)) if text.isdigit() and len(text) < 16 else Numeral(text)
