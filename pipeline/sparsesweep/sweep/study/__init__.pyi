from . import precision as precision
