"""Conversion of X, in any of its forms, to a list of images."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from superpix._image.source import ImageSource
from superpix._inputs.object_types import is_path, is_pillow, is_source
from superpix._pipeline.image_reader import Sample


def to_list(name: str, values: Any) -> list[Sample]:
    """Return the items of a list, an array, a Series or a one-column table."""
    if scipy.sparse.issparse(values):
        raise TypeError(f"{name} is sparse; pass dense arrays or paths")
    if is_path(values):
        raise TypeError(f"{name} is one path; pass a list of paths, such as [{name}]")
    if is_pillow(values):
        raise TypeError(f"{name} is one image; pass a list of images, such as [{name}]")
    if isinstance(values, Iterator):
        raise TypeError(f"{name} can be read only once; pass list({name}), or sorted() of paths")
    if isinstance(values, Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"{name} is {type(values).__name__}; pass a list of arrays or paths")
    items = list(np.asarray(values)[:, 0] if _is_image_column(values) else values)
    if not items:
        raise ValueError(f"{name} is empty; pass at least one image")
    return items


def to_samples(estimator: BaseEstimator, X: Any, reset: bool) -> list[Sample]:
    """Return an array, object or path for each image. `reset` is that of `validate_data`."""
    shape = _validate_image_shape(estimator.image_shape)
    if shape is not None and _has_flattened_rows(X):
        rows = validate_data(estimator, X, reset=reset, dtype="numeric", ensure_all_finite=False)
        if isinstance(X, np.ma.MaskedArray):
            rows = np.ma.array(rows, mask=X.mask)
        fixed_size = abs(int(np.prod(shape)))
        if rows.shape[1] % fixed_size or (-1 not in shape and rows.shape[1] != fixed_size):
            raise ValueError(f"image_shape={shape} does not fit rows of {rows.shape[1]} values")
        return list(rows.reshape(len(rows), *shape))

    ndim = 0 if _is_image_column(X) else getattr(X, "ndim", 0)
    if ndim == 2 and not scipy.sparse.issparse(X):
        raise ValueError(
            "X is 2-D; pass [X] for one gray image, or set image_shape for flattened images"
        )
    if ndim == 3 and not (shape and _is_gray_shape(X.shape[1:], shape)):
        raise ValueError("X is 3-D; pass [X] for one image or volume, or list(X) for gray images")
    if ndim > 3 and estimator.channel_axis == 1 and X.shape[1] < X.shape[2]:
        raise ValueError(
            f"channel_axis counts the axes of one image, so 1 would give X of shape {X.shape} "
            f"{X.shape[2]} channels; pass channel_axis=0, or list(X) if that is intended"
        )
    return to_list("X", X)


def _validate_image_shape(shape: ArrayLike | None) -> tuple[int, ...] | None:
    if shape is None:
        return None
    sizes = np.asarray(shape)
    is_shape = sizes.dtype.kind in "ui" and sizes.shape in ((2,), (3,))
    if not is_shape or sorted(sizes[sizes < 1]) not in ([], [-1]):
        raise ValueError(
            f"image_shape is {shape!r}; pass (height, width) or (height, width, channels), "
            "with at most one -1"
        )
    return tuple(sizes.tolist())


def _is_gray_shape(actual: tuple[int, ...], image_shape: tuple[int, ...]) -> bool:
    """Return whether `image_shape` describes gray images of the shape `actual`."""
    pairs = zip(actual, image_shape, strict=False)
    return image_shape[2:] in ((), (1,)) and all(expected in (-1, size) for size, expected in pairs)


def _is_image(item: Any) -> bool:
    return is_source(item) or is_pillow(item) or isinstance(item, ImageSource) or np.ndim(item) >= 2


def _is_image_column(values: Any) -> bool:
    shape: tuple[int, ...] = np.shape(values) if hasattr(values, "shape") else ()
    if len(shape) != 2 or shape[1] != 1 or not shape[0] or scipy.sparse.issparse(values):
        return False
    return _is_image(np.asarray(values)[0, 0])


def _has_flattened_rows(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return not (X and _is_image(X[0]))
    if getattr(X, "ndim", 2) == 1 and not scipy.sparse.issparse(X):
        return not (len(X) and _is_image(next(iter(X))))
    return getattr(X, "ndim", 2) <= 2 and not _is_image_column(X)
