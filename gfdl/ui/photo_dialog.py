"""The dialog for one photo of the collection, and the uploader for external photos."""

from collections.abc import Callable

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from gfdl.animation.external_photo import ExternalPhoto
from gfdl.animation.heatmaps import HEATMAP_DESCRIPTION, render_heatmaps
from gfdl.errors import UserError
from gfdl.io.images import shrink_image
from gfdl.runs.predictor import Predictor
from gfdl.runs.results import RunResults
from gfdl.ui import components, label_editor, session, widgets
from gfdl.ui.messages import escape_markdown, format_html, show_error
from gfdl.ui.payloads.photo_card import build_card_payload
from gfdl.ui.payloads.player import ANIMATION_SIZES, IMAGE_SIZES, encode_data_url
from gfdl.workspace.project import Project

_MAX_EXTERNAL_PHOTOS = 40
_PHOTO_ID_KEY = "dialog_photo_id"

type _PhotosByFileId = dict[str, ExternalPhoto | None]  # None marks a file that was discarded.


def show_photo_dialog(project: Project, photo_id: int) -> None:
    """Open the dialog for the photo of `project` with `photo_id`."""
    session.set_value(_PHOTO_ID_KEY, int(photo_id))
    _render_dialog(project)


def open_photo_transition(results: RunResults, row: int) -> None:
    """Switch to the transition that starts from the photo at `row` of `results.photos`."""
    source = results.photos.describe_photo(row)["state"] or str(results.run.predictions[row])
    target = results.predictor.get_default_target(source)
    widgets.open_transition_page(source, target, results.photos.ids[row])


def request_external_photos(
    results: RunResults, label: str, on_add: Callable[[], None] = lambda: None
) -> list[ExternalPhoto]:
    """Render an uploader with `label`, and return its photos and the webcam's, newest first.

    They are embedded for the predictor of `results`, and persist across pages. `on_add` is
    called after each new one.
    """
    photos = _get_external_photos(results)
    with st.popover("Your photo", icon=":material/add_a_photo:"), st.container(width=320):
        files = _render_uploader(label, photos)
        # A class is served without HTTPS, which browsers require for the webcam.
        uses_webcam = session.is_owner() and st.toggle("Use the webcam")
        if uses_webcam and (webcam_file := st.camera_input("Webcam")):
            files = [*files, webcam_file]
        new_files = [file for file in files if file.file_id not in photos]
        free_count = _MAX_EXTERNAL_PHOTOS - sum(map(bool, photos.values()))
        if (excess_count := len(new_files) - free_count) > 0:
            st.warning(
                f"Only {_MAX_EXTERNAL_PHOTOS} photos fit here, so {excess_count:,} are not shown."
            )
            st.page_link("pages/predict.py", label="Score them all on Predict")
        for file in new_files[:free_count]:
            try:
                photos[file.file_id] = _load_external_photo(file, results.predictor)
                on_add()
            except UserError as error:
                show_error(error)
        if any(photos.values()):
            st.button("Forget my photos", on_click=_discard_photos, args=[photos, files])
    return [photo for photo in reversed(photos.values()) if photo]


def replace_external_photo(
    results: RunResults, old_photo: ExternalPhoto, new_photo: ExternalPhoto
) -> None:
    """Substitute `new_photo` for `old_photo` among the external photos of `results`."""
    photos = _get_external_photos(results)
    photos.update({file_id: new_photo for file_id, photo in photos.items() if photo is old_photo})


def _get_external_photos(results: RunResults) -> _PhotosByFileId:
    return session.get_project_state(f"external_photos_{results.predictor.feature_key}", {})


def _render_uploader(label: str, photos: _PhotosByFileId) -> list[UploadedFile]:
    """Return the uploader's files. A file that the user removes is evicted from `photos`."""
    key = session.make_widget_key(f"external_uploader_{label}")
    previous_ids = session.get_project_state("uploader_file_ids", set())

    def discard_removed_files() -> None:
        current_ids = {file.file_id for file in session.get_value(key)}
        for file_id in previous_ids - current_ids:
            photos.pop(file_id, None)

    files = st.file_uploader(
        label, accept_multiple_files=True, key=key, on_change=discard_removed_files
    )
    previous_ids.clear()
    previous_ids.update(file.file_id for file in files)
    return files


def _load_external_photo(file: UploadedFile, predictor: Predictor) -> ExternalPhoto:
    size = ANIMATION_SIZES["repaint"]
    with st.spinner("Reading your photo"):
        return ExternalPhoto.from_bytes(file.name, file.getvalue(), predictor, size)


def _discard_photos(photos: _PhotosByFileId, files: list[UploadedFile]) -> None:
    photos.clear()
    photos.update(dict.fromkeys(file.file_id for file in files))  # Prevents reloading `files`.


@st.dialog("Photo", width="large")
def _render_dialog(project: Project) -> None:
    photo_id = session.get_value(_PHOTO_ID_KEY)
    snapshot = project.snapshot
    collection = snapshot.edited_collection
    (row,) = collection.get_rows([photo_id])
    photo = collection.describe_photo(row)
    run_row = -1
    if snapshot.results:
        run_row = snapshot.results.photos.provenance.index.get_indexer([photo_id])[0]
    results = snapshot.results if run_row >= 0 else None  # None unless the run has this photo.

    left_column, right_column = st.columns([2, 3] if results else [3, 2], gap="medium")
    with left_column:
        image_container = st.container()
        shows_heatmap = results and st.toggle("Where is it furthest along?")
        with image_container:
            if results and shows_heatmap:
                _render_heatmap(results, run_row)
            else:
                widgets.render_photo(project.id, photo["digest"])
    with left_column if results else right_column:
        st.caption(escape_markdown(collection.table.path[row]))
        if photo["object"]:
            st.text(f"Object: {photo['object']}")
        _render_state_selector(photo_id, photo["state"], snapshot.photos.states, project.version)
        _render_actions(photo_id, results, run_row)
    if results:
        with right_column:
            _render_card(project, results, run_row)


def _render_heatmap(results: RunResults, row: int) -> None:
    size = IMAGE_SIZES["large"]
    with st.spinner("Learning which parts are early and which late"):
        image = shrink_image(results.photos.image(row, size), size)
        (heatmap,) = render_heatmaps(results.run, results.predictor.state_sequence, [image], [row])
    st.html(format_html(t'<img class="gfdl-photo" alt="" src="{encode_data_url(heatmap)}">'))
    st.caption(HEATMAP_DESCRIPTION)


def _render_state_selector(
    photo_id: int, current_state: str, states: list[str], project_version: str
) -> None:
    if current_state and current_state not in states:
        states = [*states, current_state]
    selected_state = st.selectbox(
        "State",
        states,
        states.index(current_state) if current_state else None,
        placeholder="Choose or type a state",
        accept_new_options=True,
        key=f"photo_state_{photo_id}_{project_version}",
    )
    if selected_state and selected_state != current_state:
        label_editor.relabel([photo_id], selected_state)
        st.rerun()


def _render_actions(photo_id: int, results: RunResults | None, run_row: int) -> None:
    with st.container(horizontal=True):
        if results and st.button("Watch it change", type="primary", icon=":material/play_arrow:"):
            open_photo_transition(results, run_row)
        if st.button("Leave out"):
            label_editor.exclude_photos([photo_id])
            st.rerun()


def _render_card(project: Project, results: RunResults, row: int) -> None:
    def select_photo(clicked_row: int) -> None:
        session.set_value(_PHOTO_ID_KEY, int(results.photos.ids[clicked_row]))

    components.mount("card", project, "card", select_photo, **build_card_payload(results, row))
