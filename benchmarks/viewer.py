"""A shared dashboard on loopback, and a viewer that speaks to it as a browser tab does, but draws nothing."""

import http.client
import json
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect
from websockets.typing import Subprotocol

from benchmarks.dashboard import PATIENCE, served


@contextmanager
def shared(home: Path, *options: str) -> Iterator[tuple[str, str]]:
    """Run `rda app --share` on 127.0.0.1, and give the teacher's link and the students'."""
    with served(home, "--share", "--address=127.0.0.1", *options, stdout=subprocess.PIPE) as (server, _):
        assert server.stdout
        teacher, students = re.findall(r"http://\S+", server.stdout.readline() + server.stdout.readline())
        # A full pipe would stop the server, and its tracebacks come this way.
        threading.Thread(target=sys.stderr.writelines, args=(server.stdout,), daemon=True).start()
        yield teacher, students


def fetch(url: str, cookie: str = "", method: str = "GET", **headers: str) -> http.client.HTTPResponse:
    """The status and the headers. Redirects are not followed."""
    place = urlsplit(url)
    with closing(http.client.HTTPConnection(place.netloc, timeout=PATIENCE)) as connection:
        connection.request(method, f"{place.path}?{place.query}", headers={"Cookie": cookie, **headers})
        return connection.getresponse()


def cookie_from(link: str) -> str:
    return fetch(link).headers["Set-Cookie"].partition(";")[0]


class Viewer:
    def __init__(self, link: str, cookie: str | None = None, **headers: str) -> None:
        self._open = ExitStack()
        opening = connect(
            f"ws://{urlsplit(link).netloc}/_stcore/stream",
            subprotocols=[Subprotocol("streamlit")],
            additional_headers={"Cookie": cookie_from(link) if cookie is None else cookie, **headers},
            proxy=None,
            max_size=None,
            open_timeout=PATIENCE,
            ping_interval=None,
        )
        self.socket = self._open.enter_context(opening)
        self.errors: list[str] = []
        self._request = BackMsg()
        self._timers: dict[str, float] = {}

    def leave(self) -> None:
        self._open.close()

    def open(self, page: str, **query: object) -> bytes:
        """Ask for a page, and give all that the server sent for it."""
        self._request, self._timers = BackMsg(), {}
        self._request.rerun_script.page_name = page
        self._request.rerun_script.query_string = urlencode(query)
        return self._exchange(self._request)

    def ask(self, page: str, **query: object) -> None:
        """Ask for a page without waiting for it."""
        self._request = BackMsg()
        self._request.rerun_script.page_name = page
        self._request.rerun_script.query_string = urlencode(query)
        self.socket.send(self._request.SerializeToString())

    def component_data(self, seconds: float) -> Iterator[Any]:
        """For so long, give the data of each component that the server draws."""
        end = time.monotonic() + seconds
        with suppress(TimeoutError):
            while (left := end - time.monotonic()) > 0:
                raw = self.socket.recv(left)
                assert isinstance(raw, bytes)
                self._note(message := ForwardMsg.FromString(raw))
                if data := message.delta.new_element.bidi_component.json:
                    yield json.loads(data)

    def stay(self, seconds: float) -> None:
        """Stay on the page, asking for its live parts again as often as it wants."""
        end = time.monotonic() + seconds
        while time.monotonic() + (pause := min(self._timers.values(), default=seconds)) < end:
            time.sleep(pause)
            for fragment in list(self._timers):
                if fragment in self._timers:
                    request = BackMsg()
                    request.CopyFrom(self._request)
                    request.rerun_script.fragment_id, request.rerun_script.is_auto_rerun = fragment, True
                    self._exchange(request)
        time.sleep(max(0.0, end - time.monotonic()))

    def _exchange(self, request: BackMsg) -> bytes:
        self.socket.send(request.SerializeToString())
        received = []
        while True:
            raw = self.socket.recv(PATIENCE)
            assert isinstance(raw, bytes)
            received.append(raw)
            message = ForwardMsg.FromString(raw)
            self._note(message)
            if message.HasField("script_finished") and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                return b"".join(received)

    def _note(self, message: ForwardMsg) -> None:
        element = message.delta.new_element
        if message.HasField("new_session") and not message.metadata.run.fragment_ids:
            self._timers = {}
        elif message.HasField("auto_rerun"):
            self._timers[message.auto_rerun.fragment_id] = message.auto_rerun.interval
        elif message.HasField("page_not_found") or element.HasField("exception"):
            self.errors.append(f"{self._request.rerun_script.page_name}: {element.exception.message or 'not found'}")
        elif element.alert.format == Alert.ERROR:
            self.errors.append(f"{self._request.rerun_script.page_name}: {element.alert.body}")
