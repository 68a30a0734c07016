"""`save` and `load`. The files of older formats were written by the releases that used them."""

import io
import json
import subprocess
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import superpix
from superpix import SuperpixelClassifier, SuperpixelFeatures, SuperpixelVectorizer
from test_stored_labels import make_disc_image

FORMAT_1 = Path(__file__).with_name("format_1.superpix")
STORED_MODELS = Path(__file__).with_name("stored_models")
SCENE = make_disc_image(90, 120, 4).astype(np.uint16) * 40
CLASS_MAP = np.where(SCENE[:, :, 0] > np.median(SCENE[:, :, 0]), "sand", "água")


def compute_redness(image):
    return image[::4, ::4, :1]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.superpix"


def read_members(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def write_members(path, members):
    with zipfile.ZipFile(path, "w") as file:
        for name, data in members.items():
            file.writestr(name, data)


def edit_description(path, edit):
    members = read_members(path)
    description = json.loads(members["model.json"])
    edit(description)
    write_members(path, members | {"model.json": json.dumps(description)})


def normalize_parameters(model):
    """Return `get_params()` in comparable form: sequences as lists, estimators as their repr."""

    def normalize_value(value):
        if isinstance(value, BaseEstimator):
            return repr(value)
        if isinstance(value, Iterable) and not isinstance(value, str | dict):
            return [normalize_value(item) for item in value]
        return value

    return {name: normalize_value(value) for name, value in model.get_params().items()}


def test_format_1_model_loads_and_predicts():
    model = superpix.load(FORMAT_1)
    assert (model.region_size, model.spacing, model.classes_.tolist()) == (
        50,
        (10, 10),
        ["sand", "água"],
    )
    assert model.get_feature_names_out()[0] == "mean_b" and model.score([SCENE], [CLASS_MAP]) > 0.9
    with pytest.raises(ValueError, match="other units"):
        model.predict([SCENE / 1e4])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"estimator": "linear", "channel_names": pd.Index(["r", "g", "b"])},
        {"estimator": "forest", "channel_names": pd.Series(["r", "g", "b"])},
        {"estimator": "boosting", "channel_names": dict.fromkeys("rgb").keys()},
        {
            "estimator": BaggingClassifier(
                make_pipeline(PolynomialFeatures(), DecisionTreeClassifier()), 2, max_features=3
            )
        },
        {"estimator": RandomForestClassifier(3), "region_size": np.float32(9), "ignore_label": [0]},
        {
            "estimator": HistGradientBoostingClassifier(max_iter=3),
            "value_range": np.array([0, 255]),
        },
        {"estimator": SVC(), "algorithm": "slic", "algorithm_params": {"n_iter": 3}},
        {"edges": superpix.boundaries, "channel_names": ("r", "g", "b")},
    ],
)
def test_classifier_round_trips(photo, path, options):
    model = SuperpixelClassifier(**options).fit([photo], [photo[:, :, 0] // 90])
    superpix.save(model, path)
    loaded = superpix.load(path)
    assert np.array_equal(
        loaded.predict_proba([photo[::-1]])[0], model.predict_proba([photo[::-1]])[0]
    )
    assert (
        loaded.classes_.dtype == model.classes_.dtype and vars(loaded).keys() == vars(model).keys()
    )
    assert normalize_parameters(loaded) == normalize_parameters(model)


def test_transformers_and_pipelines_round_trip(photo, path):
    rows = photo[:96, :96, 0].reshape(9, 1024)
    for model, method in (
        (SuperpixelFeatures(5, image_shape=(32, 32)), "transform"),
        (
            make_pipeline(SuperpixelVectorizer(5, image_shape=(32, 32)), RidgeClassifier()),
            "decision_function",
        ),
    ):
        superpix.save(model.fit(rows, np.arange(9) % 2), path)
        assert np.array_equal(
            getattr(superpix.load(path), method)(rows), getattr(model, method)(rows)
        )


def test_untrusted_objects_are_listed_in_the_error(photo, path):
    model = SuperpixelClassifier(KNeighborsClassifier(), features=compute_redness).fit(
        [photo], [photo[:, :, 0] // 90]
    )
    superpix.save(model, path)
    with pytest.raises(
        ValueError, match=r"a\.superpix: the model uses .*KDTree, test_saving\.compute_redness"
    ):
        superpix.load(path)
    superpix.save(model.set_params(estimator=None).fit([photo], [photo[:, :, 0] // 90]), path)
    for trusted in ([compute_redness], ["test_saving.compute_redness"]):
        assert np.array_equal(
            superpix.load(path, trusted=trusted).predict([photo]), model.predict([photo])
        )


def test_unloadable_model_is_not_saved(photo, path):
    path.write_text("earlier")
    search = GridSearchCV(SuperpixelFeatures(), {})
    search.best_estimator_ = None
    for model, message in (
        (SuperpixelFeatures(features=lambda image: image).fit([photo]), "no lambdas"),
        (SuperpixelFeatures(), "not fitted"),
        (search, "best_estimator_"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            superpix.save(model, path)
    assert path.read_text() == "earlier"


def test_damaged_or_newer_file_is_rejected(path):
    original = FORMAT_1.read_bytes()
    empty = io.BytesIO()
    zipfile.ZipFile(empty, "w").close()
    for data in (
        b"",
        original[:-40],
        original[:200] + bytes(20) + original[220:],
        empty.getvalue(),
    ):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"a\.superpix: the file is damaged"):
            superpix.load(path)
    for edit, message in (
        (lambda description: description.update(format=99), "newer format 99"),
        (lambda description: description["model"]["estimator"]["columns"].pop(), "expected shape"),
        (
            lambda description: description["model"]["estimator"].update({"class": "segment"}),
            "unknown",
        ),
    ):
        path.write_bytes(original)
        edit_description(path, edit)
        with pytest.raises(ValueError, match=rf"a\.superpix: .*{message}"):
            superpix.load(path)


@pytest.mark.parametrize("member", ["children_left", "feature"])
def test_invalid_tree_is_rejected_before_the_file_is_replaced(photo, path, member):
    model = SuperpixelClassifier(RandomForestClassifier(1)).fit([photo], [photo[:, :, 0] // 90])
    getattr(model.estimator_[0].tree_, member)[0] = 10**6
    path.write_text("earlier")
    with pytest.raises(ValueError, match=r"cannot save .*invalid child index"):
        superpix.save(model, path)
    assert path.read_text() == "earlier"


@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize("inflates_ensemble", [False, True])
def test_tree_with_more_columns_than_the_table_is_rejected(
    photo, path, in_pipeline, inflates_ensemble
):
    estimator = GradientBoostingClassifier(n_estimators=1)
    estimator = make_pipeline(StandardScaler(), estimator) if in_pipeline else estimator
    model = SuperpixelClassifier(estimator, features="color").fit([photo], [photo[:, :, 0] > 99])
    ensemble = model.estimator_[-1] if in_pipeline else model.estimator_
    member = ensemble.estimators_[0, 0]
    member.tree_.feature[0] = member.n_features_in_
    member.n_features_in_ += 1
    ensemble.n_features_in_ += inflates_ensemble
    with pytest.raises(ValueError, match="column"):
        superpix.save(model, path)


@pytest.mark.parametrize("class_width", [128, 64])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        (None, {"C": 3, "class_weight": {0: 2.0}}),
        ("forest", {"n_estimators": 40}),
        ("boosting", {"max_iter": 12}),
    ],
)
def test_builtin_is_stored_as_arrays(photo, path, rng, name, parameters, class_width):
    model = SuperpixelClassifier(name, features="color")
    model.set_params(**{f"estimator__{key}": value for key, value in parameters.items()})
    masks = [np.minimum(photo[:, :, 0], 254) // class_width]
    model = clone(model).fit([photo], masks)
    superpix.save(model, path)
    superpix.save(superpix.load(path), path)
    assert {Path(member).suffix for member in read_members(path)} == {".json", ".npy"}

    loaded = superpix.load(path)
    rows = pd.DataFrame(rng.uniform(0, 255, (2500, 12)), columns=model.get_feature_names_out())
    if name:
        rows = rows.mask(rng.random(rows.shape) < 0.05)
    np.testing.assert_allclose(
        loaded.estimator_.predict_proba(rows), model.estimator_.predict_proba(rows), atol=1e-12
    )
    expected = model.predict_proba([photo])[0]
    for refitted in (clone(loaded), SuperpixelClassifier(loaded.estimator_, features="color")):
        assert np.array_equal(refitted.fit([photo], masks).predict_proba([photo])[0], expected)


def test_loading_builtins_does_not_import_skops(photo, path):
    superpix.save(SuperpixelClassifier("forest").fit([photo], [photo[:, :, 0] > 99]), path)
    code = "import sys, superpix; [*map(superpix.load, sys.argv[1:])]; exit('skops' in sys.modules)"
    paths = [path, FORMAT_1, STORED_MODELS / "forest-sklearn-1.9.superpix"]
    subprocess.run([sys.executable, "-c", code, *paths], check=True, timeout=120)


@pytest.mark.parametrize(
    ("key", "corrupt", "message"),
    [
        ("children", lambda array: np.minimum(array, 0), "cycle"),
        ("children", lambda array: np.where(array < 0, -1, array + 10**6), "out of range"),
        ("columns", lambda array: array + 12, "column outside"),
        ("columns", lambda array: array - 12, "column outside"),
        ("roots", lambda array: array[::-1], "roots"),
        ("thresholds", lambda array: array[1:], "shape"),
        ("leaf_values", lambda array: array * np.nan, "leaf values"),
        ("leaf_values", lambda array: array.astype(object), "leaf_values"),
    ],
)
def test_invalid_arrays_are_rejected(photo, path, key, corrupt, message):
    model = SuperpixelClassifier("forest", features="color").set_params(estimator__n_estimators=2)
    superpix.save(model.fit([photo], [photo[:, :, 0] // 90]), path)
    members, file = read_members(path), io.BytesIO()
    (name,) = (name for name in members if name.endswith(f"/{key}.npy"))
    np.save(file, corrupt(np.load(io.BytesIO(members[name]))))
    write_members(path, members | {name: file.getvalue()})
    with pytest.raises(ValueError, match=f"damaged.*{message}"):
        superpix.load(path)


@pytest.mark.parametrize("value", [None, "text", -1, [], [[1]], {"tuple": [None]}, {"other": 1}])
def test_invalid_description_raises_value_error(path, value):
    superpix.save(superpix.load(FORMAT_1), path)
    members = read_members(path)
    estimator = json.loads(members["model.json"])["model"]["estimator"]
    for section in (estimator, estimator["learned"], estimator["learned"]["estimator"]["builtin"]):
        for key, original in section.items():
            section[key] = value
            description = json.dumps({"format": 3, "model": {"estimator": estimator}})
            write_members(path, members | {"model.json": description})
            section[key] = original
            try:
                superpix.load(path)
            except ValueError as error:
                assert "damaged" in str(error), key


def test_internal_error_is_not_reported_as_damage(monkeypatch):
    monkeypatch.setattr(SuperpixelClassifier, "get_params", lambda self, deep=True: {}["bug"])
    with pytest.raises(KeyError, match="bug"):
        superpix.load(FORMAT_1)


def test_stored_models_exist():
    """An empty parameter list would skip the next test silently."""
    assert list(STORED_MODELS.glob("*.superpix"))


@pytest.mark.parametrize(
    "stored", sorted(STORED_MODELS.glob("*.superpix")), ids=lambda path: path.stem
)
def test_format_2_model_reproduces_its_stored_prediction(stored, path):
    images, model = [STORED_MODELS / "photo.png"], superpix.load(stored)
    expected = superpix.read_mask(stored.with_suffix(".classes.tif"))
    superpix.save(model, path)
    assert "objects.skops" not in read_members(path)
    for loaded in (model, superpix.load(path)):
        assert np.array_equal(loaded.predict(images)[0], expected)
    assert model.fit(images, [expected]).score(images, [expected]) > 0.9


@pytest.mark.parametrize("attribute", ["_sparse", "SVC"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_skops_failure_names_both_versions(photo, path, attribute):
    superpix.save(SuperpixelClassifier(SVC()).fit([photo], [photo[:, :, 0] > 99]), path)
    edit_description(path, lambda description: description.update({"scikit-learn": "0.99.1"}))
    members, file = read_members(path), io.BytesIO()
    objects = read_members(io.BytesIO(members["objects.skops"]))
    schema = objects["schema.json"].replace(f'"{attribute}"'.encode(), b'"renamed"')
    write_members(file, objects | {"schema.json": schema})
    write_members(path, members | {"objects.skops": file.getvalue()})
    with pytest.raises(ValueError, match=rf"0\.99\.1, and {sklearn.__version__} is") as error:
        superpix.load(path)
    assert "damaged" not in str(error.value)


@pytest.mark.parametrize("transformer", [SuperpixelFeatures, SuperpixelVectorizer])
def test_set_output_is_saved(photo, path, transformer):
    model = transformer(9).set_output(transform="pandas").fit([photo])
    superpix.save(model, path)
    pd.testing.assert_frame_equal(superpix.load(path).transform([photo]), model.transform([photo]))
    with sklearn.config_context(transform_output="pandas"):
        superpix.save(transformer(9).fit([photo]), path)
    assert isinstance(superpix.load(path).transform([photo]), np.ndarray)
