"""Files that are written one frame at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction

import numpy as np
lazy import av
lazy import tifffile

from superpix._image.class_map import NODATA_LABEL
from superpix._io.atomic import replace_atomically
from superpix._io.tags import GDAL_NODATA_TAG
from superpix._typing import Array, FilePath

type AddFrame = Callable[[Array], None]

_NODATA_TAG = (GDAL_NODATA_TAG, "s", 0, str(NODATA_LABEL), False)
_SMPTE170M, _LIMITED_RANGE = 6, 1  # FFmpeg's AVColorSpace and AVColorRange


@contextmanager
def open_video_writer(path: FilePath, frame_rate: Fraction | float) -> Iterator[AddFrame]:
    """Yield `add_frame(pixels)`, which appends a uint8 RGB array to an H.264 video in MP4."""
    rate = Fraction(frame_rate).limit_denominator(100_000)  # FFmpeg's fractions have 32 bits
    frame_count = 0

    def add_frame(pixels: Array) -> None:
        nonlocal frame_count
        if not frame_count:
            encoder.height, encoder.width = height, width = pixels.shape[:2]
            # More players decode subsampled chroma, but it requires even sizes.
            encoder.pix_fmt = "yuv444p" if height % 2 or width % 2 else "yuv420p"
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24").reformat(
            format=encoder.pix_fmt, dst_colorspace="smpte170m", dst_color_range=_LIMITED_RANGE
        )
        frame.pts = frame_count
        container.mux(stream.encode(frame))
        frame_count += 1

    with replace_atomically(path) as temporary_path:
        try:
            with av.open(temporary_path, "w", format="mp4") as container:
                stream = container.add_stream("libx264", rate, {"crf": "18", "preset": "veryfast"})
                encoder = stream.codec_context
                encoder.colorspace, encoder.color_range = _SMPTE170M, _LIMITED_RANGE
                yield add_frame
                if not frame_count:
                    raise OSError(f"cannot write {path}: the video has no frames")
                container.mux(stream.encode(None))
            with av.open(temporary_path, format="mp4") as result:
                packet_count = sum(
                    packet.size > 0 and not packet.is_corrupt for packet in result.demux()
                )
        except av.FFmpegError as error:
            raise OSError(f"cannot write {path}: {error.strerror}") from error
        if packet_count != frame_count:
            raise OSError(f"cannot write {path}: the file does not hold all {frame_count} frames")


@contextmanager
def open_page_writer(path: FilePath) -> Iterator[AddFrame]:
    """Yield `add_page(labels)`, which appends an int32 page to a TIFF. No-data is -1."""
    page_count = 0

    def add_page(labels: Array) -> None:
        nonlocal page_count
        writer.write(
            np.ma.filled(labels.astype(np.int32, casting="same_value", copy=False), NODATA_LABEL),
            compression="zlib",
            compressionargs={"level": 1},
            metadata=None,
            extratags=[_NODATA_TAG],
        )
        page_count += 1

    with replace_atomically(path) as temporary_path:
        with tifffile.TiffWriter(temporary_path, bigtiff=True, ome=False) as writer:
            yield add_page
        if not page_count:
            raise OSError(f"cannot write {path}: the file has no pages")
        with tifffile.TiffFile(temporary_path) as result:
            page = result.pages[-1]
            data_end = page.dataoffsets[-1] + page.databytecounts[-1]
            if len(result.pages) != page_count or data_end > result.filehandle.size:
                raise OSError(f"cannot write {path}: the file does not hold all {page_count} pages")
