"""Adding sources to a project, and reading them again. Each change can be undone."""

from collections.abc import Callable
from copy import replace
from pathlib import Path
from uuid import uuid4

from gfdl.datasets import merging
from gfdl.datasets.collection import Collection
from gfdl.datasets.labels.option_inference import InferenceHints
from gfdl.datasets.labels.options import LoadOptions
from gfdl.datasets.loading import read_collection_leniently
from gfdl.errors import UserError
from gfdl.io.filesystem import resolve_path
from gfdl.paths import write_atomically
from gfdl.progress import ProgressCallback, ignore_progress
from gfdl.workspace.project import Project
from gfdl.workspace.snapshot import ProjectSnapshot


def add_path(
    project: Project,
    path: str | Path,
    progress: ProgressCallback = ignore_progress,
    as_typed: bool = False,
) -> Project:
    """Add the photos of the directory or zip at `path`, which is read in place, to `project`.

    Its states follow the project's renames, unless they are to stay `as_typed` by the user.
    """
    path, snapshot = resolve_path(path), project.snapshot
    source_paths = [source.path for source in snapshot.raw_collection.sources]
    if path in source_paths:
        reload_source(project, source_paths.index(path), progress=progress)
        return project
    hints = _build_hints(snapshot, len(source_paths))
    new_photos = read_collection_leniently(path, LoadOptions(), hints, progress)
    with project.lock_for_update() as snapshot:
        index, edits = len(snapshot.raw_collection.sources), snapshot.edits
        merged = merging.merge_source(snapshot.raw_collection, new_photos, index, project.next_id)
        added = merged.take(merged.provenance.source == index)
        if added.table.empty:
            raise UserError("All of those photos are in this collection already.")
        if as_typed:
            edits = edits.relabel(added.ids, added.table.state.fillna(""))
        project.commit_step("add photos", merged, edits)
    return project


def add_upload(
    project: Project,
    pack: Callable[[Path], None],
    progress: ProgressCallback = ignore_progress,
    as_typed: bool = False,
) -> Project:
    """Store the zip that `pack` writes in `project`, and add its photos as `add_path` does."""
    project.storage.check_writable()
    archive_path = project.directory / f"added-{uuid4().hex[:12]}.zip"
    try:
        with write_atomically(archive_path) as temporary_path:
            pack(temporary_path)
        return add_path(project, archive_path, progress, as_typed)
    except BaseException:
        archive_path.unlink(missing_ok=True)
        raise


def reload_source(
    project: Project,
    index: int,
    path: str | Path | None = None,
    progress: ProgressCallback = ignore_progress,
) -> None:
    """Read source `index` again with its saved options, from `path` if it has moved."""
    snapshot = project.snapshot
    source = snapshot.raw_collection.sources[index]
    options = source.load_options
    if not (snapshot.edited_collection.states or options.pattern or options.table):
        # No label can be lost, and directories or a table may have been made since.
        options = replace(options, pattern=None, table=None, columns={})
    path = source.path if path is None else resolve_path(path)
    new_photos = read_collection_leniently(path, options, _build_hints(snapshot, index), progress)
    new_source = new_photos.sources[0]
    if not new_source.ambiguity:
        new_source.ambiguity = source.ambiguity
        new_source.candidate_options = source.candidate_options

    with project.lock_for_update() as snapshot:
        existing = snapshot.raw_collection
        digests = existing.table.digest[existing.provenance.source.to_numpy() == index]
        if new_source.path != source.path and not digests.isin(new_photos.table.digest).any():
            raise UserError("None of the collection's photos are there. Check the path.")
        merged = _replace_source(project, new_photos, index)
        edits = snapshot.edits.follow_renamed_states(merging.find_renamed_states(existing, merged))
        project.commit_step("read again", merged, edits)


def change_load_options(
    project: Project,
    index: int,
    load_options: LoadOptions,
    progress: ProgressCallback = ignore_progress,
) -> None:
    """Read source `index` of `project` again, with `load_options`."""
    snapshot = project.snapshot
    path, hints = snapshot.raw_collection.sources[index].path, _build_hints(snapshot, index)
    new_photos = read_collection_leniently(path, load_options, hints, progress)
    with project.lock_for_update() as snapshot:
        merged = _replace_source(project, new_photos, index)
        project.commit_step("change the reading", merged, snapshot.edits)


def remove_source(project: Project, index: int) -> None:
    """Mark the photos of source `index` of `project` as missing."""
    with project.lock_for_update() as snapshot:
        remaining = merging.remove_source(snapshot.raw_collection, index)
        project.commit_step("remove photos", remaining, snapshot.edits)


def _replace_source(project: Project, new_photos: Collection, index: int) -> Collection:
    existing = project.snapshot.raw_collection
    existing.sources[index].close()
    return merging.merge_source(existing, new_photos, index, project.next_id)


def _build_hints(snapshot: ProjectSnapshot, source_index: int) -> InferenceHints:
    """Return the project's states as hints for any source but the first."""
    if source_index == 0:
        return InferenceHints()
    states = [*snapshot.raw_collection.states, *snapshot.edited_collection.states]
    return InferenceHints(single_directory_is_state=bool(states), known_states=states)
