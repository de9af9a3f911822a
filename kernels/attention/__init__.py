"""Attention and dropout, which run on tensors alone: in Triton, or in plain torch."""
