"""Mask files with palettes, colors, low bit depths and lossy compression."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from superpix import SuperpixelClassifier, metrics, read_mask, segment
from support import DISC, SHIFTED_TRANSFORM, write_raster

RINGS = (DISC.astype("u1") + DISC[::-1] * np.roll(DISC, 9, 1)).repeat(2, 0).repeat(2, 1)
COLORS = np.uint8([(0, 0, 0), (0, 128, 0), (255, 0, 0)])
IMAGE = COLORS[RINGS] // 2


pytestmark = pytest.mark.usefixtures("working_directory")


def fit_classes(*masks, **options):
    model = SuperpixelClassifier(n_segments=30, features="color", **options)
    return model.fit([IMAGE] * len(masks), masks).classes_.tolist()


def test_palette_nodata_and_transparency_are_masked():
    palette = dict(enumerate(map(tuple, COLORS)))
    write_raster("a.tif", RINGS, palette, nodata=1)
    palette_image = Image.fromarray(RINGS)
    palette_image.putpalette(COLORS.tobytes())
    palette_image.save("a.png", transparency=1, bits=2)
    for path in ("a.tif", "a.png"):
        assert np.array_equal(read_mask(path).filled(9), np.where(RINGS == 1, 9, RINGS))
    assert fit_classes("a.tif", "a.png", Image.open("a.png").copy()) == [0, 2]


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_two_bit_masks_keep_their_values(name, tmp_path):
    write_raster(name, RINGS, nbits=2)
    (tmp_path / "a.png.aux.xml").unlink(missing_ok=True)
    assert np.array_equal(read_mask(name), RINGS)


def test_colors_become_class_names():
    Image.fromarray(COLORS[RINGS]).save("a.png")
    Image.fromarray(IMAGE * 0).save("empty.png")
    Image.fromarray(COLORS[RINGS]).quantize(3).save("palette.png")
    assert fit_classes("empty.png", "a.png", "palette.png", COLORS[RINGS]) == [
        "#000000",
        "#008000",
        "#ff0000",
    ]
    assert fit_classes("a.png", "empty.png", ignore_label=["#FF0000", 7]) == ["#000000", "#008000"]
    model = SuperpixelClassifier(features="color").fit([IMAGE], ["a.png"])
    assert model.score([IMAGE], ["palette.png"]) > 0.97
    assert metrics.achievable_accuracy(RINGS, "a.png") == 1


@pytest.mark.parametrize("foreground", [255, 128, (255, 0, 0), (255, 255, 255)])
@pytest.mark.parametrize("degradation", ["jpeg", "blur", "resize"])
def test_binary_mask_is_restored_after_degradation(foreground, degradation):
    is_foreground = DISC.repeat(2, 0).repeat(2, 1)
    original = np.multiply.outer(is_foreground, foreground).astype("u1")
    degraded = {
        "jpeg": original,
        "blur": cv2.GaussianBlur(original, (0, 0), 2),
        "resize": cv2.resize(original[::2, ::2], None, fx=2, fy=2),
    }[degradation]
    Image.fromarray(degraded).save(path := "a.jpg" if degradation == "jpeg" else "a.png")
    Image.fromarray(original).save("crisp.png")
    assert (read_mask(path) == read_mask("crisp.png")).mean() > 0.99
    assert fit_classes(path) == fit_classes(np.array(Image.open(path))) == fit_classes("crisp.png")
    assert metrics.max_f_measure(is_foreground, path) > 0.98
    assert ((segment(IMAGE, mask=path) >= 0) == is_foreground).mean() > 0.99


def test_degraded_multiclass_mask_is_rejected():
    Image.fromarray(RINGS * 120).save("a.jpg")
    Image.fromarray(RINGS).save("ids.jpg")
    Image.fromarray(cv2.GaussianBlur(COLORS[RINGS], (0, 0), 1)).save("a.png")
    for path, cause in {"a.jpg": "lossy", "ids.jpg": "lossy", "a.png": "soft edges"}.items():
        with pytest.raises(ValueError, match=f"{path}.*{cause}"):
            fit_classes(path)


def test_lossless_masks_are_read_unchanged(rng, photo):
    trimap = np.uint8([0, 255, 128])[np.where(cv2.Canny(RINGS * 99, 1, 1), 2, RINGS > 0)]
    scribbles = np.full_like(RINGS, 255)
    scribbles[10:110:10, 9:99] = np.arange(10)[:, None]
    speckled = rng.choice(np.uint8([11, 21, 22, 41, 52, 81, 95, 255]), RINGS.shape)
    for mask in (
        trimap,
        scribbles,
        speckled,
        photo[:, :, 0] // 26,
        segment(photo, 255).astype("u1"),
    ):
        Image.fromarray(mask).save("a.png")
        assert np.array_equal(read_mask("a.png"), mask)


def test_mask_with_another_georeference_is_rejected():
    image = write_raster("image.tif", IMAGE)
    SuperpixelClassifier().fit([image], [write_raster("a.tif", RINGS)])
    for georeference in ({"crs": "EPSG:32634"}, {"transform": SHIFTED_TRANSFORM}):
        with pytest.raises(ValueError, match=r"b\.tif.*differ in their georeferencing"):
            SuperpixelClassifier().fit([image], [write_raster("b.tif", RINGS, **georeference)])


def test_boolean_tiff_is_read():
    tifffile.imwrite("a.tif", DISC)
    assert np.array_equal(read_mask("a.tif"), DISC)


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("values", [(0, 20, 40, 60, 80), (0, 64, 128, 192, 255), range(0, 256, 17)])
def test_thin_layers_keep_their_classes(values, width):
    rows, columns = np.indices((128, 128))
    for depth in (
        columns - 60,
        np.hypot(rows - 60, columns - 64) - 20,
        rows - 9 * np.sin(columns / 9) - 50,
    ):
        mask = np.uint8(values)[(depth // width).astype(int).clip(0, len(values) - 1)]
        Image.fromarray(mask).save("a.png")
        assert np.array_equal(read_mask("a.png"), mask)


def write_palette_mask(path, order):
    """Write RINGS in COLORS, with the palette entries in `order`."""
    mask = Image.fromarray(np.argsort(order).astype("u1")[RINGS])
    mask.putpalette(COLORS[order].tobytes())
    mask.save(path)
    return path


def test_palettes_that_disagree_are_read_by_color():
    first, second = write_palette_mask("a.png", [0, 1, 2]), write_palette_mask("b.png", [2, 0, 1])
    assert fit_classes(first, first) == [0, 1, 2]
    assert fit_classes(first, second) == ["#000000", "#008000", "#ff0000"]
    assert metrics.iou(first, second) == 1
    with pytest.raises(ValueError, match=r"palettes disagree.*ignore_label=1"):
        fit_classes(first, second, ignore_label=1)


def test_zeros_between_scribbles_are_not_learned_silently(rng):
    image = IMAGE + rng.integers(0, 20, IMAGE.shape, np.uint8)
    scribbles = np.where(np.indices(RINGS.shape)[0] % 16 == 0, RINGS + 1, 0)
    with pytest.raises(ValueError, match="ignore_label=0"):
        SuperpixelClassifier().fit([image], [scribbles])
    assert SuperpixelClassifier(ignore_label=[]).fit([image], [scribbles]).classes_[0] == 0
    # The same lines are objects on a true background if they are visible in the image.
    image[scribbles > 0] = 250
    assert SuperpixelClassifier().fit([image], [scribbles]).classes_[0] == 0


def test_objects_in_few_of_many_channels_need_no_ignore_label(rng):
    mask = np.pad(RINGS[::2, ::2], 20)
    image = (
        rng.normal(100, 5, (*mask.shape, 13))
        + 60 * (mask[..., None] == np.arange(13) - 6) * (mask > 0)[..., None]
    )
    assert SuperpixelClassifier(region_size=6).fit([image], [mask]).score([image], [mask]) > 0.95


@pytest.mark.parametrize("dtype", ["u1", "i8"])
def test_layers_thinner_than_a_pixel_keep_their_classes(dtype):
    rows, columns = np.indices((128, 128))
    mask = (np.clip((rows - 0.6 * columns - 20) // 0.8 + 1, 0, 5) * 50).astype(dtype)
    assert metrics.iou([mask], [np.where(mask > 125, 250, 0)]) < 0.4


def test_small_third_class_in_a_jpeg_is_rejected():
    gray = DISC.repeat(2, 0).repeat(2, 1) * np.uint8(255)
    color = np.dstack([gray, 0 * gray, 0 * gray])
    gray[115:122, 115:122], color[120:122, 10:100] = 128, (0, 255, 0)
    for mask in (gray, color):
        Image.fromarray(mask).save("a.jpg")
        with pytest.raises(ValueError, match="lossy"):
            read_mask("a.jpg")
