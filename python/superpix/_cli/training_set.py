"""The images and masks of `superpix train`, and their folds for cross-validation."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from superpix._chunked.tile_grid import iterate_tiles
from superpix._cli.input_files import InputFiles, MapFiles
from superpix._cli.segmented_file import needs_chunks
from superpix._errors import InputError
from superpix._image.class_map import parse_ignored_labels
from superpix._image.metadata import Metadata
from superpix._image.source import ImageSource
from superpix._inputs.class_maps import to_class_map
from superpix._inputs.shapes import find_used_shapes, report_unused_shapes
from superpix._io.read.annotations import Annotations
from superpix._io.read.formats import open_file
from superpix._io.read.image_file import ImageFile, get_full_window
from superpix._io.vector_formats import is_vector_file
from superpix._pipeline.image_reader import Sample
from superpix._typing import Array, Flags, Source, Window, get_window_shape

# Of a large raster, only the tiles that hold a shape are read. Sizes count superpixels.
_TILE_SIZE, _MARGIN_SIZE, _MIN_TILE_PIXELS = 32, 6, 256


class _FileWindow(ImageSource):
    """A window of a file. It is read on each use, so that many windows take no memory."""

    def __init__(self, file: ImageFile, window: Window) -> None:
        self.paths, self._read = file.paths, partial(file.read_detached, window)
        self.metadata = file.metadata.replace_shape(get_window_shape(window))

    def read_raw(self, window: Window | None = None) -> Array:
        return self._read()


class _ShapeMask(ImageSource):
    """The selected shapes in `core`, as a mask of `window`. It is rasterized on each use."""

    def __init__(
        self, shapes: Annotations, core: Window, window: Window, offset: int, is_selected: Flags
    ) -> None:
        self._shapes, self._core, self._window = shapes, core, window
        self._is_selected = is_selected[offset:]
        self.classes = shapes.classes
        self.metadata = Metadata(get_window_shape(window), 1, np.dtype(np.int32))

    def read_raw(self, window: Window | None = None) -> Array:
        margins = [
            (inner.start - outer.start, outer.stop - inner.stop)
            for inner, outer in zip(self._core, self._window, strict=True)
        ]
        indices = np.pad(self._shapes.rasterize(self._core), margins, constant_values=-1)
        return np.where(self._is_selected[indices], indices, -1)[..., None]


@dataclass(frozen=True, slots=True)
class LabeledImage:
    image: Sample
    groups: Array  # to which its labeled pixels belong
    create_mask: Callable[[Flags], object]  # from a flag for each group of the training set


@dataclass(frozen=True, slots=True)
class TrainingSet:
    """A group is an image, a shape or a labeled patch. A fold holds whole groups."""

    images: list[LabeledImage]
    strata: Array  # of each group; the folds share each stratum evenly
    group_kind: str

    @property
    def groups(self) -> Array:
        return np.unique(np.concatenate([item.groups for item in self.images]))

    def select_groups(self, is_selected: Flags | None = None) -> tuple[list[Any], list[Any]]:
        """Return X and y for the selected groups, or for all."""
        is_selected = np.ones(len(self.strata), bool) if is_selected is None else is_selected
        items = [item for item in self.images if is_selected[item.groups].any()]
        return [item.image for item in items], [item.create_mask(is_selected) for item in items]

    def split_folds(self, fold_count: int) -> list[Flags]:
        """Return which groups each fold holds. They are assigned round-robin within strata."""
        groups = np.random.default_rng(0).permutation(self.groups)
        groups = groups[np.argsort(self.strata[groups], kind="stable")]
        fold_count, all_groups = min(fold_count, len(groups)), np.arange(len(self.strata))
        return [np.isin(all_groups, groups[index::fold_count]) for index in range(fold_count)]


def create_training_set(
    inputs: InputFiles,
    masks: MapFiles,
    field: str | None,
    layer: str | None,
    ignore_label: object,
    region_size: float | None,
) -> TrainingSet:
    """`region_size` is in pixels. Without one, a large raster cannot be read in tiles."""
    pairs = [(inputs.get_source(path), masks.find_map(path)) for path in inputs.paths]
    if unused := sorted(set(masks.files) - {mask for _, mask in pairs}):
        others = f" and {len(unused) - 1} more" * (len(unused) > 1)
        raise ValueError(
            f"there is no image for the mask {unused[0]}{others}; add it, or move the mask"
        )
    are_vectors = [is_vector_file(mask) for _, mask in pairs]
    if all(are_vectors):
        return _group_by_shapes(pairs, field, layer, region_size)
    if any(are_vectors):
        raise InputError(
            pairs[are_vectors.index(True)][1],
            "the file holds shapes, but other masks are rasters; use one kind",
        )
    if (field, layer) != (None, None):
        raise InputError(
            pairs[0][1], "--field and --layer apply only to vector files; leave them out"
        )
    if len(pairs) == 1:
        return _group_by_patches(*pairs[0], ignore_label)
    images = [
        LabeledImage(source, np.array([index]), partial(_get_mask_path, mask))
        for index, (source, mask) in enumerate(pairs)
    ]
    return TrainingSet(images, np.zeros(len(pairs)), "images")


def _get_mask_path(path: str, is_selected: Flags) -> str:
    return path


def _group_by_patches(source: Source, path: str, ignore_label: object) -> TrainingSet:
    """The groups of a single image are the connected components of its labeled pixels."""
    with open_file(source) as file:
        mask = to_class_map(path, file.metadata).ignore(parse_ignored_labels(ignore_label))
    classes, is_labeled = mask.classes.take(mask.indices), mask.is_valid
    patches, patch_count = ndimage.label(is_labeled, np.ones((3,) * is_labeled.ndim))
    if not patch_count:
        raise InputError(path, "the mask has no labeled pixel; check --ignore-label")
    strata = np.empty(patch_count, classes.dtype)
    strata[patches[is_labeled] - 1] = classes[is_labeled]

    def create_mask(is_selected: Flags) -> Array:
        return np.ma.array(classes, mask=~np.append(False, is_selected)[patches])

    return TrainingSet(
        [LabeledImage(source, np.arange(patch_count), create_mask)], strata, "labeled patches"
    )


def _group_by_shapes(
    pairs: Sequence[tuple[Source, str]],
    field: str | None,
    layer: str | None,
    region_size: float | None,
) -> TrainingSet:
    images: list[LabeledImage] = []
    strata: list[Array] = []
    sources_by_path = defaultdict(list)
    for source, path in pairs:
        sources_by_path[path].append(source)
    for path, sources in sources_by_path.items():
        shapes, offset = Annotations.read(path, field, layer), sum(map(len, strata))
        labeled = [
            item
            for source in sources
            for item in _iterate_windows(source, shapes, offset, region_size)
        ]
        if not labeled:
            raise InputError(path, "no shape lies on an image; check its coordinate system")
        report_unused_shapes(shapes, np.concatenate([item.groups for item in labeled]) - offset)
        images += labeled
        strata.append(shapes.classes)
    return TrainingSet(images, np.concatenate(strata), "shapes")


def _iterate_windows(
    source: Source, shapes: Annotations, offset: int, region_size: float | None
) -> Iterator[LabeledImage]:
    """Yield the image, or its tiles, where shapes label it. Their groups start at `offset`."""
    with open_file(source) as file:
        shapes, shape = shapes.project(file.metadata), file.metadata.shape
        tiles = None
        if region_size is not None and needs_chunks(file, uses_cluster=False):
            tile_size = max(round(_TILE_SIZE * region_size), _MIN_TILE_PIXELS)
            tiles = iterate_tiles(shape, tile_size, round(_MARGIN_SIZE * region_size))
        for core, window in tiles or [(get_full_window(shape),) * 2]:
            if len(shapes.find_near(core)) and len(
                used := find_used_shapes(shapes.rasterize(core), file, core)
            ):
                image = _FileWindow(file, window) if tiles else source
                yield LabeledImage(
                    image, offset + used, partial(_ShapeMask, shapes, core, window, offset)
                )
