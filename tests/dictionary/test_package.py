"""What holds only in a fresh interpreter: lazy imports, and the kernels as plain Python."""

import os
import subprocess
import sys

import numpy as np

IMPORTS = """
import pickle, pkgutil, sys
import cloudpickle
import sparsesweep as ss

dl = ss.dictionary
assert dl.Stop and dl.Method and dl.MAX_ITERATIONS and dl.SignalModel(k=1)
assert "numba" not in sys.modules

for module in pkgutil.walk_packages(dl.__path__, "sparsesweep.dictionary."):
    __import__(module.name)
assert not [name for name in dl.__all__ if isinstance(getattr(dl, name), type(dl))]
trial = pickle.loads(cloudpickle.dumps(lambda: (dl.guarantees, ss.dictionary.guarantees)))
assert trial() == (ss.guarantees, ss.guarantees)
"""

KERNELS = """
import numpy as np
import sparsesweep as ss

D = ss.dictionary.reference_dictionary("spherical", 11, 19)
X, _ = ss.dictionary.SignalModel(k=3, noise_level=0.1).draw(D, 37)
results = {
    "codes": ss.sparse_code(D, X, 0.01),
    "lasso": ss.lasso(X.T, D[0].repeat(2)[:37], 0.01).x,
    "costs": ss.dictionary.signal_costs(D, X, 0.1),
    "batch": ss.learn_dictionary(X, 19, 0.1, D, max_iterations=3).dictionary,
    "ksvd": ss.dictionary.ksvd(X, 19, 3, init=D, max_iterations=1).dictionary,
    "online": ss.learn_dictionary(X, 19, 0.1, D, method="online", max_iterations=2).dictionary,
}
"""


def test_names_load_lazily_are_never_hidden_by_a_module_and_can_be_pickled():
    subprocess.run([sys.executable, "-c", IMPORTS], check=True)


def test_kernels_give_the_same_answers_without_the_compiler(tmp_path):
    script = KERNELS + "np.savez('interpreted.npz', **results)"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment, cwd=tmp_path)
    compiled = {}
    exec(KERNELS, compiled)
    with np.load(tmp_path / "interpreted.npz") as interpreted:
        for name, expected in compiled["results"].items():
            np.testing.assert_allclose(interpreted[name], expected, atol=1e-10, err_msg=name)
