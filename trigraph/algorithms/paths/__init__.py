"""Searches from a set of sources, and what is built on them."""
