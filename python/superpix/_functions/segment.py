"""`segment` and `segment_scales`."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from superpix._defaults import DEFAULT_ALGORITHM, DEFAULT_COUNT
from superpix._docstrings import fill_docstring
from superpix._inputs.adapters import open_image
from superpix._inputs.images import get_spatial_ndim, load_image, to_image
from superpix._inputs.xarray_output import attach_coordinates
from superpix._segmentation.segmenter import Segmenter, segment_nested
from superpix._typing import ChannelAxis, Edges, ImageLike, Labels
from superpix._validation import resolve_thread_count
lazy from superpix._chunked.arrays import segment_array


@fill_docstring
def segment(
    image: ImageLike,
    n_segments: int = DEFAULT_COUNT,
    *,
    region_size: float | None = None,
    spacing: ArrayLike | None = None,
    algorithm: str = DEFAULT_ALGORITHM,
    compactness: float | None = None,
    mask: ArrayLike | None = None,
    seeds: ArrayLike | None = None,
    edges: Edges = None,
    color_space: str = "auto",
    value_range: ArrayLike | None = None,
    channel_order: str = "rgb",
    channel_axis: ChannelAxis = "auto",
    n_jobs: int | None = None,
    **options: bool | float | str,
) -> Labels:
    """Split an image into superpixels, or a volume into supervoxels.

    Parameters
    ----------
    {image}
    {n_segments}
    {region_size}
    {spacing}
    {algorithm}
    {compactness}
    {mask}
    seeds : array-like of shape (K, 2) or (K, 3), optional
        The initial superpixel centers, as (row, col) or (plane, row, col) coordinates. They
        override `n_segments`, and label i grows from seed i. Not supported by "cascade", "learned"
        and "bslic".
    {edges}

        Only "cascade" and "bslic" accept `edges`.
    {color_space}
    {value_range}
    {channels}
    {n_jobs}
    **options
        Options specific to the algorithm:

        - seed_layout : "square" or "hex". The grid of the initial seeds, for all algorithms except
          "cascade" and "learned".
        - exact_order : bool, for "nice" and "snic". Label one pixel at a time in strict priority
          order, which is slower.
        - eir_threshold : float, for "nice". The threshold below which a pixel that continues a line
          of similar colors is not inspected again (EIR in [3]_). 0 disables it.
        - air : bool, for "nice". Label a neighbor immediately if it fits as well as the current
          pixel (AIR in [3]_).
        - n_iter : int, for "slic", "slico" and "bslic". The number of k-means iterations.
        - subsample : bool, for "slic", "slico" and "bslic". Skip rows in all iterations except the
          last, which is faster.
        - edge_centers : bool, for "bslic". Fix some of the cluster centers on edges.
        - edge_barrier : bool, for "bslic". Do not assign a pixel to a center across an edge.

    Returns
    -------
    labels : ndarray of int32, of shape (H, W) or (D, H, W)
        The labels, from 0 to K - 1, and -1 for missing data. Each superpixel is 4-connected, and
        each supervoxel is 6-connected. A DataArray gives a DataArray. A 2-D Dask array gives a Dask
        array, in which the number of superpixels is within 5% of the requested number.

    See Also
    --------
    segment_scales : Compute nested superpixels of several sizes.
    describe : Compute a row of features for each superpixel.

    References
    ----------
    .. [1] Achanta et al., "SLIC superpixels compared to state-of-the-art superpixel methods", 2012.
    .. [2] Achanta and Suesstrunk, "Superpixels and polygons using simple non-iterative
       clustering", 2017.
    .. [3] NICE: Applied Sciences 10(12), 4415, 2020.
    .. [4] BSLIC: Symmetry 9(3), 31, 2017.

    Examples
    --------
    >>> import superpix
    >>> from sklearn.datasets import load_sample_image
    >>> image = load_sample_image("china.jpg")
    >>> labels = superpix.segment(image, 300)
    >>> labels.shape, int(labels.max())
    ((427, 640), 299)
    """
    segmenter = Segmenter.from_parameters(
        algorithm,
        n_segments,
        compactness,
        options,
        edges=edges,
        region_size=region_size,
        color_space=color_space,
        value_range=value_range,
    )
    threads = resolve_thread_count(n_jobs)
    with open_image(image, channel_order, channel_axis, get_spatial_ndim(spacing)) as source:
        if source.is_chunked and not source.metadata.is_volume:
            labels: Any = segment_array(source, segmenter, mask, seeds, spacing)
        else:
            labels = segmenter.segment(load_image(source, mask, spacing), threads, seeds).labels
    return attach_coordinates(labels, source.metadata.coordinates)


@fill_docstring
def segment_scales(
    image: ImageLike,
    counts: Iterable[int] | None = None,
    *,
    region_size: Iterable[float] | None = None,
    spacing: ArrayLike | None = None,
    algorithm: str = DEFAULT_ALGORITHM,
    compactness: float | None = None,
    mask: ArrayLike | None = None,
    edges: Edges = None,
    color_space: str = "auto",
    value_range: ArrayLike | None = None,
    channel_order: str = "rgb",
    channel_axis: ChannelAxis = "auto",
    n_jobs: int | None = None,
) -> list[Labels]:
    """Split an image into nested superpixels of several sizes.

    The finest label image equals the result of `segment`. Each coarser one is made by merging the
    superpixels of the next finer one, so every superpixel lies inside one superpixel of each
    coarser scale.

    Parameters
    ----------
    {image}
    counts : sequence of int, optional
        The number of superpixels at each scale.
    region_size : sequence of float, optional
        The average width of a superpixel at each scale, as an alternative to `counts`.
    {spacing}
    algorithm : {"cascade", "learned"}, default="cascade"
        The segmentation algorithm; see `segment`.
    {compactness}
    {mask}
    {edges}
    {color_space}
    {value_range}
    {channels}
    {n_jobs}

    Returns
    -------
    label_maps : list of ndarray of int32, of shape (H, W) or (D, H, W)
        One label image per scale, in the order of `counts` or `region_size`.

    Examples
    --------
    >>> import superpix
    >>> from sklearn.datasets import load_sample_image
    >>> image = load_sample_image("china.jpg")
    >>> [int(labels.max()) + 1 for labels in superpix.segment_scales(image, [50, 200])]
    [50, 200]
    """
    requested = counts if region_size is None else region_size
    scales: list[Any] = list(requested) if isinstance(requested, Iterable) else []
    if not scales or (counts is not None and region_size is not None):
        raise ValueError(
            f"counts is {counts!r} and region_size is {region_size!r}; pass exactly one of them, "
            "as a non-empty sequence such as [50, 200]"
        )
    create_segmenter = partial(
        Segmenter.from_parameters,
        algorithm,
        compactness=compactness,
        edges=edges,
        color_space=color_space,
        value_range=value_range,
    )
    segmenters = [
        create_segmenter(scale) if region_size is None else create_segmenter(region_size=scale)
        for scale in scales
    ]
    loaded_image = to_image(image, mask, channel_order, channel_axis, spacing)
    label_maps = segment_nested(loaded_image, segmenters, resolve_thread_count(n_jobs))
    return [attach_coordinates(labels, loaded_image.metadata.coordinates) for labels in label_maps]
