"""Video files, decoded by FFmpeg through PyAV."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
lazy import av

from superpix._errors import InputError, catch_decoder_errors
from superpix._image.metadata import Metadata
from superpix._typing import Array, FilePath

_SUFFIXES = (
    *(".3gp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg"),
    *(".mts", ".mxf", ".ogv", ".webm", ".wmv", ".y4m"),
)
_DEFAULT_FRAME_RATE, _MAX_FRAME_RATE = Fraction(25), 1000  # a higher rate is a clock's resolution
_DURATION_TOLERANCE = 2.5  # in frames


def is_video(path: FilePath) -> bool:
    return Path(path).suffix.lower() in _SUFFIXES


class VideoReader:
    """Decodes the frames of `path` once. `is_truncated` is final after the last frame."""

    def __init__(self, path: FilePath) -> None:
        if not Path(path).is_file():
            raise InputError(path, "the path does not exist, or is not a file")
        self._path, self.read_frame_count, self.is_truncated = path, 0, False
        with ExitStack() as exit_stack:
            file = exit_stack.enter_context(Path(path).open("rb"))
            with _catch_ffmpeg_errors(path):
                # FFmpeg sees only the descriptor, so a playlist cannot open other files or URLs.
                options: dict[str, Any] = {"fd": str(file.fileno()), "protocol_whitelist": "fd"}
                container = av.open("fd:", "r", container_options=options)
            self._container = container
            exit_stack.enter_context(container)
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or (
                stream.disposition & av.stream.Disposition.attached_pic
            ):
                raise InputError(path, "the file has no video stream")
            if stream.codec_context is None:
                raise InputError(path, "FFmpeg has no decoder for the codec of the video")
            self._stream = stream
            rate = stream.average_rate or stream.guessed_rate
            is_plausible = rate and 0 < rate <= _MAX_FRAME_RATE
            self.frame_rate = Fraction(rate.num, rate.den) if is_plausible else _DEFAULT_FRAME_RATE
            self._is_mp4 = "mp4" in container.format.name
            self.declared_frame_count = stream.frames or None
            if self._is_mp4 and stream.frames:  # an edit list hides some of the stored frames
                self.declared_frame_count = sum(
                    not entry.is_discard for entry in stream.index_entries
                )

            frames = self._decode_frames()
            first_frame = next(frames, None)
            if first_frame is None:
                raise InputError(path, "the file has no video frame that FFmpeg can decode")
            self._frames = chain([first_frame], frames)
            self._size = first_frame.width, first_frame.height
            self._pixel_format = _select_pixel_format(first_frame.format)
            matrix = first_frame.side_data.get("DISPLAYMATRIX")
            self._matrix = np.frombuffer(bytes(matrix), np.int32) if matrix else np.eye(3).ravel()
            pixels = self._convert_frame(first_frame)
            self.metadata = Metadata(pixels.shape[:2], pixels.shape[2], pixels.dtype)
            self._exit_stack = exit_stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._frames = chain()  # the demuxer must not run after its container has closed
        self._exit_stack.close()

    def read_frames(self) -> Iterator[Array]:
        """Yield each frame as displayed: (height, width, channels), in RGB order."""
        while frame := next(self._frames, None):
            self.read_frame_count += 1
            yield self._convert_frame(frame)

    def _decode_frames(self) -> Iterator[av.VideoFrame]:
        end_seconds, has_keyframe = 0.0, False
        try:
            # The declared duration is that of the longest stream, which may be audio.
            for packet in self._container.demux():
                timestamp = packet.dts if packet.pts is None else packet.pts
                if timestamp is not None:
                    packet_end = (timestamp + (packet.duration or 0)) * float(packet.time_base)
                    end_seconds = max(end_seconds, packet_end)
                if packet.stream is not self._stream or not packet.size:
                    continue
                has_keyframe |= packet.is_keyframe
                self.is_truncated |= packet.is_corrupt
                try:
                    yield from () if packet.is_corrupt else self._decode_packet(packet)
                except av.FFmpegError:
                    self.is_truncated |= has_keyframe  # a recording may start between keyframes
        except av.FFmpegError:
            self.is_truncated = True
        with _catch_ffmpeg_errors(self._path):
            delayed_frames = self._decode_packet(None)
        yield from delayed_frames
        self.is_truncated |= self._is_shorter_than_declared(end_seconds)

    def _decode_packet(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        frames = self._stream.decode(packet)
        self.is_truncated |= any(frame.is_corrupt for frame in frames)
        return [frame for frame in frames if not frame.is_corrupt]

    def _is_shorter_than_declared(self, end_seconds: float) -> bool:
        container, stream = self._container, self._stream
        if self._is_mp4:  # its index locates every frame, whatever the edit list and the rate
            file_size = Path(self._path).stat().st_size
            return any(entry.pos + entry.size > file_size for entry in stream.index_entries)
        if container.format.name == "avi":  # FFmpeg scales its duration by the file's size
            return end_seconds < (stream.frames - 1.5) * float(stream.time_base)
        if container.duration_estimation_method != "stream" or not container.duration:
            return False
        missing_seconds = container.duration / av.time_base - end_seconds
        return missing_seconds > max(_DURATION_TOLERANCE / self.frame_rate, 0.1)

    def _convert_frame(self, frame: av.VideoFrame) -> Array:
        with _catch_ffmpeg_errors(self._path):
            # The resolution may change within a stream, so every frame gets that of the first.
            converted = frame.reformat(*self._size, self._pixel_format, interpolation="BICUBIC")
        pixels = np.atleast_3d(converted.to_ndarray())
        # The display matrix maps (x, y) to (a x + c y, b x + d y).
        a, b, _, c, d = self._matrix[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        # Without a copy, `pixels` could be the decoder's reference frame.
        return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1].copy()


@contextmanager
def _catch_ffmpeg_errors(path: FilePath) -> Iterator[None]:
    with catch_decoder_errors(path):
        try:
            yield
        except av.FFmpegError as error:  # FFmpeg also reports corrupt data as EPERM, EIO or ENOMEM
            raise ValueError(error.strerror) from None


def _select_pixel_format(stored_format: av.VideoFormat) -> str:
    bit_depths = [part.bits for part in stored_format.components if not part.is_alpha]
    if max(bit_depths) <= 8:
        return "rgb24"
    return f"gray{min(bit_depths[0], 16)}le" if len(bit_depths) == 1 else "rgb48le"
