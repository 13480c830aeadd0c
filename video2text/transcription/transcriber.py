"""Transcribe the speech and the on-screen text of one file. The recognizers are imported only when they are used."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from video2text.errors import MediaError, UsageError
from video2text.media.reader import Media, open_media
from video2text.media.source import AudioOnlyError
from video2text.runtime.extras import require_extra
from video2text.transcription.timed_text import TimedText
from video2text.transcription.whisper_checkpoints import DEFAULT_SPEECH_MODEL, WHISPER_CHECKPOINTS

_OCR_IDENTITY = "PP-OCRv6-small"


@dataclass(frozen=True)
class TranscriptionOptions:
    """What to transcribe. Picklable. Creating one raises `UsageError` for a bad value or a missing extra.

    Attributes:
        speech: True for speech recognition with the default model, or the size of another, such as `"small"`.
        language: The code of the spoken language, such as `"de"`. By default it is detected.
        ocr: Whether to read on-screen text.
    """

    speech: bool | str = False
    language: str | None = None
    ocr: bool = False

    def __post_init__(self) -> None:
        if self.speech and self.speech_model not in WHISPER_CHECKPOINTS:
            raise UsageError(f"speech must be True or one of {', '.join(WHISPER_CHECKPOINTS)}, got {self.speech!r}")
        if self.language is not None and not self.speech:
            raise UsageError(f"language={self.language!r} requires speech")
        if self.speech:
            require_extra("speech", "faster_whisper", "speech recognition")
        if self.ocr:
            require_extra("ocr", "rapidocr", "on-screen text recognition")

    @property
    def speech_model(self) -> str:
        return self.speech if isinstance(self.speech, str) else DEFAULT_SPEECH_MODEL

    def get_identities(self) -> dict[str, str]:
        """Describe `speech` and `ocr`, if requested. A stored result is valid while its description is equal."""
        identities = {}
        if self.speech:
            identities["speech"] = f"{WHISPER_CHECKPOINTS[self.speech_model].identity}/{self.language or 'auto'}"
        if self.ocr:
            identities["ocr"] = _OCR_IDENTITY
        return identities


@dataclass(frozen=True)
class Transcript:
    """The result of `transcribe_media`.

    Attributes:
        speech: The spoken segments in order.
        language: The code of the main spoken language. None if there is no speech.
        on_screen_text: Blocks of text, ordered by start.
        is_audio_only: Whether the file has no video stream.
        audio_duration: In seconds; 0 if no audio was read.
        damage: What was wrong with the file, if only part of it could be read.
    """

    speech: tuple[TimedText, ...] = ()
    language: str | None = None
    on_screen_text: tuple[TimedText, ...] = ()
    is_audio_only: bool = False
    audio_duration: float = 0.0
    damage: str | None = None


def transcribe_media(media: Media, options: TranscriptionOptions) -> Transcript:
    """Transcribe a video, an image, frames or, if `options.speech` is set, an audio file. Thread-safe.

    Raises:
        MediaError: `media` cannot be read.
        ModelError: A model cannot be downloaded or loaded.
    """
    transcript = Transcript()
    if not (options.speech or options.ocr):
        return transcript
    try:
        source = open_media(media)
    except AudioOnlyError:
        if not options.speech:
            raise
        return _add_speech(replace(transcript, is_audio_only=True), Path(media), options)  # type: ignore[arg-type]
    if options.ocr:
        from video2text.transcription.on_screen_text import read_on_screen_text

        transcript = replace(transcript, on_screen_text=read_on_screen_text(source), damage=source.damage)
    if options.speech and isinstance(media, str | os.PathLike):
        from video2text.media.video import VideoSource

        if isinstance(source, VideoSource):
            transcript = _add_speech(transcript, Path(media), options)
    return transcript


def _add_speech(transcript: Transcript, path: Path, options: TranscriptionOptions) -> Transcript:
    from video2text.media.audio import AudioSource
    from video2text.transcription.speech import transcribe_speech

    audio = AudioSource(path)
    speech, language = transcribe_speech(audio.iter_blocks(), options.speech_model, options.language)
    if transcript.is_audio_only and not audio.duration:
        raise MediaError(f"{path}: no audio can be decoded; {audio.damage or 'the file is damaged or empty'}")
    damage = transcript.damage or audio.damage
    return replace(transcript, speech=speech, language=language, audio_duration=audio.duration, damage=damage)
