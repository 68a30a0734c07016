"""The video reader and writers."""

from contextlib import suppress
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import tifffile

from superpix._errors import InputError
from superpix._io.read.video import VideoReader
from superpix._io.write.video import open_page_writer, open_video_writer
from write_limits import limit_file_size, read_directory


@pytest.fixture
def frames(photo):
    return np.stack([photo[:48, 2 * index : 2 * index + 64] for index in range(30)])


def encode_video(path, frames, codec="libx264", formats=("rgb24", "yuv420p"), **options):
    muxer_options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(path, "w", container_options=muxer_options) as container:
        stream = container.add_stream(codec, 25)
        encoder = stream.codec_context
        first_frame = av.VideoFrame.from_ndarray(frames[0], formats[0])
        encoder.height, encoder.width = first_frame.height, first_frame.width
        encoder.pix_fmt = formats[1]
        if "display" in options:
            stream.set_display_rotation(*options["display"])
        encoder.colorspace, encoder.color_range = options.get("color", (2, 0))
        if "audio_seconds" in options:
            audio = container.add_stream("mp2", 32_000, layout="mono")
            samples = np.zeros((1, 32_000 * options["audio_seconds"]), np.int16)
            audio_frame = av.AudioFrame.from_ndarray(samples, layout="mono")
            audio_frame.sample_rate, audio_frame.pts = 32_000, 0
            container.mux(audio.encode(audio_frame) + audio.encode(None))
        for timestamp, pixels in zip(options.get("timestamps", range(99)), frames, strict=False):
            frame = av.VideoFrame.from_ndarray(pixels, formats[0])
            frame.pts = timestamp
            frame.colorspace, frame.color_range = options.get("color", (2, 0))
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def read_video(path):
    with VideoReader(path) as reader:
        frames = np.stack(list(reader.read_frames()))
    metadata = reader.metadata
    assert frames.shape == (reader.read_frame_count, *metadata.shape, metadata.channel_count)
    assert frames.dtype == metadata.dtype
    return reader, frames


CONTAINERS = [("mp4", "libx264"), ("mkv", "libx264"), ("avi", "mpeg4"), ("flv", "flv")]
STREAMS = [("mts", "libx264"), ("mpg", "mpeg2video"), ("wmv", "wmv2"), ("avi", "libx264")]


@pytest.mark.parametrize(("suffix", "codec"), CONTAINERS + STREAMS)
def test_frames_equal_those_of_opencv(tmp_path, frames, suffix, codec):
    path = encode_video(tmp_path / f"a.{suffix}", frames, codec)
    capture = cv2.VideoCapture(path)
    expected = np.stack([capture.read()[1][:, :, ::-1] for _ in frames])
    reader, actual = read_video(path)
    assert np.array_equal(actual, expected)
    assert (reader.frame_rate, reader.is_truncated) == (25, False)


@pytest.mark.parametrize(("suffix", "codec"), CONTAINERS[:3])
@pytest.mark.parametrize(
    "options", [{"audio_seconds": 4}, {"timestamps": np.cumsum([1, 1, 9] * 10).tolist()}]
)
def test_long_audio_and_variable_rate_are_not_truncation(tmp_path, frames, suffix, codec, options):
    reader, actual = read_video(encode_video(tmp_path / f"a.{suffix}", frames, codec, **options))
    assert (len(actual), reader.is_truncated) == (30, False)


def test_partial_last_frame_of_a_transport_stream_is_dropped(tmp_path, rng):
    path = encode_video(tmp_path / "a.mts", rng.integers(0, 255, (9, 64, 96, 3), np.uint8))
    path.write_bytes(path.read_bytes()[:-2000])
    reader, actual = read_video(path)
    assert (len(actual), reader.is_truncated) == (8, True)


@pytest.mark.parametrize(("suffix", "codec"), [("mkv", "libx264"), ("wmv", "wmv2")])
def test_corrupt_header_raises_only_input_errors(tmp_path, rng, frames, suffix, codec):
    path = encode_video(tmp_path / f"a.{suffix}", frames[:3], codec)
    original = np.fromfile(path, np.uint8)
    for _ in range(60):
        data = original.copy()
        data[rng.integers(0, 900, 12)] = rng.integers(0, 255, 12)
        data.tofile(path)
        with suppress(InputError):
            read_video(path)


def test_edit_list_is_not_truncation(tmp_path, frames):
    reader, actual = read_video(encode_video(tmp_path / "a.mp4", frames, timestamps=range(-10, 20)))
    assert (len(actual), reader.declared_frame_count, reader.is_truncated) == (20, 20, False)


