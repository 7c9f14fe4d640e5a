"""Complex outputs where only real numbers will do: `z` is then `z.real` and `z.imag`."""

from collections.abc import Hashable

import xarray as xr

PARTS = ("real", "imag")  # no output has a dot in its name


def in_real_parts(results: xr.Dataset) -> xr.Dataset:
    """Replace each complex variable, in its place, by its two parts."""
    if not any(map(is_complex, results.values())):
        return results
    variables: dict[Hashable, xr.Variable] = {}
    for name, values in results.items():
        if is_complex(values):
            for part in PARTS:
                variables[f"{name}.{part}"] = getattr(values.drop_attrs().variable, part)
        else:
            variables[name] = values.variable
    return xr.Dataset(variables, results.coords, results.attrs)


def whole_name(name: Hashable) -> Hashable:
    """The output of which `name` may be a part."""
    output, _, part = str(name).rpartition(".")
    return output if part in PARTS else name


def is_complex(values: xr.DataArray) -> bool:
    return bool(values.dtype.kind == "c")


def require_real(values: xr.DataArray | None) -> None:
    if isinstance(values, xr.DataArray) and is_complex(values):
        name = values.name or "values"
        raise ValueError(f"{name} is complex; take {name}.real, {name}.imag or abs({name})")
