"""The editor for a source's load options: its table, encodings, and column and path roles."""

from collections.abc import Callable, Sequence
from copy import replace
from functools import partial

import streamlit as st

from gfdl.datasets.collection import Collection, Source
from gfdl.datasets.labels import path_patterns, role_editing
from gfdl.datasets.labels.options import LoadOptions
from gfdl.ui import job_status, session
from gfdl.ui.messages import escape_markdown, format_markdown, show_errors_as_toast
from gfdl.workspace import sources
from gfdl.workspace.project import Project

_ROLE_LABELS = {role: role.title() for role in role_editing.ROLE_CHOICES}
_ROLE_LABELS[role_editing.EXTRA_COLUMN] = "Keep as a column"
# Each language's Windows code pages: ANSI for a table, and OEM for the file names in a zip.
_CODE_PAGES = {
    "Western European": ("cp1252", "cp850"),
    "Central European": ("cp1250", "cp852"),
    "Baltic": ("cp1257", "cp775"),
    "Cyrillic": ("cp1251", "cp866"),
    "Greek": ("cp1253", "cp737"),
    "Turkish": ("cp1254", "cp857"),
    "Hebrew": ("cp1255", "cp862"),
    "Arabic": ("cp1256", "cp720"),
    "Thai": ("cp874", "cp874"),
    "Japanese": ("cp932", "cp932"),
    "Korean": ("cp949", "cp949"),
    "Simplified Chinese": ("gbk", "gbk"),
    "Traditional Chinese": ("cp950", "cp950"),
}
_TABLE_ENCODINGS = {language: ansi for language, (ansi, _) in _CODE_PAGES.items()}
_ZIP_ENCODINGS = {language: oem for language, (_, oem) in _CODE_PAGES.items()}
_MAX_COLUMN_COUNT = 24
_MAX_EXAMPLE_LENGTH = 18  # Characters.


def render_ambiguities(project: Project) -> None:
    """Render each ambiguous source of `project`, with a button for each candidate option."""
    for source_index, source in enumerate(project.snapshot.raw_collection.sources):
        if not source.ambiguity:
            continue
        with st.container(border=True):
            st.markdown(format_markdown(t"**{source.ambiguity}**"))
            with st.container(horizontal=True):
                for index, (name, options) in enumerate(source.candidate_options.items()):
                    st.button(
                        format_markdown(t"Use {name}"),
                        key=f"candidate options {source_index} {index}",
                        on_click=_apply_load_options,
                        args=(source_index, options),
                    )


def render_options_editor(project: Project) -> None:
    """Render an expander that edits the load options of a source of `project`."""
    raw_collection = project.snapshot.raw_collection
    editable_indices = [
        index
        for index, source in enumerate(raw_collection.sources)
        if source.fingerprint and not source.is_export and _can_user_access(project, source)
    ]
    if not editable_indices:
        return
    expander = st.expander(
        "Change how it is read",
        icon=":material/account_tree:",
        key=session.make_widget_key("load options"),
        on_change="rerun",
    )
    if not expander.open:
        return
    with expander:
        source_index = editable_indices[0]
        if len(editable_indices) > 1:
            source_index = st.segmented_control(
                "Photos",
                editable_indices,
                default=source_index,
                required=True,
                format_func=_format_source_label,
            )
        editor = _OptionsEditor(raw_collection, source_index, project.version)
        editor.render_file_options()
        editor.render_column_roles()
        editor.render_path_roles()


