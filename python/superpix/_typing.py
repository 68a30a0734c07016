"""Type aliases."""

from collections.abc import Callable, Collection, Iterable, Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]
type Flags = NDArray[np.bool_]
type Floats = NDArray[np.float64]
type Labels = NDArray[np.int32]
type ClassLabel = bool | int | float | str | np.generic
type ClassLabels = ClassLabel | Iterable[ClassLabel]
type FilePath = str | PathLike[str]
type Source = FilePath | Sequence[FilePath]  # an image file, or one file per channel
type ImageLike = ArrayLike | Source
type Images = Collection[ImageLike] | Array  # a list, Series or array of images or paths
type MapLike = ArrayLike | FilePath  # one value per pixel, such as a mask
type Maps = MapLike | Collection[ImageLike]  # one map or several
type MapFunction = Callable[[Array], ArrayLike]  # from a gray or RGB image to a map
type Edges = ImageLike | MapFunction | None  # a boundary map, or a function that computes one
type AlgorithmLike = str | Callable[..., ArrayLike]  # a name, or a function that returns labels
type Features = str | MapFunction | Iterable[str | MapFunction]
type ChannelAxis = int | Literal["auto"] | None
type ValueRanges = tuple[tuple[float, float], ...]  # (low, high) for each channel
type Spacing = tuple[float, ...]  # the pixel size along each axis
type Window = tuple[slice, slice]  # rows and columns, with explicit starts and stops


def list_paths(source: Source) -> Sequence[FilePath]:
    return [source] if isinstance(source, str | PathLike) else source


def get_window_shape(window: Window) -> tuple[int, int]:
    return window[0].stop - window[0].start, window[1].stop - window[1].start
