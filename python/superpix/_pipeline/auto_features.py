"""The feature groups that `features="auto"` stands for."""

import math

import numpy as np

from superpix._errors import ErrorSource
from superpix._features.table_schema import list_group_names, to_feature_list, validate_features
from superpix._pipeline.dataset_statistics import DatasetStatistics
from superpix._pipeline.settings import PipelineSettings
from superpix._pipeline.targets import Targets
from superpix._typing import MapFunction

_MAX_TEXTURE_CHANNELS = 8
_MIN_CONTEXT_IMAGES = 16  # from which a classifier can learn the composition of whole photos
_MAX_INSPECTED_MASKS, _MIN_CELL_COVERAGE = 32, 0.25


def resolve_features(
    settings: PipelineSettings, statistics: DatasetStatistics, targets: Targets | None
) -> tuple[str | MapFunction, ...]:
    """Return the groups and functions of `settings.features`, with "auto" replaced."""
    features = to_feature_list(settings.features)
    if "auto" in list_group_names(features):
        features = [item for item in features if callable(item) or item != "auto"]
        features += _choose_local_groups(settings, statistics)
        features += _choose_context_groups(settings, statistics, targets)
    return validate_features(features)


def _choose_local_groups(settings: PipelineSettings, statistics: DatasetStatistics) -> list[str]:
    """Return groups that are invariant to the extent and, with a count, to the resolution."""
    channel_count, is_volume = statistics.schema.channel_count, statistics.schema.is_volume
    if channel_count > _MAX_TEXTURE_CHANNELS:
        return ["color"]
    groups = [
        "color",
        "form",
        "grain" if settings.region_size is None and not is_volume else "texture",
    ]
    if channel_count == 1 and not is_volume and settings.color_space != "bands":
        groups += ["lab"]
    elif channel_count == 3 and statistics.has_photo_colors:
        groups += ["lab", "palette"]
    return groups


def _choose_context_groups(
    settings: PipelineSettings, statistics: DatasetStatistics, targets: Targets | None
) -> list[str]:
    if settings.output_kind == "vectors":  # pooling over the image already adds the context
        return []
    image_count = len(statistics.shapes)
    has_many_images = settings.region_size is None and image_count >= _MIN_CONTEXT_IMAGES
    if not (targets and has_many_images and statistics.are_photos):
        return ["surroundings"]
    return (
        ["composition", "position"]
        if _has_full_label_coverage(targets, image_count)
        else ["composition"]
    )


def _has_full_label_coverage(targets: Targets, mask_count: int) -> bool:
    """Return whether each cell of a 3 x 3 grid has labels in enough of the masks."""
    coverage = []
    for index in range(0, mask_count, math.ceil(mask_count / _MAX_INSPECTED_MASKS)):
        with ErrorSource(f"mask {index}"):
            is_labeled = targets.read_mask(index, None).is_valid
        rows = np.array_split(is_labeled, 3)
        coverage.append([cell.any() for row in rows for cell in np.array_split(row, 3, axis=1)])
    return bool(np.mean(coverage, axis=0).min() >= _MIN_CELL_COVERAGE)
