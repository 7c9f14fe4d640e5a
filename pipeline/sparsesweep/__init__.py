"""With what probability does sparse recovery succeed? Proved answers, swept on Dask."""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so start-up is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
