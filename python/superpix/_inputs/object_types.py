"""Type checks for other libraries' objects, without importing those libraries."""

import os
import sys
from typing import TYPE_CHECKING, TypeGuard, TypeIs

import numpy as np

from superpix._typing import FilePath, Source

if TYPE_CHECKING:
    import PIL.Image
    import torch
    from xarray import DataArray


def is_path(value: object) -> TypeIs[FilePath]:
    return isinstance(value, str | os.PathLike)


def is_source(value: object) -> TypeIs[Source]:
    """Return whether `value` is a path, or a list of paths with a channel each."""
    if isinstance(value, list | tuple):
        return bool(value) and all(map(is_path, value))
    return is_path(value)


def is_pillow(value: object) -> TypeIs[PIL.Image.Image]:
    return _is_instance(value, "PIL.Image", "Image")


def is_data_array(value: object) -> TypeIs[DataArray]:
    return _is_instance(value, "xarray", "DataArray")


def is_tensor(value: object) -> TypeGuard[torch.Tensor]:
    return _is_instance(value, "torch", "Tensor")


def is_pandas(value: object) -> bool:
    return _is_instance(value, "pandas", "Series") or _is_instance(value, "pandas", "DataFrame")


def is_lazy_pandas(value: object) -> bool:
    return any(_is_instance(value, "dask.dataframe", name) for name in ("Series", "DataFrame"))


def is_chunked(value: object) -> bool:
    """Return whether `value` is a Dask array, or a DataArray of one."""
    if type(value) is np.ndarray:  # the common case, whose cost is measurable on small images
        return False
    if is_data_array(value):
        return value.chunks is not None
    return _is_instance(value, "dask.array", "Array")


def _is_instance(value: object, module_name: str, type_name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module_name), type_name, ()))
