"""OMP and the other rivals of ℓ1, one a file, and the pieces that they share.

Each works on Φ with unit columns (`columns`), and stops by the same rules (`iteration`).
"""

from sparsesweep.algorithms.amp import amp
from sparsesweep.algorithms.cosamp import cosamp
from sparsesweep.algorithms.htp import htp
from sparsesweep.algorithms.iteration import Estimate, StopReason
from sparsesweep.algorithms.niht import niht
from sparsesweep.algorithms.omp import omp
from sparsesweep.algorithms.subspace_pursuit import subspace_pursuit

__all__ = ["Estimate", "StopReason", "amp", "cosamp", "htp", "niht", "omp", "subspace_pursuit"]
