"""What the tests of sampling and of walks share."""

from collections import Counter

import numpy as np
from scipy.stats import chisquare

import trigraph as tg


def fits(outcomes, odds):
    """A chi-squared test, at a level that a fair sampler fails once in 10,000 seeds."""
    counts, odds = Counter(outcomes), {key: each for key, each in odds.items() if each > 0}
    if not counts.keys() <= odds.keys():
        return False
    expected = np.array(list(odds.values())) * counts.total() / sum(odds.values())
    return len(odds) == 1 or chisquare([counts[key] for key in odds], expected).pvalue > 1e-4


def tangle(directed=True, n=60, edges=500, device="cpu"):
    """Uneven degrees, loops, dead ends, isolated nodes, and whole weights of which some are 0."""
    rng = np.random.default_rng(n)
    ends = (rng.random((2, edges)) ** 2 * (n - 3)).astype(int)
    ends = np.unique(ends if directed else np.sort(ends, 0), axis=1)
    weights = rng.integers(0, 4, ends.shape[1]) ** 4
    return tg.Graph.from_edge_index(ends, weights, num_nodes=n, directed=directed, device=device)
