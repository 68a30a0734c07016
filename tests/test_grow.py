"""SNIC, ANIC, ENIC and NICE against a reference implementation of the paper."""

import heapq
import itertools

import numpy as np
import pytest

import superpix
from superpix import _core, metrics
from support import compute_working_colors, convert_colors

f32 = np.float32


def grow_reference_regions(lab, seeds, compactness, sigma, air):
    """Return the labels, computed in float32 because rounding decides the order of near ties."""
    height, width = lab.shape[:2]
    spatial_weight = f32(compactness**2 * len(seeds) / (height * width))
    labels, frozen = np.full((height, width), -1), set()
    sums, sizes = np.zeros((len(seeds), 5)), [0] * len(seeds)
    insertion_order = itertools.count()
    queue = [
        (f32(0), next(insertion_order), y, x, label) for label, (y, x) in enumerate(seeds.tolist())
    ]
    stack = []

    def is_in_bounds(y, x):
        return 0 <= y < height and 0 <= x < width

    while queue or stack:
        priority, _, y, x, label = stack.pop() if stack else heapq.heappop(queue)
        if labels[y, x] >= 0:
            continue
        labels[y, x] = label
        sizes[label] += 1
        point = np.array([x + 1, y + 1, *lab[y, x]], f32)
        sums[label] += point
        mean = sums[label].astype(f32) * (f32(1) / f32(sizes[label]))
        entries = []
        for dy, dx in ((0, -1), (0, 1), (-1, 0), (1, 0)):
            neighbor, opposite = (y + dy, x + dx), (y - dy, x - dx)
            if not is_in_bounds(*neighbor) or labels[neighbor] >= 0 or neighbor in frozen:
                continue
            offset = point[:2] - mean[:2] + np.array([dx, dy], f32)
            distance = sum((lab[neighbor] - mean[2:]) ** 2, sum(offset**2) * spatial_weight)
            entries.append((distance, next(insertion_order), *neighbor, label))
            opposite_has_label = is_in_bounds(*opposite) and labels[opposite] == label
            if (
                opposite_has_label
                and sum((lab[opposite] - lab[neighbor]) ** 2) < f32(sigma) * priority
            ):
                frozen.add(neighbor)
        if air and entries and min(entries)[0] <= priority:
            stack.append(entries.pop(entries.index(min(entries))))
        for entry in entries:
            heapq.heappush(queue, entry)
    return labels


@pytest.mark.parametrize(("sigma", "air"), [(0, False), (0, True), (0.03, False), (0.3, True)])
@pytest.mark.parametrize("quantized", [False, True])
def test_exact_order_matches_the_reference(photo, sigma, air, quantized):
    image = photo[60:100, 50:101] // (128 if quantized else 1) * (128 if quantized else 1)
    colors = convert_colors(image)
    expected = grow_reference_regions(
        compute_working_colors(image), _core.generate_seeds(colors, 14, False), 10, sigma, air
    )
    actual = superpix.segment(
        image, 14, algorithm="nice", exact_order=True, eir_threshold=sigma, air=air
    )
    assert np.array_equal(actual, expected)


def test_snic_equals_nice_without_eir_and_air(photo):
    expected = superpix.segment(photo, 50, algorithm="nice", eir_threshold=0, air=False)
    assert np.array_equal(superpix.segment(photo, 50, algorithm="snic"), expected)


@pytest.mark.parametrize("algorithm", ["nice", "snic"])
def test_bucket_queue_approximates_exact_order(photo, algorithm):
    bucket_labels, exact_labels = (
        superpix.segment(photo, 100, algorithm=algorithm, exact_order=exact_order)
        for exact_order in (False, True)
    )
    assert (bucket_labels == exact_labels).mean() > 0.85
    assert (
        metrics.explained_variation(photo, bucket_labels)
        > metrics.explained_variation(photo, exact_labels) - 0.005
    )


def test_seeds_are_evenly_distributed_under_a_mask():
    mask = np.hypot(*(np.indices((200, 200)) - 100)) < 90
    labels = superpix.segment(np.zeros((200, 200)), 60, algorithm="nice", mask=mask)
    areas = np.bincount(labels[mask])
    assert areas.std() < 0.2 * areas.mean()
