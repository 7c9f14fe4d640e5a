"""What theory predicts for large Gaussian matrices: transitions, the support excess, the lasso."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
