"""The value and dtype that represent `ignore_label` among the classes."""

import re
from numbers import Real

import numpy as np
from numpy.typing import DTypeLike

from superpix._typing import Array


def append_fill_value(classes: Array, label: object) -> Array | None:
    """Return `classes` and then `label`, in the smallest dtype that represents both exactly.

    Return None if `classes` are numbers and `label` denotes none.
    """
    label = label.item() if isinstance(label, np.generic) else label
    if classes.dtype.kind == "U":
        return np.concatenate([classes, np.array([str(label)])])
    if classes.dtype.kind not in "buif":
        return np.array([*classes, label], classes.dtype)
    if isinstance(label, str) and (gray := re.fullmatch(r"#([0-9a-fA-F]{2})\1\1", label)):
        label = int(gray[1], 16)
    if not isinstance(label, Real):
        return None
    values = [*classes.tolist(), label]
    for dtype in (classes.dtype, np.uint8, np.int16, np.int32, np.int64, np.float32, np.float64):
        is_wider = np.can_cast(classes.dtype, dtype) or classes.dtype == np.uint64
        if is_wider and (labels := _convert_exactly(values, dtype)) is not None:
            return labels
    return np.array(values, object)


def _convert_exactly(values: list[object], dtype: DTypeLike) -> Array | None:
    try:
        with np.errstate(over="ignore"):
            array = np.array(values, dtype)
    except OverflowError, ValueError:
        return None
    is_exact = all(
        actual == expected or (actual != actual and expected != expected)
        for actual, expected in zip(array.tolist(), values, strict=True)
    )
    return array if is_exact else None
