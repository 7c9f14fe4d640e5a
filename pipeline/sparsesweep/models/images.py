"""A synthetic image, and patches of any image that are split between training and testing."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparsesweep.core.arrays import Floats, Indices, count
from sparsesweep.models.dictionaries import Seed

_FINE = 2  # leaves are painted on a grid this much finer, so that their edges are smooth
_LEAST_RADIUS, _PIXELS_PER_LEAF = 3, 32
_PATCHES_PER_TILE, _TILES_PER_SIDE = 4, 4  # along one side; tiles shrink to make that many


def dead_leaves(side: int = 512, seed: Seed = 0) -> Floats:
    """Return a side×side image of grey discs that hide one another, with levels from 0 to 1.

    Radii have the density r⁻³, so that it has edges at all scales, as a photograph does.

    >>> ss.models.dead_leaves(32).shape
    (32, 32)
    """
    side, rng = count(side, "side", most=2**13), np.random.default_rng(seed)
    fine, leaves = _FINE * side, 1 + side**2 // _PIXELS_PER_LEAF
    image, places = np.full((fine, fine), 0.5), np.arange(fine)
    radii = np.minimum(_FINE * _LEAST_RADIUS / np.sqrt(1 - rng.random(leaves)), fine / 4)
    for r, (y, x), grey in zip(
        radii, fine * rng.random((leaves, 2)), rng.random(leaves), strict=True
    ):
        rows, columns = (slice(max(0, int(c - r)), int(c + r) + 1) for c in (y, x))
        image[rows, columns][np.hypot(places[rows, None] - y, places[columns] - x) < r] = grey
    smooth: Floats = image.reshape(side, _FINE, side, _FINE).mean(axis=(1, 3))
    return smooth


def patch_shape(image_shape: tuple[int, ...], size: int) -> tuple[int, int]:
    """Patches are square, but those of a single row or column, such as a recording, are windows."""
    rows, columns = (1 if length == 1 else size for length in image_shape)
    return rows, columns


@dataclass(frozen=True)
class Tiling:
    """An image cut into equal tiles. A patch lies within one, so two tiles' share no pixel."""

    image_shape: tuple[int, ...]
    patch: tuple[int, int]

    @property
    def grid(self) -> tuple[int, ...]:
        """The tiles down and across; 0 where a patch does not fit."""
        return tuple(
            max(length // (_PATCHES_PER_TILE * size), min(length // size, _TILES_PER_SIDE))
            for length, size in zip(self.image_shape, self.patch, strict=True)
        )

    @property
    def tiles(self) -> int:
        return math.prod(self.grid)

    @property
    def sides(self) -> tuple[int, ...]:
        return tuple(
            length // tiles for length, tiles in zip(self.image_shape, self.grid, strict=True)
        )

    @property
    def places(self) -> tuple[int, ...]:
        """The positions of a patch in one tile, down and across."""
        return tuple(side - size + 1 for side, size in zip(self.sides, self.patch, strict=True))

    def patches(self, image: Floats, tiles: Indices, most: int, rng: np.random.Generator) -> Floats:
        """Return up to `most` patches of these tiles as columns, row by row. More extend fewer."""
        sides, places = self.sides, (len(tiles), *self.places)
        tile, down, across = np.unravel_index(rng.permutation(math.prod(places))[:most], places)
        row, column = np.unravel_index(tiles[tile], self.grid)
        windows = sliding_window_view(image, self.patch)
        chosen: Floats = windows[row * sides[0] + down, column * sides[1] + across]
        return chosen.reshape(len(chosen), -1).T


def training_parts(parts: int, held_out: float) -> int:
    """How many of at least two parts are left for training; each side gets one or more."""
    return parts - min(max(round(held_out * parts), 1), parts - 1)
