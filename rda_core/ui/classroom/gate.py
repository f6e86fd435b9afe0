"""The door of a shared dashboard. It stands before every address: pages, the socket, downloads and uploads.

A secret link is traded for a cookie and then dropped from the address, so no link copied from the page holds a secret.
"""

import hmac
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

import streamlit as st
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from rda_core.ui.shared import assets

HOST = ""  # The owner of the host's runs. A student is a random name.
STUDENT_UPLOAD_MEGABYTES = 10
_TYPABLE = "abcdefghjkmnpqrstuvwxyz23456789"  # Students copy their link from a projector: no l, 1, o or 0.
_PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}


@dataclass(frozen=True)
class Keys:
    teacher: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    students: str = field(default_factory=lambda: "".join(secrets.choice(_TYPABLE) for _ in range(16)))

    def sign(self, text: str) -> str:
        return hmac.new(self.teacher.encode(), text.encode(errors="replace"), "sha256").hexdigest()


@dataclass
class Classroom:
    keys: Keys
    address: str  # As students reach it, such as http://192.168.1.20:8501.
    once: str = field(default_factory=lambda: secrets.token_urlsafe(24))  # Lets the teacher's own browser in, once.

    def link(self, key: str) -> str:
        return f"{self.address}/?key={key}"

    @property
    def cookie(self) -> str:
        """The cookie's name, which holds the port, since two dashboards on one machine share their cookies."""
        return f"rda-{self.keys.sign('cookie')[:8]}"

    def viewer(self, cookies: Mapping[str, str]) -> str | None:
        """Who holds these cookies: HOST, a student's name, or None for a stranger."""
        owner, _, signature = cookies.get(self.cookie, "").partition(".")
        return owner if _same(signature, self.keys.sign(f"viewer {owner}")) else None

    def admit(self, key: str, cookies: Mapping[str, str]) -> str | None:
        """The cookie that a link's key earns. A student who follows the link again stays the same student."""
        if _same(key, self.once):
            self.once, owner = self.keys.teacher, HOST
        elif _same(key, self.keys.teacher):
            owner = HOST
        elif _same(key.strip().lower(), self.keys.students):
            owner = self.viewer(cookies) or secrets.token_hex(8)
        else:
            return None
        return f"{owner}.{self.keys.sign(f'viewer {owner}')}"


classroom: Classroom | None = None  # Set by `rda app --share` before the server starts.


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None if scope["type"] == "lifespan" else _answer(HTTPConnection(scope))
        await (answer or self.app)(scope, receive, send)


def _answer(request: HTTPConnection) -> ASGIApp | None:
    """What the door itself replies, or None to let the request in."""
    is_socket = request.scope["type"] == "websocket"
    # Streamlit would judge another site's socket by asking a service on the internet for this machine's address.
    if is_socket and _from_another_site(request):
        return WebSocketClose(1008)
    if classroom is None:
        return None
    viewer = classroom.viewer(request.cookies)
    if is_socket:
        return WebSocketClose(1008) if viewer is None else None
    if "key" in request.query_params:
        return _trade(classroom, request)
    if viewer is None:
        return _locked()
    if viewer != HOST and _too_large(request):
        return PlainTextResponse(f"Students can upload at most {STUDENT_UPLOAD_MEGABYTES} MB.", 413)
    return None


def _trade(room: Classroom, request: HTTPConnection) -> Response:
    cookie = room.admit(request.query_params["key"], request.cookies)
    if cookie is None and room.viewer(request.cookies) is None:
        return _locked("That key is wrong, or it belongs to an earlier class.")
    path = "/" + quote(request.scope["path"].lstrip("/"))  # Two slashes would name another site.
    query = request.url.remove_query_params("key").query
    response = RedirectResponse(f"{path}?{query}" if query else path, 303, _PRIVATE)
    if cookie:
        response.set_cookie(room.cookie, cookie, httponly=True, samesite="lax")
    return response


def _locked(remark: str = "") -> Response:
    return HTMLResponse(assets.read("locked.html").replace("<!-- remark -->", remark), 403, _PRIVATE)


def _from_another_site(request: HTTPConnection) -> bool:
    origin = request.headers.get("origin")
    if origin is None or origin in st.get_option("server.corsAllowedOrigins"):
        return False
    return urlsplit(origin).netloc != request.headers.get("host")


def _too_large(request: HTTPConnection) -> bool:
    length = request.headers.get("content-length", "0")
    return "transfer-encoding" in request.headers or int(length) > (STUDENT_UPLOAD_MEGABYTES + 1) * 2**20


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
