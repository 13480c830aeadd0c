"""Find speech in an audio stream with Silero VAD, and pack it into windows of Whisper's input length."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps

from video2text.media.audio import SAMPLE_RATE, AudioBlock

_WINDOW_SAMPLES = 30 * SAMPLE_RATE
_BUFFER_SAMPLES = 120 * SAMPLE_RATE
_LOOKAHEAD_SAMPLES = 2 * SAMPLE_RATE  # a region that ends this close to the buffer's end may continue after it
_MAX_FILLED_GAP_SAMPLES = 2 * SAMPLE_RATE
_VAD_OPTIONS = VadOptions(
    min_speech_duration_ms=200,
    max_speech_duration_s=29,
    min_silence_duration_ms=500,
    speech_pad_ms=300,
)


@dataclass(frozen=True)
class SpeechWindow:
    """Speech regions whose concatenation lasts at most 30 seconds."""

    regions: list[AudioBlock]

    def concatenate_samples(self) -> np.ndarray:
        return np.concatenate([region.samples for region in self.regions])

    def convert_to_file_time(self, start: float, end: float) -> tuple[float, float]:
        """Map a word's time range in the concatenation to the file's clock, within the region that it overlaps most."""
        offsets = [0, *accumulate(len(region.samples) for region in self.regions)]
        ranges = np.clip([[start * SAMPLE_RATE], [end * SAMPLE_RATE]], offsets[:-1], offsets[1:])
        distances = np.abs(ranges[0] - start * SAMPLE_RATE)
        index = int(np.lexsort((distances, ranges[0] - ranges[1]))[0])
        file_start, file_end = (ranges[:, index] - offsets[index] + self.regions[index].start) / SAMPLE_RATE
        return float(file_start), float(file_end)


def iter_speech_windows(blocks: Iterable[AudioBlock]) -> Iterator[SpeechWindow]:
    """Yield windows in order. At most about two minutes of audio are in memory."""
    regions: list[AudioBlock] = []
    for region in _iter_speech_regions(blocks):
        if regions and sum(len(item.samples) for item in (*regions, region)) > _WINDOW_SAMPLES:
            yield SpeechWindow(regions)
            regions = []
        regions.append(region)
    if regions:
        yield SpeechWindow(regions)


def _iter_speech_regions(blocks: Iterable[AudioBlock]) -> Iterator[AudioBlock]:
    pending: list[AudioBlock] = []
    for block in blocks:
        if pending and block.start - pending[-1].end > _MAX_FILLED_GAP_SAMPLES:
            yield from _detect_speech(_join_blocks(pending))
            pending = []
        pending.append(block)
        if block.end - pending[0].start >= _BUFFER_SAMPLES:
            buffer = _join_blocks(pending)
            carry_start = buffer.end - _LOOKAHEAD_SAMPLES
            for region in _detect_speech(buffer):
                if region.end > carry_start:
                    carry_start = min(carry_start, region.start)
                    break
                yield region
            pending = [AudioBlock(carry_start, buffer.samples[carry_start - buffer.start :])]
    if pending:
        yield from _detect_speech(_join_blocks(pending))


def _join_blocks(blocks: list[AudioBlock]) -> AudioBlock:
    """Join blocks, filling gaps with silence."""
    start = blocks[0].start
    samples = np.zeros(blocks[-1].end - start, np.float32)
    for block in blocks:
        samples[block.start - start : block.end - start] = block.samples
    return AudioBlock(start, samples)


def _detect_speech(block: AudioBlock) -> Iterator[AudioBlock]:
    for region in get_speech_timestamps(block.samples, _VAD_OPTIONS, SAMPLE_RATE):
        yield AudioBlock(block.start + region["start"], block.samples[region["start"] : region["end"]].copy())
