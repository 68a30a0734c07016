"""Per-class pixel counts that compare predicted masks with ground truth."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from superpix._image.class_map import ClassMap, match_classes
from superpix._regions.regions import find_joint_runs
from superpix._typing import ClassLabel, Floats


@dataclass(frozen=True, slots=True)
class ClassCounts:
    """Pixel counts for each of the sorted `classes`."""

    classes: list[ClassLabel]
    true: Floats
    predicted: Floats
    intersection: Floats

    @property
    def union(self) -> Floats:
        return self.true + self.predicted - self.intersection


class ConfusionCounter:
    """Accumulates counts over images. Only pixels that have a class in both masks are counted."""

    def __init__(self) -> None:
        self._true, self._predicted = Counter[Any](), Counter[Any]()
        self._intersection = Counter[Any]()

    def add_masks(self, truth: ClassMap, prediction: ClassMap) -> None:
        if not (valid := truth.is_valid & prediction.is_valid).any():
            return
        true, predicted, lengths = find_joint_runs(truth.indices[valid], prediction.indices[valid])
        lookups = [truth.classes, prediction.classes]
        if (truth.classes.dtype == bool) != (prediction.classes.dtype == bool):
            # Compare both masks as booleans, so that True matches 255.
            lookups = [~match_classes(lookup, [0]) for lookup in lookups]
        true, predicted = lookups[0][true], lookups[1][predicted]
        if isinstance(true[0], str) != isinstance(predicted[0], str):
            raise ValueError(
                f"the ground truth has classes such as {true[0]!s}, but the prediction has classes "
                f"such as {predicted[0]!s}; pass names in both, or numbers in both"
            )
        for counter, run_classes, pixel_counts in (
            (self._true, true, lengths),
            (self._predicted, predicted, lengths),
            (self._intersection, true, lengths * (true == predicted)),
        ):
            classes, indices = np.unique(run_classes, return_inverse=True)
            class_totals = np.bincount(indices, pixel_counts)
            counter.update(dict(zip(classes.tolist(), class_totals, strict=True)))

    def get_class_counts(self, ignored: Sequence[object] = ()) -> ClassCounts:
        """Omit the `ignored` classes. A prediction of one still counts as a false negative."""
        if not self._true:
            raise ValueError("the masks have no labeled pixel to score")
        classes = sorted(self._true | self._predicted)
        classes = list(compress(classes, ~match_classes(np.array(classes), ignored)))
        true, predicted, intersection = (
            np.array([counter[label] for label in classes], float)
            for counter in (self._true, self._predicted, self._intersection)
        )
        return ClassCounts(classes, true, predicted, intersection)
