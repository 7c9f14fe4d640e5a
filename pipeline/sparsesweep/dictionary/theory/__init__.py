"""What the paper proves about the cost around the reference dictionary."""
