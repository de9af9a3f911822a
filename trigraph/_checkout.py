"""Importing from a clone without symbolic links, which is Git's default on Windows.

`trigraph/kernels` and `trigraph/datasets` are then small text files, and not links to the folders.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

_PACKAGE = os.path.dirname(__file__)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in ("trigraph.kernels", "trigraph.datasets"):
            return PathFinder.find_spec(name, [os.path.dirname(_PACKAGE)])
        return None


if os.path.isfile(os.path.join(_PACKAGE, "kernels")):
    sys.meta_path.insert(0, _Finder())
