"""The result of captioning one clip."""

from dataclasses import dataclass, field

from video2text.transcription.timed_text import TimedText

BLANK_CAPTION = "nothing to describe"


@dataclass(frozen=True)
class Caption:
    """The result of captioning one clip. `str(caption)` is its text.

    Attributes:
        text: The sentence.
        confidence: In [0, 1]. For the built-in model, the estimated probability that the caption is true
            (docs/model-card.md). NaN for an endpoint's caption.
        alternatives: The next best captions, if `top` was above 1.
        duration: The clip's length in seconds.
        damage: What was wrong with the file, if only part of it could be read.
        keywords: Objects, places and actions, the most certain first, if they were requested.
        speech: The spoken segments in order, if they were requested.
        language: The code of the main spoken language, if there is speech.
        on_screen_text: Blocks of text ordered by start, if they were requested.
    """

    text: str
    confidence: float
    alternatives: tuple[Caption, ...] = ()
    duration: float = field(default=0.0, compare=False)
    damage: str | None = None
    keywords: tuple[str, ...] = ()
    speech: tuple[TimedText, ...] = ()
    language: str | None = None
    on_screen_text: tuple[TimedText, ...] = ()

    def __str__(self) -> str:
        return self.text
