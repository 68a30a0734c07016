"""The interface of `cv2.ximgproc.createSuperpixelSLIC`, without the opencv-contrib package.

As in OpenCV, the image is not converted or normalized. Convert it to Lab first, and give `ruler` in
the units of its values.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy import cv2

from superpix import _core
from superpix._image.image import Image
from superpix._image.normalization import ColorScale, Normalization
from superpix._inputs.images import to_image
from superpix._regions.regions import find_boundary_pixels
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Labels
from superpix._validation import reject_volume, validate_non_negative, validate_positive_integer

__all__ = [
    *("BSLIC", "CASCADE", "LEARNED", "MSLIC", "NICE", "SLIC", "SLICO", "SNIC"),
    *("SuperpixelSLIC", "createSuperpixelSLIC"),
]

SLIC, SLICO, MSLIC = 100, 101, 102
BSLIC, SNIC, NICE, CASCADE, LEARNED = 200, 201, 202, 203, 204
_ALGORITHM_NAMES = frozendict(
    {
        SLIC: "slic",
        SLICO: "slico",
        BSLIC: "bslic",
        SNIC: "snic",
        NICE: "nice",
        CASCADE: "cascade",
        LEARNED: "learned",
    }
)


def _convert_lab_to_rgb(image: Image) -> Image:
    if image.channel_count != 3 or image.dtype not in (np.uint8, np.float32):
        return image
    return replace(image, pixels=cv2.cvtColor(image.pixels, cv2.COLOR_Lab2RGB))


class SuperpixelSLIC:
    """The superpixels of one image, with the methods of `cv2.ximgproc.SuperpixelSLIC`.

    Parameters
    ----------
    image : array-like of shape (H, W) or (H, W, C)
        The input image. Its values are used unchanged, so convert a color image to Lab first.
    algorithm : int
        One of this module's constants SLIC, SLICO, BSLIC, SNIC, NICE, CASCADE and LEARNED.
    region_size : int
        The average width of a superpixel, in pixels.
    ruler : float
        The compactness, in the units of the image's values. Larger values give more regular shapes.

    See Also
    --------
    createSuperpixelSLIC : Create an instance with default parameters.

    Examples
    --------
    >>> import numpy as np
    >>> from superpix import ximgproc
    >>> model = ximgproc.createSuperpixelSLIC(np.zeros((20, 30), np.uint8))
    >>> type(model).__name__
    'SuperpixelSLIC'
    """

    def __init__(self, image: ArrayLike, algorithm: int, region_size: int, ruler: float) -> None:
        if algorithm == MSLIC:
            raise ValueError(
                "MSLIC is not available; pass CASCADE, which also adapts sizes to the content"
            )
        if algorithm not in _ALGORITHM_NAMES:
            choices = ", ".join(name.upper() for name in _ALGORITHM_NAMES.values())
            raise ValueError(f"algorithm is {algorithm!r}; pass one of this module's {choices}")
        size = validate_positive_integer("region_size", region_size)
        loaded_image = to_image(image, channel_axis=-1)
        reject_volume("ximgproc", loaded_image.shape)
        # Callers reuse their frame buffers, so the pixels are copied.
        self._image = replace(loaded_image, pixels=loaded_image.pixels.copy())
        self._scale = ColorScale.preserve_distances(self._image)
        if algorithm == LEARNED:  # the network expects sRGB input
            self._image = _convert_lab_to_rgb(self._image)
            self._scale = Normalization().fit_scale(self._image)
        if algorithm == SLICO:  # SLICO adapts its color weights, so the unit must not affect it
            self._scale = replace(self._scale, unit=1 / _core.STEPS_PER_UNIT)
        rows, columns = (max(1, int(length / size + 0.5)) for length in loaded_image.shape)
        self._segmenter = Segmenter.from_parameters(
            _ALGORITHM_NAMES[algorithm], rows * columns, validate_non_negative("ruler", ruler), {}
        )
        self._iteration_count = 0
        self._segment_count = rows * columns
        self._labels: Labels = np.zeros(loaded_image.shape, np.int32)

    def iterate(self, num_iterations: int = 10) -> None:
        """Segment the image.

        Parameters
        ----------
        num_iterations : int, default=10
            The number of k-means iterations of SLIC, SLICO and BSLIC. It accumulates over calls.

        Examples
        --------
        >>> import numpy as np
        >>> from superpix import ximgproc
        >>> model = ximgproc.createSuperpixelSLIC(np.zeros((20, 30), np.uint8))
        >>> model.iterate(5)
        """
        if validate_non_negative("num_iterations", num_iterations) == 0:
            return
        self._iteration_count += validate_positive_integer("num_iterations", num_iterations)
        segmenter = self._segmenter
        if "n_iter" in segmenter.options:
            segmenter = replace(
                segmenter, options={**segmenter.options, "n_iter": self._iteration_count}
            )
        colors = self._scale.convert_image(self._image)
        self._set_labels(segmenter.segment(self._image, colors=colors).labels)

    def getLabels(self, labels_out: Labels | None = None) -> Labels:
        """Return the label image.

        Parameters
        ----------
        labels_out : ndarray, optional
            An output array. It is filled and returned if it has the result's shape and dtype.

        Returns
        -------
        labels : ndarray of int32, of shape (H, W)
            The label of each pixel. All labels are 0 before `iterate` is called.

        Examples
        --------
        >>> import numpy as np
        >>> from superpix import ximgproc
        >>> model = ximgproc.createSuperpixelSLIC(np.zeros((20, 30), np.uint8))
        >>> model.iterate()
        >>> int(model.getLabels().max())
        5
        """
        return _write_output(labels_out, self._labels.copy())

    def getNumberOfSuperpixels(self) -> int:
        """Return the number of superpixels.

        Returns
        -------
        count : int
            The number of superpixels. Before `iterate` is called, it is the requested number.

        Examples
        --------
        >>> import numpy as np
        >>> from superpix import ximgproc
        >>> model = ximgproc.createSuperpixelSLIC(np.zeros((20, 30), np.uint8))
        >>> model.iterate()
        >>> model.getNumberOfSuperpixels()
        6
        """
        return self._segment_count

    def enforceLabelConnectivity(self, min_element_size: int = 25) -> None:
        """Merge small superpixels into their neighbors. All superpixels are already connected.

        Parameters
        ----------
        min_element_size : int, default=25
            The minimum area to keep, as a percentage of the mean superpixel area.

        Examples
        --------
        >>> import numpy as np
        >>> from superpix import ximgproc
        >>> model = ximgproc.createSuperpixelSLIC(np.zeros((20, 30), np.uint8))
        >>> model.iterate()
        >>> model.enforceLabelConnectivity(50)
        """
        if validate_non_negative("min_element_size", min_element_size) > 100:
            raise ValueError(f"min_element_size is {min_element_size}; pass a percentage, 0 to 100")
        if self._iteration_count and self._segment_count:
            colors = self._scale.convert_image(self._image)
            min_area = round(colors.valid_pixels / self._segment_count * min_element_size / 100)
            self._set_labels(_core.merge_small_components(colors, self._labels, min_area))

    def getLabelContourMask(
        self, image: NDArray[np.uint8] | None = None, thick_line: bool = True
    ) -> NDArray[np.uint8]:
        """Return a mask of the superpixel boundaries.

        Parameters
        ----------
        image : ndarray, optional
            An output array. It is filled and returned if it has the result's shape and dtype.
        thick_line : bool, default=True
            Whether to mark both sides of a boundary.

        Returns
        -------
        mask : ndarray of uint8, of shape (H, W)
            255 on the boundaries, and 0 elsewhere.

        Examples
        --------
        >>> import numpy as np
        >>> from superpix import ximgproc
        >>> model = ximgproc.createSuperpixelSLIC(np.zeros((20, 30), np.uint8))
        >>> model.iterate()
        >>> int(model.getLabelContourMask().max())
        255
        """
        if isinstance(image, bool | int):  # callers often pass thick_line as the first argument
            image, thick_line = None, bool(image)
        is_boundary = find_boundary_pixels(self._labels)
        if thick_line:
            is_boundary |= find_boundary_pixels(self._labels[::-1, ::-1])[::-1, ::-1]
        return _write_output(image, is_boundary * np.uint8(255))

    def _set_labels(self, labels: Labels) -> None:
        self._labels = labels
        self._segment_count = int(labels.max()) + 1


def createSuperpixelSLIC(
    image: ArrayLike, algorithm: int = SLICO, region_size: int = 10, ruler: float = 10.0
) -> SuperpixelSLIC:
    """Create a `SuperpixelSLIC`, as `cv2.ximgproc.createSuperpixelSLIC` does.

    Parameters
    ----------
    image : array-like of shape (H, W) or (H, W, C)
        The input image. Its values are used unchanged, so convert a color image to Lab first.
    algorithm : int, default=SLICO
        One of this module's constants SLIC, SLICO, BSLIC, SNIC, NICE, CASCADE and LEARNED.
    region_size : int, default=10
        The average width of a superpixel, in pixels.
    ruler : float, default=10.0
        The compactness, in the units of the image's values. Larger values give more regular shapes.

    Returns
    -------
    model : SuperpixelSLIC
        Call its `iterate` method to compute the superpixels.

    Examples
    --------
    >>> import numpy as np
    >>> from superpix import ximgproc
    >>> model = ximgproc.createSuperpixelSLIC(np.zeros((20, 30), np.uint8))
    >>> model.iterate()
    >>> model.getLabels().shape
    (20, 30)
    """
    return SuperpixelSLIC(image, algorithm, region_size, ruler)


def _write_output(out: NDArray | None, result: NDArray) -> NDArray:
    """Follow OpenCV: fill `out` if its shape and dtype match, and otherwise return a new array."""
    if isinstance(out, np.ndarray) and (out.shape, out.dtype) == (result.shape, result.dtype):
        out[...] = result
        return out
    return result
