"""GraphML, GEXF and GML."""

import io
import json
import random
import warnings

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trigraph as tg
from tests.io.files import edges, facts, read_text

KINDS = ["graphml", "gml", "gexf"]
WEIGHT = '<key id="w" for="edge" attr.name="weight" attr.type="double"/>'


def graphml(body, keys=WEIGHT, direction="directed"):
    """The body starts on line 3."""
    root = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    return f'{root}{keys}\n<graph edgedefault="{direction}">\n{body}</graph></graphml>'


def gexf(nodes="", links="", keys="", direction="directed", space="http://gexf.net/1.3"):
    """The nodes start on line 2, and the edges on the line after them."""
    start = f'<gexf xmlns="{space}"><graph defaultedgetype="{direction}">{keys}'
    return f"{start}\n<nodes>{nodes}</nodes>\n<edges>{links}</edges></graph></gexf>"


def edge(ends, attributes="", weight=None):
    data = "" if weight is None else f'<data key="w">{weight}</data>'
    return f'<edge source="{ends[0]}" target="{ends[1]}" {attributes}>{data}</edge>'


def gml_graph(body, direction=1):
    """The body starts on line 3."""
    nodes = 'node [ id 1 label "p" ] node [ id 2 label "q" ] node [ id 3 label "r" ]'
    return f"graph [ directed {direction}\n{nodes}\n{body} ]"


def written(graph, kind):
    getattr(nx, f"write_{kind}")(graph, out := io.BytesIO())
    return out.getvalue()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("network", [nx.Graph, nx.DiGraph, nx.MultiDiGraph])
def test_networkx_formats(read, kind, network):
    graph = network()
    graph.add_node("alone")
    graph.add_weighted_edges_from(
        [("Zoë", "007", 2.5), ("007", "7", 1.5), ("007", "7", 3.0)],
    )
    content = written(graph, kind)
    for form in (content, content.decode().replace("\n", "\r\n").encode("utf-16")):
        assert facts(read(form)) == facts(tg.Graph(graph))
    assert not read(content, weight=False).weighted
    with pytest.raises(ValueError, match="no edge has the attribute 'cost'"):
        read(content, weight="cost")
    with pytest.raises(ValueError, match=f"(?i)not valid {kind}"):
        read(content[:-20])


def test_markup_details(read):
    gml = 'Creator "me"\ngraph [ node [ id 1 ] node [ id 2 ] edge [ source 1 target 2 value 4 ] ]'
    with pytest.warns(UserWarning, match="took the attribute 'value'"):
        assert edges(read(gml)) == {(1, 2): 4, (2, 1): 4}
    start = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    key = '<key id="w" for="edge" attr.name="weight" attr.type="string"><default>3</default></key>'
    graph = '<graph edgedefault="directed"><edge source="a" target="b"/></graph>'
    assert edges(read(f"{start}{key}{graph}</graphml>")) == {("a", "b"): 3}
    with pytest.raises(ValueError, match="holds 2 graphs"):
        read(f"{start}{graph}{graph}</graphml>")


def gml(*weights):
    listed = "".join(f"edge [ source 1 target 2 weight {weight} ]\n" for weight in weights)
    return f'graph [ directed 1 node [ id 1 label "1e5" ] node [ id 2 label "graph [" ]\n{listed}]'


@pytest.mark.parametrize("weight", ["1e-05", "-3E+2", "2.5e-3", "12e1"])
def test_gml_numbers_with_an_exponent(read, weight):
    assert edges(read(gml(weight))) == {("1e5", "graph ["): float(weight)}


def test_gml_with_repeats_that_it_does_not_declare(read):
    with pytest.warns(UserWarning, match="as parallel edges"):
        graph = read(gml(2, 3))
    assert (edges(graph), graph.num_edges) == ({("1e5", "graph ["): 5}, 2)


