"""Reading request bodies within limits on size, time and memory."""

import asyncio

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from oddone_service.problems import Problem

MAX_HELD = 256 * 2**20  # by all requests together
READ_SECONDS = 60.0


class Bodies:
    def __init__(self) -> None:
        self._held = 0

    async def read(self, scope: Scope, receive: Receive, limit: int) -> bytes:
        """The whole body. It counts as held until it is passed to `release`."""
        for name, value in scope["headers"]:
            if name == b"content-length" and int(value) > limit:
                raise _too_large(limit)
        parts: list[bytes] = []
        size, more = 0, True
        try:
            async with asyncio.timeout(READ_SECONDS):
                while more:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise ClientDisconnect
                    parts.append(part := message.get("body", b""))
                    size, more = size + len(part), message.get("more_body", False)
                    self._held += len(part)
                    if size > limit:
                        raise _too_large(limit)
                    if self._held > MAX_HELD:
                        raise Problem(429, "too many large requests are under way", {"Connection": "close"})
        except BaseException as error:
            self._held -= size
            if isinstance(error, TimeoutError):
                detail = f"the body took more than {READ_SECONDS:g} seconds to arrive"
                raise Problem(408, detail, {"Connection": "close"}) from None
            raise
        return b"".join(parts)

    def release(self, body: bytes) -> None:
        self._held -= len(body)


def _too_large(limit: int) -> Problem:
    return Problem(413, f"the body is larger than {limit >> 20} MiB; send it in parts")
