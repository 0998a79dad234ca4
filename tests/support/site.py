"""A real HTTP/1.1 server on loopback, whose pages a test changes and whose requests it reads back."""

import socket
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from html import escape
from http.client import responses


@dataclass
class Request:
    path: str  # With the query.
    headers: dict  # Names in lower case.
    start: float
    # Taken before the last bytes are written, so that no client can have seen the end earlier.
    end: float | None = None
    status: int | None = None
    connection: int = 0  # Requests that shared a connection have the same number.


@dataclass
class Response:
    status: int = 200
    headers: dict = field(default_factory=dict)  # A list as a value repeats the header.
    body: bytes | str = b""
    stall: float | threading.Event = 0.0  # Seconds to wait before answering, or an event to wait for.
    drip: float = 0.0  # Seconds between the bytes of the body.
    drop: bool = False  # Close the connection instead of answering.
    cut_after: int | None = None  # Close the connection after this many bytes of the body.
    chunked: bool = False
    etag: bool = True  # Give a 200 without an ETag one that is made from its body.
    raw: bytes | None = None  # Send exactly this, then close the connection.


def html(title="", text="", links=None, head=""):
    """A page. `links` maps each href to its anchor text."""
    anchors = " ".join(
        f'<a href="{escape(href)}">{escape(words)}</a>' for href, words in (links or {}).items()
    )
    return Response(
        headers={"Content-Type": "text/html; charset=utf-8"},
        body=f"<!doctype html><html><head><title>{escape(title)}</title>{head}</head>"
        f"<body><p>{escape(text)}</p>{anchors}</body></html>".encode(),
    )


def redirect(location, status=301):
    return Response(status, {"Location": location})


def plain(text):
    """A text file, such as robots.txt."""
    return Response(headers={"Content-Type": "text/plain; charset=utf-8"}, body=text)


def _encode(response, request):
    """Return the status, head and body that answer the request."""
    status, headers = response.status, {name.lower(): value for name, value in response.headers.items()}
    body = response.body.encode() if isinstance(response.body, str) else response.body
    if status == 200:
        if response.etag:
            headers.setdefault("etag", f'"{zlib.crc32(body):08x}"')
        if _is_unchanged(headers, request.headers):
            status = 304
    if status in (204, 304):
        body = b""
    elif response.chunked:
        headers["transfer-encoding"] = "chunked"
        body = (b"%x\r\n%s\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n"
    else:
        headers.setdefault("content-length", len(body))
    lines = [f"HTTP/1.1 {status} {responses.get(status, 'Unknown')}"]
    for name, values in headers.items():
        lines += [f"{name}: {value}" for value in (values if isinstance(values, list) else [values])]
    return status, "\r\n".join([*lines, "", ""]).encode(errors="surrogateescape"), body


def _is_unchanged(sent, asked):
    if "if-none-match" in asked:
        return asked["if-none-match"] == sent.get("etag")
    return "if-modified-since" in asked and asked["if-modified-since"] == sent.get("last-modified")


def _shut(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class Site:
    """`pages` maps a path, with its query, to a Response or to a function from a Request to one.

    Other paths get `fallback`, which is a 404 unless replaced. `tls` is a server-side SSLContext.
    """

    def __init__(self, host="127.0.0.1", pages=None, tls=None):
        self.host = host
        self.port = 0
        self.pages = dict(pages or {})
        self.fallback = Response(404, body=b"not found")
        self.log = []
        self._tls = tls
        self._listener = None
        self._connections = {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def url(self, path="/"):
        return f"{'https' if self._tls else 'http'}://{self.host}:{self.port}{path}"

    def paths(self):
        """The paths requested so far, in order."""
        return [request.path for request in self.log]

    def start(self):
        self._listener = socket.create_server((self.host, self.port), backlog=4096)
        self.port = self._listener.getsockname()[1]
        self._stopped = threading.Event()
        self._acceptor = threading.Thread(target=self._accept, args=(self._listener,), daemon=True)
        self._acceptor.start()

    def stop(self):
        """Close every connection and refuse new ones until `start`."""
        if self._listener is None:
            return
        self._stopped.set()
        # A connection is the one way to wake a blocked accept that works on every system.
        with suppress(OSError), socket.socket() as waker:
            waker.connect((self.host, self.port))
        self._acceptor.join()
        self._listener.close()
        self._listener = None
        for connection in list(self._connections.values()):
            _shut(connection)

    def _accept(self, listener):
        while True:
            connection, _ = listener.accept()
            if self._stopped.is_set():
                connection.close()
                return
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(connection, True, do_handshake_on_connect=False)
            number = time.monotonic_ns()
            self._connections[number] = connection
            threading.Thread(target=self._serve, args=(connection, number), daemon=True).start()

    def _serve(self, connection, number):
        try:
            with suppress(OSError), connection, connection.makefile("rb") as incoming:
                while request_line := incoming.readline().split():
                    request = Request(request_line[1].decode(), {}, time.time(), connection=number)
                    while line := incoming.readline().strip():
                        name, _, value = line.decode(errors="surrogateescape").partition(":")
                        request.headers[name.lower()] = value.strip()
                    self.log.append(request)
                    if not self._answer(connection, request):
                        break
        finally:
            del self._connections[number]

    def _answer(self, connection, request):
        """Return whether the connection stays open."""
        stopped = self._stopped
        page = self.pages.get(request.path, self.fallback)
        response = page(request) if callable(page) else page
        if isinstance(response.stall, threading.Event):
            while not response.stall.wait(0.05) and not stopped.is_set():
                pass
        elif response.stall:
            stopped.wait(response.stall)
        if response.drop or response.raw is not None:
            request.end = time.time()
            connection.sendall(response.raw or b"")
            return False
        request.status, head, body = _encode(response, request)
        rest = head + body[: response.cut_after]
        if response.drip:
            sent = len(head) - 1
            connection.sendall(rest[:sent])
            for position in range(sent, len(rest) - 1):
                connection.sendall(rest[position : position + 1])
                stopped.wait(response.drip)
            rest = rest[-1:]
        request.end = time.time()
        connection.sendall(rest)
        return response.cut_after is None and request.headers.get("connection") != "close"
