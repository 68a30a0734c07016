"""Common image files: orientation, color modes, transparency and damage."""

import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from superpix import SuperpixelClassifier, read_image, read_mask
from superpix._io.read.formats import open_file


def read_and_check_metadata(path):
    """Return the image, after asserting that its shape and dtype equal those in the header."""
    image = read_image(path)
    with open_file(path) as file:
        metadata = file.metadata
    assert (*metadata.shape, metadata.channel_count) == np.atleast_3d(image).shape
    assert metadata.dtype == image.dtype
    return image


def create_exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(photo, tmp_path, suffix, orientation):
    path, image = tmp_path / f"Größe 写真.{suffix}", Image.fromarray(photo)
    image.save(path, exif=create_exif(orientation), **({} if suffix == "tif" else {"quality": 100}))
    image.info["exif"] = create_exif(orientation).tobytes()
    assert (
        abs(
            read_and_check_metadata(path).astype(int) - np.array(ImageOps.exif_transpose(image))
        ).mean()
        < 4
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_tiff_window_equals_the_slice_in_every_orientation(photo, tmp_path, orientation):
    path, window = tmp_path / "a.tif", (slice(5, 70), slice(33, 99))
    tifffile.imwrite(
        path,
        photo.transpose(2, 0, 1),
        photometric="rgb",
        planarconfig="separate",
        tile=(32, 32),
        extratags=[(274, "H", 1, orientation)],
    )
    with open_file(path) as file:
        assert np.array_equal(file.read(window), read_and_check_metadata(path)[window])


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
def test_pillow_modes_are_read_as_gray_or_rgb(photo, tmp_path, suffix, mode):
    image = Image.fromarray(photo).convert(mode)
    image.save(tmp_path / f"a.{suffix}")
    assert np.array_equal(
        read_and_check_metadata(tmp_path / f"a.{suffix}"),
        image.convert("L" if mode in "1L" else "RGB"),
    )


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_is_converted_to_rgb(photo, tmp_path, suffix):
    Image.fromarray(photo).convert("CMYK").save(
        tmp_path / f"a.{suffix}", **{"jpg": {"quality": 99}}.get(suffix, {})
    )
    assert abs(read_and_check_metadata(tmp_path / f"a.{suffix}").astype(int) - photo).mean() < 2


@pytest.mark.parametrize("channels", [slice(None), 0])
def test_16_bit_png_keeps_its_values(photo, tmp_path, channels):
    expected = photo[:, :, channels].astype(np.uint16) * 255
    cv2.imwrite(tmp_path / "a.png", expected[:, :, ::-1] if expected.ndim == 3 else expected)
    assert np.array_equal(read_and_check_metadata(tmp_path / "a.png"), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"planarconfig": "separate", "photometric": "minisblack"},
        {"imagej": True, "metadata": {"axes": "CYX"}},
    ],
)
def test_every_tiff_channel_is_read(rng, tmp_path, options):
    channels = rng.integers(0, 2**16, (7, 20, 30), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", channels, **options)
    assert np.array_equal(read_and_check_metadata(tmp_path / "a.tif"), channels.transpose(1, 2, 0))


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channel_count", [1, 3])
def test_only_full_transparency_is_masked(photo, tmp_path, suffix, channel_count):
    alpha = np.full(photo.shape[:2], 255, np.uint8)
    alpha[0], alpha[1] = 0, 1
    Image.fromarray(np.dstack([photo[:, :, :channel_count], alpha])).save(tmp_path / f"a.{suffix}")
    image = np.ma.atleast_3d(read_and_check_metadata(tmp_path / f"a.{suffix}"))
    assert np.array_equal(image.mask, np.dstack([alpha == 0] * channel_count))
    assert np.array_equal(image.data, photo[:, :, :channel_count])


@pytest.mark.parametrize(
    ("dtype", "value", "text"),
    [
        ("u1", 0, "0"),
        ("f4", -3.4028235e38, "-3.40282e+38"),
        ("f4", np.nan, "nan"),
        ("i2", -9999, "-9999"),
    ],
)
def test_nodata_in_one_channel_masks_the_pixel_unless_black_or_white(tmp_path, dtype, value, text):
    pixels = np.ones((2, 2, 3), dtype)
    pixels[0, 0], pixels[1, 1, 2] = value, value
    tifffile.imwrite(
        tmp_path / "a.tif", pixels, photometric="rgb", extratags=[(42113, "s", 0, text)]
    )
    is_masked = read_and_check_metadata(tmp_path / "a.tif").mask.all(axis=2)
    assert is_masked.tolist() == [[True, False], [False, dtype != "u1"]]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "bmp"])
@pytest.mark.parametrize("fraction", [0, 0.001, 0.6])
def test_truncated_files_are_rejected(photo, tmp_path, suffix, fraction):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(photo).save(path)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(ValueError, match=rf"cut\.{suffix}: .*(empty|truncated|not an image)"):
        read_image(path)


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "volume.tif"])
def test_read_image_rejects_stacks_and_animations(photo, tmp_path, name):
    if name == "volume.tif":
        tifffile.imwrite(
            tmp_path / name, np.zeros((5, 8, 8), np.uint8), imagej=True, metadata={"axes": "ZYX"}
        )
    else:
        Image.fromarray(photo).save(
            tmp_path / name, save_all=True, append_images=[Image.fromarray(~photo)]
        )
    with pytest.raises(ValueError, match=rf"{name}: .*(call read_volume|animation)"):
        read_image(tmp_path / name)


def test_oversized_image_is_rejected_from_its_header(tmp_path):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(ValueError, match=r"a\.png: .*limit.*chunks"):
        read_image(tmp_path / "a.png")


def test_mask_must_have_the_exif_orientation_of_its_photo(photo, tmp_path):
    mask = Image.fromarray((photo[:, :, 0] > 128).astype(np.uint8))
    Image.fromarray(photo).save(tmp_path / "photo.jpg", exif=create_exif(6))
    mask.save(tmp_path / "tagged.png", exif=create_exif(6))
    mask.save(tmp_path / "plain.png")
    assert np.array_equal(read_mask(tmp_path / "tagged.png"), np.rot90(mask, -1))
    with pytest.raises(ValueError, match=r"plain\.png.*EXIF"):
        SuperpixelClassifier().fit([tmp_path / "photo.jpg"], [tmp_path / "plain.png"])
    with pytest.raises(ValueError, match="lossy"):
        read_mask(tmp_path / "photo.jpg")
