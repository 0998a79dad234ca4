"""An outage of a shared server, for one test's clients alone."""

import select
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Gate(socketserver.ThreadingTCPServer):
    """`url` leads to the server. While the gate is shut, it hangs up on every request and counts it."""

    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), None)
        parts = urlsplit(url)
        self._behind = parts.hostname, parts.port
        self.url = parts._replace(netloc=f"127.0.0.1:{self.server_address[1]}").geturl()
        self.is_shut, self.turned_away = False, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, client, _):
        with suppress(OSError), socket.create_connection(self._behind) as server:
            while True:
                for source in select.select([client, server], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    if self.is_shut:
                        self.turned_away += 1
                        return
                    (server if source is client else client).sendall(data)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
