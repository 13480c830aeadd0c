"""The unit of both speech and on-screen text."""

from dataclasses import dataclass

SENTENCE_ENDINGS = tuple(".?!。？！")


@dataclass(frozen=True)
class TimedText:
    """Text that is spoken or displayed during a time range.

    Attributes:
        start: Seconds from the start of the file, on the same clock as `describe_parts`.
        end: Seconds from the start of the file.
        text: On-screen text has a line break between its lines.
    """

    start: float
    end: float
    text: str

    def to_record(self) -> dict[str, object]:
        """Return the fields of the JSON output."""
        return {"start": round(self.start, 3), "end": round(self.end, 3), "text": self.text}
