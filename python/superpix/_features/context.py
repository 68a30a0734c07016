"""The groups `surroundings`, `context` and `composition`: averages of the other groups' columns.

A scope says over which regions to average, and its name is the prefix of the resulting columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Self

import numpy as np

from superpix import _core
from superpix._regions.graph import AdjacencyEdges, average_by_similarity, sample_evenly
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Floats

SCOPES_BY_GROUP = frozendict(
    surroundings=("near", "far"),
    context=("near", "far", "image"),
    composition=("alike", "far", "image", "spread"),
)
# The iterations of neighbor averaging in each local scope. Other scopes cover the whole image.
LOCAL_SCOPES = frozendict(near=1, far=6)
_MAX_LANDMARKS = 256  # the scope "alike" averages this many regions, which keeps its cost linear
# The weights of the appearance features. A region's weight decays as exp(-distance).
_LIGHTNESS_WEIGHT, _CHROMA_WEIGHT, _DEVIATION_WEIGHT = 0.1, 0.2, 2


@dataclass(frozen=True, slots=True)
class RegionRelations:
    """The adjacency and similarity of the regions of one image."""

    edges: AdjacencyEdges
    appearance: Floats | None  # only for the scope "alike"

    @classmethod
    def from_segmented_image(cls, segmented: SegmentedImage, scopes: Sequence[str]) -> Self:
        if "alike" not in scopes:
            return cls(segmented.adjacency_edges, None)
        means, variances = segmented.color_moments[:, ::2], segmented.color_moments[:, 1::2]
        chroma_weight = _CHROMA_WEIGHT if segmented.colors.lab else _LIGHTNESS_WEIGHT
        weights = np.resize([_LIGHTNESS_WEIGHT, chroma_weight, chroma_weight], means.shape[1])
        deviations = _DEVIATION_WEIGHT * np.log(np.sqrt(variances) + 1)
        return cls(segmented.adjacency_edges, np.hstack([means * weights, deviations]))


def list_scopes(group_names: Sequence[str]) -> list[str]:
    scopes = (scope for name in group_names for scope in SCOPES_BY_GROUP.get(name, ()))
    return list(dict.fromkeys(scopes))


def list_context_columns(base_columns: Sequence[str], scopes: Sequence[str]) -> list[str]:
    return [f"{scope}_{name}" for scope in scopes for name in base_columns]


def append_context_columns(
    table: Floats,
    image_areas: Sequence[Floats],
    image_relations: Sequence[RegionRelations],
    scopes: Sequence[str],
) -> Floats:
    """Return `table`, which has the rows of several images, with a block of columns per scope."""
    area = np.concatenate(image_areas)
    offsets = np.cumsum([0, *map(len, image_areas)])
    values = table if area.all() else np.where(area[:, None] > 0, table, 0)
    result = np.empty((len(table), (1 + len(scopes)) * table.shape[1]))
    base_block, *scope_blocks = np.split(result, 1 + len(scopes), axis=1)
    base_block[:], blocks = table, dict(zip(scopes, scope_blocks, strict=True))

    image_edges = [relations.edges for relations in image_relations]
    pairs = np.concatenate(
        [edges.pairs + int(offset) for edges, offset in zip(image_edges, offsets, strict=False)]
    )
    lengths = np.concatenate([edges.lengths for edges in image_edges], dtype=float)
    for scope in blocks.keys() & LOCAL_SCOPES.keys():
        iterations = LOCAL_SCOPES[scope]
        blocks[scope][:] = _core.diffuse_values(
            pairs, lengths, np.zeros(len(values)), values, iterations
        )
    if "image" in blocks:
        for rows, relations in zip(starmap(slice, pairwise(offsets)), image_relations, strict=True):
            weights = area[rows] / max(area[rows].sum(), 1)
            blocks["image"][rows] = means = weights @ values[rows]
            if "spread" in blocks:
                blocks["spread"][rows] = np.sqrt(weights @ np.square(values[rows] - means))
            if "alike" in blocks:
                blocks["alike"][rows] = _average_similar_regions(
                    values[rows], area[rows], relations.appearance
                )
    return result


def _average_similar_regions(values: Floats, area: Floats, appearance: Floats | None) -> Floats:
    landmarks = sample_evenly(np.flatnonzero(area), _MAX_LANDMARKS)
    if appearance is None or not len(landmarks):
        return values
    return average_by_similarity(appearance, landmarks, area[landmarks], values[landmarks])
