"""`read_image`, `read_volume` and `read_mask`."""

import numpy as np

from superpix._errors import InputError
from superpix._inputs.adapters import open_image
from superpix._inputs.class_maps import to_class_map
from superpix._io.read.annotations import Annotations
from superpix._io.read.formats import open_file
from superpix._io.vector_formats import is_vector_file
from superpix._typing import Array, FilePath, ImageLike, Source, Spacing
from superpix._validation import validate_integer
lazy from superpix._inputs.shapes import rasterize_annotations


def read_image(path: Source, *, level: int = 0) -> Array:
    """Read an image file.

    Parameters
    ----------
    path : path or list of paths
        A photograph such as a JPEG or PNG, a TIFF of any kind, a JPEG 2000 or VRT file, a
        whole-slide image or a Zarr array. A list has one file per channel, all on the same grid.
    level : int, default=0
        The pyramid level to read from a multi-resolution file. 0 is the full resolution.

    Returns
    -------
    image : ndarray of shape (H, W) or (H, W, channels)
        The pixel values in RGB order, with the orientation, scale and offset in the file's metadata
        applied. It is a masked array if any pixel is fully transparent or has no data.

    Raises
    ------
    ValueError
        If the file is not one complete 2-D image. The message names the file and the cause.

    Examples
    --------
    >>> import superpix
    >>> from PIL import Image
    >>> Image.new("RGB", (3, 2), "red").save("red.png")
    >>> superpix.read_image("red.png")[0, 0].tolist()
    [255, 0, 0]
    """
    with open_file(path, validate_integer("level", level)) as file:
        if file.metadata.is_volume:
            plane_count = file.metadata.shape[0]
            raise InputError(
                file.paths[0], f"the file is a volume of {plane_count} planes; call read_volume"
            )
        return _squeeze_channels(file.read_values())


def read_volume(path: Source, *, level: int = 0) -> tuple[Array, Spacing]:
    """Read a z-stack and its voxel size.

    Parameters
    ----------
    path : path or list of paths
        A multi-page TIFF, such as an ImageJ stack or an OME-TIFF, or an OME-Zarr store. A list has
        one stack per channel.
    level : int, default=0
        The pyramid level to read from a multi-resolution file. 0 is the full resolution.

    Returns
    -------
    volume : ndarray of shape (D, H, W) or (D, H, W, channels)
        The voxel values. It is a masked array if any voxel has no data.
    spacing : (float, float, float)
        The distance between planes, rows and columns. It is in micrometers if the file declares a
        length unit, and 1 if the file declares no voxel size.

    Raises
    ------
    ValueError
        If the file is not one complete z-stack, or has over 536,870,912 voxels.

    Examples
    --------
    >>> import numpy as np
    >>> import superpix
    >>> superpix.write_labels("stack.tif", np.zeros((5, 20, 30), int), spacing=(2, 0.5, 0.5))
    >>> volume, spacing = superpix.read_volume("stack.tif")
    >>> volume.shape, spacing
    ((5, 20, 30), (2.0, 0.5, 0.5))
    """
    with open_file(path, validate_integer("level", level)) as file:
        metadata = file.metadata
        if not metadata.is_volume:
            hint = ""
            if metadata.channel_count > 1:
                hint = ", and move the channel axis to the front if it holds planes"
            raise InputError(file.paths[0], f"the file has one plane; call read_image{hint}")
        spacing = metadata.pixel_size.lengths if metadata.pixel_size else (1.0, 1.0, 1.0)
        return _squeeze_channels(file.read_values()), spacing


def read_mask(
    path: FilePath,
    *,
    like: ImageLike | None = None,
    field: str | None = None,
    layer: str | None = None,
) -> Array:
    """Read a mask that assigns a class to each pixel.

    The classes are the palette indices of a palette image, the values of a gray image, or color
    names such as "#ff0000" for a color image. JPEG artifacts and anti-aliased edges are removed
    from a mask with two classes. In a mask with more classes, they raise an error.

    Parameters
    ----------
    path : path
        An image file, a `.npy` file, or a vector file of polygons, lines or points. Vector files
        require the `geo` extra.
    like : path, list of paths or DataArray, optional
        The image that the mask belongs to. Vector shapes are rasterized on its grid, and a raster
        mask on another grid raises an error.
    field : str, optional
        The column of a vector file that holds the classes, if the file has several columns.
    layer : str, optional
        The layer of a vector file to read. By default, every layer that has `field` is read.

    Returns
    -------
    classes : ndarray of shape (H, W) or (D, H, W)
        The class of each pixel. It is a masked array if any pixel has no class, or if any class is
        negative.

    Warns
    -----
    UserWarning
        If a vector shape covers no valid pixel. The message lists those shapes, and any class that
        is missing as a result.

    Examples
    --------
    >>> import superpix
    >>> from PIL import Image
    >>> Image.new("RGB", (2, 1), "red").save("mask.png")
    >>> superpix.read_mask("mask.png").tolist()
    [['#ff0000', '#ff0000']]
    """
    if not is_vector_file(path) and (field, layer) != (None, None):
        raise InputError(path, "field and layer apply only to vector files; leave them out")
    if like is None:
        if is_vector_file(path):
            raise InputError(
                path, "the file holds shapes; pass like=, the image to rasterize them on"
            )
        return to_class_map(path).to_array()
    with open_image(like) as image:
        if is_vector_file(path):
            class_map = rasterize_annotations(Annotations.read(path, field, layer), image)
            return np.ma.asanyarray(class_map.to_array())
        return to_class_map(path, image.metadata).to_array()


def _squeeze_channels(pixels: Array) -> Array:
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels
