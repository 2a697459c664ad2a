"""The usual way to count events: a FastAPI route, a pydantic model and a pipelined HINCRBY per event.

Run by `benchmarks.ingest`, as `uvicorn benchmarks.baseline:app`.
"""

import os
import secrets
import time
from typing import Annotated

from fastapi import FastAPI, Header, HTTPException
from pydantic import BaseModel
from redis.asyncio import Redis

app = FastAPI()
store = Redis.from_url(os.environ["REDIS_URL"])
expected = f"Bearer {os.environ['KEY']}"


class Event(BaseModel):
    sensor: str
    symbol: str
    count: int = 1


@app.get("/healthz")
async def alive():
    return {}


@app.post("/v1/fleets/{fleet}/events")
async def post_events(fleet: str, events: list[Event] | Event, authorization: Annotated[str, Header()]):
    if not secrets.compare_digest(authorization, expected):
        raise HTTPException(401)
    events = events if isinstance(events, list) else [events]
    pane = int(time.time() // 30)
    pipeline = store.pipeline(transaction=False)
    for event in events:
        pipeline.hincrby(f"{fleet}:{pane}:{event.sensor}", event.symbol, event.count)
    await pipeline.execute()
    return {"accepted": len(events), "rejected": 0, "errors": []}
