"""LaTeX to the plain formula language, in which braces group and backticks quote a name."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from ..errors import InputError
from ..symbolic import limits
from ..symbolic.printing import NAME
from .grammar import DERIVATIVE
from .letters import GREEK
from .ranges import indices_in, with_ranges
from .spellings import function_named
from .subscripts import Ranks, is_index, parted
from .tex_text import unescaped
from .tokens import THIN_SPACE, Misread, lines_of

_TOKEN = re.compile(
    r"`[^`\n]+`|#[^\n]*|\\(?:begin|end)\{[a-z]+\*?\}|\\[a-zA-Z]+\*?|\\.|[a-zA-Z]+|[0-9.]+|.", re.S
)
_SIGNS = {
    r"\cdot": "·",
    r"\times": "×",
    r"\ast": "×",
    r"\div": "/",
    r"\ne": "!=",
    r"\neq": "!=",
    **dict.fromkeys([r"\le", r"\leq", r"\leqslant"], "<="),
    **dict.fromkeys([r"\ge", r"\geq", r"\geqslant"], ">="),
    **dict.fromkeys([r"\imath", r"\jmath"], " 1j "),
    r"\Re": " re",
    r"\Im": " im",
    r"\lt": "<",
    r"\gt": ">",
    r"\coloneqq": "=",
    r"\sim": " ~ ",
    r"\infty": "∞",
    r"\forall": " ∀ ",
    r"\in": " ∈ ",
    **dict.fromkeys([r"\dots", r"\ldots", r"\cdots", r"\dotsc"], "…"),
    r"\{": "{",
    r"\}": "}",
    "\\\\": "\n",
    r"\vert": "|",
    r"\lvert": " abs(",
    r"\rvert": ")",
    r"\Vert": "‖",
    r"\|": "‖",
    r"\lVert": " norm(",
    r"\rVert": ")",
    r"\langle": "⟨",
    r"\rangle": "⟩",
    r"\lfloor": "⌊",
    r"\rfloor": "⌋",
    r"\lceil": "⌈",
    r"\rceil": "⌉",
}
_SPACES = (r"\,", r"\;", r"\:", r"\!", "\\ ", "~", r"\quad", r"\qquad")
_IGNORED = re.compile(
    r"[$&]|\\[][()]|\\(displaystyle|textstyle|limits|nonumber|notag|[bB]igg?[lr]?)"
    r"|\\(begin|end)\{(equation|align|aligned|gather|split|multline|displaymath)\*?\}"
)
_WORDS = (r"\mathrm", r"\text", r"\textrm", r"\mathit", r"\textit", r"\operatorname")
_KEYWORDS = re.compile(r",?\s*(for(\s*(all|each|every))?|and)")
_LETTERS = {f"\\{name}": name for name in GREEK.values()}
_LETTERS |= {rf"\var{name}": name for name in ("epsilon", "theta", "phi", "rho")}
_GLYPHS = {name: letter for letter, name in GREEK.items()}
_OPPOSITES = [{"<", ">="}, {">", "<="}, {"=", "!="}]
_SCIENTIFIC = re.compile(r"(?<![\w.^_/])([0-9]+\.?[0-9]*) *\\times *10\^\{([-+]?[0-9]+)\}")


def is_latex(text: str) -> bool:
    bare = re.sub(r"`[^`\n]+`|#[^\n]*", "", text)
    return re.search(r"\\\S|^\s*\$.*\$\s*$|[_^]\{", bare, re.S) is not None


def from_latex(text: str, declared: Collection[str], ranks: Ranks) -> tuple[str, set[str]]:
    """The plain text, and the other spellings that its names could have."""
    text = _SCIENTIFIC.sub(r"\1e\2", text)
    text = re.sub(
        r"^\s*\{\\(?:display|text)style\b(.*)\}\s*$", r"\1", text, flags=re.S
    )  # Wikipedia
    text = re.sub(r"\{\\rm\b\s*(\w+)\}", r"{\\mathrm{\1}}", text)
    text = re.sub(r"_(\{?)\\mathrm\{([ij])\}", r"_\1\\text{\2}", text)  # a label, not the unit
    text = re.sub(r"(\\sim\s*)\\mathcal\s*\{?N\}?", r"\1 N", text)
    if mark := re.search(r"\^\{\((\w)\)\}", text):
        raise InputError(
            f"{mark[0]} could number a layer or a sample, or be a power. "
            f"Write _{{{mark[1]}}} or ^{{{mark[1]}}}."
        )
    if "\\\\" in text:  # then a line break is only a space
        text = re.sub(r"(?<!\S)#[^\n]*|[\r\n]", " ", text)
    counters = re.findall(r"\\(?:sum|prod)(?:\\limits)?\s*_\{\s*\\?(\w+)\s*=", text)
    text = re.sub(r"^[\s$&]*\\text\{\s*(s\.\s*t\.|subject to)\s*\}", "", text)
    tokens = _TOKEN.findall(text)
    with suppress(Misread):  # it is met again, and shown, when the plain text is read
        lines = lines_of(_Translator(tokens, {*counters}, {*declared}, {}).whole())
        counters += indices_in([part for line in lines for part in with_ranges(line)])
    translator = _Translator(tokens, {*counters}, {*declared}, ranks)
    translator.whole()  # this reading shows which names are arrays
    return translator.whole(), translator.spellings


@dataclass
class _Translator:
    tokens: list[str]
    counters: set[str]  # the indices of sums and families
    preferred: set[str]  # spellings
    elsewhere: Ranks  # the arrays of the data and of the other texts
    ranks: dict[str, int] = field(default_factory=dict)
    spellings: set[str] = field(default_factory=set)

    def whole(self) -> str:
        self._rest, self._depth = self.tokens[::-1], 0
        self._commands, self._is_differential = {*self.tokens}, False
        return self._until("")[0].strip().rstrip(".,")

    def _peek(self) -> str:
        while self._rest and self._rest[-1] in (" ", "\t"):
            self._rest.pop()
        return self._rest[-1] if self._rest else ""

    def _next(self) -> str:
        return self._rest.pop() if self._peek() else ""

    def _until(self, *ends: str) -> tuple[str, str]:
        """The translation up to one of these tokens, and which one it was."""
        self._deeper(1)
        parts: list[str] = []
        while (token := self._rest.pop() if self._rest else "") not in ends:
            if not token:
                raise InputError(f"The LaTeX lacks a {ends[-1]}. Check its braces.")
            parts.append(self._translated(token, "".join(parts[-2:]).rstrip()))
        self._deeper(-1)
        return "".join(parts), token

    def _deeper(self, change: int) -> None:
        self._depth += change
        if self._depth > limits.DEPTH:
            raise InputError(f"The LaTeX nests more than {limits.DEPTH} deep. Flatten it.")

    def _argument(self) -> str:
        """A group in braces, or else one character or command."""
        token = self._next()
        if token == "{":
            return self._until("}")[0]
        if token[:1].isalnum():
            self._rest += [token[1:]] if token[1:] else []
            return token[0]
        self._deeper(1)
        translated = self._translated(token, "")
        self._deeper(-1)
        return translated

    def _verbatim(self) -> str:
        """The inside of the next braces, as it stands."""
        if self._peek() != "{":
            return self._argument()
        parts, depth = [self._next()], 1
        while depth:
            if not self._rest:
                raise InputError("The LaTeX lacks a }. Check its braces.")
            parts.append(self._rest.pop())
            depth += (parts[-1] == "{") - (parts[-1] == "}")
        return "".join(parts[1:-1])

    def _translated(self, token: str, before: str) -> str:
        if token == "{":
            inside = self._until("}")[0]
            return f"{{{inside}}}" if inside.strip() else ""
        if token == "^" and self._peek() == "{" and self._rest[-3:-1] == ["}", "T"]:
            return f"^{self._argument()} "  # it may be a transpose
        if token in _SPACES or _IGNORED.fullmatch(token):
            return THIN_SPACE if token in _SPACES else " "
        if token in _SIGNS:
            return _SIGNS[token]
        if token[:1].isalpha():
            return self._letters(token)
        return self._command(token, before) if token[:1] == "\\" else token

    def _command(self, token: str, before: str) -> str:
        name = token[1:].rstrip("*")
        if token in _LETTERS:
            # \phi and \varphi are one letter, unless a formula has both.
            is_second = name.startswith("var") and f"\\{name[3:]}" in self._commands
            return self._greek(name if is_second else _LETTERS[token])
        if token in _WORDS:
            return self._word(unescaped(self._verbatim()).strip(), token)
        match name:
            case "left" | "right":
                sign = self._next()
                is_bar = sign in ("|", r"\vert")
                bracket = _SIGNS[rf"\{name[0]}vert"] if is_bar else _SIGNS.get(sign, sign)
                return bracket.replace(".", "")
            case "frac" | "dfrac" | "tfrac" | "cfrac":
                top, bottom = self._argument(), self._argument()
                if re.fullmatch(r"d(\^\d)?\w?/d\w(\^\d)?", _bare(f"{top}/{bottom}")):
                    self._is_differential |= "=" in self._rest
                    if not self._is_differential:
                        raise InputError(DERIVATIVE)
                if re.search(r"(?<![\w^])[0-9]+$", before) and (top + bottom).isdigit():
                    raise InputError(
                        rf"A number before \frac{{{top}}}{{{bottom}}} could be added to it or "
                        r"multiply it. Write + or \cdot between them."
                    )
                return f"{{({top})/({bottom})}}"
            case "binom":
                n, k = self._argument(), self._argument()
                return f"{{({n})!/(({k})!·({n} - ({k}))!)}}"
            case "sqrt":
                degree = self._next() and self._until("]")[0] if self._peek() == "[" else "2"
                inside, roots = self._argument(), {"2": "sqrt", "3": "cbrt"}
                if degree in roots:
                    return f" {roots[degree]}({inside})"
                return f"{{({inside})^(1/({degree}))}}"
            case "sum" | "prod":
                return self._over_range(token)
            case "int":
                return self._integral()
            case "begin{cases}":
                return self._cases()
            case "hat" | "bar" | "tilde" | "widehat" | "overline":
                accent = {"widehat": "hat", "overline": "bar"}.get(name, name)
                return self._name(f"{_bare(self._argument())}_{accent}")
            case "dot" | "ddot":
                return self._name(_bare(self._argument())) + "'" * (len(name) - 2)
            case "tag" | "label":
                return " " * bool(self._verbatim())
            case "top" | "intercal":
                return "ᵀ"
        if function_named(name) or name == "arg":
            return self._function(name)
        raise InputError(f"The LaTeX command {token} is not read. Write that part another way.")

    def _letters(self, word: str) -> str:
        """Letters outside any command are left for `words` to split."""
        if function_named(word) and len(word) > 1:
            return self._function(word) if self._peek() == "_" else word
        if self._peek() != "_":
            return word + self._times()
        front = "" if len(word) > 3 or word in self.preferred else word[:-1]
        return front + self._name(word[len(front) :])

    def _greek(self, name: str) -> str:
        if name == "pi" and self._peek() != "_":
            return "π"
        if name == "Gamma" and self._opens():
            return " gamma"
        if name == "Delta" and (self._peek()[:1].isalpha() or self._peek() in _LETTERS):
            return f" `Δ{_bare(self._argument())}` "
        return self._name(name)

    def _word(self, word: str, command: str) -> str:
        if word == "e" and command in (r"\mathrm", r"\text"):
            return " ℯ"
        is_upright = command == r"\mathrm" and self._peek() != "_"
        if word in ("i", "j") and is_upright and word not in self.preferred | self.counters:
            return " 1j "
        if command in (r"\text", r"\textrm") and _KEYWORDS.fullmatch(word):
            return f" {word} "
        if re.fullmatch(NAME, word) and (command == r"\operatorname" or self._opens()):
            return self._function(word)
        return self._name(word.replace("`", "'")) if word else " "

    def _function(self, name: str) -> str:
        base = f"_{_bare(self._subscript()).replace('ℯ', 'e')}" if self._peek() == "_" else ""
        return f" {name}{base} "

    def _opens(self) -> bool:
        return self._peek() in ("(", r"\left")

    def _times(self) -> str:
        """A thin space between a name and a bracket marks a product."""
        ahead = [token for token in self._rest[:-5:-1] if token != " "]
        return "·" if ahead[:1] == [r"\,"] and ahead[1:2] in (["("], [r"\left"]) else ""

    def _subscript(self) -> str:
        self._next()
        token = self._peek()
        # Without braces, k_on and x_12 are meant whole, but x_iy_i and k_BT are products.
        is_whole = token.islower() or token.isdigit()
        if (
            is_whole
            and token.isalnum()
            and (token[0] not in self.counters or {*token} <= self.counters)
            and self._rest[-2:-1] != ["_"]
        ):
            return self._next()
        return self._argument()

    def _name(self, base: str) -> str:
        """A name with its subscript: part of the name, or the indices of an array."""
        if self._peek() != "_":
            return f" `{self._spelt(base, '')}` {self._times()}"
        in_braces = self._rest[-2:-1] == ["{"]
        parts = re.split(r",(?![^(\[]*[)\]])", self._subscript())
        below = "_".join(map(_bare, parts))
        if entry := self._entry(base, parts, below):
            return entry
        if not in_braces:
            self.preferred.add(f"{base}_{below}")
        return f" `{self._spelt(base, below)}` {self._times()}"

    def _entry(self, base: str, parts: list[str], below: str) -> str | None:
        array = self._spelt(base, "")
        is_named = self._spelt(base, below) in self.preferred
        rank = max(self.ranks.get(array, 0), 0 if is_named else self.elsewhere.get(array, 0))
        if not parts[1:]:
            parts = parted(parts[0], self.counters, rank)
        # Unless x is a matrix, x_{1,i} is an entry of x1, and k_{on,i} one of k_on.
        first = next((k for k, p in enumerate(parts) if is_index(p, self.counters)), None)
        if rank < len(parts):
            front = len(parts) - 1 if first is None else first
            array, parts = self._spelt(base, "_".join(map(_bare, parts[:front]))), parts[front:]
            if first is not None:
                self.ranks[array] = max(len(parts), self.ranks.get(array, 0))
            elif array not in self.ranks:
                return None
        elif first is None and rank > len(parts):
            return None
        return f" `{array}`[{','.join(parts)}]"

    def _spelt(self, base: str, below: str) -> str:
        """x1 and x_1 are set alike, as tau and τ are. The spelling that is in use wins."""
        marks = ["", "_"] if below.isdigit() else ["_" * bool(below)]
        ways = [f"{b}{mark}{below}" for b in (base, _GLYPHS.get(base, base)) for mark in marks]
        self.spellings.update(ways)
        return next((way for way in ways if way in self.preferred), ways[0])

    def _limits(self) -> dict[str, str]:
        limits = {}
        while self._peek() in ("_", "^", r"\limits"):
            mark = self._next()
            limits[mark] = self._argument() if len(mark) == 1 else ""
        return limits

    def _integral(self) -> str:
        from .tex_integrals import parted_at_differential

        limits = self._limits()
        parts = parted_at_differential("".join(self._rest[::-1]))
        if not (parts and {"_", "^"} <= limits.keys()):
            raise InputError(r"\int needs both limits and a differential. Write \int_0^1 x^2\,dx.")
        integrand, variable, rest = parts
        self._rest = _TOKEN.findall(f"{{{integrand}}}{{{variable}}}{rest}")[::-1]
        term, name = self._argument(), self._argument()
        return f" integral({term}, {name} = ({limits['_']})..({limits['^']}))"

    def _over_range(self, command: str) -> str:
        limits = self._limits()
        below = limits.get("_", "")
        if "=" in below and "^" in limits:
            below += f"..({limits['^']})"
        elif "^" in limits or not (below.count("<") > 1 or "…" in below):
            raise InputError(rf"{command} needs both limits. Write {command}_{{i=1}}^{{n}}.")
        needs_for = below.count("=") != 1 or "," in below
        return f" {'Σ' if command == r'\sum' else 'Π'}[{'∀ ' * needs_for}{below}] "

    def _cases(self) -> str:
        rows, end = [], ""
        while end != r"\end{cases}":
            value, end = self._until("&", r"\end{cases}")
            condition, end = self._until("\\\\", r"\end{cases}") if end == "&" else ("", end)
            condition = re.sub(r"^\s*`?(if|for|when|otherwise|else)\b`?", "", condition)
            rows += (
                [(value.strip().rstrip(","), condition.strip().rstrip(".,"))]
                if value.strip()
                else []
            )
        conditions = [condition for _, condition in rows]
        if len(rows) < 2 or (conditions[-1] and not _exhaust(conditions)):
            raise InputError(r"The last of the cases must be \text{otherwise}. Write it so.")
        opened = "".join(f" where({condition}, {value}," for value, condition in rows[:-1])
        return f"{opened} {rows[-1][0]}{')' * (len(rows) - 1)}"


def _bare(translated: str) -> str:
    return re.sub(r"[\s`{}]", "", translated)


def _exhaust(conditions: list[str]) -> bool:
    """Whether they are x < 0 and x >= 0, or another such pair."""
    parts = [re.split(r"([<>!]=|[<>=])", _bare(condition)) for condition in conditions]
    if len(parts) != 2 or {*map(len, parts)} != {3}:
        return False
    return parts[0][::2] == parts[1][::2] and {parts[0][1], parts[1][1]} in _OPPOSITES
