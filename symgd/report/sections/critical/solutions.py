"""The solutions of the equations, and the table that says what kind each is."""

from collections.abc import Iterator, Sequence

from sympy import Expr

from ....exact.critical.finding import Spot
from ....exact.critical.kinds import Ground, Kind
from ....exact.solving.enclosure import Root, names_in
from ....symbolic.tree import size
from ...document import (
    FOR,
    IF,
    Block,
    Equations,
    Inline,
    Line,
    Proviso,
    Section,
    Table,
    Text,
    counted,
    excerpt,
    joined,
    paragraph,
    table,
)
from ...marks import Mark, as_point
from . import equations
from .writing import MOST_ROWS, SHORT, Writer

_MOST_LISTED = 16
_SIGNS = {1: "positive", -1: "negative", 0: "0", None: "not known"}


def solutions(writer: Writer) -> Section:
    spots = writer.answer.stationary.each
    blocks: list[Block] = [paragraph(*_count(writer))]
    is_exact = [not any(value.has(Root) for value in spot.locus.place.values()) for spot in spots]
    if spots and len(spots) <= _MOST_LISTED:
        blocks.append(Equations([line for spot in spots for line in _lines(writer, spot)]))
    closing: list[Inline] = []
    integers = {writer.naming(s.locus)(k): None for s in spots for k in s.locus.integers}
    if integers:
        letters = joined(([k] for k in integers), separator=" and ")
        words = " are whole numbers. " if len(integers) > 1 else " is any whole number. "
        closing += ["Here ", *letters, words]
    if not all(is_exact):
        closing.append(
            "Decimals stand for roots with no short form. Each was enclosed in a narrow interval "
            "that holds exactly one."
        )
    return Section("Solutions", blocks + [paragraph(*closing)] * bool(closing))


def _count(writer: Writer) -> Iterator[Inline]:
    answer, noun = writer.answer, writer.noun
    found, exercise = answer.stationary, answer.exercise
    where = " in the region" * bool(exercise.bounds or exercise.inequalities)
    count, are_points = len(found.each), all(spot.locus.is_point for spot in found.each)
    if answer.is_infinite:
        yield f"There are infinitely many {noun}s{where}. "
        nearest = f"These are the {count} nearest the origin that were found."
        yield "These are all of them." if found.complete else nearest if are_points else _MAY_MISS
    elif found.complete and not count:
        yield f"There is no {noun}{where}: the equations have no solution"
        yield " there." if where else "."
    elif found.complete and any(names_in(c.expr) for s in found.each for c in s.locus.conditions):
        yield f"These are all the {noun}s{where}."
    elif found.complete:
        yield f"There {'is exactly one ' + noun if count == 1 else f'are exactly {count} {noun}s'}"
        yield f"{where}."
    else:
        yield f"{counted(count, noun)} {'was' if count == 1 else 'were'} found{where}. "
        yield _MAY_MISS if count else "That is no proof that there is none."
    if not found.complete and any(
        m.is_Symbol and not m.is_Dummy for m in exercise.meanings.values()
    ):
        yield " With values for the constants, in fixed, the equations can be solved in numbers."
    elif not found.complete and len(exercise.bounds) < 2 * len(exercise.variables):
        yield " Bounds on every variable make a full list likelier."
    if answer.assumptions:
        yield from (" This assumes that ", *writer.all_of(answer.assumptions), ".")


_MAY_MISS = "Others could not be ruled out."


def _lines(writer: Writer, spot: Spot) -> Iterator[Line]:
    locus, provisos = spot.locus, writer.provisos(spot)
    values, left = list(locus.place.values()), as_point(writer.variables)
    note = [IF, *provisos] if provisos else []
    if locus.is_implicit:
        first, second = writer.place(spot).args
        yield Line(first, [("=", second)], note or [Proviso("at "), "every point"])
    elif locus.free and not note:
        free = joined([writer.exact(x)] for x in locus.free)
        yield writer.line(left, values, locus, [FOR, "any ", *free])
    elif (place := writer.place(spot)) != writer.label(spot) and size(place) <= 2 * SHORT:
        yield writer.line(left, values, locus, note)
    else:
        for k, (x, value) in enumerate(zip(writer.variables, values, strict=True)):
            is_named = place == writer.label(spot) and not k
            own = (
                [Proviso("at "), place, *[", if ", *provisos] * bool(provisos)] if is_named else []
            )
            yield writer.line(x, [value], locus, own or note * (not k))
    # What is too long for the table.
    multipliers = zip(writer.multipliers, locus.multipliers.values(), strict=False)
    for name, value in (*multipliers, (writer.subject.cost, spot.value)):
        if writer.brief(value, locus) is None:
            yield writer.line(name, [value], locus)


