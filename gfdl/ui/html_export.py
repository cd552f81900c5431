"""Exports a project as one self-contained HTML page, built on the app's components."""

import html
import json
import posixpath
from base64 import b64encode
from collections.abc import Sequence
from string import Template
from typing import IO

from gfdl.animation.transition import Transition, get_transition
from gfdl.animation.views import list_views
from gfdl.datasets.collection import Collection
from gfdl.errors import UserError
from gfdl.paths import get_bundled_path
from gfdl.progress import ProgressCallback, ignore_progress, map_in_threads, track_progress
from gfdl.runs.results import RunResults
from gfdl.ui.payloads import graph, player
from gfdl.ui.payloads.common import Payload, list_state_colors, load_component_styles
from gfdl.ui.payloads.map import build_map_payload
from gfdl.workspace.project import Project

MAX_THUMBNAILS = 4000
_COMPONENT_NAMES = ("map", "graph", "player")
_THUMBNAIL_SIZE_PX = 128
_FRAME_SIZE_PX = 640
_JPEG_QUALITY = 78

type StatePair = tuple[str, str]


def suggest_transitions(results: RunResults) -> list[StatePair]:
    """Return the end states of `results`, each spanning tree edge, and then all those reversed."""
    predictor = results.predictor
    forward_pairs = [predictor.end_states]
    for edge in predictor.tree.edges:
        source, target = sorted(edge, key=predictor.states.index)
        forward_pairs.append((source, target))
    backward_pairs = [(target, source) for source, target in forward_pairs]
    return list(dict.fromkeys(forward_pairs + backward_pairs))


def get_default_transition(results: RunResults, source: str, target: str) -> Transition:
    """Return the transition of `results` from the top-ranked photo of `source` to `target`."""
    start_row = results.rankings.rank_start_photos(source, target)[0]
    return get_transition(results, source, target, start_row)


def write_page(
    project: Project,
    pairs: Sequence[StatePair],
    view: str,
    columns: Sequence[str],
    file: IO[bytes],
    progress: ProgressCallback = ignore_progress,
) -> None:
    """Write to `file` the map and graph of `project`, and the transitions of `pairs` in `view`.

    A transition for which `view` cannot work shows real photos. `columns` are the user's columns
    to include. Raises UserError if the results are outdated.
    """
    snapshot = project.snapshot
    results = snapshot.results
    if results is None or snapshot.is_outdated:
        raise UserError("Train again first, so that the page shows your latest changes.")
    graph_payload = graph.build_graph_payload(results, 1)
    player_payloads = [
        _build_transition_payload(results, source, target, view)
        for source, target in track_progress(pairs, "Making transitions", len(pairs), progress)
    ]
    images = _encode_images(results.photos, graph_payload, player_payloads, progress)
    map_table = build_map_payload(snapshot.edited_collection, results, ["split", *columns])
    map_table["paths"] = [posixpath.basename(path) for path in map_table["paths"]]
    palette = snapshot.edited_collection.palette
    content = {
        "colors": list_state_colors({state: palette[state] for state in results.predictor.classes}),
        "images": images,
        "map": {"table": map_table},
        "graph": graph_payload,
        "players": player_payloads,
        "styles": {name: load_component_styles(name) for name in _COMPONENT_NAMES},
    }
    template = Template(get_bundled_path("assets", "share.html").read_text(encoding="utf-8"))
    page = template.substitute(
        title=html.escape(project.name),
        summary=html.escape(f"{results.photos.summarize()}. {project.note}"),
        warning=html.escape(results.run.report.warning),
        content=json.dumps(content, separators=(",", ":")).replace("<", r"\u003c"),
        modules=json.dumps({"imports": _build_import_map()}),
    )
    file.write(page.encode())


def _build_transition_payload(results: RunResults, source: str, target: str, view: str) -> Payload:
    transition = get_default_transition(results, source, target)
    is_synthesized = view != "real" and view in list_views(transition)
    animation = player.render_view(transition, view) if is_synthesized else None
    payload = player.build_player_payload(transition, player.CHARTS)
    return payload | player.build_frames_payload(animation)


def _encode_images(
    photos: Collection,
    graph_payload: Payload,
    player_payloads: list[Payload],
    progress: ProgressCallback,
) -> dict[str, str]:
    """Return a data URL for each digest that the page shows, at the largest size that it needs."""
    # The map draws thumbnails in the order of their digests.
    sizes = dict.fromkeys(sorted(photos.row_by_digest)[:MAX_THUMBNAILS], _THUMBNAIL_SIZE_PX)
    sizes |= {node["digest"]: player.IMAGE_SIZES["small"] for node in graph_payload["nodes"]}
    for payload in player_payloads:
        sizes |= {frame["digest"]: _FRAME_SIZE_PX for frame in payload["frames"]}

    def encode_image(digest: str) -> str:
        image = photos.image(photos.row_by_digest[digest], sizes[digest])
        return player.encode_data_url(image, sizes[digest], _JPEG_QUALITY)

    data_urls = map_in_threads(encode_image, list(sizes), "Packing photos", progress)
    return dict(zip(sizes, data_urls, strict=True))


def _build_import_map() -> dict[str, str]:
    """Return each module's data URL. Relative imports cannot resolve there, so they become bare."""
    import_map = {}
    for path in get_bundled_path("assets", "components").glob("*.js"):
        source = path.read_bytes().replace(b'from "./', b'from "')
        import_map[path.name] = f"data:text/javascript;base64,{b64encode(source).decode()}"
    return import_map
