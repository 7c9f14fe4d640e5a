"""Methods that minimise the cost F_X over dictionaries."""
