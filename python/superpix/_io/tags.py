"""The text tags with which a TIFF holds what its standard tags cannot.

A 2-D TIFF has them as GDAL metadata, and an OME-TIFF as a JSON object in its description.
docs/files.md lists them.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from itertools import count, takewhile

import numpy as np
lazy import rasterio

from superpix._image.georeference import Georeference
from superpix._image.metadata import Metadata
from superpix._image.pixel_size import PixelSize
from superpix._typing import Array

GDAL_METADATA_TAG, GDAL_NODATA_TAG = 42112, 42113


def encode_tags(metadata: Metadata, classes: Array | None) -> dict[str, str]:
    tags = {}
    if classes is not None:
        tags = {f"CLASS_{index}": str(name) for index, name in enumerate(classes.tolist())}
        tags["CLASSES"] = json.dumps(classes.tolist())  # GDAL strips blanks from the tags above
    georeference, pixel_size = metadata.georeference, metadata.pixel_size
    if metadata.is_volume and georeference and georeference.transform:
        wkt = georeference.crs and georeference.crs.to_wkt()
        tags["GEOREFERENCE"] = json.dumps([wkt or None, georeference.transform[:6]])
    if pixel_size and not (metadata.is_volume or georeference):
        tags["PIXEL_SIZE"] = json.dumps([pixel_size.lengths, pixel_size.unit])
    return tags


def decode_tags(tags: Mapping[str, str], metadata: Metadata) -> tuple[Metadata, Array | None]:
    """Return `metadata` with what `tags` add to it, and the classes that they list."""
    match parse_json(tags.get("GEOREFERENCE")):
        case [str() | None as wkt, [*coefficients]] if len(coefficients) == 6:
            crs = wkt and rasterio.CRS.from_wkt(wkt)
            georeference = Georeference(crs, rasterio.Affine(*coefficients))
            metadata = replace(metadata, georeference=georeference)
    match parse_json(tags.get("PIXEL_SIZE")):
        case [[float(height), float(width)], str() | None as unit] if not metadata.pixel_size:
            metadata = replace(metadata, pixel_size=PixelSize((height, width), unit))
    if metadata.stored_dtype != np.int32 or metadata.channel_count != 1:
        return metadata, None
    classes = parse_json(tags.get("CLASSES"))
    if not isinstance(classes, list):
        classes = list(takewhile(bool, (tags.get(f"CLASS_{index}") for index in count())))
    return metadata, np.array(classes) if classes else None


def parse_json(text: object) -> object:
    """Return None unless `text` is JSON. Other programs use the same tags for free text."""
    try:
        return json.loads(text) if isinstance(text, str) else None
    except ValueError:
        return None
