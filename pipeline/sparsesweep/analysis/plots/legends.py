"""Legends that name the parameter once, and what a panel remembers of its curves."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sparsesweep.analysis.plots.labels import DIGITS
from sparsesweep.analysis.plots.style import chosen_by_user, style, styled

_MOST_ENTRIES_INSIDE = 4
_HANDLE_LENGTH = 3.2  # in font sizes: enough to show a dash on each side of the marker


@dataclass
class Measured:
    """The curves in one panel, for its legend and for predictions that are drawn later."""

    parameter: Hashable | None = None  # which tells the curves apart
    title: str = ""
    digits: int = DIGITS  # of its entries
    colours: list[tuple[str, Any]] = field(default_factory=list)  # of each entry
    ticks: list[str] = field(default_factory=list)  # if the x-axis is not numeric
    tick_digits: int = DIGITS
    has_intervals: bool = False
    predictions: dict[str, Line2D] = field(default_factory=dict)  # a sample line for each label


_MEASURED: WeakKeyDictionary[Axes, Measured] = WeakKeyDictionary()


def measured(ax: Axes) -> Measured:
    return _MEASURED.setdefault(ax, Measured())


def add_legend(where: Axes | Figure, **options: Any) -> None:
    """Give a panel its legend, or a figure one legend for all its panels, in place of any other.

    Unlike `ax.legend()`, it keeps the parameter's name as the title and lists predictions. A long
    legend stands beside the panel. Other keywords go to Matplotlib's `legend`.

    >>> ax = ss.analysis.plot_probability(ss.success_probability(results), "k")
    >>> ss.analysis.add_legend(ax, loc="lower left")
    >>> ax.get_legend().get_title().get_text()
    'α'
    """
    axes = where.axes if isinstance(where, Figure) else [where]
    if not (entries := _entries(axes)):
        return
    for old in [ax.get_legend() for ax in axes] + list(getattr(where, "legends", [])):
        if old:
            old.remove()
    ours: dict[str, Any] = {"title": next(filter(None, (measured(a).title for a in axes)), None)}
    ours["alignment"] = "left"
    if not chosen_by_user("legend.title_fontsize"):
        ours["title_fontsize"] = styled("legend.fontsize")
    if not chosen_by_user("legend.handlelength"):
        ours["handlelength"] = _HANDLE_LENGTH
    if isinstance(where, Figure):
        ours["loc"] = "outside right center"
    elif "loc" not in options and _belongs_beside(where, len(entries)):
        ours |= {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
    with mpl.rc_context(style()):
        where.legend(list(entries.values()), list(entries), **ours | options)


def _entries(axes: Sequence[Axes]) -> dict[str, Any]:
    drawn = {
        label: handle
        for ax in axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    return drawn | {label: line for ax in axes for label, line in measured(ax).predictions.items()}


def _belongs_beside(ax: Axes, entries: int) -> bool:
    """Only a layout engine makes room there."""
    has_room = isinstance(ax.figure, Figure) and ax.figure.get_layout_engine() is not None
    return entries > _MOST_ENTRIES_INSIDE and has_room and not chosen_by_user("legend.loc")
