"""Augmenting a classifier's training set with other views of its images, and with noise."""

from collections.abc import Iterator, Sequence

import numpy as np

from superpix._image.class_map import ClassMap
from superpix._image.image import Image
from superpix._typing import Array, Flags, Floats

_CROP_FRACTIONS = 0.55, 0.85  # the range of a crop's size along each axis
_MIN_SUPERPIXEL_SIZE = 4  # in a view, in pixels
# The amplitudes in `add_context_noise`, which were chosen on MSRC-21's training split.
_SHARED_NOISE, _FAR_NOISE, _IMAGE_NOISE, _LOCAL_NOISE = 0.8, 1.1, 0.6, 0.5
_MAX_RANDOM_VARIANCE_RATIO = 1.2  # between all rows and the labeled ones


def iterate_views(
    image: Image, mask: ClassMap, superpixel_size: float, seed: int
) -> Iterator[tuple[Image, ClassMap]]:
    """Yield a crop and a copy at half the resolution.

    Features can be invariant to a finer resolution, but cannot recover the detail that a coarser
    one or a crop loses. So the estimator must see such images in training.
    """
    if superpixel_size / 2 < _MIN_SUPERPIXEL_SIZE or min(image.shape) < 2 * _MIN_SUPERPIXEL_SIZE:
        return
    yield _crop_randomly(image, mask, np.random.default_rng(seed))
    yield _downsample_image(image, mask)


def add_context_noise(
    table: Floats, view_indices: Array, scopes: Sequence[str], strength: float
) -> None:
    """Perturb the context columns of `table` in place, with offsets from random other rows.

    These columns are nearly constant within an image, so a flexible model would use them to
    recognize the training images.
    """
    rng = np.random.default_rng(0)
    local, *context = np.split(table, 1 + len(scopes), axis=1)
    blocks = dict(zip(scopes, context, strict=True))
    sums = np.zeros((view_indices.max() + 1, local.shape[1]))
    np.add.at(sums, view_indices, blocks["far"])
    means = sums[view_indices] / np.bincount(view_indices)[view_indices, None]
    between_images, within_images = means - means.mean(axis=0), blocks["far"] - means

    def draw_noise(offsets: Floats, amplitude: float) -> Floats:
        return offsets[rng.permutation(len(offsets))] * (amplitude * strength)

    shared = draw_noise(between_images, _SHARED_NOISE)
    for scope in blocks.keys() - {"spread"}:
        blocks[scope] += shared
    blocks["far"] += draw_noise(within_images, _FAR_NOISE)
    if "image" in blocks:
        blocks["image"] += draw_noise(between_images, _IMAGE_NOISE)
        local += shared * _LOCAL_NOISE  # an image's illumination also shifts its local columns
    if "spread" in blocks:
        blocks["spread"] += draw_noise(blocks["spread"] - blocks["spread"].mean(axis=0), 1)


def draw_variance_noise(
    shape: tuple[int, ...], rows: Floats, is_labeled: Flags, strength: float
) -> Floats | None:
    """Return noise for the columns that vary more in all `rows` than in the labeled ones.

    Scribbles and polygons lie well inside objects, where texture varies little. A model would
    otherwise treat the far larger values along the objects' edges as strong evidence.
    """
    if is_labeled.all() or not is_labeled.any():
        return None
    with np.errstate(over="ignore", invalid="ignore"):  # the estimator reports such values
        excess = rows.var(axis=0) - _MAX_RANDOM_VARIANCE_RATIO * rows[is_labeled].var(axis=0)
    noise = np.random.default_rng(1).standard_normal(shape)
    noise *= strength * np.sqrt(np.maximum(np.nan_to_num(excess, posinf=0), 0))
    return noise


def _crop_randomly(
    image: Image, mask: ClassMap, rng: np.random.Generator
) -> tuple[Image, ClassMap]:
    sizes = (rng.uniform(*_CROP_FRACTIONS, 2) * image.shape).astype(int)
    top, left = rng.integers(image.shape - sizes, endpoint=True)
    window = np.s_[top : top + sizes[0], left : left + sizes[1]]
    valid = None if image.valid is None else image.valid[window].copy()
    return image.replace_pixels(image.pixels[window], valid), mask.crop(window)


def _downsample_image(image: Image, mask: ClassMap) -> tuple[Image, ClassMap]:
    height, width = (size // 2 * 2 for size in image.shape)
    phases = [np.s_[top:height:2, left:width:2] for top in (0, 1) for left in (0, 1)]
    weight = np.result_type(image.pixels, np.float32).type(0.25)
    with np.errstate(invalid="ignore"):  # pixels without data may be infinite
        means = np.asarray(sum(image.pixels[phase] * weight for phase in phases))
    if image.pixels.dtype.kind != "f":
        means = np.rint(means).astype(image.pixels.dtype)
    valid = image.valid
    if valid is not None:
        valid = np.logical_and.reduce([valid[phase] for phase in phases])
    return image.replace_pixels(means, valid), mask.crop(phases[0])
