"""The public functions on tensors. Each validates its input, and hands it to a backend."""
