"""From results to probabilities, crossings, comparisons, figures and reports."""

import lazy_loader

# The public names are listed in __init__.pyi; Matplotlib loads only when something is drawn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
