"""Limits that uvicorn's HTTP connection lacks: on slow clients, and on the size of headers."""

import asyncio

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
        super().data_received(data)
        if self._head > MAX_HEAD:
            self._refuse(431, f"the URL and headers are larger than {MAX_HEAD >> 10} KiB")
        elif len(self.pipeline) > _MAX_PIPELINED:
            self.transport.abort()

    def on_body(self, body: bytes) -> None:
        self._head = 0
        self._body += len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._receiving = False
        self._head = self._body = self._stalled = self._waited = 0
        super().on_message_complete()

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
            head = b"".join(b"%s: %s\r\n" % header for header in response.raw_headers)
            self.transport.write(STATUS_LINE[status] + head + b"\r\n" + response.body)
        self.transport.close()
