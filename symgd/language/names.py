"""What a name means, by what follows it: a variable, a vector, a function or a factor."""

from collections.abc import Callable
from dataclasses import dataclass, field

import sympy as sp
from sympy import Expr

from ..symbolic.functions import FUNCTIONS, SPELLINGS
from ..symbolic.printing import brief
from ..symbolic.tree import (
    MINUS_ONE,
    Applied,
    At,
    Call,
    Indexed,
    Numeral,
    Plus,
    Power,
    Times,
    names,
    negated,
    walk,
)
from .calls import OVER_A_RANGE, are_ranges, call_of, is_whole, no_function, over_ranges
from .grammar import Brackets, Grammar, Item, product_of, shallow, two_readings, value
from .rates import Rates
from .spellings import (
    CUSTOMARY,
    DIALECTS,
    TRIGONOMETRIC,
    function_named,
    is_elementary,
    is_letter,
    log_base,
    logarithm,
    part_named,
)
from .tilde import distribution_of
from .tokens import POWERS, STARTS, THIN_SPACE, WORDS, Misread, Token

_UNREAD = {
    "lg": "Write log10(...) or log2(...)",
    "tg": "Write tan(...)",
    "arc": "Write arctan(...) as one word",
    "None": "Write a number in place of None",
}


@dataclass
class Parser(Grammar):
    declared: frozenset[str]  # given a start or a value, or a column, or defined
    alone: frozenset[str]  # those that stand somewhere with no bracket after them
    functions: frozenset[str]  # the user's own
    counters: frozenset[str]  # indices, fixed names and data, any of which may stand in an index
    arrays: frozenset[str]  # the names that are known to have entries
    numbered: frozenset[str]  # vectors that are written x(1), x(2)
    constants: dict[str, Expr]
    dialect: str = ""
    draft: bool = False  # the columns are not known yet, so any word may be one
    rates: Rates = field(default_factory=Rates)
    has_unit: bool = False

    def is_function(self, offset: int = 0) -> bool:
        token = self.peek(offset)
        if token.kind == "name" and is_elementary(token.text):
            return token.text not in self.declared
        spelt = token.kind in ("library", "distribution") or token.text in self.functions
        return spelt or (self.peek(offset + 1).kind == "open" and bool(self._function(token)))

    def _function(self, token: Token) -> str | None:
        """Only the table's own spellings are functions though they are variables too."""
        word, part = token.text, part_named(token.text)
        is_own = word in SPELLINGS or (self.has_unit and part is not None and word.islower())
        if token.kind != "name" or (not is_own and (word in self.declared or word in self.alone)):
            return None
        return function_named(word) or part

    def named(self, token: Token) -> Expr:
        word = token.text
        if token.kind == "library":
            return self._from_library(token)
        if token.kind == "distribution" and (given := self.brackets("(")):
            self.advance()
            return shallow(distribution_of(token, given.items))
        if word in self.functions:
            return self._applied(token)
        if self.rates.time and (varying := self._in_time(word)) is not None:
            return varying
        if self._is_sigmoid(word) and (given := self.brackets("(")):
            self.advance()
            return shallow(call_of("sigmoid", given.items, self.dialect, token))
        if token.kind == "name":
            if word in OVER_A_RANGE and (limits := self.brackets("[")) and are_ranges(limits.items):
                self.advance()
                return over_ranges(word, self.product(), limits.items, token)
            if (call := self._call(token)) is not None:
                return shallow(call)
            if word in self.constants:
                if (empty := self.brackets("(")) and not empty.items:  # Excel's PI()
                    self.advance()
                return self.constants[word]
            self._refuse_unlikely_name(token)
        if (index := self.brackets("[")) and (
            self._is_index(index) or (index.items and word in self.arrays)
        ):
            return shallow(Indexed(sp.Symbol(word), *self._arguments(index, token)))
        if after := self.brackets("("):
            if word in self.numbered and after.items and is_whole(after.items[0]):
                self.advance()
                return Indexed(sp.Symbol(word), after.operand())
            self._refuse_unknown_function(token, after)
        return sp.Symbol(word)

    def _in_time(self, word: str) -> Expr | None:
        """A state or a derivative, perhaps as A(t) or A(0); or the u(t) of a column."""
        node, given = self.rates.nodes.get(word), self.brackets("(")
        if not given or len(given.items) != 1 or isinstance(time := given.items[0], tuple):
            return node
        if time == sp.Symbol(self.rates.time) and (
            node is not None or (word in self.declared and not function_named(word))
        ):
            self.advance()
            return sp.Symbol(word) if node is None else node
        held = {*names(time)}
        is_time = time.is_Symbol or not held or self.rates.time in held  # N(1 - N/K) is a product
        if node is None or not is_time or not held.isdisjoint(self.rates.nodes):
            return node
        self.advance()
        return At(node, time)

    def _is_sigmoid(self, word: str) -> bool:
        """LaTeX has σ(u) for it, unless σ is also a number there."""
        is_number = word in self.declared or word in self.alone
        return self.dialect == "LaTeX" and word in ("σ", "sigma") and not is_number

    def _applied(self, token: Token) -> Expr:
        if not (given := self.brackets("(", "[")):
            raise Misread(f"{token.text} is defined as a function. Write {token.text}(...).", token)
        return shallow(Applied(token.text, *self._arguments(given, token)))

    def _arguments(self, given: Brackets, token: Token) -> list[Expr]:
        """Take what is in these brackets, and in those that follow as in x[i][j]."""
        items = [*given.items]
        self.advance()
        while given.text == "[" and (more := self.brackets("[")) and not more.gap:
            if not self._is_index(more):
                break
            items += more.items
            self.advance()
        return [value(item, token) for item in items]

    def _from_library(self, token: Token) -> Expr:
        module, _, word = token.text.rpartition(".")
        if word.lower() in ("pi", "e"):
            return sp.pi if word.lower() == "pi" else sp.E
        name, given = function_named(word) or part_named(word), self.brackets("(")
        if not name or not given:
            raise no_function(token._replace(text=word))
        self.advance()
        numpy = module not in ("sp", "sympy")
        return shallow(call_of(name, given.items, "NumPy" if numpy else "", token))

    def _call(self, token: Token) -> Expr | None:
        """The function that this word applies, if it applies one."""
        word, given = token.text, self.brackets("(", "[", "{")
        name = self._function(token) if given else function_named(word)
        if not name:
            return None
        if given:
            is_entry = given.text == "[" and self._is_index(given, strictly=True)
            if is_entry and not (is_elementary(word) or self.dialect == "Mathematica"):
                return None
            self.advance()
            return self._with_arguments(token, name, given.items)
        if word in self.declared:
            return None
        if is_elementary(word):
            return self._without_brackets(token, name)
        if word in SPELLINGS and self.peek().kind in STARTS and not self.draft:
            after = self.peek().text if self.peek().kind != "open" else "..."
            if FUNCTIONS[name].arity != 1:
                raise Misread(f"Write {word}(a, b), or `{word}` in backticks for a name.", token)
            message = f"Write {word}({after}) for the function, or {word}*{after} for a product."
            raise Misread(message, token)
        after_power = self.peek(self._power_length())
        is_called = after_power.text == "(" and not after_power.gap and self.peek(1).kind != "name"
        if word in SPELLINGS and is_called and not self.draft:
            message = f"Write {word}(...)^2 for the function, or {word}^2*(...) for a product."
            raise Misread(message, token)
        return None

    def _with_arguments(self, token: Token, name: str, items: list[Item]) -> Expr:
        if base := log_base(token.text):
            if len(items) != 1:
                raise Misread(f"{token.text} takes 1 argument, not {len(items)}.", token)
            constant = sp.E if base == "e" else sp.Symbol(base)
            return logarithm(
                value(items[0], token), sp.Integer(base) if base.isdigit() else constant
            )
        if (
            token.text.isupper()
            and self.dialect != "Excel"
            and ("Excel", token.text.lower(), len(items)) in DIALECTS
        ):
            raise Misread(
                f"{token.text} means something else in Excel. Begin with = for Excel's meaning, "
                + ("or write ln or log10." if name == "log" else f"or write {name}(y, x)."),
                token,
            )
        return call_of(name, items, self.dialect, token)

    def _power_length(self) -> int:
        """The tokens of the power in sin^2 x, if there is one and an operand follows it."""
        if self.peek().kind not in POWERS:
            return 0
        length = 2 + (self.peek(1).kind in ("+", "-"))
        return length * (self.peek(length - 1).kind in STARTS and self.peek(length).kind in STARTS)

    def _without_brackets(self, token: Token, name: str) -> Expr | None:
        """sin x, sin^2 x and sin^-1(x)."""
        exponent = None
        if self._power_length():
            self.advance()
            minus, first = self.is_negative(), self.peek()
            plain = sp.Symbol(self.advance().text) if first.kind == "name" else self.atom()
            exponent = negated(plain) if minus else plain
        elif self.peek().kind not in STARTS:
            self._refuse_function_as_variable(token)
            return None
        if exponent is MINUS_ONE:
            if name.removesuffix("h") not in TRIGONOMETRIC:
                message = f"This could be the inverse of {name} or 1/{name}(...). Write one."
                raise Misread(message, token)
            name, exponent = f"a{name}", None

        def applied(*items: Item) -> Expr:
            call = self._with_arguments(token, name, list(items))
            return call if exponent is None else Power(call, exponent)

        if given := self.brackets("(", "[", "{"):
            self.advance()
            return applied(*given.items)
        touches = not self.peek().gap and self.peek(-1) == token
        factors = self._argument(touches)
        self._refuse_open_argument(applied, factors, touches)
        return applied(product_of(factors))

    def _refuse_open_argument(
        self, applied: Callable[[Expr], Expr], factors: list[Expr], touches: bool
    ) -> None:
        """How far it reaches is open in sin x^2, sin x/2, ln 2*x and ln x y, but not in sin x/x."""
        call, after, below = applied(product_of(factors)), self.peek(), self.peek(1)
        is_number = not names(*factors)
        if self.take(*POWERS):
            by = negated(self.atom()) if self.is_negative() else self.atom()
            inside = product_of([*factors[:-1], Power(factors[-1], by)])
            raise two_readings(applied(inside), Power(call, by), after)
        if is_number and touches and after.kind != "open":  # ln2/T
            return
        is_other = self._is_plain_name(1) and below.text not in names(*factors)
        divides = after.kind == "/" and (below.kind == "number" or is_other)
        multiplies = is_number and after.kind in ("open", "*")
        if divides or multiplies or (self._is_plain_name() and not touches):
            self.take("*", "/")
            factor = Power(self.atom(), MINUS_ONE) if divides else self.atom()
            raise two_readings(applied(Times(*factors, factor)), Times(call, factor), after)

    def _argument(self, touches: bool) -> list[Expr]:
        """The factors up to the next function: all of 2x in sin 2x cos x."""
        if self.is_function() or self.peek().kind in ("open", "√") or self._is_exponential():
            return [self.power()]
        factors: list[Expr] = []
        while not factors or self._continues_argument(touches):
            token = self.peek()
            if self.dialect == "LaTeX" and self.peek(1).kind in POWERS:
                factors.append(self.power())
            elif token.kind == "name" and self.peek(1).text == "(":  # sin x (1 + x)
                factors.append(self.constants.get(self.advance().text, sp.Symbol(token.text)))
            else:
                factors.append(self.atom())
        return factors

    def _continues_argument(self, touches: bool) -> bool:
        after_name = self.peek(-1).kind in WORDS
        spaced = THIN_SPACE in self.peek().gap if self.dialect == "LaTeX" else self.peek().gap
        return self._is_plain_name() and not (spaced and (touches or after_name))

    def _is_plain_name(self, offset: int = 0) -> bool:
        is_name = self.peek(offset).kind in (*WORDS, "constant")
        return is_name and not (self.is_function(offset) or self._is_exponential(offset))

    def _is_exponential(self, offset: int = 0) -> bool:
        token = self.peek(offset)
        is_e = token.text in ("e", "ℯ") or self.constants.get(token.text) is sp.E
        return is_e and self.peek(offset + 1).kind in POWERS

    def _is_index(self, given: Brackets, strictly: bool = False) -> bool:
        """Square brackets also group, as in A[1 - exp(-t)]."""
        if not given.items or any(isinstance(item, tuple) for item in given.items):
            return False
        if given.items[1:] and not strictly:
            return True
        index: Expr = Plus(*given.items) if given.items[1:] else given.items[0]
        if any(isinstance(node, Numeral) or node is sp.pi for node in walk([index])):
            return False
        others = [name for name in names(index) if name not in self.counters]
        if strictly or not others:
            return not others
        is_linear = not any(isinstance(node, Call | Power) for node in walk([index]))
        is_one = index.is_Symbol or isinstance(index, Indexed)
        return is_one or (is_linear and all(name in [*"ijklmnN"] for name in others))

    def _refuse_unknown_function(self, token: Token, given: Brackets) -> None:
        """A name before round brackets is a factor only if it can hardly be a function."""
        word, items = token.text, given.items
        if len(items) != 1 or isinstance(inside := items[0], tuple):
            raise no_function(token)
        if self.draft:
            return
        is_number = word in self.declared or word in self.alone
        may_multiply = is_number or is_letter(word) or token.kind == "quoted"
        product = f"{brief(sp.Symbol(word))}*({brief(inside, 30)})"
        if inside.is_Symbol or is_whole(inside):
            if not may_multiply:
                raise no_function(token)
            entry = f"{word}[{inside}] for an entry of a vector, " * is_whole(inside)
            entry += f"{CUSTOMARY[word]}, " if CUSTOMARY.get(word) else ""
            raise Misread(
                f"{word}({inside}) could be a function or a product. Write {product}, "
                f"{entry}or define it first, as in {word}(u) = u^2.",
                token,
            )
        if word in CUSTOMARY and not is_number:
            meant = CUSTOMARY[word] or f"define it first, as in {word}(u) = u^2"
            message = f"{word}(...) could be a function or a product. Write {product}, or {meant}."
            raise Misread(message, token)
        if not may_multiply:
            raise no_function(token)

    def _refuse_function_as_variable(self, token: Token) -> None:
        """exp^(-x), sin*(x) and sin -x."""
        after, operand = self.peek(), self.peek(1)
        slipped = (after.kind == "^" and operand.kind != "number") or (
            after.kind == "*" and operand.kind == "open"
        )
        slipped |= after.kind == "-" and not operand.gap
        if slipped and not self.draft:
            word = token.text
            message = f"Write {word}(...) for the function, or `{word}` in backticks for a name."
            raise Misread(message, token)

    def _refuse_unlikely_name(self, token: Token) -> None:
        word, is_power = token.text, self.peek().kind == "^" and self.peek(1).kind != "number"
        if word in self.declared or self.dialect == "LaTeX":
            return
        if word == "None" or (word in _UNREAD and self.peek().kind in STARTS):
            raise Misread(f"{_UNREAD[word]}, or `{word}` in backticks for a name.", token)
        is_doubtful = word == "E" and is_power and not self._is_numeric_power()
        if (word in ("Pi", "PI") or is_doubtful) and not self.draft:
            message = f"Write {word.lower()}, or `{word}` in backticks."
            raise Misread(f"{word} could be the constant or a name. {message}", token)

    def _is_numeric_power(self) -> bool:
        following = self._tokens[self._place + 1 + (self.peek(1).kind == "-") :][:1]
        return all(
            token.kind == "number" or (isinstance(token, Brackets) and not _names_in(token))
            for token in following
        )


def _names_in(given: Brackets) -> list[str]:
    return names(*(item for item in given.items if not isinstance(item, tuple)))
