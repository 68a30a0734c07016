"""The group `texture` for volumes, from the sums of cpp/measure/volume_texture.cpp."""

import numpy as np

from superpix import _core
from superpix._features.group import FeatureGroup, name_per_channel
from superpix._features.volume_shapes import compute_eigenvalues
from superpix._image.normalization import ColorScale
from superpix._regions import moments
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Floats

_SCALES = (1, 2, 4, 8)
_STATISTICS = ("log_gradient", "log_gradient_std", "laplacian", "sheetness", "tubeness")
_NOISE_FLOOR = 0.5  # in gray levels; smaller gradients are mostly quantization noise
# Indices into the last axis of the sums. `_TENSOR` gathers the 3 x 3 structure tensor.
_GRADIENT, _LAPLACIAN, _TENSOR = 0, 1, np.array([[2, 5, 6], [5, 3, 7], [6, 7, 4]])


def _measure_channel(segmented: SegmentedImage, channel: int) -> Floats:
    levels = np.array([[0.0, _core.FIELD_MAX]])
    scale = ColorScale(segmented.ranges[[channel]], levels, False, 1, slice(channel, channel + 1))
    sums = _core.sum_volume_texture(
        scale.convert_image(segmented.image), segmented.dense, segmented.count
    )
    means = sums / np.maximum(segmented.moments[:, moments.AREA], 1)[:, None, None]
    gray_step = 255 / _core.FIELD_MAX  # gray levels per quantization step
    gradient = means[..., _GRADIENT] * gray_step
    eigenvalues = compute_eigenvalues(means[..., _TENSOR] * gray_step**2)
    major, middle, minor = eigenvalues.transpose(2, 0, 1)
    energy = major + middle + minor
    columns = (
        np.log(gradient + _NOISE_FLOOR),
        np.log(np.sqrt(np.maximum(energy - gradient**2, 0)) + _NOISE_FLOOR),
        means[..., _LAPLACIAN] * gray_step,
        (major - middle) / (energy + _NOISE_FLOOR**2),
        2 * (middle - minor) / (energy + _NOISE_FLOOR**2),
    )
    return np.stack(columns, axis=2).reshape(segmented.count, len(_SCALES) * len(_STATISTICS))


def _measure_texture(segmented: SegmentedImage) -> Floats:
    channels = range(segmented.image.channel_count)
    return np.hstack([_measure_channel(segmented, channel) for channel in channels])


TEXTURE = FeatureGroup(
    name_per_channel(*(f"{name}_s{scale}" for scale in _SCALES for name in _STATISTICS)),
    _measure_texture,
    needs_range=True,
)
