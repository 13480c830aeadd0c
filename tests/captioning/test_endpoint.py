import pickle
import socket

import numpy as np
import pytest

from footage import draw_moving_shape, draw_panning_scene, write_video
from mock_endpoint import create_error, serve_mock_endpoint
from video2text.captioning.endpoint import Endpoint
from video2text.captioning.endpoint_captions import caption_clip, caption_time_ranges
from video2text.errors import MediaError, ModelError, UsageError
from video2text.media.reader import open_media

pytest.importorskip("openai")


@pytest.fixture
def server(monkeypatch):
    for variable in ("VIDEO2TEXT_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    with serve_mock_endpoint() as server:
        yield server


def request_caption(url, **options):
    return caption_clip(Endpoint(url, "vlm", **options), open_media(draw_moving_shape()), "clip.mp4")


def test_request_has_prompt_and_frames_at_own_aspect_ratio(server):
    video = write_video("wide.mp4", draw_panning_scene(0, 20, (160, 90), speed=5))
    server.responses = ["<think>hmm</think> Ein Hügel,\n\nbei Nacht. "]
    endpoint = Endpoint(server.url.removesuffix("/v1"), "vlm", "Was ist das?", frame_count=3)
    assert caption_clip(endpoint, open_media(video), video) == "Ein Hügel, bei Nacht."
    [request] = server.requests
    assert (request["path"], request["body"]["model"]) == ("/v1/chat/completions", "vlm")
    assert request["body"]["messages"][0]["content"][-1]["text"].endswith("\nWas ist das?")
    assert [image.size for image in server.get_images()] == [(160, 90)] * 3
    assert "Authorization" not in request["headers"]


def test_blank_and_repeated_frames_are_not_sent(server):
    frames, endpoint = np.zeros((100, 96, 96, 3), np.uint8), Endpoint(server.url, "vlm")
    assert caption_clip(endpoint, open_media(frames), "frames") is None
    assert not server.requests
    frames[-2:] = draw_moving_shape()[0]
    assert caption_clip(endpoint, open_media(frames), "frames") == "answer 1"
    assert len(server.get_images()) == 1


def test_key_comes_from_environment_and_is_not_quoted_or_pickled(server, monkeypatch):
    monkeypatch.setenv("VIDEO2TEXT_API_KEY", "secret-1")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    server.responses = [create_error(401, "bad key secret-1")]
    with pytest.raises(ModelError, match=r"HTTP 401 \(bad key \*\*\*\); set VIDEO2TEXT_API_KEY"):
        request_caption(server.url)
    [request] = server.requests
    assert request["headers"]["Authorization"] == "Bearer secret-1"
    assert "OpenAI-Organization" not in request["headers"]
    assert b"secret" not in pickle.dumps(Endpoint(server.url, "vlm"))


def test_openai_key_is_not_used_for_other_hosts(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-2")
    assert Endpoint(server.url, "vlm").get_api_key() == "secret-2"
    assert Endpoint("https://vlm.invalid/v1", "vlm").get_api_key() is None


def test_transient_errors_are_retried_twice(server):
    server.responses = [create_error(503), create_error(429), "a square"]
    assert request_caption(server.url) == "a square"
    server.responses = [create_error(500, "out of memory")] * 9
    with pytest.raises(MediaError, match=r"^clip.mp4: .* HTTP 500 \(out of memory\)"):
        request_caption(server.url)
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    ("response", "error_type", "message"),
    [
        (create_error(400, "too many images"), MediaError, "too many images"),
        (create_error(404), ModelError, "check the URL and the model's name"),
        (create_error(307, Location="/elsewhere"), ModelError, "redirects are not followed"),
        ((200, "<html>", {"Content-Type": "text/html"}), MediaError, "did not return a chat completion"),
        ((200, '{"choices": []}', {}), MediaError, "did not return a chat completion"),
        ((200, '{"choi', {}), MediaError, "did not return a chat completion"),
        (" ", MediaError, "empty answer"),
    ],
)
def test_permanent_error_names_cause_without_retry(server, response, error_type, message):
    server.responses = [response]
    with pytest.raises(error_type, match=message):
        request_caption(server.url)
    assert len(server.requests) == 1


def test_stalled_server_times_out(server):
    server.responses = ["disconnect", "stall", "stall"]
    with pytest.raises(MediaError, match=r"timeout=0.1 s"):
        request_caption(server.url, timeout=0.1)


def test_unreachable_server_is_fatal():
    with socket.socket() as unused_socket, pytest.raises(ModelError, match="is unreachable"):
        unused_socket.bind(("127.0.0.1", 0))
        request_caption(f"http://127.0.0.1:{unused_socket.getsockname()[1]}")


def test_time_ranges_resume_after_failure(server, monkeypatch, tmp_path):
    monkeypatch.setenv("VIDEO2TEXT_HOME", str(tmp_path))
    frames = np.concatenate([draw_moving_shape(color, count=25) for color in ("red", "green", "blue")])
    arguments = Endpoint(server.url, "vlm"), open_media(frames), [(0, 1), (1, 2), (2, 3)], "frames"
    server.responses = ["red", create_error(400), "green", "blue"]
    with pytest.raises(MediaError):
        list(caption_time_ranges(*arguments))
    assert list(caption_time_ranges(*arguments)) == ["red", "green", "blue"]
    assert [np.mean(server.get_images(index)[0], axis=(0, 1)).argmax() for index in range(4)] == [0, 1, 1, 2]
    assert not list((tmp_path / "endpoint").iterdir())


@pytest.mark.parametrize("url", ["localhost:11434", "http://", "http://localhost:port", "http://me:secret@localhost"])
def test_endpoint_rejects_invalid_url(url):
    with pytest.raises(UsageError, match="the endpoint URL must") as error:
        Endpoint(url, "vlm")
    assert "secret" not in str(error.value)
