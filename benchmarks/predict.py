"""`superpix predict` on a gigapixel RGB raster, from disk to disk. Linux only."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from tempfile import TemporaryDirectory

from distributed import Client

import superpix
from common import (
    create_bsds_parser,
    create_mosaic,
    measure_min_times,
    print_table,
    read_bsds_images,
    read_process_memory,
)
from gigapixel import CLUSTER_OPTIONS, SUPERPIXEL_AREA, TIFF_TILE_SIZE, WORKER_COUNT, write_raster
from superpix._cli import main

type Measurement = tuple[float, int]  # Seconds, and the largest process's peak memory in bytes.


def run_command(argv: list[str]) -> None:
    if status := main(argv):
        raise RuntimeError(f"superpix {' '.join(argv)} exited with status {status}")


def time_command(argv: list[str]) -> float:
    return measure_min_times([partial(run_command, argv)], 1)[0]


def run_on_threads(argv: list[str]) -> Measurement:
    return time_command([*argv, "-j", str(WORKER_COUNT)]), read_process_memory("VmHWM")


def run_on_cluster(argv: list[str]) -> Measurement:
    with Client(n_workers=WORKER_COUNT, **CLUSTER_OPTIONS) as client:
        seconds = time_command([*argv, "--scheduler", client.scheduler.address])
        return seconds, max(client.run(read_process_memory, "VmHWM").values())


def benchmark_run(name: str, run: Callable[[list[str]], Measurement], argv: list[str]) -> list[str]:
    """Call `run` in a new process, so that the peak memory belongs to this run only."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        seconds, peak_bytes = pool.submit(run, argv).result()
    return [name, f"{seconds:.0f}", f"{peak_bytes / 1e9:.2f}"]


if __name__ == "__main__":
    parser = create_bsds_parser(__doc__)
    parser.add_argument(
        "--side",
        type=int,
        default=31744,
        help=f"raster width and height, a multiple of {TIFF_TILE_SIZE}",
    )
    parser.add_argument("--region-size", type=float, default=SUPERPIXEL_AREA**0.5)
    arguments = parser.parse_args()
    pattern = create_mosaic(read_bsds_images(arguments.bsds), 4096, 4096)
    training_size = min(2048, arguments.side)
    training_image = pattern[:training_size, :training_size]
    training_mask = training_image[:, :, 1] // 52  # Five classes, by the green value.
    model = superpix.SuperpixelClassifier(region_size=arguments.region_size)
    with TemporaryDirectory() as directory:
        model_path, raster_path = f"{directory}/model.superpix", f"{directory}/raster.tif"
        superpix.save(model.fit([training_image], [training_mask]), model_path)
        write_raster(raster_path, pattern, arguments.side)
        argv = ["predict", model_path, raster_path, "-o", directory, "-q"]
        runs = [
            ("Two threads", run_on_threads, argv),
            ("Two workers, with probabilities", run_on_cluster, [*argv, "--probabilities"]),
        ]
        title = f"{arguments.side**2 / 1e9:.2f} gigapixels, 5 classes"
        print_table(
            [title, "Seconds", "Peak memory per process, GB"], (benchmark_run(*run) for run in runs)
        )
