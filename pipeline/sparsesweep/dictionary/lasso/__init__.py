"""One active-set method for the lasso, in `active_set`.

`batches` runs it on the Gram matrix of all atoms for many signals, and `rounds` on working sets
for one signal and any number of atoms, with any weights. A sparse Φ tries `sparse_descent` first.
"""
