"""A map of classes: a mask, a prediction or rasterized annotations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from superpix._image.metadata import Metadata
from superpix._image.nodata import intersect
from superpix._typing import Array, Flags, Window

NODATA_LABEL = -1  # in a plain label map
_MAX_DIRECT_CLASS = 2**16  # smaller non-negative integers serve as their own indices
_COLOR_NAME = re.compile(r"#[0-9a-f]{6}", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ClassMap:
    indices: Array  # of each pixel, into `classes`
    classes: Array  # not all of them need occur
    valid: Flags | None  # which pixels have a class; None if all do
    metadata: Metadata
    colors: Array | None = None  # of each class, as uint8 (red, green, blue) or (gray,)

    @classmethod
    def from_values(cls, values: Array, valid: Flags | None, metadata: Metadata) -> Self:
        """Index an array of classes. NaN and None are no class."""
        kind = values.dtype.kind
        if kind in "fO":
            is_null = (values != values) | (kind == "O" and np.equal(values, np.array(None)))
            valid = intersect(valid, ~is_null) if is_null.any() else valid
        if kind == "O" and valid is not None:  # null objects are not sortable
            values = np.where(valid, values, values.flat[valid.argmax()] if valid.any() else 0)
        if kind == "b":
            return cls(values.astype(np.uint8), np.array([False, True]), valid, metadata)
        if (
            kind in "ui"
            and values.min() >= 0
            and (maximum := int(values.max())) < _MAX_DIRECT_CLASS
        ):
            return cls(values, np.arange(maximum + 1, dtype=values.dtype), valid, metadata)
        classes, indices = _factorize_values(values)
        return cls(indices, classes, valid, metadata)

    @classmethod
    def from_colors(cls, pixels: Array, valid: Flags | None, metadata: Metadata) -> Self:
        """Name the classes of uint8 RGB `pixels` by their colors."""
        codes, indices = _factorize_values(pack_colors(pixels))
        return cls(indices, _format_colors(codes), valid, metadata, unpack_colors(codes, 3))

    @property
    def is_valid(self) -> Flags:
        return np.ones(self.indices.shape, bool) if self.valid is None else self.valid

    def to_array(self) -> Array:
        """Return each pixel's class, as a masked array if one is missing or negative."""
        is_identity = self.classes.dtype == self.indices.dtype and np.array_equal(
            self.classes, np.arange(len(self.classes))
        )
        values = self.indices if is_identity else self.classes.take(self.indices)
        if self.valid is not None and not self.valid.all():
            return np.ma.array(values, mask=~self.valid)
        return np.ma.asanyarray(values) if has_negative_class(self.classes) else values

    def find_foreground(self) -> Flags:
        """Return the pixels that have a class other than 0 or black."""
        return ~match_classes(self.classes, [0]).take(self.indices) & self.is_valid

    def find_present_classes(self) -> Flags:
        """Return whether each of `classes` labels a valid pixel."""
        is_present = np.zeros(len(self.classes), bool)
        is_present[self.indices if self.valid is None else self.indices[self.valid]] = True
        return is_present

    def restrict(self, valid: Flags | None) -> Self:
        return replace(self, valid=intersect(self.valid, valid))

    def ignore(self, labels: Sequence[object]) -> Self:
        """Return the map without the pixels whose class is in `labels`."""
        is_ignored = match_classes(self.classes, labels)
        return self.restrict(~is_ignored.take(self.indices)) if is_ignored.any() else self

    def crop(self, window: Window) -> Self:
        indices = self.indices[window]
        valid = None if self.valid is None else self.valid[window]
        metadata = self.metadata.replace_shape(indices.shape)
        return replace(self, indices=indices, valid=valid, metadata=metadata)

    def name_by_color(self) -> Self:
        """Return the map with color names in place of palette indices or 8-bit gray levels."""
        if self.colors is None and self.classes.dtype != np.uint8:
            return self
        colors = self.classes[:, None] if self.colors is None else self.colors
        by_class = self.from_colors(
            np.broadcast_to(colors, (len(colors), 3)), self.valid, self.metadata
        )
        return replace(by_class, indices=by_class.indices.take(self.indices))


def parse_ignored_labels(ignore_label: object) -> list[object]:
    if isinstance(ignore_label, list | tuple | set | np.ndarray):
        return list(ignore_label)
    return [] if ignore_label is None else [ignore_label]


def has_negative_class(classes: Array) -> bool:
    """Return whether only a masked array can hold their map, since negative labels are no-data."""
    return classes.dtype.kind in "if" and bool((classes < 0).any())


def has_color_names(classes: Array) -> bool:
    return classes.dtype.kind == "U" and all(map(_COLOR_NAME.fullmatch, classes.tolist()))


def match_classes(classes: Array, labels: Sequence[object]) -> Flags:
    """Return which `classes` are in `labels`, where 0 also equals "0" and "#000000"."""

    def normalize_label(label: object) -> object:
        if isinstance(label, str) and _COLOR_NAME.fullmatch(label):
            label = label.lower()
            return int(label[1:3], 16) if label[1:] == label[1:3] * 3 else label
        return label

    keys = [normalize_label(label) for label in labels]
    if classes.dtype.kind in "buif":
        matches = [
            classes == key for key in keys if isinstance(key, int | float | np.number | np.bool_)
        ]
        return np.logical_or.reduce([np.zeros(len(classes), bool), *matches])
    texts = set(map(str, keys))
    return np.array([str(normalize_label(name)) in texts for name in classes.tolist()], bool)


def pack_colors(pixels: Array) -> Array:
    """Return one integer for each pixel of one or three uint8 channels."""
    if pixels.shape[-1] == 1:
        return pixels[..., 0]
    return (
        pixels[..., 0].astype(np.int32) << 16
        | pixels[..., 1].astype(np.int32) << 8
        | pixels[..., 2]
    )


def unpack_colors(codes: Array, channel_count: int) -> Array:
    return (codes[:, None] >> np.array([16, 8, 0][-channel_count:]) & 255).astype(np.uint8)


def _format_colors(codes: Array) -> Array:
    return np.array([f"#{code:06x}" for code in codes.tolist()])


def _factorize_values(values: Array) -> tuple[Array, Array]:
    """Return `np.unique(values, return_inverse=True)`, by sorting only one value of each run."""
    flat = values.ravel()
    starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    classes, indices = np.unique(flat[starts], return_inverse=True)
    indices = indices.astype(np.min_scalar_type(len(classes)))
    return classes, indices.repeat(np.diff(starts, append=len(flat))).reshape(values.shape)
