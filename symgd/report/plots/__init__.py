"""Pictures of results. Matplotlib is slow to import, so it loads with the first picture."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KINDS = (
    *("descent", "solution", "parameters", "convergence", "fit", "residuals"),
    *("states", "quantiles", "plane", "polar"),
)
SUFFIXES = (".png", ".svg", ".pdf", ".gif")


def plot(
    result: Any, ax: Axes | None = None, *, kind: str | None = None, range: Any = None
) -> Axes:
    """Draw one picture on `ax`, or a whole new pyplot figure whose first axes are returned.

    `range` is `{name: (low, high)}`, or just `(low, high)` for a picture of one variable.
    """
    from .output import plot

    return plot(result, ax, kind, range)


def picture_bytes(result: Any, suffix: str, *, kind: str | None = None, range: Any = None) -> bytes:
    """The whole figure as the content of a file. A ".gif" plays the run step by step."""
    from .output import picture_bytes

    return picture_bytes(result, suffix, kind, range)


def figures(result: Any) -> list[tuple[str, str]]:
    """A caption and an `<svg>` element for each picture that suits the result."""
    from .output import figures

    return figures(result)
