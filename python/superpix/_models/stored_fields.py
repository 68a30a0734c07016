"""Validated access to the fields of a saved model. `load` adds the path to these errors."""

from typing import Any

import numpy as np

from superpix._typing import Array


class ModelFileError(ValueError):
    """The file cannot be loaded, although it may be intact."""


class DamagedModelError(ModelFileError):
    """A decoder rejected the file, or its content is invalid."""

    def __init__(self, reason: object) -> None:
        super().__init__(f"the file is damaged or is not a superpix model ({reason})")


def get_field(mapping: Any, key: str, expected_type: Any = object) -> Any:
    """Return `mapping[key]`, which must exist and be an instance of `expected_type`."""
    if not isinstance(mapping, dict) or key not in mapping:
        raise DamagedModelError(f"{key} is missing")
    if not isinstance(mapping[key], expected_type):
        raise DamagedModelError(f"{key} has the invalid type {type(mapping[key]).__name__}")
    return mapping[key]


def get_array(arrays: dict[str, Array], key: str, kinds: str, *shape: int | None) -> Array:
    """Return `arrays[key]`, validating its dtype kind and its shape, where None is any length."""
    array = get_field(arrays, key, np.ndarray)
    has_shape = array.ndim == len(shape) and all(
        expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
    )
    if not has_shape or array.dtype.kind not in kinds:
        raise DamagedModelError(
            f"{key} has dtype {array.dtype} and shape {array.shape}, but expected shape {shape}"
        )
    return array
