"""What the algorithms return."""
