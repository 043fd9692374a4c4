from typing import Any

from . import Style


def render(result: Any, style: Style) -> str:
    return "\n".join(f"{k}: {v}" for k, v in result.to_dict().items() if k != "history")
