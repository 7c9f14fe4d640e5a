"""An experiment's parameters, read from the annotations of its function."""

import enum
import functools
import inspect
import math
import operator
import types
import typing
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np
import pydantic
from pydantic.fields import FieldInfo

from sparsesweep.core.arrays import is_sparse_type
from sparsesweep.core.errors import unknown
from sparsesweep.core.infinity import with_infinity
from sparsesweep.experiment.definition import Experiment
from sweepstore.layout import RESERVED_NAMES, Value

REQUIRED: Any = inspect.Parameter.empty
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_ANY_FORMAT = {"sparray": "csr_array", "spmatrix": "csr_matrix"}


def snapped(value: float) -> float:
    """Undo rounding noise, so that 0.1 + 0.2 is the cell 0.3. π stays as it is."""
    short = float(f"{value:.12g}")
    return short + 0.0 if math.isclose(short, value, rel_tol=1e-15) else value


@dataclass
class Parameter:
    name: str
    default: Any = REQUIRED
    description: str = ""
    kinds: list[Any] = field(default_factory=list)  # the plain types that it admits
    choices: list[Any] = field(default_factory=list)
    bounds: list[str] = field(default_factory=list)
    takes_dense: bool = False
    takes_complex: bool = False
    sparse_type: str | None = None  # the class of scipy.sparse that it is annotated with
    takes_several: bool = False  # annotated as a list, a tuple or the like
    scalar_type: Any = None  # the annotation less its arrays, or None if nothing else is left

    @property
    def takes_array(self) -> bool:
        return self.takes_dense or self.sparse_type is not None

    @property
    def admits(self) -> str:
        """For instance "int ≥ 1"."""
        kinds = (getattr(kind, "__name__", str(kind)) for kind in self.kinds)
        bounds = " and ".join(self.bounds)
        options = [f"{kind} {bounds}".strip() for kind in kinds if kind != "NoneType"]
        return ", ".join([*options, *map(str, self.choices), *["a matrix file"] * self.takes_array])

    def validate(self, value: Any) -> Value:
        """Return the one spelling of a scalar value, or raise ValueError."""
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, str):
            value = self.choice(value) or value
            if (
                str not in self.kinds
                and value not in self.choices
                and with_infinity(value) != value
            ):
                value = math.inf
            elif self.choices and value not in self.choices and set(self.kinds) <= {type(None)}:
                raise unknown("value", value, map(str, self.choices))
        if isinstance(value, bool) and {int, float} & {*self.kinds} and bool not in self.kinds:
            raise ValueError(f"{str(value).lower()} is not a number")
        try:
            valid = self._adapter.validate_python(
                snapped(value) if isinstance(value, float) else value
            )
        except pydantic.ValidationError as error:
            reason = error.errors()[0]["msg"].replace("Input", "it", 1)
            if isinstance(value, str) and (":" in value or ".." in value):
                reason += ". A range is written {start=1, stop=10, step=1}"
            raise ValueError(f"{value!r} is not allowed: {reason}") from None
        if not isinstance(valid, bool | int | float | str | None) or valid != valid:
            raise ValueError(f"{value!r} is not a number, a string, true or false")
        if isinstance(valid, int) and abs(valid) >= 2**63:
            raise ValueError(f"{value!r} is too large; the limit is 2^63")
        return valid

    def choice(self, text: str) -> str | None:
        """The named choice that `text` spells, in any letter case."""
        names = [choice for choice in self.choices if isinstance(choice, str)]
        near = (name for name in names if name.lower() == text.strip().lower())
        return text if text in names else next(near, None)

    @functools.cached_property
    def _adapter(self) -> pydantic.TypeAdapter[Any]:
        with warnings.catch_warnings(action="ignore"):  # Field(default=...) is read here instead
            return pydantic.TypeAdapter(self.scalar_type)

    def _read(self, annotation: Any) -> Any:
        """Note what `annotation` admits, and return it with lists unwrapped and arrays removed."""
        origin, parts = get_origin(annotation) or annotation, get_args(annotation)
        if hasattr(origin, "__value__"):  # a `type` alias
            return self._read(origin.__value__[parts] if parts else origin.__value__)
        if origin is np.ndarray:
            self.takes_dense = True
            self.takes_complex |= len(parts) < 2 or not _is_real(parts[1])
            return None
        if is_sparse_type(origin):
            self.sparse_type = self.sparse_type or _ANY_FORMAT.get(origin.__name__, origin.__name__)
            self.takes_complex |= not parts or not _is_real(parts[0])
            return None
        self.takes_several |= isinstance(origin, type) and _is_container(origin)
        if origin is list and parts:
            return self._read(parts[0])
        if origin in (typing.Union, types.UnionType):
            members = [member for member in map(self._read, parts) if member is not None]
            return functools.reduce(operator.or_, members) if members else None
        if origin is Annotated:
            for info in parts[1:]:
                if isinstance(info, FieldInfo):
                    self._read_field(info)
            inner = self._read(parts[0])
            return inner and Annotated[(inner, *parts[1:])]
        if origin is Literal:
            self.choices += parts
        else:
            self.kinds.append(annotation)
        return annotation

    def _read_field(self, info: FieldInfo) -> None:
        self.description = self.description or info.description or ""
        if self.default is REQUIRED and not info.is_required():
            self.default = info.get_default(call_default_factory=True)
        for rule in info.metadata:
            self.bounds += [
                f"{s} {getattr(rule, k)}" for k, s in BOUNDS.items() if hasattr(rule, k)
            ]


def read_parameters(experiment: Experiment) -> dict[str, Parameter]:
    signature = inspect.signature(experiment.function)
    annotations = typing.get_type_hints(experiment.function, include_extras=True)
    parameters = {}
    for name in experiment.parameters:
        if name in RESERVED_NAMES or name.startswith("_"):
            raise ValueError(f"A parameter cannot be called {name!r}: the store uses that name.")
        parameter = Parameter(name, signature.parameters[name].default)
        annotation = annotations.get(name, Any)
        if annotation is np.random.Generator:
            raise ValueError(f"Rename the argument {name} to rng, and it receives the generator.")
        if isinstance(parameter.default, FieldInfo):
            annotation, parameter.default = Annotated[annotation, parameter.default], REQUIRED
        parameter.scalar_type = parameter._read(annotation)
        is_matrix = parameter.takes_array and hasattr(parameter.default, "shape")
        several = parameter.takes_several or (
            _is_container(type(parameter.default)) and not is_matrix
        )
        if several and name not in experiment.batch:
            raise ValueError(
                f"The parameter {name} of {experiment.name} takes several values at once, but a "
                "cell has one number or word for each parameter. Split it into single values, "
                "make it a word that the function looks up, or name it in batch= to sweep it."
            )
        parameters[name] = parameter
    return parameters


def _is_real(dtype: Any) -> bool:
    """Whether the dtype in an array's annotation rules out complex values."""
    origin = get_origin(dtype) or dtype
    if origin in (np.dtype, typing.Union, types.UnionType):
        return all(map(_is_real, get_args(dtype) or [Any]))
    real = np.floating | np.integer | np.bool_ | float | int
    return isinstance(origin, type) and issubclass(origin, real)


def _is_container(kind: type) -> bool:
    return issubclass(kind, Iterable) and not issubclass(kind, str | bytes | enum.Enum)
