"""`SuperpixelFeatures`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import superpix
from superpix import SuperpixelFeatures


@pytest.fixture
def images(photo):
    return [photo, photo[:50, :70], photo[90:]]


def test_transform_equals_segment_then_describe(images):
    expected = pd.concat(
        [superpix.describe(image, superpix.segment(image, 30)) for image in images]
    )
    model = pickle.loads(pickle.dumps(SuperpixelFeatures(30).fit(images)))
    assert np.array_equal(model.transform(images), expected)
    assert list(model.get_feature_names_out()) == list(expected.columns)
    assert np.array_equal(model.set_params(n_jobs=2).transform(images * 20)[-90:], expected)


def test_pandas_output_is_indexed_by_image_and_superpixel(images):
    pipeline = make_pipeline(SuperpixelFeatures(5), StandardScaler()).set_output(transform="pandas")
    table = pipeline.fit_transform(pd.Series(images, index=[7, 8, 9]))
    assert table.index.names == ["image", "superpixel"]
    assert table.index[6] == (1, 1)
    assert pipeline[0].table(images).iloc[6, :2].tolist() == [1, 1]


def test_gray_and_color_files_share_columns(photo, tmp_path):
    paths = [tmp_path / "gray.png", tmp_path / "color.png"]
    Image.fromarray(photo[:, :, 0]).save(paths[0])
    Image.fromarray(photo).save(paths[1])
    table = SuperpixelFeatures(9, channel_order="bgr").fit(paths).table(pd.Series(paths))
    assert np.array_equal(table["mean_0"][:9], table["mean_2"][:9])
    assert np.array_equal(table.iloc[9:, 2:], SuperpixelFeatures(9).fit_transform([photo]))


def test_image_shape_reshapes_flattened_rows():
    digits = load_digits()
    expected = SuperpixelFeatures(4, image_shape=(8, 8)).fit_transform(digits.data[:20])
    assert np.array_equal(expected, SuperpixelFeatures(4).fit_transform(list(digits.images[:20])))
    assert np.array_equal(
        expected, SuperpixelFeatures(4, image_shape=(8, 8)).fit_transform(digits.images[:20])
    )


def test_callable_algorithm_keeps_its_label_values(photo):
    model = SuperpixelFeatures(algorithm=lambda image: 3 + 4 * (image[:, :, 0] > 99)).fit([photo])
    assert model.table([photo])["superpixel"].tolist() == [3, 7]


def test_image_without_valid_pixels_has_no_rows():
    images = [np.full((5, 5), np.nan), np.eye(5)]
    assert SuperpixelFeatures(2).fit(images).table(images)["image"].tolist() == [1, 1]


def test_invalid_batches_raise_with_the_cause(photo):
    with pytest.raises(ValueError, match=r"pass \[X\] for one image"):
        SuperpixelFeatures().fit(photo)
    with pytest.raises(TypeError, match=r"pass list\(X\)"):
        SuperpixelFeatures().fit_transform(iter([photo]))
    with pytest.raises(ValueError, match="image_shape"):
        SuperpixelFeatures().fit(photo[:, :, 0])
    with pytest.raises(ValueError, match=r"image 2.*16 bits.*8 bits"):
        SuperpixelFeatures().fit([photo, photo, photo.astype(np.uint16)])
    with pytest.raises(ValueError, match=r"image 1.*2 channels"):
        SuperpixelFeatures().fit([photo]).transform([photo, photo[:, :, :2]])


def test_algorithm_params_and_verbose_take_effect(photo, capsys):
    options = {"n_iter": 1, "seed_layout": "hex"}
    model = SuperpixelFeatures(20, algorithm="slic", algorithm_params=options, verbose=1)
    expected = superpix.describe(photo, superpix.segment(photo, 20, algorithm="slic", **options))
    assert np.array_equal(model.fit_transform([photo]), expected)
    assert "1/1" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["Features", "Vectorizer", "Classifier"])
def test_pickle_has_no_private_names_and_rejects_another_version(photo, name):
    model = getattr(superpix, f"Superpixel{name}")(n_segments=9, features="auto")
    pickled = pickle.dumps(model.fit([photo / 3], [photo[:, :, 0] > 99]))
    assert b"superpix." not in pickled
    version = superpix.__version__.encode()
    with pytest.raises(pickle.UnpicklingError, match=r"pickled by superpix 9.*fit it again"):
        pickle.loads(pickled.replace(version, b"9" * len(version)))
