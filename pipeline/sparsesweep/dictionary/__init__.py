"""Dictionary learning with noise and outliers, after Gribonval, Jenatton and Bach."""

import lazy_loader

# No public name may be that of a file or folder here, which would hide it once imported.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
