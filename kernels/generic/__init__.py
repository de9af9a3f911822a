"""Jobs written once over whole arrays, NumPy's or torch's. Each is the contract for its kernels."""
