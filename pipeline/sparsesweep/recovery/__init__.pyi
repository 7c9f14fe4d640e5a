from .arguments import Solver as Solver
from .closed_form import ClosedForm as ClosedForm
from .closed_form import lacks_closed_form as lacks_closed_form
from .numerics.norms import checked_alpha as checked_alpha
from .numerics.norms import norm as norm
from .precompile import warm_up as warm_up
