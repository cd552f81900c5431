"""The tabs that add photos, to a `target_project` or, if that is None, to a new project."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from gfdl.datasets.examples import EXAMPLES
from gfdl.io.filesystem import VIDEO_SUFFIXES
from gfdl.io.uploads import pack_directory, pack_photos, pack_states
from gfdl.ui import job_status, session
from gfdl.ui.messages import format_markdown
from gfdl.ui.widgets import clean_typed_path
from gfdl.workspace import sources
from gfdl.workspace.export import EXPORT_SUFFIX
from gfdl.workspace.ingestion import ingest_example, ingest_path, ingest_upload
from gfdl.workspace.project import Project

_LAYOUT_HELP = (
    "States can come from folders (`tomato/ripe/`), from file names or from a table, or there can "
    "be none. You will see how it was read, and can change that."
)
_MAX_GENERATED_NAME_LENGTH = 60
_UPLOAD_NAMES_KEY = "upload names"


def render_upload_tabs(project: Project) -> None:
    """Render one tab for each input method, which adds photos to `project` or to a new project."""
    tab_renderers = {
        "Zip or video": _render_archive_tab,
        "Folder": _render_directory_tab,
        "Photos by state": _render_states_tab,
    }
    if session.is_owner():
        tab_renderers |= {"Path": _render_path_tab, "Try real photos": _render_examples_tab}
    target_project = _select_target_project(project)
    tabs = st.tabs(list(tab_renderers))
    for tab, render_tab in zip(tabs, tab_renderers.values(), strict=True):
        with tab:
            render_tab(target_project)
    if session.is_owner():
        st.caption("Your photos stay on this computer.")
    else:
        st.caption("Your photos stay on this server, hidden from other visitors.")


def _select_target_project(project: Project) -> Project | None:
    """Return `project` if the photos are to be added to it, or None for a new project."""
    if project.is_read_only:
        return None
    existing_project_label = format_markdown(t"To “{project.name}”")
    # A project that was uploaded state by state is the default target for a further state.
    is_uploaded_by_state = project.snapshot.photos.table.path.str.match(r"state \d+/").all()
    selected_label = st.radio(
        "Add",
        ["As a new collection", existing_project_label],
        index=int(is_uploaded_by_state),
        horizontal=True,
        label_visibility="collapsed",
        key=session.make_widget_key("target project"),
    )
    return project if selected_label == existing_project_label else None


def _render_archive_tab(target_project: Project | None) -> None:
    upload = st.file_uploader(
        "A zip of photos, a video, or an exported collection",
        ["zip", EXPORT_SUFFIX, *VIDEO_SUFFIXES, "gif", "webp"],
        key=_make_uploader_key("archive"),
    )
    st.caption(_LAYOUT_HELP)
    if upload:
        project_name = upload.name.rpartition(".")[0]
        _submit_upload(target_project, project_name, partial(pack_photos, [upload]))


def _render_directory_tab(target_project: Project | None) -> None:
    uploads = st.file_uploader(
        "A folder of photos", accept_multiple_files="directory", key=_make_uploader_key("directory")
    )
    st.caption(_LAYOUT_HELP)
    if uploads:
        directory_name, separator, _ = uploads[0].name.partition("/")
        project_name = directory_name if separator else "Photos"
        _submit_upload(target_project, project_name, partial(pack_directory, uploads))


def _render_states_tab(target_project: Project | None) -> None:
    state_count = st.number_input(
        "Number of states",
        min_value=1,
        max_value=20,
        value=2,
        width=160,
        key=session.make_widget_key("state count"),
    )
    existing_states = target_project.snapshot.photos.states if target_project else []
    example_states = existing_states or ["unripe", "ripe", "dried"]
    state_uploads = []
    # In a form, typing a name does not rerun the page during an upload.
    with st.form(session.make_widget_key("state uploads"), border=False, enter_to_submit=False):
        for number in range(1, state_count + 1):
            name_column, upload_column = st.columns([1, 3])
            example_state = example_states[(number - 1) % len(example_states)]
            state_name = name_column.text_input(
                f"Name of state {number}",
                placeholder=f"e.g. {example_state}",
                key=session.make_widget_key(f"state name {number}"),
            )
            uploads = upload_column.file_uploader(
                f"Photos of state {number}",
                accept_multiple_files=True,
                key=session.make_widget_key(f"state files {number}"),
            )
            state_uploads.append((state_name, uploads))
        is_submitted = st.form_submit_button("Add these photos", type="primary")
    if is_submitted:
        state_names = [name.strip() for name, uploads in state_uploads if uploads]
        project_name = ", ".join(state_names)[:_MAX_GENERATED_NAME_LENGTH]
        write_archive = partial(pack_states, state_uploads)
        _submit_upload(target_project, project_name, write_archive, has_typed_states=True)


def _render_path_tab(target_project: Project | None) -> None:
    with st.form(session.make_widget_key("path"), border=False):
        typed_path = st.text_input(
            "A folder, zip or video on this computer", placeholder="~/Pictures/tomatoes"
        )
        st.caption(f"{_LAYOUT_HELP} The photos stay where they are.")
        is_submitted = st.form_submit_button("Open", type="primary")
    if not is_submitted:
        return
    path = clean_typed_path(typed_path)
    if target_project:
        _start_ingestion(partial(sources.add_path, target_project, path))
    else:
        _start_ingestion(partial(ingest_path, session.get_repository(), path))


def _render_examples_tab(target_project: Project | None) -> None:
    """Render the example datasets. Each becomes a new project, whatever `target_project` is."""
    columns = st.columns(len(EXAMPLES))
    for column, (name, example) in zip(columns, EXAMPLES.items(), strict=True):
        column.markdown(example.description)
        column.caption(format_markdown(t"{example.attribution} From GitHub."))
        if column.button(f"Download the {name}", icon=":material/download:"):
            _start_ingestion(partial(ingest_example, session.get_repository(), name))


def _submit_upload(
    target_project: Project | None,
    project_name: str,
    write_archive: Callable[[Path], None],
    has_typed_states: bool = False,
) -> None:
    """Ingest the zip from `write_archive` into `target_project`, or as `project_name` if None."""
    session.get_project_state(_UPLOAD_NAMES_KEY, []).append(project_name)
    session.check_disk_quota()
    if target_project:
        _start_ingestion(
            partial(sources.add_upload, target_project, write_archive, as_typed=has_typed_states)
        )
    else:
        repository = session.get_repository()
        _start_ingestion(partial(ingest_upload, repository, project_name, write_archive))


def _make_uploader_key(name: str) -> str:
    """Return a key that changes with each upload, so that no file is ingested twice."""
    upload_count = len(session.get_project_state(_UPLOAD_NAMES_KEY, []))
    return session.make_widget_key(f"{name} uploader {upload_count}")


def _start_ingestion(ingest_photos: Callable[..., Project]) -> None:
    job_status.start_file_job(ingest_photos)
    st.rerun()
