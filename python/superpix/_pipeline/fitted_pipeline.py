"""The frozen pipeline that serves the estimators, the cache, saved models, Dask and the command."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from superpix import __version__
from superpix._errors import ErrorSource
from superpix._features.table_schema import Measurements, TableSchema
from superpix._image.image import Image
from superpix._image.metadata import Metadata
from superpix._image.normalization import ValueSample
from superpix._image.schema import ImageSchema
from superpix._inputs.adapters import get_source_name
from superpix._pipeline.batch import Batch, run_batches
from superpix._pipeline.image_reader import ImageReader, Sample
from superpix._pipeline.predictor import Predictor
from superpix._pipeline.settings import CustomSegmenter, PipelineSettings
from superpix._pipeline.targets import Targets
from superpix._pipeline.training_profile import TrainingProfile
from superpix._regions.regions import to_regions
from superpix._regions.segmented_image import SegmentedImage
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Floats
lazy from superpix._pipeline.cache import compute_hash, contains_user_function, run_cached

# From an image's index in X and its regions to what the caller keeps of them.
type Summarizer[T] = Callable[[int, SegmentedImage], T]

_SETTINGS_AFTER_TABLES = ("smoothing", "context_jitter", "memory", "n_jobs", "verbose")


@dataclass(frozen=True)
class FittedPipeline:
    settings: PipelineSettings
    profile: TrainingProfile
    # `from_profile` derives the next four from the two above.
    reader: ImageReader
    segmenter: Segmenter | CustomSegmenter
    image_schema: ImageSchema
    table_schema: TableSchema
    predictor: Predictor | None = None  # of a classifier

    @classmethod
    def from_profile(
        cls,
        settings: PipelineSettings,
        profile: TrainingProfile,
        predictor: Predictor | None = None,
    ) -> Self:
        schema = profile.schema
        aliases = (
            None if settings.channel_names is None else tuple(map(str, settings.channel_names))
        )
        table_schema = TableSchema.from_parameters(
            profile.features,
            schema.channel_count,
            schema.dtype,
            schema.channel_names if aliases is None else aliases,
            profile.channel_ranges,
            schema.is_volume,
        )
        return cls(
            settings,
            profile,
            replace(
                ImageReader.from_settings(settings),
                pixel_sizes=profile.pixel_sizes,
                uses_stored_units=profile.uses_stored_units,
            ),
            settings.create_segmenter(
                settings.resolve_region_size(schema.is_volume, profile.pixel_sizes)
            ),
            replace(schema, channel_aliases=aliases),
            replace(table_schema, grain_size=profile.grain_size, map_channels=profile.map_channels),
            predictor,
        )

    @classmethod
    def from_state(cls, settings: PipelineSettings, state: Mapping[str, Any]) -> Self:
        """Invert `export_state`."""
        pipeline = cls.from_profile(settings, TrainingProfile.from_state(state))
        if settings.output_kind != "classes":
            return pipeline
        return replace(
            pipeline, predictor=Predictor.from_state(state, pipeline.table_schema.columns)
        )

    def export_state(self) -> dict[str, Any]:
        """Return what `fit` has learned, under the keys of a saved model."""
        return self.profile.export_state() | (
            self.predictor.export_state() if self.predictor else {}
        )

    def get_predictor(self) -> Predictor:
        if self.predictor is None:
            raise TypeError("the pipeline has no classifier")
        return self.predictor

    def replace_estimator(self, estimator: BaseEstimator) -> Self:
        predictor = self.get_predictor()
        classifier = replace(predictor.classifier, estimator=estimator)
        return replace(self, predictor=replace(predictor, classifier=classifier))

    @property
    def region_size(self) -> float | None:
        """None if the superpixels have a count, or come from the caller's function."""
        return self.segmenter.region_size if isinstance(self.segmenter, Segmenter) else None

    @property
    def supports_tiles(self) -> bool:
        """Whether a superpixel and its row depend only on the pixels near it."""
        return (
            bool(self.region_size)
            and not self.image_schema.is_volume
            and self.table_schema.is_local
        )

    def reject_oversized(self, metadata: Metadata) -> None:
        if metadata.is_oversized and not self.supports_tiles:
            raise ValueError(
                f"{' x '.join(map(str, metadata.shape))} pixels exceed the in-memory limit, and "
                "this model needs the whole image; fit one with region_size and default features"
            )

    def segment_image(self, image: Image, threads: int = 1) -> SegmentedImage:
        conformed, schema = self.image_schema.conform(image), self.table_schema
        if isinstance(self.segmenter, Segmenter):
            self.profile.validate_extent(image, self.segmenter.n_segments)
            segmentation = self.segmenter.segment(image, threads)
            return SegmentedImage.from_segmentation(
                conformed, segmentation, schema.value_range, schema.grain_size
            )
        labels = self.segmenter(np.asarray(image.to_array()))
        regions = to_regions(labels, image.metadata).restrict(image.valid).drop_empty_rows()
        return schema.create_segmented_image(conformed, regions)

    def compute_table(self, segmented: SegmentedImage) -> Floats:
        return self.table_schema.finalize([self.table_schema.measure(segmented)])

    def iterate_summaries[T](
        self, samples: Sequence[Sample], summarize: Summarizer[T]
    ) -> Iterator[T]:
        """Segment each of `samples`, and yield what `summarize` returns for it."""
        work = partial(self._drop_predictor()._summarize_batch, summarize=summarize)
        return run_batches(work, samples, self.settings.n_jobs, self.settings.verbose)

    def iterate_tables[T](
        self,
        samples: Sequence[Sample],
        summarize: Summarizer[T],
        targets: Targets | None = None,
        cache_key: object = None,
    ) -> Iterator[tuple[Floats, T]]:
        """Yield each sample's table and summary.

        The cache needs the `targets` that `summarize` reads, and a `cache_key` for its other state.
        """
        settings = self.settings
        work = partial(self._drop_predictor()._measure_batch, summarize=summarize)
        if settings.memory is not None:
            parameters = {
                field.name: getattr(settings, field.name)
                for field in fields(settings)
                if field.name not in _SETTINGS_AFTER_TABLES
            }
            if not contains_user_function(parameters):
                function = summarize.func if isinstance(summarize, partial) else summarize
                state = self.profile.export_state()
                key = compute_hash(
                    [__version__, parameters, state, function.__qualname__, cache_key]
                )
                work = partial(run_cached, settings.memory, key, self.reader, targets, work)
        return run_batches(work, samples, settings.n_jobs, settings.verbose)

    def _drop_predictor(self) -> Self:
        """Return a pipeline that is cheap to send to a worker."""
        return replace(self, predictor=None) if self.predictor else self

    def _summarize_batch[T](self, batch: Batch, threads: int, summarize: Summarizer[T]) -> list[T]:
        summaries = []
        for index, sample in batch:
            with ErrorSource(get_source_name(sample, index)):
                segmented = self.segment_image(self.reader.read_image(sample), threads)
                self.profile.validate_values(partial(ValueSample.from_image, segmented.image))
                summaries.append(summarize(index, segmented))
        return summaries

    def _measure_batch[T](
        self, batch: Batch, threads: int, summarize: Summarizer[T]
    ) -> list[tuple[Floats, T]]:
        def measure_image(index: int, segmented: SegmentedImage) -> tuple[Measurements, T]:
            return self.table_schema.measure(segmented), summarize(index, segmented)

        measurements, summaries = zip(
            *self._summarize_batch(batch, threads, measure_image), strict=True
        )
        offsets = np.cumsum([len(image.area) for image in measurements])[:-1]
        tables = np.split(self.table_schema.finalize(measurements), offsets)
        return list(zip(tables, summaries, strict=True))
