"""The look of all pictures. It is set on each artist, as Matplotlib's own settings are global."""

from functools import lru_cache
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.text import Text
from sympy import Expr

from ..notation.plain import Unicode

INK, GREY, PALE = "#222222", "#777777", "#e6e6e6"
# After Okabe and Ito, whose colours stay apart for colour-blind readers.
CURVE, PATH = "#0072b2", "#d55e00"
COLOURS = (PATH, "#009e73", "#6a3d9a", "#cc79a7", "#e69f00", CURVE, "#56b4e9", "#8c564b", "#555555")
DASHES = ("-", "--", "-.", ":")
DENSE = 400  # marks, from which a layer is stored as pixels


class _Written(Unicode):
    minus = "−"


def written(expr: Expr, width: int, otherwise: str = "") -> str:
    """A formula as the text report writes it. A long one is cut, or gives way to other words."""
    text = _Written()(expr)
    return text if len(text) <= width else otherwise or text[: width - 1] + "…"


def marks(ax: Axes, xy: Any, marker: str, size: float, **style: Any) -> Line2D:
    return ax.plot(*xy, linestyle="none", marker=marker, markersize=size, **style)[0]


def legend(ax: Axes, most_inside: int = 99, for_page: bool = False) -> None:
    """One entry for each label. Ours end in a space, which sets them apart from Matplotlib's."""
    artists = [*ax.lines, *ax.collections, *ax.patches]
    entries = {str(a.get_label()): a for a in artists if str(a.get_label()).endswith(" ")}
    if not entries:
        return
    place: dict[str, Any] = {"loc": "best", "ncols": 1 + (len(entries) > 7)}
    if len(entries) > most_inside:
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.13), "ncols": 3}
    if for_page:  # small panels have no room for one
        place = {"loc": "outside lower center", "ncols": min(len(entries), 5)}
    # The words are put in afterwards, since Matplotlib drops a label that begins with `_`.
    box = (ax.figure if for_page else ax).legend(
        [*entries.values()], [" "] * len(entries), fontsize=8, handlelength=1.6, **place
    )
    box.get_frame().set(alpha=0.88, edgecolor="none")
    box.set_zorder(10)
    for text, label in zip(box.get_texts(), entries, strict=True):
        text.set_text(label.strip())
        as_typed(text)


def dress(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=8.5)
    ax.title.set_fontsize(9.5)
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_offset_text().set_fontsize(8.5)
    for text in (ax.title, ax.xaxis.label, ax.yaxis.label):
        as_typed(text)


def as_typed(text: Text) -> Text:
    """Keep a user's words from being read as mathematics, and find fonts for their letters."""
    text.set(parse_math=False, usetex=False, color=INK)
    usual = font_manager.findfont(text.get_fontproperties())
    fonts = {c: _family_with(c) for c in text.get_text() if not _has(usual, c)}
    text.set_fontfamily([*text.get_fontfamily(), *dict.fromkeys(filter(None, fonts.values()))])
    # A letter that no font has would be an empty box and a warning.
    spelt = {ord(c): c.encode("unicode_escape").decode() for c in fonts if not fonts[c]}
    text.set_text(text.get_text().translate(spelt))
    return text


def _has(font: Any, letter: str) -> bool:
    return bool(font_manager.get_font(font).get_char_index(ord(letter)))


@lru_cache(maxsize=1024)
def _family_with(letter: str) -> str | None:
    for font in font_manager.fontManager.ttflist if letter.isprintable() else ():
        regular = font.style == "normal" and font.weight in (400, "normal")
        if regular and not font.name.startswith("Last Resort") and _has(font.fname, letter):
            return font.name
    return None
