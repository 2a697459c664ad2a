"""Liveness and readiness."""

from fastapi import APIRouter

router = APIRouter(tags=["operation"])


@router.get("/healthz")
async def get_liveness() -> dict[str, str]:
    """The process answers. It says nothing of the store."""
    return {"status": "ok"}