@pytest.mark.parametrize(("suffix", "codec"), CONTAINERS)
def test_truncated_file_yields_its_intact_frames(tmp_path, rng, suffix, codec):
    noise = rng.integers(0, 255, (30, 48, 64, 3), np.uint8)
    path = encode_video(tmp_path / f"a.{suffix}", noise, codec)
    expected, data = read_video(path)[1], path.read_bytes()
    with av.open(path) as container:
        packet_start = list(container.demux())[15].pos
    for size in (len(data) * 2 // 3, packet_start):
        path.write_bytes(data[:size])
        reader, actual = read_video(path)
        assert reader.is_truncated
        assert 10 < len(actual) < 30
        assert all((frame == expected).all(axis=(1, 2, 3)).any() for frame in actual)


@pytest.mark.parametrize("bit_depth", [10, 12, 16])
def test_high_bit_depth_gray_keeps_its_values(tmp_path, rng, bit_depth):
    expected = rng.integers(0, 2**bit_depth, (3, 21, 33), np.uint16)
    path = encode_video(tmp_path / "a.mkv", expected, "ffv1", [f"gray{bit_depth}le"] * 2)
    assert np.array_equal(read_video(path)[1], expected[..., None])


def test_high_bit_depth_color_is_scaled_to_uint16(tmp_path, frames):
    path = encode_video(tmp_path / "a.mkv", frames[:2], "ffv1", ("rgb24", "yuv444p10le"))
    np.testing.assert_allclose(read_video(path)[1] / 257, frames[:2], atol=3)


@pytest.mark.parametrize(("colorspace", "kr", "kb"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114)])
@pytest.mark.parametrize("is_full_range", [False, True])
def test_color_matrix_and_range_are_applied(tmp_path, colorspace, kr, kb, is_full_range):
    planes = np.broadcast_to(np.uint8([150, 100, 170])[:, None, None], (3, 16, 16)).copy()
    y, u, v = np.divide((150, -28, 42), 255) if is_full_range else (134 / 219, -28 / 224, 42 / 224)
    red, blue = y + 2 * (1 - kr) * v, y + 2 * (1 - kb) * u
    expected = 255 * np.array([red, (y - kr * red - kb * blue) / (1 - kr - kb), blue])
    color = colorspace, 1 + is_full_range
    path = encode_video(tmp_path / "a.mkv", [planes], "ffv1", ["yuv444p"] * 2, color=color)
    np.testing.assert_allclose(read_video(path)[1][0, 1, 1], expected, atol=1.5)


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_display_matrix_is_applied(tmp_path, frames, quarter_turns, is_mirrored):
    stored = read_video(encode_video(tmp_path / "a.mp4", frames[:2]))[1]
    path = encode_video(tmp_path / "b.mp4", frames[:2], display=(90 * quarter_turns, is_mirrored))
    expected = np.rot90(stored, quarter_turns, (1, 2))[:, :, :: -1 if is_mirrored else 1]
    assert np.array_equal(read_video(path)[1], expected)


@pytest.mark.parametrize("name", ["concat:a.mp4", "a%03d.mp4", "caf\udce9?.mp4"])
def test_path_is_taken_literally(working_directory, tmp_path, frames, name):
    with open_video_writer(name, 10) as add_frame:
        add_frame(frames[0])
    assert list(read_directory(tmp_path)) == [name]
    assert len(read_video(name)[1]) == 1


@pytest.mark.parametrize("text", ["", "text", "ffconcat version 1.0\nfile a.mp4\n"])
def test_text_and_playlists_are_rejected(tmp_path, frames, text):
    encode_video(tmp_path / "a.mp4", frames[:2])
    (tmp_path / "b.mp4").write_text(text)
    with pytest.raises(InputError, match="damaged"):
        VideoReader(tmp_path / "b.mp4")


@pytest.mark.parametrize("rate", [Fraction(30_000, 1001), 66.667, Fraction(1, 600), 1000, 5000])
@pytest.mark.parametrize("shape", [(48, 64), (47, 63), (1, 1)])
def test_written_video_keeps_its_rate_size_and_colors(tmp_path, rate, shape):
    expected = np.broadcast_to(np.uint8([200, 40, 90]), (7, *shape, 3))
    with open_video_writer(tmp_path / "a.mp4", rate) as add_frame:
        for frame in expected:
            add_frame(frame)
    reader, actual = read_video(tmp_path / "a.mp4")
    np.testing.assert_allclose(actual, expected.astype(int), atol=4)
    assert rate > 1000 or float(reader.frame_rate) == pytest.approx(float(rate))


def test_pages_declare_nodata(tmp_path, rng):
    expected = rng.integers(-1, 2**31 - 1, (3, 5, 3))
    with open_page_writer(tmp_path / "a.tif") as add_page:
        for page in expected:
            add_page(page)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert np.array_equal(file.asarray(), expected)
        assert [(page.dtype, page.nodata) for page in file.pages] == [(np.int32, -1)] * 3


@pytest.mark.parametrize("is_video", [False, True])
def test_full_disk_keeps_the_earlier_file(tmp_path, frames, is_video):
    def write_frames():
        with open_video_writer(path, 10) if is_video else open_page_writer(path) as add:
            for frame in frames:
                add(frame if is_video else frame[:, :, 0])

    path = tmp_path / "output"
    write_frames()
    expected = read_directory(tmp_path)
    for size in (10, path.stat().st_size // 2, path.stat().st_size - 3):
        with pytest.raises(OSError), limit_file_size(size):
            write_frames()
        assert read_directory(tmp_path) == expected
