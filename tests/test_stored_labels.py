"""Regression test of the labels, which are the same on every platform and instruction set.

After an intended change of the labels, run `python tests/test_stored_labels.py` to regenerate them.
"""

from pathlib import Path

import numpy as np
import pytest

import superpix

STORED_LABELS_PATH = Path(__file__).with_name("stored_labels.npz")


def hash_to_bytes(*values):
    """Hash `values` to 0..255. Integer arithmetic makes the result platform-independent."""
    state = np.uint64(0)
    for value in values:
        state = (state + np.array(value, np.uint64, ndmin=1) + 1) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> 29
    return (state >> 56).astype(np.int64)


def make_disc_image(height, width, channel_count):
    """Return discs of varying size, color and noise level on a vertical gradient."""
    row, column, channel = np.indices((height, width, channel_count))
    disc = np.zeros_like(row)
    for disc_index in range(1, 60):
        y, x, size = (hash_to_bytes(disc_index, field) for field in range(3))
        inside = (row - y * height // 256) ** 2 + (column - x * width // 256) ** 2 < size**2 // 30
        disc[inside] = disc_index
    noise = (hash_to_bytes(row, column, channel) - 128) * (disc % 4 + 1) // 24
    return 40 + hash_to_bytes(disc, channel) // 3 + hash_to_bytes(disc) // 4 + row // 8 + noise


def generate_cases():
    """Yield the key in the stored file, the image and the options of each case."""
    color = make_disc_image(203, 301, 3).astype(np.uint8)
    mask = make_disc_image(203, 301, 1)[:, :, 0] % 97 > 9
    yield "few", color, {"n_segments": 30}
    yield "default", color, {}
    yield "many", color, {"n_segments": 1500}
    yield "compact", color, {"compactness": 30}
    yield "masked", color, {"mask": mask}
    yield "stripes", np.tile(color, (3, 2, 1)), {"n_segments": 4000}
    yield "grey", color[:, :, 0], {}
    yield "bands", make_disc_image(120, 90, 7) ** 2, {"n_segments": 80, "spacing": (2, 1)}
    yield "edges", color, {"edges": make_disc_image(203, 301, 1)[:, :, 0] % 64}
    for algorithm in ("learned", "nice", "slic", "slico"):
        yield algorithm, color, {"algorithm": algorithm}
    wide = make_disc_image(70, 130, 1)[:, :, 0]
    volume = np.stack([wide[:, z : z + 90] for z in range(40)])
    for algorithm in ("cascade", "nice", "slic"):
        yield f"{algorithm} volume", volume, {"algorithm": algorithm, "spacing": (2, 1, 1)}


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [pytest.param(*test_case, id=test_case[0]) for test_case in generate_cases()],
)
def test_labels_match_the_stored_labels(name, image, options, run_on_each_instruction_set):
    with np.load(STORED_LABELS_PATH) as stored:
        for labels in run_on_each_instruction_set(lambda: superpix.segment(image, **options)):
            assert np.array_equal(labels, stored[name])


if __name__ == "__main__":
    label_maps = {
        name: superpix.segment(image, **options) for name, image, options in generate_cases()
    }
    np.savez_compressed(
        STORED_LABELS_PATH, **{name: labels.astype(np.int16) for name, labels in label_maps.items()}
    )
