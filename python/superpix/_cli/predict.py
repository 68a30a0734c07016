"""`superpix predict`."""

import math
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
lazy from matplotlib import colormaps
lazy from matplotlib.colors import to_rgba_array

from superpix._cli.file_names import CLASSES, OVERLAY, PROBABILITIES
from superpix._cli.input_files import InputFiles
from superpix._cli.output_files import OutputFiles, get_output_metadata, validate_raster_outputs
from superpix._cli.runner import BatchRunner, skip_on_input_error, skip_on_read_error
from superpix._cli.segmented_file import needs_chunks
from superpix._estimators.base import get_pipeline
from superpix._estimators.classifier import SuperpixelClassifier
from superpix._estimators.persistence.model_file import load
from superpix._functions.draw import draw_overlay, to_display_rgb
from superpix._image.class_map import NODATA_LABEL, has_color_names, has_negative_class
from superpix._image.image import Image
from superpix._image.metadata import Metadata
from superpix._inputs.arrays import load_array
from superpix._io.atomic import create_scratch_directory
from superpix._io.read.formats import open_file
from superpix._io.read.image_file import ImageFile
from superpix._io.write.png import write_png
from superpix._io.write.raster import INT32_MIN, write_class_raster, write_probability_raster
from superpix._pipeline.fitted_pipeline import FittedPipeline
from superpix._pipeline.painters import ClassPainter, Painter, paint_probabilities
from superpix._pipeline.prediction import RegionPrediction, predict_regions
from superpix._regions.regions import Regions
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Array, Spacing
lazy from superpix._pipeline.lazy_prediction import create_empty_map, predict_in_tiles

_MAX_TABLE_VALUES = 2**25  # of an in-memory table, if the model supports tiles

type MapFactory = Callable[[Painter], Any]  # returns a map that the raster writers accept


@dataclass(frozen=True)
class _StripMap:
    """A map that is painted a strip at a time, since it may not fit in memory."""

    prediction: RegionPrediction
    paint: Painter

    @property
    def shape(self) -> tuple[int, ...]:
        dense = self.prediction.regions.dense
        return (*dense.shape, *self[:1].shape[dense.ndim :])

    def __getitem__(self, rows: slice) -> Array:
        regions = self.prediction.regions
        return self.paint(Regions(regions.ids, regions.dense[rows]), self.prediction.values)


def run_command(arguments: Namespace) -> int:
    model = load(arguments.model, trusted=arguments.trust)
    if not isinstance(model, SuperpixelClassifier):
        raise ValueError(
            f"{arguments.model} holds a {type(model).__name__}, not a SuperpixelClassifier"
        )
    inputs = InputFiles(arguments.inputs, arguments.stack)
    runner = BatchRunner(inputs.paths, arguments)
    pipeline = get_pipeline(model.set_params(n_jobs=runner.threads_per_image, verbose=0))
    job = _PredictionJob(pipeline, inputs, runner, arguments)
    runner.process_all(job.process_file)
    if job.has_class_names and not arguments.quiet:
        legend = ", ".join(f"{code} is {name!r}" for code, name in enumerate(job.class_names))
        print(f"superpix: in the maps, {legend}", file=sys.stderr)
    return runner.print_summary(arguments.output)


