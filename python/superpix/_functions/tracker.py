"""`Tracker`."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from superpix._defaults import DEFAULT_ALGORITHM, DEFAULT_COUNT
from superpix._docstrings import fill_docstring
from superpix._inputs.class_maps import to_class_map
from superpix._inputs.images import to_image
from superpix._inputs.object_types import is_path, is_pillow
from superpix._inputs.xarray_output import attach_coordinates
from superpix._segmentation.segmenter import Segmenter
from superpix._segmentation.tracking import TrackingState
from superpix._typing import ChannelAxis, Edges, ImageLike, Labels
from superpix._validation import resolve_thread_count, validate_choice, validate_spacing


@fill_docstring
class Tracker:
    """Split the frames of a video into temporally consistent superpixels.

    A track is one superpixel that follows the same content over consecutive frames. When new
    content appears, new tracks start and others end, so that the number of superpixels stays
    constant. A scene cut ends all tracks.

    Parameters
    ----------
    {n_segments}
    {region_size}
    spacing : float or (float, float), optional
        The pixel size as (height, width).
    algorithm : {"cascade", "learned"}, default="cascade"
        The segmentation algorithm; see `segment`.
    {compactness}
    {mask}
    {edges}
    {color_space}
    {value_range}
    {channels}
    {n_jobs}

    Attributes
    ----------
    ids : ndarray of int64, of shape (K,)
        The track ID of each label in the latest frame, so ``ids[labels]`` is an image of track IDs.
        IDs are never reused.

    See Also
    --------
    segment : Segment a single image.

    Examples
    --------
    >>> import superpix
    >>> from sklearn.datasets import load_sample_image
    >>> image = load_sample_image("china.jpg")
    >>> tracker = superpix.Tracker(100)
    >>> before = tracker.update(image[:, :600])
    >>> tracks = tracker.ids[before]
    >>> after = tracker.update(image[:, 30:630])  # the camera has panned by 30 pixels
    >>> bool((tracker.ids[after][:, :-30] == tracks[:, 30:]).mean() > 0.9)
    True
    """

    __module__ = "superpix"

    def __init__(
        self,
        n_segments: int = DEFAULT_COUNT,
        *,
        region_size: float | None = None,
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
    ) -> None:
        segmenter = Segmenter.from_parameters(
            algorithm,
            n_segments,
            compactness,
            edges=edges,
            region_size=region_size,
            color_space=color_space,
            value_range=value_range,
        )
        self._tracking = TrackingState(segmenter, resolve_thread_count(n_jobs))
        self._mask = (
            to_class_map(mask).find_foreground() if is_path(mask) or is_pillow(mask) else mask
        )
        self._channel_order = validate_choice("channel_order", channel_order, ("rgb", "bgr"))
        self._channel_axis = channel_axis
        validate_spacing(spacing)
        self._spacing = spacing
        self.ids: NDArray[np.int64] = np.empty(0, np.int64)

    def update(
        self, frame: ImageLike, *, mask: ArrayLike | None = None, edges: Edges = None
    ) -> Labels:
        """Segment the next frame.

        Parameters
        ----------
        frame : array-like of shape (H, W) or (H, W, C), or path
            The next frame. It must have the same shape and dtype as the first frame.
        mask : array-like of shape (H, W) or path, optional
            The mask of this frame, which overrides the `mask` of the constructor.
        edges : array-like of shape (H, W) or path, optional
            The boundary map of this frame, which overrides the `edges` of the constructor.

        Returns
        -------
        labels : ndarray of int32, of shape (H, W)
            The labels, from 0 to K - 1, and -1 for missing data. A track keeps its label as long as
            the number of superpixels does not change.

        Examples
        --------
        >>> import superpix
        >>> from sklearn.datasets import load_sample_image
        >>> int(superpix.Tracker(50).update(load_sample_image("china.jpg")).max())
        49
        """
        mask = self._mask if mask is None else mask
        image = to_image(frame, mask, self._channel_order, self._channel_axis, self._spacing)
        labels, self.ids = self._tracking.update(image, edges)
        return attach_coordinates(labels, image.metadata.coordinates)
