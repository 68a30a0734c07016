"""The caller's parameters of a pipeline."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from superpix._defaults import DEFAULT_COUNT, DEFAULT_SUPERVOXEL_SIZE
from superpix._image.normalization import Normalization
from superpix._image.pixel_size import PixelSizeRange
from superpix._segmentation.algorithms import ALGORITHMS
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Array, ChannelAxis, Features
from superpix._validation import (
    count_spacing_axes,
    validate_choice,
    validate_non_negative,
    validate_positive,
    validate_positive_integer,
    validate_spacing,
)

type CustomSegmenter = Callable[[Array], ArrayLike]
type OutputKind = Literal["tables", "vectors", "classes"]


@dataclass(frozen=True, kw_only=True)
class PipelineSettings:
    """The fields have the names and meanings of the estimators' parameters."""

    output_kind: OutputKind
    n_segments: int | None
    region_size: float | None
    spacing: ArrayLike | None
    algorithm: str | Callable[..., ArrayLike]
    compactness: float | None
    edges: Callable[[Array], ArrayLike] | None
    algorithm_params: Mapping[str, object] | None
    features: Features
    color_space: str
    value_range: ArrayLike | None
    channel_order: str
    channel_axis: ChannelAxis
    channel_names: Iterable[object] | None
    n_jobs: int | None
    verbose: int
    smoothing: float = 0
    context_jitter: float = 0
    ignore_label: object = None
    memory: object = None

    def __post_init__(self) -> None:
        if not callable(self.algorithm):
            validate_choice("algorithm", self.algorithm, ALGORITHMS)
        elif self.edges is not None:
            raise ValueError("edges cannot be combined with an algorithm function; call it there")
        if self.n_segments is not None:
            validate_positive_integer("n_segments", self.n_segments)
        if self.region_size is not None:
            validate_positive("region_size", self.region_size)
        validate_spacing(self.spacing, count_spacing_axes(self.spacing))
        validate_choice("channel_order", self.channel_order, ("rgb", "bgr"))
        validate_non_negative("compactness", self.compactness or 0)
        validate_non_negative("smoothing", self.smoothing)
        validate_non_negative("context_jitter", self.context_jitter)
        for name, is_valid, expected in (
            ("edges", self.edges is None or callable(self.edges), "a function or None"),
            (
                "algorithm_params",
                isinstance(self.algorithm_params, Mapping | None),
                "a dict or None",
            ),
            (
                "features",
                isinstance(self.features, str | list | tuple) or callable(self.features),
                "a group name, a function or a list of them",
            ),
            (
                "channel_axis",
                isinstance(self.channel_axis, Integral | None) or self.channel_axis == "auto",
                "an integer, None or 'auto'",
            ),
            (
                "channel_names",
                isinstance(self.channel_names, Collection | None),
                "a sequence or None",
            ),
            ("n_jobs", isinstance(self.n_jobs, Integral | None), "an integer or None"),
            ("verbose", isinstance(self.verbose, Integral | np.bool_), "an integer"),
            (
                "memory",
                isinstance(self.memory, str | os.PathLike | None) or hasattr(self.memory, "cache"),
                "a path, a joblib.Memory or None",
            ),
        ):
            if not is_valid:
                raise TypeError(f"{name} is {getattr(self, name)!r}; pass {expected}")

    @property
    def validates_against_training(self) -> bool:
        """Whether the rows go to a model, which is valid only for images like its training set."""
        return self.output_kind != "tables"

    @property
    def normalization(self) -> Normalization:
        return Normalization.from_parameters(self.color_space, self.value_range)

    @property
    def segment_count(self) -> int:
        return DEFAULT_COUNT if self.n_segments is None else self.n_segments

    def resolve_region_size(
        self, is_volume: bool, pixel_sizes: PixelSizeRange | None
    ) -> float | None:
        """Return None if a count applies. A volume defaults to a size, since its extent varies."""
        if self.region_size is not None or self.n_segments is not None or not is_volume:
            return self.region_size
        declared = pixel_sizes.median if pixel_sizes else None
        voxel_size = validate_spacing(declared if self.spacing is None else self.spacing, 3)
        return DEFAULT_SUPERVOXEL_SIZE * math.prod(voxel_size) ** (1 / 3)

    def create_segmenter(self, region_size: float | None) -> Segmenter | CustomSegmenter:
        options = self.algorithm_params or {}
        if callable(self.algorithm):
            return partial(self.algorithm, **options)
        return Segmenter.from_parameters(
            self.algorithm,
            self.segment_count,
            self.compactness,
            options,
            edges=self.edges,
            region_size=region_size,
            color_space=self.color_space,
            value_range=self.value_range,
        )
