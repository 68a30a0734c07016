"""Validated segmentation parameters, and their application to an image."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from superpix import _core
from superpix._defaults import DEFAULT_ALGORITHM, DEFAULT_COUNT
from superpix._image.image import Image
from superpix._image.normalization import Normalization
from superpix._inputs.edge_maps import TileEdges
from superpix._regions.segmented_image import Segmentation
from superpix._segmentation.algorithms import ALGORITHMS, CASCADE_ALGORITHMS, resolve_options
from superpix._segmentation.core_calls import SegmentationInput
from superpix._segmentation.seeds import validate_seeds
from superpix._typing import Edges, Labels, Spacing
from superpix._validation import (
    reject_volume,
    validate_choice,
    validate_non_negative,
    validate_positive,
    validate_positive_integer,
)

_MAX_COMPACTNESS = 1e6  # larger values give the same labels, and their squares would overflow


@dataclass(frozen=True, slots=True)
class Segmenter:
    """Validated parameters that can segment any number of images."""

    algorithm: str
    n_segments: int
    region_size: float | None  # overrides `n_segments`
    compactness: float
    options: Mapping[str, Any]
    normalization: Normalization

    @classmethod
    def from_parameters(
        cls,
        algorithm: str = DEFAULT_ALGORITHM,
        n_segments: int = DEFAULT_COUNT,
        compactness: float | None = None,
        options: Mapping[str, object] | None = None,
        *,
        edges: Edges = None,
        region_size: float | None = None,
        color_space: str = "auto",
        value_range: ArrayLike | None = None,
    ) -> Self:
        validate_choice("algorithm", algorithm, ALGORITHMS)
        options = resolve_options(algorithm, options, edges)
        if compactness is None:
            compactness = ALGORITHMS[algorithm].compactness
        else:
            compactness = min(validate_non_negative("compactness", compactness), _MAX_COMPACTNESS)
        return cls(
            algorithm,
            validate_positive_integer("n_segments", n_segments),
            None if region_size is None else validate_positive("region_size", region_size),
            compactness,
            options,
            Normalization.from_parameters(color_space, value_range),
        )

    @property
    def uses_boundary_map(self) -> bool:
        return self.algorithm == "learned" or self.options.get("edges") is not None

    def replace_edges(self, edges: Edges | TileEdges) -> Self:
        """Return a segmenter that uses the `edges` of one image or tile, if there are any."""
        return self if edges is None else replace(self, options={**self.options, "edges": edges})

    def compute_segment_count(self, valid_pixels: int, spacing: Spacing) -> int:
        if self.region_size is None:
            return self.n_segments
        segments_per_pixel = math.prod(size / self.region_size for size in spacing)
        return max(1, round(valid_pixels * min(segments_per_pixel, 1)))

    def prepare_input(
        self,
        image: Image,
        threads: int = 1,
        seeds: ArrayLike | None = None,
        colors: _core.Colors | None = None,
    ) -> SegmentationInput:
        """Validate `image` and `seeds`, and compute the working colors and the boundary map.

        Pass `colors` to reuse the image's working colors, or to impose their scale.
        """
        algorithm = ALGORITHMS[self.algorithm]
        if not algorithm.takes_volumes:
            reject_volume(f"algorithm {self.algorithm!r}", image.shape)
        if self.region_size and image.is_volume:
            _validate_region_size(self.region_size, image)
        if seeds is not None:
            self._require_seed_support()
            seeds = validate_seeds(seeds, image)
        colors = colors or self.normalization.convert_image(image, threads)
        segment_count = self.compute_segment_count(colors.valid_pixels, image.spacing)
        inputs = SegmentationInput(
            image, colors, segment_count, self.compactness, seeds, threads, self.normalization
        )
        if algorithm.compute_boundary_map is None:
            return inputs
        boundary_map = algorithm.compute_boundary_map(inputs, **self.options)
        return inputs._replace(boundary_map=boundary_map) if boundary_map else inputs

    def segment(
        self,
        image: Image,
        threads: int = 1,
        seeds: ArrayLike | None = None,
        colors: _core.Colors | None = None,
    ) -> Segmentation:
        inputs = self.prepare_input(image, threads, seeds, colors)
        # The core returns a volume of one plane as 2-D.
        labels = ALGORITHMS[self.algorithm].run(inputs, **self.options).reshape(image.shape)
        has_fixed_scale = not self.normalization.needs_sample(image.channel_count, image.dtype)
        return Segmentation(labels, inputs.colors, inputs.boundary_map, has_fixed_scale)

    def _require_seed_support(self) -> None:
        if not ALGORITHMS[self.algorithm].takes_seeds:
            raise ValueError(
                f"algorithm {self.algorithm!r} does not accept seeds; pass algorithm='nice' to "
                "grow superpixels from them"
            )
        if self.region_size is not None:
            raise ValueError(
                "seeds and region_size both set the number of superpixels; pass one of them"
            )


def segment_nested(image: Image, segmenters: Sequence[Segmenter], threads: int) -> list[Labels]:
    """Return nested label maps, one per segmenter. `segmenters` may differ only in their counts."""
    validate_choice("algorithm", segmenters[0].algorithm, CASCADE_ALGORITHMS)
    valid_pixels = image.valid_pixels
    counts = [
        segmenter.compute_segment_count(valid_pixels, image.spacing) for segmenter in segmenters
    ]
    order = sorted(range(len(counts)), key=lambda index: -counts[index])
    finest = segmenters[order[0]].prepare_input(image, threads)
    label_maps = _core.compute_nested_scales(
        finest.colors,
        [counts[index] for index in order],
        finest.compactness,
        threads,
        finest.boundary_map,
    )
    return [label_maps[order.index(index)].reshape(image.shape) for index in range(len(counts))]


def _validate_region_size(region_size: float, image: Image) -> None:
    """Reject a `region_size` larger than the volume, which suggests a unit such as nanometers."""
    declared, extent = image.metadata.pixel_size, np.multiply(image.shape, image.spacing).max()
    if declared and declared.unit and declared.lengths == image.spacing and region_size > extent:
        raise ValueError(
            f"region_size is {region_size:g}, but the volume spans only {extent:.4g} "
            f"{declared.unit}; pass region_size in {declared.unit}"
        )
