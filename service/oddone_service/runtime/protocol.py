"""What uvicorn's HTTP connection lacks: limits on slow clients and on headers, and a safe way to decline HTTP/2."""

import asyncio

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from oddone_service.problems import Problem, response_for

TICK = 2.5  # time is counted in ticks, which costs a request nothing and blames no client for our own stalls
MAX_HEAD = 64 * 2**10

_STALLED_TICKS = 6  # to finish a request or send `_PROGRESS` more of its body
_PROGRESS = 8 * 2**10
_LONGEST_TICKS = 240  # from one whole request to the next, whatever holds it up
_MAX_PIPELINED = 1024


class GuardedProtocol(HttpToolsProtocol):
    _receiving = False
    _head = 0  # bytes since the last that belonged to a body
    _body = 0  # bytes since progress was last noted
    _stalled = 0
    _waited = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._ticker = self.loop.call_later(TICK, self._tick)

    def connection_lost(self, exc: Exception | None) -> None:
        self._ticker.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._receiving = True
        self._head += len(data)
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data = self._without_upgrade(data[upgrade.args[0] :])
            except httptools.HttpParserError:
                self._refuse(400, "the request is not valid HTTP/1.1")
                break
        if self._head > MAX_HEAD:
            self._refuse(431, f"the URL and headers are larger than {MAX_HEAD >> 10} KiB")
        elif len(self.pipeline) > _MAX_PIPELINED:
            self.transport.abort()

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head = 0
        self._body += len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._receiving = False
            self._head = self._body = self._stalled = self._waited = 0
            super().on_message_complete()

    def _without_upgrade(self, rest: bytes) -> bytes:
        """The request again, for a new parser. This one has skipped its body, which would lose the events.

        Java's HttpClient and `curl --http2` offer an upgrade with an ordinary POST.
        """
        kept = [header for header in self.headers if header[0] != b"upgrade"]
        if len(kept) == len(self.headers):
            self._refuse(400, "this server is not a proxy")
            return b""
        line = b"%s %s HTTP/1.1\r\n" % (self.parser.get_method(), self.url)
        self.parser = httptools.HttpRequestParser(self)
        return line + _lines(kept) + rest

    def _tick(self) -> None:
        self._ticker = self.loop.call_later(TICK, self._tick)
        self._waited += 1
        if self._body >= _PROGRESS:
            self._body = self._stalled = 0
        elif self._receiving and not self.flow.read_paused:
            self._stalled += 1
        if self._waited > _LONGEST_TICKS:
            self.transport.abort()
        elif self._stalled > _STALLED_TICKS:
            self._refuse(408, "the request arrived too slowly")
        elif self.cycle is None and self._waited * TICK > self.timeout_keep_alive:
            self.transport.close()

    def _refuse(self, status: int, detail: str) -> None:
        answered = self.cycle is not None and self.cycle.scope is self.scope and self.cycle.response_started
        if not (answered or self.transport.is_closing()):
            response = response_for(Problem(status, detail, {"Connection": "close"}))
            self.transport.write(STATUS_LINE[status] + _lines(response.raw_headers) + response.body)
        self.transport.close()


def _lines(headers: list[tuple[bytes, bytes]]) -> bytes:
    return b"".join(b"%s: %s\r\n" % header for header in headers) + b"\r\n"
