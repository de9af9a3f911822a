"""Communities: groups of nodes with many edges inside them and few between them."""
