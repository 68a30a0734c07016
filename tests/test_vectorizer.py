"""`SuperpixelVectorizer`."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import superpix
from superpix import SuperpixelVectorizer


def test_columns_are_area_weighted_statistics_of_superpixels(photo):
    row = SuperpixelVectorizer(50).set_output(transform="pandas").fit_transform([photo]).iloc[0]
    table = superpix.describe(photo, superpix.segment(photo, 50))
    corner = table.query("relative_row < 0.5 and relative_col >= 0.5")
    assert row["mean__mean_1"] == pytest.approx(photo[:, :, 1].mean())
    assert row["std__mean_1"] ** 2 == pytest.approx(
        np.cov(table["mean_1"], aweights=table["area"], ddof=0)
    )
    assert row["grid2_0_1__std_2"] == pytest.approx(
        np.average(corner["std_2"], weights=corner["area"])
    )


def test_grid_search_runs_with_a_pipeline_cache(tmp_path):
    X, y = load_digits(return_X_y=True)
    steps = (
        SuperpixelVectorizer(features="color", levels=3, image_shape=(8, 8)),
        StandardScaler(),
        RidgeClassifier(),
    )
    grid = {"superpixelvectorizer__n_segments": [2, 32]}
    search = GridSearchCV(make_pipeline(*steps, memory=str(tmp_path)), grid, cv=2).fit(
        X[:400], y[:400]
    )
    assert search.best_params_ == {"superpixelvectorizer__n_segments": 32}
    assert search.best_score_ > 0.6


@pytest.mark.parametrize("column", ["path", ["path"]])
def test_column_transformer_accepts_a_column_of_paths(photo, tmp_path, column):
    Image.fromarray(photo).save(tmp_path / "a.png")
    samples = pd.DataFrame({"path": [str(tmp_path / "a.png")] * 2, "age": [1, 2]}, index=[5, 3])
    transformer = make_column_transformer(
        (SuperpixelVectorizer(9), column), remainder="passthrough"
    )
    table = transformer.set_output(transform="pandas").fit_transform(samples)
    assert list(table.index) == [5, 3]
    assert np.array_equal(table.iloc[:1, :-1], SuperpixelVectorizer(9).fit_transform([photo]))


def test_value_range_is_fixed_at_fit(photo):
    uint16_photo = photo.astype(np.uint16) * 16
    uint16_photo[0, 0] = 65535
    model = SuperpixelVectorizer(9).fit([uint16_photo, uint16_photo // 2])
    assert model.value_range_ == pytest.approx((0, 4080), abs=40)
    assert np.array_equal(
        model.transform([uint16_photo // 2]), model.transform([uint16_photo, uint16_photo // 2])[1:]
    )
