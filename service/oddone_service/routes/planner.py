"""GET /v1/plan."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from oddone.stats.planner import Plan, plan

router = APIRouter()


@router.get("/v1/plan", summary="How many events, and how long, until a verdict")
async def get_plan(
    sensors: Annotated[int, Query(description="Sensors in the fleet")],
    outliers: Annotated[int, Query(description="How many of them are faulty")],
    symbols: Annotated[int, Query(description="Size of the alphabet")],
    distance: Annotated[float, Query(description="L1 distance of a faulty sensor from the rest, up to 2")],
    rate: Annotated[float, Query(description="Events a second from each sensor")] = 1.0,
) -> Plan:
    try:
        return plan(sensors, outliers, symbols, distance, rate)
    except ValueError as error:
        raise HTTPException(422, str(error)) from error
