"""Small widgets that several pages share."""

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import NoReturn

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gfdl.datasets.collection import Collection
from gfdl.runs.result_files import encode_csv
from gfdl.runs.results import RunResults
from gfdl.ui import session
from gfdl.ui.messages import escape_markdown, format_html
from gfdl.workspace.export import find_shareable_columns
from gfdl.workspace.project import Project

_MAX_STATES_IN_COLUMNS = 10
_MAX_FILE_STEM_LENGTH = 120


def render_heading(title: str, project: Project) -> DeltaGenerator:
    """Render the page `title` and a link to `project`. Returns the container, for buttons."""
    container = st.container(horizontal=True, vertical_alignment="center")
    with container:
        st.title(title, anchor=False, width="stretch")
        st.page_link(
            "pages/collection.py",
            label=escape_markdown(project.name),
            icon=":material/photo_library:",
            help=escape_markdown(project.note) or "The open collection",
        )
    return container


def create_result_columns(results: RunResults, widths: list[int]) -> Sequence[DeltaGenerator]:
    """Return two columns of relative `widths`, or two full rows if `results` has many states."""
    if len(results.predictor.states) > _MAX_STATES_IN_COLUMNS:
        return st.container(), st.container()
    return st.columns(widths, gap="large")


def render_formula(introduction: str, equation: str, footnote: str = "") -> None:
    """Render an expander with the LaTeX `equation` between `introduction` and `footnote`.

    Typesetting is slow, so it is deferred until the expander opens.
    """
    expander = st.expander("The formula", key="formula", on_change="rerun")
    if expander.open:
        expander.markdown(introduction)
        expander.latex(equation)
        if footnote:
            expander.markdown(footnote)


def open_transition_page(source: str, target: str, photo_id: int | None = None) -> NoReturn:
    """Switch to the transition from `source` to `target`, starting at `photo_id` if given."""
    query_params = {"from": source, "to": target}
    if photo_id is not None:
        query_params["photo"] = str(photo_id)
    st.switch_page("pages/geodesic.py", query_params=query_params)


def render_download_button(
    label: str, name: str, suffix: str, make_content: Callable[[], bytes], is_primary: bool = False
) -> None:
    """Render a button with `label` that calls `make_content` on click, and downloads the result.

    The file name is the sanitized `name`, which may be any text, followed by `suffix`.
    """
    user_context = session.get_user_context()

    def authorize_download() -> bytes:
        content = make_content()
        user_context.download_digests.add(hashlib.sha256(content).digest())
        return content

    slug = re.sub(r"\W+", "-", name).strip("-")
    file_stem = slug[-_MAX_FILE_STEM_LENGTH:] or "gfdl"
    st.download_button(
        label,
        authorize_download,
        file_stem + suffix,
        on_click="ignore",
        type="primary" if is_primary else "secondary",
        icon=":material/download:",
    )


def render_csv_button(label: str, name: str, make_table: Callable[[], pd.DataFrame]) -> None:
    """Render a button with `label` that downloads `make_table()` as the CSV file `name`."""
    render_download_button(label, name, ".csv", lambda: encode_csv(make_table()))


def render_skipped_files(photos: Collection) -> None:
    """List the files that were skipped when `photos` was loaded, if there are any."""
    if file_count := len(photos.skipped):
        label = "1 file was skipped" if file_count == 1 else f"{file_count:,} files were skipped"
        render_file_reasons(label, photos.skipped)


def render_file_reasons(label: str, files: pd.DataFrame) -> None:
    """Render an expander with `label` that lists the `path` and `reason` columns of `files`."""
    with st.expander(label, icon=":material/warning:"):
        st.dataframe(files, hide_index=True, column_config={"path": "File", "reason": "Why"})


def render_photo(project_id: str, digest: str) -> None:
    """Render the photo of `project_id` with `digest`, through the access-controlled route."""
    url = f"/photos/{project_id}/{digest}/large"
    st.html(format_html(t'<img class="gfdl-photo" alt="" src="{url}">'))


def select_shared_columns(photos: Collection) -> list[str]:
    """Return the extra columns of `photos` that the user selects for an export."""
    column_names = [name for name in photos.extra_columns if name != "split"]
    if not column_names:
        return []
    return st.pills(
        "Columns that go along",
        column_names,
        default=[name for name in find_shareable_columns(photos) if name in column_names],
        selection_mode="multi",
        format_func=escape_markdown,
        help="Free text is left behind unless you choose it, since it may hold names or paths.",
    )


def render_table(cells: pd.DataFrame) -> None:
    """Render a small table of text `cells`, escaped because Streamlit parses them as Markdown."""
    escaped_cells = cells.map(escape_markdown).rename(columns=escape_markdown)
    st.table(escaped_cells, hide_index=True, border="horizontal")


def clean_typed_path(text: str) -> str:
    """Return `text` without surrounding whitespace, or the quotes that file managers add."""
    return text.strip().strip("\"'")


@st.dialog("Methods", width="medium")
def show_methods_dialog(text: str) -> None:
    """Open a dialog with the methods paragraph `text`, ready to copy."""
    st.code(text, language=None, wrap_lines=True)