class _OptionsEditor:
    """The controls for source `source_index` of `raw_collection`, keyed by `project_version`.

    Each change is applied immediately, as a step that can be undone.
    """

    def __init__(self, raw_collection: Collection, source_index: int, project_version: str) -> None:
        self._raw_collection = raw_collection
        self._source_index = source_index
        self._project_version = project_version
        self._source = raw_collection.sources[source_index]
        self._options = self._source.load_options

    def render_file_options(self) -> None:
        """Render the selectors for the table, the sheet and the encodings, where they apply."""
        with st.container(horizontal=True):
            if self._source.table_files:
                self._render_table_selector()
            if len(self._source.sheets) > 1:
                self._render_sheet_selector()
            self._render_encoding_selectors()

    def render_column_roles(self) -> None:
        """Render a role selector and example values for each column of the table."""
        if not self._source.preview:
            return
        st.markdown("**The table's first rows**")
        with st.container(horizontal=True):
            file_column, *other_columns = zip(*self._source.preview, strict=True)
            with st.container(width=190, gap="xsmall"):
                st.selectbox(escape_markdown(file_column[0]), ["File"], disabled=True)
                _render_examples(file_column[1:])
            for column_name, *cells in other_columns[:_MAX_COLUMN_COUNT]:
                role = role_editing.get_column_role(self._options, column_name)
                assign_role = partial(role_editing.assign_column_role, self._options, column_name)
                with st.container(width=170, gap="xsmall"):
                    self._render_selector(column_name, _ROLE_LABELS, role, assign_role)
                    _render_examples(cells)

    def render_path_roles(self) -> None:
        """Render a role selector for each part of an example path, and the equivalent pattern."""
        paths = self._list_paths()
        if not paths:
            return
        unsplittable_depths = role_editing.find_unsplittable_depths(paths)
        example_paths = role_editing.select_example_paths(paths)
        parts_by_example = [
            role_editing.split_path(path, self._options, unsplittable_depths)
            for path in example_paths
        ]
        first_path = example_paths[0]
        first_parts = parts_by_example[0]
        st.markdown("**The parts of a path**")
        with st.container(horizontal=True):
            for part_index, part in enumerate(first_parts):
                example_texts = [
                    path[parts[part_index].start : parts[part_index].end]
                    for path, parts in zip(example_paths, parts_by_example, strict=True)
                    if len(parts) == len(first_parts)
                ]
                is_directory = "/" in first_path[part.end :]
                label = f"Part {part_index + 1}: {'folder' if is_directory else 'file name'}"
                assign_role = partial(
                    role_editing.assign_part_role,
                    self._options,
                    first_path,
                    first_parts,
                    part_index,
                )
                with st.container(width=170, gap="xsmall"):
                    self._render_selector(label, _ROLE_LABELS, part.role, assign_role)
                    _render_examples(example_texts)
        self._render_pattern_input(first_path)

    def _list_paths(self) -> list[str]:
        """Return the path of each photo of the source. For a frame, that is its video's path."""
        provenance = self._raw_collection.provenance
        is_in_source = (provenance.source == self._source_index) & ~provenance.is_missing
        paths = self._raw_collection.table.path[is_in_source.to_numpy()].tolist()
        if self._source.is_video:
            return [path.rpartition("/")[0] for path in paths]
        return paths

    def _render_pattern_input(self, example_path: str) -> None:
        matching_patterns = [
            pattern
            for pattern in self._options.pattern or ()
            if path_patterns.parse_path(example_path, [pattern])
        ]
        key = self._make_widget_key("pattern")

        def apply_pattern() -> None:
            options = self._options.override(pattern=session.get_value(key))
            _apply_load_options(self._source_index, options)

        st.text_input(
            "The same, as a pattern. To name a part that you keep, change the word in its braces.",
            matching_patterns[0] if matching_patterns else "",
            placeholder="{object}/{state}_{time}.*",
            help="`load_collection` and `--pattern` take this too.",
            key=key,
            on_change=apply_pattern,
        )

    def _render_table_selector(self) -> None:
        current_tables = self._options.table or ()
        single_tables = [(name,) for name in self._source.table_files]
        labels = {
            tables: ", ".join(tables) or "None" for tables in [current_tables, *single_tables, ()]
        }
        base_options = replace(self._options, pattern=None, sheet=None, columns={})
        self._render_selector(
            "Table", labels, current_tables, lambda tables: replace(base_options, table=tables)
        )

    def _render_sheet_selector(self) -> None:
        current_sheets = self._options.sheet or ()
        single_sheets = [(name,) for name in self._source.sheets]
        labels = {sheets: ", ".join(sheets) for sheets in [current_sheets, *single_sheets]}
        base_options = replace(self._options, columns={})
        self._render_selector(
            "Sheet", labels, current_sheets, lambda sheets: replace(base_options, sheet=sheets)
        )

    def _render_encoding_selectors(self) -> None:
        options = self._options
        if self._source.has_table_encoding:
            base_options = replace(options, pattern=None, table=options.table or None, columns={})
            self._render_encoding_selector(
                "The table's language",
                _TABLE_ENCODINGS,
                options.encoding or "",
                lambda encoding: replace(base_options, encoding=encoding),
            )
        if options.zip_encoding:
            self._render_encoding_selector(
                "The language of the zip's names",
                _ZIP_ENCODINGS,
                options.zip_encoding,
                lambda encoding: LoadOptions(encoding=options.encoding, zip_encoding=encoding),
            )

    def _render_encoding_selector(
        self,
        label: str,
        encoding_by_language: dict[str, str],
        current_encoding: str,
        build_options: Callable[[str], LoadOptions],
    ) -> None:
        labels = {current_encoding: current_encoding or "Choose"}
        for language, encoding in encoding_by_language.items():
            labels[encoding] = f"{language} ({encoding})"
        self._render_selector(label, labels, current_encoding, build_options)

    def _render_selector[T](
        self,
        label: str,
        value_labels: dict[T, str],
        current_value: T,
        build_options: Callable[[T], LoadOptions],
    ) -> None:
        """Render a select box of `value_labels`, which applies `build_options(value)` on change."""
        key = self._make_widget_key(label)

        def apply_value() -> None:
            options = build_options(session.get_value(key))
            _apply_load_options(self._source_index, options)

        st.selectbox(
            escape_markdown(label),
            value_labels,
            index=list(value_labels).index(current_value),
            format_func=value_labels.__getitem__,
            key=key,
            on_change=apply_value,
            width=260,
        )

    def _make_widget_key(self, label: str) -> str:
        return f"load options {self._source_index} {label} {self._project_version}"


@show_errors_as_toast()
def _apply_load_options(source_index: int, options: LoadOptions) -> None:
    """Start a job that reloads source `source_index` of the open project with `options`."""
    project = session.get_writable_project()
    job_status.start_file_job(partial(sources.change_load_options, project, source_index, options))


def _render_examples(texts: Sequence[str]) -> None:
    lines = [
        text if len(text) <= _MAX_EXAMPLE_LENGTH else f"{text[: _MAX_EXAMPLE_LENGTH - 1]}…"
        for text in texts
    ]
    st.text("\n".join(lines))


def _can_user_access(project: Project, source: Source) -> bool:
    """Return whether the user may list the files and columns of `source`.

    A visitor may do so only for an upload to a writable `project`.
    """
    is_upload = source.path.parent == project.directory
    return session.is_owner() or (is_upload and not project.is_read_only)


def _format_source_label(source_index: int) -> str:
    return f"Addition {source_index}" if source_index else "The first"
