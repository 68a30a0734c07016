"""Z-stack files, in the library and in the commands."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from PIL import Image

import superpix
from superpix._cli import main

BALL = np.linalg.norm(np.indices((20, 40, 48)).T * (2, 1, 1) - 19, axis=-1).T < 15
STACK = (BALL * 600 + np.random.default_rng(0).integers(0, 200, BALL.shape)).astype(np.uint16)
TWO_CHANNELS = np.stack([STACK, STACK[::-1]], axis=-1)


pytestmark = pytest.mark.usefixtures("working_directory")


def write_imagej(path, planes=STACK, axes="ZYX", pixel_size=0.25):
    metadata = {"axes": axes, "spacing": 2 * pixel_size, "unit": "micron"}
    tifffile.imwrite(path, planes, imagej=True, resolution=(1 / pixel_size,) * 2, metadata=metadata)


def assert_volume_equals(path, volume, spacing, **options):
    actual, actual_spacing = superpix.read_volume(path, **options)
    assert actual.dtype == volume.dtype
    assert np.array_equal(actual, volume)
    assert actual_spacing == pytest.approx(spacing)


def test_tiff_volumes_keep_their_values_and_spacing():
    write_imagej("a.tif")
    assert_volume_equals("a.tif", STACK, (0.5, 0.25, 0.25))
    write_imagej("b.tif", TWO_CHANNELS.transpose(0, 3, 1, 2), "ZCYX")
    assert_volume_equals("b.tif", TWO_CHANNELS, (0.5, 0.25, 0.25))
    sizes = {"PhysicalSizeZ": 0.04, "PhysicalSizeY": 5, "PhysicalSizeX": 4}
    sizes |= {"PhysicalSizeYUnit": "nm", "PhysicalSizeXUnit": "nm"}  # Z defaults to µm.
    tifffile.imwrite(
        "c.ome.tif", np.moveaxis(TWO_CHANNELS, -1, 0), metadata={"axes": "CZYX", **sizes}
    )
    assert_volume_equals("c.ome.tif", TWO_CHANNELS, (0.04, 0.005, 0.004))
    tifffile.imwrite("d.tif", STACK, resolution=(72, 72), compression="lzw")
    assert_volume_equals("d.tif", STACK, (1, 1, 1))
    first, *others = map(Image.fromarray, STACK[::-1])
    first.save("e.tif", save_all=True, append_images=others)
    assert_volume_equals(["a.tif", "e.tif"], TWO_CHANNELS, (0.5, 0.25, 0.25))


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_volumes_keep_their_levels_and_spacing(version):
    axes = [{"name": "t"}, {"name": "c"}, *({"name": name, "unit": "micrometer"} for name in "zyx")]
    levels = [
        {"path": str(i), "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 2, s, s]}]}
        for i, s in enumerate((0.5, 1))
    ]
    multiscales = {"multiscales": [{"axes": axes, "datasets": levels}]}
    attributes = {"ome": multiscales} if version == 3 else multiscales
    group = zarr.open_group("a.zarr", mode="w", attributes=attributes, zarr_format=version)
    for level, data in enumerate((TWO_CHANNELS, TWO_CHANNELS[:, ::2, ::2])):
        group.create_array(str(level), data=np.moveaxis(data, -1, 0)[None])
    assert_volume_equals("a.zarr", TWO_CHANNELS, (2, 0.5, 0.5))
    assert_volume_equals("a.zarr", TWO_CHANNELS[:, ::2, ::2], (2, 1, 1), level=1)
    assert_volume_equals("a.zarr/1", TWO_CHANNELS[:, ::2, ::2], (2, 1, 1))
    assert main(["segment", "a.zarr", "-o", "out"]) == 0
    assert_volume_equals(
        "out/a.zarr.labels.tif", superpix.segment(TWO_CHANNELS, spacing=(4, 1, 1)), (2, 0.5, 0.5)
    )


def test_invalid_volumes_are_reported():
    write_imagej("time.tif", np.stack([STACK] * 2), "TZYX")
    write_imagej("lapse.tif", STACK, "TYX")
    write_imagej("channels.tif", STACK, "CYX")
    tifffile.imwrite("bands.tif", np.zeros((30, 40, 5), np.uint16))
    zarr.create_array("huge.zarr", shape=(900,) * 3, dtype="u1", dimension_names=list("zyx"))
    write_imagej("cut.tif")
    Path("cut.tif").write_bytes(Path("cut.tif").read_bytes()[:40_000])
    for name, cause in {
        "time.tif": "2 along 'time', 20 along 'z'",
        "lapse.tif": "20 along 'time'",
        "channels.tif": "one plane.*to the front",
        "bands.tif": "one plane",
        "huge.zarr": "536,870,912 voxels",
        "cut.tif": "truncated",
    }.items():
        with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
            superpix.read_volume(name)


def test_labels_keep_the_spacing():
    write_imagej("a.tif")
    labels = superpix.segment("a.tif", region_size=2.5, mask=BALL)
    assert np.array_equal(
        labels, superpix.segment(STACK, region_size=10, spacing=(2, 1, 1), mask=BALL)
    )
    superpix.write_labels("b.tif", labels, like="a.tif")
    assert_volume_equals("b.tif", labels, (0.5, 0.25, 0.25))
    assert (
        tifffile.xml2dict(tifffile.tiffcomment("b.tif"))["OME"]["Image"]["Pixels"][
            "PhysicalSizeXUnit"
        ]
        == "µm"
    )
    superpix.write_labels("b.npy", labels)
    assert np.array_equal(np.load("b.npy"), labels)


def test_table_command_measures_physical_volumes(photo, capsys):
    Path("in").mkdir()
    write_imagej("in/a.tif")
    write_imagej("in/b.tif", pixel_size=1)
    Image.fromarray(photo).save("in/c.png")
    assert main(["table", "in", "-n", "30", "--overlays", "out"]) == 1
    assert "c.png" in capsys.readouterr().err
    volumes = pd.read_csv("superpixels.csv").groupby("image")["volume"].sum()
    assert volumes.tolist() == [STACK.size / 32, STACK.size * 2]
    assert superpix.read_image("out/a.tif.overlay.png").shape[1] > 1024
    assert main(["table", "--spacing", "3", "1", "1", "in/a.tif"]) == 0
    assert pd.read_csv("superpixels.csv")["volume"].sum() == 3 * STACK.size
    assert main(["table", "in/a.tif", "-o", "a.gpkg"]) == 2
    assert "polygons works on 2-D" in capsys.readouterr().err


def test_train_and_predict_on_scribbled_planes(capsys):
    write_imagej("a.tif")
    scribbles = np.zeros(BALL.shape, np.uint8)
    scribbles[[6, 9, 13]] = 1 + BALL[[6, 9, 13]]
    tifffile.imwrite("scribbles.tif", scribbles)
    assert main(["train", "a.tif", "--masks", "scribbles.tif", "--ignore-label", "0"]) == 0
    assert "3 labeled patches" in capsys.readouterr().out
    tifffile.imwrite("bare.tif", STACK)
    write_imagej("coarse.tif", pixel_size=1)
    inputs = ["a.tif", "bare.tif", "coarse.tif"]
    assert main(["predict", "model.superpix", *inputs, "--probabilities", "--overlays"]) == 1
    assert "coarse.tif: the voxel size is 2 x 1 x 1 µm" in capsys.readouterr().err
    classes = superpix.read_mask("classes/a.tif.classes.tif")
    assert (classes == 1 + BALL).mean() > 0.98
    assert np.array_equal(superpix.read_mask("classes/bare.tif.classes.tif"), classes)
    probabilities, _ = superpix.read_volume("classes/a.tif.probabilities.tif")
    assert np.array_equal(1 + probabilities.argmax(axis=-1), classes)
