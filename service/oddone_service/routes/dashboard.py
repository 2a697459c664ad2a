"""The dashboard and the API reference: static files that load nothing from anywhere else."""

import mimetypes
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

mimetypes.add_type("text/javascript", ".js")  # a host's own table may say text/plain, which browsers refuse to run

_FILES = StaticFiles(directory=Path(__file__).parents[1] / "dashboard")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


@router.get("/")
async def dashboard(request: Request) -> Response:
    return await static("index.html", request)


@router.get("/docs")
async def reference(request: Request) -> Response:
    return await static("docs.html", request)


@router.get("/static/{path:path}")
async def static(path: str, request: Request) -> Response:
    response = await _FILES.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response
