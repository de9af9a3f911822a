"""Attention along a graph's edges."""
