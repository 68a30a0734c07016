"""`SuperpixelVectorizer`, which gives a feature vector for each image."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from superpix._defaults import DEFAULT_ALGORITHM
from superpix._docstrings import fill_docstring
from superpix._estimators.base import (
    SuperpixelEstimator,
    get_pipeline,
    set_pipeline,
    validate_input_features,
)
from superpix._estimators.output_config import OutputConfigMixin
from superpix._pipeline.training import fit_transformer
from superpix._regions import moments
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
from superpix._validation import validate_positive_integer

_MAX_LEVELS = 6


class RegionGeometry(NamedTuple):
    areas: Floats
    centroids: Floats  # in 0..1


def _measure_geometry(index: int, segmented: SegmentedImage) -> RegionGeometry:
    areas = segmented.moments[:, moments.AREA]
    return RegionGeometry(areas, (segmented.centroids + 0.5) / segmented.image.shape)


@fill_docstring
class SuperpixelVectorizer(OutputConfigMixin, SuperpixelEstimator):
    """Turn each image into one row, by pooling its superpixels' features.

    The row has each feature's mean and standard deviation over the image, and then its mean in each
    cell of each grid. A superpixel is weighted by its area, and belongs to the cell that holds its
    centroid. An empty cell gets the image's mean, and an image without data gets NaN.

    Parameters
    ----------
    {n_segments}
    {estimator_segmentation}
    features : str, function or a sequence of them, default="auto"
    {features}

        "auto" chooses groups that suit the images and generalize to others.
    levels : int, default=2
        1 is the whole image, 2 adds a 2 x 2 grid, 3 a 4 x 4 grid, and so on. In a volume the
        grids have three axes.
    {estimator_images}
    {estimator_running}

    Attributes
    ----------
    {estimator_attributes}

    See Also
    --------
    SuperpixelFeatures : A row for each superpixel.

    Examples
    --------
    >>> import superpix
    >>> from sklearn.datasets import load_sample_images
    >>> images = load_sample_images().images
    >>> from sklearn.linear_model import RidgeClassifier
    >>> from sklearn.pipeline import make_pipeline
    >>> model = make_pipeline(superpix.SuperpixelVectorizer(), RidgeClassifier())
    >>> model.fit(images, ["pagoda", "flower"]).predict(images).tolist()
    ['pagoda', 'flower']
    """

    __module__ = "superpix"
    _output_kind = "vectors"
    _fit_parameter_names = (*SuperpixelEstimator._fit_parameter_names, "levels")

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
        features: Features = "auto",
        levels: int = 2,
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
        self.levels = levels

    @fill_docstring
    def fit(self, X: Images, y: object = None) -> Self:
        """Learn the columns.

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
        >>> model = superpix.SuperpixelVectorizer(features="color").fit(images)
        >>> model.features_
        ('color',)
        """
        samples, settings = self._start_fit(X)
        set_pipeline(self, fit_transformer(samples, settings))
        return self

    @fill_docstring
    def transform(self, X: Images) -> Floats | pd.DataFrame:
        """Return a row for each image.

        Parameters
        ----------
        {X}

        Returns
        -------
        vectors : ndarray of shape (n_images, n_columns)
            Or a DataFrame, after `set_output`.

        Examples
        --------
        >>> import superpix
        >>> from sklearn.datasets import load_sample_images
        >>> images = load_sample_images().images
        >>> model = superpix.SuperpixelVectorizer(features="color").fit(images)
        >>> model.transform(images).shape
        (2, 72)
        """
        pipeline, samples = self._start_prediction(X)
        images = pipeline.iterate_tables(samples, _measure_geometry)
        return np.array([_pool_table(*image, self._list_grid_sizes()) for image in images])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the columns.

        Parameters
        ----------
        input_features : array-like of str, optional
            Only checked against the names seen in `fit`.

        Returns
        -------
        names : ndarray of str
            Such as `mean__area`, or `grid2_0_1__area` for the top right of a 2 x 2 grid.

        Examples
        --------
        >>> import superpix
        >>> from sklearn.datasets import load_sample_images
        >>> images = load_sample_images().images
        >>> model = superpix.SuperpixelVectorizer(features="color").fit(images)
        >>> model.get_feature_names_out()[0]
        'mean__mean_0'
        """
        pipeline = get_pipeline(self)
        validate_input_features(self, input_features)
        cells = [
            "_".join(map(str, (f"grid{size}", *cell)))
            for size in self._list_grid_sizes()
            for cell in np.ndindex((size,) * (3 if pipeline.image_schema.is_volume else 2))
        ]
        columns = pipeline.table_schema.columns
        return np.array(
            [f"{prefix}__{name}" for prefix in ("mean", "std", *cells) for name in columns], object
        )

    def _validate_own_parameters(self) -> None:
        if validate_positive_integer("levels", self.levels) > _MAX_LEVELS:
            raise ValueError(f"levels is {self.levels}; pass 1 to {_MAX_LEVELS}")

    def _list_grid_sizes(self) -> list[int]:
        return [2**level for level in range(1, self.levels)]


def _pool_table(table: Floats, geometry: RegionGeometry, grid_sizes: Iterable[int]) -> Floats:
    areas, centroids = geometry
    mean = areas @ table / areas.sum() if len(areas) else np.full(table.shape[1], np.nan)
    offsets, ndim = table - mean, centroids.shape[1]
    blocks = [mean, np.sqrt(areas @ offsets**2 / areas.sum()) if len(areas) else mean]
    for size in grid_sizes:
        cells = (centroids * size).astype(int) @ size ** np.arange(ndim)[::-1]
        weights = areas * (cells == np.arange(size**ndim)[:, None])
        blocks.append(
            (mean + weights @ offsets / np.maximum(weights.sum(axis=1), 1)[:, None]).ravel()
        )
    return np.concatenate(blocks)
