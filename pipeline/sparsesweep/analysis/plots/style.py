"""The look that all figures share. Whatever the user's Matplotlib style sets comes first."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_hex, to_rgb, to_rgba
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# The three lengths have no common factor, so that no look comes round again soon.
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (2.5, 1.2)), (0, (7, 1, 1, 1, 1, 1)))

_PREFERRED = {
    "axes.titlesize": "medium",
    "figure.titlesize": "medium",
    "legend.fontsize": "small",
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}
# Labels mix Unicode, users' text and mathtext, which LaTeX would refuse.
_REQUIRED = {"text.usetex": False, "text.parse_math": True}
_DOTS_PER_INCH = 200


def chosen_by_user(key: Any) -> bool:
    """Whether a style, a matplotlibrc or an assignment has changed this rcParam."""
    return bool(mpl.rcParams[key] != mpl.rcParamsDefault[key])


def style() -> Any:
    """The rcParams to draw with: ours, where the user has left Matplotlib's default."""
    ours = _PREFERRED | {"axes.prop_cycle": cycler(color=[*COLOURS[:-1], ink()])}
    if not chosen_by_user("figure.dpi"):
        ours["savefig.dpi"] = _DOTS_PER_INCH
    return {key: value for key, value in ours.items() if not chosen_by_user(key)} | _REQUIRED


def styled(key: Any) -> Any:
    """One rcParam under `style`."""
    return style().get(key, mpl.rcParams[key])


def _paper() -> Any:
    """The colour behind the curves; a transparent one is taken to be the opposite of the text."""
    *colour, opacity = to_rgba(mpl.rcParams["axes.facecolor"])
    return np.array(colour) if opacity else 1 - np.array(to_rgb(mpl.rcParams["text.color"]))


def ink(strength: float = 1) -> str:
    """Black, or a grey if `strength` is below 1; on a dark style, their light counterparts.

    >>> ss.analysis.ink(), ss.analysis.ink(0.2)
    ('#000000', '#cccccc')
    """
    text = np.array(to_rgb(mpl.rcParams["text.color"]))
    return to_hex(strength * text + (1 - strength) * _paper())


def colour_scale(highest: float) -> ScalarMappable:
    """The colours of ordered curves, from 0 to `highest`."""
    return ScalarMappable(Normalize(0, highest), mpl.rcParams["image.cmap"])


def curve_looks(count: int, *, ordered: bool = False) -> list[dict[str, Any]]:
    """Keywords of `Axes.plot` for `count` curves that differ by `color`, `marker` and `linestyle`.

    They follow the style's `axes.prop_cycle`. If that is too short for curves that are `ordered`,
    their colours run along a scale.

    >>> ss.analysis.curve_looks(2)[0]
    {'color': '#0072B2', 'marker': 'o', 'linestyle': '-'}
    """
    cycle = list(styled("axes.prop_cycle"))
    looks = [
        {"color": ink(), "marker": MARKERS[i % len(MARKERS)], "linestyle": DASHES[i % len(DASHES)]}
        | cycle[i % len(cycle)]
        for i in range(count)
    ]
    if ordered and count >= len(cycle) > 1 and "color" in cycle[0]:
        first, last = (0, 0.9) if _paper().mean() > 0.5 else (0.3, 1)
        colours = mpl.colormaps["viridis"](np.linspace(first, last, count))
        return [look | {"color": to_hex(c)} for look, c in zip(looks, colours, strict=True)]
    return looks
