"""The feature groups other than `color` and `shape`, against reference implementations."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.color import rgb2lab
from skimage.feature import graycomatrix, graycoprops

import superpix
from superpix._features.table_schema import GROUP_NAMES
from support import make_random_image, make_random_mask


@pytest.fixture
def labels(photo):
    return superpix.segment(photo, 40)


def reduce_by_label(values, labels, statistic):
    return np.array([statistic(values[labels == label]) for label in range(labels.max() + 1)])


@pytest.mark.parametrize("grayscale", [False, True])
def test_lab_columns_match_rgb2lab(photo, labels, grayscale):
    image = photo[:, :, 0] if grayscale else photo
    lab = rgb2lab(np.dstack([image] * 3) if grayscale else image)
    expected = reduce_by_label(
        lab, labels, lambda samples: np.column_stack([samples.mean(0), samples.std(0)]).ravel()
    )
    np.testing.assert_allclose(superpix.describe(image, labels, features="lab"), expected, atol=0.2)
    uint16_table = superpix.describe(
        image.astype(np.uint16) * 16, labels, features="lab", value_range=(0, 4080)
    )
    np.testing.assert_allclose(uint16_table, expected, atol=0.2)


def test_quantiles_and_histograms_match_numpy(cases):
    for rng in map(np.random.default_rng, cases):
        image = make_random_image(rng, 40)
        labels = superpix.segment(image, rng.integers(1, 30), channel_axis=-1)
        table = superpix.describe(
            image,
            labels,
            features=("quantiles", "histogram"),
            value_range=(0, 128),
            channel_axis=-1,
        )
        values = image.astype(float)
        quartiles = reduce_by_label(
            values, labels, lambda samples: np.percentile(samples, (25, 50, 75), axis=0).T.ravel()
        )
        fractions = reduce_by_label(
            values,
            labels,
            lambda samples: np.ravel(
                [np.histogram(channel, 8, (0, 128))[0] / len(samples) for channel in samples.T]
            ),
        )
        np.testing.assert_allclose(table, np.hstack([quartiles, fractions]), atol=1e-9)


def compute_texture_maps(planes):
    """Return the per-pixel texture features of the gray, red-green and yellow-blue `planes`."""

    def shift_plane(plane, dy, dx):
        padded = np.pad(plane, 1, constant_values=np.nan)
        shifted = padded[1 + dy :, 1 + dx :][: len(plane), : plane.shape[1]]
        return np.where(np.isnan(shifted), plane, shifted)

    def compute_gradient(plane):
        dx = (shift_plane(plane, 0, 1) - shift_plane(plane, 0, -1)) / 2
        dy = (shift_plane(plane, 1, 0) - shift_plane(plane, -1, 0)) / 2
        return dx, dy

    gray = planes[0]
    dx, dy = compute_gradient(gray)
    xx, yy, xy = (
        9 * ndimage.uniform_filter(product, 3, mode="constant")
        for product in (dx * dx, dy * dy, dx * dy)
    )
    axial, diagonal = (xx - yy) / (xx + yy + 1), 2 * xy / (xx + yy + 1)
    ring = [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)]
    is_brighter = np.array([shift_plane(gray, *offset) >= gray for offset in ring])
    pattern = np.where(
        (is_brighter != np.roll(is_brighter, 1, axis=0)).sum(0) <= 2, is_brighter.sum(0), 9
    )
    direction = np.round(np.arctan2(dy, dx) / (np.pi / 4)) % 4
    maps = {
        "gradient_mean": np.hypot(dx, dy),
        "coherence": np.hypot(axial, diagonal),
        "alignment": axial**2 - diagonal**2,
    }
    maps |= {
        "log_red_green": np.hypot(*compute_gradient(planes[1])),
        "log_yellow_blue": np.hypot(*compute_gradient(planes[2])),
    }
    maps |= {f"gradient_dir{45 * i}": np.hypot(dx, dy) * (direction == i) for i in range(4)}
    return maps | {f"lbp{i}": pattern == i for i in range(10)}


@pytest.mark.parametrize("scale", [1, 2, 4, 8])
def test_texture_columns_match_the_reference(photo, scale):
    image = photo[:136, :208] // 3 * 3  # multiples of 3 make the gray levels exact
    labels = superpix.segment(image, 30)
    table = superpix.describe(image, labels, features="texture").filter(regex=f"_s{scale}$")
    r, g, b = np.moveaxis(image.reshape(136 // scale, scale, -1, scale, 3).mean((1, 3)), 2, 0)
    maps = compute_texture_maps([(r + g + b) / 3, (r - g) / 2, ((r + g) / 2 - b) / 2])
    maps = {
        name: feature_map.repeat(scale, 0).repeat(scale, 1) for name, feature_map in maps.items()
    }
    expected = {
        name: reduce_by_label(feature_map, labels, np.mean) for name, feature_map in maps.items()
    }
    expected["gradient_std"] = reduce_by_label(maps["gradient_mean"], labels, np.std)
    assert not table.columns.empty
    for column in table:
        name = column.rpartition("_")[0]
        values = expected[name] / (expected["gradient_mean"] if "dir" in name else 1)
        values = np.log(values + 0.1) if name.startswith("log") else values
        np.testing.assert_allclose(table[column], values, atol=1e-4, err_msg=column)


def test_glcm_columns_match_scikit_image(photo, labels):
    gray = photo[:, :, 1]
    table = superpix.describe(gray, labels, features="texture")
    for label in (0, 17, 39):
        region_levels = np.where(labels == label, gray.astype(int), 256)
        matrix = graycomatrix(region_levels, [1], [0, np.pi / 2], 257)[:256, :256].sum(
            3, keepdims=True
        )
        for name in ("contrast", "homogeneity"):
            assert table.loc[label, f"glcm_{name}"] == pytest.approx(
                graycoprops(matrix, name)[0, 0], rel=1e-5
            )


def test_context_columns_are_neighborhood_and_image_means(photo, labels):
    table = superpix.describe(photo, labels, features=("shape", "context"))
    region_features = table.iloc[:, :13].to_numpy()
    transition_matrix = superpix.adjacency(labels).toarray()
    transition_matrix = transition_matrix / transition_matrix.sum(1, keepdims=True)
    mean = np.average(region_features, 0, table["area"])
    expected = [
        region_features,
        transition_matrix @ region_features,
        np.linalg.matrix_power(transition_matrix, 6) @ region_features,
        np.tile(mean, (40, 1)),
    ]
    np.testing.assert_allclose(table, np.hstack(expected))
    assert list(table.columns[::13]) == ["area", "near_area", "far_area", "image_area"]


def test_all_groups_are_finite_and_ignore_invalid_pixels(cases):
    for rng in map(np.random.default_rng, cases[::2]):
        image = make_random_image(rng, 30)
        valid = make_random_mask(rng, image.shape[:2])
        labels = superpix.segment(image, rng.choice([1, 7, 400]), channel_axis=-1)
        features = [
            name
            for name in GROUP_NAMES
            if name not in ("lab", "palette") or image.shape[2] in (1, 3)
        ]
        nan_table, inf_table = (
            superpix.describe(
                np.where(valid[:, :, None], image, fill_value),
                labels,
                features=features,
                value_range=(0, 120),
                channel_axis=-1,
            )
            for fill_value in (np.nan, np.inf)
        )
        has_valid_pixels = np.isin(nan_table.index, labels[valid])
        assert nan_table.equals(inf_table)
        assert np.isfinite(nan_table[has_valid_pixels]).all(axis=None)
        assert nan_table[~has_valid_pixels].isna().all(axis=None)


def test_local_features_do_not_depend_on_distant_pixels(photo, labels):
    image = photo / 2 + 60
    changed = image.copy()
    changed[-20:, -20:], changed[-9:, -9:] = 0, 1e4  # a new min and max, far from region 0
    options = {"features": ("lab", "quantiles", "histogram", "texture"), "value_range": (0, 255)}
    original_table, changed_table = (
        superpix.describe(pixels, labels, **options) for pixels in (image, changed)
    )
    assert original_table.loc[0].equals(changed_table.loc[0])
    assert not original_table.equals(changed_table)


def test_unmet_group_requirements_are_reported():
    labels = np.zeros((5, 5), int)
    with pytest.raises(ValueError, match=r"'lab'.*7 channels"):
        superpix.describe(np.zeros((5, 5, 7), np.uint8), labels, features="lab")
    with pytest.raises(ValueError, match=r"'histogram'.*value_range"):
        superpix.describe(np.zeros((5, 5), np.uint16), labels, features="histogram")
    with pytest.raises(ValueError, match="nothing for 'context'"):
        superpix.describe(np.zeros((5, 5)), labels, features="context")


def test_form_and_position_are_scale_invariant():
    labels = np.array([[0, 1, 1, 1], [0, 2, 2, 2]])
    small, large = (
        superpix.describe(label_map, label_map, features=("form", "position"))
        for label_map in (labels, labels.repeat(5, 0).repeat(5, 1))
    )
    np.testing.assert_allclose(small["log_size"], np.log(np.array([2, 3, 3]) * 3 / 8))
    assert small["uprightness"].round(6).tolist() == [1, -1, -1]
    assert small.loc[0, "depth":].tolist() == [0.5, 0, 0.375]
    # The moments treat a pixel as a point, so these two columns change with the resolution.
    invariant_columns = small.columns.drop(["elongation", "uprightness"])
    np.testing.assert_allclose(small[invariant_columns], large[invariant_columns])


def test_palette_columns_identify_the_nearest_named_color():
    image = np.uint8([[(230, 30, 30), (30, 90, 230), (250, 250, 250), (240, 200, 20)]])
    table = superpix.describe(image, np.arange(4)[None], features="palette")
    similarities = table.filter(like="like_")
    assert similarities.idxmax(axis=1).tolist() == [
        "like_red",
        "like_blue",
        "like_white",
        "like_yellow",
    ]
    np.testing.assert_allclose(np.square(similarities).sum(axis=1), 1)
    chroma = np.hypot(*rgb2lab(image)[0, :, 1:].T)
    np.testing.assert_allclose(table["log_chroma"], np.log(chroma + 2), atol=0.02)


def test_grain_is_the_texture_of_the_resized_image(photo):
    image = photo[:126, :198]
    labels = superpix.segment(image, 77)  # superpixels of 18 x 18 pixels
    texture = superpix.describe(image, labels, features="texture")
    for zoom in (1, 3):
        upsampled = (array.repeat(zoom, 0).repeat(zoom, 1) for array in (image, labels))
        grain = superpix.describe(*upsampled, features="grain")
        for name in ("gradient_mean_s1", "gradient_std_s4", "glcm_contrast"):
            np.testing.assert_allclose(
                grain[f"grain_log_{name}"], np.log(texture[name] + 0.5), atol=0.01
            )
        np.testing.assert_allclose(grain["grain_coherence_s2"], texture["coherence_s2"], atol=0.01)


def test_tiny_region_inherits_the_grain_of_its_neighbor(photo):
    labels = np.zeros(photo.shape[:2], int)
    labels[:, 100:], labels[1, 1] = 1, 2
    table = superpix.describe(photo, labels, features="grain")
    assert table.loc[2].tolist() == table.loc[0].tolist() != table.loc[1].tolist()


def test_composition_columns_match_the_reference(photo, labels):
    table = superpix.describe(photo, labels, features=("lab", "composition"))
    region_features, area = table.iloc[:, :6].to_numpy(), np.bincount(labels.ravel())
    appearance = np.hstack(
        [region_features[:, ::2] * (0.1, 0.2, 0.2), 2 * np.log(region_features[:, 1::2] + 1)]
    )
    weights = np.exp(-np.linalg.norm(appearance[:, None] - appearance, axis=2)) * area
    np.testing.assert_allclose(
        table.filter(like="alike_"), weights @ region_features / weights.sum(1)[:, None], atol=1e-4
    )
    expected_std = np.sqrt(np.cov(region_features.T, aweights=area, ddof=0).diagonal())
    np.testing.assert_allclose(table.filter(like="spread_").iloc[7], expected_std)


def test_value_range_applies_per_channel(photo, labels):
    features = ("lab", "histogram", "texture")
    ranges = [(0, 510), (100, 355), (-1020, 0)]
    actual = superpix.describe(
        photo * [2, 1, 4] + [0, 100, -1020], labels, features=features, value_range=ranges
    )
    np.testing.assert_allclose(
        actual, superpix.describe(photo, labels, features=features), atol=0.02
    )


@pytest.mark.parametrize("outlier", [0, 1e308, -1e12])
def test_quartiles_of_large_regions_are_exact_despite_outliers(rng, outlier):
    image = rng.normal(0, 1, (7, 203, 2)).round(2) * (1, 1e-200)
    image[:, -2] = outlier
    labels = np.indices((7, 203))[0]
    expected = np.percentile(image, (25, 50, 75), axis=1).transpose(1, 2, 0).reshape(7, -1)
    np.testing.assert_allclose(
        superpix.describe(image, labels, features="quantiles"), expected, rtol=1e-12
    )