def test_nested_graphs(read):
    inner = f'<graph edgedefault="undirected"><node id="a"/><node id="b"/>{edge("ab")}</graph>'
    graph = read(graphml(f'<node id="p">{inner}</node><node id="q"/>{edge("qa")}'))
    assert graph.nodes == ["p", "a", "b", "q"]
    assert set(edges(graph)) == {("a", "b"), ("b", "a"), ("q", "a")}
    inner = f'<nodes><node id="a"/><node id="b"/></nodes><edges>{edge("ab")}</edges>'
    graph = read(gexf(f'<node id="p">{inner}</node><node id="q"/>', edge("qa")))
    assert (graph.nodes, set(edges(graph))) == (["a", "b", "p", "q"], {("a", "b"), ("q", "a")})


def test_a_nested_graph_keeps_its_data_and_inherits_its_direction(read):
    keys = WEIGHT + '<key id="n" for="all" attr.name="name"/>'
    inner = f'<graph><data key="n">Inner</data>{edge("pp", weight=2)}</graph>'
    content = graphml(f'<node id="p">{inner}<data key="n">Ann</data></node>', keys)
    graph = read(content, label="name")
    assert (edges(graph), graph.directed) == ({("Ann", "Ann"): 2}, True)


def test_a_large_graph_inside_an_edge(read):
    inner = f"<graph>{edge('ab') * 3000}</graph>"
    graph = read(graphml(f'<edge source="p" target="q">{inner}<data key="w">2</data></edge>'))
    assert edges(graph) == {("p", "q"): 2, ("a", "b"): 3000}


def test_declared_nodes_come_before_those_that_only_edges_name(read):
    graph = read(graphml(edge("zq") + '<node id="q"/><node id="p"/><node id="q"/>' + edge("py")))
    assert graph.nodes == ["q", "p", "z", "y"]


@pytest.mark.parametrize(
    "content",
    [
        graphml(edge("pq", 'id="0"', 2) + edge("pq", 'id="0"', 5)),
        gexf("", edge("pq", 'id="0" weight="2"') + edge("pq", 'id="0" weight="5"')),
        gml_graph(
            "multigraph 1 edge [ source 1 target 2 key 0 weight 2 ]"
            "edge [ source 1 target 2 key 0 weight 5 ]"
        ),
    ],
)
def test_parallel_edges_with_one_id(read, content):
    assert (edges(read(content)), read(content).num_edges) == ({("p", "q"): 7}, 2)
    assert edges(read(content, weight=False)) == {("p", "q"): 2}
    assert edges(read(content, duplicates="min")) == {("p", "q"): 2}


@pytest.mark.parametrize("scope", ['for="all"', 'for="edge"', ""])
def test_default_weights(read, scope):
    key = f'<key id="w" {scope} attr.name="weight" attr.type="int"><default> 5 </default></key>'
    graph = read(graphml(edge("pq") + edge("qr", weight=2), key))
    assert edges(graph) == {("p", "q"): 5, ("q", "r"): 2}


def test_default_weights_in_gml(read):
    content = gml_graph("edge [ source 1 target 2 ] edge_default [ weight 5 ]")
    assert edges(read(content)) == {("p", "q"): 5}


def test_gexf_attributes(read):
    keys = (
        '<attributes class="edge"><attribute id="0" title="cost" type="double">'
        "<default>5</default></attribute></attributes>"
        '<attributes class="node"><attribute id="0" title="age" type="integer"/></attributes>'
    )
    value = '<attvalues><attvalue for="0" value="{}"/></attvalues>'.format
    nodes = f'<node id="p">{value(30)}</node><node id="q">{value(7)}</node>'
    links = edge("pq", 'weight="9"') + f'<edge source="q" target="p">{value(2)}</edge>'
    content = gexf(nodes, links, keys)
    assert edges(read(content)) == {("p", "q"): 9, ("q", "p"): 1}
    assert edges(read(content, weight="cost", label="age")) == {(30, 7): 5, (7, 30): 2}


