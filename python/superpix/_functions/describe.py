"""`describe`, which computes the feature table of a label map."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from superpix._docstrings import fill_docstring
from superpix._features.table_schema import TableSchema
from superpix._inputs.adapters import open_image
from superpix._inputs.images import get_spatial_ndim, load_image
from superpix._inputs.object_types import is_chunked
from superpix._regions.regions import to_regions
from superpix._typing import ChannelAxis, Features, ImageLike
lazy from superpix._chunked.arrays import describe_array


@fill_docstring
def describe(
    image: ImageLike,
    labels: ArrayLike,
    *,
    features: Features = ("color", "shape"),
    channel_order: str = "rgb",
    channel_axis: ChannelAxis = "auto",
    channel_names: Sequence[str] | None = None,
    value_range: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
) -> pd.DataFrame:
    """Compute a table of features with one row per superpixel.

    Parameters
    ----------
    {image}
    {labels}
    features : str, callable or a sequence of them, default=("color", "shape")
    {features}
    {channels}
    {channel_names}
    value_range : (low, high), or one such pair per channel, optional
        The values that correspond to black and white. Unless the image is uint8 or bool, it is
        required by the groups "lab", "palette", "histogram", "texture", "grain" and "saliency".
    {spacing}

    Returns
    -------
    table : pandas.DataFrame
        One row per label that occurs in `labels`, indexed by label. The row of a label without
        valid pixels is all NaN. Dask arrays give a Dask DataFrame, and support only the feature
        groups that can be computed tile by tile.

    See Also
    --------
    paint : Convert a column of the table to an image.
    SuperpixelFeatures : Segment and describe many images.

    Examples
    --------
    >>> import numpy as np
    >>> import superpix
    >>> image, labels = np.array([[1, 3, 8]]), np.array([[0, 0, 1]])
    >>> superpix.describe(image, labels)["mean_0"].tolist()
    [2.0, 8.0]
    """
    spatial_ndim = get_spatial_ndim(spacing, np.ndim(labels))
    with open_image(image, channel_order, channel_axis, spatial_ndim) as source:
        metadata = source.metadata
        names = metadata.channel_names if channel_names is None else channel_names
        schema = TableSchema.from_parameters(
            features, metadata.channel_count, metadata.dtype, names, value_range, metadata.is_volume
        )
        if not metadata.is_volume and (source.is_chunked or is_chunked(labels)):
            return describe_array(source, labels, schema, spacing)
        loaded_image = load_image(source, None, spacing)
    regions = to_regions(labels, metadata).restrict(loaded_image.valid)
    measures = schema.measure(schema.create_segmented_image(loaded_image, regions))
    values = schema.finalize([measures])
    return schema.replace_map_channels(measures).to_data_frame(regions.ids, values)
