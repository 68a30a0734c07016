"""GeoTIFF, plain TIFF, JPEG 2000, VRT and photos with sidecar files, through GDAL."""

import os
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window as GdalWindow

from superpix._errors import InputError, catch_decoder_errors
from superpix._image.georeference import Georeference
from superpix._image.metadata import Metadata, Packing, parse_channel_names
from superpix._image.nodata import intersect, mask_invalid, parse_nodata
from superpix._io.gdal_support import call_without_georeference_warning, format_gdal_path
from superpix._io.read.image_file import ImageFile, detect_alpha
from superpix._io.tags import decode_tags
from superpix._typing import Array, Window


class GdalFile(ImageFile):
    def __init__(
        self,
        path: str,
        driver: str,
        level: int,
        resources: ExitStack,
        orientation: int | None = None,
        default_crs: str | None = None,
    ) -> None:
        self.paths, self._driver = [path], driver
        # GDAL prints errors outside an Env. These options make a truncated photo an error.
        resources.enter_context(
            rasterio.Env(GDAL_ERROR_ON_LIBJPEG_WARNING=True, GDAL_PNG_WHOLE_IMAGE_OPTIM=False)
        )
        name = format_gdal_path(Path(path), resources)

        def open_dataset(**options: int) -> rasterio.DatasetReader:
            with self._catch_errors():
                dataset = call_without_georeference_warning(
                    rasterio.open, name, driver=driver, **options
                )
            return resources.enter_context(dataset)

        self._dataset = dataset = open_dataset()
        self.paths = [path, *map(os.path.realpath, dataset.files)]
        if driver == "VRT":
            _validate_source_files(path, dataset.files)
        if not dataset.count:
            raise InputError(path, "the file holds several rasters; save one as a separate file")
        self.level_count = 1 + len(dataset.overviews(1))
        if 0 < level < self.level_count:
            self._dataset = dataset = open_dataset(overview_level=level - 1)
        for dtype in set(dataset.dtypes):
            self._validate_dtype(dtype)
        self._dtype = np.result_type(*dataset.dtypes)
        georeference = Georeference.from_dataset(dataset)
        if georeference and not georeference.crs and default_crs:
            georeference = Georeference(rasterio.CRS.from_wkt(default_crs), georeference.transform)
        # Map coordinates refer to the stored orientation.
        self.orientation = None if georeference else orientation
        self._alpha_band = self._find_alpha_band()
        self._bands = [band for band in dataset.indexes if band != self._alpha_band]
        flags = set(dataset.mask_flag_enums[self._bands[0] - 1])
        # GDAL would also derive a mask from a band that is only tagged as alpha.
        self._has_mask_band = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
        self.has_mask = self._has_mask_band or bool(self._alpha_band)
        self.is_tiled = dataset.block_shapes[0][1] < dataset.width or driver in ("VRT", "Zarr")
        structure = " ".join(dataset.tags(ns="IMAGE_STRUCTURE").values()).split()
        self.is_lossy = driver == "JPEG" or "JPEG" in structure or "LOSSY" in structure

        def select_bands[T](values: tuple[T, ...]) -> list[T]:
            return [values[band - 1] for band in self._bands]

        self._opaque_indices = self._read_palette(is_georeferenced=bool(georeference))
        metadata = Metadata(
            self._get_upright_shape(dataset.shape),
            len(self._bands),
            self._dtype,
            parse_channel_names(select_bands(dataset.descriptions), len(self._bands)),
            nodata=parse_nodata(zip(select_bands(dataset.nodatavals)), self._dtype),
            packing=Packing.from_declaration(
                select_bands(dataset.scales), select_bands(dataset.offsets)
            ),
        )
        if self.palette is not None:
            metadata = Metadata(metadata.shape, self.palette.shape[1], self.palette.dtype)
        if georeference:
            metadata = replace(
                metadata, pixel_size=georeference.pixel_size, georeference=georeference
            )
        self.metadata, self.classes = decode_tags(dataset.tags(), metadata)

    def _read_stored(self, window: Window) -> Array:
        values, valid = self._read_bands(window, self._bands), None
        if self._has_mask_band:
            with self._catch_errors():
                mask = self._dataset.read_masks(
                    self._bands[0], window=GdalWindow.from_slices(*window)
                )
            valid = mask > 0
        if self._alpha_band:
            valid = intersect(valid, self._read_bands(window, [self._alpha_band])[:, :, 0] > 0)
        if self._opaque_indices is not None:
            valid = intersect(valid, self._opaque_indices[values[:, :, 0]])
        return mask_invalid(values, valid)

    def _read_bands(self, window: Window, bands: list[int]) -> Array:
        span = GdalWindow.from_slices(*window)
        values = np.empty((span.height, span.width, len(bands)), self._dtype)
        with self._catch_errors():
            if len(set(self._dataset.dtypes)) == 1:
                self._dataset.read(bands, out=np.moveaxis(values, -1, 0), window=span)
            else:  # as in a VRT of several files
                for index, band in enumerate(bands):
                    values[:, :, index] = self._dataset.read(band, window=span)
        return values

    def _catch_errors(self) -> AbstractContextManager[None]:
        is_virtual = self._driver == "VRT" and len(self.paths) > 1
        return catch_decoder_errors(self.paths[0], "a source file" if is_virtual else "the file")

    def _find_alpha_band(self) -> int | None:
        dataset = self._dataset
        if dataset.count < 2 or ColorInterp.alpha not in dataset.colorinterp:
            return None
        index, bands = dataset.colorinterp.index(ColorInterp.alpha), list(dataset.indexes)
        bit_depth = int(dataset.tags(index + 1, "IMAGE_STRUCTURE").get("NBITS", 0))
        is_alpha = self._driver in ("PNG", "WEBP") or detect_alpha(
            lambda window: self._read_bands(window, bands), dataset.shape, index, bit_depth
        )
        return index + 1 if is_alpha else None

    def _read_palette(self, is_georeferenced: bool) -> Array | None:
        """Set `palette` if the values are indices, and return which indices have data."""
        dataset = self._dataset
        if (
            len(self._bands) > 1
            or dataset.colorinterp[0] != ColorInterp.palette
            or self._dtype.kind != "u"
        ):
            return None
        entries = dataset.colormap(1)
        colors = np.full((2 ** min(8 * self._dtype.itemsize, 16), 4), (0, 0, 0, 255), np.uint8)
        colors[list(entries)] = list(entries.values())
        # GDAL invents a gray palette for a band of one bit, and for one in which 0 is white.
        is_inverted = dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES"
        is_bilevel = len(entries) == 2 and (
            is_inverted or colors[:2, :3].tolist() == [[0] * 3, [255] * 3]
        )
        if is_georeferenced if is_bilevel else is_inverted:
            return None
        self.palette, self.has_mask = colors[:, : 1 if is_bilevel else 3].copy(), True
        return (colors[:, 3] > 0) & (np.arange(len(colors)) != dataset.nodata)


def _validate_source_files(path: str, source_paths: list[str]) -> None:
    """Raise if a local source of the VRT at `path` is missing."""
    for source in source_paths:
        is_local = Path(source).is_absolute() and not source.startswith("/vsi")
        if is_local and not os.path.exists(source):
            raise InputError(path, f"the source file {source} does not exist")
