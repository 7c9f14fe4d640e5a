"""From the outcomes of trials to probabilities, crossings and differences."""
