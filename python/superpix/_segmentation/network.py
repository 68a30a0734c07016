"""The boundary network: its weights, and the choice of its input resolution."""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from superpix import _core

# The image is downsampled by 2 for as long as a superpixel stays at least this many pixels wide.
_MIN_REGION_SIZE = 32
# Without a superpixel size, the network runs on pyramid levels down to its training resolution.
_MAX_LEVEL_COUNT, _MIN_LEVEL_PIXELS = 4, 100_000


@cache
def _load_network() -> _core.Network:
    with (files(__package__) / "boundary_network.npz").open("rb") as file, np.load(file) as arrays:
        layers = range(len(arrays) // 2)
        return _core.Network([(arrays[f"weights_{i}"], arrays[f"biases_{i}"]) for i in layers])


def _find_coarsest_level(area: float, min_area: float) -> int:
    """Return the highest pyramid level at which `area` still covers `min_area` pixels, or 0."""
    return max(int(area / min_area).bit_length() - 1, 0) // 2


def compute_boundary_map(
    colors: _core.Colors, segment_count: int, threads: int
) -> _core.BoundaryMap:
    """Run the network at the pyramid level that suits `segment_count` superpixels."""
    level = _find_coarsest_level(colors.valid_pixels / segment_count, _MIN_REGION_SIZE**2)
    return _core.predict_boundary_map(colors, _load_network(), level, threads)


def compute_multiscale_probabilities(colors: _core.Colors, threads: int) -> NDArray[np.float32]:
    """Return the mean boundary probability over several pyramid levels.

    The fine levels localize a boundary, and the coarse levels distinguish it from texture.
    """
    coarsest_level = _find_coarsest_level(colors.valid_pixels, _MIN_LEVEL_PIXELS)
    level_count = min(1 + coarsest_level, _MAX_LEVEL_COUNT)
    maps = (
        _core.predict_boundary_map(colors, _load_network(), level, threads).get_probabilities()
        for level in range(level_count)
    )
    total = next(maps)
    for probabilities in maps:
        total += probabilities
    total /= level_count
    return total
