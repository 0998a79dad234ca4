"""A generated web over TLS: gzipped pages of 150 KB with 60 links, a fifth of them to other hosts."""

import struct
import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.certificates import Authority
from benchmarks.nginx import Site, free_port, loopback_hosts, serve, server
from benchmarks.words import Words

_PAGE_BYTES = 150_000
_OWN_LINKS = 48
_FOREIGN_LINKS = 12
_SECTIONS = 400
_CARDS_PER_SECTION = 16
_HOSTS_PER_CERTIFICATE = 50
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"


class _Piece(NamedTuple):
    """Deflated on its own, so that pages can be put together without compressing each."""

    html: bytes
    deflated: bytes


def _piece(html: str, is_last: bool = False) -> _Piece:
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    ending = zlib.Z_FINISH if is_last else zlib.Z_FULL_FLUSH
    return _Piece(html.encode(), deflater.compress(html.encode()) + deflater.flush(ending))


def _gzip(pieces: Sequence[_Piece]) -> bytes:
    html = b"".join(piece.html for piece in pieces)
    trailer = struct.pack("<II", zlib.crc32(html), len(html))
    return b"".join([_GZIP_HEADER, *(piece.deflated for piece in pieces), trailer])


def _path(page: int) -> str:
    return f"/topic-{page % 7}/story-{page}.html" if page else "/index.html"


class _Writer:
    """By bytes, a page is about half markup, a third scripts and a sixth text."""

    def __init__(self, origins: list[str], sizes: Sequence[int]) -> None:
        self._origins, self._sizes = origins, sizes
        self._random = Random(0)
        self._words = Words(self._random)
        self._sections = [_piece(self._section()) for _ in range(_SECTIONS)]
        self._end = _piece("</main></body></html>", is_last=True)

    def _section(self) -> str:
        words, name = self._words, self._words(2, "-")
        cards = "".join(
            f'<div class="card card--{name} col-12 col-md-6" data-id="{self._random.getrandbits(32)}">\n'
            f'  <div class="card__media"><img src="/media/{words(2, "-")}.jpg" alt="" loading="lazy"></div>\n'
            f'  <div class="card__body"><h3 class="card__title">{words(3)}</h3>\n'
            f'    <p class="card__text">{words(9)} <em>{words(1)}</em> {words(4)}’s.</p></div>\n'
            "</div>\n"
            for _ in range(_CARDS_PER_SECTION)
        )
        state = ",".join(f'{{"kind":"{name}","shown":true,"key":"{words(1)}"}}' for _ in range(60))
        return f'<section class="{name}">\n{cards}<script>window.state.push({state});</script></section>\n'

    def _hrefs(self, host: int, page: int) -> list[str]:
        """The next pages of the host, so that all are reached. A small host's links repeat."""
        own = [_path((page + step) % self._sizes[host]) for step in range(1, _OWN_LINKS + 1)]
        count = len(self._origins)
        others = [(host + self._random.randrange(1, count)) % count for _ in range(_FOREIGN_LINKS)]
        return own + [self._origins[n] + _path(self._random.randrange(self._sizes[n])) for n in others]

    def page(self, host: int, page: int) -> bytes:
        links = "".join(
            f'<li class="menu__item"><a class="menu__link" href="{href}">{self._words(3)}</a></li>\n'
            for href in self._hrefs(host, page)
        )
        head = _piece(
            f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{self._words(6)}</title>'
            f'<meta name="description" content="{self._words(20)}"><link rel="stylesheet" href="/site.css">'
            f"</head><body><nav><ul>{links}</ul></nav><main><h1>Story {page} of host {host}</h1>"
        )
        count = round((_PAGE_BYTES - len(head.html)) / len(self._sections[0].html))
        return _gzip([head, *self._random.sample(self._sections, count), self._end])


def serve_broad(
    folder: Path, authority: Authority, sizes: Sequence[int], latency: float = 0.0
) -> AbstractContextManager[Site]:
    """`sizes` has each host's number of pages. Every answer is held back for `latency` seconds."""
    hosts, port = loopback_hosts(len(sizes)), free_port()
    origins = [f"https://{host}:{port}" for host in hosts]
    writer = _Writer(origins, sizes)
    for number, host in enumerate(hosts):
        for page in range(sizes[number]):
            path = folder / f"{host}{_path(page)}.gz"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(writer.page(number, page))
    directives = f"root {folder}/$server_addr; gzip_static always;"
    if latency:
        directives += f" location / {{ echo_sleep {latency}; echo_exec @file; }} location @file {{ }}"
    servers = []
    for start in range(0, len(hosts), _HOSTS_PER_CERTIFICATE):
        group, certificate = hosts[start : start + _HOSTS_PER_CERTIFICATE], folder / f"{start}.pem"
        authority.issue(group, certificate)
        tls = f"ssl_certificate {certificate}; ssl_certificate_key {certificate.with_suffix('.key')};"
        servers.append(server(group, f"{port} ssl", f"{tls} {directives}"))
    return serve(folder, servers, [origin + _path(0) for origin in origins])
