"""Fit the constants of cpp/segment/cascade/tuning.hpp on the BSDS500 training set, and print them.

An evolution strategy on their logarithms minimizes undersegmentation error and maximizes boundary
recall, with penalties on boundary density and on the variation of superpixel areas. Constants that
determine the running time are not fitted: compare their values with --set. With --evidence map or
network, the script fits the header's second column, which applies when there is a boundary map.
"""

import time
from argparse import ArgumentParser
from dataclasses import dataclass

import cv2
import numpy as np
from joblib import Parallel, delayed
from scipy.sparse import csr_array

from common import create_bsds_parser, print_table, read_bsds, run_fast_slic
from superpix import _core
from superpix._image.normalization import Normalization
from superpix._inputs.images import to_image
from superpix._regions.regions import find_boundary_pixels
from superpix._segmentation import network

type Constants = dict[str, float]

SEGMENT_COUNTS = (200, 500, 1000, 2000)
FEATURE_SETS = ("colors", "map", "network")  # merge_costs.kernel.hpp defines them.
# The fitted constants, each with its relative mutation size. Exponents and per-level factors have
# a larger effect, so they get smaller mutations.
MUTATION_SCALES = {
    "grow_compactness": 1,
    "grow_chroma": 1,
    "merge_spatial": 1,
    "smaller_power": 0.4,
    "total_power": 0.4,
    "length_power": 0.4,
    "refine_chroma": 1,
    "refine_variance": 1,
    "refine_log": 1,
    "refine_spatial": 1,
    "smoothness": 1,
    "smoothness_growth": 0.4,
    "diagonal_smoothness": 1,
}
# These constants have an effect only with a boundary map.
BOUNDARY_MAP_MUTATION_SCALES = {
    "grow_edge_distance": 1,
    "edge_floor": 1,
    "ridge_weight": 1,
    "ridge_growth": 0.4,
}
# The penalties start at these values. The density is relative to fast-slic's.
MAX_DENSITY, MAX_DENSITY_WITH_MAP = 0.98, 0.85
MAX_AREA_VARIATION, MAX_AREA_VARIATION_WITH_MAP = 0.8, 1.0


@dataclass(frozen=True)
class Scores:
    undersegmentation_error: float
    boundary_recall: float
    boundary_density: float
    area_variation: float  # The standard deviation of the areas, divided by their mean.
    milliseconds: float = np.nan


def create_boundary_map(colors: _core.Colors, feature_set: str) -> _core.BoundaryMap | None:
    """Return the network's output at full resolution. The "map" set omits its embedding."""
    if feature_set == "colors":
        return None
    boundary_map = network.compute_boundary_map(colors, colors.valid_pixels, 1)
    if feature_set == "network":
        return boundary_map
    return _core.make_boundary_map(colors, boundary_map.get_probabilities(), 1)


class ImageScorer:
    """The metrics of superpix.metrics for one image, in a single pass over all its ground truths.

    A cell is a set of pixels that have the same label in every ground truth. One histogram of cells
    against superpixels therefore gives the overlaps with all ground-truth segments.
    """

    def __init__(
        self, image: np.ndarray, ground_truths: list[np.ndarray], feature_set: str
    ) -> None:
        self.image, self.colors = image, Normalization().convert_image(to_image(image))
        self.boundary_map = create_boundary_map(self.colors, feature_set)
        self.ground_truth_count = len(ground_truths)

        cell_ids = np.zeros(image.shape[0] * image.shape[1], np.int64)
        for truth in ground_truths:
            _, first_pixels, cell_ids = np.unique(
                cell_ids * 256 + truth.ravel(), return_index=True, return_inverse=True
            )
        self.cell_ids, self.cell_count = cell_ids, len(first_pixels)
        segment_ids = np.concatenate(
            [256 * index + truth.ravel()[first_pixels] for index, truth in enumerate(ground_truths)]
        )
        rows = np.unique(segment_ids, return_inverse=True)[1]
        columns = np.tile(np.arange(self.cell_count), self.ground_truth_count)
        self.segment_cell_matrix = csr_array((np.ones(len(rows), np.float32), (rows, columns)))

        true_boundaries = map(find_boundary_pixels, ground_truths)
        weights = np.mean([mask / max(mask.sum(), 1) for mask in true_boundaries], axis=0)
        self.true_boundary_indices = np.flatnonzero(weights)
        self.recall_weights = weights.ravel()[self.true_boundary_indices]

    def score_labels(self, labels: np.ndarray) -> tuple[float, float, float, float]:
        """Return the first four fields of `Scores`."""
        count, is_boundary = int(labels.max()) + 1, find_boundary_pixels(labels)
        histogram = np.bincount(
            self.cell_ids * count + labels.ravel(), minlength=self.cell_count * count
        )
        histogram = histogram.reshape(self.cell_count, count).astype(np.float32)
        overlaps, areas = self.segment_cell_matrix @ histogram, histogram.sum(axis=0)
        leaked_pixel_count = np.minimum(overlaps, areas - overlaps).sum()
        dilated = cv2.dilate(is_boundary.view(np.uint8), np.ones((5, 5), np.uint8))
        return (
            leaked_pixel_count / labels.size / self.ground_truth_count,
            dilated.ravel()[self.true_boundary_indices] @ self.recall_weights,
            np.count_nonzero(is_boundary) / labels.size,
            areas.std() / areas.mean(),
        )


