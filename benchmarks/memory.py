"""Peak memory of `segment` on 8 megapixels, excluding the input and including the labels.

Linux only.
"""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import superpix
from common import (
    add_scale_option,
    create_bsds_parser,
    create_mosaic,
    print_table,
    read_bsds_images,
    read_process_memory,
)
from superpix._segmentation.algorithms import ALGORITHMS


def measure_in_this_process(image: np.ndarray, count: int, **options: object) -> float:
    superpix.segment(image[:50, :50], **options)  # The warm-up call loads the code.
    Path("/proc/self/clear_refs").write_text("5")  # This resets VmHWM, the peak resident size.
    initial_bytes = read_process_memory("VmRSS")
    labels = superpix.segment(image, count, **options)
    return (read_process_memory("VmHWM") - initial_bytes) / labels.size


def measure_bytes_per_pixel(image: np.ndarray, count: int, **options: object) -> float:
    """Measure in a new process, which cannot reuse memory that an earlier call has freed."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure_in_this_process, image, count, **options).result()


if __name__ == "__main__":
    parser = create_bsds_parser(__doc__)
    add_scale_option(parser)
    parser.add_argument("--algorithms", nargs="+", choices=ALGORITHMS, default=ALGORITHMS)
    arguments = parser.parse_args()
    image = create_mosaic(read_bsds_images(arguments.bsds), 2448, 3264, arguments.scale)
    print_table(
        ["Algorithm", "Bytes per pixel"],
        (
            [name, f"{measure_bytes_per_pixel(image, 5000, algorithm=name):.1f}"]
            for name in arguments.algorithms
        ),
    )
