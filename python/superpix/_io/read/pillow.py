"""JPEG, PNG, WebP and the other photo formats, and Pillow images."""

import os
import re
import struct
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import numpy as np
from PIL import Image
lazy import cv2
lazy import imagecodecs
lazy from PIL.AvifImagePlugin import AvifImageFile
lazy from PIL.BmpImagePlugin import BmpImageFile
lazy from PIL.GifImagePlugin import GifImageFile
lazy from PIL.JpegImagePlugin import JpegImageFile
lazy from PIL.PngImagePlugin import PngImageFile
lazy from PIL.PpmImagePlugin import PpmImageFile
lazy from PIL.TiffImagePlugin import TiffImageFile
lazy from PIL.WebPImagePlugin import WebPImageFile

from superpix._errors import InputError, catch_decoder_errors
from superpix._image.metadata import Metadata
from superpix._image.nodata import mask_invalid
from superpix._image.source import ImageSource
from superpix._io.read.image_file import ORIENTATION_TAG, ImageFile
from superpix._typing import Array, Window

# `Image.open` would apply Pillow's size limit, which is below that of current phone cameras.
_PLUGINS = (
    (rb"\xff\xd8\xff", lambda: JpegImageFile),
    (rb"\x89PNG", lambda: PngImageFile),
    (rb"RIFF....WEBP", lambda: WebPImageFile),
    (rb"BM", lambda: BmpImageFile),
    (rb"GIF8", lambda: GifImageFile),
    (rb"P[1-6f]\s", lambda: PpmImageFile),
    (rb"....ftyp.{0,64}avi[fs]", lambda: AvifImageFile),
    (rb"II[*+]\0|MM\0[*+]", lambda: TiffImageFile),
)
_DECODERS = frozendict(JPEG="jpeg8_decode", PNG="png_decode", AVIF="avif_decode")
_PNM_MAXIMUM = re.compile(rb"P[2356](?:(?:\s|#[^\r\n]*+)++(\d+)){3}")
_DECODER_BLOCK_BYTES = 2**20
_SEARCH_BYTES = 2**16  # at each end of a file, which hold its metadata


class PillowImage(ImageSource):
    """A Pillow image in any mode, as gray, RGB or palette indices."""

    has_mask = True

    def __init__(self, image: Image.Image) -> None:
        self._image = image
        dtype = {"F": "float32", "I": "int32"}.get(
            image.mode, "uint16" if image.mode[0] == "I" else "uint8"
        )
        is_gray = dtype != "uint8" or image.mode in ("1", "L", "LA", "La")
        self.metadata = Metadata((image.height, image.width), 1 if is_gray else 3, np.dtype(dtype))
        self.is_lossy = image.format in ("JPEG", "MPO", "AVIF") or "jpeg" in str(
            image.info.get("compression")
        )
        if image.mode == "1":
            self.palette = np.array([[0], [255]], np.uint8)
        elif image.mode in ("P", "PA"):
            swatch = Image.new("P", (1, 1))  # `image.getpalette` would decode the pixels
            swatch.putpalette(image.palette or [])
            colors = swatch.getpalette() or []
            self.palette = np.array(colors + [0] * (768 - len(colors)), np.uint8).reshape(256, 3)

    def read_raw(self, window: Window | None = None) -> Array:
        image, valid = self._image, None
        if self.metadata.stored_dtype != np.uint8:
            pixels = np.array(image, self.metadata.stored_dtype)[:, :, None]
            return mask_invalid(pixels, pixels[:, :, 0] != image.info.get("transparency", np.nan))
        mode = "L" if self.metadata.channel_count == 1 else "RGB"
        if image.has_transparency_data:
            with_alpha = image if image.mode == f"{mode}A" else image.convert(f"{mode}A")
            valid = np.asarray(with_alpha.getchannel("A")) > 0
            image = with_alpha if self.palette is None else image
        if self.palette is not None:
            pixels = np.array(image.getchannel(0) if image.mode == "PA" else image, np.uint8)
        else:
            pixels = np.array(image if image.mode == mode else image.convert(mode))
        return mask_invalid(np.atleast_3d(pixels), valid)


