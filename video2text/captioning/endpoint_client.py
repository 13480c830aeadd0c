"""Send frames to an endpoint's chat API, with timeouts and bounded retries."""

import base64
import re
from collections.abc import Sequence
from functools import partial
from http import HTTPStatus
from typing import Any

import httpx2
import openai

from video2text.captioning.endpoint import API_KEY_VARIABLE, Endpoint
from video2text.errors import MediaError, ModelError
from video2text.runtime.cancellation import run_cancellable
from video2text.text.surrogates import replace_surrogates

_CONNECT_TIMEOUT_SECONDS = 10.0
_MAX_RETRY_COUNT = 2
_MAX_QUOTED_CHARACTERS = 300
_VIDEO_PREAMBLE = "The images are frames of one video, in order. Answer about the video as a whole."
_REASONING_BLOCK = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_CONFIGURATION_HINTS: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: f"set {API_KEY_VARIABLE} to the server's key",
    HTTPStatus.FORBIDDEN: f"set {API_KEY_VARIABLE} to the server's key",
    HTTPStatus.NOT_FOUND: "check the URL and the model's name",
    HTTPStatus.METHOD_NOT_ALLOWED: "check the URL",
}


def request_caption(endpoint: Endpoint, jpeg_frames: Sequence[bytes], media_name: object) -> str:
    """Return the model's answer about the frames, as one line.

    Raises:
        MediaError: This request failed, after retries if the failure was transient. Other files may succeed.
        ModelError: No request can succeed: the server is unreachable, or rejects the key, the URL or the model.
    """
    prefix = f"{media_name}: {endpoint.base_url}"
    try:
        completion = run_cancellable(partial(_send_request, endpoint, jpeg_frames))
        choice = completion.choices[0]
        answer = " ".join(_REASONING_BLOCK.sub("", choice.message.content or "").split())
    except openai.APIStatusError as error:
        cause = f"returned HTTP {error.status_code} ({_quote_error(error, endpoint)})"
        if error.response.is_redirect:
            raise ModelError(f"{prefix} {cause}; redirects are not followed, so give the final URL") from None
        if hint := _CONFIGURATION_HINTS.get(error.status_code):
            raise ModelError(f"{prefix} {cause}; {hint}") from None
        raise MediaError(f"{prefix} {cause}") from None
    except openai.APIConnectionError as error:
        if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            raise ModelError(f"{prefix} is unreachable ({error.__cause__}); start the server and run again") from None
        if isinstance(error, openai.APITimeoutError):
            raise MediaError(f"{prefix} did not answer within timeout={endpoint.timeout:g} s") from None
        raise MediaError(f"{prefix} closed the connection ({error.__cause__})") from None
    except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError) as error:
        # The client does not validate a response, so a malformed one fails where it is read.
        raise MediaError(f"{prefix} did not return a chat completion ({type(error).__name__})") from error
    if not answer:
        raise MediaError(f"{prefix} returned an empty answer (finish_reason={choice.finish_reason})")
    return replace_surrogates(answer)


def _send_request(endpoint: Endpoint, jpeg_frames: Sequence[bytes]) -> Any:
    key = endpoint.get_api_key()
    urls = (f"data:image/jpeg;base64,{base64.b64encode(frame).decode()}" for frame in jpeg_frames)
    content: list[Any] = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    preamble = f"{_VIDEO_PREAMBLE}\n" if len(jpeg_frames) > 1 else ""
    content.append({"type": "text", "text": preamble + endpoint.prompt})
    with openai.OpenAI(
        base_url=endpoint.base_url,
        api_key="unused",  # the client requires one, and would otherwise read OPENAI_API_KEY
        timeout=httpx2.Timeout(endpoint.timeout, connect=_CONNECT_TIMEOUT_SECONDS),
        max_retries=_MAX_RETRY_COUNT,
        # Neither a redirect nor, for a local server, a proxy variable may take the frames to another host.
        http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not endpoint.is_loopback),
    ) as client:
        return client.chat.completions.create(
            model=endpoint.model,
            messages=[{"role": "user", "content": content}],
            max_tokens=endpoint.max_tokens,
            temperature=0,
            extra_headers={
                "Authorization": f"Bearer {key}" if key else openai.omit,
                "OpenAI-Organization": openai.omit,
                "OpenAI-Project": openai.omit,
            },
        )


def _quote_error(error: openai.APIStatusError, endpoint: Endpoint) -> str:
    """Return the start of the server's message, without the key, which some servers echo."""
    message = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
    text = " ".join(str(message or error.response.reason_phrase).split())
    if key := endpoint.get_api_key():
        text = text.replace(key, "***")
    return text[:_MAX_QUOTED_CHARACTERS]
