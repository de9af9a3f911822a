"""Communities: groups of nodes that have more edges among them than chance would give."""
