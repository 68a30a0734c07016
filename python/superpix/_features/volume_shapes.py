"""The groups `shape`, `form` and `position` for volumes."""

import math

import numpy as np

from superpix import _core
from superpix._features.group import FeatureGroup
from superpix._regions import moments
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Floats

_AXES = ("plane", "row", "col")
_SHAPE_COLUMNS = [
    "volume",
    *(f"{name}_{axis}" for name in ("centroid", "bbox_min", "bbox_max") for axis in _AXES),
    *("surface", "axis_major_length", "axis_middle_length", "axis_minor_length"),
    *(f"relative_{axis}" for axis in (*_AXES, "volume")),
]
_ELLIPSOID_AXIS_FACTOR = 20  # an ellipsoid's squared axis length, divided by the variance along it


def _get_plane_moments(segmented: SegmentedImage, name: str) -> Floats:
    return segmented.plane_shapes[:, _core.PLANE_SHAPE[name]]


def _compute_covariances(segmented: SegmentedImage) -> Floats:
    """Return (regions, 3, 3) in the units of the spacing, and 0 for a region without voxels."""
    zz, zy, zx = _get_plane_moments(segmented, "covariance").T
    yy, yx, xx = segmented.moments[:, moments.COVARIANCE].T
    matrices = np.stack([zz, zy, zx, zy, yy, yx, zx, yx, xx], axis=1).reshape(-1, 3, 3)
    return np.nan_to_num(matrices) * np.outer(segmented.image.spacing, segmented.image.spacing)


def compute_eigenvalues(covariances: Floats) -> Floats:
    """Return the eigenvalues of each matrix in descending order."""
    return np.maximum(np.linalg.eigvalsh(covariances)[..., ::-1], 0)


def _measure_shape(segmented: SegmentedImage) -> Floats:
    image = segmented.image
    voxel_volume, voxel_counts = math.prod(image.spacing), segmented.moments[:, moments.AREA]
    plane_bounds, boxes = _get_plane_moments(segmented, "box"), segmented.moments[:, moments.BOX]
    return np.column_stack(
        [
            voxel_counts * voxel_volume,
            segmented.centroids * image.spacing,
            *(plane_bounds[:, 0], boxes[:, :2], plane_bounds[:, 1], boxes[:, 2:]),
            segmented.face_counts @ (voxel_volume / np.array(image.spacing)),
            np.sqrt(_ELLIPSOID_AXIS_FACTOR * compute_eigenvalues(_compute_covariances(segmented))),
            (segmented.centroids + 0.5) / image.shape,
            voxel_counts / math.prod(image.shape),
        ]
    )


def _measure_form(segmented: SegmentedImage) -> Floats:
    voxel_counts = segmented.moments[:, moments.AREA]
    mean_count = max(voxel_counts.sum() / max(int(np.count_nonzero(voxel_counts)), 1), 1)
    # Adding the variance within a voxel keeps the eigenvalues of a one-plane region positive.
    covariances = _compute_covariances(segmented) + np.diag(np.square(segmented.image.spacing) / 12)
    major, middle, minor = compute_eigenvalues(covariances).T
    return np.column_stack(
        [
            np.log(np.maximum(voxel_counts, 1) / mean_count),
            1 - middle / major,
            1 - minor / middle,
            covariances[:, 0, 0] / (major + middle + minor),
        ]
    )


def _measure_position(segmented: SegmentedImage) -> Floats:
    centroids = (segmented.centroids + 0.5) / segmented.image.shape
    return np.column_stack([centroids[:, 1], abs(centroids - 0.5)])


SHAPE = FeatureGroup(lambda _: _SHAPE_COLUMNS, _measure_shape, is_local=False)
FORM = FeatureGroup(
    lambda _: ["log_size", "prolateness", "oblateness", "plane_share"], _measure_form
)
POSITION = FeatureGroup(
    lambda _: ["depth", *(f"off_center_{axis}" for axis in _AXES)],
    _measure_position,
    is_local=False,
)
