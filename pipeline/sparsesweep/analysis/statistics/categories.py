"""Outputs that are words, which a dataset holds as numeric codes."""

import json
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import xarray as xr


class Category(float):
    """A code that also equals its word, so that neither comparison is silently false."""

    word: str
    exact: bool  # or else spelled as in flag_meanings, which has no blanks

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return self.word == (other if self.exact else "_".join(other.split()) or "_")
        return float(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(float(self))


def categorical_outputs(results: xr.Dataset) -> list[Hashable]:
    return [name for name, v in results.items() if "flag_meanings" in v.attrs and name != "status"]


def with_words(results: xr.Dataset) -> xr.Dataset:
    """Replace the codes by their words."""
    return _decoded(results, lambda code, word, exact: word)


def comparable_with_words(results: xr.Dataset) -> xr.Dataset:
    """Make `results.answered_by == "fast"` mean what it says."""

    def category(code: int, word: str, exact: bool) -> Category:
        value = Category(code)
        value.word, value.exact = word, exact
        return value

    return _decoded(results, category)


def _decoded(results: xr.Dataset, decode: Callable[[int, str, bool], Any]) -> xr.Dataset:
    def column(codes: xr.DataArray) -> Any:
        exact = codes.attrs.get("flag_words")
        words = json.loads(exact) if exact else codes.attrs["flag_meanings"].split()
        decoded = (decode(code, word, bool(exact)) for code, word in enumerate(words))
        table = np.array([*decoded, np.nan], dtype=object)
        positions = codes.fillna(len(words)).astype(np.int16)
        return xr.apply_ufunc(
            table.take, positions, dask="parallelized", output_dtypes=[object], keep_attrs=True
        )

    return results.assign({name: column(results[name]) for name in categorical_outputs(results)})
