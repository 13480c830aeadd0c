"""Keep the frames of a sample during a pass over a whole video, so that they need not be decoded again."""

from dataclasses import dataclass, replace

import numpy as np
from av.video.frame import PictureType

from video2text.media.packet_selection import PacketTable
from video2text.media.pixels import FrameConverter, VideoFrame


@dataclass(frozen=True)
class SampleRequest:
    """The arguments of `MediaSource.sample`."""

    positions: tuple[float, ...]
    size: int
    slack: float


class SampleRecorder:
    """Converts the frames of one sample as they pass.

    Args:
        request: The sample.
        table: The video's packets.
        targets: The result of `table.find_targets` for `request`.
    """

    def __init__(self, request: SampleRequest, table: PacketTable, targets: np.ndarray) -> None:
        self._request = request
        self.target_pts: list[int] = table.pts[targets].tolist()
        self._keyframe_pts = set(table.pts[table.keyframes].tolist())
        self._images: list[np.ndarray] = []
        self._converter: FrameConverter | None = None
        self._uses_intra_refresh = False

    def record_frame(self, frame: VideoFrame) -> None:
        """Take the next frame in presentation order. It must be decoded exactly, but its converter may approximate."""
        pts = frame.av_frame.pts
        self._uses_intra_refresh |= pts in self._keyframe_pts and frame.av_frame.pict_type != PictureType.I
        if repeat_count := sum(target == pts for target in self.target_pts[len(self._images) :]):
            self._converter = self._converter or FrameConverter(
                frame.converter.path, frame.converter.pixel_aspect_ratio
            )
            size = self._request.size
            self._images += [replace(frame, converter=self._converter).to_rgb(size, size)] * repeat_count

    def get_images(self, request: SampleRequest) -> list[np.ndarray]:
        """Return one image for each position, or [] unless they are the ones that seeking would give for `request`."""
        is_complete = len(self._images) == len(self.target_pts)
        # After a seek to a keyframe that is not an intra frame, the decoder withholds frames until it has recovered.
        return self._images if is_complete and request == self._request and not self._uses_intra_refresh else []
