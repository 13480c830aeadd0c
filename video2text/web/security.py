"""Reject requests from other sites and from other users of this machine.

A client authenticates with `Authorization: Bearer TOKEN`. A browser opens `/?token=TOKEN` once and receives a session
cookie. Browsers send a cookie to every port of a host, so the cookie is a separate secret that ends with the process,
is limited to `/api/`, and has the port in its name to coexist with the cookies of other servers.
"""

import html
import os
import secrets
from collections.abc import Collection
from pathlib import Path

from flask import Flask, Response, abort, redirect, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized
from werkzeug.wrappers import Response as BaseResponse

from video2text.errors import UsageError

TOKEN_VARIABLE = "VIDEO2TEXT_TOKEN"
_SECRET_BYTES = 24
_LOOPBACK_HOSTS = {"127.0.0.1", "localhost"}
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; media-src 'self' blob:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def get_token() -> str:
    """Return the value of `VIDEO2TEXT_TOKEN`, or a random token if that is unset or blank."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise UsageError(f"{TOKEN_VARIABLE} must contain only printable ASCII characters, as it is sent in a header")
    return token or secrets.token_hex(_SECRET_BYTES)


def write_redirect_page(url: str, path: Path) -> None:
    """Write an owner-only page that opens `url`, so that the token is not among the browser's process arguments."""
    escaped_url = html.escape(url)
    path.touch(0o600)
    path.write_text(
        f'<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="0; url={escaped_url}">'
        f'<title>video2text</title><a href="{escaped_url}">Open video2text</a>',
        "utf-8",
    )


def install_security(app: Flask, token: str, public_endpoints: Collection[str]) -> None:
    """Check the origin of every request to `app`, and require `token` for all but `public_endpoints`."""
    session_secret = secrets.token_hex(_SECRET_BYTES)

    def authenticate_request() -> BaseResponse | None:
        if request.path == "/" and "token" in request.args:
            response = redirect("/", 303)  # removes the token from the address bar
            if _is_equal_secret(request.args["token"], token):
                response.set_cookie(_get_cookie_name(), session_secret, path="/api/", httponly=True, samesite="Strict")
            return response
        scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and _is_equal_secret(credentials.strip(), token)
        has_session = any(_is_equal_secret(c, session_secret) for c in request.cookies.getlist(_get_cookie_name()))
        if not (has_token or has_session or request.endpoint in public_endpoints):
            raise Unauthorized(
                "the token is missing or wrong: open the URL that `video2text serve` printed, "
                "or send the header `Authorization: Bearer TOKEN`",
                www_authenticate=WWWAuthenticate("Bearer", {"realm": "video2text"}),
            )
        return None

    app.before_request(_reject_cross_origin_request)
    app.before_request(authenticate_request)
    app.after_request(_add_security_headers)


def _reject_cross_origin_request() -> None:
    # The Host check defeats DNS rebinding, in which another site resolves its own name to 127.0.0.1.
    host = request.headers.get("Host", "")
    hostname, _, port = host.partition(":")
    if hostname.lower() not in _LOOPBACK_HOSTS or (port and not (port.isascii() and port.isdecimal())):
        abort(403, "the Host header must be 127.0.0.1 or localhost")
    is_cross_site = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    if (is_cross_site and request.path != "/") or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        abort(403, "cross-origin requests are rejected")


def _add_security_headers(response: Response) -> Response:
    response.headers.update(_SECURITY_HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"  # keeps private files out of the browser's disk cache
    return response


def _get_cookie_name() -> str:
    return f"video2text-session-{request.headers['Host'].partition(':')[2] or 80}"


def _is_equal_secret(candidate: str, secret: str) -> bool:
    return secrets.compare_digest(candidate.encode(errors="replace"), secret.encode())
