"""Tracking one video file, a frame at a time."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
from tqdm import tqdm

from superpix._cli.file_names import TRACKS, VIDEO_OVERLAY
from superpix._cli.runner import BatchRunner, skip_on_input_error, skip_on_read_error
from superpix._cli.segmented_file import TableParts
from superpix._features.table_schema import TableSchema
from superpix._functions.draw import draw_overlay
from superpix._image.class_map import NODATA_LABEL
from superpix._image.image import Image
from superpix._io.read.video import VideoReader
from superpix._io.write.video import open_page_writer, open_video_writer
from superpix._regions.regions import Regions
from superpix._segmentation.segmenter import Segmenter
from superpix._segmentation.tracking import TrackingState
from superpix._typing import Array, Floats, Labels, Spacing

VIDEO_KEY_NAMES = ("superpixel", "frame", "track")


def stack_video_keys(labels: Array, frame_index: int, track_ids: Array) -> Array:
    """Return the columns of VIDEO_KEY_NAMES."""
    return np.column_stack([labels, np.full(len(labels), frame_index), track_ids])


class VideoJob:
    def __init__(
        self, path: str, segmenter: Segmenter, spacing: Spacing, runner: BatchRunner
    ) -> None:
        self._path, self._spacing, self._runner = path, spacing, runner
        self._state = TrackingState(segmenter, runner.threads_per_image)

    def track_frames(
        self, video: VideoReader, paths: Mapping[str, Path], schema: TableSchema | None
    ) -> TableParts:
        """Write the results in `paths`. The rows are spooled to disk, so memory stays constant."""
        with skip_on_input_error(), ExitStack() as spool_stack:
            spool = spool_stack.enter_context(tempfile.TemporaryFile())
            with ExitStack() as writers:
                add_page = add_frame = None
                if TRACKS in paths:
                    add_page = writers.enter_context(open_page_writer(paths[TRACKS]))
                if VIDEO_OVERLAY in paths:
                    add_frame = writers.enter_context(
                        open_video_writer(paths[VIDEO_OVERLAY], video.frame_rate)
                    )
                for index, (image, labels, track_ids) in enumerate(self._iterate_frames(video)):
                    regions = Regions(np.arange(len(track_ids)), labels)
                    if schema:
                        np.save(spool, stack_video_keys(regions.ids, index, track_ids))
                        conformed = image.broadcast_channels(len(schema.channel_names))
                        np.save(spool, schema.compute_table(conformed, regions))
                    if add_page:
                        add_page(regions.paint(track_ids, NODATA_LABEL))
                    if add_frame:
                        add_frame(draw_overlay(image, labels, zoom=1))
            if video.is_truncated:
                total = f" of {video.declared_frame_count}" if video.declared_frame_count else ""
                usage = f"{video.read_frame_count}{total} frames were used"
                self._runner.report_error(
                    self._path, f"the file is damaged or truncated; {usage}", is_skipped=False
                )
            if not schema:
                return ()
            spool_stack.pop_all()
        return _read_spool(spool, video.read_frame_count)

    def _iterate_frames(self, video: VideoReader) -> Iterator[tuple[Image, Labels, Array]]:
        """Yield each frame with its labels, and the track id of each label."""
        total, is_quiet = video.declared_frame_count, self._runner.is_quiet
        with skip_on_read_error():
            for frame in tqdm(
                video.read_frames(), total=total, unit="frame", leave=False, disable=is_quiet
            ):
                image = Image.from_stored(frame, video.metadata, None, self._spacing)
                yield image, *self._state.update(image)


def _read_spool(spool: IO[bytes], frame_count: int) -> Iterator[tuple[Array, Floats]]:
    with spool:
        spool.seek(0)
        for _ in range(frame_count):
            yield np.load(spool), np.load(spool)