class PhotoFile(ImageFile):
    has_mask, supports_windows = True, False

    def __init__(self, path: str, file: BinaryIO) -> None:
        self.paths, self._file = [path], file
        file.seek(0)
        header = file.read(_SEARCH_BYTES)
        get_plugin = next(
            (get for pattern, get in _PLUGINS if re.match(pattern, header, re.S)), None
        )
        if get_plugin is None:
            raise InputError(path, "the file is not an image in a supported format")
        file.seek(0)
        with catch_decoder_errors(path):
            self._image = image = get_plugin()(file)
            is_animated = image.format != "TIFF" and getattr(image, "is_animated", False)
        if is_animated:
            raise InputError(path, "the file is an animation; save one frame as a separate file")
        self.format, image.decodermaxblock = image.format, _DECODER_BLOCK_BYTES
        self.orientation = self._read_orientation()
        self._decoded = PillowImage(image)
        self.palette, metadata = self._decoded.palette, self._decoded.metadata
        self.is_lossy = self._decoded.is_lossy or (self.format == "WEBP" and b"VP8L" not in header)
        self._maximum = _read_maximum(header, image)
        if self._maximum > 255:
            is_gray = metadata.channel_count == 1 or (self.format == "PNG" and header[25] == 4)
            metadata = Metadata(metadata.shape, 1 if is_gray else 3, np.dtype(np.uint16))
        self.metadata = replace(metadata, shape=self._get_upright_shape(metadata.shape))

    def _read_stored(self, window: Window) -> Array:
        if self._maximum > 255 or (self._maximum == 255 and self._has_plain_pixels()):
            return self._decode_directly()[window]
        self._load_pixels()
        if self._maximum == 255:
            return self._decoded.read_raw()[window]
        # Pillow scales a lower bit depth to 0..255, but not the value that marks transparency.
        scaled = np.atleast_3d(np.array(self._image))[window]
        return self._mask_transparent(
            np.rint(scaled * np.float32(self._maximum / 255)).astype(np.uint8)
        )

    def _has_plain_pixels(self) -> bool:
        """Return whether the file is a PNG or a complete JPEG that needs no color conversion."""
        if self._image.mode not in ("L", "RGB", "RGBA") or self.format not in ("JPEG", "PNG"):
            return False
        self._file.seek(-2, os.SEEK_END)  # libjpeg would pad a truncated file with gray
        if self.format == "JPEG":
            return self._file.read() == b"\xff\xd9"
        return "icc_profile" not in self._image.info  # libpng logs warnings about common profiles

    def _load_pixels(self) -> None:
        Metadata(self._image.size[::-1], 1, np.dtype(np.uint8)).reject_oversized()
        with catch_decoder_errors(self.paths[0]):
            self._image.load()

    def _decode_directly(self) -> Array:
        """Decode without Pillow, which is slower and reduces color and alpha to 8 bits."""
        self._file.seek(0)
        data = self._file.read()
        with catch_decoder_errors(self.paths[0]):
            if self.format == "PPM":
                decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
                pixels = np.atleast_3d(np.asarray(decoded, np.uint16))[:, :, ::-1]
            else:
                pixels = np.atleast_3d(getattr(imagecodecs, _DECODERS[self.format])(data))
        has_alpha = pixels.shape[2] in (2, 4)
        shape = (*pixels.shape[:2], self.metadata.channel_count)
        colors = pixels[:, :, :-1] if has_alpha else pixels
        colors = colors if colors.shape == shape else np.broadcast_to(colors, shape).copy()
        return (
            mask_invalid(colors, pixels[:, :, -1] > 0)
            if has_alpha
            else self._mask_transparent(colors)
        )

    def _mask_transparent(self, pixels: Array) -> Array:
        color = self._image.info.get("transparency")
        return pixels if color is None else mask_invalid(pixels, (pixels != color).any(axis=2))

    def _read_orientation(self) -> int | None:
        image = self._image
        if image.format == "TIFF":  # Pillow turns a TIFF upright itself
            return None
        if image.format == "PNG":  # an EXIF chunk may follow the pixels
            self._file.seek(max(self._file.seek(0, os.SEEK_END) - _SEARCH_BYTES, 0))
            if re.search(rb"eXIf|Raw profile type exif", self._file.read()):
                self._load_pixels()
        with suppress(SyntaxError, struct.error):  # viewers ignore invalid EXIF data too
            # The base class reads what is parsed so far. The PNG plugin would decode the pixels.
            return Image.Image.getexif(image).get(ORIENTATION_TAG)
        return None


def _read_maximum(header: bytes, image: Image.Image) -> int:
    """Return the largest value that the file can store, or 255 where Pillow changes no value."""
    if image.format == "PNG" and image.mode not in ("1", "P"):
        return 2 ** header[24] - 1  # the bit depth in the IHDR chunk
    if image.format == "PPM" and (match := _PNM_MAXIMUM.match(header)):
        return int(match[1])
    if image.format == "AVIF" and (match := re.search(rb"av1C..(.)", header, re.S)):
        return 4095 if match[1][0] & 0x40 else 255  # the high_bitdepth flag
    return 255
