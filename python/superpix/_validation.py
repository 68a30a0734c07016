"""Validation of scalar arguments. Each validator returns the value as a plain Python type."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
lazy from joblib import cpu_count

from superpix._typing import Spacing

_MAX_ASPECT_RATIO = 1000
_MAX_INT32 = 2**31 - 1
_MAX_THREADS = 1024


def validate_integer(name: str, value: object, minimum: int = 0) -> int:
    """Return `value`, limited to the range of the core's integers."""
    # The built-in types come first here and below, because testing an abstract class is slow.
    if isinstance(value, bool) or not isinstance(value, (int, Integral)):
        raise TypeError(f"{name} is {value!r}; pass an integer of {minimum} or more")
    if (integer := int(value)) < minimum:
        raise ValueError(f"{name} is {value}; pass an integer of {minimum} or more")
    return min(integer, _MAX_INT32)


def validate_positive_integer(name: str, value: object) -> int:
    return validate_integer(name, value, 1)


def validate_non_negative(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):
        raise TypeError(f"{name} is {value!r}; pass a number of 0 or more")
    if not 0 <= (number := float(value)) < math.inf:
        raise ValueError(f"{name} is {value}; pass a finite number of 0 or more")
    return number


def validate_positive(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):
        raise TypeError(f"{name} is {value!r}; pass a number above 0")
    if not 0 < (number := float(value)) < math.inf:
        raise ValueError(f"{name} is {value}; pass a finite number above 0")
    return number


def validate_spacing(spacing: Any, spatial_ndim: int = 2) -> Spacing:
    """Return the pixel size along each axis. A scalar `spacing` applies to all axes."""
    if spacing is None:
        return (1.0,) * spatial_ndim
    values = [spacing] * spatial_ndim if np.ndim(spacing) == 0 else list(spacing)
    if len(values) != spatial_ndim:
        expected = (
            "a pixel's (height, width)" if spatial_ndim == 2 else "a voxel's (depth, height, width)"
        )
        raise ValueError(f"spacing is {spacing!r}; pass {expected}")
    sizes = tuple(validate_positive("a value in spacing", value) for value in values)
    if max(sizes) / min(sizes) > _MAX_ASPECT_RATIO:
        raise ValueError(
            f"spacing is {spacing!r}; pass values within a factor of {_MAX_ASPECT_RATIO} of each "
            "other"
        )
    return sizes


def count_spacing_axes(spacing: Any) -> int:
    """Return 3 if `spacing` has three values, which implies a volume, and otherwise 2."""
    return 3 if spacing is not None and np.shape(spacing) == (3,) else 2


def reject_volume(subject: str, shape: tuple[int, ...]) -> None:
    if len(shape) == 3:
        raise ValueError(
            f"{subject} works on 2-D images only, but the input is a volume of shape {shape}"
        )


def validate_boolean(name: str, value: object) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} is {value!r}; pass True or False")
    return bool(value)


def validate_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; pass one of {', '.join(map(repr, choices))}")
    return value


def resolve_thread_count(n_jobs: object) -> int:
    """Follow scikit-learn's convention: None is one thread, -1 all cores, -2 all but one."""
    if n_jobs is None:
        return 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, (int, Integral)) or n_jobs == 0:
        raise ValueError(f"n_jobs is {n_jobs!r}; pass a number of threads, or -1 for every core")
    if (thread_count := int(n_jobs)) < 0:
        return max(1, cpu_count() + 1 + thread_count)
    return min(thread_count, _MAX_THREADS)
