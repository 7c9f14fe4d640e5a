"""A whole store, read and verified: what it holds so far, and its cells as a dataset."""
