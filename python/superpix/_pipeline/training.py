"""Fitting a pipeline."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets

from superpix._models.builtin import get_builtin_name
from superpix._models.row_classifier import RowClassifier
from superpix._pipeline.augmentation import add_context_noise, draw_variance_noise, iterate_views
from superpix._pipeline.dataset_statistics import DatasetStatistics
from superpix._pipeline.fitted_pipeline import FittedPipeline
from superpix._pipeline.image_reader import Sample
from superpix._pipeline.predictor import Predictor
from superpix._pipeline.settings import PipelineSettings
from superpix._pipeline.smoothing import NeighborGraph, SameClassCurve
from superpix._pipeline.targets import ClassPixelCounts, Targets, count_class_pixels
from superpix._pipeline.training_profile import TrainingProfile
from superpix._pipeline.unlabeled import measure_zero_overlap, reject_unlabeled_zeros
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Array, Floats

_MAX_INSPECTED_IMAGES = 32  # for smoothing, noise and the test for unlabeled zeros
_MAX_MIRRORED_ROWS = 2000
_VERIFICATION_ROW_COUNT = 256


@dataclass(frozen=True, slots=True)
class _Example:
    """What training needs of an image, beside its table."""

    class_counts: ClassPixelCounts
    graph: NeighborGraph
    views: list[tuple[Floats, ClassPixelCounts]]  # the tables of its augmented views
    zero_overlap: float | None
    mask_classes: Array  # empty unless the image has no-data, which may hide a class


@dataclass(frozen=True, slots=True)
class _TrainingRows:
    table: Floats
    classes: Array
    view_indices: Array  # of each row: which image or augmented view it comes from


@dataclass
class _RowCollector:
    """Collects each superpixel that has a labeled pixel, under its majority class."""

    parts: list[_TrainingRows] = field(default_factory=list)
    best_rows: dict[object, tuple[float, _TrainingRows]] = field(default_factory=dict)
    view_count: int = 0

    def add_view(self, table: Floats, class_counts: ClassPixelCounts) -> None:
        view_index, self.view_count = self.view_count, self.view_count + 1
        if not len(class_counts.classes):
            return
        majorities = class_counts.find_majorities()
        classes = class_counts.classes[majorities[majorities >= 0]]
        self.parts.append(
            _TrainingRows(table[majorities >= 0], classes, np.full(len(classes), view_index))
        )
        for label, row, pixel_count in class_counts.find_best_rows():
            if label not in self.best_rows or pixel_count > self.best_rows[label][0]:
                self.best_rows[label] = (
                    pixel_count,
                    _TrainingRows(table[[row]], np.array([label]), np.array([view_index])),
                )

    def concatenate_rows(self) -> _TrainingRows:
        """A class that is nowhere the majority, such as a scribble, gets its best superpixel."""
        if not self.parts:
            raise ValueError("the masks have no labeled pixel; check ignore_label")
        minorities = self.best_rows.keys() - set(
            np.concatenate([part.classes for part in self.parts])
        )
        parts = self.parts + [self.best_rows[label][1] for label in np.sort(list(minorities))]
        columns = zip(
            *((part.table, part.classes, part.view_indices) for part in parts), strict=True
        )
        return _TrainingRows(*map(np.concatenate, columns))


def fit_transformer(samples: Sequence[Sample], settings: PipelineSettings) -> FittedPipeline:
    profile = TrainingProfile.from_statistics(DatasetStatistics(samples, settings), settings)
    return _create_pipeline(settings, profile)


def fit_classifier(
    samples: Sequence[Sample],
    masks: Sequence[object],
    settings: PipelineSettings,
    estimator: BaseEstimator,
) -> FittedPipeline:
    """Fit `estimator` in place, and return the pipeline that predicts with it."""
    statistics = DatasetStatistics(samples, settings)
    targets = Targets(masks, len(samples), settings.ignore_label, statistics.schema.is_volume)
    pipeline = _create_pipeline(
        settings, TrainingProfile.from_statistics(statistics, settings, targets)
    )
    rows, inspected = _collect_rows(pipeline, samples, targets)
    classes, columns = np.unique(rows.classes), pipeline.table_schema.columns
    if settings.context_jitter:
        rows = _add_noise(
            rows, inspected, pipeline.table_schema.context_scopes, settings.context_jitter
        )
    estimator.fit(pd.DataFrame(rows.table, columns=columns, copy=False), rows.classes)
    classifier = RowClassifier(estimator, columns, classes)
    curve = SameClassCurve.fit(
        [
            (example.graph, _complete_classes(table, example.class_counts, classifier))
            for table, example in inspected
        ]
    )
    verification_rows = None
    if get_builtin_name(estimator) in ("forest", "boosting"):
        verification_rows = rows.table[
            :: math.ceil(len(rows.table) / _VERIFICATION_ROW_COUNT)
        ].copy()
    return replace(pipeline, predictor=Predictor(classifier, curve, verification_rows))


def _create_pipeline(settings: PipelineSettings, profile: TrainingProfile) -> FittedPipeline:
    pipeline = FittedPipeline.from_profile(settings, profile)
    _ = pipeline.table_schema.columns  # raises now, and not at first use, if names collide
    return pipeline


def _collect_rows(
    pipeline: FittedPipeline, samples: Sequence[Sample], targets: Targets
) -> tuple[_TrainingRows, list[tuple[Floats, _Example]]]:
    """Return the training rows, and the complete tables and examples of some of the images."""
    profile = pipeline.profile
    is_resolution_invariant = profile.grain_size is not None and profile.superpixel_sizes is None
    inspected_indices = range(0, len(samples), math.ceil(len(samples) / _MAX_INSPECTED_IMAGES))
    zero_check_indices = inspected_indices if pipeline.settings.ignore_label is None else range(0)
    summarize = partial(
        _create_example,
        pipeline,
        targets,
        is_resolution_invariant and "grain" in profile.features,
        zero_check_indices,
    )
    collector, inspected, mask_classes = _RowCollector(), [], set()
    for index, (table, example) in enumerate(
        pipeline.iterate_tables(samples, summarize, targets, zero_check_indices)
    ):
        for view in [(table, example.class_counts), *example.views]:
            collector.add_view(*view)
        if index in inspected_indices:
            inspected.append((table, example))
        mask_classes.update(example.mask_classes.tolist())
    rows = collector.concatenate_rows()
    check_classification_targets(rows.classes)
    classes = np.unique(rows.classes)
    reject_unlabeled_zeros([example.zero_overlap for _, example in inspected], classes)
    if lost_classes := sorted(mask_classes.difference(classes.tolist())):
        names = ", ".join(map(str, lost_classes))
        warnings.warn(
            f"these classes label only no-data pixels, and are not learned: {names}", stacklevel=4
        )
    return rows, inspected


def _create_example(
    pipeline: FittedPipeline,
    targets: Targets,
    adds_views: bool,
    zero_check_indices: range,
    index: int,
    segmented: SegmentedImage,
) -> _Example:
    image = segmented.image
    mask, views = targets.read_mask(index, image.metadata), []
    if adds_views:
        for view_image, view_mask in iterate_views(image, mask, segmented.mean_region_size, index):
            view = pipeline.segment_image(view_image)
            # Every second row suffices, and bounds the training time.
            views.append(
                (
                    pipeline.compute_table(view)[::2],
                    count_class_pixels(view_mask, view).select_even_rows(),
                )
            )
    return _Example(
        count_class_pixels(mask, segmented),
        NeighborGraph.from_segmentation(segmented),
        views,
        measure_zero_overlap(image, mask) if index in zero_check_indices else None,
        mask.classes[:0] if image.valid is None else mask.classes[mask.find_present_classes()],
    )


def _add_noise(
    rows: _TrainingRows,
    inspected: Sequence[tuple[Floats, _Example]],
    scopes: Sequence[str],
    strength: float,
) -> _TrainingRows:
    if scopes:
        add_context_noise(rows.table, rows.view_indices, scopes, strength)
    all_rows = np.concatenate([table for table, _ in inspected])
    is_labeled = np.concatenate(
        [example.class_counts.find_majorities() >= 0 for _, example in inspected]
    )
    noise = draw_variance_noise(rows.table.shape, all_rows, is_labeled, strength)
    if noise is None:
        return rows
    if len(noise) > _MAX_MIRRORED_ROWS:
        return replace(rows, table=rows.table + noise)
    # In few rows, the noise could separate the classes by accident. Its negation cancels that.
    table = np.concatenate([rows.table + noise, rows.table - noise])
    return _TrainingRows(table, np.tile(rows.classes, 2), np.tile(rows.view_indices, 2))


def _complete_classes(
    table: Floats, class_counts: ClassPixelCounts, classifier: RowClassifier
) -> Array:
    """Return each row's class index: from its mask or, between scribbles, from `classifier`."""
    majorities = class_counts.find_majorities()
    is_labeled = majorities >= 0
    indices = np.empty(len(table), int)
    indices[~is_labeled] = classifier.classify_rows(table[~is_labeled]).scores.argmax(axis=1)
    if is_labeled.any():
        class_indices = classifier.classes.searchsorted(class_counts.classes)
        indices[is_labeled] = class_indices[majorities[is_labeled]]
    return indices
