"""Ids that a text file spells out: which are integers, and which may be a mistake."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from itertools import filterfalse, islice, takewhile

import numpy as np
import pyarrow as pa

from trigraph.convert.cells import INTEGER, CellError, is_grouped, is_integer
from trigraph.convert.ids import Column, as_column, relabel
from trigraph.errors import brief
from trigraph.kernels.arrays import Array
from trigraph.labels import Labels, ObjectLabels

# How pandas, `numpy.savetxt`, R and Excel write a whole number that they hold as a float.
_WHOLE_FLOAT = re.compile(r"-?(?:(?:0|[1-9][0-9]*)\.0+|[0-9](?:\.[0-9]+)?[eE]\+[0-9]{2})")


def to_ids(role: str, cells: pa.Array) -> np.ndarray | pa.Array:
    """A NumPy array if they are all integers of 64 bits, and otherwise the text."""
    if pa.types.is_integer(cells.type):
        return np.from_dlpack(cells)
    import pyarrow.compute as pc

    if not (lengths := np.from_dlpack(pc.binary_length(cells))).all():
        raise CellError(int(lengths.argmin()), f"the {role} id is empty")
    matches = (pc.match_substring_regex(part, f"^(?:{INTEGER})$") for part in (cells[:16], cells))
    if not any(each.false_count for each in matches):
        for kind in (pa.int32(), pa.int64()):
            with suppress(pa.ArrowInvalid):
                return np.from_dlpack(cells.cast(kind))
    return cells


def relabel_parsed(
    notes: list[str], ids: Sequence[Column], device: str
) -> tuple[Labels, list[Array]]:
    """As `relabel`, for ids that are ours to overwrite, and that had no types in the file."""
    labels, columns = relabel(ids, device, overwrite=True)
    if isinstance(labels, ObjectLabels):
        if (integers := _as_integers(labels.tolist(), notes)) is not None:
            labels, (rows,) = relabel([as_column(integers, "ids")], device)
            return labels, [rows[column] for column in columns]
        _check_text_ids(labels, notes)
    return labels, columns


def _integer(text: str) -> int | None:
    if is_integer(text):
        return int(text)
    if _WHOLE_FLOAT.fullmatch(text) and abs(number := float(text)) < 2**53 and number % 1 == 0:
        return int(number)
    # Ids such as "1.250" are as likely to be codes.
    return int(re.sub("[^-0-9]", "", text)) if is_grouped(text) and "." not in text else None


def _as_integers(ids: list[str], notes: list[str]) -> list[int | None] | None:
    """Ids come this far as text if they exceed 64 bits, or are written as floats or in groups."""
    integers = list(takewhile(lambda number: number is not None, map(_integer, ids)))
    if len(set(integers)) < len(ids):  # Two ids that are written differently never become one.
        return None
    if any(text.endswith(".000") for text in ids) and any(map(is_integer, ids)):
        return None  # Beside "999", "1.000" may be a thousand.
    if example := next(filterfalse(is_integer, ids), None):
        notes.append(f"took ids such as {brief(example)} as integers")
    return integers


def _check_text_ids(labels: ObjectLabels, notes: list[str]) -> None:
    """Point out a "NaN" among integers, and ids that a reader would take for one, as 1 and 1.0."""
    allowed = max(len(labels) // 10, len(labels) > 5)
    words = list(islice(filterfalse(is_integer, labels), allowed + 1))
    if 0 < len(words) <= allowed:
        notes.append(
            f"kept all ids as text because of {brief(words[0])}, though "
            f"{len(labels) - len(words):,} of {len(labels):,} are integers"
        )
    elif words and all(is_integer(text) or is_grouped(text) for text in labels):
        notes.append(f"kept all ids as text, though {brief(words[0])} may be an integer in groups")
    for text in labels:
        if text.isascii() and text.isalnum():
            continue
        number = _integer(text) if text[-1:].isdigit() else None
        plain = unicodedata.normalize("NFKC", text) if number is None else str(number)
        if text != (plain := " ".join(plain.split())) in labels:
            shown = f"{text[:60]!a} and {plain[:60]!a}"
            notes.append(f"kept the ids {shown} apart, though they look alike")
            return
