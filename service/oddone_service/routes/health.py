"""Liveness, readiness and metrics."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from oddone_service import metrics
from oddone_service.context import Calling, Using
from oddone_service.problems import Problem

router = APIRouter(tags=["operation"])


class Healthy(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def get_liveness() -> Healthy:
    """The process answers. This says nothing of the store."""
    return Healthy()


@router.get("/readyz")
async def get_readiness(using: Using) -> Healthy:
    """Events sent now would be stored. Otherwise a 503 says why not."""
    if trouble := (await using.monitor.condition()).trouble:
        raise Problem(503, trouble)
    return Healthy()


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(using: Using, caller: Calling) -> Response:
    """For Prometheus. Every API process gives the whole deployment's figures."""
    return Response(await metrics.render(using, caller), media_type="text/plain; version=0.0.4; charset=utf-8")
