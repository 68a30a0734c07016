"""`SuperpixelClassifier`, which gives a class for each pixel."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from superpix._defaults import DEFAULT_ALGORITHM
from superpix._docstrings import fill_docstring
from superpix._estimators.base import set_pipeline
from superpix._estimators.parameters import convert_c_to_alpha, route_to_last_step
from superpix._estimators.samples import to_list
from superpix._estimators.tables import SuperpixelTables
from superpix._models.builtin import create_estimator
from superpix._pipeline.painters import ClassPainter, Painter, paint_probabilities
from superpix._pipeline.prediction import compute_accuracy, predict_maps
from superpix._pipeline.training import fit_classifier
from superpix._typing import AlgorithmLike, Array, ChannelAxis, Features, Images, MapFunction


# With ClassifierMixin, scikit-learn would try to stratify its folds by the masks.
@fill_docstring
class SuperpixelClassifier(SuperpixelTables):
    """Classify every pixel, by classifying superpixels.

    Parameters
    ----------
    estimator : "linear", "forest", "boosting" or scikit-learn classifier, optional
        It sees a DataFrame with a row for each superpixel, and its `predict` decides the classes.
        The default is "linear", a scaled logistic regression. The parameters of a named estimator
        can be set as `estimator__C` and so on.
    n_segments : int, optional
        The number of superpixels in each image. By default a 2-D image gets 200, and a volume gets
        supervoxels of 6 voxels per side.
    {estimator_segmentation}
    features : str, function or a sequence of them, default="auto"
    {features}

        "auto" chooses groups that suit the images and generalize to others.
    {estimator_images}
    smoothing : float, default=1.0
        The strength with which similar neighbors are smoothed toward one class; 0 turns it off.
        `fit` learns from the masks how similar they must be.
    context_jitter : float, default=1.0
        The strength of the seeded noise that training adds to the columns; 0 turns it off. It keeps
        the estimator from recognizing the training images, and from overfitting to scribbles.
    ignore_label : scalar or list, optional
        The value of unlabeled pixels in the masks, such as those between scribbles.
    memory : str or joblib.Memory, optional
        A directory in which to cache the tables, so that a search over `smoothing` or the estimator
        computes them once. It is unused if `features`, `edges` or `algorithm` holds a function.
    {estimator_running}

    Attributes
    ----------
    estimator_ : scikit-learn classifier
        The fitted clone of `estimator`. After `load`, that of "forest" or "boosting" is an
        equivalent classifier that predicts from the saved arrays.
    classes_ : ndarray
        The classes, sorted.
    {estimator_attributes}

    See Also
    --------
    read_mask : How mask files are read.

    Examples
    --------
    >>> import superpix
    >>> from sklearn.datasets import load_sample_images
    >>> images = load_sample_images().images
    >>> masks = [image.mean(axis=2) > 110 for image in images]
    >>> model = superpix.SuperpixelClassifier().fit(images, masks)
    >>> model.predict(images)[0].shape
    (427, 640)
    """

    __module__ = "superpix"
    _output_kind = "classes"
    _fit_parameter_names = (*SuperpixelTables._fit_parameter_names, "estimator", "context_jitter")

    def __init__(
        self,
        estimator: BaseEstimator | str | None = None,
        n_segments: int | None = None,
        *,
        region_size: float | None = None,
        spacing: ArrayLike | None = None,
        algorithm: AlgorithmLike = DEFAULT_ALGORITHM,
        compactness: float | None = None,
        edges: MapFunction | None = None,
        algorithm_params: dict[str, object] | None = None,
        features: Features = "auto",
        color_space: str = "auto",
        value_range: ArrayLike | None = None,
        channel_order: str = "rgb",
        channel_axis: ChannelAxis = "auto",
        channel_names: Sequence[str] | None = None,
        image_shape: tuple[int, ...] | None = None,
        smoothing: float = 1.0,
        context_jitter: float = 1.0,
        ignore_label: object = None,
        memory: object = None,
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
        self.estimator = estimator
        self.smoothing = smoothing
        self.context_jitter = context_jitter
        self.ignore_label = ignore_label
        self.memory = memory

    @property
    def estimator_(self) -> BaseEstimator:
        return self._get_fitted_pipeline().get_predictor().classifier.estimator

    @estimator_.setter
    def estimator_(self, estimator: BaseEstimator) -> None:
        self._pipeline = self._get_fitted_pipeline().replace_estimator(estimator)

    @property
    def classes_(self) -> Array:
        return self._get_fitted_pipeline().get_predictor().classes

    def set_params(self, **params: object) -> Self:
        """Set parameters, also those of the default estimator.

        Parameters
        ----------
        **params
            If the estimator is the default or a Pipeline, `estimator__C` is its last step's `C`.

        Returns
        -------
        self : object
            The estimator.

        Examples
        --------
        >>> import superpix
        >>> superpix.SuperpixelClassifier().set_params(estimator__tol=0.5).estimator[-1].tol
        0.5
        """
        nested = {
            name.removeprefix("estimator__"): params.pop(name)
            for name in list(params)
            if name.startswith("estimator__")
        }
        super().set_params(**params)
        if nested:
            estimator: Any = self.estimator
            if estimator is None or isinstance(estimator, str):
                estimator = create_estimator(estimator)
            nested = convert_c_to_alpha(estimator, route_to_last_step(estimator, nested))
            self.estimator = estimator.set_params(**nested)
        return self

    @fill_docstring
    def fit(self, X: Images, y: Images) -> Self:
        """Learn from images and their masks.

        Parameters
        ----------
        {X}
        y : list of array-like or paths
        {masks}

        Returns
        -------
        self : object
            The fitted estimator.

        Examples
        --------
        >>> import superpix
        >>> from sklearn.datasets import load_sample_images
        >>> images = load_sample_images().images
        >>> masks = [image.mean(axis=2) > 110 for image in images]
        >>> model = superpix.SuperpixelClassifier().fit(images, masks)
        >>> model.classes_.tolist()
        [False, True]
        """
        samples, settings = self._start_fit(X)
        estimator = create_estimator(self.estimator)
        set_pipeline(self, fit_classifier(samples, to_list("masks", y), settings, estimator))
        return self

    @fill_docstring
    def predict(self, X: Images) -> list[Array] | Array:
        """Predict a mask of classes for each image.

        Parameters
        ----------
        {X}

        Returns
        -------
        masks : list of ndarray of shape (H, W)
            One array, if X is one. Pixels without data get `ignore_label`, or else are masked.
            An image in a Dask array gives a lazy mask.

        Examples
        --------
        >>> import superpix
        >>> from sklearn.datasets import load_sample_images
        >>> images = load_sample_images().images
        >>> masks = [image.mean(axis=2) > 110 for image in images]
        >>> model = superpix.SuperpixelClassifier().fit(images, masks)
        >>> model.predict(images)[0].dtype
        dtype('bool')
        """
        return self._predict_maps(
            X, ClassPainter.from_ignore_label(self.classes_, self.ignore_label)
        )

    @fill_docstring
    def predict_proba(self, X: Images) -> list[Array] | Array:
        """Predict each pixel's probability of each class.

        Parameters
        ----------
        {X}

        Returns
        -------
        maps : list of ndarray of float32, of shape (H, W, n_classes)
            One array, if X is one. Pixels without data are NaN. An image in a Dask array gives a
            lazy map.

        Examples
        --------
        >>> import superpix
        >>> from sklearn.datasets import load_sample_images
        >>> images = load_sample_images().images
        >>> masks = [image.mean(axis=2) > 110 for image in images]
        >>> model = superpix.SuperpixelClassifier().fit(images, masks)
        >>> model.predict_proba(images)[0].shape
        (427, 640, 2)
        """
        return self._predict_maps(X, paint_probabilities)

    @fill_docstring
    def score(self, X: Images, y: Images, sample_weight: ArrayLike | None = None) -> float:
        """Return the fraction of labeled pixels with data that get their true class.

        Parameters
        ----------
        {X}
        y : list of array-like or paths
        {masks}
        sample_weight : array-like of shape (n_images,), optional
            The weight of each image's pixels.

        Returns
        -------
        accuracy : float
            From 0 to 1.

        Examples
        --------
        >>> import superpix
        >>> from sklearn.datasets import load_sample_images
        >>> images = load_sample_images().images
        >>> masks = [image.mean(axis=2) > 110 for image in images]
        >>> model = superpix.SuperpixelClassifier().fit(images, masks)
        >>> model.score(images, masks) > 0.9
        True
        """
        return compute_accuracy(*self._start_prediction(X), to_list("masks", y), sample_weight)

    def _predict_maps(self, X: Images, paint: Painter) -> list[Array] | Array:
        """Return a list, or one array if X is one."""
        maps = predict_maps(*self._start_prediction(X), paint)
        if not isinstance(X, np.ndarray) or X.dtype.kind not in "buif":
            return maps
        return np.ma.stack(maps) if any(map(np.ma.isMaskedArray, maps)) else np.stack(maps)
