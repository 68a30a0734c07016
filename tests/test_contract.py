"""The label contract, for every algorithm."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

import superpix
from superpix import metrics
from superpix._segmentation.algorithms import ALGORITHMS
from support import ALGORITHM_NAMES, DISC, assert_contract, make_random_image, make_random_mask

parametrize_algorithm = pytest.mark.parametrize("algorithm", ALGORITHM_NAMES)
SEEDED_ALGORITHMS = [name for name in ALGORITHM_NAMES if ALGORITHMS[name].takes_seeds]


def assert_contract_on_random_input(algorithm, seed):
    rng = np.random.default_rng(seed)
    image = make_random_image(rng)
    mask = make_random_mask(rng, image.shape[:2])
    count = int(np.exp(rng.uniform(0, np.log(2 * mask.size))))
    compactness = rng.choice([None, None, 0, 0.5, 1000])
    labels = superpix.segment(
        image, count, algorithm=algorithm, mask=mask, channel_axis=-1, compactness=compactness
    )
    assert_contract(labels, mask, count)


@parametrize_algorithm
def test_random_shapes_dtypes_and_masks_satisfy_the_contract(algorithm, cases):
    for seed in cases:
        assert_contract_on_random_input(algorithm, seed)


@parametrize_algorithm
def test_as_many_mask_components_as_superpixels_satisfy_the_contract(algorithm):
    assert_contract_on_random_input(algorithm, seed=1907)


@pytest.mark.parametrize("algorithm", SEEDED_ALGORITHMS)
def test_label_i_grows_from_seed_i(algorithm, cases):
    for seed in cases[::3]:
        rng = np.random.default_rng(seed)
        image = make_random_image(rng)
        mask = make_random_mask(rng, image.shape[:2])
        seeds = rng.permutation(np.argwhere(mask))[: rng.integers(1, 30)]
        if len(seeds):
            labels = superpix.segment(
                image, algorithm=algorithm, mask=mask, seeds=seeds, channel_axis=-1
            )
            assert_contract(labels, mask)
            assert labels.max() + 1 >= len(seeds)
            if algorithm in ("nice", "snic"):  # k-means centroids can move away from the seeds
                assert np.array_equal(labels[tuple(seeds.T)], np.arange(len(seeds)))


@parametrize_algorithm
@pytest.mark.parametrize("count", [1, 2, 37, 400, 5000])
def test_photo_gets_the_exact_count(algorithm, count, photo):
    labels = superpix.segment(photo, count, algorithm=algorithm)
    assert_contract(labels, count=count)


@parametrize_algorithm
@pytest.mark.parametrize(
    "image",
    [
        DISC,
        DISC * 1e-9,
        DISC * 1e300,
        DISC + 1e9,
        DISC * np.uint8(3),
        np.dstack([DISC + 500.0] * 3),
        np.dstack([DISC * np.int16(300)] * 50),
        np.where(np.arange(64 * 64).reshape(64, 64) == 0, -9999, DISC),
    ],
    ids=["bool", "tiny", "huge", "offset", "dim", "offset color", "50 channels", "outlier"],
)
def test_default_compactness_works_at_any_value_scale(algorithm, image):
    assert (
        metrics.achievable_accuracy(superpix.segment(image, 16, algorithm=algorithm), DISC) > 0.99
    )


@parametrize_algorithm
def test_nan_inf_and_masked_values_are_equivalent_to_a_mask(algorithm, photo, rng):
    mask = make_random_mask(np.random.default_rng(3), photo.shape[:2]) & (
        rng.random(photo.shape[:2]) < 0.99
    )
    image = photo / 255
    expected = superpix.segment(image, 50, algorithm=algorithm, mask=mask)
    invalid_samples = np.zeros(image.shape, bool)
    invalid_samples[~mask, 1] = True
    for incomplete_image in (
        np.where(invalid_samples, np.nan, image),
        np.where(invalid_samples, -np.inf, image),
        np.ma.array(np.where(invalid_samples, 1e9, image), mask=invalid_samples),
    ):
        assert np.array_equal(superpix.segment(incomplete_image, 50, algorithm=algorithm), expected)


@parametrize_algorithm
def test_labels_do_not_depend_on_the_memory_layout(algorithm, photo):
    def segment_image(image, **options):
        return superpix.segment(image, 60, algorithm=algorithm, **options)

    expected = segment_image(photo)
    assert np.array_equal(segment_image(photo[:, :, ::-1].copy(), channel_order="bgr"), expected)
    assert np.array_equal(segment_image(np.asfortranarray(photo)), expected)
    assert np.array_equal(segment_image(photo.transpose(2, 0, 1).copy(), channel_axis=0), expected)
    assert np.array_equal(segment_image(photo.astype(">u2")), segment_image(photo.astype("<u2")))


@parametrize_algorithm
def test_threads_and_instruction_sets_give_the_same_labels(
    algorithm, photo, run_on_each_instruction_set
):
    large_image = np.tile(photo, (4, 4, 1))[:-1, :-3]
    mask = np.hypot(*np.indices(large_image.shape[:2])) > 99
    for image, options in (
        (large_image, {}),
        (large_image[:, :, 0], {"mask": mask}),
        (np.dstack([photo, photo[::-1, :, :2]]) / 7, {}),
    ):

        def segment_image(n_jobs=1, image=image, options=options):
            return superpix.segment(image, 300, algorithm=algorithm, n_jobs=n_jobs, **options)

        expected = segment_image(n_jobs=3)
        assert all(
            np.array_equal(actual, expected)
            for actual in run_on_each_instruction_set(segment_image)
        )


@parametrize_algorithm
@pytest.mark.parametrize(("count", "masked"), [(300, False), (20_000, True)])
def test_labels_of_a_3_megapixel_image_are_the_same_on_up_to_16_threads(
    algorithm, count, masked, photo
):
    # The core uses at most one thread per 2**17 pixels, so 16 threads need 2.1 megapixels.
    image = cv2.resize(np.tile(photo, (3, 3, 1)), (2003, 1501))
    mask = np.hypot(*np.ogrid[:1501, :2003]) > 400 if masked else None
    expected = superpix.segment(image, count, algorithm=algorithm, mask=mask, n_jobs=1)
    for n_jobs in (5, 16):
        actual = superpix.segment(image, count, algorithm=algorithm, mask=mask, n_jobs=n_jobs)
        assert np.array_equal(actual, expected), f"{n_jobs=}"


@parametrize_algorithm
def test_higher_compactness_gives_more_compact_superpixels(algorithm, photo):
    if algorithm == "slico":
        pytest.skip("SLICO adapts its compactness")
    irregular_labels, compact_labels = (
        superpix.segment(photo, 100, algorithm=algorithm, compactness=compactness)
        for compactness in (3, 60)
    )
    assert metrics.compactness(compact_labels) > metrics.compactness(irregular_labels)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"image": np.zeros((0, 4))}, ValueError, "at least one pixel"),
        ({"image": np.zeros(4)}, ValueError, "height, width"),
        ({"image": np.zeros((4, 4), complex)}, TypeError, "real numbers"),
        ({"image": None}, TypeError, "imread"),
        ({"image": np.zeros((3, 40, 40))}, ValueError, "channel_axis=0"),
        ({"image": np.broadcast_to(np.uint8(0), (10**5, 10**5))}, ValueError, "Dask"),
        ({"n_segments": 0}, ValueError, "1 or more"),
        ({"n_segments": 2.5}, TypeError, "an integer"),
        ({"compactness": np.nan}, ValueError, "finite"),
        ({"algorithm": "felzenszwalb"}, ValueError, "'nice'"),
        ({"algorithm": "snic", "air": True}, TypeError, "exact_order"),
        ({"algorithm": "nice", "air": "yes"}, TypeError, "True or False"),
        ({"mask": np.ones((2, 2))}, ValueError, r"\(8, 8\)"),
        ({"channel_order": "grb"}, ValueError, "'bgr'"),
        ({"n_jobs": 0}, ValueError, "-1"),
        ({"algorithm": "nice", "seeds": [(8, 0)]}, ValueError, "outside"),
        ({"algorithm": "nice", "seeds": [(1, 1), (1, 1)]}, ValueError, "distinct"),
        ({"algorithm": "nice", "seeds": [(0, 1)], "mask": np.eye(8)}, ValueError, "valid"),
        ({"algorithm": "nice", "seeds": [1, 2]}, ValueError, "row, col"),
    ],
)
def test_invalid_arguments_raise_descriptive_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        superpix.segment(**{"image": np.zeros((8, 8, 3)), **arguments})


def test_segment_imports_neither_sklearn_nor_pandas():
    program = (
        "import sys, numpy, superpix; superpix.segment(numpy.eye(9), 4);"
        "assert not {'sklearn', 'pandas'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
