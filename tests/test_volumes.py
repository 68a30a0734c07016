"""Supervoxels and their tables."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from scipy import ndimage
from skimage.measure import regionprops_table

import superpix
from superpix import _core, metrics
from superpix._image.normalization import Normalization
from superpix._inputs.images import to_image
from support import DTYPES, assert_contract, make_random_mask

VOLUME_ALGORITHMS = ["cascade", "nice", "snic", "slic", "slico"]
BALL = np.linalg.norm(np.indices((24, 40, 48)) - 17.0, axis=0) < 13


def convert_volume_colors(volume, spacing=1, **overrides):
    return Normalization.from_parameters(**overrides).convert_image(
        to_image(volume, None, "rgb", None, spacing)
    )


def get_first_channel(colors, shape):
    return colors.get_fields(0)[..., 0].reshape(shape).astype(float)


def make_random_labels(rng, shape=(9, 14, 17), count=12):
    """Return labels of irregular regions, some of which are not connected."""
    return ndimage.gaussian_filter(rng.random((count, *shape)), (0, 2, 2, 2)).argmax(axis=0)


@pytest.mark.parametrize("algorithm", VOLUME_ALGORITHMS)
def test_random_volumes_satisfy_the_contract(algorithm, cases):
    for seed in cases:
        rng = np.random.default_rng(seed)
        shape = tuple(np.exp(rng.uniform(0, np.log(45), 3)).astype(int))
        values = rng.random((*shape, rng.choice([1, 1, 3, 4])))
        values = ndimage.gaussian_filter(values, (*[rng.choice([0, 2])] * 3, 0))
        volume = (values * 120).astype(rng.choice(DTYPES))
        volume = [volume, np.asfortranarray(volume), volume[::-1, :, ::-1]][rng.integers(3)]
        mask, count = make_random_mask(rng, shape), int(np.exp(rng.uniform(0, 7)))
        edge_options = {"edges": values[..., 0]} if algorithm == "cascade" and seed % 4 == 0 else {}
        spacing = rng.choice([0.1, 1, 1, 2.5, 30], 3)
        labels = superpix.segment(
            volume, count, algorithm=algorithm, mask=mask, spacing=spacing, **edge_options
        )
        assert_contract(labels, mask, count)


@pytest.mark.parametrize("algorithm", VOLUME_ALGORITHMS)
def test_threads_and_instruction_sets_give_the_same_labels(
    algorithm, rng, run_on_each_instruction_set
):
    volume = ndimage.gaussian_filter(rng.random((70, 66, 72)), 1) + rng.random((70, 66, 72)) / 9

    def segment_volume(n_jobs):
        return superpix.segment(volume, 4000, algorithm=algorithm, channel_axis=None, n_jobs=n_jobs)

    expected = segment_volume(2)
    assert_contract(expected, count=4000)
    assert all(
        np.array_equal(actual, expected)
        for actual in run_on_each_instruction_set(lambda: segment_volume(1))
    )


@pytest.mark.parametrize("algorithm", VOLUME_ALGORITHMS)
def test_labels_of_2_million_voxels_are_the_same_on_16_threads(algorithm, rng):
    # The core uses at most one thread per 2**17 voxels, so 16 threads need 2.1 million.
    shape = 129, 131, 133
    cubes = rng.integers(0, 200, (15, 15, 15), np.uint8).repeat(9, 0).repeat(9, 1).repeat(9, 2)
    volume = cubes[: shape[0], : shape[1], : shape[2]] + rng.integers(0, 30, shape, np.uint8)
    expected, actual = (
        superpix.segment(volume, 2000, algorithm=algorithm, channel_axis=None, n_jobs=n_jobs)
        for n_jobs in (1, 16)
    )
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize("algorithm", VOLUME_ALGORITHMS)
def test_supervoxels_follow_the_surface_of_a_ball(algorithm):
    labels = superpix.segment(BALL * 900.0, 40, algorithm=algorithm, channel_axis=None)
    assert metrics.achievable_accuracy(labels, BALL) > 0.995


@pytest.mark.parametrize("algorithm", VOLUME_ALGORITHMS)
@pytest.mark.parametrize("axis", range(3))
def test_supervoxels_are_isotropic_in_physical_units(algorithm, axis):
    shape, spacing = np.roll((24, 96, 96), axis), np.roll((2, 0.5, 0.5), axis)
    labels = superpix.segment(np.zeros(shape), region_size=12, spacing=spacing, algorithm=algorithm)
    assert labels.max() + 1 == 64
    boxes = ndimage.find_objects(labels + 1)
    extents = (
        np.mean([[bounds.stop - bounds.start for bounds in box] for box in boxes], axis=0) * spacing
    )
    assert extents.max() / extents.min() < 1.5


@pytest.mark.parametrize("algorithm", VOLUME_ALGORITHMS)
def test_single_plane_is_segmented_as_a_2d_image(algorithm, photo):
    labels = superpix.segment(photo[None], algorithm=algorithm)
    assert np.array_equal(labels, superpix.segment(photo, algorithm=algorithm)[None])


def test_only_noisy_volumes_are_blurred(rng):
    noisy = BALL + rng.normal(0, 0.7, BALL.shape)
    assert metrics.achievable_accuracy(superpix.segment(noisy, 50, spacing=(1, 1, 1)), BALL) > 0.96
    sheets = np.indices(BALL.shape)[2] % 9 == 0
    for clean in (BALL, sheets, ndimage.gaussian_filter(BALL * 1.0, 2)):
        assert _core.stages.measure_roughness(convert_volume_colors(clean * 1.0)) < 0.15
    padded_noise = np.pad(rng.normal(size=BALL.shape), ((0, 99), (0, 0), (0, 0)))
    # Second differences of unit noise have variance 6, and the median of |N(0, 1)| is 0.6745.
    assert _core.stages.measure_roughness(convert_volume_colors(padded_noise)) == pytest.approx(
        0.6745 * 6**0.5, rel=0.15
    )


def test_blur_approximates_a_gaussian_filter(rng):
    colors = convert_volume_colors(rng.random((20, 30, 40)), (2, 1, 1), value_range=(0, 1))
    expected = ndimage.gaussian_filter(get_first_channel(colors, (20, 30, 40)), (0.75, 1.5, 1.5))
    actual = get_first_channel(_core.stages.blur(colors, 1.5), (20, 30, 40))
    inner = np.s_[3:-3, 5:-5, 5:-5]
    assert np.abs(actual - expected)[inner].mean() < 0.15 * expected[inner].std()


@pytest.mark.parametrize(
    ("spacing", "factors"), [(1, (2, 2, 2)), ((3, 1, 1), (1, 2, 2)), ((1, 2, 2), (2, 1, 1))]
)
def test_downsampling_averages_along_the_finest_axes(rng, spacing, factors):
    shape = 6, 8, 600
    colors = convert_volume_colors(rng.random(shape), spacing)
    block_shape = np.column_stack([np.floor_divide(shape, factors), factors]).ravel()
    expected = get_first_channel(colors, shape).reshape(block_shape).mean(axis=(1, 3, 5))
    assert (
        np.abs(get_first_channel(_core.stages.downsample(colors), expected.shape) - expected).max()
        <= 1
    )


def test_seeds_are_plane_row_column_coordinates():
    seeds = [(17, 17, 17), (2, 38, 45)]
    labels = superpix.segment(BALL, algorithm="nice", seeds=seeds, channel_axis=None)
    assert [labels[seed] for seed in seeds] == [0, 1]
    assert ((labels == 0) == BALL).mean() > 0.97


def test_cascade_follows_the_boundary_map():
    shell = ndimage.gaussian_gradient_magnitude(BALL * 1.0, 1)
    labels = superpix.segment(
        np.zeros(BALL.shape), 40, edges=shell / shell.max(), channel_axis=None
    )
    assert metrics.achievable_accuracy(labels, BALL) > 0.98


def test_scales_are_nested_and_merge_recovers_the_object(rng):
    volume = BALL + rng.normal(0, 0.1, BALL.shape)
    coarse, fine = superpix.segment_scales(volume, [10, 80], channel_axis=None)
    assert_contract(coarse, count=10)
    assert metrics.achievable_accuracy(fine, coarse) == 1
    assert metrics.achievable_accuracy(superpix.merge(volume, fine, 2), BALL) > 0.98


def test_table_matches_scikit_image(rng):
    labels, spacing = make_random_labels(rng), (2, 0.5, 0.7)
    volume = rng.random((*labels.shape, 2))
    actual = superpix.describe(
        volume, labels, spacing=spacing, features=("color", "shape", "quantiles")
    )
    skimage_names = {"volume": "area", "mean_1": "intensity_mean-1", "max_0": "intensity_max-0"}
    skimage_names |= {name: name for name in ("axis_major_length", "axis_minor_length")}
    for i, axis in enumerate(("plane", "row", "col")):
        skimage_names |= {f"centroid_{axis}": f"centroid-{i}", f"bbox_min_{axis}": f"bbox-{i}"}
        skimage_names[f"bbox_max_{axis}"] = f"bbox-{i + 3}"
    properties = {name.partition("-")[0] for name in skimage_names.values()}
    expected = regionprops_table(labels + 1, volume, properties, spacing=spacing)
    for name, skimage_name in skimage_names.items():
        assert np.allclose(actual[name], expected[skimage_name]), name
    assert np.allclose(actual["median_1"], ndimage.median(volume[..., 1], labels, actual.index))
    face_areas = np.prod(spacing) / spacing
    for label, surface in actual["surface"].items():
        inside = np.pad(labels == label, 1)
        assert surface == pytest.approx(
            face_areas @ [np.diff(inside, axis=i).sum() for i in range(3)]
        )


def test_form_distinguishes_prolate_from_oblate_regions():
    labels = np.full((20, 20, 20), -1)
    labels[:, :2, :2], labels[9:11, 4:, 4:] = 0, 1
    rod, plate = superpix.describe(labels, labels, features="form").itertuples()
    assert rod.prolateness > 0.9 > 0.1 > plate.prolateness
    assert plate.oblateness > 0.9 > 0.1 > rod.oblateness
    assert rod.plane_share > 0.9 > 0.1 > plate.plane_share


def test_texture_columns_match_the_reference(rng, run_on_each_instruction_set):
    labels = make_random_labels(rng)
    volume = rng.integers(0, 86, labels.shape).astype(np.uint8) * 3
    tables = run_on_each_instruction_set(
        lambda: superpix.describe(volume, labels, features="texture", spacing=(2, 1, 1))
    )
    assert all(table.equals(tables[0]) for table in tables)

    def correlate_axis(axis, weights):
        return ndimage.correlate1d(volume * 1.0, weights, axis, mode="nearest")

    spacing = 2, 1, 1
    gradient = np.stack(
        [correlate_axis(i, [-0.5, 0, 0.5]) / voxel_size for i, voxel_size in enumerate(spacing)],
        axis=-1,
    )
    laplacian = sum(
        correlate_axis(i, [1, -2, 1]) / voxel_size**2 for i, voxel_size in enumerate(spacing)
    )
    for label, row in tables[0].iterrows():
        region_gradients = gradient[labels == label]
        magnitudes = np.linalg.norm(region_gradients, axis=1)
        third, second, first = np.linalg.eigvalsh(
            region_gradients.T @ region_gradients / len(region_gradients)
        )
        energy = first + second + third + 0.25
        expected = [
            *np.log([magnitudes.mean() + 0.5, magnitudes.std() + 0.5]),
            *((first - second) / energy, 2 * (second - third) / energy),
        ]
        names = "log_gradient", "log_gradient_std", "sheetness", "tubeness"
        assert np.allclose([row[f"{name}_s1_0"] for name in names], expected, atol=0.03)
        assert row["laplacian_s1_0"] == pytest.approx(laplacian[labels == label].mean(), abs=0.5)


def test_gradient_of_a_ramp_is_proportional_to_the_scale():
    ramp = np.broadcast_to(np.arange(160, dtype=np.uint8)[:, None, None], (160, 24, 24))
    labels = np.where(abs(ramp - 80.0) < 30, 0, -1)
    row = superpix.describe(ramp, labels, features="texture").iloc[0]
    slopes = [np.exp(row[f"log_gradient_s{scale}_0"]) - 0.5 for scale in (1, 2, 4, 8)]
    assert np.allclose(slopes, (1, 2, 4, 8), rtol=0.03)


def test_adjacency_counts_faces(rng):
    labels = np.unique(make_random_labels(rng), return_inverse=True)[1].reshape(9, 14, 17)
    expected = np.zeros((labels.max() + 1,) * 2, int)
    for axis in range(3):
        transposed = np.moveaxis(labels, axis, 0)
        np.add.at(expected, (transposed[1:], transposed[:-1]), transposed[1:] != transposed[:-1])
    assert np.array_equal(superpix.adjacency(labels).toarray(), expected + expected.T)


@pytest.mark.parametrize("map_shape", [(3, 5, 4), (1, 4, 4), (9, 14, 17), (2, 3, 17)])
def test_pooling_is_trilinear(rng, map_shape):
    labels, values = make_random_labels(rng), rng.random((*map_shape, 2))
    zoom = np.divide(labels.shape, map_shape)
    upsampled = ndimage.zoom(values[..., 1], zoom, order=1, mode="nearest", grid_mode=True)
    means = superpix.pool(values, labels)
    assert np.allclose(means[:, 1], ndimage.mean(upsampled, labels, np.unique(labels)))
    assert np.array_equal(
        superpix.pool(np.moveaxis(values, -1, 0)[None], labels, channel_axis=1), means
    )
    assert superpix.paint(means, labels).shape == (*labels.shape, 2)


def test_metrics_match_known_values_on_volumes():
    slabs = np.broadcast_to(np.arange(8)[:, None, None] // 4, (8, 4, 6))
    truth = np.broadcast_to(np.arange(8)[:, None, None] > 1, slabs.shape)
    assert metrics.achievable_accuracy(slabs, truth) == 0.75
    assert metrics.achievable_accuracy(slabs, [truth, slabs]) == 0.875
    assert metrics.undersegmentation_error(slabs, truth) == 0.5
    assert [metrics.boundary_recall(slabs, truth, tolerance=tolerance) for tolerance in (1, 2)] == [
        0,
        1,
    ]
    assert metrics.boundary_recall(slabs, truth, tolerance=2, convention="euclidean") == 0
    assert metrics.compactness(slabs[:, :, :4]) == pytest.approx(np.pi / 6)
    assert metrics.explained_variation(truth, slabs) == pytest.approx(1 / 3)
    assert metrics.iou([truth * 1], [slabs]) == pytest.approx((2 / 4 + 4 / 6) / 2)


def test_all_volume_input_formats_give_the_same_labels(rng):
    volume = rng.random((12, 20, 24))
    expected = superpix.segment(volume, 9, channel_axis=None)
    data_array = xr.DataArray(volume, {"z": np.arange(12) * 2}, ("z", "y", "x"))
    for source, options in (
        (volume, {"spacing": (3, 3, 3)}),
        (volume[..., None], {}),
        (volume[None], {"channel_axis": 0}),
        (np.asfortranarray(volume), {"channel_axis": None}),
        (da.from_array(volume, 8), {"channel_axis": None}),
        (data_array.transpose("y", "x", "z"), {}),
        (data_array.rename(z="time"), {"channel_axis": None}),
    ):
        assert np.array_equal(superpix.segment(source, 9, **options), expected)
    labels = superpix.segment(data_array, 9)
    assert labels.z.equals(data_array.z)
    assert (
        superpix.paint(superpix.describe(data_array, labels)["volume"], labels).dims
        == data_array.dims
    )
    assert superpix.draw_boundaries(volume, expected).shape == (12, 20, 24, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda volume: superpix.segment(volume, algorithm="bslic"), "'bslic' works on 2-D"),
        (
            lambda volume: superpix.segment_scales(volume, [2], algorithm="learned"),
            "'learned' works on 2-D",
        ),
        (superpix.saliency, "saliency works on 2-D"),
        (superpix.boundaries, "boundaries works on 2-D"),
        (superpix.ximgproc.createSuperpixelSLIC, "ximgproc works on 2-D"),
        (lambda volume: superpix.write_polygons("a.gpkg", BALL), "write_polygons works on 2-D"),
        (lambda volume: superpix.describe(volume, BALL, features="grain"), "'grain' supports 2-D"),
        (lambda volume: superpix.segment(volume, spacing=(1, 2)), "depth, height, width"),
        (lambda volume: superpix.segment(volume[:, :, :3, 0], spacing=(1, 1, 1)), "a pixel's"),
        (lambda volume: superpix.describe(volume[:, :, :3, 0], BALL[:, :, :3]), "labels has shape"),
        (lambda volume: superpix.segment(volume[..., 0]), "channel_axis=None for a volume"),
        (lambda volume: superpix.segment(volume[:, :24, :24, 0]), "channel_axis=None for a volume"),
        (lambda volume: superpix.segment(np.moveaxis(volume, -1, 0)), "channel_axis=0"),
        (lambda volume: superpix.segment(da.zeros((900, 900, 900, 1))), "536,870,912 voxels"),
    ],
)
def test_unsupported_volume_calls_raise_descriptive_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(BALL[..., None].astype(np.uint8))


def test_classifier_learns_texture_from_two_annotated_planes(rng, tmp_path):
    """The classes have the same mean and variance, and differ only along the plane axis."""
    truth = np.broadcast_to(np.arange(96) >= 48, (36, 48, 96))
    volume = np.where(truth, rng.normal(size=truth.shape), rng.normal(size=truth.shape[1:]))
    scribbles = np.full(truth.shape, -1)
    scribbles[[8, 25]] = truth[[8, 25]]
    model = superpix.SuperpixelClassifier(channel_axis=None, ignore_label=-1)
    model.fit([volume], [scribbles])
    assert model.features_ == ("color", "form", "texture", "surroundings")
    assert model.score([volume], [truth]) > 0.93
    assert model.score([volume[:, :12]], [truth[:, :12]]) > 0.9
    assert model.predict_proba(volume[None]).shape == (1, *truth.shape, 2)
    superpix.save(model, tmp_path / "a")
    reloaded_prediction = superpix.load(tmp_path / "a").predict([da.from_array(volume)])
    assert np.array_equal(reloaded_prediction, model.predict([volume]))
    with pytest.raises(ValueError, match="in 3-D"):
        model.predict([volume[0]])


def test_features_and_vectorizer_estimators_support_volumes(rng):
    volumes = list(rng.random((2, 10, 12, 14)))
    extractor = superpix.SuperpixelFeatures(7, spacing=(2, 1, 1)).fit(volumes)
    labels = extractor.segment(volumes)[1]
    expected = superpix.describe(volumes[1], labels, spacing=(2, 1, 1))
    graph = extractor.graphs(volumes)[1]
    assert np.allclose(graph.nodes, expected)
    assert graph.edges[:, 0].sum() == superpix.adjacency(labels).sum()
    halves = np.broadcast_to(np.arange(10)[:, None, None] >= 5, (10, 12, 14))
    vectorizer = superpix.SuperpixelVectorizer(64, channel_axis=None, features="color")
    row = vectorizer.set_output(transform="pandas").fit_transform([halves]).iloc[0]
    assert (row["grid2_0_1_1__mean_0"], row["grid2_1_0_0__mean_0"]) == (0, 1)
