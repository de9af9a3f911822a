"""Attention and dropout in plain torch, which is the contract and the reference."""
