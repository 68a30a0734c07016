"""From the result of `Predictor.smooth_predictions` to maps of classes or probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from superpix._image.class_map import has_negative_class, parse_ignored_labels
from superpix._pipeline.fill_values import append_fill_value
from superpix._regions.regions import Regions
from superpix._typing import Array

type Painter = Callable[[Regions, Array], Array]


def paint_probabilities(regions: Regions, values: Array) -> Array:
    return regions.paint(values[:, :-1].astype(np.float32), np.nan)


@dataclass(frozen=True)
class ClassPainter:
    """The map's dtype does not depend on whether it has no-data, which a lazy map cannot know."""

    classes: Array
    fill_value: Array | None = None  # for no-data, in the dtype of `classes`; None masks it

    @classmethod
    def from_ignore_label(cls, classes: Array, ignore_label: object) -> Self:
        """Fill no-data with the first ignored label, if the dtype can be widened to hold it."""
        ignored = parse_ignored_labels(ignore_label)
        labels = append_fill_value(classes, ignored[0]) if ignored else None
        return cls(classes) if labels is None else cls(labels[:-1], labels[-1:].reshape(()))

    def __call__(self, regions: Regions, values: Array) -> Array:
        is_masked = self.fill_value is None and regions.dense.min(initial=0) < 0
        fill_value = self.classes[:1].reshape(()) if self.fill_value is None else self.fill_value
        class_map = regions.paint(self.classes[values[:, -1].astype(np.intp)], fill_value)
        if is_masked:
            return np.ma.array(class_map, mask=regions.dense < 0)
        return np.ma.asarray(class_map) if has_negative_class(self.classes) else class_map
