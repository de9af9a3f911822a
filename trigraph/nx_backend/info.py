"""What NetworkX shows of this backend in its own documentation."""

from __future__ import annotations

from typing import Any

_NOTES = {
    "Aims for a proven L1 error of `tol`, whatever the size of the graph.": """
        pagerank katz_centrality
    """,
    "Aims for an estimated L1 error of `tol`, whatever the size of the graph.": """
        hits eigenvector_centrality
    """,
    "Gives NetworkX's answer.": """
        degree_centrality in_degree_centrality out_degree_centrality betweenness_centrality
        connected_components number_connected_components is_connected node_connected_component
        weakly_connected_components number_weakly_connected_components is_weakly_connected
        number_strongly_connected_components is_strongly_connected
        single_source_shortest_path single_target_shortest_path
        single_source_dijkstra single_source_dijkstra_path
        multi_source_dijkstra multi_source_dijkstra_path
        bfs_layers descendants ancestors ego_graph modularity
    """,
    "Nodes that are equally far stand in the order of the graph.": """
        single_source_shortest_path_length single_target_shortest_path_length
        single_source_dijkstra_path_length multi_source_dijkstra_path_length
    """,
    "Takes either a source or a target, and no `method`.": "shortest_path shortest_path_length",
    "A component comes after all that it reaches, but not always in NetworkX's order.": """
        strongly_connected_components
    """,
    "Takes undirected graphs, and no weights.": """
        core_number k_core k_shell k_crust k_corona
        triangles clustering average_clustering transitivity
    """,
    "A seed gives other communities than in NetworkX. Takes no `max_level` or `threshold`.": """
        louvain_communities
    """,
    "Takes no `max_level`.": "leiden_communities",
}


def backend_info() -> dict[str, Any]:
    return {
        "backend_name": "trigraph",
        "project": "trigraph",
        "package": "trigraph",
        "short_summary": "Rankings, paths, structure and communities on compiled kernels.",
        "functions": {
            name: {"additional_docs": note}
            for note, names in _NOTES.items()
            for name in names.split()
        },
    }
