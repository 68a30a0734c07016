"""Fit a network for cascade's merge costs on the BSDS500 training set, and write its C++ header.

The examples are the edges of cascade's region adjacency graphs at intermediate stages of merging.
An edge's target is the dissimilarity of its two regions' distributions over the ground-truth
segments: 0 if they are equal, and 1 if each region lies within a different segment. Rebuild and
run the script again to train on the new network's graphs, then run tune_cascade.py.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from sklearn.neural_network import MLPRegressor

from common import Sample, create_bsds_parser, read_bsds
from superpix import _core
from superpix._image.normalization import Normalization
from superpix._inputs.images import to_image
from superpix._regions.regions import find_boundary_pixels
from superpix._segmentation.thin_edges import detect_canny_edges, thin_ridges
from tune_cascade import add_feature_set_option, create_boundary_map

HEADER_DIRECTORY = Path(__file__).resolve().parents[1] / "cpp/segment/cascade/merge_networks"
# Pairs of (pyramid level, final count). Level 0 also covers segment_scales, which merges
# full-resolution superpixels.
SETTINGS = [(3, 60), *[(2, 200), (2, 500), (2, 1000)] * 2, (1, 1500), (1, 2500), (0, 100)]
SETTINGS_WITH_MAP = [(3, 30), (2, 100), *[(1, 200), (1, 400), (1, 1000)] * 2, (0, 2500), (0, 60)]
MAX_EDGES_PER_GRAPH = 1200
MAP_TYPE_PROBABILITIES = {
    "network": 0.45,
    "gamma": 0.15,
    "thinned": 0.1,
    "canny": 0.05,
    "ground truth": 0.1,
    "one segment": 0.15,
}


def sample_boundary_map(
    colors: _core.Colors, ground_truths: list[np.ndarray], rng: np.random.Generator
) -> _core.BoundaryMap:
    """Imitate callers' maps: soft or binary, thin or wide, more or less accurate than ours."""
    probabilities = create_boundary_map(colors, "network").get_probabilities()
    map_type = rng.choice(list(MAP_TYPE_PROBABILITIES), p=list(MAP_TYPE_PROBABILITIES.values()))
    if map_type == "gamma":
        probabilities **= rng.uniform(0.6, 1.6)
    elif map_type == "thinned":
        probabilities = thin_ridges(probabilities) > 0
    elif map_type == "canny":
        probabilities = detect_canny_edges(colors, None) > 0
    elif map_type != "network":
        labels = ground_truths[rng.integers(len(ground_truths))]
        if map_type == "one segment":
            labels = labels == rng.choice(labels.ravel())
        probabilities = find_boundary_pixels(labels)
    return _core.make_boundary_map(colors, probabilities.astype(np.float32), 1)


