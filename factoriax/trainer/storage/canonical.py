"""Text by which plain data compares."""

import json
from typing import Any


def canonical(data: Any) -> str:
    """Return the same text for equal data, in whatever order, and with 1.0 written as 1."""

    def number(text: str) -> float:
        return int(value) if (value := float(text)).is_integer() else value

    plain = json.loads(json.dumps(data, default=str), parse_float=number)
    return json.dumps(plain, sort_keys=True)
