"""Predicting and scoring a list of images with a fitted pipeline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from superpix._errors import ErrorSource
from superpix._image.class_map import ClassMap, has_color_names
from superpix._image.metadata import Metadata
from superpix._inputs.adapters import get_source_name
from superpix._inputs.object_types import is_chunked
from superpix._inputs.xarray_output import attach_coordinates
from superpix._models.linear import is_linear
from superpix._models.row_classifier import RowPredictions
from superpix._pipeline.fitted_pipeline import FittedPipeline
from superpix._pipeline.image_reader import Sample
from superpix._pipeline.painters import ClassPainter, Painter
from superpix._pipeline.smoothing import NeighborGraph
from superpix._pipeline.targets import Targets
from superpix._regions.regions import Regions
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Array, Floats
lazy from superpix._pipeline.lazy_prediction import predict_lazily

_IMAGES_PER_CALL = 16  # of a scikit-learn estimator, which has a large overhead for each call


@dataclass(frozen=True, slots=True)
class RegionPrediction:
    regions: Regions
    values: Floats  # from `Predictor.smooth_predictions`
    metadata: Metadata

    def to_class_map(self, classes: Array) -> ClassMap:
        indices = self.regions.paint(self.values[:, -1].astype(np.int32))
        return ClassMap(indices, classes, self.regions.dense >= 0, self.metadata)


def predict_regions(
    pipeline: FittedPipeline, samples: Sequence[Sample]
) -> Iterator[RegionPrediction]:
    if not samples:
        return
    predictor, smoothing = pipeline.get_predictor(), pipeline.settings.smoothing
    batch_size = 1 if is_linear(predictor.classifier.estimator) else _IMAGES_PER_CALL
    for batch in batched(
        pipeline.iterate_tables(samples, _summarize_image), batch_size, strict=False
    ):
        tables, summaries = zip(*batch, strict=True)
        predictions = predictor.classifier.classify_rows(
            np.concatenate(tables) if len(tables) > 1 else tables[0]
        )
        offsets = np.cumsum(list(map(len, tables)))[:-1]
        parts = (np.split(array, offsets) for array in predictions)
        for (regions, graph, metadata), *arrays in zip(summaries, *parts, strict=True):
            values = predictor.smooth_predictions(RowPredictions(*arrays), graph, smoothing)
            yield RegionPrediction(regions, values, metadata)


def predict_maps(
    pipeline: FittedPipeline, samples: Sequence[Sample], paint: Painter
) -> list[Array]:
    """Return a map for each sample. It is lazy for a 2-D Dask array, and a DataArray for one."""
    is_volume = pipeline.image_schema.is_volume
    are_lazy = [not is_volume and is_chunked(sample) for sample in samples]
    predictions = predict_regions(
        pipeline, [sample for sample, is_lazy in zip(samples, are_lazy, strict=True) if not is_lazy]
    )
    maps = []
    result: Any  # a NumPy or Dask array
    for index, sample in enumerate(samples):
        if are_lazy[index]:
            with ErrorSource(get_source_name(sample, index)):
                source = pipeline.reader.open_source(sample)
                result, metadata = predict_lazily(pipeline, source, paint), source.metadata
        else:
            prediction = next(predictions)
            result, metadata = paint(prediction.regions, prediction.values), prediction.metadata
        maps.append(_to_output(result, metadata, paint))
    next(predictions, None)  # closes the progress bar
    return maps


def iterate_class_maps(
    pipeline: FittedPipeline, samples: Sequence[Sample], masks: Sequence[object]
) -> Iterator[tuple[ClassMap, ClassMap]]:
    """Yield the true and the predicted classes of each sample."""
    classes, ignore_label = pipeline.get_predictor().classes, pipeline.settings.ignore_label
    targets = Targets(
        masks, len(samples), ignore_label, pipeline.image_schema.is_volume, has_color_names(classes)
    )
    for index, prediction in enumerate(predict_regions(pipeline, samples)):
        with ErrorSource(get_source_name(samples[index], index)):
            truth = targets.read_mask(index, prediction.metadata)
        yield truth, prediction.to_class_map(classes)


def compute_accuracy(
    pipeline: FittedPipeline,
    samples: Sequence[Sample],
    masks: Sequence[object],
    weights: ArrayLike | None,
) -> float:
    """Return the fraction of labeled pixels with data that get their true class."""
    counts = []
    for truth, prediction in iterate_class_maps(pipeline, samples, masks):
        is_scored = truth.is_valid & prediction.is_valid
        predicted_classes = prediction.classes.take(prediction.indices)
        is_correct = predicted_classes == truth.classes.take(truth.indices)
        counts.append((np.count_nonzero(is_correct & is_scored), np.count_nonzero(is_scored)))
    weights = np.ones(len(samples)) if weights is None else np.asarray(weights)
    correct, total = weights @ np.array(counts)
    if not total:
        raise ValueError("the masks have no labeled pixel to score")
    return float(correct / total)


def _summarize_image(
    index: int, segmented: SegmentedImage
) -> tuple[Regions, NeighborGraph, Metadata]:
    return segmented.regions, NeighborGraph.from_segmentation(segmented), segmented.image.metadata


def _to_output(result: Array, metadata: Metadata, paint: Painter) -> Array:
    """Return `result` as a DataArray if the image was one, with any no-data as its `_FillValue`."""
    fill_value: Any = None
    if metadata.coordinates and metadata.may_have_nodata and isinstance(paint, ClassPainter):
        if paint.fill_value is not None:
            fill_value = paint.fill_value[()] if paint.fill_value.dtype.kind in "uif" else None
        elif isinstance(result, np.ndarray) and result.dtype.kind == "u":
            result = np.ma.asarray(result)  # which gives it the signed dtype of a lazy map
    return attach_coordinates(result, metadata.coordinates, fill_value)
