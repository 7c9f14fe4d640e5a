"""The client's side of Dask: starting or joining a cluster, and feeding it blocks."""

import lazy_loader

# The names in __init__.pyi load on first use: a finished store does not need Dask.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
