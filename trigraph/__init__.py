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
    from trigraph.algorithms.explain import explain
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
    from trigraph.errors import ConvergenceError
    from trigraph.graph import Graph
    from trigraph.io.loading import load
    from trigraph.io.reading import read
    from trigraph.results.degree_stats import DegreeStats
    from trigraph.results.neighbors import Neighbors
    from trigraph.results.sample import Sample
    from trigraph.results.scores import Scores

__version__ = "0.1.0"

__all__ = [
    "ConvergenceError",
    "DegreeStats",
    "Graph",
    "Neighbors",
    "Sample",
    "Scores",
    "attention",
    "datasets",
    "degree",
    "degree_stats",
    "distributed",
    "eigenvector_centrality",
    "explain",
    "hits",
    "katz_centrality",
    "kernels",
    "load",
    "local_pagerank",
    "pagerank",
    "personalized_pagerank",
    "random_walks",
    "rank_inflow",
    "read",
    "row_normalize",
    "sample_neighbors",
    "topk_neighbors",
]

if not TYPE_CHECKING:
    __getattr__, __dir__ = exports(
        __name__,
        {
            "ConvergenceError": "errors",
            "DegreeStats": "results.degree_stats",
            "Graph": "graph",
            "Neighbors": "results.neighbors",
            "Sample": "results.sample",
            "Scores": "results.scores",
            "attention": "algorithms.attention.attention",
            "datasets": "datasets",
            "degree": "algorithms.rows.degrees",
            "degree_stats": "algorithms.rows.degrees",
            "distributed": "distributed",
            "eigenvector_centrality": "algorithms.ranking.eigenvector",
            "explain": "algorithms.explain",
            "hits": "algorithms.ranking.hits",
            "katz_centrality": "algorithms.ranking.katz",
            "kernels": "kernels",
            "load": "io.loading",
            "local_pagerank": "algorithms.ranking.local",
            "pagerank": "algorithms.ranking.pagerank",
            "personalized_pagerank": "algorithms.ranking.personalized",
            "random_walks": "algorithms.rows.walks",
            "rank_inflow": "algorithms.ranking.inflow",
            "read": "io.reading",
            "row_normalize": "algorithms.rows.normalize",
            "sample_neighbors": "algorithms.rows.sampling",
            "topk_neighbors": "algorithms.rows.topk",
        },
    )
