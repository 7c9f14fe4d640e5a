"""Recovery from y = Φx⁰ + w, beside what Theorem 1 of Degraux et al. predicts."""