def test_keys_that_are_missing_nameless_or_late(read):
    body = '<edge source="p" target="q"><data key="weight">4</data><data key="x">?</data></edge>'
    late = graphml(edge("pq", weight=4), "").replace("</graphml>", WEIGHT + "</graphml>")
    for content in (graphml(body, ""), graphml(body, '<key id="weight" for="edge"/>'), late):
        assert edges(read(content)) == {("p", "q"): 4}


@pytest.mark.parametrize(
    "content",
    [
        graphml(edge("pq", 'directed="true"') + edge("qr") + edge("rr"), direction="undirected"),
        graphml(edge("pq") + edge("qr", 'directed="false"') + edge("rr", 'directed="0"')),
        gexf("", edge("pq", 'type="directed"') + edge("qr") + edge("rr"), direction="undirected"),
        gexf("", edge("pq") + edge("qr", 'type="mutual"') + edge("rr", 'type="undirected"')),
    ],
)
def test_mixed_direction(read, content):
    expected = dict.fromkeys([("p", "q"), ("q", "r"), ("r", "q"), ("r", "r")], 1)
    assert (edges(read(content)), read(content).directed) == (expected, True)
    assert edges(read(content, directed=False)) == expected | {("q", "p"): 1}


def test_the_direction_of_the_whole(read):
    assert not read(gexf("", edge("pq", 'type="undirected"'))).directed
    assert read(gexf("", edge("pq", 'type="mutual"'))).directed
    assert read(gexf("", edge("pq", 'type="friend"'))).directed
    assert not read(gexf("", edge("pq", 'type="1"'), direction="undirected")).directed
    assert read(graphml("", direction="Directed")).directed
    assert read("graph [ node [ id 1 ] edge [ source 1 target 1 ] directed 1 ]").directed


def test_weights_where_the_standard_has_none(read):
    graph = read(graphml(edge("pq", 'weight="9" isDirected="true"'), "", "undirected"))
    assert edges(graph) == {("p", "q"): 9}
    assert edges(read(graphml(edge("pq", 'weight="9"', 2)))) == {("p", "q"): 2}


def test_weights_that_few_of_many_edges_have(read):
    body = "".join(edge((i, i), weight=i if i % 1500 == 1499 else None) for i in range(5000))
    found = {ends[0]: weight for ends, weight in edges(read(graphml(body))).items() if weight != 1}
    assert found == {"1499": 1499, "2999": 2999, "4499": 4499}


@pytest.mark.parametrize(("kind", "text"), [("boolean", "true"), ("string", "high")])
def test_a_value_that_is_no_number_is_not_taken_for_the_weight(read, kind, text):
    key = f'<key id="w" for="edge" attr.name="value" attr.type="{kind}"/>'
    assert not read(graphml(edge("pq", weight=text), key)).weighted


@pytest.mark.parametrize("space", ["http://www.gexf.net/1.3", "http://gexf.net/1.2", ""])
def test_any_namespace(read, space):
    assert edges(read(gexf("", edge("pq"), space=space))) == {("p", "q"): 1}
    body = '<g:edge source="p" target="q"/><other:node xmlns:other="other" id="x"/>'
    content = f'<g:graphml xmlns:g="{space}"><g:graph>{body}</g:graph></g:graphml>'
    assert read(content).nodes == ["p", "q"]


@pytest.mark.parametrize(
    "content",
    [
        gexf("", edge("pq"), '<attributes class="graph"><attribute id="0"/></attributes>'),
        gexf(
            '<node id="p"><attvalues><attvalue for="9" value="x"/></attvalues></node>', edge("pq")
        ),
        gexf('<node id="p" start="soon"><viz:size value="big"/></node>', edge("pq")),
        graphml('<node id="p"><port name="a"/><data key="z"><node/></data></node>' + edge("pq")),
        graphml(edge("pq", weight="x"), '<key id="w" attr.name="age" attr.type="int"/>'),
        'comment "x"\nIsPlanar 1\ngraph [ directed 1 node [ id p _x [ node [ id 9 ] ] ]\n'
        "node [ id q ] # edge [\nedge [ source p target q size Inf ] ]",
    ],
)
def test_what_has_no_bearing_on_the_graph(read, content):
    assert (read(content).nodes, edges(read(content))) == (["p", "q"], {("p", "q"): 1})


