"""Page options as URL query parameters, so that a link, a reload and Back restore the view."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from gfdl.ui import session
from gfdl.ui.messages import format_markdown

COLLECTION_PARAMETER = "collection"
_MAX_QUOTED_LENGTH = 60
_URL_PROJECT_ID_KEY = "url_project_id"
_VALUES_BY_PAGE_KEY = "query_params_by_page"
_PAGE_VALUES_KEY = "page_query_params"


def sync_page(page: str) -> None:
    """Open the project named in the URL. A URL with no query gets the last values of `page`."""
    requested_id = st.query_params.get(COLLECTION_PARAMETER)
    if requested_id and requested_id != session.get_value(_URL_PROJECT_ID_KEY):
        _open_requested_project(requested_id)
    project = session.get_project()
    page_values = session.get_project_state(_VALUES_BY_PAGE_KEY, {}).setdefault(page, {})
    session.set_value(_PAGE_VALUES_KEY, page_values)

    names_other_project = requested_id and requested_id != project.id
    is_url_stale = names_other_project and not session.get_value(session.WAS_COPIED_KEY)
    if st.query_params and not is_url_stale:
        page_values.clear()
        page_values.update(st.query_params.items())
        page_values.pop(COLLECTION_PARAMETER, None)
    session.set_value(session.WAS_COPIED_KEY, False)
    session.set_value(_URL_PROJECT_ID_KEY, project.id)
    _update_url()


def get_value(name: str) -> str | None:
    """Return the current page's parameter `name`, or None."""
    return _get_page_values().get(name)


def get_last_values(page: str) -> dict[str, str]:
    """Return the parameters that `page` last had in this project."""
    return session.get_project_state(_VALUES_BY_PAGE_KEY, {}).get(page, {})


def get_valid_value(name: str, options: Sequence[str], default: str) -> str:
    """Return the parameter `name` if it is in `options`, or else `default`.

    An invalid value is reported in a toast, and removed from the URL.
    """
    requested_value = get_value(name)
    if requested_value is None:
        return default
    if requested_value in options:
        return requested_value
    quoted_value = requested_value[:_MAX_QUOTED_LENGTH]
    message = t"This address asks for {name} = {quoted_value}, which is not here."
    st.toast(format_markdown(message), duration="long")
    set_values(**{name: None})
    return default


def set_values(**values: object) -> None:
    """Set the current page's parameters to `values`. None removes a parameter."""
    page_values = _get_page_values()
    for name, value in values.items():
        page_values.pop(name, None)
        if value is not None:
            page_values[name] = str(value)
    _update_url()


def render_bound_widget(
    widget: Callable,
    name: str,
    options: Sequence[str],
    default: str,
    label: str,
    dependent_names: Sequence[str] = (),
    **widget_options: Any,
) -> str:
    """Render `widget(label, options, **widget_options)`, bound to the parameter `name`.

    Returns the parameter's value, or `default`. A change removes the `dependent_names`.
    """
    value = get_valid_value(name, options, default)
    key = f"query_param_{name}"
    session.set_value(key, value)

    def on_change() -> None:
        set_values(**{name: session.get_value(key)}, **dict.fromkeys(dependent_names))

    widget(label, options, key=key, on_change=on_change, **widget_options)
    return value


def _open_requested_project(project_id: str) -> None:
    if not session.get_repository().has(project_id):
        st.toast("This address is of a collection that is not here.", duration="long")
        st.query_params.clear()
    elif project_id != session.get_value(session.PROJECT_ID_KEY):
        session.switch_project(project_id)


def _get_page_values() -> dict[str, str]:
    return session.get_value(_PAGE_VALUES_KEY)


def _update_url() -> None:
    values = {COLLECTION_PARAMETER: session.get_value(_URL_PROJECT_ID_KEY)} | _get_page_values()
    if values != st.query_params.to_dict():
        st.query_params.from_dict(values)
