"""The primitives in NumPy and SciPy, for small graphs: nothing to compile, and little to plan."""
