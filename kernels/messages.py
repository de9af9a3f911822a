"""A caller's value in a message."""

from __future__ import annotations

import reprlib
from typing import Any

_SHORT = reprlib.Repr()
_SHORT.maxlevel, _SHORT.maxstring, _SHORT.maxother = 2, 80, 80


def brief(value: Any) -> str:
    """The value's `repr`, cut short if it is long."""
    text = _SHORT.repr(value)
    return text if len(text) <= 100 else f"{text[:97]}..."
