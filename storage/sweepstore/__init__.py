"""A zarr store for sweeps, which knows no mathematics.

Bytes: backend, s3, runs, errors. Plans: layout, trials, output, plans, metadata, history.
Cells: blocks, complex_parts. All of them at once: views/.
"""
