"""The other places where an extreme can be, and the highest and lowest values of all."""

from ....exact.critical.kinds import Slope
from ....exact.solving.signs import NULL, Condition
from ...document import Block, Inline, Section, joined, paragraph
from ...marks import Mark
from .solutions import listing
from .writing import Writer, relation

_WHY = {
    Slope.EDGE: "the domain ends",
    Slope.MISSING: "no derivative",
    Slope.UNKNOWN: "perhaps no derivative",
    None: "dependent gradients",
}


def singular(writer: Writer) -> Section | None:
    found = writer.answer.singular
    if not found.each:
        return None
    reasons, opening = {spot.slope for spot in found.each}, []
    if reasons - {None}:
        opening.append("An extreme can also lie where a derivative does not exist.")
    if reasons - {None} and writer.variables[1:]:
        opening.append("Along such an edge or crease, these are the candidates.")
    if None in reasons:
        cause = "the gradients of the constraints are dependent"
        cause = cause if writer.multipliers[1:] else "the gradient of the constraint is zero"
        opening.append(f"Lagrange's method misses an extreme where {cause}.")
    words = _WHY | ({} if writer.multipliers[1:] else {None: "zero gradient"})
    cells = [[words[spot.slope], writer.kind(spot, is_smooth=False)] for spot in found.each]
    blocks: list[Block] = [
        paragraph(" ".join(opening)),
        listing(writer, found.each, ["Reason", "Kind"], [list(row) for row in cells]),
    ]
    return Section("Other candidates", blocks + [paragraph(_MAY_MISS)] * (not found.complete))


_MAY_MISS = "Other candidates could not be ruled out."
_MAY_EXCEED = (
    "The region may not be closed and bounded, or the formula not continuous on it. "
    "So it may go beyond these values on the boundary."
)


def boundary(writer: Writer) -> Section | None:
    answer, f = writer.answer, writer.subject.cost
    if not answer.exercise.bounds and not answer.exercise.inequalities:
        return None
    found = answer.boundary
    if not found.each:
        text = "No point of the boundary is a candidate for an extreme."
        return Section("On the boundary", [paragraph(text if found.complete else _MAY_MISS)])
    opening: list[Inline] = ["These are the ends of the range."]
    if writer.variables[1:]:
        opening = ["The candidates are the corners, and the points where ", f]
        opening += [" is stationary along an edge or a face."]
    may_exceed = [paragraph(_MAY_EXCEED)] * bool(writer.variables[1:] and not answer.is_compact)
    listed = [writer.located(spot) for spot in answer.singular.each]
    if found.complete and all(writer.located(spot) in listed for spot in found.each):
        text = "Its only candidates are among those just listed."
        return Section("On the boundary", [paragraph(text), *may_exceed])
    best = answer.best_of(found.each) if found.each[1:] and found.complete else None
    cells: list[list[Inline]] = []
    for spot in found.each:
        limits = answer.limits_at(spot) if writer.variables[1:] else []
        named = [relation(writer.naming().relation(Condition(limit, NULL))) for limit in limits]
        ranks = {"highest": best.highest, "lowest": best.lowest} if best else {}
        rank = [word for word, spots in ranks.items() if spot in spots]
        cells.append([Mark("list", *named) if named else "", rank[0] if len(rank) == 1 else ""])
    blocks: list[Block] = [paragraph(*opening)]
    blocks.append(listing(writer, found.each, ["On", "Of these"], cells))
    blocks += may_exceed if found.complete else [paragraph(_MAY_MISS)]
    return Section("On the boundary", blocks)


def absolute(writer: Writer) -> Section | None:
    if (extremes := writer.answer.extremes) is None:
        return None
    f = writer.subject.cost
    blocks: list[Block] = [
        paragraph(
            "The region is closed and bounded, and ",
            f,
            " is continuous on it. So its extremes are among the points above.",
        )
    ]
    for word, spots in (("maximum", extremes.highest), ("minimum", extremes.lowest)):
        if not spots:
            blocks.append(
                paragraph(f"The candidates for the absolute {word} are too close to rank.")
            )
            continue
        value = writer.equals(f, spots[0].value, spots[0].locus)
        places = joined((writer.located(spot) for spot in spots), separator=" and ")
        blocks.append(paragraph(f"The absolute {word} is ", *value, ", at ", *places, "."))
    return Section("Absolute extremes", blocks)
