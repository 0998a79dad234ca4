"""Runs nginx on loopback, and reads from its log what was fetched."""

import shutil
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from benchmarks.processes import last_line, running
from streams.errors import CrawlError

_START_SECONDS = 30
_ECHO_MODULE = Path("/usr/lib/nginx/modules/ngx_http_echo_module.so")

# One process, which keeps our user and so can read the temporary folder.
_CONFIG = """\
load_module {echo};
daemon off;
master_process off;
pid nginx.pid;
error_log stderr crit;
events {{ worker_connections {connections}; }}
http {{
    types {{ text/html html; text/plain txt; image/png png; image/svg+xml svg; }}
    default_type application/octet-stream;
    log_format pages '$msec $status $scheme://$server_addr:$server_port$request_uri $sent_http_content_type';
    access_log access.log pages;
    keepalive_requests 1000000;
    ssl_protocols TLSv1.3;
    client_body_temp_path scratch;
    fastcgi_temp_path scratch;
    proxy_temp_path scratch;
    scgi_temp_path scratch;
    uwsgi_temp_path scratch;
{servers}
}}
"""
MOST_OPEN_FILES = 16_384


class Request(NamedTuple):
    time: float
    """When the answer had been sent."""
    status: int
    url: str
    is_page: bool


class Site:
    def __init__(self, seeds: list[str], log: TextIO) -> None:
        self.seeds = seeds
        self._log = log
        self._unfinished = ""

    def take_requests(self) -> list[Request]:
        """Those that were answered since the last call."""
        *lines, self._unfinished = (self._unfinished + self._log.read()).split("\n")
        return [
            Request(float(when), int(status), url, status == "200" and media_type == "text/html")
            for when, status, url, media_type in (line.split(" ", 3) for line in lines)
        ]

    def take_pages(self) -> frozenset[str]:
        return frozenset(request.url for request in self.take_requests() if request.is_page)


def loopback_hosts(count: int) -> list[str]:
    return [f"127.1.{number // 250}.{number % 250 + 1}" for number in range(count)]


def free_port(host: str = "127.1.0.1") -> int:
    with socket.create_server((host, 0)) as listener:
        return int(listener.getsockname()[1])


def server(hosts: Iterable[str], listen: str, directives: str) -> str:
    """`listen` is the port, with any options."""
    return f"server {{ {' '.join(f'listen {host}:{listen};' for host in hosts)} {directives} }}"


@contextmanager
def serve(folder: Path, servers: Iterable[str], seeds: list[str]) -> Iterator[Site]:
    # Debian keeps it off an ordinary user's PATH.
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if nginx is None or not _ECHO_MODULE.exists():
        raise CrawlError("Debian packages are missing: apt install nginx libnginx-mod-http-echo")
    config, log = folder / "nginx.conf", folder / "nginx.log"
    config.write_text(
        _CONFIG.format(echo=_ECHO_MODULE, connections=MOST_OPEN_FILES, servers="\n".join(servers))
    )
    with running([nginx, "-p", folder, "-c", config], log) as process:
        deadline = time.monotonic() + _START_SECONDS
        # It writes this file once it listens.
        while not (folder / "nginx.pid").exists():
            if process.poll() is not None or time.monotonic() > deadline:
                raise CrawlError(f"nginx did not start: {last_line(log.read_text())}")
            time.sleep(0.05)
        with (folder / "access.log").open() as access_log:
            yield Site(seeds, access_log)