class _PredictionJob:
    def __init__(
        self,
        pipeline: FittedPipeline,
        inputs: InputFiles,
        runner: BatchRunner,
        arguments: Namespace,
    ) -> None:
        self._pipeline, self._inputs, self._runner = pipeline, inputs, runner
        self._directory = directory = arguments.output
        directories = {
            CLASSES: directory,
            PROBABILITIES: directory if arguments.probabilities else None,
            OVERLAY: directory if arguments.overlays else None,
        }
        self._outputs = OutputFiles(inputs, directories, [arguments.model])
        self._classes = classes = pipeline.get_predictor().classes
        self.class_names = list(map(str, classes.tolist()))
        # Classes that int32 cannot hold are stored as indices, and the file lists their names.
        self.has_class_names = classes.dtype.kind not in "buif" or bool(
            (abs(classes * 1.0) >= 2**31).any()
        )
        self._indices = np.arange(len(classes), dtype=np.int32)

    def process_file(self, path: str) -> None:
        pipeline, paths = self._pipeline, self._outputs.get_paths(path)
        with ExitStack() as resources:
            with skip_on_read_error():
                file = resources.enter_context(
                    open_file(self._inputs.get_source(path), 0, pipeline.reader.channel_axis)
                )
                metadata = pipeline.reader.open_source(file).metadata
                validate_raster_outputs(paths.values(), file)
                pipeline.image_schema.validate(metadata)
                spacing = pipeline.reader.resolve_spacing(metadata)
                if OVERLAY in paths or metadata.is_volume:
                    metadata.reject_oversized()
                pipeline.reject_oversized(metadata)
                if self._needs_tiles(file, spacing):
                    image = file.load(spacing=spacing) if OVERLAY in paths else None
                    create_map = resources.enter_context(self._predict_in_tiles(file))
                else:
                    image = file.load(spacing=spacing)
                    (prediction,) = predict_regions(pipeline, [image])
                    create_map = partial(_StripMap, prediction)
            with skip_on_input_error():
                self._write_rasters(
                    paths, create_map, get_output_metadata(metadata, pipeline.settings.spacing)
                )
                if image and OVERLAY in paths:
                    write_png(paths[OVERLAY], self._draw_classes(image, create_map))

    def _needs_tiles(self, file: ImageFile, spacing: Spacing) -> bool:
        pipeline = self._pipeline
        if not pipeline.supports_tiles:
            return False
        assert isinstance(pipeline.segmenter, Segmenter)
        row_count = pipeline.segmenter.compute_segment_count(
            math.prod(file.metadata.shape), spacing
        )
        has_large_table = row_count * len(pipeline.table_schema.columns) > _MAX_TABLE_VALUES
        return has_large_table or needs_chunks(file, self._runner.scheduler is not None)

    @contextmanager
    def _predict_in_tiles(self, file: ImageFile) -> Iterator[MapFactory]:
        """Keep the tiles' results on disk. A cluster's workers spill them without help."""
        with create_scratch_directory(self._directory) as directory:
            spool_directory = None if self._runner.scheduler else directory
            predictions = predict_in_tiles(self._pipeline, file).persist(
                self._runner.create_executor(), spool_directory
            )
            yield lambda paint: predictions.to_array(
                paint, create_empty_map(self._pipeline, paint), in_strips=True
            )

    def _write_rasters(
        self, paths: Mapping[str, Path], create_map: MapFactory, metadata: Metadata
    ) -> None:
        codes = self._indices if self.has_class_names else self._classes.astype(np.int32)
        nodata, threads = (
            INT32_MIN if NODATA_LABEL in codes else NODATA_LABEL,
            self._runner.threads_per_image,
        )
        # With a negative class the map is a masked array, in which -1 would be a class.
        paint = ClassPainter(
            codes, None if has_negative_class(codes) else np.array(nodata, np.int32)
        )
        classes = self._classes if self.has_class_names else None
        write_class_raster(paths[CLASSES], create_map(paint), metadata, classes, nodata, threads)
        if PROBABILITIES in paths:
            write_probability_raster(
                paths[PROBABILITIES],
                create_map(paint_probabilities),
                metadata,
                self.class_names,
                threads,
            )

    def _draw_classes(self, image: Image, create_map: MapFactory) -> Array:
        """Blend the image with a color for each class, and outline the classes."""
        indices = load_array(
            create_map(ClassPainter(self._indices, np.array(NODATA_LABEL, np.int32)))[:]
        )
        if has_color_names(self._classes):
            colors = to_rgba_array(self.class_names)
        else:  # tab20 alternates dark and light shades, and the dark ones are more distinct
            palette = colormaps["tab20"](np.arange(20))
            colors = np.resize(np.vstack([palette[::2], palette[1::2]]), (len(self._classes), 4))
        tints = np.vstack([127 * colors[:, :3], (0, 0, 0)]).astype(np.uint8)
        return draw_overlay(image, indices, to_display_rgb(image) // 2 + tints[indices])
