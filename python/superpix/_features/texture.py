"""The groups `texture` and `grain`, from the measurements of cpp/measure/texture.cpp."""

import numpy as np

from superpix import _core
from superpix._features.group import FeatureGroup
from superpix._features.parts import RegionParts
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Floats

GRAIN_SIZE = 18  # in pixels: `grain` downsamples until the mean superpixel is at most this wide
_COLOR_FLOOR, _MAGNITUDE_FLOOR = 0.1, 0.5  # added before a logarithm
_SCALES = (1, 2, 4, 8)
_MEASUREMENT_NAMES = _core.TEXTURE_MEASURES


def _find_by_prefix(*prefixes: str) -> list[int]:
    return [index for index, name in enumerate(_MEASUREMENT_NAMES) if name.startswith(prefixes)]


def _find_all_except(*names: str) -> list[int]:
    return [index for index, name in enumerate(_MEASUREMENT_NAMES) if name not in names]


_COLOR_GRADIENT_INDICES = _find_by_prefix("log_")
_MAGNITUDE_INDICES = _find_by_prefix("gradient_mean", "gradient_std", "glcm_contrast")
# At the coarsest scale a superpixel has too few pixels for a histogram of ten patterns.
_COARSE_LBP_NAMES = [
    name for name in _MEASUREMENT_NAMES if name.startswith("lbp") and name.endswith("_s8")
]
# Mirroring swaps the two diagonals, and the other directions determine their sum.
_DIAGONAL_NAMES = [f"gradient_dir{degrees}_s{scale}" for degrees in (45, 135) for scale in _SCALES]
_TEXTURE_INDICES = _find_all_except("glcm_pairs", *_COARSE_LBP_NAMES)
_GRAIN_INDICES = _find_all_except("glcm_pairs", *_COARSE_LBP_NAMES, *_DIAGONAL_NAMES)


def _measure_resized(segmented: SegmentedImage, height: int, width: int) -> Floats:
    """Measure the texture of the image after resizing it to `height` and `width`."""
    image = segmented.image
    return _core.measure_texture(
        image.pixels,
        image.valid,
        segmented.dense,
        segmented.count,
        segmented.ranges,
        height,
        width,
        segmented.tile.halo_labels if segmented.tile else None,
    )


def _apply_log_to_color_gradients(measurements: Floats) -> Floats:
    columns = measurements.copy()
    columns[:, _COLOR_GRADIENT_INDICES] = np.log(
        measurements[:, _COLOR_GRADIENT_INDICES] + _COLOR_FLOOR
    )
    return columns


def _pool_texture(parts: RegionParts, measurements: Floats) -> Floats:
    pooled = parts.reduce_mean(measurements)
    means = measurements[:, _find_by_prefix("gradient_mean")]
    std_indices = _find_by_prefix("gradient_std")
    _, variances = parts.pool_means_and_variances(means, measurements[:, std_indices] ** 2)
    pooled[:, std_indices] = np.sqrt(variances)
    # The direction histograms are weighted by gradient magnitude, and the GLCM by pair count.
    direction_indices = _find_by_prefix("gradient_dir")
    pooled[:, direction_indices] = parts.reduce_weighted_mean(
        measurements[:, direction_indices], (parts.area_fractions * means).repeat(4, axis=1), 1 / 4
    )
    *glcm_indices, pair_count_index = _find_by_prefix("glcm")
    pooled[:, glcm_indices] = parts.reduce_weighted_mean(
        measurements[:, glcm_indices], measurements[:, [pair_count_index]], np.array([0.0, 1.0])
    )
    return pooled


def _measure_grain(segmented: SegmentedImage) -> Floats:
    height, width = segmented.image.shape
    target_size = segmented.grain_size or min(GRAIN_SIZE, segmented.mean_region_size)
    # The limit bounds the upsampling of a large image that has only a few valid pixels.
    max_pixel_count = min(max(4 * height * width, 2**22), _core.MAX_PIXELS // 2)
    max_zoom = (max_pixel_count / (height * width)) ** 0.5
    zoom = min(target_size / segmented.mean_region_size, max_zoom)
    aspect_factor = segmented.image.aspect**0.5
    sizes = (height * zoom * aspect_factor, width * zoom / aspect_factor)
    return _measure_resized(segmented, *(max(1, round(size)) for size in sizes))


def _finalize_grain(measurements: Floats) -> Floats:
    columns = _apply_log_to_color_gradients(measurements)
    columns[:, _MAGNITUDE_INDICES] = np.log(measurements[:, _MAGNITUDE_INDICES] + _MAGNITUDE_FLOOR)
    return columns.take(_GRAIN_INDICES, axis=1)  # indexing would return a column-major array


TEXTURE = FeatureGroup(
    lambda _: [_MEASUREMENT_NAMES[index] for index in _TEXTURE_INDICES],
    lambda segmented: _measure_resized(segmented, *segmented.image.shape),
    lambda measurements: _apply_log_to_color_gradients(measurements).take(_TEXTURE_INDICES, axis=1),
    needs_range=True,
    pool=_pool_texture,
    margin=2 * _SCALES[-1],  # a gradient and its 3 x 3 neighborhood, at the coarsest scale
)
GRAIN = FeatureGroup(
    lambda _: [
        f"grain_{'log_' * (index in _MAGNITUDE_INDICES)}{_MEASUREMENT_NAMES[index]}"
        for index in _GRAIN_INDICES
    ],
    _measure_grain,
    _finalize_grain,
    needs_range=True,
)
