"""An API in this process that checks keys."""

import httpx

from oddone_service.app import App

ADMIN_KEY = "the-admin-key-of-the-tests"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def client_of(app, key=None):
    headers = bearer(key) if key else None
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost", headers=headers)


class Guarded:
    def __init__(self, store, clock):
        self.app = App(store, clock, admin_key=ADMIN_KEY)
        self.admin, self.stranger = client_of(self.app, ADMIN_KEY), client_of(self.app)

    async def new_key(self, scope, fleets=None):
        response = await self.admin.post("/v1/keys", json={"scope": scope, "fleets": fleets})
        assert response.status_code == 201, response.text
        return response.json()

    async def holder(self, scope, fleets=None):
        return client_of(self.app, (await self.new_key(scope, fleets))["key"])
