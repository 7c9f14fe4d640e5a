"""The plots that any experiment's figures are made of."""
