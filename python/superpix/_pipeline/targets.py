"""The masks of a training set, and the class counts in each superpixel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from superpix._image.class_map import ClassMap, parse_ignored_labels
from superpix._image.metadata import Metadata
from superpix._inputs.class_maps import needs_color_names, to_class_map
from superpix._pipeline.fill_values import append_fill_value
from superpix._regions.regions import find_joint_runs
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Array


@dataclass(frozen=True, slots=True)
class ClassPixelCounts:
    """A sparse (superpixels, classes) matrix of pixel counts, sorted by row and then by column."""

    classes: Array
    row_count: int
    rows: Array
    columns: Array
    counts: Array

    def find_majorities(self) -> Array:
        """Return the index in `classes` of each row's most frequent class, or -1 if it has none."""
        entries = _find_group_maxima(self.rows, self.counts)
        indices = np.full(self.row_count, -1)
        indices[self.rows[entries]] = self.columns[entries]
        return indices

    def find_best_rows(self) -> Iterator[tuple[object, int, float]]:
        """Yield each class with the row in which it has the most pixels, and that pixel count."""
        entries = _find_group_maxima(self.columns, self.counts)
        classes = self.classes[self.columns[entries]]
        return zip(classes, self.rows[entries], self.counts[entries], strict=True)

    def select_even_rows(self) -> Self:
        is_even = self.rows % 2 == 0
        return replace(
            self,
            row_count=(self.row_count + 1) // 2,
            rows=self.rows[is_even] // 2,
            columns=self.columns[is_even],
            counts=self.counts[is_even],
        )


def _find_group_maxima(groups: Array, counts: Array) -> Array:
    """Return the index of the largest count in each group. The first of equal counts wins."""
    order = np.lexsort((-counts, groups))
    return order[np.diff(groups[order], prepend=-1) > 0]


def count_class_pixels(mask: ClassMap, segmented: SegmentedImage) -> ClassPixelCounts:
    rows, indices, lengths = find_joint_runs(
        segmented.regions.restrict(mask.valid).dense, mask.indices
    )
    is_labeled = rows >= 0
    present, inverse = np.unique(indices[is_labeled], return_inverse=True)
    classes, columns = np.unique(mask.classes[present], return_inverse=True)
    columns = columns[inverse]
    stride = max(len(classes), 1)
    cells, entries = np.unique(
        rows[is_labeled].astype(np.int64) * stride + columns, return_inverse=True
    )
    counts = np.bincount(entries, lengths[is_labeled], len(cells))
    return ClassPixelCounts(classes, segmented.count, cells // stride, cells % stride, counts)


class Targets:
    """The masks of a list of images. `by_color` names all their classes by color."""

    def __init__(
        self,
        masks: Sequence[object],
        image_count: int,
        ignore_label: object,
        is_volume: bool,
        by_color: bool | None = None,
    ) -> None:
        self._masks = masks
        self._ignored = parse_ignored_labels(ignore_label)
        self._spatial_ndim = 3 if is_volume else 2
        if len(self._masks) != image_count:
            raise ValueError(
                f"there are {image_count} images and {len(self._masks)} masks; pass one for each"
            )
        if by_color is None:
            by_color = needs_color_names(self._masks, self._ignored, self._spatial_ndim)
        self._by_color = by_color

    def read_mask(self, index: int, like: Metadata | None) -> ClassMap:
        return to_class_map(self._masks[index], like, self._by_color, self._spatial_ndim).ignore(
            self._ignored
        )

    def find_majority_classes(self, index: int, segmented: SegmentedImage) -> Array:
        class_counts = count_class_pixels(
            self.read_mask(index, segmented.image.metadata), segmented
        )
        indices = class_counts.find_majorities()
        if indices.min(initial=0) >= 0:
            return class_counts.classes[indices]
        if not self._ignored:
            raise ValueError(
                "the mask leaves superpixels without a class; pass an ignore_label for them"
            )
        labels = append_fill_value(class_counts.classes, self._ignored[0])
        if labels is None:
            raise ValueError(
                f"ignore_label is {self._ignored[0]!r}, but the mask has dtype "
                f"{class_counts.classes.dtype}; pass a number for the superpixels without a class"
            )
        return labels[indices]
