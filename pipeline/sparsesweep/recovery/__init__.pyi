from .arguments import Solver as Solver
from .closed_form import ClosedForm as ClosedForm
from .norms import checked_alpha as checked_alpha
from .norms import norm as norm
from .precompile import warm_up as warm_up
