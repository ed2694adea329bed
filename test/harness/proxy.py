"""An HTTP proxy on the loopback interface that delays, records and spoils a store's requests."""

from __future__ import annotations

import contextlib
import enum
import http.client
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.minio import Endpoint
from harness.servers import HOST


class Fault(enum.Enum):
    ERROR_500 = enum.auto()
    ERROR_503 = enum.auto()
    RESET = enum.auto()
    STALL = enum.auto()
    # With these the store does the work, and the client does not learn of it.
    LOST_REPLY = enum.auto()
    SHORT_BODY = enum.auto()


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]  # By lowercase name.
    started: float
    ended: float = float("inf")


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = b""
    headers: tuple[tuple[str, str], ...] = ()


def error_reply(status: int, code: str) -> Reply:
    return Reply(status, f"<Error><Code>{code}</Code></Error>".encode())


class Proxy(ThreadingHTTPServer):
    """`decide` returns a fault for a request, or a reply of its own, or None to pass it on."""

    request_queue_size = 256

    def __init__(self, store: Endpoint) -> None:
        super().__init__((HOST, 0), _Handler)
        self.store = store
        self.endpoint = Endpoint(self.server_port)
        self.delay_seconds = 0.0
        self.decide: Callable[[Request], Fault | Reply | None] = lambda _: None
        self.requests: list[Request] = []
        self.connections = 0

    def round_trips(self) -> int:
        """The longest chain of recorded requests in which each began after the last had ended."""
        count, free_from = 0, 0.0
        for request in sorted(self.requests, key=lambda each: each.ended):
            if request.started >= free_from:
                count, free_from = count + 1, request.ended
        return count


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def handle(self) -> None:
        self.server.connections += 1
        self._store = http.client.HTTPConnection(HOST, self.server.store.port)
        with contextlib.closing(self._store), contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, time.monotonic())
        self.server.requests.append(request)
        time.sleep(self.server.delay_seconds)
        decision = self.server.decide(request)
        reply = self._answer(request, body, decision)
        request.ended = time.monotonic()
        if reply is None:
            self._reset()
        else:
            self._send(reply, short=decision is Fault.SHORT_BODY)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _serve

    def _answer(
        self, request: Request, body: bytes, decision: Fault | Reply | None
    ) -> Reply | None:
        match decision:
            case Reply():
                return decision
            case Fault.ERROR_500:
                return error_reply(500, "InternalError")
            case Fault.ERROR_503:
                return error_reply(503, "SlowDown")
            case Fault.RESET:
                return None
            case Fault.STALL:
                self.connection.recv(1)  # Until the client gives up.
                return None
        self._store.request(request.method, request.path, body or None, request.headers)
        response = self._store.getresponse()
        reply = Reply(response.status, response.read(), tuple(response.getheaders()))
        return None if decision is Fault.LOST_REPLY else reply

    def _send(self, reply: Reply, short: bool) -> None:
        headers = {name.lower(): value for name, value in reply.headers}
        headers.pop("transfer-encoding", None)
        headers.setdefault("content-length", str(len(reply.body)))
        self.send_response_only(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body[: len(reply.body) // 2] if short else reply.body)
        self.close_connection |= short

    def _reset(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True


@contextlib.contextmanager
def run_proxy(store: Endpoint) -> Iterator[Proxy]:
    with Proxy(store) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
