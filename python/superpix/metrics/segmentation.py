"""Metrics of the quality of superpixels."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.sparse import coo_array

from superpix._docstrings import fill_docstring
from superpix._inputs.class_maps import to_class_map
from superpix._inputs.images import to_image
from superpix._inputs.pixel_maps import open_map
from superpix._regions import moments
from superpix._regions.regions import find_joint_runs, to_regions
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Array, ChannelAxis, Flags, ImageLike, Maps
from superpix._validation import validate_choice, validate_non_negative
from superpix.metrics._map_lists import to_map_list


@fill_docstring
def boundary_recall(
    labels: ArrayLike, truth: Maps, *, tolerance: float = 2, convention: str = "square"
) -> float:
    """Compute the fraction of ground-truth boundary pixels that are near a superpixel boundary.

    Parameters
    ----------
    {labels}
    {truth}
    tolerance : float, default=2
        The maximum distance between matching boundaries, in pixels.
    convention : {"square", "euclidean"}, default="square"
        "square" accepts a distance of at most `tolerance` along each axis. "euclidean" accepts a
        Euclidean distance strictly below `tolerance`, as in the NICE paper.

    Returns
    -------
    score : float
        The recall, from 0 to 1. Higher is better. A ground truth without boundaries gives 1.

    Examples
    --------
    >>> from superpix import metrics
    >>> metrics.boundary_recall([[0, 0, 1, 1]], [[0, 1, 1, 1]], tolerance=1)
    1.0
    """
    is_chessboard = validate_choice("convention", convention, ("square", "euclidean")) == "square"
    tolerance = validate_non_negative("tolerance", tolerance)
    regions = to_regions(labels)
    is_interior = ~_find_inner_boundaries(regions.dense)
    distance = _compute_distance_transform(is_interior, is_chessboard)
    is_near = (
        distance <= tolerance if is_chessboard else distance < tolerance - 1e-4
    ) & ~is_interior.all()
    recalls = []
    for dense in _iterate_truths(truth, labels):
        is_true_boundary = _find_inner_boundaries(np.where(regions.dense >= 0, dense, -1))
        recalls.append(is_near[is_true_boundary].mean() if is_true_boundary.any() else 1.0)
    return float(np.mean(recalls))


@fill_docstring
def undersegmentation_error(
    labels: ArrayLike, truth: Maps, *, convention: str = "neubert", min_overlap: float = 0
) -> float:
    """Compute how much the superpixels extend across ground-truth boundaries.

    Parameters
    ----------
    {labels}
    {truth}
    convention : {"neubert", "whole"}, default="neubert"
        The error of a superpixel that overlaps a ground-truth segment. "neubert" (Neubert and
        Protzel 2012) counts the smaller of its areas inside and outside the segment. "whole" counts
        its area outside the segment, as in the NICE paper.
    min_overlap : float, default=0
        Overlaps of at most this fraction of a superpixel's area are ignored.

    Returns
    -------
    score : float
        The total error divided by the number of pixels. Lower is better, and 0 is the minimum.

    Examples
    --------
    >>> from superpix import metrics
    >>> metrics.undersegmentation_error([[0, 0, 0, 1]], [[0, 0, 1, 1]])
    0.5
    """
    counts_outside = validate_choice("convention", convention, ("neubert", "whole")) == "whole"
    min_overlap = validate_non_negative("min_overlap", min_overlap)
    errors = []
    for table in _iterate_contingency_tables(labels, truth):
        overlap = table.data
        area = table.sum(axis=1)[table.row]
        leakage = area - overlap if counts_outside else np.minimum(overlap, area - overlap)
        errors.append(leakage[overlap > min_overlap * area].sum() / overlap.sum())
    return float(np.mean(errors))


@fill_docstring
def achievable_accuracy(labels: ArrayLike, truth: Maps) -> float:
    """Compute the achievable segmentation accuracy (ASA).

    This is the pixel accuracy after each superpixel is assigned to the ground-truth segment that it
    overlaps most.

    Parameters
    ----------
    {labels}
    {truth}

    Returns
    -------
    score : float
        The fraction of correctly assigned pixels, from 0 to 1. Higher is better.

    Examples
    --------
    >>> from superpix import metrics
    >>> metrics.achievable_accuracy([[0, 0, 0, 1]], [[0, 0, 1, 1]])
    0.75
    """
    tables = _iterate_contingency_tables(labels, truth)
    return float(np.mean([table.max(axis=1).sum() / table.sum() for table in tables]))


@fill_docstring
def compactness(labels: ArrayLike) -> float:
    """Compute the mean isoperimetric quotient, or roundness, of superpixels (Schick et al. 2012).

    Parameters
    ----------
    {labels}

    Returns
    -------
    score : float
        The area-weighted mean of ``4 * pi * area / perimeter**2``. Squares give pi / 4. For a
        volume, the quotient is ``36 * pi * volume**2 / surface**3``, and cubes give pi / 6.

    Examples
    --------
    >>> from superpix import metrics
    >>> round(metrics.compactness([[0, 0], [0, 0]]), 3)
    0.785
    """
    regions = to_regions(labels)
    _require_labeled_pixels(len(regions.ids))
    blank_image = to_image(np.broadcast_to(np.uint8(0), regions.dense.shape), channel_axis=None)
    segmented = SegmentedImage(blank_image, regions)
    size, perimeter = segmented.moments[:, moments.AREA], segmented.face_counts.sum(axis=1)
    roundness = 36 * size**2 / perimeter**3 if blank_image.is_volume else 4 * size / perimeter**2
    return float(np.pi * np.average(roundness, weights=size))


@fill_docstring
def explained_variation(
    image: ImageLike, labels: ArrayLike, *, channel_axis: ChannelAxis = "auto"
) -> float:
    """Compute the fraction of the image's variance that the superpixel means explain.

    Parameters
    ----------
    {image}
    {labels}
    channel_axis : int or "auto", default="auto"
        The axis of `image` that holds the channels; see `segment`.

    Returns
    -------
    score : float
        The explained fraction, from 0 to 1. Higher is better. A uniform image gives 1.

    Examples
    --------
    >>> from superpix import metrics
    >>> metrics.explained_variation([[0, 2, 4, 6]], [[0, 0, 1, 1]])
    0.8
    """
    loaded_image = to_image(image, channel_axis=channel_axis, spatial_ndim=np.ndim(labels))
    regions = to_regions(labels, loaded_image.metadata).restrict(loaded_image.valid)
    region_moments = SegmentedImage(loaded_image, regions).moments
    region_moments = region_moments[region_moments[:, moments.AREA] > 0]
    _require_labeled_pixels(len(region_moments))
    channel_statistics = region_moments[:, moments.BANDS]
    area, means = region_moments[:, moments.AREA], channel_statistics[:, moments.MEANS]
    between_variance = (area @ (means - np.average(means, axis=0, weights=area)) ** 2).sum()
    within_variance = (area @ channel_statistics[:, moments.VARIANCES]).sum()
    return (
        float(between_variance / (between_variance + within_variance)) if within_variance else 1.0
    )


def _require_labeled_pixels(labeled_count: int) -> None:
    if not labeled_count:
        raise ValueError("no pixel has a label; pass labels of 0 or more")


def _compute_distance_transform(flags: Flags, is_chessboard: bool) -> Array:
    """Return the chessboard or Euclidean distance to the nearest pixel that is False."""
    if flags.ndim == 3:  # OpenCV is much faster, but supports only 2-D
        if is_chessboard:
            return ndimage.distance_transform_cdt(flags)
        return ndimage.distance_transform_edt(flags)
    metric = (cv2.DIST_C, 3) if is_chessboard else (cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return cv2.distanceTransform(flags.view(np.uint8), *metric)


def _find_inner_boundaries(dense: Array) -> Flags:
    """Return the pixels whose next neighbor along any axis has another label, other than -1."""
    is_boundary = np.zeros(dense.shape, bool)
    is_labeled = dense >= 0
    for axis in range(dense.ndim):
        boundary_view, label_view, labeled_view = (
            np.moveaxis(array, axis, 0) for array in (is_boundary, dense, is_labeled)
        )
        boundary_view[:-1] |= (label_view[1:] != label_view[:-1]) & labeled_view[1:]
    return is_boundary & is_labeled


def _iterate_truths(truth: Maps, labels: ArrayLike) -> Iterator[Array]:
    """Yield the segment indices of each ground truth, with -1 for negative classes and no-data."""
    with open_map("labels", labels, spatial_ndim=np.ndim(labels)) as source:
        like = source.metadata
    for mask in to_map_list(truth, len(like.shape)):
        segments = to_class_map(mask, like)
        if segments.classes.dtype.kind in "if":
            if (segments.classes[segments.find_present_classes()] % 1).any():
                raise TypeError("truth has fractional values; pass integer segment labels")
            segments = segments.restrict((segments.classes >= 0)[segments.indices])
        yield to_regions(segments.indices).restrict(segments.valid).dense


def _iterate_contingency_tables(labels: ArrayLike, truth: Maps) -> Iterator[coo_array]:
    """Yield, for each ground truth, the overlap in pixels of each superpixel and each segment."""
    regions = to_regions(labels)
    for dense in _iterate_truths(truth, labels):
        run_labels, run_segments, lengths = find_joint_runs(regions.dense, dense)
        is_labeled = (run_labels >= 0) & (run_segments >= 0)
        _require_labeled_pixels(int(is_labeled.sum()))
        yield (
            coo_array((lengths[is_labeled], (run_labels[is_labeled], run_segments[is_labeled])))
            .tocsr()
            .tocoo()
        )
