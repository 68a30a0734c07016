"""Segmentation and feature tables of Dask arrays, which are processed in tiles."""

import weakref

import dask
import dask.array as da
import joblib
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from distributed import Client
from sklearn.datasets import load_sample_image

import superpix
from superpix._cli import main
from support import assert_contract, make_random_image, make_random_mask

CHUNKED_GROUPS = (
    "color",
    "shape",
    "position",
    "lab",
    "palette",
    "quantiles",
    "histogram",
    "texture",
)


@pytest.fixture(scope="module")
def scene():
    return np.tile(
        np.vstack([load_sample_image(name) for name in ("china.jpg", "flower.jpg")]), (1, 2, 1)
    )


@pytest.fixture(scope="module")
def cluster():
    with Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        set_as_default=False,
    ) as client:
        yield client


def assert_approximate_count(labels, count, valid=None):
    assert_contract(labels, valid)
    assert labels.max() + 1 == pytest.approx(count, rel=0.05)


@pytest.mark.parametrize("algorithm", ["cascade", "nice", "slic"])
def test_boundaries_do_not_follow_chunk_borders(scene, algorithm):
    lazy_labels = superpix.segment(da.from_array(scene, (300, 270, 1)), 1500, algorithm=algorithm)
    assert lazy_labels.chunks == ((300, 300, 254), (270, 270, 270, 270, 200))
    labels = lazy_labels.compute()
    assert_approximate_count(labels, 1500)
    assert (labels[299] != labels[300]).mean() < 0.3
    assert (labels[:, 539] != labels[:, 540]).mean() < 0.3


def test_segment_and_describe_are_lazy(scene):
    def raise_on_compute(block):
        raise RuntimeError("computed")

    lazy = da.from_array(scene / 2, 300).map_blocks(raise_on_compute, meta=np.empty((0, 0, 0)))
    table = superpix.describe(lazy, superpix.segment(lazy))
    with pytest.raises(RuntimeError, match="computed"):
        table.compute()


@pytest.mark.parametrize("chunks", [((0, 400, 0, 450, 4), (640, 0, 640)), (23, 400), -1])
def test_irregular_chunks_with_missing_data_satisfy_the_contract(scene, chunks):
    gray = scene[:, :, 0].astype(np.float32)
    gray[:420, :700] = np.nan
    mask = np.arange(1280) < np.full((854, 1), 1200)
    labels = superpix.segment(da.from_array(gray, chunks), 900, mask=mask).compute()
    assert_approximate_count(labels, 900, mask & ~np.isnan(gray))


def test_normalization_is_shared_by_all_tiles(rng):
    image = rng.normal(0, 1, (600, 1200))
    image[:, 900:] += 1000  # normalization per tile would amplify the noise left of this step
    labels = superpix.segment(da.from_array(image, 300), 800, algorithm="nice").compute()
    crop_labels = superpix.segment(image[:, :300], 200, algorithm="nice")
    assert superpix.metrics.compactness(labels[:, :300]) > 1.5 * superpix.metrics.compactness(
        crop_labels
    )


def test_region_size_and_spacing_apply_to_chunked_images(scene):
    lazy = da.from_array(scene, (300, 300, 3))
    labels = superpix.segment(lazy, region_size=60, spacing=(3, 2))
    assert_approximate_count(labels.compute(), 854 * 1280 * 6 / 60**2)
    pd.testing.assert_frame_equal(
        superpix.describe(lazy, labels, spacing=(3, 2)).compute(),
        superpix.describe(scene, labels.compute(), spacing=(3, 2)),
    )


def test_raster_without_valid_pixels_has_no_superpixels():
    lazy = da.full((600, 600), np.nan, chunks=300)
    labels = superpix.segment(lazy, 900)
    assert (labels.compute() == -1).all()
    assert superpix.describe(lazy, labels).compute().empty


def test_chunked_tables_match_in_memory_tables(cases):
    for rng in map(np.random.default_rng, cases[::25]):
        small_image = make_random_image(rng, 40)
        upsampling_index = np.ix_(
            *(
                np.arange(size) * length // size
                for size, length in zip((1700, 1600), small_image.shape, strict=False)
            )
        )
        image = np.ma.array(small_image[upsampling_index], mask=False, fill_value=0)
        image[~make_random_mask(rng, small_image.shape[:2])[upsampling_index]] = np.ma.masked
        labels = rng.choice(np.array([0, 5, 9, 77, 2**64 - 1], "u8"), (17, 16))
        labels[3, 3] = 8  # this label occurs in only one tile
        labels = np.ma.masked_equal(labels.repeat(100, 0).repeat(100, 1), 9)
        options = {
            "features": [
                name
                for name in CHUNKED_GROUPS
                if name not in ("lab", "palette") or small_image.shape[2] in (1, 3)
            ],
            "value_range": (0, 120),
        }
        lazy_table = superpix.describe(
            da.from_array(image, (257, 260, 2)), da.from_array(labels, 500), **options
        )
        assert lazy_table.npartitions > 1
        pd.testing.assert_frame_equal(
            lazy_table.compute(), superpix.describe(image, labels, **options), atol=1e-4
        )


