"""`superpix segment`."""

from argparse import Namespace

from superpix._cli.file_names import LABELS, OVERLAY
from superpix._cli.segmentation_job import SegmentationJob
from superpix._io.read.video import is_video


def run_command(arguments: Namespace) -> int:
    directory = arguments.output
    overlay_directory = directory if arguments.overlays else None
    job = SegmentationJob(
        arguments, {f"{LABELS}.{arguments.format}": directory, OVERLAY: overlay_directory}
    )

    def process_file(path: str) -> None:
        if is_video(path):
            job.track_video(path)
        else:
            with job.segment_file(path):
                pass

    job.runner.process_all(process_file)
    return job.runner.print_summary(directory)
