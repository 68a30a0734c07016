"""The column indices of `SegmentedImage.moments`; see cpp/measure/moments.hpp."""

from superpix import _core

AREA = _core.REGION_SHAPE["area"].start
CENTROID = _core.REGION_SHAPE["centroid"]
BOX = _core.REGION_SHAPE["box"]
SIDES = _core.REGION_SHAPE["sides"]
COVARIANCE = _core.REGION_SHAPE["covariance"]
GEOMETRY = slice(0, max(columns.stop for columns in _core.REGION_SHAPE.values()))
BANDS = slice(GEOMETRY.stop, None)

# Each slice selects one statistic of every channel from the BANDS columns.
MEANS, VARIANCES, MINIMA, MAXIMA = (
    slice(_core.CHANNEL_STATISTICS[name].start, None, len(_core.CHANNEL_STATISTICS))
    for name in ("mean", "variance", "min", "max")
)
