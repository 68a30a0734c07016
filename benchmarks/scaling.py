"""The default algorithm's time by image size, mask, thread count and instruction set."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import superpix
from common import (
    add_scale_option,
    create_bsds_parser,
    create_mosaic,
    measure_min_times,
    print_table,
    read_bsds_images,
    run_fast_slic,
)
from superpix import _core

IMAGE_SHAPES = [(321, 481), (1080, 1920), (2448, 3264), (4000, 6000), (7750, 10330)]
PIXELS_PER_SUPERPIXEL = 772  # This gives 200 superpixels on a BSDS500 image.


def benchmark_image_sizes(photos: list[np.ndarray], scale: float) -> Iterator[list[str]]:
    for shape in IMAGE_SHAPES:
        image = create_mosaic(photos, *shape, scale)
        pixel_count = image[:, :, 0].size
        segment = partial(superpix.segment, image, pixel_count // PIXELS_PER_SUPERPIXEL)
        (seconds,) = measure_min_times([segment], 5)
        yield [f"{pixel_count / 1e6:.2f}", f"{1e9 * seconds / pixel_count:.1f}"]


def create_masks(shape: tuple[int, int]) -> dict[str, np.ndarray]:
    y, x = np.ogrid[: shape[0], : shape[1]]
    return {
        "Elliptical mask": np.hypot(y / shape[0] - 0.5, x / shape[1] - 0.5) < 0.5,
        "1% of pixels masked at random": np.random.default_rng(0).random(shape) > 0.01,
        "Grid of masked one-pixel lines": (y % 101 > 0) & (x % 157 > 0),
    }


def measure_relative_times(image: np.ndarray, count: int) -> dict[str, str]:
    """Return each variant's time divided by that of `segment(image, count)`."""
    segment = partial(superpix.segment, image, count)
    masks = create_masks(image.shape[:2])
    calls = {name: partial(segment, mask=mask) for name, mask in masks.items()}
    calls["Two threads"] = partial(segment, n_jobs=2)
    calls["Three nested scales"] = partial(
        superpix.segment_scales, image, [count // 16, count // 4, count]
    )
    default_time, *times = measure_min_times([segment, *calls.values()], 7)
    return {
        name: f"{seconds / default_time:.2f}" for name, seconds in zip(calls, times, strict=True)
    }


def measure_speedup(image: np.ndarray, count: int) -> float:
    superpix_time, fast_slic_time = measure_min_times(
        [partial(function, image, count) for function in (superpix.segment, run_fast_slic)], 5
    )
    return fast_slic_time / superpix_time


def benchmark_instruction_sets(cases: list[tuple[np.ndarray, int]]) -> Iterator[list[str]]:
    for name in _core.list_instruction_sets():
        _core.use_instruction_set(name)
        yield [f"`{name}`", *(f"{measure_speedup(*case):.1f}" for case in cases)]


def main() -> None:
    parser = create_bsds_parser(__doc__)
    add_scale_option(parser)
    arguments = parser.parse_args()
    photos = read_bsds_images(arguments.bsds)
    print_table(["Megapixels", "ns per pixel"], benchmark_image_sizes(photos, arguments.scale))
    cases = [(photos[1], 200), (create_mosaic(photos, 2448, 3264, arguments.scale), 5000)]
    small_times, large_times = (measure_relative_times(*case) for case in cases)
    print_table(
        ["Time relative to the default call", "0.15 MP", "8 MP"],
        ([name, small_times[name], large_times[name]] for name in small_times),
    )
    print_table(["Speedup over fast-slic", "0.15 MP", "8 MP"], benchmark_instruction_sets(cases))


if __name__ == "__main__":
    main()
