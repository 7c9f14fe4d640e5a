"""Settings that change arithmetic, and that a script makes for its whole process."""

import decimal
import importlib
import sys
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

_CVXPY_IDS = "cvxpy.lin_ops.lin_utils"


@dataclass(frozen=True)
class ProcessSettings:
    numpy_errors: Any
    decimals: decimal.Context
    mpmath_bits: int | None
    recursion_limit: int
    warning_filters: list[Any]
    arguments: list[str]
    cvxpy_objects: int

    @classmethod
    def current(cls) -> "ProcessSettings":
        bits = sys.modules["mpmath"].mp.prec if "mpmath" in sys.modules else None
        # A library's own categories would make every worker import that library.
        filters = [rule for rule in warnings.filters if rule[2].__module__ == "builtins"]
        return cls(
            np.geterr(),
            decimal.getcontext().copy(),
            None if bits == sys.float_info.mant_dig else bits,
            sys.getrecursionlimit(),
            filters if any(action == "error" for action, *_ in filters) else [],
            sys.argv.copy(),
            sys.modules[_CVXPY_IDS].ID_COUNTER.count if _CVXPY_IDS in sys.modules else 0,
        )

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)  # contexts compare by identity

    @property
    def arithmetic(self) -> tuple[Any, ...]:
        """Those that count as part of the code."""
        raising = sorted(kind for kind, action in self.numpy_errors.items() if action == "raise")
        return raising, self.decimals.prec, self.decimals.rounding, self.mpmath_bits

    def apply_before_imports(self, with_cvxpy_objects: bool) -> None:
        sys.argv = self.arguments
        if with_cvxpy_objects:  # cvxpy takes two variables with one id for the same
            importlib.import_module(_CVXPY_IDS).ID_COUNTER.count += self.cvxpy_objects

    def apply(self) -> None:
        np.seterr(**{k: a for k, a in self.numpy_errors.items() if a not in ("call", "log")})
        decimal.setcontext(self.decimals)
        sys.setrecursionlimit(max(self.recursion_limit, sys.getrecursionlimit()))
        if self.mpmath_bits:
            importlib.import_module("mpmath").mp.prec = self.mpmath_bits
        for action, text, category, module, line in reversed(self.warning_filters):
            text, module = (getattr(part, "pattern", part or "") for part in (text, module))
            warnings.filterwarnings(action, text, category, module, line)
