"""The HTTP application: a thin front that takes events itself, and FastAPI behind it for everything else."""

import pkgutil
import time
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from ipaddress import IPv4Network, IPv6Network

from fastapi import FastAPI
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from oddone.clock import Clock
from oddone.events.decode import MAX_BODY
from oddone.store.connection import Store
from oddone_service import problems, routes
from oddone_service.bodies import Bodies
from oddone_service.context import Services
from oddone_service.ingest import route as events
from oddone_service.ingest.intake import Intake
from oddone_service.problems import Problem
from oddone_service.results import Results


class App:
    def __init__(
        self, store: Store, clock: Clock = time.time, *, webhook_allow: Sequence[IPv4Network | IPv6Network] = ()
    ) -> None:
        self._intake = Intake(store, clock)
        self._bodies = Bodies()
        self.api = FastAPI(title="oddone", version=version("oddone"), redoc_url=None)
        self.api.state.services = Services(store, clock, Results(store), webhook_allow)
        problems.install(self.api)
        for module in pkgutil.iter_modules(routes.__path__):
            self.api.include_router(import_module(f"{routes.__name__}.{module.name}").router)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.api(scope, receive, send)
        try:
            body = await self._bodies.read(scope, receive, MAX_BODY)
            try:
                if (fleet := events.fleet_of(scope)) is None:
                    await self.api(scope, _replay(body, receive), send)
                elif scope["method"] == "POST":
                    await events.post_events(self._intake, fleet, scope, body, send)
                else:
                    raise Problem(405, "events can only be posted", {"Allow": "POST"})
            finally:
                self._bodies.release(body)
        except ClientDisconnect:
            pass
        except problems.EXPECTED as error:
            await problems.response_for(error)(scope, receive, send)


def _replay(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replayed() -> Message:
        return unread.pop() if unread else await receive()

    return replayed