def named(kind, *names):
    graph = nx.path_graph(["n0", "n1"], nx.DiGraph)
    nx.set_node_attributes(graph, dict(zip(graph, names, strict=False)), "name")
    return written(graph, kind)


@pytest.mark.parametrize("kind", KINDS)
def test_names_beside_ids(read, kind):
    assert read(named(kind, "Ann", "Bo")).nodes == ["n0", "n1"]
    assert edges(read(named(kind, "Ann", "Bo"), label="name")) == {("Ann", "Bo"): 1}
    assert read(named(kind, 7, -3), label="name").nodes == [7, -3]
    assert read(named(kind), label="id").nodes == ([0, 1] if kind == "gml" else ["n0", "n1"])
    with pytest.raises(ValueError, match=r"line \d+: the node on line \d+ has the 'name' 'Bo' too"):
        read(named(kind, "Bo", "Bo"), label="name")
    with pytest.raises(ValueError, match=r"line \d+: the node 'n?1' has no 'name'"):
        read(named(kind, "Ann"), label="name")
    with pytest.raises(ValueError, match=r"no node has the attribute 'nom'; .* 'name'"):
        read(named(kind, "Ann", "Bo"), label="nom")


def test_the_labels_of_gephi_and_yed(read):
    content = gexf('<node id="0.0" label="Ann"/>')
    assert (read(content).nodes, read(content, label="label").nodes) == (["0.0"], ["Ann"])
    shape = "<y:ShapeNode><y:NodeLabel>Ann<y:LabelModel/>\n</y:NodeLabel></y:ShapeNode>"
    key = '<key id="d" for="node" yfiles.type="nodegraphics"/>'
    content = graphml(f'<node id="n0"><data key="d">{shape}</data></node>', key)
    assert read(content, label="label").nodes == ["Ann"]


def test_label_is_for_these_formats_only(read, tmp_path):
    tg.Graph.from_edges([1], [2]).save(tmp_path / "saved")
    for content in ("1 2", (tmp_path / "saved").read_bytes()):
        with pytest.raises(ValueError, match="only GraphML, GEXF and GML"):
            read(content, label="name")
    with pytest.raises(TypeError, match="name of a node attribute"):
        read(graphml(""), label=1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"edges": [], "nodes": [1], "directed": true}', "not as `trigraph convert` writes it"),
        ('{"edges": [[1, 2]], "directed": true}', "not as `trigraph convert` writes it"),
        ('{"edges": ' + "[" * 100_000, "not as `trigraph convert` writes it"),
        ('{"edges": [\n{"source": 1, "tar', "line 2: this is not valid JSON"),
    ],
    ids=range(4),
)
def test_other_json_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_json_with_the_options_of_read(read):
    content = '{"edges": [{"source": 1, "target": [2, "a"], "weight": 3}], "directed": false}'
    assert edges(read(content, directed=True)) == {(1, (2, "a")): 3, ((2, "a"), 1): 3}
    assert facts(read(json.dumps(json.loads(content), sort_keys=True))) == facts(read(content))
    assert not read(content, weight=False).weighted
    with pytest.raises(ValueError, match="no weights"):
        read(content.replace("weight", "cost"), weight=True)


def test_gml_text(read):
    label = '"a &#233;&#x1F600;&amp;lt;&nosuch; ?x&copy=1 &#9999999;\r\n  b"'
    assert read(f"graph [ node [ id 1 label {label} ] ]").nodes == [
        "a é😀&lt;&nosuch; ?x&copy=1 &#9999999; b"
    ]
    assert read('graph [ node [ id 1 label "a" ] node [ id 2 label "a" ] ]').nodes == [1, 2]


