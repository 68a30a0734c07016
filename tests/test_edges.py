"""The `edges` parameter, a user-supplied boundary map, in each algorithm and interface."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

import superpix
from superpix import metrics
from superpix._cli import main, segmented_file
from superpix._regions.regions import find_boundary_pixels
from superpix._segmentation.thin_edges import thin_ridges
from support import assert_contract, make_random_image, make_random_mask

# The image is pure noise, so only the boundary map separates these Voronoi cells.
_CELL_CENTERS = np.random.default_rng(0).random((300, 360)) < 2e-4
CELLS = ndimage.label(_CELL_CENTERS)[0][
    tuple(ndimage.distance_transform_edt(~_CELL_CENTERS, return_indices=True)[1])
]
LINES = find_boundary_pixels(CELLS)
RIDGES = np.exp(-0.5 * (ndimage.distance_transform_edt(~LINES) / 2.5) ** 2)
NOISE = np.random.default_rng(1).normal(128, 3, (*CELLS.shape, 3)).astype(np.uint8)


def compute_leakage(labels):
    """Return 1 - achievable accuracy, ignoring the ambiguous pixels on the cell boundaries."""
    return 1 - metrics.achievable_accuracy(labels, np.where(RIDGES < 0.9, CELLS, -1))


@pytest.mark.parametrize("edges", [LINES, RIDGES, 0.3 * RIDGES], ids=["thin", "wide", "faint"])
@pytest.mark.parametrize("count", [60, 300, 3000])
@pytest.mark.parametrize(
    "image",
    [NOISE, np.zeros(CELLS.shape), np.dstack([NOISE] * 2)],
    ids=["noise", "flat", "6 channels"],
)
def test_cascade_follows_the_boundary_map(image, count, edges):
    labels = superpix.segment(image, count, edges=edges)
    assert_contract(labels, count=count)
    assert compute_leakage(labels) < min(0.004, compute_leakage(superpix.segment(image, count)) / 5)


def test_bslic_thins_a_continuous_boundary_map():
    thin = thin_ridges(RIDGES.astype(np.float32)) > 0
    assert (RIDGES[thin] > 0.7).mean() > 0.99
    assert ndimage.binary_dilation(thin, iterations=2)[LINES].mean() > 0.97
    assert thin.sum() < 1.5 * LINES.sum()
    labels, baseline_labels = (
        superpix.segment(NOISE, algorithm="bslic", edges=edges) for edges in (RIDGES, 0 * RIDGES)
    )
    assert compute_leakage(labels) < compute_leakage(baseline_labels) / 2


def test_bslic_ignores_the_magnitude_of_thin_edges(rng):
    actual, expected = (
        superpix.segment(NOISE, algorithm="bslic", edges=edges)
        for edges in (LINES * rng.integers(1, 900, LINES.shape), LINES)
    )
    assert np.array_equal(actual, expected)


def test_all_boundary_map_formats_give_the_same_labels(tmp_path):
    Image.fromarray(LINES).convert("RGB").save(tmp_path / "edges.png")
    expected = superpix.segment(NOISE, edges=LINES)
    for edges in (
        *(LINES * np.uint8(1), LINES * np.uint8(255), LINES * 3000.0, LINES.astype(">u2")),
        *(np.asfortranarray(LINES), LINES[None], LINES[:, :, None], np.where(LINES, 1, np.nan)),
        *(np.ma.array(np.ones(LINES.shape), mask=~LINES), tmp_path / "edges.png", lambda _: LINES),
    ):
        assert np.array_equal(superpix.segment(NOISE, edges=edges), expected)


def test_boundary_map_is_ignored_outside_the_mask():
    mask = CELLS > 3
    actual, expected = (
        superpix.segment(NOISE, mask=mask, edges=np.where(mask, RIDGES, fill))
        for fill in (-9999, 0)
    )
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize("algorithm", ["cascade", "bslic"])
def test_random_boundary_maps_satisfy_the_contract(algorithm, cases):
    for seed in cases:
        rng = np.random.default_rng(seed)
        image = make_random_image(rng)
        mask, edges = (make_random_mask(rng, image.shape[:2]) for _ in range(2))
        count = int(np.exp(rng.uniform(0, np.log(2 * mask.size))))
        labels = superpix.segment(
            image,
            count,
            algorithm=algorithm,
            mask=mask,
            channel_axis=-1,
            edges=edges * rng.random(edges.shape) ** rng.integers(2),
            spacing=(1, rng.choice([1, 3])),
        )
        assert_contract(labels, mask, count)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"edges": RIDGES - 0.5}, ValueError, "sigmoid"),
        ({"edges": RIDGES[1:]}, ValueError, r"\(300, 360\)"),
        ({"edges": RIDGES + 1j}, TypeError, "numbers"),
        ({"edges": RIDGES, "algorithm": "learned"}, TypeError, "'cascade' or 'bslic'"),
    ],
)
def test_invalid_boundary_map_is_rejected(options, error, message):
    with pytest.raises(error, match=message):
        superpix.segment(NOISE, **options)


def test_estimator_passes_rgb_images_to_the_edges_callable(photo):
    def detect_edges(image):
        return image[:, :, 0] > 200

    model = superpix.SuperpixelFeatures(40, edges=detect_edges, channel_order="bgr")
    expected = superpix.describe(photo, superpix.segment(photo, 40, edges=detect_edges(photo)))
    np.testing.assert_allclose(model.fit_transform([photo[:, :, ::-1]]), expected)


def test_nested_scales_follow_the_boundary_map():
    coarse, _ = superpix.segment_scales(NOISE, [40, 300], edges=RIDGES)
    assert compute_leakage(coarse) < 0.01


def test_chunked_segmentation_follows_the_boundary_map():
    image = da.from_array(NOISE.repeat(2, 0).repeat(2, 1), (300, 300, 3))
    upsampled_edges = RIDGES.repeat(2, 0).repeat(2, 1)
    for edges in (upsampled_edges, da.from_array(upsampled_edges, 170)):
        labels = superpix.segment(image, 1000, edges=edges).compute()
        assert_contract(labels)
        assert compute_leakage(labels[::2, ::2]) < 0.004


def test_command_matches_boundary_maps_to_images_by_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for directory in ("in", "edges"):
        (tmp_path / directory).mkdir()
    tifffile.imwrite("in/cells.tif", NOISE, tile=(128, 128))
    Image.fromarray(NOISE).save("in/no_edges.png")
    Image.fromarray(LINES).convert("RGB").save("edges/cells.png")
    assert main(["segment", "in", "--edges", "edges", "-o", "out"]) == 1
    assert "in/no_edges.png" in capsys.readouterr().err
    assert np.array_equal(
        tifffile.imread("out/cells.tif.labels.tif"), superpix.segment(NOISE, edges=LINES)
    )

    monkeypatch.setattr(segmented_file, "_MIN_CHUNKED_PIXELS", 0)
    tifffile.imwrite("edges.tif", RIDGES, tile=(128, 128))
    for edges in ("edges/cells.png", "edges.tif"):
        assert main(["segment", "in/cells.tif", "--edges", edges, "-o", "tiled"]) == 0
        assert compute_leakage(tifffile.imread("tiled/cells.tif.labels.tif")) < 0.004
