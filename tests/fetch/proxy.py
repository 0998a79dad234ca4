"""A forward proxy on loopback. Whatever host is asked for, it connects to that port of 127.0.0.1."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            while request_line := self.rfile.readline().decode().split():
                method, target, _ = request_line
                lines = iter(lambda: self.rfile.readline().decode().strip(), "")
                headers = dict(line.split(": ", 1) for line in lines)
                self.server.log.append((method, target))
                if headers.pop("Proxy-Authorization", None) != self.server.authorization:
                    self.wfile.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
                elif method == "CONNECT":
                    return self._tunnel(int(target.rpartition(":")[2]))
                else:
                    self._forward(urlsplit(target), headers)
        return None

    def _forward(self, url, headers):
        lines = [f"{name}: {value}" for name, value in {**headers, "Connection": "close"}.items()]
        with socket.create_connection(("127.0.0.1", url.port)) as site, site.makefile("rb") as answer:
            site.sendall("\r\n".join([f"GET {url.path} HTTP/1.1", *lines, "", ""]).encode())
            self.wfile.write(answer.read())

    def _tunnel(self, port):
        with socket.create_connection(("127.0.0.1", port)) as site:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            peers = {site: self.connection, self.connection: site}
            while data := (source := select.select(peers, [], [])[0][0]).recv(1 << 16):
                peers[source].sendall(data)


@contextmanager
def running_proxy(authorization=None):
    with socketserver.ThreadingTCPServer(("127.0.0.9", 0), _Handler) as server:
        server.daemon_threads = True
        server.log, server.authorization = [], authorization
        server.url = f"http://127.0.0.9:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
