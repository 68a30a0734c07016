"""A fitted pipeline's maps of Dask arrays and of files that are read in tiles."""

from functools import partial

import dask
import dask.array as da
import numpy as np

from superpix._chunked.predict import TilePredictions, predict_tiles
from superpix._chunked.sources import TileDecoder
from superpix._image.class_map import has_negative_class
from superpix._image.image import Image
from superpix._image.normalization import ColorScale, ValueSample
from superpix._image.source import ImageSource
from superpix._pipeline.fitted_pipeline import FittedPipeline
from superpix._pipeline.painters import Painter
from superpix._pipeline.smoothing import NeighborGraph
from superpix._regions.regions import Regions
from superpix._regions.segmented_image import SegmentedImage
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Array


def predict_lazily(pipeline: FittedPipeline, source: ImageSource, paint: Painter) -> da.Array:
    """Return a lazy map. It has one chunk if the pipeline needs the whole image."""
    metadata, meta = source.metadata, create_empty_map(pipeline, paint)
    has_negative = has_negative_class(pipeline.get_predictor().classes)
    if metadata.coordinates and not metadata.may_have_nodata and not has_negative:
        meta = np.ma.getdata(meta)  # the chunks of a DataArray are never masked
    pipeline.image_schema.validate(metadata)
    if pipeline.supports_tiles:
        return predict_in_tiles(pipeline, source).to_array(paint, meta)
    pipeline.reject_oversized(metadata)
    decoder = TileDecoder.from_metadata(metadata, pipeline.reader.resolve_spacing(metadata))
    predict = dask.delayed(
        partial(_predict_image, pipeline, decoder, paint, meta.dtype), pure=False
    )
    return da.from_delayed(predict(source.read()), (*metadata.shape, *meta.shape[2:]), meta=meta)


def predict_in_tiles(pipeline: FittedPipeline, source: ImageSource) -> TilePredictions:
    assert isinstance(pipeline.segmenter, Segmenter)
    return predict_tiles(
        source,
        pipeline.segmenter,
        pipeline.reader.resolve_spacing(source.metadata),
        pipeline.profile.validate_values,  # once for the raster, since a tile may be all water
        partial(_predict_window, pipeline),
        len(pipeline.table_schema.columns),
    )


def create_empty_map(pipeline: FittedPipeline, paint: Painter) -> Array:
    """Return Dask's `meta`, from a map that has one pixel with data and one without."""
    regions = Regions.from_dense(np.array([[0, -1]], np.int32))
    return paint(regions, np.zeros((1, len(pipeline.get_predictor().classes) + 1)))[:0, :0]


def _predict_values(pipeline: FittedPipeline, segmented: SegmentedImage) -> Array:
    predictor, graph = pipeline.get_predictor(), NeighborGraph.from_segmentation(segmented)
    predictions = predictor.classifier.classify_rows(pipeline.compute_table(segmented))
    return predictor.smooth_predictions(predictions, graph, pipeline.settings.smoothing).astype(
        np.float32
    )


def _predict_window(
    pipeline: FittedPipeline,
    image: Image,
    regions: Regions,
    scale: ColorScale,
    segmenter: Segmenter,
) -> Array:
    schema, colors = pipeline.table_schema, scale.convert_image(image)
    # Without a value range, the raster's scale replaces the one that a whole image would get.
    is_fitted_scale = segmenter.normalization.needs_sample(image.channel_count, image.dtype)
    segmented = schema.create_segmented_image(
        image.broadcast_channels(pipeline.image_schema.channel_count),
        regions,
        colors=None if schema.value_range and is_fitted_scale else colors,
        boundary_map=segmenter.prepare_input(image, colors=colors).boundary_map,
    )
    return _predict_values(pipeline, segmented)


def _predict_image(
    pipeline: FittedPipeline, decoder: TileDecoder, paint: Painter, dtype: np.dtype, stored: Array
) -> Array:
    image = decoder(stored)
    pipeline.profile.validate_values(partial(ValueSample.from_image, image))
    segmented = pipeline.segment_image(image)
    return paint(segmented.regions, _predict_values(pipeline, segmented)).astype(dtype, copy=False)
