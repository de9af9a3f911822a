"""A column of labels as text. Arrow spells the ordinary labels, and Python only the others."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trigraph.cli.report import Column, Nodes
from trigraph.convert.cells import to_arrow
from trigraph.labels import BipartiteLabels, Labels, ObjectLabels

TEXT = pa.large_string()
# No format quotes, escapes or guards anything in such a label.
_ORDINARY = r"\A\w([\w .:/@+=?&()-]*[\w.:/)])?\z"
_SPECIMEN = 987654321

Spell = Callable[[Any], str]

texts = partial(to_arrow, large=True)


def numbers(values: np.ndarray) -> pa.Array:
    """`pa.array` and `pa.scalar` import pandas, which takes as long as a small job does."""
    if values.dtype.kind not in "iuf":
        return pa.array(values)
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def joined(*parts: str | pa.Array) -> pa.Array:
    """Columns of text and fixed texts, joined row by row."""
    cells = (texts([part])[0] if isinstance(part, str) else part for part in (*parts, ""))
    return pc.binary_join_element_wise(*cells)


def spelt(column: Column, spell: Spell) -> pa.Array:
    """Numbers stay as they are. Labels and text become a dictionary array of their spellings."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind != "U":
            return numbers(column)
        words, rows = np.unique(column, return_inverse=True)
        column = Nodes(ObjectLabels(words.tolist()), rows)
    if not isinstance(column.labels, ObjectLabels):
        return numbers(column.labels.to_array()[column.rows])
    used = np.zeros(len(column.labels), bool)
    used[column.rows] = True
    labels = column.labels if used.all() else column.labels.subset(np.flatnonzero(used))
    places = numbers((np.cumsum(used) - 1)[column.rows])
    return pa.DictionaryArray.from_arrays(places, _spellings(labels, spell))


def _spellings(labels: Labels, spell: Spell) -> pa.Array:
    if isinstance(labels, BipartiteLabels):
        left = _spellings(labels.left, lambda name: spell(("left", name)))
        right = _spellings(labels.right, lambda name: spell(("right", name)))
        return pa.concat_arrays([left, right])
    if not isinstance(labels, ObjectLabels):
        return _like(_SPECIMEN, numbers(labels.to_array()).cast(TEXT), spell)
    names = labels.tolist()
    if set(map(type, names)) == {str}:
        with suppress(UnicodeEncodeError):  # Arrow cannot hold half a surrogate pair.
            cells = texts(names)
            odd = pc.invert(pc.match_substring_regex(cells, _ORDINARY))
            others = texts(list(map(spell, cells.filter(odd).to_pylist())))
            return pc.replace_with_mask(_like(str(_SPECIMEN), cells, spell), odd, others)
    return texts(list(map(spell, names)))


def _like(specimen: Any, cells: pa.Array, spell: Spell) -> pa.Array:
    """Each cell between what `spell` puts around the specimen, such as quotes."""
    before, after = spell(specimen).split(str(specimen))
    return joined(before, cells, after)
