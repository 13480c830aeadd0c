"""A loopback HTTP server that serves one file as the Hugging Face Hub does."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class RecordedRequest:
    method: str
    path: str
    authorization: str | None
    byte_range: str | None


class MockHub(ThreadingHTTPServer):
    required_token = None
    redirect_url = None
    supports_ranges = True
    response_limit = None
    """Number of body bytes after which a GET response is truncated."""
    stalls = False
    """Whether a truncated response keeps its connection open."""

    def __init__(self, content):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.content = content
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.error_statuses = []
        """Statuses of the next GET responses."""
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def list_byte_ranges(self):
        return [request.byte_range for request in self.requests if request.method == "GET"]


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, is_get = self.server, self.command == "GET"
        authorization, byte_range = self.headers["Authorization"], self.headers["Range"]
        hub.requests.append(RecordedRequest(self.command, self.path, authorization, byte_range))
        offset = int(byte_range.removeprefix("bytes=").rstrip("-")) if byte_range and hub.supports_ranges else 0
        if hub.required_token and authorization != f"Bearer {hub.required_token}":
            self.send_headers(401)
        elif hub.redirect_url:
            self.send_headers(302, Location=hub.redirect_url + self.path)
        elif is_get and hub.error_statuses:
            self.send_headers(hub.error_statuses.pop(0))
        elif offset >= len(hub.content):
            self.send_headers(416)
        else:
            self.send_headers(206 if offset else 200, len(hub.content) - offset)
            if is_get:
                self.wfile.write(hub.content[offset:][: hub.response_limit])
                if hub.stalls:
                    hub.stopped.wait()

    do_HEAD = do_GET

    def send_headers(self, status, content_length=0, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": content_length}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
