"""The methods of the estimators that have a table row for each superpixel."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from superpix._docstrings import fill_docstring
from superpix._estimators.base import SuperpixelEstimator, get_pipeline, validate_input_features
from superpix._inputs.xarray_output import attach_coordinates
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Array, Floats, Images, Labels


def _get_ids(index: int, segmented: SegmentedImage) -> Array:
    return segmented.regions.ids


def _paint_labels(index: int, segmented: SegmentedImage) -> Array:
    ids = segmented.regions.ids
    labels = segmented.regions.paint(
        ids.astype(np.int32) if ids.max(initial=0) < 2**31 else ids, -1
    )
    return attach_coordinates(labels, segmented.image.metadata.coordinates)


class SuperpixelTables(SuperpixelEstimator):
    @fill_docstring
    def segment(self, X: Images) -> list[Labels]:
        """Return the superpixels that the rows describe.

        Parameters
        ----------
        {X}

        Returns
        -------
        labels : list of ndarray of shape (H, W) or (D, H, W)
            A label map for each image, with -1 where there is no data.

        Examples
        --------
        >>> import superpix
        >>> from sklearn.datasets import load_sample_images
        >>> images = load_sample_images().images
        >>> model = superpix.SuperpixelFeatures(10).fit(images)
        >>> int(model.segment(images)[0].max())
        9
        """
        pipeline, samples = self._start_prediction(X)
        return list(pipeline.iterate_summaries(samples, _paint_labels))

    @fill_docstring
    def table(self, X: Images) -> pd.DataFrame:
        """Return the feature table as a DataFrame that identifies each row.

        Parameters
        ----------
        {X}

        Returns
        -------
        table : pandas.DataFrame
            Its first columns are `image`, the index in X, and `superpixel`, the label.

        Examples
        --------
        >>> import superpix
        >>> from sklearn.datasets import load_sample_images
        >>> images = load_sample_images().images
        >>> model = superpix.SuperpixelFeatures(10).fit(images)
        >>> model.table(images).columns[:3].tolist()
        ['image', 'superpixel', 'mean_0']
        """
        values, keys = self._compute_table(X)
        features = pd.DataFrame(values, columns=self.get_feature_names_out(), copy=False)
        return pd.concat([pd.DataFrame(keys), features], axis=1)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the feature columns.

        Parameters
        ----------
        input_features : array-like of str, optional
            Only checked against the names seen in `fit`.

        Returns
        -------
        names : ndarray of str
            In the order of the columns.

        Examples
        --------
        >>> import superpix
        >>> from sklearn.datasets import load_sample_images
        >>> images = load_sample_images().images
        >>> model = superpix.SuperpixelFeatures(10).fit(images)
        >>> model.get_feature_names_out()[0]
        'mean_0'
        """
        columns = get_pipeline(self).table_schema.columns
        validate_input_features(self, input_features)
        return np.array(columns, dtype=object)

    def _compute_table(self, X: Images) -> tuple[Floats, dict[str, Array]]:
        """Return the rows of all images, and the columns that identify each row."""
        pipeline, samples = self._start_prediction(X)
        tables, ids = zip(*pipeline.iterate_tables(samples, _get_ids), strict=True)
        image_indices = np.repeat(np.arange(len(ids)), list(map(len, ids)))
        return np.concatenate(tables), {"image": image_indices, "superpixel": np.concatenate(ids)}
