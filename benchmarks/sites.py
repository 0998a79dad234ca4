"""Two of Debian's manuals, served by nginx on loopback."""

import os
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import last_line, running
from streams.errors import CrawlError

_START_SECONDS = 10


@dataclass(frozen=True)
class Manual:
    package: str
    root: Path
    host: str


MANUALS = (
    Manual("postgresql-doc-15", Path("/usr/share/doc/postgresql-doc-15/html"), "127.0.0.2"),
    Manual("python3.11-doc", Path("/usr/share/doc/python3.11/html"), "127.0.0.3"),
)

_SERVER = """\
    server {{
        listen {host}:{port};
        root {root};
        location = /warm-up.html {{ return 200 '<title>Warm-up</title><a href="warm-up.html">again</a>'; }}
    }}
"""
_CONFIG = """\
daemon off;
worker_processes 1;
pid nginx.pid;
error_log stderr crit;
events {{ worker_connections 1024; }}
http {{
    types {{ text/html html; text/plain txt; image/png png; image/svg+xml svg; }}
    default_type application/octet-stream;
    log_format pages '$status $sent_http_content_type http://$server_addr:$server_port$request_uri';
    access_log access.log pages;
    keepalive_requests 1000000;
    client_body_temp_path scratch;
    fastcgi_temp_path scratch;
    proxy_temp_path scratch;
    scgi_temp_path scratch;
    uwsgi_temp_path scratch;
{servers}}}
"""


class Sites:
    def __init__(self, origins: list[str], access_log: Path) -> None:
        self.seeds = [f"{origin}/index.html" for origin in origins]
        self.warm_up_seeds = [f"{origin}/warm-up.html" for origin in origins]
        self._access_log = access_log

    def take_pages(self) -> frozenset[str]:
        """The URLs of the HTML pages served since the last call."""
        lines = self._access_log.read_text().splitlines()
        os.truncate(self._access_log, 0)
        return frozenset(line.split()[-1] for line in lines if line.startswith("200 text/html"))


def _find_nginx() -> str:
    # Debian keeps it off an ordinary user's PATH.
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    missing = [manual.package for manual in MANUALS if not (manual.root / "index.html").is_file()]
    if nginx is None or missing:
        packages = " ".join(missing if nginx else ["nginx", *missing])
        raise CrawlError(f"Debian packages are missing: apt install {packages}")
    return nginx


def _free_port(host: str) -> int:
    with socket.create_server((host, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serve_manuals(folder: Path) -> Iterator[Sites]:
    nginx = _find_nginx()
    ports = {manual: _free_port(manual.host) for manual in MANUALS}
    servers = (_SERVER.format(host=each.host, port=port, root=each.root) for each, port in ports.items())
    folder.mkdir()
    config, log = folder / "nginx.conf", folder / "nginx.log"
    config.write_text(_CONFIG.format(servers="".join(servers)))
    with running([nginx, "-p", folder, "-c", config], log) as process:
        deadline = time.monotonic() + _START_SECONDS
        # It writes this file once it listens.
        while not (folder / "nginx.pid").exists():
            if process.poll() is not None or time.monotonic() > deadline:
                raise CrawlError(f"nginx did not start: {last_line(log.read_text())}")
            time.sleep(0.05)
        yield Sites([f"http://{each.host}:{port}" for each, port in ports.items()], folder / "access.log")
