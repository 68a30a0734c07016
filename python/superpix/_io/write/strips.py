"""Iteration over a large map in strips of rows or planes, which bounds a writer's memory."""

import math
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from superpix._image.array_types import NumpyOrDaskArray
from superpix._typing import Array

TILE_SIZE = 256  # of the TIFF tiles, in pixels
_VALUES_PER_STRIP = 2**25

type Converter = Callable[[Array], Array]  # to the values that the file stores


class StripSource(Protocol):
    """A NumPy or Dask array, or an object that computes its slices along the first axis."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, span: slice, /) -> NumpyOrDaskArray: ...


def get_strip_height(shape: tuple[int, ...]) -> int:
    """Return how many rows of a 2-D map are written at a time. It is a multiple of `TILE_SIZE`."""
    return max(1, _VALUES_PER_STRIP // math.prod(shape[1:]) // TILE_SIZE) * TILE_SIZE


def iterate_strips(values: StripSource, is_volume: bool) -> Iterator[NumpyOrDaskArray]:
    shape = values.shape
    length = (
        max(1, _VALUES_PER_STRIP // math.prod(shape[1:])) if is_volume else get_strip_height(shape)
    )
    return (values[start : start + length] for start in range(0, shape[0], length))


def load_strips(values: StripSource, convert: Converter, is_volume: bool) -> Iterator[Array]:
    for strip in iterate_strips(values, is_volume):
        yield convert(strip if isinstance(strip, np.ndarray) else strip.compute())
