"""`superpix saliency`."""

from argparse import Namespace

import numpy as np

from superpix._cli.file_names import SALIENCY
from superpix._cli.runner import skip_on_input_error, skip_on_read_error
from superpix._cli.segmentation_job import SegmentationJob
from superpix._inputs.images import to_image
from superpix._io.write.png import write_png
from superpix._saliency.maps import METHODS, compute_saliency_map
from superpix._validation import validate_choice


def run_command(arguments: Namespace) -> int:
    method = validate_choice("--method", arguments.method, METHODS)
    job = SegmentationJob(arguments, {SALIENCY: arguments.output}, allows_videos=False)

    def process_file(path: str) -> None:
        with skip_on_read_error():
            image = to_image(job.inputs.get_source(path), spacing=job.spacing)
            saliency = compute_saliency_map(image, job.get_segmenter(path), method)
        with skip_on_input_error():
            write_png(
                job.outputs.get_paths(path)[SALIENCY], np.rint(saliency * 255).astype(np.uint8)
            )

    job.runner.process_all(process_file)
    return job.runner.print_summary(arguments.output)
