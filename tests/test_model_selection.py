"""IoU scoring, grid searches, the table cache and region graphs."""

import os

import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray
from PIL import Image
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import jaccard_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import superpix
from superpix import SuperpixelClassifier, SuperpixelFeatures, metrics
from superpix._segmentation.segmenter import Segmenter
from support import compute_working_colors


@pytest.fixture
def dataset(photo):
    images = [photo, photo[::-1], photo[:100, :150]]
    return images, [image[:, :, 0] // 90 for image in images]


@pytest.mark.parametrize("average", ["macro", "weighted", "micro", None])
def test_iou_equals_jaccard_score(rng, average):
    true_masks, predictions = (
        [rng.integers(low, 5, (height, 9)) for height in (4, 7)] for low in (1, 0)
    )
    true, predicted = (np.concatenate(masks, None) for masks in (true_masks, predictions))
    np.testing.assert_allclose(
        metrics.iou(true_masks, predictions, average=average),
        jaccard_score(true, predicted, average=average),
    )
    expected = jaccard_score(
        true[true != 4], predicted[true != 4], labels=[0, 1, 2, 3], average=average
    )
    np.testing.assert_allclose(
        metrics.iou(true_masks, predictions, ignore_label=4, average=average), expected
    )


def test_iou_accepts_files_class_names_and_masked_pixels(tmp_path):
    Image.fromarray(np.uint8([[[255, 0, 0]] * 3 + [[0, 0, 0]] * 2])).save(tmp_path / "truth.png")
    prediction = np.ma.array([["#ff0000"] * 2 + ["#000000"] * 3], mask=[[0, 0, 0, 0, 1]])
    actual = metrics.iou(pd.Series([tmp_path / "truth.png"]), [prediction], average=None)
    assert actual.to_dict() == {"#000000": 1 / 2, "#ff0000": 2 / 3}
    assert metrics.iou(np.uint8([[0, 255]]), [[False, True]]) == 1
    with pytest.raises(ValueError, match="names in both"):
        metrics.iou([[1, 2]], [["a", "b"]])
    with pytest.raises(ValueError, match=r"truth\.png: the prediction has shape"):
        metrics.iou(tmp_path / "truth.png", prediction.T)


def test_scorer_excludes_ignored_and_nodata_pixels(dataset):
    images, masks = dataset
    model = SuperpixelClassifier(ignore_label=1).fit(images, masks)
    masked_image = np.ma.array(images[0], mask=np.indices(images[0].shape)[1] < 40)
    is_valid = (masks[0] != 1) & ~masked_image.mask[:, :, 0]
    expected = jaccard_score(
        masks[0][is_valid], model.predict([masked_image])[0][is_valid], average="macro"
    )
    for estimator in (model, make_pipeline(model)):
        assert metrics.iou_scorer(estimator, [masked_image], masks[:1]) == pytest.approx(expected)


def test_grid_search_tunes_the_default_estimator(dataset):
    search = GridSearchCV(
        SuperpixelClassifier(n_segments=50),
        {"estimator__C": [1e-6, 1]},
        scoring=metrics.iou_scorer,
        cv=3,
    )
    best = search.fit(*dataset).best_estimator_
    assert search.best_params_ == {"estimator__C": 1}
    assert np.ptp(search.cv_results_["mean_test_score"]) > 0.1
    regression = best.set_params(estimator__C=2).estimator[-1]
    assert regression.alpha == 0.5
    assert best.set_params(estimator__logisticregression__C=4).estimator[-1].alpha == 0.25
    with pytest.raises(ValueError, match="depth"):
        best.set_params(estimator__depth=2)


def test_estimator_receives_named_columns(dataset):
    pipeline = make_pipeline(
        make_column_transformer(("passthrough", ["mean_0"])), LogisticRegression(max_iter=999)
    )
    model = SuperpixelClassifier(pipeline, smoothing=0).fit(*dataset)
    assert np.array_equal(model.estimator_.feature_names_in_, model.get_feature_names_out())

    images = dataset[0][:1]
    (labels,), table = model.segment(images), model.table(images)
    assert np.array_equal(labels, superpix.segment(images[0]))
    row_classes = model.estimator_.predict(table[model.get_feature_names_out()])
    assert np.array_equal(row_classes[labels], model.predict(images)[0])


@pytest.fixture
def segmentation_calls(monkeypatch):
    """A list that grows by one item for each segmented image."""
    calls, segment = [], Segmenter.segment

    def record_and_segment(*args, **kwargs):
        calls.append(None)
        return segment(*args, **kwargs)

    monkeypatch.setattr(Segmenter, "segment", record_and_segment)
    return calls


def test_cache_computes_each_table_once(dataset, tmp_path, segmentation_calls):
    def run_search(grid, **options):
        segmentation_calls.clear()
        search = GridSearchCV(SuperpixelClassifier(n_segments=40, **options), grid, cv=3).fit(
            *dataset
        )
        return search.cv_results_["mean_test_score"], len(segmentation_calls)

    grid = {"smoothing": [0, 1], "estimator__C": [0.01, 1]}
    (scores, call_count), (expected, _) = run_search(grid, memory=str(tmp_path)), run_search(grid)
    assert np.array_equal(scores, expected)
    assert 0 < call_count == run_search({"smoothing": [1]})[1]


def test_cache_is_invalidated_by_changed_inputs_and_parameters(photo, tmp_path):
    def fit_and_predict(**options):
        return (
            SuperpixelClassifier(n_segments=40, **options)
            .fit([path], [mask])
            .predict_proba([path])[0]
        )

    def assert_cache_is_current(**options):
        assert np.array_equal(
            fit_and_predict(memory=str(tmp_path / "cache"), **options), fit_and_predict(**options)
        )

    path, mask = tmp_path / "a.bmp", photo[:, :, 0] // 90
    for seconds, image in enumerate((photo, photo[::-1])):
        Image.fromarray(image).save(path)
        os.utime(path, (seconds, seconds))
        assert_cache_is_current()
    mask = mask[::-1]
    assert_cache_is_current()
    assert_cache_is_current(ignore_label=0)
    assert_cache_is_current(compactness=40)
    assert_cache_is_current(features=lambda image: image[:, :, 0])
    assert_cache_is_current(features=lambda image: image[:, :, 1])


def predict_with_and_without_cache(directory, image, mask, **options):
    models = (
        SuperpixelClassifier(n_segments=40, features="color", memory=memory).set_params(**options)
        for memory in (str(directory / "cache"), None)
    )
    actual, expected = (model.fit([image], [mask]).predict_proba([image])[0] for model in models)
    np.testing.assert_array_equal(actual, expected)
    return np.nan_to_num(expected)


@pytest.mark.parametrize("change", ["masked_array", "attribute", "palette", "sidecar"])
def test_cache_detects_changes_outside_the_pixel_values(photo, tmp_path, change):
    gray, results = photo[:, :, 0] // 16, []
    tifffile.imwrite(tmp_path / "image.tif", gray)
    for value in (3, 14):
        match change:
            case "masked_array":
                image = np.ma.masked_equal(gray, value)
            case "attribute":
                image = xarray.DataArray(gray, dims=("y", "x"), attrs={"_FillValue": value})
            case "palette":
                image = Image.fromarray(gray)
                image.putpalette(np.random.default_rng(value).bytes(48))
            case "sidecar":
                image = tmp_path / "image.tif"
                (tmp_path / "image.tif.aux.xml").write_text(
                    f'<PAMDataset><PAMRasterBand band="1"><NoDataValue>{value}</NoDataValue>'
                    "</PAMRasterBand></PAMDataset>"
                )
        results.append(predict_with_and_without_cache(tmp_path, image, gray > 8))
    assert not np.array_equal(*results)


def test_cache_is_bypassed_for_user_functions_only(photo, tmp_path):
    mask = photo[:, :, 0] > 99
    for options in (
        {"features": ["color", lambda image: image[:, :, 0]]},
        {"edges": lambda image: image[:, :, 0] / 255},
        {"algorithm": lambda image: superpix.segment(image, 20)},
    ):
        predict_with_and_without_cache(tmp_path, photo, mask, **options)
    assert not list(tmp_path.rglob("*.pkl"))
    predict_with_and_without_cache(tmp_path, photo, mask, edges=superpix.boundaries)
    assert list(tmp_path.rglob("*.pkl"))


@pytest.mark.parametrize("spacing", [None, (1, 3)])
def test_graphs_match_adjacency_and_color_differences(photo, spacing):
    images = [
        photo,
        np.ma.array(photo, mask=photo > 240),
        photo[:1, :1],
        np.ma.masked_all((4, 4, 3), np.uint8),
    ]
    model = SuperpixelFeatures(30, spacing=spacing).fit(images)
    graphs = model.graphs(images)
    assert np.array_equal(np.vstack([graph.nodes for graph in graphs]), model.transform(images))
    for image, labels, (nodes, edge_index, edge_features) in zip(
        images, model.segment(images), graphs, strict=True
    ):
        lengths = superpix.adjacency(labels).toarray()
        assert edge_index.dtype == np.int64 and np.array_equal(edge_index, np.nonzero(lengths))
        assert np.array_equal(edge_features[:, 0], lengths[tuple(edge_index)]) and len(
            nodes
        ) == len(lengths)
        colors, differences = compute_working_colors(image), np.zeros(np.add(lengths.shape, 1))
        for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
            np.add.at(
                differences,
                (labels[first], labels[second]),
                np.linalg.norm(colors[first] - colors[second], axis=2),
            )
        if spacing is None:  # With a spacing, longer pixel edges have more weight.
            np.testing.assert_allclose(
                edge_features[:, 1],
                (differences + differences.T)[tuple(edge_index)] / edge_features[:, 0],
                rtol=1e-4,
            )