class Batch:
    """Images that are segmented at one superpixel count, with fast-slic's mean scores on them."""

    def __init__(self, scorers: list[ImageScorer], segment_count: int) -> None:
        self.scorers, self.segment_count = scorers, segment_count
        self.has_boundary_map = scorers[0].boundary_map is not None
        scores = [
            scorer.score_labels(run_fast_slic(scorer.image, segment_count).clip(0))
            for scorer in scorers
        ]
        self.baseline = Scores(*np.mean(scores, axis=0))

    def score_cascade(self, constants: Constants) -> Scores:
        tuning, rows = _core.stages.Tuning(has_boundary_map=self.has_boundary_map), []
        for name, value in constants.items():
            setattr(tuning, name, value)
        for scorer in self.scorers:
            start = time.perf_counter()
            labels = _core.stages.run_cascade(
                scorer.colors, self.segment_count, tuning, scorer.boundary_map
            )
            milliseconds = 1000 * (time.perf_counter() - start)
            rows.append((*scorer.score_labels(labels), milliseconds))
        return Scores(*np.mean(rows, axis=0))

    def compute_loss(self, constants: Constants) -> float:
        scores, baseline = self.score_cascade(constants), self.baseline
        max_density = MAX_DENSITY_WITH_MAP if self.has_boundary_map else MAX_DENSITY
        max_variation = MAX_AREA_VARIATION_WITH_MAP if self.has_boundary_map else MAX_AREA_VARIATION
        return (
            scores.undersegmentation_error / baseline.undersegmentation_error
            - 0.3 * (scores.boundary_recall - baseline.boundary_recall)
            + 2 * max(0, scores.boundary_density / baseline.boundary_density - max_density)
            + max(0, scores.area_variation - max_variation)
        )

    def format_scores(self, constants: Constants) -> str:
        scores, baseline = self.score_cascade(constants), self.baseline
        return (
            f"{scores.undersegmentation_error / baseline.undersegmentation_error:.3f} "
            f"{scores.boundary_recall - baseline.boundary_recall:+.3f} "
            f"{scores.boundary_density / baseline.boundary_density:.2f} "
            f"{scores.area_variation:.2f} {scores.milliseconds:.2f}"
        )


def compute_mean_loss(constants: Constants, batches: list[Batch]) -> float:
    return np.mean([batch.compute_loss(constants) for batch in batches])


def fit_constants(
    scorers: list[ImageScorer], overrides: Constants, generations: int, population_size: int = 24
) -> Constants:
    """Start from the compiled values, with `overrides` applied, and return the fitted constants."""
    rng, has_boundary_map = np.random.default_rng(0), scorers[0].boundary_map is not None
    defaults = _core.stages.Tuning(has_boundary_map=has_boundary_map)
    scales = MUTATION_SCALES | (BOUNDARY_MAP_MUTATION_SCALES if has_boundary_map else {})
    log_mean = np.log([overrides.get(name, getattr(defaults, name)) for name in scales])
    parent_count = population_size // 2
    parent_weights = np.log(parent_count + 0.5) - np.log(np.arange(parent_count) + 1)

    def decode_constants(log_values: np.ndarray) -> Constants:
        return overrides | dict(zip(scales, np.exp(log_values), strict=True))

    for generation, step_size in enumerate(np.geomspace(0.35, 0.12, generations)):
        # Each generation reassigns the images to the counts, to avoid overfitting one assignment.
        partition = np.array_split(rng.permutation(len(scorers)), len(SEGMENT_COUNTS))
        batches = [
            Batch([scorers[index] for index in indices], count)
            for indices, count in zip(partition, SEGMENT_COUNTS, strict=True)
        ]
        mutations = rng.standard_normal((parent_count, len(scales))) * step_size
        mutations *= list(scales.values())
        candidates = log_mean + np.vstack([mutations, -mutations])
        losses = Parallel(-1, prefer="threads")(
            delayed(compute_mean_loss)(decode_constants(candidate), batches)
            for candidate in candidates
        )
        parents = candidates[np.argsort(losses)[:parent_count]]
        log_mean = np.average(parents, axis=0, weights=parent_weights)
        print(f"generation {generation}: median loss {np.median(losses):.4f}", flush=True)
    return decode_constants(log_mean)


def print_report(scorers: list[ImageScorer], settings: dict[str, Constants]) -> None:
    batches = [Batch(scorers, count) for count in SEGMENT_COUNTS]
    print("Cells: UE ratio, recall difference and density ratio to fast-slic; area variation; ms")
    print_table(
        ["Setting", *SEGMENT_COUNTS],
        (
            [name, *(batch.format_scores(constants) for batch in batches)]
            for name, constants in settings.items()
        ),
    )


def parse_constants(text: str) -> Constants:
    return {name: float(value) for name, value in (item.split("=") for item in text.split())}


def add_feature_set_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--evidence",
        dest="feature_set",
        choices=FEATURE_SETS,
        default="colors",
        help="cascade's input: colors only, a caller's boundary map, or the boundary network",
    )


def main() -> None:
    parser = create_bsds_parser(__doc__)
    parser.add_argument("--generations", type=int, default=40, help="0 only scores the settings")
    parser.add_argument(
        "--set",
        nargs="+",
        default=[""],
        metavar="'NAME=VALUE ...'",
        help="settings to score; the fit starts from the first",
    )
    add_feature_set_option(parser)
    arguments = parser.parse_args()
    samples = read_bsds(arguments.bsds, "train", arguments.images)
    scorers = [ImageScorer(*sample, arguments.feature_set) for sample in samples]
    settings = {text or "compiled": parse_constants(text) for text in arguments.set}
    if arguments.generations:
        overrides = parse_constants(arguments.set[0])
        settings["fitted"] = fit_constants(scorers, overrides, arguments.generations)
        print(*(f"{name}={value:.3g}" for name, value in settings["fitted"].items()))
    print_report(scorers, settings)


if __name__ == "__main__":
    main()
