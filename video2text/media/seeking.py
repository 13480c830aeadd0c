"""Read the frames that are displayed at given times, at their own resolution."""

from collections.abc import Iterable, Iterator, Sequence

from video2text.media.source import Frame, MediaSource
from video2text.media.video import VideoSource


def iter_frames_at(source: MediaSource, times: Sequence[float]) -> Iterator[Frame]:
    """Yield one frame for each of the ascending `times`, in seconds."""
    if not times:
        return iter(())
    frames = source.iter_frames_near(times) if isinstance(source, VideoSource) else source.iter_frames()
    return _select_displayed_frames(frames, times)


def _select_displayed_frames(frames: Iterable[Frame], times: Sequence[float]) -> Iterator[Frame]:
    """Yield the last frame that starts at or before each ascending time, or else the first frame."""
    index, displayed = 0, None
    for frame in frames:
        while displayed is not None and index < len(times) and times[index] < frame.time:
            yield displayed
            index += 1
        if index == len(times):
            return
        displayed = frame
    if displayed is not None:
        yield from [displayed] * (len(times) - index)
