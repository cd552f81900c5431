"""`gfdl [PATH]`, which starts the app."""

import socket
import threading
import time
import webbrowser
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from gfdl.cli.options import (
    add_option_groups,
    open_project_at,
    parse_load_options,
    print_load_summary,
    print_progress,
)
from gfdl.datasets.labels.options import LoadOptions
from gfdl.io import cache
from gfdl.io.filesystem import is_video, resolve_path
from gfdl.paths import get_storage_path
from gfdl.workspace import manifest

if TYPE_CHECKING:
    from gfdl.workspace.classroom import Classroom


@add_option_groups(load_options=parse_load_options)
def start_app(
    load_options: LoadOptions,
    path: Annotated[str | None, typer.Argument(help="A folder, zip, video or .gfdl file.")] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: the first free from 8501.")
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(help="Serve a class at this address, such as 0.0.0.0. PATH is shared."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the app in a browser.")] = True,
) -> None:
    """Start GF-DL Explorer: for this computer only, unless --host is given."""
    from gfdl.ui import server

    bind_host = server.LOOPBACK_HOST if host is None else host
    port = server.find_free_port(port, bind_host)
    classroom = None if host is None else _create_classroom(path, load_options)
    page = ""
    if path is not None:
        is_series = classroom is None and _open_local_project(path, load_options)
        page = "geodesic" if is_series or is_video(path) else "collection"
    url = f"http://{server.get_public_hostname(bind_host)}:{port}/{page}"
    print(f"GF-DL Explorer is at {url}  (Ctrl+C stops it)", flush=True)
    if browser:
        threading.Thread(target=_open_when_ready, args=(bind_host, port, url), daemon=True).start()
    server.serve(port, bind_host, classroom)


def _create_classroom(path: str | None, load_options: LoadOptions) -> Classroom:
    from gfdl.workspace.classroom import CLASS_DIRECTORY_NAME, Classroom

    cache.set_cache_subdirectory(CLASS_DIRECTORY_NAME)
    classroom = Classroom()
    if path is not None:
        explicit_options = None if load_options == LoadOptions() else load_options
        project = classroom.share(path, print_progress, explicit_options)
        print_load_summary(project.snapshot.photos)
    return classroom


def _open_local_project(path: str, load_options: LoadOptions) -> bool:
    """Make the app open on `path`. Return whether it was just read as a series with no states."""
    root = get_storage_path()
    has_options = load_options != LoadOptions()
    # This shortcut imports no large library, so the server starts at once.
    if not has_options and (
        project_id := manifest.find_unchanged_project(root, resolve_path(path))
    ):
        manifest.save_last_opened(root, project_id)
        return False
    project = open_project_at(path, load_options)
    manifest.save_last_opened(root, project.id)
    snapshot = project.snapshot
    return snapshot.photos.has_time and not snapshot.raw_collection.states


def _open_when_ready(host: str, port: int, url: str) -> None:
    while True:
        with (
            suppress(OSError),
            socket.create_connection((host.replace("0.0.0.0", "localhost"), port)),
        ):
            break
        time.sleep(0.05)
    webbrowser.open(url)
