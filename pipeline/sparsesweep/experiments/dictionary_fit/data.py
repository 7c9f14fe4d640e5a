"""The user's signals or image, split at random into a training set and a held-out set."""

import functools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparsesweep import Draws
from sparsesweep.core.arrays import Floats, check_matrix_shape
from sparsesweep.models import dead_leaves
from sparsesweep.models.images import Tiling, patch_shape, training_parts

Image = Literal["dead-leaves"] | Floats
Layout = Literal["columns", "rows"]

TRAINING_PATCHES, HELD_OUT_PATCHES = 20_000, 10_000
_FLAT = 1e-13  # what centring leaves of a constant signal, over its length
_synthetic_image = functools.cache(dead_leaves)


@dataclass(frozen=True)
class Source:
    """Parts that share no data: the columns of a matrix, or the tiles of an image."""

    values: Floats
    tiling: Tiling | None

    @property
    def m(self) -> int:
        return math.prod(self.tiling.patch) if self.tiling else len(self.values)

    @property
    def parts(self) -> int:
        return self.tiling.tiles if self.tiling else self.values.shape[1]

    def training_signals(self, held_out: float) -> int:
        """The most that there are."""
        per_part = math.prod(self.tiling.places) if self.tiling else 1
        return per_part * training_parts(self.parts, held_out)

    def split(self, draws: Draws, held_out: float, samples: int | None) -> tuple[Floats, Floats]:
        """Training signals, nested in `samples`, and held-out ones, which do not depend on it."""
        shuffled = draws.rng("split", self.parts).permutation(self.parts)
        training, held = np.split(shuffled, [training_parts(self.parts, held_out)])
        if not self.tiling:
            return self.values[:, training[:samples]], self.values[:, held]
        patches = functools.partial(self.tiling.patches, self.values)
        return (
            patches(training, samples or TRAINING_PATCHES, draws.rng("training patches")),
            patches(held, HELD_OUT_PATCHES, draws.rng("held-out patches")),
        )


def source(
    signals: Floats | None, signals_in: Layout | None, image: Image | None, patch_size: int
) -> Source:
    if signals is not None:
        check_matrix_shape(signals.shape, "signals")
        if signals_in is None and len(signals) > signals.shape[1]:
            raise ValueError(
                f"The signals have {len(signals)} rows and only {signals.shape[1]} columns. "
                'Say which are the signals: signals_in = "rows" or "columns".'
            )
        return Source(signals.T if signals_in == "rows" else signals, None)
    pixels = np.atleast_2d(image) if isinstance(image, np.ndarray) else _synthetic_image()
    if pixels.ndim > 2:
        raise ValueError(
            f"The image has shape {pixels.shape}; give a matrix of grey levels, or its file."
        )
    return Source(pixels, Tiling(pixels.shape, patch_shape(pixels.shape, patch_size)))


def prepared(X: Floats, centre: bool, unit_norm: bool) -> Floats:
    """Each signal is treated on its own, so nothing passes between the two sets."""
    if centre:
        centred = X - X.mean(axis=0)
        X = centred * (np.linalg.norm(centred, axis=0) > _FLAT * np.linalg.norm(X, axis=0))
    if unit_norm:
        norms = np.linalg.norm(X, axis=0)
        X = X / np.where(norms > 0, norms, 1)
    return X
