"""What to compute in addition to, or in place of, the local model's caption."""

from dataclasses import dataclass

from video2text.captioning.endpoint import Endpoint
from video2text.errors import UsageError
from video2text.transcription.transcriber import TranscriptionOptions


@dataclass(frozen=True)
class AnalysisOptions(TranscriptionOptions):
    """The optional arguments of `Captioner.caption`, validated. Picklable.

    Attributes:
        keywords: The maximum number of keywords.
        endpoint: The server that writes the captions, or None for the local model.
    """

    keywords: int = 0
    endpoint: Endpoint | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keywords < 0:
            raise UsageError(f"keywords must be at least 0, got {self.keywords}")
        if not isinstance(self.endpoint, Endpoint | None):
            raise UsageError(f"endpoint must be a video2text.Endpoint, got {type(self.endpoint).__name__}")

    def get_identities(self) -> dict[str, str]:
        """Describe `speech`, `ocr` and `keywords`, if requested. `Endpoint.identity` describes the captions."""
        return super().get_identities() | ({"keywords": str(self.keywords)} if self.keywords else {})
