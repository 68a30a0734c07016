"""What the commands `segment`, `table` and `saliency` share."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from superpix._cli.file_names import LABELS, OVERLAY, TRACKS, VIDEO_OVERLAY
from superpix._cli.input_files import InputFiles, MapFiles
from superpix._cli.output_files import OutputFiles, get_output_metadata, validate_raster_outputs
from superpix._cli.runner import BatchRunner, skip_on_input_error, skip_on_read_error
from superpix._cli.segmented_file import SegmentedFile, TableParts
from superpix._cli.video import VideoJob
from superpix._defaults import DEFAULT_COUNT
from superpix._features.table_schema import TableSchema
from superpix._functions.draw import draw_overlay
from superpix._image.metadata import Metadata
from superpix._io.read.formats import open_file
from superpix._io.read.video import VideoReader, is_video
from superpix._io.write.png import write_png
from superpix._io.write.raster import write_class_raster
from superpix._segmentation.segmenter import Segmenter
from superpix._validation import count_spacing_axes, validate_spacing

type MetadataValidator = Callable[[Metadata], None]


class SegmentationJob:
    def __init__(
        self,
        arguments: Namespace,
        directories: Mapping[str, Path | None],
        allows_videos: bool = True,
    ) -> None:
        """`directories` is that of `OutputFiles`, for the results of images."""
        self._segmenter = Segmenter.from_parameters(
            arguments.algorithm,
            DEFAULT_COUNT if arguments.n_segments is None else arguments.n_segments,
            arguments.compactness,
            edges=arguments.edges,  # only to check that the algorithm takes edges
            region_size=arguments.region_size,
            color_space=arguments.color_space,
            value_range=arguments.value_range,
        )
        self.spacing = arguments.spacing
        validate_spacing(self.spacing, count_spacing_axes(self.spacing))
        self.inputs = InputFiles(arguments.inputs, arguments.stack, arguments.edges, allows_videos)
        self._edges = arguments.edges and MapFiles("edge map", arguments.edges, self.inputs)
        self.runner = BatchRunner(self.inputs.paths, arguments)
        self._label_suffix = f"{LABELS}.{getattr(arguments, 'format', 'tif')}"
        self.has_videos = allows_videos and any(map(is_video, self.inputs.paths))
        if self.has_videos:
            if self._edges or arguments.stack or not self._label_suffix.endswith(".tif"):
                raise ValueError("--edges, --stack and --format do not apply to a video")
            videos = {TRACKS: directories[self._label_suffix], VIDEO_OVERLAY: directories[OVERLAY]}
            directories = {**directories, **videos}
        edge_files = self._edges.files if self._edges else ()
        self.outputs = OutputFiles(self.inputs, directories, edge_files, [arguments.output])

    def get_segmenter(self, path: str) -> Segmenter:
        return self._segmenter.replace_edges(self._edges.find_map(path) if self._edges else None)

    @contextmanager
    def segment_file(
        self, path: str, validate: MetadataValidator | None = None
    ) -> Iterator[SegmentedFile]:
        """Yield the segmented image, and write its label map and overlay after the block."""
        paths = self.outputs.get_paths(path)
        label_path, overlay_path = paths.get(self._label_suffix), paths.get(OVERLAY)
        with ExitStack() as resources:
            with skip_on_read_error():
                file = resources.enter_context(open_file(self.inputs.get_source(path)))
                if validate:
                    validate(file.metadata)
                validate_raster_outputs(filter(None, [label_path]), file)
                if overlay_path:
                    file.metadata.reject_oversized()
                segmented = SegmentedFile(file, self.get_segmenter(path), self.spacing, self.runner)
                yield segmented
            with skip_on_input_error():
                if label_path:
                    metadata = get_output_metadata(file.metadata, self.spacing)
                    write_class_raster(
                        label_path,
                        segmented.labels,
                        metadata,
                        threads=self.runner.threads_per_image,
                    )
                if overlay_path:
                    write_png(overlay_path, draw_overlay(segmented.image, segmented.labels))

    def track_video(
        self,
        path: str,
        schema: TableSchema | None = None,
        validate: MetadataValidator | None = None,
    ) -> TableParts:
        """Write the video's tracks and overlay, and return its rows if there is a `schema`."""
        with ExitStack() as resources:
            with skip_on_read_error():
                job = VideoJob(path, self._segmenter, validate_spacing(self.spacing), self.runner)
                video = resources.enter_context(VideoReader(path))
                if validate:
                    validate(video.metadata)
            return job.track_frames(video, self.outputs.get_paths(path), schema)
