"""The OpenCV-compatible `ximgproc` interface."""

import cv2
import numpy as np
import pytest
from skimage.segmentation import find_boundaries

from superpix import metrics, ximgproc
from support import DISC, assert_contract

ALGORITHM_CONSTANTS = ["SLIC", "SLICO", "BSLIC", "SNIC", "NICE", "CASCADE"]


@pytest.mark.parametrize("name", ALGORITHM_CONSTANTS)
def test_opencv_call_sequence_works(photo, name):
    lab = cv2.cvtColor(photo, cv2.COLOR_RGB2Lab)
    model = ximgproc.createSuperpixelSLIC(lab, getattr(ximgproc, name), region_size=20)
    assert model.getNumberOfSuperpixels() == 7 * 11
    model.iterate()
    assert_contract(model.getLabels(), count=77)
    model.enforceLabelConnectivity(80)
    labels = model.getLabels()
    assert_contract(labels, count=model.getNumberOfSuperpixels())
    assert np.bincount(labels.ravel()).min() >= 0.79 * labels.size / 77
    thick, thin = model.getLabelContourMask(), model.getLabelContourMask(thick_line=False)
    assert thick.dtype == np.uint8
    assert np.array_equal(thick, 255 * find_boundaries(labels))
    assert 0 < thin.sum() < thick.sum()


def test_iterations_accumulate_across_calls(photo):
    single_call, two_calls = (ximgproc.createSuperpixelSLIC(photo) for _ in range(2))
    single_call.iterate(5)
    two_calls.iterate(2)
    two_calls.iterate(3)
    assert np.array_equal(single_call.getLabels(), two_calls.getLabels())


@pytest.mark.parametrize(("contrast", "follows_disc"), [(100.0, True), (0.1, False)])
def test_ruler_is_in_the_units_of_the_image(contrast, follows_disc):
    model = ximgproc.createSuperpixelSLIC(DISC * contrast, ximgproc.SLIC, 16)
    model.iterate()
    assert (metrics.achievable_accuracy(model.getLabels(), DISC) > 0.99) == follows_disc


def test_inputs_that_crash_opencv_work_or_raise():
    model = ximgproc.createSuperpixelSLIC(np.zeros((4, 50, 3), np.uint8))
    model.iterate()
    assert_contract(model.getLabels(), count=5)
    with pytest.raises(ValueError, match="region_size"):
        ximgproc.createSuperpixelSLIC(np.eye(9), region_size=0)
    with pytest.raises(ValueError, match="CASCADE"):
        ximgproc.createSuperpixelSLIC(np.eye(9), ximgproc.MSLIC)


def test_slico_is_invariant_to_the_value_scale(photo):
    def compute_labels(image):
        model = ximgproc.createSuperpixelSLIC(image, region_size=12)
        model.iterate()
        return model.getLabels()

    assert (compute_labels(photo / 255) == compute_labels(photo * 1e3)).mean() > 0.99
    assert (compute_labels(photo / 255) == compute_labels(photo)).mean() > 0.95
