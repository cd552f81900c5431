"""Server start-up: on loopback for the owner, or on a network for a class."""

import ipaddress
import runpy
import socket
import tomllib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gfdl.errors import UserError
from gfdl.paths import get_bundled_path
from gfdl.ui import access

if TYPE_CHECKING:
    from gfdl.workspace.classroom import Classroom

LOOPBACK_HOST = "127.0.0.1"
_DEFAULT_PORTS = range(8501, 8601)


def find_free_port(requested_port: int | None, host: str) -> int:
    """Return `requested_port`, or for None the first free default port, on `host`.

    Raises UserError if `host` is not a local address, or the port is in use.
    """
    if not _can_listen(host, 0):
        raise UserError(f"“{host}” is not an address of this computer. Try --host 0.0.0.0.")
    candidate_ports = [requested_port] if requested_port else _DEFAULT_PORTS
    for port in candidate_ports:
        if _can_listen(host, port):
            return port
    raise UserError(f"Port {port} is in use. Choose another with --port.")


def get_public_hostname(host: str) -> str:
    """Return the hostname for the URL of a server that listens on `host`."""
    if host == LOOPBACK_HOST:
        return "localhost"
    if host in ("0.0.0.0", "::"):
        return socket.gethostname()
    return f"[{host}]" if ":" in host else host


def serve(port: int, host: str, classroom: Classroom | None) -> None:
    """Serve the app on `host` and `port` until stopped: to `classroom`, or to the owner if None.

    The bundled Streamlit options override the user's own Streamlit configuration.
    """
    config_text = get_bundled_path("assets", "streamlit.toml").read_text(encoding="utf-8")
    options = dict(_flatten_options(tomllib.loads(config_text)))
    options |= {"server.port": port, "server.address": host}
    if classroom:
        options["server.maxUploadSize"] = classroom.max_upload_mb
        access.configure_policy(access.AccessPolicy(classroom, _get_allowed_hosts(host, port)))
    app_globals = runpy.run_path(str(get_bundled_path("app.py")))
    app_globals["app"].run(config=options)


def _get_allowed_hosts(host: str, port: int) -> frozenset[str] | None:
    """Return the names of a loopback `host`, or None: on a network it may have any name."""
    *_, socket_address = socket.getaddrinfo(host, port)[0]
    if not ipaddress.ip_address(socket_address[0]).is_loopback:
        return None
    return access.LOOPBACK_HOSTNAMES | {host, get_public_hostname(host)}


def _can_listen(host: str, port: int) -> bool:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family):
            return bool(host)
    except OSError:
        return False


def _flatten_options(options: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in options.items():
        if isinstance(value, dict):
            yield from _flatten_options(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
