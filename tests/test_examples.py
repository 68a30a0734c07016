"""Each example computes the result that it demonstrates, and writes it to a PNG file."""

import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import superpix

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run_example(working_directory, monkeypatch):
    """A function that runs an example and returns its variables and its output image."""

    def run_script(name):
        path = str(EXAMPLES / f"{name}.py")
        monkeypatch.setattr(sys, "argv", [path])
        variables = SimpleNamespace(**runpy.run_path(path, run_name="__main__"))
        output = superpix.read_image(f"{name}.png")
        assert output.std() > 20
        return variables, output

    return run_script


def test_every_example_has_a_test():
    untested = [
        path.stem
        for path in EXAMPLES.glob("*.py")
        if not any(name.startswith(f"test_{path.stem}_") for name in globals())
    ]
    # deep_features needs torch and a download, so benchmarks/deep.py runs its network instead.
    assert untested == ["deep_features"]


def test_classify_images_sorts_held_out_patches_by_class(run_example):
    example, output = run_example("classify_images")
    assert example.search.score(example.X_test, example.y_test) > 0.7
    patches = output.reshape(2, 64, 12, 64, 3).swapaxes(1, 2).reshape(24, 64, 64, 3)
    order = [(example.X_test == patch).all(axis=(1, 2, 3)).argmax() for patch in patches]
    assert sorted(order) == list(range(24))
    assert np.mean(example.y_test[order] == np.repeat([0, 1], 12)) > 0.7


def test_first_table_draws_the_mean_color_of_each_superpixel(run_example):
    example, output = run_example("first_table")
    boundaries, means = np.hsplit(output, 2)
    assert len(example.table) == 300
    assert np.array_equal(boundaries, superpix.draw_boundaries(example.image, example.labels))
    assert abs(means.astype(int) - example.image).mean() < 15
    for label in range(0, 300, 20):
        is_inside = example.labels == label
        assert abs(means[is_inside] - example.image[is_inside].mean(axis=0)).max() <= 1


def test_graph_network_connects_the_centroids_of_adjacent_superpixels(run_example):
    example, output = run_example("graph_network")
    labels = example.transformer.segment(example.images)[1]
    assert example.edge_index.max() + 1 == len(example.x) == 150
    assert np.array_equal(example.edge_index, superpix.adjacency(labels).toarray().nonzero())
    assert len(example.edge_attr) == example.edge_index.shape[1]
    expected = [np.argwhere(labels == label).mean(axis=0) for label in range(150)]
    rows, columns = np.transpose(expected).astype(int)
    assert output[rows, columns].min() > 200  # The white edges meet at the centroids.


def test_lime_explanation_highlights_the_orange_flower(run_example):
    example, output = run_example("lime_explanation")
    assert len(example.weights) == 40
    is_top_region = example.labels == example.weights.argmax()
    assert example.image[is_top_region, 0].mean() > 180
    assert np.median(output[is_top_region, 0]) > 180
    assert np.median(output[example.labels == example.labels[0, 0]]) < 20


def test_opencv_frames_tracks_one_red_superpixel_during_the_pan(run_example, capsys):
    example, output = run_example("opencv_frames")
    assert example.reddest["mean_r"] > example.reddest["mean_g"] + 30
    matches = re.findall(r"track (\d+) is in column (\d+)", capsys.readouterr().out)
    track_ids, columns = np.array(matches, int).T
    assert track_ids.tolist() == [track_ids[0]] * 10
    np.testing.assert_allclose(columns, columns[0] - 10 * np.arange(10), atol=5)
    expected = superpix.draw_boundaries(example.frame, example.labels, channel_order="bgr")
    assert np.array_equal(output, expected[:, :, ::-1])


def test_saliency_keeps_the_flower_and_darkens_the_background(run_example):
    example, output = run_example("saliency")
    for image in example.weighted_images:
        assert image[220, 310].sum() > 5 * image[20, 20].sum()
    original, *panels = np.hsplit(output, 4)
    assert np.array_equal(original, example.image[::2, ::2])
    for panel in panels:
        assert panel[90:130, 135:175].mean() > 0.6 * original[90:130, 135:175].mean()
        assert panel[:30, :30].mean() < 0.2 * original[:30, :30].mean()


def test_scribbles_classifies_pixels_far_from_the_strokes(run_example):
    example, output = run_example("scribbles")
    assert example.mask[[20, 200, 410], [500, 200, 550]].tolist() == [1, 2, 3]
    is_labeled = example.scribbles > 0
    assert np.mean(example.mask[is_labeled] == example.scribbles[is_labeled]) > 0.9
    overlay = np.hsplit(output, 2)[1]
    assert np.array_equal(overlay - example.image // 2, example.palette[example.mask] // 2)
