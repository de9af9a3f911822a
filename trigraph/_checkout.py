"""Importing the modules that are not where their names say.

In a clone without symbolic links, which is Git's default on Windows, `trigraph/kernels` and
`trigraph/datasets` are small text files, and not links to the folders. And a pickle names each
class by the module that held it at the time.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_PACKAGE = os.path.dirname(__file__)

# The modules that the pickles of earlier releases name, and where their classes are now.
_MOVED = {
    "trigraph.algorithms.degree_summary": "trigraph.results.degree_stats",
    "trigraph.kernels.layouts": "trigraph.kernels.attention.blocks",
    "trigraph.kernels.pickling": "trigraph.pickling",
    "trigraph.neighbors": "trigraph.results.neighbors",
    "trigraph.rankings": "trigraph.results.rankings",
    "trigraph.scores": "trigraph.results.scores",
}


class _UnlinkedFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in ("trigraph.kernels", "trigraph.datasets"):
            return PathFinder.find_spec(name, [os.path.dirname(_PACKAGE)])
        return None


class _MovedImporter:
    def find_spec(self: Any, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_MOVED[module.__name__])


sys.meta_path.append(_MovedImporter())
if os.path.isfile(os.path.join(_PACKAGE, "kernels")):
    sys.meta_path.insert(0, _UnlinkedFinder())
