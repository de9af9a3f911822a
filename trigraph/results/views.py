"""Views of a mapping over arrays, which look up no label as they iterate."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from typing import Any

import numpy as np

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array


class Values(ValuesView[Any]):
    def __init__(self, mapping: Mapping[Any, Any], values: np.ndarray) -> None:
        super().__init__(mapping)
        self._values = values

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values.tolist())


class Items(ItemsView[Any, Any]):
    _mapping: Mapping[Any, Any]

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return zip(self._mapping, self._mapping.values(), strict=True)


def read_only(array: Array) -> np.ndarray:
    """The array on the host, where a caller cannot write to it."""
    host = arrays.to_numpy(array).view()
    host.flags.writeable = False
    return host
