"""The token, the session cookie, the origin checks and the deletion of uploads."""

import html
import json
import signal
import stat
import urllib.request
from pathlib import Path
from urllib.parse import urljoin

import pytest

from indexes import write_image, write_many_shot_video
from video2text.web import media_store
from video2text.web.security import get_token, write_redirect_page


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_cross_origin_request_is_rejected(client, headers):
    assert client.get("/api/status").status_code == 200
    assert client.get("/api/status", headers=headers).status_code == 403


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", "Bearer sécret", "Basic secret"])
def test_every_route_except_caption_requires_token(app, authorization):
    adapter, public_urls = app.url_map.bind("localhost"), set()
    for rule in app.url_map.iter_rules():
        values = {name: {"format_name": "vtt", "filename": "main.js"}.get(name, 1) for name in rule.arguments}
        url, [method] = adapter.build(rule.endpoint, values), rule.methods - {"HEAD", "OPTIONS"}
        with app.test_client().open(url, method=method, headers={"Authorization": authorization}) as response:
            if response.status_code == 401:
                assert response.headers["WWW-Authenticate"].startswith("Bearer")
            else:
                public_urls.add(url)
    assert public_urls == {"/", "/static/main.js", "/api/caption"}


def test_token_url_sets_session_cookie_for_its_port(app):
    browser, origin = app.test_client(), "http://localhost:8765"
    assert "Set-Cookie" not in browser.get(f"{origin}/?token=wrong").headers
    response = browser.get(f"{origin}/?token=secret")
    assert (response.status_code, response.location) == (303, "/")
    cookie = browser.get_cookie("video2text-session-8765", path="/api/")
    assert (cookie.http_only, cookie.same_site, "secret" in cookie.value) == (True, "Strict", False)
    response = browser.get(f"{origin}/api/status")
    assert (response.status_code, response.headers["Cache-Control"]) == (200, "no-store")
    assert browser.get("http://localhost:8766/api/status").status_code == 401


def test_caption_without_token_neither_reads_corrections_nor_evicts_uploads(app, client, monkeypatch):
    monkeypatch.setattr(media_store, "MAX_ENTRY_COUNT", 1)
    content = write_image("a.png").read_bytes()
    media_id = client.post("/api/media", data=content).json["id"]
    expected = app.test_client().post("/api/caption", data=content).json
    client.post(f"/api/media/{media_id}/corrections", json={"caption": "private"})
    assert app.test_client().post("/api/caption", data=content).json == expected
    assert expected.keys() >= {"path", "caption", "confidence", "alternatives", "duration", "still", "damage"}
    assert client.get(f"/api/media/{media_id}").json["correction"] == "private"


def test_get_token_is_random_unless_set(monkeypatch, run_command):
    monkeypatch.setenv("VIDEO2TEXT_TOKEN", "")
    assert get_token() != get_token()
    monkeypatch.setenv("VIDEO2TEXT_TOKEN", "a+b=\n")
    assert get_token() == "a+b="
    monkeypatch.setenv("VIDEO2TEXT_TOKEN", "sécret")
    status, _, stderr = run_command("serve")
    assert (status, "VIDEO2TEXT_TOKEN must contain only printable ASCII" in stderr) == (2, True)


def test_redirect_page_is_owner_only():
    write_redirect_page(url := "http://127.0.0.1:1/?token=a&b", path := Path("open.html"))
    assert (stat.S_IMODE(path.stat().st_mode), html.escape(url) in path.read_text()) == (0o600, True)


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGHUP, signal.SIGINT], ids=lambda number: number.name)
def test_signal_during_request_stops_server_and_deletes_uploads(start_server, signal_number):
    def send_request(route, body=None):
        headers = {"Authorization": "Bearer a+b=", "Content-Type": "application/octet-stream"}
        request = urllib.request.Request(urljoin(url, f"/api/{route}"), body, headers)
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)

    server, url = start_server("a+b=", preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL))
    assert url.endswith("/?token=a%2Bb%3D")
    with send_request("media?name=a.mp4", write_many_shot_video("a.mp4").read_bytes()) as response:
        media_id = json.load(response)["id"]
    assert len(list(Path("temporary").rglob("upload.mp4"))) == 1
    with send_request(f"media/{media_id}/timeline") as timeline:
        timeline.readline()
        server.send_signal(signal_number)
        assert (server.wait(4), list(Path("temporary").iterdir())) == (0, [])
    assert "Traceback" not in server.stderr.read()
