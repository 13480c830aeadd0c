"""Read the cache entries of a pair of backbones as one."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from video2text.backbones import PAIR_SEPARATOR
from video2text.features.cache import CacheEntry, EntryOrigin
from video2text.features.extraction import Features, concatenate_features
from video2text.media.sampling import FramePositions


@dataclass(frozen=True)
class PairedEntry:
    """One clip's entries for a `BackbonePair`. It has the `origin`, `view_count` and `read` of a `CacheEntry`."""

    appearance: CacheEntry
    motion: CacheEntry

    @property
    def origin(self) -> EntryOrigin:
        origins = self.appearance.origin, self.motion.origin
        return replace(self.motion.origin, fingerprint=PAIR_SEPARATOR.join(origin.fingerprint for origin in origins))

    @property
    def view_count(self) -> int:
        return min(self.appearance.view_count, self.motion.view_count)

    def read(self, names: Collection[str], view: int = 0, positions: FramePositions = None) -> Features:
        """Read both entries as `CacheEntry.read` does, and concatenate their `features` and `grid`."""
        return concatenate_features(
            self.appearance.read(names, view, positions),
            self.motion.read([name for name in names if name != "motion"], view, positions),
        )


type AnyEntry = CacheEntry | PairedEntry
