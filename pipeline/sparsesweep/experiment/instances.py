"""How a trial hands what it has drawn to `replay`."""

from contextvars import ContextVar
from typing import Any

# Set only while a cell is replayed.
handed_over: ContextVar[dict[str, Any]] = ContextVar("handed_over")


def for_replay(**arrays: Any) -> None:
    """Within a trial, name the arrays that `replay` should return. A sweep ignores the call.

    They are kept even if the trial raises afterwards, so call it as soon as they are drawn.

    >>> ss.for_replay(Phi=np.eye(2), x0=np.ones(2))
    """
    handed_over.get({}).update({name: a for name, a in arrays.items() if a is not None})