@pytest.mark.parametrize(
    ("declared", "actual", "name"),
    [
        ("KOI8-R", "koi8-r", "Жук"),
        ("UTF-8", "utf-16", "Жук"),
        ("UTF-16", "utf-8-sig", "Zoë"),
        ("windows-1250", "cp1250", "Šťastný"),
        ("Shift_JIS", "shift_jis", "東京"),
    ],
)
def test_encodings(read, declared, actual, name):
    content = f'<?xml version="1.0" encoding="{declared}"?>' + graphml(f'<node id="{name}"/>')
    assert read(content.encode(actual)).nodes == [name]


@pytest.mark.parametrize("declared", ["ISO-8859-1", "UTF-8", "ANSI"])
def test_the_caller_overrules_a_declared_encoding(read, declared):
    content = f'<?xml version="1.0" encoding="{declared}"?>' + graphml('<node id="Жук"/>')
    assert read(content.encode("cp1251"), encoding="cp1251").nodes == ["Жук"]


def test_xml_on_one_line_has_no_limit(read):
    content = graphml(edge("pq") + " " * (65 << 20) + edge("qr")).replace("\n", "")
    assert edges(read(content)) == {("p", "q"): 1, ("q", "r"): 1}


DYNAMIC = '<attvalue for="weight" value="1" end="5"/><attvalue for="weight" value="2" start="5"/>'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (graphml(edge("pq") + '\n<edge source="p" target=""/>'), "line 4: the edge needs one"),
        (graphml('<edge target="p"/>'), "line 3: the edge needs one source"),
        (gexf("", '<edge source="p"/>'), "line 3: the edge needs one source"),
        (gml_graph("edge [ source 1 ]"), "line 3: the edge needs one source"),
        (gml_graph("edge [ source 1 target 2 target 3 ]"), "line 3: the edge needs one source"),
        (gml_graph("edge [ source 1 target 4 ]"), "line 3: no node has the id '4'"),
        (gml_graph("node [ id 1 ]"), "line 3: two nodes have the id '1'"),
        (graphml("<node/>"), "line 3: the node needs one id"),
        (gexf('<node label="p"/>'), "line 2: the node needs one id"),
        (gml_graph("node [ id [ a 1 ] ]"), "line 3: the node needs one id"),
        (graphml(edge("pq", weight="x")), "line 3: the weight 'x' is not a number"),
        (graphml(edge("pq", weight="1,234")), "line 3: the weight '1,234' may be 1234 or 1.234"),
        (gexf("", edge("pq", 'weight="NaN"')), "line 3: the weight 'NaN' is not a number"),
        (gml_graph("edge [ source 1 target 2 weight -INF ]"), "line 3: the weight '-INF'"),
        (gexf("", f'<edge source="p" target="q">{DYNAMIC}</edge>'), "line 3: .* several values"),
        (graphml("<hyperedge/>"), "line 3: a hyperedge"),
        (graphml('<locator href="more.graphml"/>'), "line 3: .* in another file"),
        (graphml("", direction="sideways"), "line 2: .* 'sideways'"),
        ('\n<?xml version="1.0"?>\n' + graphml("<node id=p/>"), "line 5: .* not valid GraphML"),
        ('<?xml version="1.0" encoding="x"?><gexf/>', "line 1: .* unknown encoding"),
        (gml_graph("edge [ source = 1 ]"), "line 3: this is not valid GML: 'source = 1"),
        ("<gexf/>", "holds 0 graphs"),
        ("<gexf><graph/><graph/></gexf>", "holds 2 graphs"),
        ("graph [ ] graph [ ]", "holds 2 graphs"),
    ],
)
def test_errors_give_the_line(read, content, message):
    for line_end in ("\n", "\r\n", "\r"):
        with pytest.raises(ValueError, match=message):
            read(content.replace("\n", line_end))


def with_entities(entities, body):
    return f"<!DOCTYPE graphml [{entities}]>" + graphml(body)


