"""Constants and checks for both the reader and the writer of vector files."""

import struct
from pathlib import Path

from superpix._typing import FilePath

VECTOR_SUFFIXES = (".gpkg", ".geojson", ".json", ".shp", ".fgb")
OUTPUT_LAYER = "superpixels"  # the layer that superpix writes


def is_vector_file(path: FilePath) -> bool:
    return Path(path).suffix.lower() in VECTOR_SUFFIXES


def is_truncated_shapefile(path: FilePath) -> bool:
    """Compare the parts' sizes with their headers. GDAL returns nulls for the missing records."""
    suffixes = (".shp", ".shx", ".dbf") if Path(path).suffix.lower() == ".shp" else ()
    for part in filter(Path.exists, map(Path(path).with_suffix, suffixes)):
        with part.open("rb") as file:
            header = file.read(28).ljust(28, b"\xff")
        if part.suffix == ".dbf":
            record_count, header_size, record_size = struct.unpack_from("<IHH", header, 4)
            declared_size = header_size + record_count * record_size
        else:
            declared_size = 2 * int.from_bytes(header[24:], "big")
        if part.stat().st_size < declared_size:
            return True
    return False
