"""The one mechanism that turns a typed function into an experiment."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, overload

from sparsesweep.core.errors import unknown
from sweepstore.output import Output, Status

__all__ = ["Experiment", "NotApplicable", "Output", "Status", "experiment"]

Function = Callable[..., Any]
Outputs = Mapping[str, Output | str]

# Arguments of these names are filled by the pipeline; all others are parameters.
RANDOM_ARGUMENTS = ("rng", "draws")


class NotApplicable(Exception):
    """Raised by a trial whose cell has no meaning. It is neither an error nor a failure."""


@dataclass(frozen=True, eq=False)
class Experiment:
    """A function from randomness and parameters to named outputs; see `experiment`."""

    function: Function
    name: str
    version: int = 1
    shared: Sequence[str] = ()
    batch: Sequence[str] = ()
    one_of: Sequence[Sequence[str]] = ()
    varying: Sequence[str] = ()
    outputs: Outputs | Callable[..., Outputs] | None = None
    check: Callable[..., str | None] | None = None
    memory: Callable[..., float] | None = None
    success: Function | None = None
    figures: Function | None = None
    symbols: Mapping[str, str] = field(default_factory=dict)
    warm_up: Callable[[], object] | None = None
    replay: Callable[..., Mapping[str, Any]] | None = None

    def __post_init__(self) -> None:
        named = [*self.shared, *self.batch, *(name for group in self.one_of for name in group)]
        for hook in (self.outputs, self.check, self.memory, self.replay):
            named += arguments(hook) if callable(hook) else []
        for name in named:
            if name not in (*self.parameters, *RANDOM_ARGUMENTS):
                raise TypeError(f"{name!r} is not a parameter of the experiment {self.name!r}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @property
    def parameters(self) -> list[str]:
        return [name for name in arguments(self.function) if name not in RANDOM_ARGUMENTS]

    @property
    def built_in(self) -> bool:
        """By identity: a user's wrapper or altered copy of a built-in experiment is the user's."""
        module = sys.modules.get(f"sparsesweep.experiments.{self.name.replace('-', '_')}.trial")
        return module is not None and any(value is self for value in vars(module).values())


@overload
def experiment(function: Function, /, **options: Any) -> Experiment: ...
@overload
def experiment(**options: Any) -> Callable[[Function], Experiment]: ...
def experiment(function: Function | None = None, /, **options: Any) -> Any:
    """Make an experiment of `function(rng, **parameters) -> {output name: value}`.

    An argument `rng` receives a generator keyed on the seed, the trial and the values of the
    parameters; an argument `draws` receives `Draws`, for several streams with keys of their own.
    Every other argument is a parameter, validated from its annotation. One that admits a NumPy
    array also takes a matrix file. The hooks below are called with the parameters that they name.

    name     Defaults to the function's name, with hyphens.
    version  Of the sampling. A store refuses results of another version.
    shared   Parameters that do not enter `rng`, so that their values see the same draw.
    batch    Parameters, annotated `list[...]`, that arrive as parallel lists with one entry for
             each pending cell of a trial, in ascending order. The function then yields
             `(position in the lists, outputs or an exception)`, in any order.
    one_of   Groups of parameters of which exactly one is given; the others arrive as None.
    varying  Outputs that may differ when a cell is computed again, such as a coarse timing.
    outputs  {name: description or `Output`}, or a hook that returns it. Returned values that it
             does not list are dropped. Without it, a few trial cells show what the outputs are.
    check    Hook run before any work. It returns why a cell is not applicable (else None), or
             raises ValueError to refuse the workflow.
    memory   Hook: the bytes that one call needs.
    success  `(dataset, **criteria) -> boolean DataArray`; the criteria have defaults.
    figures  `(dataset) -> {name: Matplotlib figure}`, or such pairs; replaces the default ones.
    symbols  {parameter, output or criterion: its label in figures}.
    warm_up  Called once in a process before its first cell, for instance to compile kernels.
    replay   Hook, which may also name `rng` or `draws`: {name: array} describing one cell.
             Arrays that the trial has anyway are easier handed over with `for_replay`.

    >>> @ss.experiment(shared=["p"])
    ... def coin(rng, p: float):
    ...     return {"success": rng.random() < p}
    >>> coin.name, coin.parameters
    ('coin', ['p'])
    """
    known = [option.name for option in fields(Experiment)[1:]]
    for option in options.keys() - known:
        raise TypeError(*unknown("option", option, known).args)
    if function is None:
        return functools.partial(experiment, **options)
    for option in ("shared", "batch", "varying"):
        if isinstance(options.get(option), str):
            options[option] = (options[option],)
    options.setdefault("name", function.__name__.replace("_", "-"))
    return Experiment(function, **options)


def arguments(function: Function) -> list[str]:
    """The names by which `function` can be given arguments."""
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
