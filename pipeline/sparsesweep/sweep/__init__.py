"""Workflow file -> grid -> blocks -> Dask tasks. Nothing here names an experiment."""
