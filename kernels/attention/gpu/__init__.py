"""Attention and dropout in Triton."""