def kinds(writer: Writer) -> Section | None:
    spots = writer.answer.stationary.each
    if not spots:
        return None
    shown = [k if k is None else spots[k] for k in excerpt(len(spots), MOST_ROWS, 30, 10)]
    names = equations.minor_names(writer)
    rows = [None if spot is None else _row(writer, spot, len(names)) for spot in shown]
    header = [
        as_point(writer.variables),
        *writer.multipliers,
        *value_header(writer),
        *names,
        "Kind",
    ]
    remarks = _remarks(writer, [spot for spot in shown if spot])
    blocks = [*equations.second_order(writer), table(header, rows), *remarks]
    return Section("Second-derivative test", blocks)


def value_header(writer: Writer) -> list[Inline]:
    return [writer.subject.cost, "In decimals"]


def value_cells(writer: Writer, spot: Spot) -> list[Inline]:
    brief, rounded = writer.brief(spot.value, spot.locus), writer.rounded(spot.value)
    return ["" if brief is None else brief, "" if rounded in (None, brief) else rounded]


def _row(writer: Writer, spot: Spot, count: int) -> list[Inline]:
    def cell(value: Expr, otherwise: str = "") -> Inline:
        brief = writer.brief(value, spot.locus)
        return otherwise if brief is None else brief

    test = spot.test
    multipliers = list(map(cell, spot.locus.multipliers.values())) or [""] * len(writer.multipliers)
    pairs = zip(test.minors, test.signs, strict=True)
    minors = [
        cell(minor, "varies" if test.cases and sign is None else _SIGNS[sign])
        for minor, sign in pairs
    ] or [""] * count
    return [
        writer.place(spot),
        *multipliers,
        *value_cells(writer, spot),
        *minors,
        writer.kind(spot),
    ]


def _remarks(writer: Writer, spots: Sequence[Spot]) -> Iterator[Block]:
    """On the points that the table does not settle. Those with one reason share a sentence."""
    alike: dict[tuple[Inline, ...], list[Spot]] = {}
    for spot in spots:
        if spot.test.ground is not Ground.MINORS:
            alike.setdefault(tuple(_reason(writer, spot)), []).append(spot)
    for reason, own in alike.items():
        yield paragraph("At ", *joined(map(writer.located, own), most=6), ", ", *reason)


def _reason(writer: Writer, spot: Spot) -> Text:
    test, f = spot.test, writer.subject.cost
    silent = "the second derivatives do not decide. "
    if test.cases:
        cases = (
            [f"a {kind.value} if ", *writer.all_of(conditions, spot.locus)]
            for kind, conditions in test.cases
        )
        return ["there is ", *joined(cases, separator="; "), "."]
    change = {Kind.MINIMUM: "rises", Kind.MAXIMUM: "falls"}.get(test.kind)
    sides = f" {change} on all sides" if change else " rises on some sides and falls on others"
    match test.ground:
        case Ground.SERIES if test.degree == 2:
            return ["the second derivatives show that ", f, sides, "."]
        case Ground.SERIES:
            series = f"The Taylor series, up to degree {test.degree}, shows that "
            return [silent, series, f, sides, "."]
        case Ground.ACROSS:
            return [f, " is constant. The Hessian across this set shows that ", f, sides, "."]
        case Ground.EVERYWHERE:
            word = "lower" if test.kind is Kind.MINIMUM else "higher"
            return [silent, "But the form of ", f, f" shows that it is nowhere {word}."]
        case Ground.RAYS:
            return ["the formula changes its form. Its leading terms show that ", f, sides, "."]
    return [silent, "Nor did any other test."]


def listing(
    writer: Writer, spots: Sequence[Spot], header: list[Inline], cells: Sequence[list[Inline]]
) -> Table:
    """Points with their values, and further cells for each."""
    rows = [
        [writer.place(spot), _provided(writer, spot), *_value_in_full(writer, spot), *own]
        for spot, own in zip(spots, cells, strict=True)
    ]
    shown = (k if k is None else rows[k] for k in excerpt(len(rows), MOST_ROWS, 30, 10))
    return table([as_point(writer.variables), "If", *value_header(writer), *header], shown)


def _provided(writer: Writer, spot: Spot) -> Inline:
    return Mark("list", *own) if (own := writer.relations(spot)) else ""


def _value_in_full(writer: Writer, spot: Spot) -> list[Inline]:
    value, rounded = value_cells(writer, spot)
    return [writer.exact(spot.value, spot.locus) if value == "" else value, rounded]