BOMB = '<!ENTITY e0 "x">' + "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 9}">' for i in range(12))
HOSTILE = {
    "XML bombs": with_entities(BOMB, '<node id="&e12;"/>'),
    "entities or elements": with_entities('<!ENTITY e "<a/><a/>">', "&e;"),
    "amplification": with_entities(f'<!ENTITY e "{"x" * 50_000}">', "&e;" * 50_000),
    "another file": with_entities('<!ENTITY e SYSTEM "graph.txt">', "&e;"),
    "'e' is no entity": '<!DOCTYPE graphml SYSTEM "absent.dtd">' + graphml("&e;"),
    "elements are nested": graphml('<node id="p"><graph>' * 100_000),
    "nested more than 1,000": gexf("<a>" * 100_000),
    "lists are nested": gml_graph("a [ " * 100_000),
}


@pytest.mark.parametrize("message", HOSTILE)
def test_bombs_and_deep_nesting_are_refused(read, message):
    with pytest.raises(ValueError, match=rf"line \d: .*{message}"):
        read(HOSTILE[message])


def test_a_plain_entity_is_expanded(read):
    assert read(with_entities('<!ENTITY co "A &amp; B">', '<node id="&co;"/>')).nodes == ["A & B"]


@st.composite
def networks(draw):
    graph = draw(st.sampled_from([nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]))()
    letters = st.sampled_from(" \t\n\r\"'<>&#[]();7") | st.characters(exclude_categories=["C"])
    graph.add_nodes_from(draw(st.lists(st.text(letters, max_size=4), max_size=6)))
    weights = st.integers(-(2**60), 2**60) | st.floats(-1e300, 1e300)
    data = st.fixed_dictionaries({}, optional={"weight": weights, "note": st.text(letters)})
    if len(graph):
        node = st.sampled_from(list(graph))
        graph.add_edges_from(draw(st.lists(st.tuples(node, node, data), max_size=12)))
    return graph


@pytest.mark.parametrize("kind", KINDS)
@given(graph=networks(), options=st.sampled_from([{}, {"directed": True}, {"duplicates": "max"}]))
def test_any_graph_that_networkx_writes_reads_back_equal(tmp_path, device, kind, graph, options):
    device = "cpu" if graph.is_multigraph() else device  # A GPU adds repeats in another order.
    found = read_text(tmp_path, written(graph, kind), device=device, **options)
    assert (facts(found), found.device.type) == (facts(tg.Graph(graph, **options)), device)


@pytest.mark.parametrize("kind", KINDS)
def test_damage_raises_nothing_but_value_errors(read, kind):
    graph = nx.MultiDiGraph([("p", "q", {"weight": 2.5}), ("p", "q", {"weight": 3}), ("q", "é")])
    nx.set_node_attributes(graph, {"p": 1, "q": 2, "é": 3}, "name")
    graph.graph["edge_default"] = {"weight": 4}
    whole, rng, refused = written(graph, kind), random.Random(0), []
    lines = whole.splitlines(keepends=True)
    warnings.simplefilter("ignore", UserWarning)
    for _ in range(400):
        moved = lines.copy()
        moved.insert(rng.randrange(len(lines)), moved.pop(rng.randrange(len(lines))))
        content = bytearray(b"".join(moved))
        for _ in range(rng.randint(0, 2)):
            place = rng.randrange(len(content))
            content[place : place + rng.randint(0, 4)] = rng.choices(b'"<>/[]&#= \n0e-.\xff', k=1)
        try:
            read(bytes(content), **rng.choice([{}, {"label": "name"}, {"weight": "weight"}]))
        except ValueError as error:
            refused.append(str(error))
    assert 40 < len(refused) < 400
    assert all("graph.txt" in message and "\n" not in message for message in refused)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_in_gml_an_attribute_named_directed_is_only_data(kind, tmp_path):
    graph = kind([("a", "b", {"directed": kind is nx.Graph})])
    nx.write_gml(graph, path := tmp_path / "g.gml")
    with pytest.warns(UserWarning, match="ignored the edges' attribute 'directed'"):
        found = tg.read(path).to_networkx()
    assert (type(found), list(found.edges)) == (kind, [("a", "b")])
