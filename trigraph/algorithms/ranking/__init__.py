"""PageRank, and the spectral rankings: HITS, Katz and eigenvector centrality."""
