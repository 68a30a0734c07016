"""`region_size` and `spacing`, through every interface."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage.measure import regionprops_table

import superpix
from superpix._cli import main
from support import ALGORITHM_NAMES, assert_contract


def test_region_size_sets_the_count_from_the_valid_area(photo):
    image, mask = photo[:120, :200], np.arange(200) < np.full((120, 1), 50)
    assert_contract(superpix.segment(image, 7, region_size=10), count=240)
    assert_contract(superpix.segment(image, region_size=300, spacing=30), count=240)
    assert_contract(superpix.segment(image, region_size=10, spacing=(2, 1), mask=mask), mask, 120)
    assert_contract(superpix.segment(image, region_size=1e200), count=1)
    assert_contract(superpix.segment(image[:5, :5], region_size=1e-200), count=25)
    assert [labels.max() for labels in superpix.segment_scales(image, region_size=[20, 10])] == [
        59,
        239,
    ]


@pytest.mark.parametrize("algorithm", ALGORITHM_NAMES)
@pytest.mark.parametrize("spacing", [(4, 1), (1, 3)])
def test_superpixels_are_compact_in_the_units_of_the_spacing(algorithm, spacing, rng):
    def measure_aspect_ratio(spacing):
        image = rng.normal(128, 3, (480 // spacing[0], 480 // spacing[1], 3)).astype(np.uint8)
        labels = superpix.segment(image, 100, spacing=spacing, algorithm=algorithm)
        top, left, bottom, right = superpix.describe(image, labels).filter(like="bbox").T.to_numpy()
        return np.median((bottom - top) * spacing[0] / ((right - left) * spacing[1]))

    # If `spacing` were ignored, the ratio would be 4 or 1 / 3.
    assert 1 / 1.3 < measure_aspect_ratio(spacing) / measure_aspect_ratio((1, 1)) < 1.3


def test_describe_with_spacing_matches_scikit_image(photo):
    labels = superpix.segment(photo, 30)
    table = superpix.describe(photo, labels, spacing=(3, 2))
    names = ["area", "centroid", "bbox", "eccentricity", "orientation"]
    expected = pd.DataFrame(regionprops_table(labels + 1, properties=names, spacing=(3, 2)))
    np.testing.assert_allclose(
        table.loc[:, "area":"orientation"].drop(columns="perimeter"), expected
    )
    isotropic_labels = labels.repeat(3, 0).repeat(2, 1)
    assert table["perimeter"].equals(
        superpix.describe(isotropic_labels, isotropic_labels)["perimeter"]
    )


def test_estimator_and_command_match_the_functions(photo, tmp_path):
    shared_options = {"spacing": (2, 1), "value_range": [(0, 200), (0, 255), (9, 99)]}
    labels = superpix.segment(photo, region_size=30, color_space="bands", **shared_options)
    table_options = {
        "features": ["shape", "histogram"],
        "channel_names": ["r", "g", "b"],
        **shared_options,
    }
    expected = superpix.describe(photo, labels, **table_options)

    model = superpix.SuperpixelFeatures(
        region_size=30, color_space="bands", channel_axis=0, **table_options
    )
    channels_first_images = [np.moveaxis(photo, -1, 0)]
    assert (
        model.fit(channels_first_images)
        .table(channels_first_images)
        .iloc[:, 2:]
        .equals(expected.reset_index(drop=True))
    )

    Image.fromarray(photo).save(tmp_path / "a.png")
    options = (
        "--region-size 30 --spacing 2 1 --color-space bands -f shape,histogram "
        "--channel-names r,g,b --value-range 0 200 --value-range 0 255 --value-range 9 99"
    )
    assert main(["table", str(tmp_path), "-o", str(tmp_path / "t.csv"), *options.split()]) == 0
    np.testing.assert_allclose(pd.read_csv(tmp_path / "t.csv")[expected.columns], expected)


@pytest.mark.parametrize(
    "options",
    [{"region_size": 0}, {"spacing": (1, 0)}, {"spacing": (1, 1, 1, 1)}, {"spacing": (1e9, 1)}],
)
def test_invalid_region_size_and_spacing_are_rejected(options, photo):
    with pytest.raises(ValueError, match=next(iter(options))):
        superpix.segment(photo, **options)
