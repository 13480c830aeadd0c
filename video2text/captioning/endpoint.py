"""The settings of an OpenAI-compatible server whose vision-language model writes the captions."""

import hashlib
import ipaddress
import math
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from video2text.errors import UsageError
from video2text.runtime.extras import require_extra

DEFAULT_PROMPT = "Describe what is shown in one plain sentence. State only what is clearly visible."
API_KEY_VARIABLE = "VIDEO2TEXT_API_KEY"
MAX_FRAME_COUNT = 64
MAX_TIMEOUT_SECONDS = 86_400

_OPENAI_HOST = "api.openai.com"


@dataclass(frozen=True)
class Endpoint:
    """A vision-language model behind an OpenAI-compatible chat API, such as Ollama's, llama.cpp's or vLLM's.

    It is picklable and holds no key: each process reads `VIDEO2TEXT_API_KEY` from its own environment. Creating one
    raises `UsageError` for a bad value or a missing extra, and sends nothing.

    Attributes:
        url: The API's base URL, such as `http://localhost:11434/v1`. Without a path, `/v1` is assumed.
        model: The model's name on that server.
        prompt: The instruction or question that is sent with the frames.
        frame_count: The maximum number of frames in one request.
        timeout: How long to wait for one answer, in seconds.
        max_tokens: The maximum length of an answer.
    """

    url: str
    model: str
    prompt: str = DEFAULT_PROMPT
    frame_count: int = 4
    timeout: float = 300.0
    max_tokens: int = 1024

    def __post_init__(self) -> None:
        _validate_url(self.url)
        for name, text in ("model", self.model), ("prompt", self.prompt):
            if not text.strip():
                raise UsageError(f"the endpoint's {name} must not be empty")
        for name, value, minimum, maximum in (
            ("frame_count", self.frame_count, 1, MAX_FRAME_COUNT),
            ("timeout", self.timeout, 0.01, MAX_TIMEOUT_SECONDS),
            ("max_tokens", self.max_tokens, 1, math.inf),
        ):
            if not minimum <= value <= maximum:
                raise UsageError(f"the endpoint's {name} must be in [{minimum}, {maximum}], got {value}")
        require_extra("endpoint", "openai", "captioning through an endpoint")

    @property
    def base_url(self) -> str:
        parts = urlsplit(self.url)
        return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1").geturl()

    @property
    def identity(self) -> str:
        """A stable description of what determines the captions. Moving the server to another URL does not change it."""
        digest = hashlib.sha256(ascii((self.prompt, self.frame_count)).encode()).hexdigest()
        return f"endpoint:{self.model}-{digest[:8]}"

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    def get_api_key(self) -> str | None:
        """Return `VIDEO2TEXT_API_KEY`, or else `OPENAI_API_KEY` if the server is OpenAI's or on this machine."""
        is_trusted = self.is_loopback or self.url.startswith(f"https://{_OPENAI_HOST}/")
        for variable in (API_KEY_VARIABLE, "OPENAI_API_KEY") if is_trusted else (API_KEY_VARIABLE,):
            if key := os.environ.get(variable, "").strip():
                if not (key.isascii() and key.isprintable()):
                    raise UsageError(f"{variable} is not a valid HTTP header value")
                return key
        return None


def _validate_url(url: str) -> None:
    if "@" in url or "?" in url:  # checked first, so that no message quotes a secret
        raise UsageError(f"the endpoint URL must not contain credentials or a query; set {API_KEY_VARIABLE} instead")
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError(f"the endpoint URL must have the form http[s]://HOST[:PORT][/PATH], got {url!r}")