def sample_oversegmentation(
    colors: _core.Colors,
    boundary_map: _core.BoundaryMap | None,
    level: int,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Run cascade, but stop merging at a random number of regions above `count`."""
    tuning = _core.stages.Tuning(has_boundary_map=boundary_map is not None)
    superpixel_size = (colors.valid_pixels * 4**level / count) ** 0.5
    tuning.seed_ratio = min(tuning.seed_ratio, superpixel_size * tuning.seeds_per_side)
    ratio = rng.uniform(1, tuning.seed_ratio**0.5) ** 2
    if level > 0:
        tuning.seed_ratio /= ratio
        # These values disable downsampling and refinement.
        tuning.min_superpixel_pixels, tuning.seeds_per_side, tuning.sweeps = 1e6, 1e6, 0
    region_count = int(min(count * ratio, colors.valid_pixels / tuning.seed_pixels))
    return _core.stages.run_cascade(colors, region_count, tuning, boundary_map)


def compute_dissimilarities(
    labels: np.ndarray, edges: np.ndarray, ground_truth: np.ndarray
) -> np.ndarray:
    """Return half the squared distance between the segment distributions of each edge's regions."""
    region_count, segment_count = labels.max() + 1, ground_truth.max() + 1
    overlaps = np.bincount(
        (labels * segment_count + ground_truth).ravel(), minlength=region_count * segment_count
    ).reshape(region_count, segment_count)
    first, second = (overlaps / overlaps.sum(axis=1, keepdims=True))[edges.T]
    return np.square(first - second).sum(axis=1) / 2


def sample_graph_edges(
    colors: _core.Colors,
    boundary_map: _core.BoundaryMap | None,
    ground_truths: list[np.ndarray],
    level: int,
    count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the features and the targets of random edges of one graph at pyramid `level`."""
    finer_colors = colors
    for _ in range(level):
        finer_colors, colors = colors, _core.stages.downsample(colors)
        boundary_map = boundary_map and _core.stages.downsample(boundary_map)
    labels = sample_oversegmentation(colors, boundary_map, level, count, rng)
    if level > 0:
        tuning = _core.stages.Tuning(has_boundary_map=boundary_map is not None)
        colors = _core.stages.sharpen(colors, tuning.sharpening)
    (edges, _), features, _ = _core.stages.compute_edge_costs(
        colors, finer_colors, labels, labels.max() + 1, count, boundary_map
    )
    indices = rng.permutation(len(edges))[:MAX_EDGES_PER_GRAPH]
    height, width = ground_truths[0].shape
    upsampled = labels.repeat(2**level, axis=0).repeat(2**level, axis=1)[:height, :width]
    targets = [compute_dissimilarities(upsampled, edges[indices], truth) for truth in ground_truths]
    return features[indices], np.mean(targets, axis=0)


def generate_examples(
    samples: list[Sample], feature_set: str
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    for image, ground_truths in samples:
        gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)  # It represents data other than RGB.
        for level, count in SETTINGS if feature_set == "colors" else SETTINGS_WITH_MAP:
            colors = Normalization().convert_image(to_image(gray if rng.random() < 0.12 else image))
            if feature_set == "map":
                boundary_map = sample_boundary_map(colors, ground_truths, rng)
            else:
                boundary_map = create_boundary_map(colors, feature_set)
            yield sample_graph_edges(colors, boundary_map, ground_truths, level, count, rng)


def fit_network(
    features: np.ndarray, targets: np.ndarray, unit_count: int
) -> dict[str, np.ndarray]:
    """Return the members of the C++ MergeNetwork, with the standardization folded in."""
    mean, std = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
    std[std < 1e-3] = np.inf  # Constant features, such as a map's absent embedding, get weight 0.
    inputs = ((features - mean) / std).astype(np.float32)
    network = MLPRegressor(
        loss="poisson", hidden_layer_sizes=(unit_count,), batch_size=2048, random_state=0
    )
    for epoch, learning_rate in enumerate(np.geomspace(0.02, 0.001, 20)):
        if epoch > 0:  # MLPRegressor has no public learning rate schedule for Adam.
            network._optimizer.learning_rate_init = learning_rate
        network.partial_fit(inputs, targets.astype(np.float32))
    print(f"{len(targets)} edges, loss {network.loss_:.4f}")
    weights = network.coefs_[0].T / std
    return {
        "weights": weights,
        "biases": network.intercepts_[0] - weights @ mean,
        "output_weights": network.coefs_[1][:, 0] / np.log(2),
        "output_bias": network.intercepts_[1][0] / np.log(2),
    }


def format_initializer(value: np.ndarray) -> str:
    if np.ndim(value) == 0:
        return f"{value:.4f}f"
    return "{" + ", ".join(map(format_initializer, value)) + "}"


def write_header(directory: Path, feature_set: str, members: dict[str, np.ndarray]) -> None:
    unit_count, feature_count = members["weights"].shape
    body = ", ".join(f".{name} = {format_initializer(value)}" for name, value in members.items())
    (directory / f"{feature_set}.hpp").write_text(
        "// Written by tools/fit_merge_network.py, for merge_costs.kernel.cpp.\n"
        '#pragma once\n\n#include "segment/cascade/merge_costs.kernel.hpp"\n\n'
        "namespace superpix {\n\n"
        f"constexpr MergeNetwork<{feature_count}, {unit_count}> "
        f"kMergeBy{feature_set.title()} = {{{body}}};\n\n"
        "}  // namespace superpix\n"
    )


def main() -> None:
    parser = create_bsds_parser(__doc__)
    add_feature_set_option(parser)
    parser.add_argument(
        "--output", type=Path, default=HEADER_DIRECTORY, help="output directory for the header"
    )
    arguments = parser.parse_args()
    samples = read_bsds(arguments.bsds, "train", arguments.images)
    examples = generate_examples(samples, arguments.feature_set)
    features, targets = map(np.concatenate, zip(*examples, strict=True))
    unit_count = 12 if arguments.feature_set == "colors" else 16
    members = fit_network(features, targets, unit_count)
    write_header(arguments.output, arguments.feature_set, members)


if __name__ == "__main__":
    main()
