"""The NetworkX backend. Every `import networkx` loads `info`, so the rest is imported late."""
