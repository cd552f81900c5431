"""Results as files for other programs."""

import io
import re
import zipfile
from functools import partial
from typing import IO

import networkx as nx
import pandas as pd

from gfdl.analysis import state_graph
from gfdl.datasets.collection import LABEL_COLUMNS, Collection
from gfdl.io.filesystem import make_unique_name
from gfdl.io.spreadsheets import LABELS_FILE_NAME
from gfdl.progress import ProgressCallback, ignore_progress, map_in_threads
from gfdl.runs.graphs import RunGraphs
from gfdl.runs.predictor import append_columns
from gfdl.runs.results import RunResults
from gfdl.runs.run import Run

_PHOTO_SIZE = 2048


def encode_csv(table: pd.DataFrame) -> bytes:
    """Return `table` as CSV, with an apostrophe before text that would run as a formula."""
    formula = r"^(?=\s*[=+\-@]|[\t\r])"
    quoted = table.replace(formula, "'", regex=True)
    quoted.columns = quoted.columns.str.replace(formula, "'", regex=True)
    text = quoted.to_csv(index=False, float_format="%.15g", lineterminator="\r\n")
    return text.encode("utf-8-sig")


def get_scored_predictions(run: Run) -> pd.DataFrame:
    """Return the rows of `run.table` behind its scores: with a split, only the test set."""
    return run.table[run.folds.is_tested] if run.folds.n_folds == 1 else run.table


def build_coordinates_table(results: RunResults) -> pd.DataFrame:
    """Return the table of `results`, with each photo's coordinates on both maps."""
    (raw_x, raw_y), (gfdl_x, gfdl_y) = (
        results.maps.coordinates.raw.T,
        results.maps.coordinates.gfdl.T,
    )
    coordinates = {"raw_x": raw_x, "raw_y": raw_y, "gfdl_x": gfdl_x, "gfdl_y": gfdl_y}
    return append_columns(results.run.table, coordinates)


def encode_graphml(run: Run) -> bytes:
    """Return GraphML of each state's nearest in `run`, and the spanning tree's other links."""
    graph = state_graph.state_graph(run.predictor.estimator)
    nx.set_edge_attributes(graph, True, "nearest")
    for *edge, similarity in run.predictor.tree.edges(data="similarity"):
        if not (graph.has_edge(*edge) or graph.has_edge(*reversed(edge))):
            graph.add_edge(*edge, similarity=similarity, nearest=False)
    graphs = RunGraphs(run)
    for source, target, attributes in graph.edges(data=True):
        attributes.update(graphs.get_link_significance(source, target))
    nx.set_node_attributes(graph, run.photos.table.state.value_counts().to_dict(), "photos")
    file = io.BytesIO()
    nx.write_graphml(graph, file)
    return file.getvalue()


def write_photo_archive(
    photos: Collection, run: Run, file: IO[bytes], progress: ProgressCallback = ignore_progress
) -> None:
    """Write `photos` to `file` as a zip of JPEGs without metadata, with their results in `run`."""
    names: dict[str, None] = {}
    encode_photo = partial(photos.encode_jpeg, size=_PHOTO_SIZE)
    jpegs = map_in_threads(encode_photo, range(len(photos.table)), "Packing photos", progress)
    with zipfile.ZipFile(file, "w") as archive:
        for content, path in zip(jpegs, photos.table.path, strict=True):
            stem = re.sub(r"[^\w/ -]", "_", path.rpartition(".")[0] or path)
            names[name := make_unique_name(f"{stem}.jpg", names)] = None
            archive.writestr(name, content)
        results = run.table.iloc[run.photos.get_rows(photos.ids)].drop(columns="digest")
        labels = {name: photos.table[name].array for name in LABEL_COLUMNS}
        table = results.assign(path=list(names), **labels)
        archive.writestr(LABELS_FILE_NAME, encode_csv(table))
