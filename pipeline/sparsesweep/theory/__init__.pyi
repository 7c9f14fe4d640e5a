from .excess import excess_crossing as excess_crossing
from .excess import expected_excess as expected_excess
from .excess import no_excess_probability as no_excess_probability
from .lasso import LassoPrediction as LassoPrediction
from .lasso import state_evolution as state_evolution
from .lasso import wainwright_threshold as wainwright_threshold
from .phase_transition import amp_threshold as amp_threshold
from .phase_transition import donoho_tanner as donoho_tanner
