"""`merge` against scikit-image's region adjacency graph merging: time and segmentation covering."""

from functools import partial

import numpy as np
from scipy.sparse import coo_array
from skimage import graph

import superpix
from common import Sample, create_bsds_parser, measure_min_times, print_table, read_bsds

REGION_COUNT = 12
TIMED_IMAGE_COUNT = 5


def compute_covering(labels: np.ndarray, ground_truth: np.ndarray) -> float:
    """Return the area-weighted mean of each ground-truth region's best IoU with a label."""
    indices = labels.ravel(), ground_truth.ravel()
    intersections = coo_array((np.ones(labels.size), indices)).toarray()
    true_areas = intersections.sum(axis=0)
    unions = intersections.sum(axis=1, keepdims=True) + true_areas - intersections
    return (intersections / np.maximum(unions, 1)).max(axis=0) @ true_areas / labels.size


def run_cut_threshold(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return graph.cut_threshold(labels, graph.rag_mean_color(image, labels), 20)


def run_merge_hierarchical(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    def compute_weight(rag: graph.RAG, _source: int, target: int, neighbor: int) -> dict:
        difference = rag.nodes[target]["mean color"] - rag.nodes[neighbor]["mean color"]
        return {"weight": np.linalg.norm(difference)}

    def merge_nodes(rag: graph.RAG, source: int, target: int) -> None:
        node = rag.nodes[target]
        for key in ("total color", "pixel count"):
            node[key] += rag.nodes[source][key]
        node["mean color"] = node["total color"] / node["pixel count"]

    rag = graph.rag_mean_color(image, labels)
    return graph.merge_hierarchical(labels, rag, 55, False, True, merge_nodes, compute_weight)


# Each value is the superpixel algorithm and the function that merges its superpixels.
METHODS = {
    "`merge`, `threshold=16`": ("cascade", partial(superpix.merge, threshold=16)),
    f"`merge`, `n_segments={REGION_COUNT}`": (
        "cascade",
        partial(superpix.merge, n_segments=REGION_COUNT),
    ),
    f"`merge`, `n_segments={REGION_COUNT}`, `edges=boundaries`": (
        "learned",
        partial(superpix.merge, n_segments=REGION_COUNT, edges=superpix.boundaries),
    ),
    "scikit-image `cut_threshold`, threshold 20": ("cascade", run_cut_threshold),
    "scikit-image `merge_hierarchical`, threshold 55": ("cascade", run_merge_hierarchical),
}


def benchmark_method(name: str, samples: list[Sample]) -> list[str]:
    algorithm, merge = METHODS[name]
    calls, coverings = [], []
    for image, ground_truths in samples:
        calls.append(partial(merge, image, superpix.segment(image, algorithm=algorithm)))
        merged_labels = calls[-1]()
        coverings.append(
            np.mean([compute_covering(merged_labels, truth) for truth in ground_truths])
        )
    seconds = np.median(measure_min_times(calls[:TIMED_IMAGE_COUNT], 2))
    return [name, algorithm, f"{1000 * seconds:.2f}", f"{np.mean(coverings):.3f}"]


if __name__ == "__main__":
    arguments = create_bsds_parser(__doc__).parse_args()
    samples = read_bsds(arguments.bsds, count=arguments.images)
    print_table(
        ["Method", "Superpixels", "ms", "Covering"],
        (benchmark_method(name, samples) for name in METHODS),
    )
