"""`superpix table`."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from superpix._cli.file_names import LABELS, OVERLAY
from superpix._cli.segmentation_job import SegmentationJob
from superpix._cli.segmented_file import TableParts
from superpix._cli.video import VIDEO_KEY_NAMES, stack_video_keys
from superpix._features.table_schema import TableSchema
from superpix._image.georeference import Georeference
from superpix._image.metadata import Metadata
from superpix._image.schema import (
    ImageSchema,
    find_common_schema,
    has_length_unit,
    validate_voxel_unit,
)
from superpix._io.read.formats import open_file
from superpix._io.read.video import VideoReader, is_video
from superpix._io.vector_formats import VECTOR_SUFFIXES, is_vector_file
from superpix._io.write.table import open_table_writer
from superpix._regions.regions import Regions
from superpix._validation import reject_volume
lazy from superpix._io.write.vector import open_polygon_writer

_SUFFIXES = (".csv", ".parquet", *VECTOR_SUFFIXES)


@dataclass(frozen=True, slots=True)
class _ImageRows:
    parts: TableParts
    regions: Regions | None = None  # only for polygons
    georeference: Georeference | None = None


def run_command(arguments: Namespace) -> int:
    if arguments.output.suffix.lower() not in _SUFFIXES or arguments.output.is_dir():
        raise ValueError(
            f"--output is {arguments.output}; its suffix must be one of {', '.join(_SUFFIXES)}"
        )
    job = SegmentationJob(
        arguments, {f"{LABELS}.tif": arguments.labels, OVERLAY: arguments.overlays}
    )
    table = _TableJob(job, arguments)
    with job.runner.connect_cluster():
        table.write_polygons() if table.has_polygons else table.write_rows()
    return job.runner.print_summary(arguments.output)


class _TableJob:
    def __init__(self, job: SegmentationJob, arguments: Namespace) -> None:
        self._job, self._path = job, arguments.output
        self.has_polygons = is_vector_file(self._path)
        if self.has_polygons and job.has_videos:
            raise ValueError("a video cannot be written as polygons; pass a .csv or .parquet file")
        schemas, volume_counts = Counter[ImageSchema](), Counter[bool]()
        for metadata in self._read_headers():
            schemas[ImageSchema.from_metadata(metadata)] += 1
            volume_counts[has_length_unit(metadata)] += metadata.is_volume
        self._has_length_unit = volume_counts[True] >= volume_counts[False]
        # If no header is readable, any schema lets the run report each file.
        schema = (
            find_common_schema(schemas.elements())
            if schemas
            else ImageSchema(3, np.dtype(np.uint8))
        )
        self._image_schema = schema
        self._table_schema = TableSchema.from_parameters(
            arguments.features,
            schema.channel_count,
            schema.dtype,
            arguments.channel_names or schema.channel_names,
            arguments.value_range,
            schema.is_volume,
        )

    def write_rows(self) -> None:
        key_names = VIDEO_KEY_NAMES if self._job.has_videos else VIDEO_KEY_NAMES[:1]
        with open_table_writer(self._path, key_names, self._table_schema.columns) as add_rows:
            for path, rows in self._iterate_rows():
                for keys, values in rows.parts:
                    if not is_video(path):  # beside videos, an image is a video of one frame
                        keys = stack_video_keys(keys, 0, keys)[:, : len(key_names)]
                    add_rows(self._job.inputs.get_table_name(path), keys, values)

    def write_polygons(self) -> None:
        with open_polygon_writer(self._path) as writer:
            for path, rows in self._iterate_rows():
                assert rows.regions is not None
                try:
                    writer.validate_crs(rows.georeference, rows.regions.dense.shape)
                except ValueError as error:
                    self._job.runner.report_error(path, error)
                    continue
                labels, values = map(np.concatenate, zip(*rows.parts, strict=True))
                columns = {
                    "image": np.full(len(labels), self._job.inputs.get_table_name(path), object),
                    "superpixel": labels,
                    **dict(zip(self._table_schema.columns, values.T, strict=True)),
                }
                writer.add(rows.regions.dense, len(labels), rows.georeference, columns)

    def _iterate_rows(self) -> Iterator[tuple[str, _ImageRows]]:
        runner = self._job.runner
        yield from runner.iterate_results(self._compute_rows)
        if runner.skipped_count == len(runner.paths):
            raise ValueError("no image could be used, so no table was written")

    def _compute_rows(self, path: str) -> _ImageRows:
        if is_video(path):
            return _ImageRows(
                self._job.track_video(path, self._table_schema, self._validate_metadata)
            )
        with self._job.segment_file(path, self._validate_metadata) as segmented:
            regions = segmented.regions if self.has_polygons else None
            return _ImageRows(
                segmented.compute_rows(self._table_schema),
                regions,
                segmented.file.metadata.georeference,
            )

    def _validate_metadata(self, metadata: Metadata) -> None:
        self._image_schema.validate(metadata, same_bit_depth=True)
        if self._job.spacing is None:
            validate_voxel_unit(metadata, self._has_length_unit)
        if self.has_polygons:
            reject_volume("a table of polygons", metadata.shape)
        if self.has_polygons or not self._table_schema.supports_chunks:
            metadata.reject_oversized()

    def _read_headers(self) -> Iterator[Metadata]:
        inputs = self._job.inputs
        for path in inputs.paths:
            with suppress(OSError, ValueError):  # the file is reported when it is processed
                reader = VideoReader(path) if is_video(path) else open_file(inputs.get_source(path))
                with reader:
                    yield reader.metadata
