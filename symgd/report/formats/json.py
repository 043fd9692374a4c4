"""The fields of `to_dict()`, as strict JSON."""

import json
from typing import Any

from . import Style


def render(result: Any, style: Style) -> str:
    return json.dumps(result.to_dict(), indent=2, allow_nan=False, ensure_ascii=style.ascii)
