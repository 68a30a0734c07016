"""The cascade algorithm through `segment` and `segment_scales`."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

import superpix
from superpix import metrics
from support import assert_contract, make_random_image, make_random_mask


def make_noisy_discs(rng, size=240):
    """Return a noisy image of overlapping discs, and its ground-truth labels."""
    rows, columns = np.indices((size, size))
    truth = np.zeros((size, size), int)
    for label in range(1, 25):
        y, x, radius = rng.uniform((0, 0, 8), (size, size, 45))
        truth[np.hypot(rows - y, columns - x) < radius] = label
    image = rng.uniform(60, 200, (25, 3))[truth] + rng.normal(0, 12, (size, size, 3))
    return image.clip(0, 255).astype(np.uint8), truth


def test_cascade_is_the_default_and_has_lower_error_than_nice(rng):
    image, truth = make_noisy_discs(rng)
    labels = superpix.segment(image, 100)
    assert np.array_equal(labels, superpix.segment(image, 100, algorithm="cascade"))
    nice_labels = superpix.segment(image, 100, algorithm="nice")
    assert metrics.undersegmentation_error(labels, truth) < 0.7 * metrics.undersegmentation_error(
        nice_labels, truth
    )


def test_thin_mask_stays_connected_through_the_pyramid():
    mask = np.zeros((401, 401), bool)
    mask[::4], mask[1::8, -1], mask[2::8, -1], mask[3::8, -1] = True, True, True, True
    mask[5::8, 0], mask[6::8, 0], mask[7::8, 0] = True, True, True  # one path of width 1
    assert ndimage.label(mask)[1] == 1
    assert_contract(superpix.segment(np.zeros(mask.shape), 30, mask=mask), mask, 30)


def test_large_mask_component_gets_superpixels_despite_many_small_components(rng):
    mask = np.zeros((200, 200), bool)
    mask[:150], mask[152::2, ::2] = True, True
    labels = superpix.segment(rng.random(mask.shape), 50, mask=mask)
    assert_contract(labels, mask, 50)
    assert len(np.unique(labels[:150])) >= 35


def test_large_superpixels_satisfy_the_contract_under_random_masks(cases):
    for seed in cases[::5]:
        rng = np.random.default_rng(seed)
        shape = tuple(rng.integers(60, 260, 2))
        mask, count = make_random_mask(rng, shape), int(rng.integers(1, 80))
        assert_contract(superpix.segment(rng.random(shape), count, mask=mask), mask, count)


def test_scales_are_nested_and_have_exact_counts(photo, cases):
    def assert_nested_scales(image, mask):
        counts = [40, 3, 160]
        label_maps = superpix.segment_scales(image, counts, mask=mask, channel_axis=-1)
        assert np.array_equal(
            label_maps[2], superpix.segment(image, 160, mask=mask, channel_axis=-1)
        )
        for labels, count in zip(label_maps, counts, strict=True):
            assert_contract(labels, mask, count)
        for fine, coarse in itertools.pairwise([label_maps[2], label_maps[0], label_maps[1]]):
            assert len(set(zip(fine[mask], coarse[mask], strict=True))) == fine.max() + 1

    assert_nested_scales(photo, np.ones(photo.shape[:2], bool))
    for rng in map(np.random.default_rng, cases[::5]):
        image = make_random_image(rng)
        assert_nested_scales(image, make_random_mask(rng, image.shape[:2]))


def test_seeds_and_a_scalar_scale_are_rejected(photo):
    with pytest.raises(ValueError, match="nice"):
        superpix.segment(photo, seeds=[(1, 1)])
    with pytest.raises(ValueError, match=r"\[50, 200\]"):
        superpix.segment_scales(photo, 50)


def test_boundaries_align_with_unblurred_edges(rng):
    error_rates = []
    for size in rng.integers(60, 200, 30):
        disc = (
            np.hypot(*(np.indices((size, size)) - rng.uniform(0.4, 0.6, (2, 1, 1)) * size))
            < size / 4
        )
        error_rates.append(1 - metrics.achievable_accuracy(superpix.segment(disc, 30), disc))
    assert np.mean(error_rates) < 0.002
