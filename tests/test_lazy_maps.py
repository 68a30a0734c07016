"""`predict` and `paint` on Dask arrays."""

import copy

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import superpix
from superpix import SuperpixelClassifier
from support import assert_contract
from test_stored_labels import make_disc_image

SCENE = make_disc_image(600, 700, 5).astype(np.uint16) * 40
CLASS_MAP = np.digitize(SCENE[:, :, 0], np.quantile(SCENE[:, :, 0], [0.3, 0.7])).astype(np.uint8)
MASKED_SCENE = np.ma.array(SCENE, mask=(np.indices(SCENE.shape)[:2] < 300).all(axis=0))


@pytest.fixture(scope="module")
def model():
    return SuperpixelClassifier(region_size=8).fit([SCENE[:300]], [CLASS_MAP[:300]])


def to_dask(image):
    return da.from_array(image, (280, 300, 2))


def test_no_chunk_is_read_before_compute(model):
    def raise_on_read(block):
        raise AssertionError("read")

    unread = to_dask(SCENE).map_blocks(raise_on_read, meta=SCENE[:0, :0, :0])
    assert model.predict([unread])[0].chunks == unread.chunks[:2]
    assert model.predict_proba([unread])[0].shape == (600, 700, 3)
    assert superpix.paint(np.ones((5, 2)), unread[:, :, 0]).shape == (600, 700, 2)


def test_each_superpixel_has_one_value_across_tiles(model):
    actual = model.predict_proba([to_dask(SCENE)])[0].compute()
    labels = superpix.segment(to_dask(SCENE), region_size=8).compute()
    assert_contract(labels)
    rows = np.empty((labels.max() + 1, 3), np.float32)
    rows[labels] = actual
    assert np.array_equal(rows[labels], actual)

    # The same superpixels give the same probabilities in memory, also at the tile borders.
    eager_model = copy.copy(model).set_params(algorithm=lambda image: labels)
    assert abs(eager_model.predict_proba([SCENE])[0] - actual).max() < 0.1


def test_nodata_pixels_match_the_eager_prediction(model):
    is_nodata, expected = MASKED_SCENE.mask[:, :, 0], model.predict([MASKED_SCENE])[0]
    actual, in_memory = model.predict([to_dask(MASKED_SCENE), MASKED_SCENE])
    assert actual.dtype == expected.dtype and np.array_equal(in_memory, expected)
    assert (
        np.array_equal(actual.compute().mask, is_nodata)
        and (actual.compute() == expected).mean() > 0.93
    )
    assert np.array_equal(
        np.isnan(model.predict_proba([to_dask(MASKED_SCENE)])[0][:, :, 0].compute()), is_nodata
    )
    data_array = model.predict([xr.DataArray(to_dask(MASKED_SCENE), dims=("y", "x", "band"))])[0]
    assert data_array.chunks and np.array_equal(
        data_array.to_numpy() == data_array.attrs["_FillValue"], is_nodata
    )


def test_other_units_are_rejected_but_a_dark_tile_is_accepted(model):
    with pytest.raises(ValueError, match="other units"):
        model.predict([to_dask(SCENE / 1e4)])[0].compute()
    with pytest.raises(ValueError, match="image 0: the image has 3 channels"):
        model.predict([to_dask(SCENE[:, :, :3])])
    assert (
        model.predict([to_dask(np.where(np.arange(700)[:, None] < 400, SCENE // 99, SCENE))])[0]
        .compute()
        .shape
        == CLASS_MAP.shape
    )


def test_model_with_n_segments_predicts_on_the_whole_image(photo):
    model = SuperpixelClassifier(channel_order="bgr", ignore_label="none").fit(
        [photo], [np.where(photo[:, :, 0] > 99, "a", "b")]
    )
    (actual,) = model.predict([da.from_array(photo, 50)])
    assert actual.compute().dtype == actual.dtype and np.array_equal(
        actual.compute(), model.predict([photo])[0]
    )
    with pytest.raises(ValueError, match="region_size"):
        model.predict([da.zeros((10**5, 10**5, 3), dtype=np.uint8, chunks=10**4)])


def test_lazy_paint_equals_eager_paint(photo):
    labels = superpix.segment(photo, 50, mask=photo[:, :, 0] > 20)
    labels = np.where(labels < 0, -1, 3 * labels + 1)
    table, chunked = superpix.describe(photo, labels), da.from_array(labels, 60)
    lazy_areas = superpix.describe(da.from_array(photo, 60), chunked)["area"]
    for values in (
        table.to_numpy(),
        table["area"][::-1],
        pd.Series("x", table.index),
        lazy_areas,
        dd.from_delayed([dask.delayed(table)], meta=table[:0], verify_meta=False)["area"],
        da.from_array(table.to_numpy(), 9),
    ):
        actual, expected = (
            superpix.paint(values, label_map, fill=-1) for label_map in (chunked, labels)
        )
        assert actual.dtype == expected.dtype and np.array_equal(actual.compute(), expected)
    with pytest.raises(ValueError, match="one row for each"):
        superpix.paint(np.ones(7), chunked)[:9, :9].compute()
