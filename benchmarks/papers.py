"""Reproduce the tables of the NICE and BSLIC papers on the BSDS500 test set, and plot them."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from joblib import Parallel, delayed
from matplotlib.axes import Axes

import published_results
import superpix
from common import (
    Sample,
    add_scale_option,
    create_bsds_parser,
    create_mosaic,
    measure_min_times,
    print_table,
    read_bsds,
)
from superpix import _core, metrics
from superpix._image.normalization import Normalization
from superpix._inputs.images import to_image

type Options = dict[str, object]  # Keyword arguments of superpix.segment.
type Series = dict[str, Sequence[float]]  # Table rows or plot curves, by name.

NICE_VARIANTS = {
    name: {"algorithm": "nice", "exact_order": True, "eir_threshold": sigma, "air": air}
    for name, sigma, air in [
        ("SNIC", 0, False),
        ("ANIC", 0, True),
        ("ENIC", 0.03, False),
        ("NICE", 0.03, True),
    ]
}
BSLIC_VARIANTS = {
    "SLIC": {"algorithm": "slic"},
    "hexagonal grid only": {"algorithm": "slic", "seed_layout": "hex"},
    "edge centers only": {"algorithm": "bslic", "seed_layout": "square", "edge_barrier": False},
    "edge barrier only": {"algorithm": "bslic", "seed_layout": "square", "edge_centers": False},
    "BSLIC": {"algorithm": "bslic"},
}
NICE_METRICS = {
    "BR, paper's definition": partial(metrics.boundary_recall, convention="euclidean"),
    "BR, standard definition": metrics.boundary_recall,
    "UE, paper's definition": partial(metrics.undersegmentation_error, convention="whole"),
    "UE, standard definition": metrics.undersegmentation_error,
    "ASA": metrics.achievable_accuracy,
}
BSLIC_METRICS = {
    "BR": partial(metrics.boundary_recall, tolerance=1),
    "UE": metrics.undersegmentation_error,
}
IMAGE_SHAPES = [(321, 481), (576, 720), (720, 1280), (1080, 1920)]
TIMED_IMAGE_COUNT = 10


def compute_mean_scores(
    samples: list[Sample], settings: list[Options], metric_functions: dict[str, Callable]
) -> np.ndarray:
    """Return the means over `samples`, with shape (settings, metrics)."""

    def score_image(image: np.ndarray, ground_truths: list[np.ndarray]) -> list[list[float]]:
        label_maps = (superpix.segment(image, **options) for options in settings)
        return [
            [metric(labels, ground_truths) for metric in metric_functions.values()]
            for labels in label_maps
        ]

    scores = Parallel(-1)(delayed(score_image)(*sample) for sample in samples)
    return np.mean(scores, axis=0)


def measure_milliseconds(images: list[np.ndarray], settings: list[Options]) -> np.ndarray:
    times = [
        measure_min_times([partial(superpix.segment, image, **options) for options in settings])
        for image in images
    ]
    return 1000 * np.mean(times, axis=0)


def print_series(
    title: str, columns: Sequence[object], series: Series, format_spec: str = ".4f"
) -> None:
    print_table(
        [title, *columns],
        ([name, *(format(value, format_spec) for value in row)] for name, row in series.items()),
    )


def plot_series(
    axes: Axes, title: str, x_label: str, x_values: Sequence[float], series: Series
) -> None:
    for name, values in series.items():
        axes.plot(x_values, values, "--" if "published" in name else "-", marker=".", label=name)
    axes.set(title=title, xlabel=x_label)
    axes.legend(fontsize=7)


def mark_published(series: Series) -> Series:
    return {f"{name}, published": values for name, values in series.items()}


def report_nice_scores(samples: list[Sample], subplots: Sequence[Axes]) -> None:
    counts = published_results.NICE_COUNTS
    settings = [
        {"n_segments": count, **options} for options in NICE_VARIANTS.values() for count in counts
    ]
    scores = compute_mean_scores(samples, settings, NICE_METRICS)
    scores = scores.reshape(len(NICE_VARIANTS), len(counts), len(NICE_METRICS))
    for axes, (metric, published) in zip(subplots, published_results.NICE.items(), strict=True):
        series = mark_published(published)
        for metric_index, definition in enumerate(NICE_METRICS):
            if definition.startswith(metric):
                names = [variant + definition.removeprefix(metric) for variant in NICE_VARIANTS]
                series |= dict(zip(names, scores[:, :, metric_index], strict=True))
        print_series(metric, counts, series)
        plotted = {name: series[name] for name in series if name.startswith(("SNIC", "NICE"))}
        plot_series(axes, metric, "superpixels", counts, plotted)


def count_inspections(image: np.ndarray, sigma: float) -> int:
    """Return the number of pixel inspections during region growing."""
    colors = Normalization().convert_image(to_image(image))
    options = _core.GrowOptions(eir_threshold=sigma, exact_order=True)
    return _core.grow_regions(colors, _core.generate_seeds(colors, 200, False), options)[1]


def report_sigma_sweep(samples: list[Sample]) -> None:
    sigmas = [0, *published_results.SIGMAS]  # ENIC with a sigma of 0 is SNIC.
    images = [image for image, _ in samples[:TIMED_IMAGE_COUNT]]
    settings = [
        NICE_VARIANTS["ENIC"] | {"n_segments": 200, "eir_threshold": sigma} for sigma in sigmas
    ]
    times = measure_milliseconds(images, settings)
    scores = compute_mean_scores(samples, settings, NICE_METRICS)
    inspection_counts = np.array(
        [sum(count_inspections(image, sigma) for image in images) for sigma in sigmas]
    )
    series = mark_published(published_results.SIGMA_SWEEP)
    series |= dict(zip(NICE_METRICS, (scores[1:] - scores[0]).T, strict=True))
    series["Relative time change"] = times[1:] / times[0] - 1
    series["Inspections saved"] = 1 - inspection_counts[1:] / inspection_counts[0]
    print_series("ENIC minus SNIC, by sigma", sigmas[1:], series, "+.4f")


def report_time_by_size(samples: list[Sample], scale: float, axes: Axes) -> None:
    variants = NICE_VARIANTS | {
        "NICE, sigma 0.08": NICE_VARIANTS["NICE"] | {"eir_threshold": 0.08},
        "NICE, bucket queue": {"algorithm": "nice"},
    }
    photos = [image for image, _ in samples]
    columns, megapixels, times = [], [], []
    for shape in IMAGE_SHAPES:
        image = create_mosaic(photos, *shape, scale)
        height, width, _ = image.shape
        count = max(1, height * width // 1600)
        settings = [options | {"n_segments": count} for options in variants.values()]
        columns.append(f"{width} x {height}")
        megapixels.append(height * width / 1e6)
        times.append(measure_milliseconds([image], settings))
    series = dict(zip(variants, np.transpose(times), strict=True))
    print_series("ms at 1600 pixels per superpixel", columns, series, ".1f")
    plot_series(axes, "Time, ms", "megapixels", megapixels, series)


def report_bslic_scores(samples: list[Sample], subplots: np.ndarray) -> None:
    counts = published_results.BSLIC_COUNTS
    for column, compactness in enumerate((5, 15, 30)):
        settings = [
            {"n_segments": count, "compactness": compactness, **options}
            for options in BSLIC_VARIANTS.values()
            for count in counts
        ]
        scores = compute_mean_scores(samples, settings, BSLIC_METRICS)
        scores = scores.reshape(len(BSLIC_VARIANTS), len(counts), len(BSLIC_METRICS))
        for row, metric in enumerate(BSLIC_METRICS):
            series = mark_published(published_results.BSLIC[metric][compactness])
            series |= dict(zip(BSLIC_VARIANTS, scores[:, :, row], strict=True))
            title = f"{metric}, m={compactness}"
            print_series(title, counts, series)
            plot_series(subplots[row, column], title, "superpixels", counts, series)


def main() -> None:
    parser = create_bsds_parser(__doc__)
    parser.add_argument(
        "--plots", type=Path, default=Path("docs/images"), help="output directory for the plots"
    )
    add_scale_option(parser)
    arguments = parser.parse_args()
    samples = read_bsds(arguments.bsds, count=arguments.images)
    arguments.plots.mkdir(parents=True, exist_ok=True)

    figure, subplots = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
    report_time_by_size(samples, arguments.scale, subplots[1, 1])
    report_sigma_sweep(samples)
    report_nice_scores(samples, subplots.flat[:3])
    figure.savefig(arguments.plots / "nice.png", dpi=90)

    figure, subplots = plt.subplots(2, 3, figsize=(12, 7), layout="constrained")
    report_bslic_scores(samples, subplots)
    figure.savefig(arguments.plots / "bslic.png", dpi=90)


if __name__ == "__main__":
    main()
