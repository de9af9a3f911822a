"""GraphML and GEXF, streamed through expat.

The two have the same shape under different words, so one reader serves both. An element counts by
its name, in whatever namespace, and unknown ones are passed over.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NoReturn
from xml.parsers import expat

from trigraph.adjacency import Adjacency
from trigraph.io.listing import (
    BATCH,
    CHILD,
    DEEPEST,
    DIRECTED,
    DIRECTIONS,
    SEVERAL,
    UNDIRECTED,
    Attributes,
    Listing,
)
from trigraph.io.request import LineError, Request, quote

Pieces = Callable[[], Iterator[bytes]]  # The file, from its start.
Closer = Callable[[], Any] | None  # What to do at an element's end.
Handlers = Mapping[str, Callable[[Attributes], Closer]]
Key = tuple[str, Callable[[str], Any]]  # Where a declared attribute is stored, and its type.
Keys = dict[str, Key | None]  # By the declaration's id. None stands for one that is not needed.
# A graph, a node, an edge or a key: its keys, its attributes, its line and its direction.
Owner = tuple[Keys, Attributes, int, int]

_TYPES: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("int", "integer", "long"), int),
    **dict.fromkeys(("float", "double"), float),
    "boolean": lambda text: {"true": 1, "false": 0}.get(text.lower(), text),
}


def read_xml(kind: str, pieces: Pieces, request: Request) -> Adjacency:
    reader = _Reader(kind, pieces, request, {"node": {}, "edge": {}})
    if reader.late_keys:
        reader = _Reader(kind, pieces, request, reader.keys)
    if len(reader.graphs) != 1:
        raise ValueError(f"the file holds {len(reader.graphs)} graphs, and must hold one")
    return reader.listing.build(reader.graphs[0] == DIRECTED, implicit_nodes=True)


class _Reader:
    """Each method that is named after an element takes its attributes and returns a `Closer`."""

    def __init__(self, kind: str, pieces: Pieces, request: Request, keys: dict[str, Keys]) -> None:
        self.is_gexf, self.keys = kind == "GEXF", keys
        self.listing = Listing(kind, request)
        self.graphs: list[int] = []  # The default direction of each outermost graph.
        self.late_keys = False  # Whether a key is declared after it may have been used.
        self.scope = "all"  # The class of GEXF's latest <attributes>.
        self.texts: list[str] = []  # The parts of the text that is being read.
        self.owners: list[Owner] = [({}, {}, 0, UNDIRECTED)]  # Those that are open.
        self.edges: list[Owner] = []  # Those that the listing does not have yet.
        self.closers: list[Closer] = []
        self.handlers: Handlers = {}
        self.yed_handlers = dict.fromkeys(("y:NodeLabel", "y:EdgeLabel"), self.yed_label)
        self.parser = parser = expat.ParserCreate(intern=None)  # Interning names is slower.
        parser.StartElementHandler, parser.EndElementHandler = self.root, self.end
        parser.EntityDeclHandler = self.entity
        parser.SkippedEntityHandler = lambda name, _: self.refuse(f"{quote(name)} is no entity")
        parser.ExternalEntityRefHandler = lambda *_: self.refuse("an entity names another file")
        try:
            for piece in pieces():
                parser.Parse(piece, False)
            parser.Parse(b"", True)
        except expat.ExpatError as error:
            self.refuse(f"this is not valid {kind}: {expat.ErrorString(error.code)}")
        self.flush()

    def refuse(self, cause: str) -> NoReturn:
        raise LineError(self.parser.CurrentLineNumber, cause)

    def entity(self, name: str, _: bool, value: str | None, *__: Any) -> None:
        """expat limits how far plain text may expand, but not how deep entities may nest."""
        if re.search("<|&(?!#|(amp|lt|gt|apos|quot);)", value or ""):
            self.refuse(f"the entity {quote(name)} holds entities or elements, as XML bombs do")

    def root(self, tag: str, attributes: Attributes) -> None:
        handlers: Handlers = {
            "graph": self.graph, "node": self.node, "edge": self.edge, "port": self.skip,
            "key": self.key, "data": self.data,
            "attributes": self.attributes, "attribute": self.key, "attvalue": self.attvalue,
            "default": partial(self.data, key=("<default>", str.strip)),
            "hyperedge": lambda _: self.refuse("a hyperedge has no place in a graph"),
            "locator": lambda _: self.refuse("a part of the graph is in another file"),
        }  # fmt: skip
        prefixes = {"", tag[: tag.find(":") + 1]}
        self.handlers = {prefix + name: handlers[name] for name in handlers for prefix in prefixes}
        self.parser.StartElementHandler = self.start
        self.start(tag, attributes)

    def start(self, tag: str, attributes: Attributes) -> None:
        if len(self.closers) == DEEPEST:
            self.refuse(f"elements are nested more than {DEEPEST:,} deep")
        handler = self.handlers.get(tag)
        self.closers.append(handler(attributes) if handler else None)

    def end(self, tag: str) -> None:
        if closer := self.closers.pop():
            closer()

    def graph(self, attributes: Attributes) -> Closer:
        said = attributes.get("edgedefault") or attributes.get("defaultedgetype") or "mixed"
        direction = (DIRECTIONS | {"mixed": self.owners[-1][3]}).get(said.strip().lower())
        if direction is None:
            self.refuse(f"the graph's edges are {quote(said)}, and not directed or undirected")
        if len(self.owners) == 1:
            self.graphs.append(direction)
        self.owners.append(({}, {}, 0, direction))
        return self.owners.pop

    def node(self, attributes: Attributes) -> Closer:
        line = self.parser.CurrentLineNumber
        if not self.is_gexf:  # A node comes before those inside it, but in GEXF after them.
            self.listing.add_node(attributes, line)
        self.owners.append((self.keys["node"], attributes, line, self.owners[-1][3]))
        return lambda: self.listing.add_node(self.owners.pop()[1], line)

    def edge(self, attributes: Attributes) -> Closer:
        owners, keys = self.owners, self.keys["edge"]
        if len(self.edges) >= BATCH and not any(owner[0] is keys for owner in owners):
            self.flush()
        owners.append(edge := (keys, attributes, self.parser.CurrentLineNumber, owners[-1][3]))
        self.edges.append(edge)
        return owners.pop

    def flush(self) -> None:
        """No edge may be open, as one is while a graph inside it is read."""
        if self.edges:
            _, edges, lines, directions = zip(*self.edges, strict=True)
            self.listing.add_edges(edges, lines, directions)
            self.edges.clear()

    def attributes(self, attributes: Attributes) -> Closer:
        self.scope = attributes.get("class", "all")
        return None

    def key(self, attributes: Attributes) -> Closer:
        self.owners.append(({}, attributes, self.parser.CurrentLineNumber, UNDIRECTED))
        return self.end_key

    def end_key(self) -> None:
        _, attributes, line, _ = self.owners.pop()
        get, id_, listing = attributes.get, attributes.get("id", ""), self.listing
        name, scope = get("attr.name") or get("title") or id_, get("for", self.scope)
        kind = get("attr.type") or get("type", "")
        key = CHILD + name, _TYPES.get(kind, str)
        wanted = {"node": name == listing.label, "edge": name in listing.columns}
        wanted["edge"] &= not (kind == "boolean" and name == "value" != listing.request.weight)
        for each, keys in self.keys.items():
            if scope in (each, "all"):
                listing.names[each].add(name)
                if default := get("<default>"):
                    _store(attributes, key, default)
                    listing.defaults[each, name] = attributes.pop(key[0]), line
            # GraphML's ids are unique, so a key that names the wrong scope is still understood.
            if scope in (each, "all") or not (self.is_gexf or id_ in keys):
                keys[id_] = key if wanted[each] else None
                self.late_keys |= bool(listing.nodes if each == "node" else self.edges)

    def data(self, attributes: Attributes, key: Key | None = None) -> Closer:
        """Store all the text inside the element. An undeclared attribute goes by its id."""
        id_, keys = attributes.get("key", ""), self.owners[-1][0]
        key = key or (keys[id_] if id_ in keys else (CHILD + id_, str))
        if key is None:
            return self.skip(attributes)
        self.reading, self.handlers = (key, self.handlers), {}
        self.parser.CharacterDataHandler = self.texts.append
        return self.end_data

    def end_data(self) -> None:
        (key, self.handlers), self.parser.CharacterDataHandler = self.reading, None
        _store(self.owners[-1][1], key, "".join(self.texts))
        self.texts.clear()

    def attvalue(self, attributes: Attributes) -> Closer:
        keys, owner, _, _ = self.owners[-1]
        id_ = attributes.get("for") or attributes.get("id", "")
        if key := keys.get(id_, (CHILD + id_, str)):
            _store(owner, key, attributes.get("value", ""))
        return None

    def skip(self, attributes: Attributes) -> Closer:
        """Nothing inside is a part of the graph, but yEd keeps its labels there."""
        outer, self.handlers = self.handlers, self.yed_handlers
        return partial(setattr, self, "handlers", outer)

    def yed_label(self, attributes: Attributes) -> Closer:
        return None if "label" in self.owners[-1][1] else self.data({}, ("label", str.strip))


def _store(owner: Attributes, key: Key, text: str) -> None:
    name, kind = key
    try:
        value = kind(text)
    except ValueError:
        value = text
    owner[name] = SEVERAL if name in owner and owner[name] != value else value
