"""Graphs to try things on.

The names in `__all__` are the public interface. The modules that hold them are private.
"""

from typing import TYPE_CHECKING

if __name__ != "trigraph.datasets":
    raise ImportError(f"import this package as trigraph.datasets, not as {__name__}")

from trigraph.kernels.lazy import exports

if TYPE_CHECKING:
    from trigraph.datasets.catalogue import names
    from trigraph.datasets.generators import grid, lift, rmat
    from trigraph.datasets.loading import load

__all__ = [
    "grid",
    "lift",
    "load",
    "names",
    "rmat",
]

if not TYPE_CHECKING:
    __getattr__, __dir__ = exports(
        __name__,
        {
            "grid": "generators",
            "lift": "generators",
            "load": "loading",
            "names": "catalogue",
            "rmat": "generators",
        },
    )
