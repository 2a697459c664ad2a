"""The server's socket."""

import errno
import socket
from ipaddress import ip_address

from oddone_service.failure import Failure
from oddone_service.runtime.config import Config


def listen(config: Config) -> socket.socket:
    try:
        found = socket.getaddrinfo(config.host, config.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise Failure(f"{config.host!r} is not an address or a known name; check --host") from None
    family, *_, address = min(found, key=lambda entry: entry[0])  # IPv4, for a name that has both
    if config.admin_key is None and not ip_address(address[0]).is_loopback:
        raise Failure(f"anyone could reach {config.host}; set ODDONE_ADMIN_KEY to a long random secret to listen there")
    try:
        return socket.create_server(address, family=family, backlog=2048, dualstack_ipv6=address[0] == "::")
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Failure(f"port {config.port} is taken; stop what uses it, or choose another with --port") from None
        raise Failure(f"cannot listen on {config.host} ({error.strerror}); check --host and --port") from None


def url_of(listener: socket.socket) -> str:
    """Where a client on this machine finds it."""
    host, port, *_ = listener.getsockname()
    if ip_address(host).is_unspecified:
        host = "127.0.0.1"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
