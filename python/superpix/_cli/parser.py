"""The command's arguments."""

import re
from argparse import Action, ArgumentError, ArgumentParser, Namespace
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from superpix._defaults import DEFAULT_ALGORITHM, DEFAULT_COUNT, DEFAULT_SUPERVOXEL_SIZE

DEFAULT_REGION_SIZE = 8  # in pixels, for training on 2-D images other than photos
_NUMBERS = re.compile(r"((\d+\.?\d*|\.\d+)(e-?\d+)?([, ]+|$))+")


def _split_list(text: str) -> list[str]:
    return text.replace(",", " ").split()


class _SpacingAction(Action):
    """Takes up to three numbers. Any arguments that follow them are inputs."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, option: str | None = None
    ) -> None:
        words = list(takewhile(_NUMBERS.fullmatch, values[:3]))
        if not words:
            raise ArgumentError(self, f"expected numbers, not {values[0]!r}")
        lengths = [float(number) for word in words for number in _split_list(word)]
        namespace.spacing = lengths[0] if len(lengths) == 1 else lengths
        namespace.inputs = [*namespace.inputs, *map(Path, values[len(words) :])]


def _parse_label(text: str) -> int | float | str:
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return text


def _add_files(parser: ArgumentParser, output: str, default: str) -> None:
    parser.add_argument(
        "inputs",
        nargs="*",
        action="extend",
        default=[],
        type=Path,
        metavar="INPUT",
        help="images, z-stacks, videos, Zarr arrays or directories (default: two sample photos)",
    )
    parser.add_argument(
        "--stack", action="store_true", help="the inputs are the channels of one image"
    )
    parser.add_argument(
        "-j",
        "--n-jobs",
        type=int,
        default=-1,
        metavar="N",
        help="the number of threads (default: every core)",
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="print nothing but errors")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path(default), help=f"{output} (default: {default})"
    )


def _add_segmentation(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-n",
        "--n-segments",
        type=int,
        metavar="K",
        help=f"superpixels per image (default: {DEFAULT_COUNT})",
    )
    parser.add_argument(
        "--region-size",
        type=float,
        metavar="SIZE",
        help="a superpixel's side length, in pixels or the units of --spacing; it replaces -n",
    )
    parser.add_argument(
        "--spacing",
        nargs="+",
        action=_SpacingAction,
        metavar="LENGTH",
        help="the pixel size: one number, or [DEPTH] HEIGHT WIDTH (default: 1, or a z-stack's)",
    )
    parser.add_argument(
        "--color-space",
        default="auto",
        metavar="SPACE",
        help="srgb for photos, bands for other data, or auto (default)",
    )
    parser.add_argument(
        "--value-range",
        type=float,
        nargs=2,
        action="append",
        metavar=("LOW", "HIGH"),
        help="the values of black and white; give it once, or once for each channel",
    )
    parser.add_argument(
        "-a",
        "--algorithm",
        default=DEFAULT_ALGORITHM,
        help="cascade (default), learned, nice, snic, slic, slico or bslic",
    )
    parser.add_argument(
        "-c",
        "--compactness",
        type=float,
        metavar="M",
        help="a larger value gives more regular shapes",
    )


def _add_edges(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--edges",
        type=Path,
        metavar="PATH",
        help="a boundary map for cascade or bslic, or a directory of maps named like the images",
    )


def _add_columns(parser: ArgumentParser, default: str) -> None:
    parser.add_argument(
        "-f",
        "--features",
        type=_split_list,
        default=default,
        metavar="GROUPS",
        help="from color, shape, form, position, lab, palette, quantiles, histogram, texture, "
        f"grain, saliency, surroundings, context and composition (default: {default})",
    )
    parser.add_argument(
        "--channel-names",
        type=_split_list,
        metavar="NAMES",
        help="the channel names in the columns, such as red,nir",
    )


def _add_scheduler(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="a Dask cluster for tiled TIFFs and Zarr arrays, whose workers see the same paths",
    )


def _add_table_arguments(parser: ArgumentParser) -> None:
    formats = "a .csv or .parquet file, or polygons as .gpkg, .geojson, .shp or .fgb"
    _add_files(parser, formats, "superpixels.csv")
    _add_segmentation(parser)
    _add_edges(parser)
    _add_columns(parser, "color,shape")
    parser.add_argument(
        "--labels", type=Path, metavar="DIRECTORY", help="also write the label maps there"
    )
    parser.add_argument(
        "--overlays", type=Path, metavar="DIRECTORY", help="also draw the superpixels there"
    )
    _add_scheduler(parser)


def _add_segment_arguments(parser: ArgumentParser) -> None:
    _add_files(parser, "a directory", "superpixels")
    _add_segmentation(parser)
    _add_edges(parser)
    parser.add_argument(
        "--format",
        choices=("tif", "npy"),
        default="tif",
        help="the file format of the int32 label maps (default: tif)",
    )
    parser.add_argument("--overlays", action="store_true", help="also draw the superpixels")
    _add_scheduler(parser)


def _add_saliency_arguments(parser: ArgumentParser) -> None:
    _add_files(parser, "a directory", "saliency")
    _add_segmentation(parser)
    _add_edges(parser)
    parser.add_argument(
        "-m",
        "--method",
        default="fusion",
        help="fusion (default), manifold_ranking or robust_background",
    )


def _add_train_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        f"Without -n or --region-size, photos get {DEFAULT_COUNT} superpixels each, volumes "
        f"get supervoxels of {DEFAULT_SUPERVOXEL_SIZE} voxels per side, and other images a "
        f"region size of {DEFAULT_REGION_SIZE} pixels."
    )
    _add_files(parser, "the model's file", "model.superpix")
    parser.add_argument(
        "--masks",
        type=Path,
        required=True,
        metavar="PATH",
        help="a mask of classes, a directory of masks named like the images, or polygons or points",
    )
    parser.add_argument(
        "--field", metavar="NAME", help="the field of a vector file that holds the classes"
    )
    parser.add_argument(
        "--layer",
        metavar="NAME",
        help="the layer of a vector file (default: every layer with the field)",
    )
    ignored = parser.add_mutually_exclusive_group()
    ignored.add_argument(
        "--ignore-label",
        action="append",
        type=_parse_label,
        metavar="CLASS",
        help="the class of unlabeled pixels; it may be repeated",
    )
    ignored.add_argument(
        "--zero-is-class",
        action="store_const",
        const=[],
        dest="ignore_label",
        help="learn 0 as a class, even if it looks like unlabeled pixels",
    )
    _add_segmentation(parser)
    _add_columns(parser, "auto")
    parser.add_argument(
        "-e", "--estimator", default="linear", help="linear (default), forest or boosting"
    )
    parser.add_argument(
        "--smoothing",
        type=float,
        default=1.0,
        metavar="STRENGTH",
        help="the strength of smoothing between similar neighbors (default: 1)",
    )
    parser.add_argument(
        "--folds",
        type=int,
        default=5,
        metavar="N",
        help="cross-validation folds; 0 skips the scores (default: 5)",
    )


def _add_predict_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="a file from train or superpix.save"
    )
    _add_files(parser, "a directory", "classes")
    parser.add_argument(
        "--probabilities", action="store_true", help="also write the probability of each class"
    )
    parser.add_argument("--overlays", action="store_true", help="also draw the classes")
    parser.add_argument(
        "--trust",
        action="append",
        default=[],
        metavar="NAME",
        help="a type or function that the model may use; it may be repeated",
    )
    _add_scheduler(parser)


_COMMANDS = {
    "table": (_add_table_arguments, "write one table with a row for each superpixel"),
    "segment": (_add_segment_arguments, "write a label map for each image"),
    "saliency": (_add_saliency_arguments, "write a saliency map for each image, as PNG"),
    "train": (
        _add_train_arguments,
        "fit a pixel classifier to images and their masks, and score it",
    ),
    "predict": (_add_predict_arguments, "write a map of classes for each image"),
}


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="superpix", description="Turn images into superpixels, feature tables and classes."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (add_arguments, summary) in _COMMANDS.items():
        add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser
