"""Access control: which requests the server accepts, and which user each one belongs to."""

import hashlib
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from gfdl.errors import UserError

if TYPE_CHECKING:
    from gfdl.workspace.classroom import Classroom
    from gfdl.workspace.user_context import UserContext

LOOPBACK_HOSTNAMES = frozenset({"localhost", "127.0.0.1", "[::1]"})
_COOKIE_NAME = "gfdl-visitor"
_COOKIE_ATTRIBUTES = f"Path=/; Max-Age={365 * 24 * 3600}; HttpOnly; SameSite=Lax"
_BODY_ALTERING_HEADERS = (b"range", b"accept-encoding")


@dataclass(frozen=True)
class AccessPolicy:
    """Whom the server serves: the visitors of `classroom`, or the owner if that is None.

    `allowed_hosts` holds the accepted values of the Host header; None accepts any.
    """

    classroom: Classroom | None = None
    allowed_hosts: frozenset[str] | None = LOOPBACK_HOSTNAMES


_policy = AccessPolicy()


def configure_policy(policy: AccessPolicy) -> None:
    """Apply `policy` to every request of this process. Call it before the server starts."""
    global _policy
    _policy = policy


def get_policy() -> AccessPolicy:
    """Return the policy in force. The default serves the owner, on loopback only."""
    return _policy


def get_user_context(cookies: Mapping[str, str]) -> UserContext:
    """Return the context of the user with `cookies`. Raises UserError if a visitor has no token."""
    from gfdl.workspace.repository import get_local_repository
    from gfdl.workspace.user_context import get_context

    if _policy.classroom is None:
        return get_context(get_local_repository())
    token = _parse_token(cookies)
    if token is None:
        raise UserError("A cookie keeps your photos private. Allow cookies here, and reload.")
    return get_context(_policy.classroom.get_visitor_repository(token))


class AccessMiddleware:
    """Wraps `app`: rejects cross-site requests, and gives each visitor of a class a token."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        if _is_cross_site(request):
            bad_request = PlainTextResponse("Open the app at its own address.", 400)
            rejection: ASGIApp = bad_request if scope["type"] == "http" else WebSocketClose(1008)
            return await rejection(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                _add_security_headers(MutableHeaders(scope=message), request)
            await send(message)

        if _policy.classroom and scope["path"].startswith("/media/"):
            return await self._serve_private_download(request, receive, send_with_headers)
        return await self._app(scope, receive, send_with_headers)

    async def _serve_private_download(
        self, request: HTTPConnection, receive: Receive, send: Send
    ) -> None:
        """Serve a file only to the user it was generated for; Streamlit checks only the URL."""
        messages: list[Message] = []
        body_hash = hashlib.sha256()

        async def record_message(message: Message) -> None:
            messages.append(message)
            body_hash.update(message.get("body", b""))

        headers = [
            (name, value)
            for name, value in request.scope["headers"]
            if name not in _BODY_ALTERING_HEADERS
        ]
        full_body_scope = {**request.scope, "headers": headers, "method": "GET"}
        await self._app(full_body_scope, receive, record_message)
        if not _is_download_authorized(request.cookies, body_hash.digest()):
            await Response(status_code=404)(request.scope, receive, send)
            return
        for message in messages:
            await send(message)


def _add_security_headers(headers: MutableHeaders, request: HTTPConnection) -> None:
    headers["Cross-Origin-Resource-Policy"] = "same-origin"
    headers["X-Frame-Options"] = "SAMEORIGIN"
    # Only HTML sets the cookie: a shared cache may store other responses with their headers.
    if _policy.classroom and "text/html" in headers.get("Content-Type", ""):
        token = _parse_token(request.cookies) or secrets.token_hex(24)
        headers.append("Set-Cookie", f"{_COOKIE_NAME}={token}; {_COOKIE_ATTRIBUTES}")
        headers["Cache-Control"] = "no-store"


def _is_download_authorized(cookies: Mapping[str, str], digest: bytes) -> bool:
    if _parse_token(cookies) is None:
        return False
    return digest in get_user_context(cookies).download_digests


def _is_cross_site(request: HTTPConnection) -> bool:
    """Detect DNS rebinding by the Host header, and a cross-origin request by the Origin header."""
    host = request.headers.get("Host", "").lower()
    hostname = re.sub(r":\d+$", "", host)
    if _policy.allowed_hosts is not None and hostname not in _policy.allowed_hosts:
        return True
    origin = request.headers.get("Origin")
    return origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")


def _parse_token(cookies: Mapping[str, str]) -> str | None:
    token = cookies.get(_COOKIE_NAME, "")
    return token if re.fullmatch("[0-9a-f]{48}", token) else None
