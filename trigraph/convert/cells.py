"""From the cells of a table, as people write them, to numbers and edge types.

`pyarrow.array` and `Array.to_numpy` import pandas, so arrays are passed as buffers. A file of
integers needs nothing from `pyarrow.compute`, which is slow to import too.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from trigraph.errors import brief

# Gephi's words for an edge's type, and whether each is undirected.
EDGE_TYPES = {"directed": False, "undirected": True, "mutual": True}

# Only an integer that prints as it was written is an integer id: "007" and "+7" are text.
INTEGER = "0|-?[1-9][0-9]{0,99}"
is_integer = re.compile(INTEGER).fullmatch

_SPACES = " '\u2019\xa0\u202f"
# An integer with thousands separators, as a spreadsheet may format an id.
is_grouped = re.compile(rf"-?[1-9][0-9]{{0,2}}(?:[.,{_SPACES}][0-9]{{3}}){{1,9}}").fullmatch
# "1,234" and "1.234" are a thousand times apart, depending on who wrote them.
_AMBIGUOUS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def _pattern(point: str, groups: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+"
    fraction = rf"(?:{whole})?[{point}][0-9]+|(?:{whole})[{point}]"
    # Fortran writes a D for the E. Without a sign or a point, as in "3d6", that is no number.
    exponent = r"[eE][-+]?\d+|[dD][-+]\d+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:{exponent})?|(?:{fraction})(?:[dDeE][-+]?\d+)?)")


_STYLES = {".": _pattern(".", "," + _SPACES), ",": _pattern(",", "." + _SPACES)}
_CLEANUP = {
    ".": str.maketrans("dD", "ee", "," + _SPACES),
    ",": str.maketrans(",dD", ".ee", "." + _SPACES),
}


def _points(text: str) -> list[str]:
    """The decimal marks with which `text` is a number."""
    return [point for point, style in _STYLES.items() if style.fullmatch(text)]


def is_number(text: str) -> bool:
    return bool(_points(text.replace("\u2212", "-")))


def decimal_mark(sample: Iterable[str], separator: str) -> str | None:
    """The mark that a column's unambiguous numbers use. Semicolons go with decimal commas."""
    texts = [text.replace("\u2212", "-") for text in sample]
    seen = {points[0] for text in texts if len(points := _points(text)) == 1}
    if not seen and separator == ";" and any("," in text for text in texts):
        return ","
    return seen.pop() if len(seen) == 1 else None


def ambiguous_point(sample: list[str], decimal: str | None, separator: str) -> str | None:
    """A number such as "1.234", where the point may as well mark thousands as decimals.

    That is so beside decimal commas or semicolons, and where all others are whole and below 1000.
    """
    continental = decimal == "," or (decimal is None and separator == ";")
    others = [text.lstrip("+-") for text in sample if not _AMBIGUOUS.fullmatch(text)]
    grouped = bool(others) and all(text.isdecimal() and len(text) < 4 for text in others)
    if not (continental or grouped) or any("." in text and "," in text for text in sample):
        return None
    return next((text for text in sample if "." in text and _AMBIGUOUS.fullmatch(text)), None)


def to_number(text: str, decimal: str | None = None) -> float:
    """A finite float, or a ValueError whose text finishes the sentence "the weight x ..."."""
    text = text.replace("\u2212", "-")
    points = _points(text)
    if not points:
        raise ValueError("is not a number")
    if decimal is None and "," in text and _AMBIGUOUS.fullmatch(text):
        raise ValueError(f"may be {text.replace(',', '')} or {text.replace(',', '.')}; write which")
    number = float(text.translate(_CLEANUP[decimal if decimal in points else points[0]]))
    if not math.isfinite(number):
        raise ValueError("is too large for a float")
    return number


def look_like_times(texts: list[str]) -> bool:
    """Whether nearly all are Unix times from 1973 to 2128, in s, ms, us or ns, or YYYYMMDD."""

    def is_date(number: float) -> bool:
        return 19e6 < number < 21e6 and 1 <= number % 100 <= 31 and 1 <= number // 100 % 100 <= 12

    try:
        numbers = [to_number(text, ".") for text in texts if is_number(text)]
    except ValueError:
        return False
    counts = [sum(1e8 <= n / unit < 5e9 for n in numbers) for unit in (1, 1e3, 1e6, 1e9)]
    return max(*counts, sum(map(is_date, numbers))) >= 0.9 * len(numbers) > 0


class CellError(ValueError):
    """A fault in one row of a column. Whoever has the table knows where that is."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row, self.column = row, ""


def to_arrow(texts: list[str], large: bool = False) -> pa.Array:
    encoded, kind = list(map(str.encode, texts)), pa.LargeStringArray if large else pa.StringArray
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64 if large else np.int32)
    return kind.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def parse_each(cells: pa.Array, parse: Callable[[str], Any], dtype: type) -> np.ndarray:
    """Parse each distinct text once."""
    encoded, values = cells.cast(pa.large_string()).dictionary_encode(), []
    codes: np.ndarray = np.from_dlpack(encoded.indices)
    for code, text in enumerate(encoded.dictionary.to_pylist()):
        try:
            values.append(parse(text))
        except ValueError as error:
            raise CellError(int((codes == code).argmax()), str(error)) from None
    return np.array(values, dtype)[codes]


def to_weight(role: str, decimal: str | None, text: str) -> float:
    try:
        return to_number(text, decimal)
    except ValueError as error:
        cause = f"{brief(text)} {error}" if text else "is empty"
        raise ValueError(f"the {role} {cause} (weight=False ignores the weights)") from None


def weights(role: str, decimal: str | None, cells: pa.Array) -> np.ndarray:
    plain = cells
    if decimal == ",":
        import pyarrow.compute as pc

        # Here a point may mark thousands, so Arrow must not accept one.
        plain = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    with suppress(pa.ArrowInvalid):
        numbers = np.from_dlpack(plain if plain.type == pa.float64() else plain.cast(pa.float64()))
        if np.isfinite(numbers).all():
            return numbers
    return parse_each(cells, partial(to_weight, role, decimal), np.float64)


def undirected(cells: pa.Array) -> np.ndarray:
    def parse(text: str) -> bool:
        if text.lower() not in EDGE_TYPES:
            raise ValueError(f"the type {brief(text)} is neither Directed nor Undirected")
        return EDGE_TYPES[text.lower()]

    return parse_each(cells, parse, bool)
