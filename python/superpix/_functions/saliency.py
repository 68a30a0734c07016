"""`saliency`."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from superpix._defaults import DEFAULT_ALGORITHM, DEFAULT_COUNT
from superpix._docstrings import fill_docstring
from superpix._inputs.images import to_image
from superpix._inputs.xarray_output import attach_coordinates
from superpix._saliency.maps import METHODS, compute_saliency_map
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import ChannelAxis, Edges, ImageLike
from superpix._validation import validate_choice


@fill_docstring
def saliency(
    image: ImageLike,
    labels: ArrayLike | None = None,
    *,
    method: str = "fusion",
    n_segments: int = DEFAULT_COUNT,
    region_size: float | None = None,
    spacing: ArrayLike | None = None,
    algorithm: str = DEFAULT_ALGORITHM,
    edges: Edges = None,
    color_space: str = "auto",
    value_range: ArrayLike | None = None,
    channel_order: str = "rgb",
    channel_axis: ChannelAxis = "auto",
) -> NDArray[np.float32]:
    """Compute a saliency map, which shows how much each pixel differs from the background.

    The methods need no training data.

    Parameters
    ----------
    {image}
    labels : array-like of int, of shape (H, W), optional
        The superpixels to score. By default, they are computed with `segment`.
    method : {"fusion", "manifold_ranking", "robust_background"}, default="fusion"
        "fusion" combines four saliency cues, and is the most accurate. "manifold_ranking" is the
        method of [1]_, and "robust_background" that of [2]_.
    {n_segments}
    {region_size}
    {spacing}
    algorithm : str, default="cascade"
        The segmentation algorithm; see `segment`. With "learned", "fusion" also uses the network's
        boundary map, and is more accurate on photographs.
    {edges}

        The map is used by the segmentation and by the "fusion" method.
    {color_space}
    {value_range}
    {channels}

    Returns
    -------
    saliency : ndarray of float32, of shape (H, W)
        Values from 0 to 1. Missing data, decorative borders, letterbox bars and uniform images are
        0. An object on a transparent background is 1.

    References
    ----------
    .. [1] Yang, Zhang, Lu, Ruan and Yang, "Saliency detection via graph-based manifold ranking",
       CVPR 2013.
    .. [2] Zhu, Liang, Wei and Sun, "Saliency optimization from robust background detection",
       CVPR 2014.

    Examples
    --------
    >>> import numpy as np
    >>> import superpix
    >>> saliency_map = superpix.saliency(np.pad(np.ones((20, 20)), 30))
    >>> round(saliency_map[40, 40]), round(saliency_map[5, 5])
    (1, 0)
    """
    validate_choice("method", method, METHODS)
    segmenter = Segmenter.from_parameters(
        algorithm,
        n_segments,
        edges=edges,
        region_size=region_size,
        color_space=color_space,
        value_range=value_range,
    )
    loaded_image = to_image(image, None, channel_order, channel_axis, spacing)
    saliency_map = compute_saliency_map(loaded_image, segmenter, method, labels)
    return attach_coordinates(saliency_map, loaded_image.metadata.coordinates)
