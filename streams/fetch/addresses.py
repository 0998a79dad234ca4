"""Which addresses the crawler may connect to. A link must not lead it into the network that it runs in."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Special-purpose blocks that `is_global` lets through in some Python versions.
_RESERVED = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20")))


def parse_network(text: str) -> IPv4Network | IPv6Network:
    return ip_network(text, strict=False)


def _destination(address: Address) -> Address:
    """The IPv4 address that an IPv6 form stands for, else the address itself."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _RESERVED)


@lru_cache(maxsize=1 << 14)
def is_allowed(address: str, allow_networks: tuple[str, ...] = ()) -> bool:
    """Whether the address is public, or inside one of the networks."""
    written = ip_address(address)
    destination = _destination(written)
    return _is_public(destination) or any(
        written in network or destination in network for network in map(parse_network, allow_networks)
    )


@lru_cache(maxsize=1 << 14)
def literal_address(host: str) -> str | None:
    """The address that a URL's host spells out, or None if the host is a name."""
    try:
        return str(ip_address(host.strip("[]")))
    except ValueError:
        return None


class RefusedAddress(Exception):
    def __init__(self, host: str, address: str) -> None:
        subject = f"{address} is" if literal_address(host) else f"{host} resolves to {address}, which is"
        super().__init__(f"{subject} not a public address; allow it with --allow-network {address}")
