"""`SuperpixelFeatures`, which gives a table row for each superpixel."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from superpix import _core
from superpix._defaults import DEFAULT_ALGORITHM
from superpix._docstrings import fill_docstring
from superpix._estimators.base import set_pipeline
from superpix._estimators.output_config import OutputConfigMixin
from superpix._estimators.samples import to_list
from superpix._estimators.tables import SuperpixelTables
from superpix._pipeline.targets import Targets
from superpix._pipeline.training import fit_transformer
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import (
    AlgorithmLike,
    Array,
    ChannelAxis,
    Features,
    Floats,
    Images,
    MapFunction,
)


class Graph(NamedTuple):
    """One image's region adjacency graph."""

    nodes: Floats
    edge_index: NDArray[np.int64]
    edges: Floats


def _find_edges(index: int, segmented: SegmentedImage) -> tuple[Array, Floats]:
    return _core.find_directed_edges(segmented.colors, segmented.dense, segmented.count)


@fill_docstring
class SuperpixelFeatures(OutputConfigMixin, SuperpixelTables):
    """Turn images into one long table, with a row for each superpixel.

    Parameters
    ----------
    {n_segments}
    {estimator_segmentation}
    features : str, function or a sequence of them, default=("color", "shape")
    {features}

        "auto" chooses groups that suit the images and generalize to others.
    {estimator_images}
    {estimator_running}

    Attributes
    ----------
    {estimator_attributes}

    See Also
    --------
    SuperpixelVectorizer : A row for each image.
    SuperpixelClassifier : A mask for each image.

    Examples
    --------
    >>> import superpix
    >>> from sklearn.datasets import load_sample_images
    >>> images = load_sample_images().images
    >>> superpix.SuperpixelFeatures(100).fit_transform(images).shape
    (200, 25)
    """

    __module__ = "superpix"
    _output_kind = "tables"

    def __init__(
        self,
        n_segments: int = 200,
        *,
        region_size: float | None = None,
        spacing: ArrayLike | None = None,
        algorithm: AlgorithmLike = DEFAULT_ALGORITHM,
        compactness: float | None = None,
        edges: MapFunction | None = None,
        algorithm_params: dict[str, object] | None = None,
        features: Features = ("color", "shape"),
        color_space: str = "auto",
        value_range: ArrayLike | None = None,
        channel_order: str = "rgb",
        channel_axis: ChannelAxis = "auto",
        channel_names: Sequence[str] | None = None,
        image_shape: tuple[int, ...] | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_segments = n_segments
        self.region_size = region_size
        self.spacing = spacing
        self.algorithm = algorithm
        self.compactness = compactness
        self.edges = edges
        self.algorithm_params = algorithm_params
        self.features = features
        self.color_space = color_space
        self.value_range = value_range
        self.channel_order = channel_order
        self.channel_axis = channel_axis
        self.channel_names = channel_names
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fill_docstring
    def fit(self, X: Images, y: object = None) -> Self:
        """Learn the table's columns.

        Parameters
        ----------
        {X}
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted estimator.

        Examples
        --------
        >>> import superpix
        >>> from sklearn.datasets import load_sample_images
        >>> images = load_sample_images().images
        >>> model = superpix.SuperpixelFeatures(10).fit(images)
        >>> model.n_bands_
        3
        """
        set_pipeline(self, fit_transformer(*self._start_fit(X)))
        return self

    @fill_docstring
    def transform(self, X: Images) -> Floats | pd.DataFrame:
        """Return the rows of all the images, in order.

        Parameters
        ----------
        {X}

        Returns
        -------
        table : ndarray of shape (n_superpixels, n_columns)
            Pandas output has an (image, superpixel) index.

        Examples
        --------
        >>> import superpix
        >>> from sklearn.datasets import load_sample_images
        >>> images = load_sample_images().images
        >>> model = superpix.SuperpixelFeatures(10).fit(images)
        >>> model.transform(images).shape
        (20, 25)
        """
        values, keys = self._compute_table(X)
        if not self._returns_pandas():
            return values
        # scikit-learn would give an array the index of X, which has a row for each image.
        index = pd.MultiIndex.from_arrays(list(keys.values()), names=list(keys))
        return pd.DataFrame(values, index, self.get_feature_names_out(), copy=False)

    @fill_docstring
    def graphs(self, X: Images) -> list[Graph]:
        """Return a region adjacency graph for each image, in the form that PyTorch Geometric takes.

        Parameters
        ----------
        {X}

        Returns
        -------
        graphs : list of named tuples
            - nodes : (K, n_columns), the image's rows of `transform`.
            - edge_index : (2, E) of int64, the adjacent rows. Each pair comes in both
              directions, and the pairs are sorted.
            - edges : (E, 2), the boundary's length in pixel edges, and the mean color difference
              across it, where black to white is 100.

        Examples
        --------
        >>> import numpy as np
        >>> import superpix
        >>> images = [np.uint8([[0, 0, 255, 255]] * 3)]
        >>> graph = superpix.SuperpixelFeatures(2).fit(images).graphs(images)[0]
        >>> graph.edge_index.tolist(), graph.edges.tolist()
        ([[0, 1], [1, 0]], [[3.0, 100.0], [3.0, 100.0]])
        """
        pipeline, samples = self._start_prediction(X)
        return [
            Graph(nodes, *edges) for nodes, edges in pipeline.iterate_tables(samples, _find_edges)
        ]

    @fill_docstring
    def targets(
        self, X: Images, masks: Images, *, ignore_label: object = None
    ) -> tuple[Array, Array]:
        """Return the class and the image index of each row of `transform(X)`.

        Parameters
        ----------
        {X}
        masks : list of array-like or paths
        {masks}
        ignore_label : scalar or list, optional
            Pixels of this class are not counted. A superpixel with no other pixels gets it.

        Returns
        -------
        y : ndarray of shape (n_superpixels,)
            Each superpixel's most frequent class.
        groups : ndarray of shape (n_superpixels,)
            The index of its image, for cross-validation by groups.

        Examples
        --------
        >>> import superpix
        >>> from sklearn.datasets import load_sample_images
        >>> images = load_sample_images().images
        >>> model = superpix.SuperpixelFeatures(10).fit(images)
        >>> masks = [image.mean(axis=2) > 110 for image in images]
        >>> y, groups = model.targets(images, masks)
        >>> y.shape, int(groups[-1])
        ((20,), 1)
        """
        pipeline, samples = self._start_prediction(X)
        targets = Targets(
            to_list("masks", masks), len(samples), ignore_label, pipeline.image_schema.is_volume
        )
        classes = list(pipeline.iterate_summaries(samples, targets.find_majority_classes))
        return np.concatenate(classes), np.repeat(np.arange(len(classes)), list(map(len, classes)))
