"""Rank and analyse large graphs on the GPU or the CPU, with proven error bounds.

The names in `__all__` are the public interface. The modules that hold them are private.
"""

from typing import TYPE_CHECKING

from trigraph import _checkout  # noqa: F401 (it must come before any import of kernels)
from trigraph.kernels import calls as _calls  # noqa: F401 (it must be listening before the first fork)
from trigraph.kernels.lazy import exports

if TYPE_CHECKING:
    from trigraph import datasets, distributed, kernels
    from trigraph.algorithms.attention.attention import attention
    from trigraph.algorithms.community.label_propagation import label_propagation
    from trigraph.algorithms.community.leiden import leiden, louvain
    from trigraph.algorithms.community.modularity import modularity
    from trigraph.algorithms.explain import explain
    from trigraph.algorithms.paths.betweenness import betweenness_centrality
    from trigraph.algorithms.paths.bfs import bfs
    from trigraph.algorithms.paths.shortest_paths import shortest_paths
    from trigraph.algorithms.ranking.eigenvector import eigenvector_centrality
    from trigraph.algorithms.ranking.hits import hits
    from trigraph.algorithms.ranking.inflow import rank_inflow
    from trigraph.algorithms.ranking.katz import katz_centrality
    from trigraph.algorithms.ranking.local import local_pagerank
    from trigraph.algorithms.ranking.pagerank import pagerank
    from trigraph.algorithms.ranking.personalized import personalized_pagerank
    from trigraph.algorithms.rows.degrees import degree, degree_stats
    from trigraph.algorithms.rows.normalize import row_normalize
    from trigraph.algorithms.rows.sampling import sample_neighbors
    from trigraph.algorithms.rows.topk import topk_neighbors
    from trigraph.algorithms.rows.walks import random_walks
    from trigraph.algorithms.structure.components import connected_components, largest_component
    from trigraph.algorithms.structure.cores import core_number
    from trigraph.algorithms.structure.triangles import clustering, transitivity, triangles
    from trigraph.errors import ConvergenceError
    from trigraph.graph import Graph
    from trigraph.io.loading import load
    from trigraph.io.reading import read
    from trigraph.results.degree_stats import DegreeStats
    from trigraph.results.neighbors import Neighbors
    from trigraph.results.partition import Partition
    from trigraph.results.paths import Paths
    from trigraph.results.sample import Sample
    from trigraph.results.scores import Scores

__version__ = "0.2.0"

__all__ = [
    "ConvergenceError",
    "DegreeStats",
    "Graph",
    "Neighbors",
    "Partition",
    "Paths",
    "Sample",
    "Scores",
    "attention",
    "betweenness_centrality",
    "bfs",
    "clustering",
    "connected_components",
    "core_number",
    "datasets",
    "degree",
    "degree_stats",
    "distributed",
    "eigenvector_centrality",
    "explain",
    "hits",
    "katz_centrality",
    "kernels",
    "label_propagation",
    "largest_component",
    "leiden",
    "load",
    "local_pagerank",
    "louvain",
    "modularity",
    "pagerank",
    "personalized_pagerank",
    "random_walks",
    "rank_inflow",
    "read",
    "row_normalize",
    "sample_neighbors",
    "shortest_paths",
    "topk_neighbors",
    "transitivity",
    "triangles",
]

if not TYPE_CHECKING:
    __getattr__, __dir__ = exports(
        __name__,
        {
            "ConvergenceError": "errors",
            "DegreeStats": "results.degree_stats",
            "Graph": "graph",
            "Neighbors": "results.neighbors",
            "Partition": "results.partition",
            "Paths": "results.paths",
            "Sample": "results.sample",
            "Scores": "results.scores",
            "attention": "algorithms.attention.attention",
            "betweenness_centrality": "algorithms.paths.betweenness",
            "bfs": "algorithms.paths.bfs",
            "clustering": "algorithms.structure.triangles",
            "connected_components": "algorithms.structure.components",
            "core_number": "algorithms.structure.cores",
            "datasets": "datasets",
            "degree": "algorithms.rows.degrees",
            "degree_stats": "algorithms.rows.degrees",
            "distributed": "distributed",
            "eigenvector_centrality": "algorithms.ranking.eigenvector",
            "explain": "algorithms.explain",
            "hits": "algorithms.ranking.hits",
            "katz_centrality": "algorithms.ranking.katz",
            "kernels": "kernels",
            "label_propagation": "algorithms.community.label_propagation",
            "largest_component": "algorithms.structure.components",
            "leiden": "algorithms.community.leiden",
            "load": "io.loading",
            "local_pagerank": "algorithms.ranking.local",
            "louvain": "algorithms.community.leiden",
            "modularity": "algorithms.community.modularity",
            "pagerank": "algorithms.ranking.pagerank",
            "personalized_pagerank": "algorithms.ranking.personalized",
            "random_walks": "algorithms.rows.walks",
            "rank_inflow": "algorithms.ranking.inflow",
            "read": "io.reading",
            "row_normalize": "algorithms.rows.normalize",
            "shortest_paths": "algorithms.paths.shortest_paths",
            "sample_neighbors": "algorithms.rows.sampling",
            "topk_neighbors": "algorithms.rows.topk",
            "transitivity": "algorithms.structure.triangles",
            "triangles": "algorithms.structure.triangles",
        },
    )
