"""The client's side of Dask: starting or joining a cluster, and feeding it blocks."""
