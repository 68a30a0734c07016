"""Parameter descriptions that several public docstrings share."""

import re
import textwrap

PARAMETERS = {
    "image": """
image : array-like of shape (H, W) or (H, W, C), or path
    The input image, of any real dtype. A volume has shape (D, H, W) or (D, H, W, C). A Pillow
    image, an xarray DataArray, a torch tensor and a list of paths with one file per channel are
    also accepted. Masked, NaN and infinite pixels are treated as missing data.
""",
    "labels": """
labels : array-like of int, of shape (H, W) or (D, H, W)
    The label image, from `segment` or any other library. Pixels with a negative or masked label
    belong to no superpixel.
""",
    "truth": """
truth : array-like or path, or a list of them
    The ground-truth segmentation, with the shape of `labels`. For a list of segmentations, the
    scores are averaged. Negative and masked pixels are ignored.
""",
    "n_segments": """
n_segments : int, default=200
    The number of superpixels. The result has exactly this many, unless the image has fewer valid
    pixels, or its valid pixels form more connected components.
""",
    "region_size": """
region_size : float, optional
    The average width of a superpixel, in pixels or in the units of `spacing`. It overrides
    `n_segments`: the number of superpixels is the valid area divided by ``region_size**2``, or
    the valid volume divided by ``region_size**3``.
""",
    "spacing": """
spacing : float or sequence of float, optional
    The pixel size as (height, width), or the voxel size as (depth, height, width). Compactness
    and shape features are computed in these units. For a volume that is read from a file, the
    default is the voxel size in the file's metadata.
""",
    "algorithm": """
algorithm : str, default="cascade"
    The segmentation algorithm:

    - "cascade": the fastest, and accurate on any kind of data. Superpixels are smaller in
      detailed areas.
    - "learned": the most accurate on photographs. It is "cascade" with a boundary map from a
      small neural network. Other kinds of data fall back to "cascade". 2-D only.
    - "nice": region growing from seeds, which gives superpixels of similar size.
    - "snic": simple non-iterative clustering, which is NICE without its two optimizations.
    - "slic": k-means clustering, with results similar to those of other libraries.
    - "slico": SLIC with adaptive compactness, for regular shapes in both textured and smooth
      areas.
    - "bslic": SLIC whose superpixels stop at edges, from Canny's detector or from `edges`.
      2-D only.
""",
    "compactness": """
compactness : float, optional
    Balances spatial proximity against color similarity. Larger values give more regular shapes,
    which follow edges less closely. The default is 15 for "bslic", and otherwise 10.
""",
    "mask": """
mask : array-like or path, optional
    The pixels to process, with the spatial shape of the image. Pixels where the mask is False or
    0 are treated as missing data.
""",
    "edges": """
edges : array-like, path or callable, optional
    A boundary probability map with the spatial shape of the image, such as `boundaries` returns:
    0 means no boundary, and 1 a certain boundary. If its maximum exceeds 1, a uint8 map is divided
    by 255, and any other map by its maximum. A callable receives the image as a gray or RGB array
    and returns the map.
""",
    "features": """
    The feature groups to compute. Each group adds several columns:

    - "color": the mean, standard deviation, minimum and maximum of each channel.
    - "shape": area, centroid, bounding box, perimeter, eccentricity and orientation.
    - "form": dimensionless size and elongation, which do not depend on the resolution.
    - "position": the position in the image, normalized to the range 0 to 1.
    - "lab": the mean and standard deviation in CIELAB, for gray or RGB images.
    - "palette": the hue and chroma of the mean color, and its similarity to 21 reference colors,
      for gray or RGB images.
    - "quantiles": the quartiles of each channel.
    - "histogram": a normalized 8-bin histogram of each channel.
    - "texture": gradients, local binary patterns and co-occurrence statistics, at scales of 1 to
      8 pixels.
    - "grain": the "texture" features at scales proportional to the superpixel size, so that they
      do not depend on the resolution.
    - "saliency": the contrast with the surrounding superpixels and with the image border.
    - "surroundings": the columns of the other groups, averaged over a small and a large
      neighborhood.
    - "context": the "surroundings" columns, and the means over the whole image.
    - "composition": the columns of the other groups, averaged over a large neighborhood and over
      superpixels of similar appearance, and their means and standard deviations over the image.
    - A callable that receives the image as a gray or RGB array and returns a feature map of shape
      (h, w, C) at any resolution. The map is averaged over each superpixel as in `pool`. The
      columns are NAME_0, NAME_1 and so on, where NAME is the name of the callable.

    For a volume, "shape", "form", "position" and "texture" have 3-D versions of their columns,
    and "grain" and "saliency" are not supported.
""",
    "color_space": """
color_space : {"auto", "srgb", "bands"}, default="auto"
    How to compare pixel values. "srgb" treats the image as a photograph and converts it to CIELAB.
    "bands" normalizes each channel independently. "auto" chooses from the dtype and the values.
""",
    "value_range": """
value_range : (low, high), or one such pair per channel, optional
    The values that correspond to black and white. Values outside this range are clipped. By
    default, the range is estimated from the data.
""",
    "channels": """
channel_order : {"rgb", "bgr"}, default="rgb"
    The order of the color channels of an array. Use "bgr" for arrays from OpenCV. It is ignored
    for files, which declare their channel order.
channel_axis : int, None or "auto", default="auto"
    The axis that holds the channels, such as 0 for arrays from rasterio or torch. "auto" uses the
    last axis, and raises an error if the shape suggests another layout. A 3-D array is treated as
    a single-channel volume if `channel_axis` is None, `spacing` has three values, or the labels
    are 3-D.
""",
    "channel_names": """
channel_names : sequence of str, optional
    The channel names to use in the column names, in RGB order for a color image. The default is
    the names in the file's metadata, or else the channel indices.
""",
    "n_jobs": """
n_jobs : int, optional
    The number of threads. None means 1, and -1 means all cores. The result does not depend on it.
""",
    "like": """
like : path, list of paths or DataArray, optional
    The image that the labels were computed from. Its georeference is copied to the output, and
    its files are never overwritten.
""",
    "X": """
X : list of images or paths, or array of shape (n_images, H, W, C)
    The input images, which may differ in size. If `image_shape` is set, each row of `X` may be a
    flattened image.
""",
    "masks": """
    One class mask per image: an array with the spatial shape of the image, or a file that
    `read_mask` can read.
""",
    "estimator_segmentation": """
{region_size}
{spacing}
{algorithm}

    A callable that receives an RGB array and returns a label image is also accepted.
{compactness}
edges : callable, optional
    A function that receives an image as a gray or RGB array and returns its boundary probability
    map. See `edges` in `segment`.
algorithm_params : dict, optional
    Options specific to the algorithm. See `segment` for the list.
""",
    "estimator_images": """
{color_space}
{value_range}
{channels}
{channel_names}
image_shape : tuple of int, optional
    The shape of one image, (height, width) or (height, width, channels), if each row of `X` is a
    flattened image. One entry may be -1.
""",
    "estimator_running": """
n_jobs : int, optional
    The number of images to process in parallel. None means 1, and -1 means one per core.
verbose : int, default=0
    If positive, show a progress bar.
""",
    "estimator_attributes": """
features_ : tuple
    The feature groups in use, with "auto" resolved.
n_bands_ : int
    The number of channels of the training images.
dtype_ : str
    The most common dtype of the training images.
band_names_ : tuple of str or None
    The channel names in the metadata of the training images, if the images agree on them.
band_ranges_ : tuple of (low, high), or None
    The values that the features treat as black and white, for each channel.
value_range_ : (low, high) or None
    The smallest range that contains all of `band_ranges_`.
""",
}
_PLACEHOLDER = re.compile(r"^( *)\{(\w+)\}$", re.MULTILINE)


def fill_docstring[T](documented: T) -> T:
    """Replace each docstring line of the form `{name}` with the shared description of `name`."""
    if documented.__doc__:  # Python's -OO removes docstrings
        documented.__doc__ = _expand_templates(documented.__doc__)
    return documented


def _expand_templates(text: str) -> str:
    def expand_line(match: re.Match[str]) -> str:
        indentation, name = match.groups()
        return textwrap.indent(_expand_templates(PARAMETERS[name].strip("\n")), indentation)

    return _PLACEHOLDER.sub(expand_line, text)
