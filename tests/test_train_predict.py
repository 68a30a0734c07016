"""The commands `train` and `predict`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import rasterio
from distributed import Client
from PIL import Image
from scipy import ndimage

import superpix
from superpix._cli import main, predict, segmented_file
from superpix._cli.input_files import InputFiles, MapFiles
from superpix._cli.training_set import create_training_set
from superpix._inputs.class_maps import to_class_map
from support import TRANSFORM, UTM, write_raster

_RNG = np.random.default_rng(0)
BLOCK_CLASSES = (np.arange(30).reshape(5, 6) + np.arange(5)[:, None]) % 3
CLASS_MAP = BLOCK_CLASSES.repeat(110, 0).repeat(110, 1)
SCENE = (
    np.array([[9, 20, 30, 5], [20, 9, 30, 40], [30, 30, 9, 9]])[CLASS_MAP] * 100
    + _RNG.integers(1, 300, (*CLASS_MAP.shape, 4))
).astype(np.uint16)
SCENE[:20] = 0
CLASS_NAMES = np.array(["<água> & co", "forest", "town"])


pytestmark = pytest.mark.usefixtures("working_directory")


def write_image(name, array):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(name)


@pytest.fixture
def photos(photo):
    images = {"a": photo, "b": photo[::-1], "c": photo[:, ::-1]}
    for name, image in images.items():
        write_image(f"photos/{name}.png", image)
        write_image(f"photos/masks/{name}_mask.png", image[:, :, 0] // 128)
    return images


def write_shapes(use_points=False):
    features = []
    for (row, column), class_index in np.ndenumerate(BLOCK_CLASSES):
        corners = [
            (110 * column + x, 110 * row + y) for x, y in [(30, 30), (80, 30), (80, 80), (30, 30)]
        ]
        ring = [(500_000 + 30 * x, 4_000_000 - 30 * y) for x, y in corners]
        geometry = (
            {"type": "Point", "coordinates": ring[2]}
            if use_points
            else {"type": "Polygon", "coordinates": [ring]}
        )
        properties = {"code": int(class_index) - 1, "name": CLASS_NAMES[class_index]}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    crs = {"type": "name", "properties": {"name": UTM}}
    Path("shapes.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "crs": crs, "features": features})
    )


def write_scene(**options):
    write_raster(
        "scene.tif",
        SCENE,
        names=("b", "g", "r", "n"),
        nodata=0,
        photometric="minisblack",
        **options,
    )


def test_train_and_predict_on_directories_equal_the_estimator(photos, capsys):
    assert main(["train", "photos", "--masks", "photos/masks", "--folds", "3"]) == 0
    output = capsys.readouterr()
    assert "3 folds of 3 images" in output.out and "fold" in output.err
    images, masks = list(photos.values()), [value[:, :, 0] // 128 for value in photos.values()]
    model = superpix.SuperpixelClassifier().fit(images, masks)
    assert np.array_equal(superpix.load("model.superpix").predict(images), model.predict(images))
    held_out = [
        model.fit(images[:i] + images[i + 1 :], masks[:i] + masks[i + 1 :]).predict(
            images[i : i + 1]
        )[0]
        for i in range(3)
    ]
    scores = superpix.metrics.iou(masks, held_out, average=None)
    assert re.findall(r"^\d .* (\S+)$", output.out, re.MULTILINE) == [
        f"{value:.3f}" for value in scores
    ]

    assert main(["predict", "model.superpix", "photos/a.png", "--probabilities", "--overlays"]) == 0
    model = superpix.load("model.superpix")
    assert np.array_equal(superpix.read_mask("classes/a.png.classes.tif"), model.predict(images)[0])
    assert np.array_equal(
        superpix.read_image("classes/a.png.probabilities.tif"), model.predict_proba(images)[0]
    )
    assert superpix.read_image("classes/a.png.overlay.png").shape == images[0].shape


@pytest.mark.parametrize(
    ("extra_path", "message"),
    [
        ("photos/masks/d.png", "no image for the mask photos/masks/d.png"),
        ("photos/d.png", "photos/d.png"),
        ("photos/masks/a.png", "could be the mask"),
    ],
)
def test_unpaired_or_ambiguous_file_is_reported(photos, capsys, extra_path, message):
    write_image(extra_path, photos["a"][:, :, 0] // 128)
    assert main(["train", "photos", "--masks", "photos/masks"]) == 2
    assert message in capsys.readouterr().err and not Path("model.superpix").exists()


def test_masks_may_share_the_image_directory(photo):
    write_image("all/a.png", photo)
    write_image("all/a_mask.png", photo[:, :, 0] // 128)
    assert main(["train", "all", "--masks", "all", "-q", "-o", "all/a_mask.png"]) == 2
    assert main(["train", "all", "--masks", "all", "-e", "forest"]) == 0
    assert superpix.load("model.superpix").score([photo], ["all/a_mask.png"]) > 0.85


def test_scribbles_are_cross_validated_by_connected_component(photo, capsys):
    scribbles = np.zeros(photo.shape[:2], np.uint8)
    scribbles[5:8, 100:200], scribbles[130:133, 100:200], scribbles[:, ::25] = 1, 2, 0
    write_image("a.png", photo)
    write_image("strokes.png", scribbles)
    assert main(["train", "a.png", "--masks", "strokes.png", "--ignore-label", "0"]) == 0
    assert "5 folds of 8 labeled patches" in capsys.readouterr().out


@pytest.mark.parametrize("is_chunked", [False, True])
def test_folds_do_not_split_shapes(monkeypatch, is_chunked):
    write_scene(tiled=True)
    write_shapes()
    monkeypatch.setattr(segmented_file, "_MIN_CHUNKED_PIXELS", 0 if is_chunked else 2**25)
    inputs = InputFiles([Path("scene.tif")])
    training_set = create_training_set(
        inputs, MapFiles("mask", Path("shapes.geojson"), inputs), "code", None, None, 8
    )
    full_mask = superpix.read_mask("shapes.geojson", like="scene.tif", field="code")
    pixels_per_shape = full_mask.count() // ndimage.label(~full_mask.mask)[1]
    for fold in training_set.split_folds(5):
        classes = np.concatenate(
            [
                to_class_map(mask).to_array().compressed()
                for mask in training_set.select_groups(fold)[1]
            ]
        )
        assert np.bincount(classes + 1).tolist() == [2 * pixels_per_shape] * 3
    assert (len(training_set.images) > 1) == is_chunked


@pytest.mark.parametrize(
    ("field", "use_points", "is_tiled"),
    [("code", False, False), ("name", True, False), ("name", False, True)],
)
def test_vector_training_gives_georeferenced_classes_and_probabilities(
    monkeypatch, capsys, field, use_points, is_tiled
):
    write_scene(tiled=is_tiled)
    write_shapes(use_points)
    monkeypatch.setattr(segmented_file, "_MIN_CHUNKED_PIXELS", 0)
    assert (
        main(["train", "scene.tif", "--masks", "shapes.geojson", "--field", field, "--folds", "2"])
        == 0
    )
    assert "2 folds of 30 shapes" in capsys.readouterr().out
    assert superpix.load("model.superpix").get_feature_names_out()[0] == "mean_b"
    assert main(["predict", "model.superpix", "scene.tif", "--probabilities", "--overlays"]) == 0
    assert len(list(Path("classes").iterdir())) == 3

    with rasterio.open("classes/scene.tif.classes.tif") as file:
        assert (file.crs, file.transform) == (UTM, TRANSFORM)
        classes, legend = file.read(1, masked=True), file.tags()
    with rasterio.open("classes/scene.tif.probabilities.tif") as file:
        assert file.transform == TRANSFORM
        assert list(file.descriptions) == (
            CLASS_NAMES.tolist() if field == "name" else ["-1", "0", "1"]
        )
        probabilities = file.read(masked=True)
    class_indices = classes + (field == "code")
    assert (
        classes.mask[:20].all()
        and not classes.mask[20:].any()
        and (class_indices == CLASS_MAP).mean() > 0.98
    )
    assert (
        np.array_equal(probabilities.mask[0], classes.mask)
        and (probabilities.argmax(0) == class_indices).all()
    )
    names = superpix.read_mask("classes/scene.tif.classes.tif")
    assert (names == (CLASS_NAMES[classes.filled(0)] if field == "name" else classes)).all()
    assert legend.get("CLASS_0") == (CLASS_NAMES[0] if field == "name" else None)


def test_cluster_and_local_tiled_predictions_are_identical(monkeypatch, capsys):
    write_scene(tiled=True)
    superpix.save(
        superpix.SuperpixelClassifier(region_size=9).fit(["scene.tif"], [CLASS_MAP]), "a.superpix"
    )
    write_raster("dim.tif", SCENE / 1e4, tiled=True)
    with Client(
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        set_as_default=False,
    ) as client:
        cluster_options = ["--scheduler", client.scheduler.address]
        assert (
            main(
                ["predict", "a.superpix", "dim.tif", "scene.tif", "-o", "cluster", *cluster_options]
            )
            == 1
        )
    assert re.search(r"dim\.tif: .* other units", capsys.readouterr().err)
    monkeypatch.setattr(predict, "_MAX_TABLE_VALUES", 0)
    assert main(["predict", "a.superpix", "scene.tif", "-o", "local"]) == 0
    cluster_bytes, local_bytes = (
        Path(directory, "scene.tif.classes.tif").read_bytes() for directory in ("cluster", "local")
    )
    assert cluster_bytes == local_bytes


def test_invalid_model_file_is_reported(photo, capsys):
    Path("broken.superpix").write_text("no zip")
    superpix.save(superpix.SuperpixelFeatures().fit([photo]), "table.superpix")
    for name, cause in (
        ("broken.superpix", "damaged"),
        ("table.superpix", "not a SuperpixelClassifier"),
        ("none", "No such"),
    ):
        assert main(["predict", name]) == 2
        errors = capsys.readouterr().err
        assert name in errors and cause in errors
