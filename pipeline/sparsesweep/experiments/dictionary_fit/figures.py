"""Figures of dictionary-fit: the held-out cost, and the atoms."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

import sparsesweep as ss
from sparsesweep import analysis
from sparsesweep.core.arrays import Floats, count, matrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["plot_atoms"]
MAX_FIGURES, MAX_PANELS = 4, 6
MAX_CURVES = 48  # of one panel in a sweep's figure
_FILLED = 0.85  # the share of its cell that a curve spans


def plot_atoms(
    D: ArrayLike, patch_shape: tuple[int, int] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the columns of the m×p dictionary D in a grid, row by row, each to its own scale.

    They are curves or, with a `patch_shape` of m pixels, images in which mid-grey is 0. D may be
    one cell of the output `learned`.

    >>> D = ss.dictionary.reference_dictionary("dirac-dct", m=16)
    >>> ss.analysis.plot_atoms(D, (4, 4)).images[0].get_array().shape
    (31, 31)
    >>> len(ss.analysis.plot_atoms(D).lines)
    32
    """
    D = matrix(_without_padding(D) if isinstance(D, xr.DataArray) else D, "D")
    peaks = np.abs(D).max(axis=0)
    atoms = (D / np.where(peaks > 0, peaks, 1)).T
    if patch_shape is not None:
        sides = [count(side, "patch_shape") for side in np.ravel(patch_shape)]
        if len(sides) != 2 or math.prod(sides) != len(D):
            raise ValueError(
                f"patch_shape must be a height and a width with {len(D)} pixels, one for each row "
                f"of D, not {patch_shape}; atoms are columns"
            )
        atoms = atoms.reshape(-1, *sides)
    ax = analysis.axes_or_new(ax)
    (_draw_curves if patch_shape is None else _draw_patches)(ax, atoms)
    ax.set_axis_off()
    return ax


def _without_padding(D: xr.DataArray) -> Floats:
    """A sweep pads its smaller dictionaries with NaN."""
    if D.ndim != 2:
        raise ValueError(f"D has the dimensions {D.dims}; pick one cell and one trial with .sel()")
    values: Floats = analysis.evaluated(D).values
    known = ~np.isnan(values)
    return values[np.ix_(known.any(axis=1), known.any(axis=0))]


def _draw_patches(ax: Axes, patches: Floats) -> None:
    p, height, width = patches.shape
    across = math.ceil(math.sqrt(p))
    mosaic = np.full((math.ceil(p / across) * (height + 1) + 1, across * (width + 1) + 1), np.nan)
    for number, patch in enumerate(patches):
        top, left = 1 + number // across * (height + 1), 1 + number % across * (width + 1)
        mosaic[top : top + height, left : left + width] = patch
    ax.imshow(mosaic, cmap="gray", vmin=-1, vmax=1, origin="upper", interpolation="nearest")


def _draw_curves(ax: Axes, curves: Floats) -> None:
    p, m = curves.shape
    across, along = math.ceil(math.sqrt(p / 2)), np.linspace(0, _FILLED, m)
    down, left = np.divmod(np.arange(p), across)
    ax.hlines(-down, left, left + _FILLED, color=analysis.ink(0.2), linewidth=0.5, zorder=1)
    heights = _FILLED / 2 * curves.T - down
    ax.plot(along[:, None] + left, heights, color=analysis.curve_looks(1)[0]["color"], lw=0.9)


def figures(results: xr.Dataset) -> Iterator[tuple[str, Figure]]:
    yield from analysis.mean_figures(ss.mean_output(results, "held_out_cost"))
    for name in "omp_error", "unused_atoms":
        if analysis.evaluated((results[name] > 0).any()):
            yield from analysis.mean_figures(ss.mean_output(results, name))
    cells = list(_cells_with_atoms(results)) if "learned" in results else []
    for start in range(0, min(len(cells), MAX_FIGURES * MAX_PANELS), MAX_PANELS):
        some = cells[start : start + MAX_PANELS]
        figure, axes = analysis.fill_panels(some, _plot_cell, sharey=False)
        is_cut = any(len(ax.lines) == MAX_CURVES for ax in axes)
        which = f"Up to {MAX_CURVES} atoms" if is_cut else "Atoms"
        caption = f"{which} of one trial, the most used first, each to its own scale."
        if len(some) < len(cells):
            caption += f" Settings {start + 1} to {start + len(some)} of {len(cells)}."
        analysis.add_caption(figure, caption)
        yield f"atoms-{1 + start // MAX_PANELS}" if start else "atoms", figure


def _cells_with_atoms(results: xr.Dataset) -> Iterator[tuple[str, xr.DataArray]]:
    """The first finished trial of each setting that has one."""
    has_atoms = analysis.evaluated(results.learned.isel(row=0, atom=0).notnull())
    cells = [cell for cell in analysis.slices(has_atoms, ["trial"]) if cell[1].any()]
    for title, trials in cells:
        first = trials.isel(trial=int(trials.values.argmax()))
        yield title, results.learned.sel({dim: first[dim] for dim in has_atoms.dims})


def _plot_cell(learned: xr.DataArray, ax: Axes) -> None:
    D, side = _without_padding(learned), int(learned["patch_size"])
    if "image" in learned.coords and len(D) == side**2:
        plot_atoms(D, (side, side), ax=ax)
    else:
        plot_atoms(D[:, :MAX_CURVES], ax=ax)
