"""How a study grows: what may join a store, merging, reuse, redoing, and adaptive trials."""

import lazy_loader

# Adaptive trials need xarray, which a plain run should not wait for.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
