"""Matrices and vectors from the user's files: `matrices` picks the reader, one module a format."""

import lazy_loader

# The names in __init__.pyi load on first use: SciPy is needed only if there is a file.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
