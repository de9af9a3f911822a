"""Operations on each node's own edges."""
