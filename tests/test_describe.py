"""The `color` and `shape` columns of `describe`."""

import numpy as np
import pytest
from skimage.measure import regionprops_table

import superpix
from support import make_random_image, make_random_mask


def test_columns_match_regionprops(photo):
    labels = superpix.segment(photo, 80)
    actual = superpix.describe(photo, labels)
    skimage_names = {"area": "area", "eccentricity": "eccentricity", "orientation": "orientation"}
    skimage_names |= {"centroid_row": "centroid-0", "centroid_col": "centroid-1"}
    bbox_bounds = ("min_row", "min_col", "max_row", "max_col")
    skimage_names |= {f"bbox_{bound}": f"bbox-{i}" for i, bound in enumerate(bbox_bounds)}
    skimage_names |= {
        f"{statistic}_{channel}": f"intensity_{statistic}-{channel}"
        for statistic in ("mean", "std", "min", "max")
        for channel in "012"
    }
    expected = regionprops_table(
        labels + 1, photo, {name.split("-")[0] for name in skimage_names.values()}
    )
    for name, skimage_name in skimage_names.items():
        np.testing.assert_allclose(actual[name], expected[skimage_name], atol=1e-6, err_msg=name)


def test_columns_match_numpy_on_random_images_and_labels(cases):
    for seed in cases:
        rng = np.random.default_rng(seed)
        image = make_random_image(rng, 40)
        shape = image.shape[:2]
        valid = make_random_mask(rng, shape)
        ids = rng.choice([4, 1000, 2**40]) * rng.uniform(-0.3, 1, 6)
        labels = ids.astype(np.int64)[rng.integers(0, 6, shape)[:, np.arange(shape[1]) // 3]]
        masked_image = np.ma.array(image, mask=np.broadcast_to(~valid[:, :, None], image.shape))
        table = superpix.describe(masked_image, labels, channel_axis=-1)
        assert list(table.index) == list(np.unique(labels[labels >= 0]))
        for label, row in table.iterrows():
            inside = (labels == label) & valid
            if not inside.any():
                assert row.isna().all()
                continue
            values, padded = image[inside].astype(float), np.pad(inside, 1)
            expected_colors = np.stack(
                [statistic(values, axis=0) for statistic in (np.mean, np.std, np.min, np.max)], 1
            )
            np.testing.assert_allclose(
                row.iloc[: expected_colors.size], expected_colors.ravel(), atol=1e-9
            )
            assert row.notna().all()
            assert row["perimeter"] == sum(np.diff(padded, axis=axis).sum() for axis in (0, 1))
            assert row["relative_area"] == pytest.approx(inside.mean())
            assert row["relative_col"] == pytest.approx(
                (inside.nonzero()[1].mean() + 0.5) / shape[1]
            )


def test_large_offset_does_not_reduce_precision(rng):
    noise, labels = rng.random((9, 3000)), np.zeros((9, 3000), int)
    row = superpix.describe(noise + 1e9, labels).iloc[0]
    assert row["std_0"] == pytest.approx(noise.std(), rel=1e-5)
    assert row["perimeter"] == 2 * (9 + 3000)


def test_columns_are_in_rgb_order_and_use_channel_names(photo):
    labels = superpix.segment(photo, 20)
    table = superpix.describe(photo[:, :, ::-1], labels, channel_order="bgr", channel_names="rgb")
    assert np.array_equal(table["mean_r"], superpix.describe(photo, labels)["mean_0"])


def test_instruction_sets_give_the_same_table(photo, run_on_each_instruction_set):
    labels = superpix.segment(photo, 50)
    expected, *tables = run_on_each_instruction_set(lambda: superpix.describe(photo / 3, labels))
    assert all(expected.equals(actual) for actual in tables)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"labels": np.zeros((4, 4))}, TypeError, "integers"),
        ({"labels": np.zeros((4, 5), int)}, ValueError, r"\(4, 4\)"),
        ({"features": ["colour"]}, ValueError, "'color'"),
        ({"features": []}, ValueError, "empty"),
        ({"channel_names": ["a", "b"]}, ValueError, "1 distinct"),
        ({"value_range": (1, 1)}, ValueError, "low < high"),
    ],
)
def test_invalid_arguments_raise_descriptive_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        superpix.describe(**{"image": np.eye(4), "labels": np.eye(4, dtype=int), **arguments})
