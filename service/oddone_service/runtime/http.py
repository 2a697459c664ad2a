"""The application, served on a socket."""

import asyncio
import contextlib
import gc
import resource
import socket
from collections.abc import Iterator

import uvicorn

from oddone.store.connection import Store
from oddone_service.app import App
from oddone_service.runtime.config import Config
from oddone_service.runtime.protocol import GuardedProtocol

_DRAIN_SECONDS = 5
_FILES = 65_536


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the caller's `stop` stands for them


async def serve_http(config: Config, store: Store, listener: socket.socket, stop: asyncio.Event) -> None:
    app = App(
        store,
        admin_key=config.admin_key.get_secret_value() if config.admin_key else None,
        webhook_allow=config.webhook_allow,
    )
    options = uvicorn.Config(
        app,
        http=GuardedProtocol,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than a proxy's usual 60 s, so that it never reuses a closing connection
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    server = _Server(options)
    stopped = asyncio.create_task(stop.wait())
    stopped.add_done_callback(lambda _: setattr(server, "should_exit", True))
    gc.freeze()  # spares every full collection a walk over the imported modules
    _allow_many_connections()
    drained = asyncio.Event()
    monitoring = asyncio.create_task(app.monitor.run(drained))
    await server.serve([listener])
    drained.set()
    await monitoring


def _allow_many_connections() -> None:
    """Each device may keep one open, and the usual soft limit is 1,024 files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, _FILES if hard < 0 else min(hard, _FILES)), hard))
