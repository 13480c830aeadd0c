"""Speech recognition with Whisper, in 8 bits on CTranslate2."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.transcribe import Segment

from video2text.errors import ModelError, UsageError
from video2text.media.audio import SAMPLE_RATE, AudioBlock
from video2text.runtime.cancellation import check_cancelled
from video2text.runtime.devices import get_core_count
from video2text.transcription.timed_text import SENTENCE_ENDINGS, TimedText
from video2text.transcription.voice_activity import SpeechWindow, iter_speech_windows
from video2text.transcription.whisper_checkpoints import WHISPER_CHECKPOINTS
from video2text.transcription.whisper_conversion import prepare_model_directory

_BEAM_SIZE = 2
_TEMPERATURES = 0.0, 0.3  # sampling is the fallback for a repetitive or improbable result
_MIN_LANGUAGE_SWITCH_PROBABILITY = 0.7
# A window's text is kept if its mean log probability reaches the first value, or the second if it may not be speech.
_MIN_MEAN_LOGPROB, _MIN_DOUBTFUL_MEAN_LOGPROB = -1.0, -0.7
_DOUBTFUL_NO_SPEECH_PROBABILITY = 0.4
_MAX_UNDECODED_SECONDS = 1.2  # at a window's end: its padding, and the error of the last word's time
_MAX_WORD_GAP_SECONDS = 1.0  # a longer pause ends a segment
_MAX_SEGMENT_CHARACTERS = 84  # two subtitle lines

_load_lock = threading.Lock()


class _WhisperModel(WhisperModel):
    """Runs one pass at a time, after a check for cancellation, which CTranslate2's own queue would not make.

    It keeps each thread's last encoder output, so that language detection and decoding share one encoder pass.
    """

    def __init__(self, directory: str) -> None:
        super().__init__(directory, device="cpu", compute_type="int8", cpu_threads=get_core_count())
        self._last_call = threading.local()
        self._pass_lock = threading.Lock()

    def encode(self, features: np.ndarray) -> Any:
        if not np.array_equal(features, getattr(self._last_call, "features", ())):
            with self._pass_lock:
                check_cancelled()
                self._last_call.output, self._last_call.features = super().encode(features), features
        return self._last_call.output

    def generate_with_fallback(self, *arguments: Any) -> Any:
        with self._pass_lock:
            check_cancelled()
            return super().generate_with_fallback(*arguments)


def transcribe_speech(
    blocks: Iterable[AudioBlock], model_name: str, language: str | None = None
) -> tuple[tuple[TimedText, ...], str | None]:
    """Transcribe an audio stream. Whisper receives only what voice activity detection takes for speech.

    Args:
        blocks: The result of `AudioSource.iter_blocks`.
        model_name: A key of `WHISPER_CHECKPOINTS`.
        language: A language code such as `"de"`. By default it is detected for each 30 seconds of speech.

    Returns:
        The segments in order, and the language that is spoken longest, which is None if there are no segments.
    """
    model = load_whisper(model_name)
    if language is not None and language not in model.supported_languages:
        raise UsageError(f"language must be one of {', '.join(sorted(model.supported_languages))}, got {language!r}")
    segments: list[TimedText] = []
    sample_counts: Counter[str] = Counter()
    for window in iter_speech_windows(blocks):
        main_language = max(sample_counts, key=sample_counts.__getitem__, default=None)
        window_language, words = _decode_window(model, window, language, main_language)
        segments += _group_words(words)
        if words:
            sample_counts[window_language] += sum(len(region.samples) for region in window.regions)
    return tuple(segments), max(sample_counts, key=sample_counts.__getitem__, default=None)


def load_whisper(model_name: str) -> _WhisperModel:
    """Return the process's one instance of a model, which threads may share."""
    with _load_lock:
        return _load_cached(model_name)


@cache
def _load_cached(model_name: str) -> _WhisperModel:
    directory = prepare_model_directory(WHISPER_CHECKPOINTS[model_name])
    try:
        # Without its tokenizer, faster-whisper would download an unpinned one.
        (directory / "tokenizer.json").stat()
        return _WhisperModel(str(directory))
    except Exception as error:  # the tokenizers library raises `Exception` itself
        raise ModelError(f"{directory}: cannot load the speech model ({error}); delete it and run again") from error


def _decode_window(
    model: _WhisperModel, window: SpeechWindow, language: str | None, main_language: str | None
) -> tuple[str, list[TimedText]]:
    """Return the window's language, and its words on the file's clock. A word includes its leading space."""
    samples = window.concatenate_samples()
    if language is None:
        # The decoding loop omits the last frame of the spectrogram.
        language, probability, _ = model.detect_language(features=model.feature_extractor(samples)[:, :-1])
        if main_language and probability < _MIN_LANGUAGE_SWITCH_PROBABILITY:
            language = main_language
    segments, _ = model.transcribe(
        samples,
        language,
        beam_size=_BEAM_SIZE,
        best_of=_BEAM_SIZE,
        temperature=_TEMPERATURES,
        condition_on_previous_text=False,
        without_timestamps=True,  # with them, Whisper often leaves a window's last sentence for a second pass
        word_timestamps=True,
    )
    words = []
    for segment in _select_spoken_segments(segments, len(samples) / SAMPLE_RATE):
        words += [TimedText(*window.convert_to_file_time(word.start, word.end), word.word) for word in segment.words]
    return language, words


def _select_spoken_segments(segments: Iterable[Segment], window_seconds: float) -> Iterator[Segment]:
    """Stop at improbable text, or before the final padding, for which Whisper would hallucinate text."""
    for segment in segments:
        is_doubtful = segment.no_speech_prob > _DOUBTFUL_NO_SPEECH_PROBABILITY
        min_logprob = _MIN_DOUBTFUL_MEAN_LOGPROB if is_doubtful else _MIN_MEAN_LOGPROB
        if segment.avg_logprob < min_logprob or not any(map(str.isalnum, segment.text)):
            return
        yield segment
        if segment.end >= window_seconds - _MAX_UNDECODED_SECONDS:
            return


def _group_words(words: list[TimedText]) -> list[TimedText]:
    """Join words into segments, which end at a sentence's end, at a pause or at the length of a subtitle."""
    segments: list[TimedText] = []
    for word in words:
        if segments and _should_continue_segment(segments[-1], word):
            segments[-1] = replace(segments[-1], end=word.end, text=segments[-1].text + word.text)
        else:
            segments.append(word)
    return [TimedText(round(item.start, 2), round(item.end, 2), item.text.strip()) for item in segments]


def _should_continue_segment(segment: TimedText, word: TimedText) -> bool:
    if word.text[:1].isascii() and not word.text.startswith(" "):  # the rest of a number or a hyphenated word
        return True
    return (
        word.start - segment.end <= _MAX_WORD_GAP_SECONDS
        and not segment.text.endswith(SENTENCE_ENDINGS)
        and len(segment.text) + len(word.text) <= _MAX_SEGMENT_CHARACTERS
    )
