"""The HTTP routes besides pages: scripts, photos, animations and the map's table.

Handlers import the library lazily, so that the server starts without waiting for it.
"""

import asyncio
import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import resources
from threading import Thread

from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from gfdl.errors import UserError
from gfdl.paths import get_bundled_path
from gfdl.ui.access import AccessMiddleware, get_user_context

# For content-addressed URLs.
_IMMUTABLE_HEADERS = {"Cache-Control": "private, max-age=31536000, immutable"}
_NO_STORE_HEADERS = {"Cache-Control": "no-store"}
_POLL_INTERVAL_SECONDS = 0.03


def serve_photo(request: Request) -> Response:
    """Return the JPEG with the `digest` and `size` in `request`, if its user may see it."""
    from gfdl.ui.payloads.player import IMAGE_SIZES

    try:
        photos = get_user_context(request.cookies).get_photos(request.path_params["project_id"])
        row = photos.row_by_digest[request.path_params["digest"]]
        jpeg = photos.encode_jpeg(row, IMAGE_SIZES[request.path_params["size"]])
    except KeyError, UserError:
        return Response(status_code=404)
    return Response(jpeg, media_type="image/jpeg", headers=_IMMUTABLE_HEADERS)


def serve_map_table(request: Request) -> Response:
    """Return the map payload of the project in `request`, cacheable if `version` is current."""
    from gfdl.ui.payloads.map import build_map_payload

    try:
        repository = get_user_context(request.cookies).repository
        project = repository.open(request.path_params["project_id"])
    except UserError:
        return Response(status_code=404)
    snapshot = project.snapshot
    if snapshot.results is None:
        return Response(status_code=404)
    is_current = request.path_params["version"] == project.version
    collection = snapshot.edited_collection
    payload = build_map_payload(collection, snapshot.results, collection.extra_columns)
    return JSONResponse(payload, headers=_IMMUTABLE_HEADERS if is_current else _NO_STORE_HEADERS)


async def serve_animation(request: Request) -> Response:
    """Long-poll the render job in `request`, until it passes `client_version` or ends."""
    from gfdl.ui.payloads.player import build_frames_payload

    try:
        job = get_user_context(request.cookies).render_jobs[request.path_params["job_id"]]
    except KeyError, UserError:
        return Response(status_code=404)
    while job.is_working and job.version <= request.path_params["client_version"]:
        job.start_if_pending()
        await asyncio.sleep(_POLL_INTERVAL_SECONDS)
        if await request.is_disconnected():  # The tab was closed or reloaded.
            job.cancel()
    job_status = {"isRendering": job.is_working, "version": job.version, "failed": bool(job.error)}
    job_status |= await run_in_threadpool(build_frames_payload, job.animation)
    return JSONResponse(job_status, headers=_NO_STORE_HEADERS)


def serve_script(request: Request) -> Response:
    """Return the component module with the `name` in `request`."""
    name = request.path_params["name"]
    path = get_bundled_path("assets", "components", f"{name}.js")
    is_valid_name = name.replace("-", "").isalpha()
    if not (is_valid_name and path.exists()):
        return Response(status_code=404)
    return FileResponse(path, media_type="text/javascript", headers={"Cache-Control": "no-cache"})


def serve_plotly(request: Request) -> Response:
    """Return the JavaScript bundle of the installed Plotly, whatever the `request`."""
    path = resources.files("plotly") / "package_data" / "plotly.min.js"
    headers = {"Cache-Control": "max-age=86400"}
    return FileResponse(str(path), media_type="text/javascript", headers=headers)


@asynccontextmanager
async def preload_library(app: object) -> AsyncIterator[None]:
    """The ASGI lifespan of `app`: import the library while the browser loads the front end."""
    Thread(target=_import_library, daemon=True).start()
    yield


def _import_library() -> None:
    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(switch_interval / 20)  # Shortens each static file's wait for the GIL.
    gc.disable()  # Imports create no garbage, yet collection takes a sixth of their time.
    try:
        from gfdl.ui import share_dialog  # noqa: F401  It imports most of the library.
    finally:
        gc.freeze()
        gc.enable()
        sys.setswitchinterval(switch_interval)


ROUTES = [
    Route("/components/{name}.js", serve_script),
    Route("/plotly.js", serve_plotly),
    Route("/photos/{project_id}/{digest}/{size}", serve_photo),
    Route("/animations/{job_id}/{client_version:int}", serve_animation),
    Route("/tables/{project_id}/{version}", serve_map_table),
]
MIDDLEWARE = [Middleware(AccessMiddleware)]
