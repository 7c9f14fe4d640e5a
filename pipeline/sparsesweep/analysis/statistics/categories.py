"""Outputs that are words, which a dataset holds as numeric codes."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import xarray as xr


class Category(float):
    """A code that also equals its word, so that neither comparison is silently false."""

    word: str

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return self.word == ("_".join(other.split()) or "_")  # as in flag_meanings
        return float(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(float(self))


def categorical_outputs(results: xr.Dataset) -> list[Hashable]:
    return [name for name, v in results.items() if "flag_meanings" in v.attrs and name != "status"]


def with_words(results: xr.Dataset) -> xr.Dataset:
    """Replace the codes by their words."""
    return _decoded(results, lambda code, word: word)


def comparable_with_words(results: xr.Dataset) -> xr.Dataset:
    """Make `results.answered_by == "fast"` mean what it says."""

    def category(code: int, word: str) -> Category:
        value = Category(code)
        value.word = word
        return value

    return _decoded(results, category)


def _decoded(results: xr.Dataset, decode: Callable[[int, str], Any]) -> xr.Dataset:
    def column(codes: xr.DataArray) -> Any:
        words = codes.attrs["flag_meanings"].split()
        table = np.array([*map(decode, range(len(words)), words), np.nan], dtype=object)
        positions = codes.fillna(len(words)).astype(np.int16)
        return xr.apply_ufunc(
            table.take, positions, dask="parallelized", output_dtypes=[object], keep_attrs=True
        )

    return results.assign({name: column(results[name]) for name in categorical_outputs(results)})
