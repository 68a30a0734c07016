"""usage: baseline_cli.py {table,segment,saliency} INPUT_DIRECTORY COUNT OUTPUT_DIRECTORY

The baseline for the superpix command, built from the fastest other libraries. input_types.py also
times its startup, so the imports are lazy and it does not use common.py.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
lazy import pandas as pd
lazy from fast_slic.avx2 import SlicAvx2
lazy from skimage.measure import regionprops_table


def segment_image(image: np.ndarray, count: int) -> np.ndarray:
    return SlicAvx2(num_components=count, compactness=10, num_threads=1).iterate(image)


def write_table(images: Iterable[np.ndarray], count: int, output_directory: Path) -> None:
    properties = ["area", "centroid", "bbox", "eccentricity", "orientation"]
    properties += [f"intensity_{name}" for name in ("mean", "std", "min", "max")]
    tables = (
        regionprops_table(segment_image(image, count) + 1, image, properties=properties)
        for image in images
    )
    pd.concat(map(pd.DataFrame, tables)).to_csv(output_directory / "baseline.csv")


def write_labels(images: Iterable[np.ndarray], count: int, output_directory: Path) -> None:
    for index, image in enumerate(images):
        cv2.imwrite(output_directory / f"{index}.tif", segment_image(image, count))


def write_saliency_maps(images: Iterable[np.ndarray], _count: int, output_directory: Path) -> None:
    for index, image in enumerate(images):
        _, saliency = cv2.saliency.StaticSaliencyFineGrained_create().computeSaliency(image)
        cv2.imwrite(output_directory / f"{index}.png", (saliency * 255).astype(np.uint8))


COMMANDS = {"table": write_table, "segment": write_labels, "saliency": write_saliency_maps}

if __name__ == "__main__":
    command, input_directory, count, output_directory = sys.argv[1:]
    cv2.setNumThreads(1)
    paths = sorted(Path(input_directory).glob("*.jpg"))
    images = (cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB) for path in paths)
    COMMANDS[command](images, int(count), Path(output_directory))
