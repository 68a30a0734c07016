"""The schema of a feature table: its groups, their column names and their computation."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
lazy import pandas as pd

from superpix import _core
from superpix._features import (
    colors,
    context,
    distributions,
    palette,
    saliency,
    shapes,
    texture,
    volume_shapes,
    volume_texture,
)
from superpix._features.group import FeatureGroup
from superpix._features.maps import create_function_group
from superpix._image.image import Image
from superpix._image.normalization import Normalization
from superpix._regions import moments
from superpix._regions.regions import Regions
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Array, Features, Floats, MapFunction, ValueRanges
from superpix._validation import validate_choice

type Feature = str | MapFunction  # a group's name, or a caller's function

GROUPS = frozendict(
    color=colors.COLOR,
    shape=shapes.SHAPE,
    form=shapes.FORM,
    position=shapes.POSITION,
    lab=colors.LAB,
    palette=palette.PALETTE,
    quantiles=distributions.QUANTILES,
    histogram=distributions.HISTOGRAM,
    texture=texture.TEXTURE,
    grain=texture.GRAIN,
    saliency=saliency.SALIENCY,
)
_VOLUME_GROUPS = frozendict(
    {name: group for name, group in GROUPS.items() if name not in ("grain", "saliency")},
    shape=volume_shapes.SHAPE,
    form=volume_shapes.FORM,
    position=volume_shapes.POSITION,
    texture=volume_texture.TEXTURE,
)
GROUP_NAMES = (*GROUPS, *context.SCOPES_BY_GROUP)


class Measurements(NamedTuple):
    """The input of `TableSchema.finalize` for one image."""

    area: Floats
    groups: list[Array]  # the result of each group's `measure`
    relations: context.RegionRelations | None  # None without context scopes


@dataclass(frozen=True)
class TableSchema:
    features: tuple[Feature, ...]
    channel_names: tuple[str, ...]
    value_range: ValueRanges | None
    is_volume: bool = False
    grain_size: float | None = None  # in pixels, if a model has fixed it
    map_channels: tuple[int, ...] | None = None  # each function's channel count, once it is known

    @classmethod
    def from_parameters(
        cls,
        features: Features,
        channel_count: int,
        dtype: np.dtype,
        channel_names: Sequence[str] | None = None,
        value_range: object = None,
        is_volume: bool = False,
    ) -> Self:
        features = validate_features(features)
        normalization = Normalization.from_parameters("auto", value_range)
        ranges = normalization.get_declared_ranges(channel_count, dtype)
        for name in list_group_names(features):
            if is_volume and name in GROUPS and name not in _VOLUME_GROUPS:
                raise ValueError(
                    f"the group {name!r} supports 2-D images only; remove it from features"
                )
            if name in GROUPS and GROUPS[name].needs_gray_or_rgb and channel_count not in (1, 3):
                raise ValueError(
                    f"the group {name!r} needs a gray or RGB image, not {channel_count} channels; "
                    "remove it from features"
                )
        if ranges is None and (names := list_groups_needing_range(features)):
            raise ValueError(
                f"the group {names[0]!r} needs the values of black and white, which {dtype} does "
                "not define; pass value_range=(low, high) or --value-range"
            )
        return cls(
            features, _validate_channel_names(channel_names, channel_count), ranges, is_volume
        )

    @cached_property
    def functions(self) -> list[MapFunction]:
        return [feature for feature in self.features if callable(feature)]

    @cached_property
    def _group_names(self) -> list[str]:
        return [name for name in list_group_names(self.features) if name in GROUPS]

    @property
    def groups(self) -> list[FeatureGroup]:
        """The groups that measure the image. Not cached, because they are not picklable."""
        registry = _VOLUME_GROUPS if self.is_volume else GROUPS
        groups = [registry[name] for name in self._group_names]
        if self.functions:
            channel_counts = self.map_channels or [None] * len(self.functions)
            groups += map(create_function_group, self.functions, channel_counts, strict=True)
        return groups

    def replace_map_channels(self, measurements: Measurements) -> Self:
        """Return the schema with the channel count that each function has in `measurements`."""
        if not self.functions:
            return self
        pooled_maps = measurements.groups[-len(self.functions) :]
        return replace(self, map_channels=tuple(values.shape[1] for values in pooled_maps))

    @cached_property
    def context_scopes(self) -> list[str]:
        """The scopes over which the columns of `groups` are also averaged."""
        return context.list_scopes(list_group_names(self.features))

    @property
    def supports_chunks(self) -> bool:
        """Whether the table can be pooled from the parts of regions in different tiles."""
        return not self.context_scopes and all(group.pool for group in self.groups)

    @property
    def is_local(self) -> bool:
        """Whether no column depends on the image's extent or on all of its content."""
        has_local_scopes = all(scope in context.LOCAL_SCOPES for scope in self.context_scopes)
        return has_local_scopes and all(group.is_local for group in self.groups)

    @property
    def columns(self) -> list[str]:
        names = [name for group in self.groups for name in group.list_columns(self.channel_names)]
        names += context.list_context_columns(names, self.context_scopes)
        if self.functions and len(set(names)) < len(names):
            duplicate = Counter(names).most_common(1)[0][0]
            raise ValueError(
                f"two columns would be called {duplicate}; rename a function in features"
            )
        return names

    def create_segmented_image(
        self,
        image: Image,
        regions: Regions,
        *,
        colors: _core.Colors | None = None,
        boundary_map: _core.BoundaryMap | None = None,
    ) -> SegmentedImage:
        return SegmentedImage(
            image,
            regions,
            self.value_range,
            self.grain_size,
            colors=colors,
            boundary_map=boundary_map,
        )

    def measure(self, segmented: SegmentedImage) -> Measurements:
        groups = [group.measure(segmented) for group in self.groups]
        relations = None
        if self.context_scopes:
            relations = context.RegionRelations.from_segmented_image(segmented, self.context_scopes)
        return Measurements(segmented.moments[:, moments.AREA], groups, relations)

    def finalize(self, images: Sequence[Measurements]) -> Floats:
        """Return the rows of all `images`. Batching them saves NumPy calls on small images."""
        blocks = [
            group.finalize(np.concatenate([image.groups[index] for image in images]))
            for index, group in enumerate(self.groups)
        ]
        table = np.concatenate(blocks, axis=1, dtype=np.float64)
        areas = [image.area for image in images]
        if self.context_scopes:
            relations = [image.relations for image in images if image.relations]
            table = context.append_context_columns(table, areas, relations, self.context_scopes)
        table[np.concatenate(areas) == 0] = np.nan
        return table

    def compute_table(self, image: Image, regions: Regions) -> Floats:
        return self.finalize([self.measure(self.create_segmented_image(image, regions))])

    def to_data_frame(self, ids: Array, values: Floats) -> pd.DataFrame:
        # The cache would keep a function alive, and with it possibly a large network.
        columns = self.columns if self.functions else _get_column_index(self).view()
        return pd.DataFrame(values, pd.Index(ids, name="label"), columns, copy=False)


