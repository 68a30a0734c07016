"""Vector annotations as class maps."""

import warnings

import numpy as np

from superpix._errors import InputError
from superpix._image.class_map import ClassMap
from superpix._image.metadata import Metadata
from superpix._image.source import ImageSource
from superpix._io.read.annotations import Annotations
from superpix._io.read.image_file import get_full_window
from superpix._typing import Array, Flags, Window

_MAX_LISTED_SHAPES = 10


def rasterize_annotations(annotations: Annotations, image: ImageSource) -> ClassMap:
    metadata = image.metadata
    indices = annotations.project(metadata).rasterize(get_full_window(metadata.shape))
    if indices.max() < 0:
        raise InputError(
            annotations.path, "no shape lies on the image; check its coordinate system"
        )
    report_unused_shapes(annotations, find_used_shapes(indices, image))
    return to_shape_classes(annotations, indices, indices >= 0, metadata)


def to_shape_classes(
    annotations: Annotations, indices: Array, valid: Flags, metadata: Metadata
) -> ClassMap:
    """Convert a map of shape `indices` to the shapes' classes."""
    classes, class_indices = np.unique(annotations.classes, return_inverse=True)
    return ClassMap(
        class_indices.astype(np.min_scalar_type(len(classes)))[indices], classes, valid, metadata
    )


def find_used_shapes(indices: Array, image: ImageSource, window: Window | None = None) -> Array:
    """Return the shapes that label a pixel with data, given their `indices` in `window`."""
    is_used = indices >= 0
    if image.may_have_nodata and (window or not image.metadata.is_oversized):
        valid = image.load(window=window).valid
        is_used = is_used if valid is None else is_used & valid
    return np.unique(indices[is_used])


def report_unused_shapes(annotations: Annotations, used_indices: Array) -> None:
    classes = annotations.classes
    unused = np.setdiff1d(np.arange(len(classes)), used_indices)
    if not len(unused):
        return
    listed = ", ".join(f"{index} ({classes[index]})" for index in unused[:_MAX_LISTED_SHAPES])
    message = (
        f"{annotations.path}: {len(unused)} of {len(classes)} shapes label no pixel with data: "
        f"{listed}{', ...' * (len(unused) > _MAX_LISTED_SHAPES)}"
    )
    if len(unused_classes := np.setdiff1d(classes, classes[used_indices])):
        message += (
            f". These classes have no pixel at all: {', '.join(map(str, unused_classes.tolist()))}"
        )
    warnings.warn(message, stacklevel=4)
