"""Fill the feature cache from videos, images and `.npy` files."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from video2text.backbones import ARRAY_BACKBONE, AnyBackbone, Backbone
from video2text.features.arrays import get_array_fingerprint, read_feature_array
from video2text.features.cache import CacheEntry, DamagedEntryError, EntryOrigin, FeatureCache, write_entry
from video2text.features.cache_updater import CacheUpdater
from video2text.features.cached_frames import sample_cached_frames
from video2text.features.extraction import Features, extract_features, extract_image_views
from video2text.features.motion import compute_motion_features
from video2text.media.deletion import DeletionDetector, get_device_id
from video2text.media.discovery import (
    ARRAY_SUFFIXES,
    MEDIA_SUFFIXES,
    PathArguments,
    discover_files,
    is_array_file,
    normalize_paths,
    resolve_paths,
)
from video2text.media.file_jobs import FileOutcome, SourceFile, run_file_jobs
from video2text.media.reader import open_media
from video2text.media.source import MediaSource


@dataclass(frozen=True)
class ExtractionResult:
    """Describes the entries that were just written for one file."""

    fingerprints: dict[str, str]
    """By the name of the backbone."""
    damage: str | None


class CacheBuilder:
    """Plans an extraction when it is created, and performs it in `run`.

    Attributes:
        discovery: The files found under `paths`.
        pending_files: Those whose entry is missing, or cannot be confirmed without reading the file.
        current_count: The number of the others.
    """

    def __init__(self, paths: PathArguments, backbone: AnyBackbone, cache: Path) -> None:
        paths = normalize_paths(paths)
        self._backbones, self._cache = backbone.components, cache.absolute()
        self._roots = frozenset(path.resolve() for path in paths if path.is_dir())
        fingerprints = {component.name: component.fingerprint for component in self._backbones}
        self._updaters = {
            name: CacheUpdater(FeatureCache(self._cache, name), fingerprint)
            for name, fingerprint in (*fingerprints.items(), (ARRAY_BACKBONE, None))
        }
        # `.npy` files belong to the classic VGG16 recipe. Other backbones skip them unless they are named explicitly.
        suffixes = MEDIA_SUFFIXES | ARRAY_SUFFIXES if backbone.name == "vgg16" else MEDIA_SUFFIXES
        self.discovery = discover_files(paths, suffixes)
        self._detector = DeletionDetector(paths, self.discovery)
        files = resolve_paths(self.discovery.files)
        self.pending_files = [
            file for file in files if not all(updater.is_current(file) for updater in self._get_updaters(file))
        ]
        self.current_count = len(files) - len(self.pending_files)

    @property
    def retired_count(self) -> int:
        """The number of entries that `run` retired because their files are gone."""
        return sum(updater.retired_count for updater in self._updaters.values())

    def run(self, scheduler: str | None = None) -> Iterator[FileOutcome[ExtractionResult]]:
        """Update the cache, and yield an outcome for each of `pending_files`."""
        try:
            for updater in self._updaters.values():
                updater.begin_update(self.pending_files, self._detector)
            extract_file = partial(_extract_file, self._backbones, self._cache, self._roots)
            yield from run_file_jobs(extract_file, self.pending_files, self, scheduler)
        finally:
            for updater in self._updaters.values():
                updater.finish_update()

    def reuse_result(self, file: SourceFile) -> bool:
        """Implement `ResultStore`."""
        origin = _create_origin(file, self._roots)
        reused = [updater.reuse_entry(origin) for updater in self._get_updaters(file.path)]  # no short circuit
        return all(reused)

    def add_result(self, file: SourceFile, result: ExtractionResult) -> None:
        """Implement `ResultStore`. The worker has already written the entries."""
        for name, fingerprint in result.fingerprints.items():
            updater = self._updaters[name]
            updater.record_entry(
                updater.cache.get_entry_path(file.path), _create_origin(file, self._roots, fingerprint)
            )

    def _get_updaters(self, source: Path) -> list[CacheUpdater]:
        names = [ARRAY_BACKBONE] if is_array_file(source) else [backbone.name for backbone in self._backbones]
        return [self._updaters[name] for name in names]


def _create_origin(file: SourceFile, roots: frozenset[Path], fingerprint: str = "") -> EntryOrigin:
    path, identity = file.path, file.identity
    root = next((parent for parent in path.parents if parent in roots), path.parent)
    return EntryOrigin(
        str(path), identity.signature, fingerprint, str(root), identity.content_id, get_device_id(path.parent)
    )


def _extract_file(
    backbones: tuple[Backbone, ...], cache: Path, roots: frozenset[Path], file: SourceFile
) -> ExtractionResult:
    """Compute and write a file's missing entries. This runs on a worker, so that the arrays need not be sent back."""
    fingerprints = {}

    def write_views(name: str, fingerprint: str, views: list[Features]) -> None:
        file.verify_unchanged()
        write_entry(
            FeatureCache(cache, name).get_entry_path(file.path), _create_origin(file, roots, fingerprint), views
        )
        fingerprints[name] = fingerprint

    if is_array_file(file.path):
        features = read_feature_array(file.path)
        write_views(ARRAY_BACKBONE, get_array_fingerprint(features["features"].shape[1]), [features])
        return ExtractionResult(fingerprints, None)
    source = open_media(file.path)
    for backbone in backbones:
        if len(backbones) == 1 or not _has_valid_entry(backbone, cache, file):
            write_views(backbone.name, backbone.fingerprint, _compute_views(backbone, source))
    return ExtractionResult(fingerprints, source.damage)


def _has_valid_entry(backbone: Backbone, cache: Path, file: SourceFile) -> bool:
    try:
        origin = CacheEntry.open(FeatureCache(cache, backbone.name).get_entry_path(file.path), verify=True).origin
    except DamagedEntryError:  # also if it is absent
        return False
    return (origin.content_id, origin.fingerprint) == (file.identity.content_id, backbone.fingerprint)


def _compute_views(backbone: Backbone, source: MediaSource) -> list[Features]:
    sample = sample_cached_frames(backbone, source)
    views = extract_image_views(backbone, sample.frames[0]) if source.is_still else [extract_features(backbone, sample)]
    motion = compute_motion_features(sample)
    return [view | {"motion": motion} for view in views]
