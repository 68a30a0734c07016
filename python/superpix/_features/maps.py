"""Groups that pool the feature map of a caller's function, such as a neural network."""

from functools import partial

from superpix._features.group import FeatureGroup
from superpix._image.image import Image
from superpix._regions.pooling import format_map_layout, pool_feature_map, to_feature_map
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Array, Floats, MapFunction


def get_function_name(function: MapFunction) -> str:
    unwrapped = function.func if isinstance(function, partial) else function
    return getattr(unwrapped, "__name__", type(unwrapped).__name__).strip("<>")


def compute_feature_map(function: MapFunction, image: Image) -> Array:
    advice = f"make {get_function_name(function)} return {format_map_layout(image.shape)}"
    if (values := function(image.to_array())) is None:
        raise TypeError(f"a function in features returned None; {advice}")
    return to_feature_map(values, image.shape, -1, advice)


def create_function_group(function: MapFunction, channel_count: int | None) -> FeatureGroup:
    """`channel_count` is None until `function` has been called once."""
    name = get_function_name(function)

    def measure_feature_map(segmented: SegmentedImage) -> Floats:
        feature_map = compute_feature_map(function, segmented.image)
        if channel_count not in (None, feature_map.shape[-1]):
            raise ValueError(
                f"{name} returned a map of shape {feature_map.shape}, but {channel_count} channels "
                f"before; make it return {format_map_layout(segmented.image.shape)}"
            )
        return pool_feature_map(feature_map, segmented.dense, segmented.count)

    return FeatureGroup(
        lambda _: [f"{name}_{index}" for index in range(channel_count or 0)], measure_feature_map
    )