@lru_cache(maxsize=16)  # building the index takes a tenth of the time for a small image
def _get_column_index(schema: TableSchema) -> pd.Index:
    return pd.Index(schema.columns)


def to_feature_list(features: Features) -> list[Feature]:
    if isinstance(features, str) or callable(features) or not isinstance(features, Iterable):
        return [features]
    return list(features)


def validate_features(features: Features) -> tuple[Feature, ...]:
    """Return `features` in column order: the groups, the functions, then the context groups."""
    features = to_feature_list(features)
    functions = [feature for feature in features if callable(feature)]
    names = {
        validate_choice("a feature group", feature, GROUP_NAMES)
        for feature in features
        if not callable(feature)
    }
    if names.isdisjoint(GROUPS) and not functions:
        problem = f"has nothing for {min(names)!r} to average" if names else "is empty"
        raise ValueError(f"features {problem}; pass one or more of {', '.join(GROUPS)}")
    return (
        *(name for name in GROUPS if name in names),
        *functions,
        *(name for name in context.SCOPES_BY_GROUP if name in names),
    )


def list_group_names(features: Iterable[Feature]) -> list[str]:
    return [feature for feature in features if isinstance(feature, str)]


def list_groups_needing_range(features: Iterable[Feature]) -> list[str]:
    return [
        name for name in list_group_names(features) if name in GROUPS and GROUPS[name].needs_range
    ]


def _validate_channel_names(names: Sequence[str] | None, channel_count: int) -> tuple[str, ...]:
    """Return `names` as strings. The default is the channel indices."""
    texts = tuple(map(str, range(channel_count) if names is None else names))
    if len(texts) != channel_count or len(set(texts)) != channel_count:
        raise ValueError(
            f"channel_names is {texts}; pass {channel_count} distinct names, one for each channel"
        )
    return texts
