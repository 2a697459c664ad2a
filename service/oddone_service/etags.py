"""Entity tags, so that a poll which finds nothing new gets a 304 with no body."""

import hashlib

from starlette.datastructures import MutableHeaders
from starlette.types import Message, Send


def tagging(send: Send, if_none_match: bytes) -> Send:
    """Holds back a 200 until its body is whole."""
    start: Message = {}
    parts: list[bytes] = []

    async def send_tagged(message: Message) -> None:
        if message["type"] == "http.response.start" and message["status"] == 200:
            return start.update(message)
        if not start:
            return await send(message)
        parts.append(message.get("body", b""))
        if message.get("more_body"):
            return None
        body, headers = b"".join(parts), MutableHeaders(scope=start)
        tag = f'"{hashlib.sha256(body).hexdigest()[:24]}"'
        headers.update({"ETag": tag, "Cache-Control": "private, no-cache", "X-Content-Type-Options": "nosniff"})
        if tag.encode() in if_none_match or if_none_match == b"*":
            start["status"], body = 304, b""
            del headers["Content-Length"], headers["Content-Type"]
        await send(start)
        return await send({"type": "http.response.body", "body": body})

    return send_tagged
