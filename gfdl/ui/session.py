"""The state of one browser tab. No other module accesses `st.session_state`."""

from typing import Any

import streamlit as st

from gfdl.errors import UserError
from gfdl.ui import access
from gfdl.workspace.project import Project
from gfdl.workspace.repository import SAMPLE_ID, ProjectRepository
from gfdl.workspace.user_context import UserContext

PROJECT_ID_KEY = "project_id"
OPEN_ERROR_KEY = "project_open_error"  # (project_id, message) of a project that failed to open.
WAS_COPIED_KEY = "was_project_copied"  # True until the URL names the copy.
_SWITCH_COUNT_KEY = "project_switch_count"


def get_user_context() -> UserContext:
    """Return the context of this tab's user."""
    return access.get_user_context(st.context.cookies)


def get_repository() -> ProjectRepository:
    """Return the project repository of this tab's user."""
    return get_user_context().repository


def is_owner() -> bool:
    """Return whether the user owns the server's computer, and so may open its paths."""
    return access.get_policy().classroom is None


def check_disk_quota() -> None:
    """Raise UserError if the user is a visitor of a class, and may store nothing more."""
    if classroom := access.get_policy().classroom:
        classroom.check_disk_quota(get_repository())


def get_project() -> Project:
    """Return the open project, or the sample if that fails to open."""
    repository = get_repository()
    if not repository.has(get_value(PROJECT_ID_KEY) or ""):  # Another tab may have deleted it.
        _activate_project(repository.get_last_opened())
    project_id = get_value(PROJECT_ID_KEY)
    try:
        return repository.open(project_id)
    except UserError as error:  # A project that cannot be opened must not block the others.
        set_value(OPEN_ERROR_KEY, (project_id, str(error)))
        switch_project(SAMPLE_ID)
        return repository.open(SAMPLE_ID)


def get_writable_project() -> Project:
    """Return the open project. A read-only one is replaced by a copy first."""
    project = get_project()
    return copy_project() if project.is_read_only else project


def copy_project() -> Project:
    """Open and return a copy of the open project, preserving widget state and query parameters."""
    check_disk_quota()
    repository = get_repository()
    copy_id = repository.copy(get_project()).id
    set_value(PROJECT_ID_KEY, copy_id)
    repository.set_last_opened(copy_id)
    set_value(WAS_COPIED_KEY, True)
    return get_project()


def switch_project(project_id: str) -> None:
    """Open `project_id` in this tab, and save it as the last opened project."""
    _activate_project(project_id)
    get_repository().set_last_opened(project_id)


def make_widget_key(name: str) -> str:
    """Return a key for `name` that changes on each project switch, which resets its widget."""
    return f"{name}-{st.session_state.get(_SWITCH_COUNT_KEY, 0)}"


def get_project_state(name: str, default: Any) -> Any:
    """Return the value `name`, initially `default`, that persists until a project switch."""
    return st.session_state.setdefault(make_widget_key(name), default)


def get_tab_state(name: str, default: Any) -> Any:
    """Return the value `name`, initially `default`, that persists until the tab closes."""
    return st.session_state.setdefault(name, default)


def get_value(key: str) -> Any:
    """Return the session value or widget value under `key`, or None."""
    return st.session_state.get(key)


def set_value(key: str, value: Any) -> None:
    """Set the session value or widget value under `key` to `value`."""
    st.session_state[key] = value


def _activate_project(project_id: str) -> None:
    set_value(PROJECT_ID_KEY, project_id)
    set_value(_SWITCH_COUNT_KEY, st.session_state.get(_SWITCH_COUNT_KEY, 0) + 1)
