"""Which addresses a webhook may reach: public ones, and the networks that the operator lists.

A URL is checked when it is registered, to give a prompt answer. What protects the network is the check as each socket
opens, since a name can point somewhere else by then.
"""

import asyncio
import contextlib
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import quote, urlsplit

from yarl import URL

Address = IPv4Address | IPv6Address
Networks = Sequence[IPv4Network | IPv6Network]

REMEDY = "to let webhooks reach a private network, list it in ODDONE_WEBHOOK_ALLOW"

_LOOKUP_SECONDS = 3.0
_KEPT_AS_TYPED = "%/?:@!$&'()*+,;=[]"  # a signed URL must reach its receiver unchanged
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# What `is_global` lets through, in some or all versions of Python.
_NOT_PUBLIC = [
    ip_network("168.63.129.16/32"),  # Azure's host agent
    ip_network("192.0.0.0/24"),  # protocol assignments
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("224.0.0.0/4"),  # multicast
    ip_network("2002::/16"),  # 6to4, which wraps any IPv4 address
    ip_network("3fff::/20"),  # documentation
]


class UnusableUrl(ValueError):
    """The message never repeats the URL, which may hold a secret."""


def permits(address: Address, allow: Networks) -> bool:
    """
    >>> [permits(ip_address(a), []) for a in ("1.1.1.1", "10.0.0.1", "::ffff:10.0.0.1", "64:ff9b::10.0.0.1")]
    [True, False, False, False]
    """
    return _is_listed(address, allow) or _is_public(address)


async def vet(text: str, allow: Networks) -> URL:
    """Parse a receiver's URL. A name that cannot be looked up now passes, since it is checked at each connection."""
    try:
        url, typed = URL(text.strip()), urlsplit(text.strip())
        host = (url.raw_host or "").rstrip(".")
        host.encode("idna")
    except (ValueError, IndexError):
        raise UnusableUrl("is not a valid URL") from None
    if url.scheme not in ("http", "https") or not host or not url.port:
        raise UnusableUrl("must be an http:// or https:// URL with a host")
    if not (host.isprintable() and " " not in host) or ":" in (url.user or ""):
        raise UnusableUrl("is not a valid URL")
    literal = _as_address(host)
    addresses = [literal] if literal else await _look_up(url.raw_host or "")
    refused = [address for address in addresses if not permits(address, allow)]
    # A name such as localhost has an address in each family, and the operator may well have listed only one.
    if refused and not any(_is_listed(address, allow) for address in addresses):
        raise UnusableUrl(f"leads to {refused[0]}, which is not a public address; {REMEDY}")
    if isinstance(literal, IPv4Address) and url.raw_host != str(literal):
        raise UnusableUrl(f"has an ambiguous address; if it means {literal}, write it so")
    path, query = (quote(part, safe=_KEPT_AS_TYPED) for part in (typed.path, typed.query))
    return URL.build(scheme=url.scheme, authority=url.raw_authority, path=path, query_string=query, encoded=True)


def _is_listed(address: Address, allow: Networks) -> bool:
    meant = (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
    return any(meant in network for network in allow)


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            return _is_public(IPv4Address(address.packed[-4:]))
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)


def _as_address(host: str) -> Address | None:
    """Reads IPv4 as the C library does, for which 2130706433, 0x7f.1 and 0177.0.0.1 are all 127.0.0.1."""
    with contextlib.suppress(OSError, ValueError):
        return IPv6Address(host) if ":" in host else IPv4Address(socket.inet_aton(host))
    return None


async def _look_up(name: str) -> list[Address]:
    try:
        async with asyncio.timeout(_LOOKUP_SECONDS):
            found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return [ip_address(where[0]) for *_, where in found]
