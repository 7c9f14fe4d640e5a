"""A zarr store for sweeps: layout, commits, extension and opening. It knows no mathematics."""
