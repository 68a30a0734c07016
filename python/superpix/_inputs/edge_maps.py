"""Conversion of the `edges` argument to a map of boundary probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from superpix._image.array_types import NumpyOrDaskArray
from superpix._image.image import Image, validate_dtype
from superpix._image.metadata import Metadata
from superpix._image.nodata import intersect
from superpix._image.source import decode_masked
from superpix._inputs.arrays import load_array
from superpix._inputs.object_types import is_source
from superpix._inputs.pixel_maps import open_map, to_pixel_map
from superpix._typing import Array, Edges


@dataclass(frozen=True, slots=True)
class TileEdges:
    """The `edges` of one tile, with the `maximum` of the whole raster's, so that tiles agree."""

    edges: Edges
    maximum: float


@dataclass(frozen=True, slots=True)
class EdgeMap:
    probabilities: NDArray[np.float32]
    scale: float  # the caller's value that became 1


def to_edge_map(edges: Edges, image: Image) -> EdgeMap:
    """`edges` is an array, a file, a function of the image, or `TileEdges`."""
    values = load_edge_values(edges.edges if isinstance(edges, TileEdges) else edges, image)
    maximum = float(values.max())
    if isinstance(edges, TileEdges):
        if maximum > edges.maximum:
            values = values.clip(max=max(edges.maximum, 1))
        maximum = edges.maximum
    if maximum <= 1:
        return EdgeMap(np.require(values, np.float32, ["C", "A"]), 1)
    scale = 255 if values.dtype == np.uint8 else maximum
    return EdgeMap(np.divide(values, scale, out=np.empty(values.shape, np.float32)), scale)


def load_edge_values(edges: Edges, image: Image) -> Array:
    """Return the caller's values, with 0 where they or the image have no data."""
    values = edges(image.to_array()) if callable(edges) else edges
    values = np.ma.filled(load_array(read_edge_values(values, image.metadata)), 0)
    valid = intersect(np.isfinite(values) if values.dtype.kind == "f" else None, image.valid)
    if valid is not None and not valid.all():
        values = np.where(valid, values, values.dtype.type(0))
    if values.min() < 0:
        raise ValueError(
            f"edges has values down to {values.min():.3g}; pass 0 where there is no boundary and "
            "more where there is, such as a gradient's magnitude or a network's sigmoid"
        )
    return values


def read_edge_values(edges: object, like: Metadata) -> NumpyOrDaskArray:
    """Return a NumPy or Dask array of the shape of the image `like`."""
    if is_source(edges):
        with open_map("edges", edges, like) as source:
            return decode_edge_values(source.metadata, source.read())
    values = to_pixel_map("edges", edges, like)
    validate_dtype("edges", values.dtype)
    return values


def decode_edge_values(metadata: Metadata, stored: Array) -> Array:
    """Reduce a file's channels to one, since a gray map is often saved as RGB."""
    return decode_masked(stored, metadata).max(axis=-1)
