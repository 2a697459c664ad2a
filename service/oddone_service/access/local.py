"""With no key, only this machine's programs may call, and not the web pages that its browser shows."""

import re
from collections.abc import Mapping
from functools import lru_cache

from oddone_service.problems import Problem

_LOOPBACK = re.compile(rb"(?i)(([a-z0-9-]+\.)*localhost\.?|127(\.\d{1,3}){3}|\[::1\])(:\d+)?")
_OWN_PAGE = (None, b"same-origin", b"none")


def refuse_web_pages(headers: Mapping[bytes, bytes], public: bool) -> None:
    """A page can point its own name at loopback, but cannot hide that name, nor its origin, from these headers."""
    host = headers.get(b"host", b"localhost")  # every browser sends one
    if not _is_loopback(host):
        raise Problem(403, "with no key, the server answers only to localhost; set ODDONE_ADMIN_KEY to use other names")
    if public:  # so that a link from elsewhere opens the dashboard
        return
    origin = headers.get(b"origin")
    if (origin is not None and origin != b"http://" + host) or headers.get(b"sec-fetch-site") not in _OWN_PAGE:
        raise Problem(403, "with no key, the server answers no other site's pages; set ODDONE_ADMIN_KEY")


@lru_cache(16)
def _is_loopback(host: bytes) -> bool:
    return _LOOPBACK.fullmatch(host) is not None
