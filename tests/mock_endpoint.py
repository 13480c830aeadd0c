"""An OpenAI-compatible chat server on the loopback interface."""

import base64
import io
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


class MockEndpoint(ThreadingHTTPServer):
    """Each request consumes one of `responses`: a text, `(status, body, headers)`, "disconnect" or "stall".

    Without one, it answers `answer N` to its Nth request.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.responses = [], []
        self.is_closing = threading.Event()

    def get_images(self, request_index=-1):
        parts = self.requests[request_index]["body"]["messages"][0]["content"]
        urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
        return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


def create_error(status, message="failed", **headers):
    return status, json.dumps({"error": {"message": message}}), {"retry-after-ms": "1"} | headers


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({"path": self.path, "headers": self.headers, "body": body})
        response = self.server.responses.pop(0) if self.server.responses else f"answer {len(self.server.requests)}"
        if response == "stall":
            self.server.is_closing.wait(30)
        if response in ("stall", "disconnect"):
            return
        if isinstance(response, str):
            response = 200, json.dumps({"choices": [{"message": {"content": response}, "finish_reason": "stop"}]}), {}
        status, content, headers = response
        with suppress(OSError):
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content.encode())

    def log_message(self, *_):
        pass


@contextmanager
def serve_mock_endpoint():
    with MockEndpoint() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.is_closing.set()
            server.shutdown()
