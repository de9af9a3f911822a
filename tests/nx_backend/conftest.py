import logging

import networkx as nx
import pytest

from tests.entry_points import entry_point


@pytest.fixture
def backend(monkeypatch, caplog):
    """Registers the backend in this process. Calling it lists who served each call so far."""
    registry = nx.utils.backends
    monkeypatch.setitem(registry.backend_info, "trigraph", {})
    monkeypatch.setitem(registry._loaded_backends, "trigraph", entry_point("networkx.backends"))
    dispatcher = registry._dispatchable
    monkeypatch.setattr(dispatcher, "__call__", dispatcher._call_if_any_backends_installed)
    caplog.set_level(logging.DEBUG, "trigraph.nx_backend")

    def served_by():
        ours = [record for record in caplog.records if record.name == "trigraph.nx_backend"]
        return ["trigraph" if "ran on" in record.msg else "networkx" for record in ours]

    with nx.config(warnings_to_ignore={"cache"}):
        yield served_by