def test_global_feature_groups_and_oversized_superpixels_are_rejected(scene):
    lazy = da.from_array(scene, 300)
    with pytest.raises(ValueError, match="'saliency' cannot be computed in chunks"):
        superpix.describe(lazy, superpix.segment(lazy), features="saliency")
    with pytest.raises(ValueError, match="more n_segments"):
        superpix.segment(da.zeros((10**5, 10**5), chunks=10**4), 10)


@pytest.mark.parametrize("name", ["scene.tif", "scene.zarr"])
def test_table_command_runs_on_a_cluster(scene, cluster, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    wide_image = np.tile(scene[:200], (1, 4, 1))
    if name.endswith("tif"):
        tifffile.imwrite(name, wide_image, tile=(128, 128), compression="zlib")
    else:
        zarr.create_array(name, data=wide_image.transpose(2, 0, 1), chunks=(1, 256, 256))
    options = ["-n", "2000", "--scheduler", cluster.scheduler.address]
    assert main(["table", ".", "-o", "t.parquet", "--labels", "out", *options]) == 0
    labels = tifffile.imread(f"out/{name}.labels.tif")
    assert_approximate_count(labels, 2000)
    assert np.array_equal(labels, superpix.segment(da.from_array(wide_image, 2048), 2000).compute())
    np.testing.assert_allclose(
        pd.read_parquet("t.parquet").iloc[:, 2:], superpix.describe(wide_image, labels), atol=1e-6
    )


def test_estimators_give_the_same_results_on_a_cluster(photo, cluster):
    images = [photo[i:] for i in range(5)]
    masks = [image[:, :, 0] > 99 for image in images]

    def run_estimators():
        model = superpix.SuperpixelClassifier(n_segments=20, features="color", n_jobs=-1).fit(
            images, masks
        )
        rows = [
            estimator_class(20, n_jobs=-1).fit_transform(images)
            for estimator_class in (superpix.SuperpixelFeatures, superpix.SuperpixelVectorizer)
        ]
        return *rows, *model.predict(images)

    initial_task_counts = cluster.run(lambda dask_worker: dask_worker.state.executed_count)
    with joblib.parallel_config("dask", client=cluster):
        remote_results = run_estimators()
    assert cluster.run(lambda dask_worker: dask_worker.state.executed_count) != initial_task_counts
    assert all(
        np.array_equal(actual, expected)
        for actual, expected in zip(remote_results, run_estimators(), strict=True)
    )


@pytest.mark.parametrize("connecting_column", [0, 1023])
def test_count_is_met_under_a_comb_shaped_mask(connecting_column):
    rows, columns = np.ogrid[:1024, :1024]
    mask = (rows % 4 < 2) | (columns == connecting_column)
    labels = superpix.segment(da.zeros((1024, 1024), chunks=256), 300, mask=mask).compute()
    assert_approximate_count(labels, 300, mask)


def test_masked_chunks_are_detected_at_compute_time(scene):
    masked_scene = np.ma.array(
        scene, mask=np.broadcast_to(np.arange(1280)[:, None] > 300, scene.shape)
    )
    lazy = da.from_delayed(dask.delayed(lambda: masked_scene)(), scene.shape, scene.dtype)
    assert_approximate_count(
        superpix.segment(lazy, 500).compute(), 500, ~masked_scene.mask[:, :, 0]
    )


def test_chunks_are_released_during_each_pass():
    live_chunks, live_counts = weakref.WeakValueDictionary(), []

    def read_chunk(block, block_id=None):
        chunk = np.random.default_rng(block_id).random(block.shape)
        live_chunks[id(chunk)] = chunk
        live_counts.append(len(live_chunks))
        return chunk

    lazy = da.empty((5120, 2560), chunks=256).map_blocks(read_chunk, meta=np.empty((0, 0)))
    table = superpix.describe(lazy, superpix.segment(lazy, 20000), features=("color", "quantiles"))
    assert len(table.compute(scheduler="synchronous")) == pytest.approx(20000, rel=0.05)
    assert max(live_counts) < 70  # the raster has 200 chunks


def test_task_count_is_linear_in_the_tile_count():
    def count_tasks_per_tile(grid_size):
        image = da.zeros((256 * grid_size, 256 * grid_size, 3), dtype="u1", chunks=(256, 256, 3))
        table = superpix.describe(image, superpix.segment(image, region_size=16))
        return len(dict(table.__dask_graph__())) / grid_size**2

    assert count_tasks_per_tile(36) < 1.25 * count_tasks_per_tile(12)


def test_persisted_raster_gives_the_same_labels(scene, cluster):
    lazy = da.from_array(scene, (300, 300, 3)) / 255
    labels = cluster.compute(superpix.segment(cluster.persist(lazy), 900)).result()
    assert np.array_equal(labels, superpix.segment(lazy, 900).compute())


def test_command_labels_do_not_depend_on_the_table_options(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("superpix._cli.segmented_file._MIN_CHUNKED_PIXELS", 0)
    tifffile.imwrite("a.tif", np.tile(scene[:150], (1, 4, 1)), tile=(128, 128))
    assert main(["segment", "a.tif", "-n", "900", "-o", "."]) == 0
    for options in (["-f", "shape,context"], ["--overlays", "out"]):
        assert main(["table", "a.tif", "-n", "900", "-o", "t.csv", *options]) == 0
        areas = np.bincount(tifffile.imread("a.tif.labels.tif").ravel())
        assert np.array_equal(pd.read_csv("t.csv")["area"], areas)
