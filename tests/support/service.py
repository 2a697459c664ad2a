"""The API and a worker in this process, on a real Redis and an injected clock."""

import httpx

from oddone_service.app import App
from oddone_workers.worker import Worker

MONDAY_NOON = 1_799_668_800.0


class Clock:
    def __init__(self, now=MONDAY_NOON):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += seconds


class Service:
    """Nothing is evaluated until `tick` is called, unless the test asks for the `working` fixture too."""

    def __init__(self, store, clock):
        self.store, self.clock = store, clock
        self.worker = Worker(store, clock)
        self.http = httpx.AsyncClient(transport=httpx.ASGITransport(App(store, clock)), base_url="http://localhost")

    async def post(self, events, fleet="f", **options):
        return await self.call("POST", f"/v1/fleets/{fleet}/events", json=events, **options)

    async def get(self, path, **params):
        return await self.call("GET", path, params=params or None)

    async def put(self, path, body):
        return await self.call("PUT", path, json=body)

    async def call(self, method, path, **options):
        response = await self.http.request(method, path, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    async def tick(self, seconds=10, fleet="f"):
        """Let time pass, and the worker do what is then due."""
        self.clock.advance(seconds)
        await self.worker.visit(fleet)
