"""Components, cores and triangles."""
