"""Keeps a Python process on loopback. The tests load it, and put it on their subprocesses' path.

Names end in `.test` and carry their address: `www.shop-7.test` is 127.0.0.7. All others are refused.
"""

import ipaddress
import re
import socket
import sys

_system_getaddrinfo = socket.getaddrinfo


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _getaddrinfo(host, *arguments, **options):
    name = host.decode() if isinstance(host, bytes) else host
    if numbered := re.fullmatch(r".*-(\d+)\.test", name or ""):
        return _system_getaddrinfo(f"127.0.0.{numbered[1]}", *arguments, **options)
    if name is None or _is_loopback(name):
        return _system_getaddrinfo(host, *arguments, **options)
    raise socket.gaierror(socket.EAI_NONAME, f"the tests do not resolve {name}")


def _refuse_other_addresses(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple) and not _is_loopback(arguments[1][0]):
        raise ConnectionRefusedError(f"the tests do not connect to {arguments[1][0]}")


socket.getaddrinfo = _getaddrinfo
sys.addaudithook(_refuse_other_addresses)
