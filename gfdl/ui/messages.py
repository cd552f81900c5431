"""Error messages for users, and the escaping of users' text in Markdown and HTML."""

import errno
import html
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from string.templatelib import Template

import streamlit as st

from gfdl.errors import UserError


def escape_markdown(text: str) -> str:
    """Return `text` escaped so that Streamlit's Markdown renders it literally."""
    escaped_text = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)
    # Emoji and icon shortcodes are parsed after unescaping, so a word joiner must split them.
    return re.sub(r":(?=\w|\\[+-])", ":\u2060", escaped_text)


def format_markdown(template: Template) -> str:
    """Return the Markdown of `template`, with each interpolated value escaped as plain text."""
    return _format_template(template, escape_markdown)


def format_html(template: Template) -> str:
    """Return the HTML of `template`, with each interpolated value escaped as plain text."""
    return _format_template(template, html.escape)


@contextmanager
def show_errors_as_toast() -> Iterator[None]:
    """Show a UserError or OSError as a toast. Uncaught in a callback, it would replace the page."""
    try:
        yield
    except (UserError, OSError) as error:
        st.toast(_format_error(error), icon=":material/error:", duration="long")


def show_error(error: BaseException) -> bool:
    """Show the message for `error`. Returns True, which suppresses Streamlit's traceback."""
    st.error(_format_error(error), icon=":material/error:")
    return True


def _format_template(template: Template, escape: Callable[[str], str]) -> str:
    return "".join(
        part if isinstance(part, str) else escape(format(part.value, part.format_spec))
        for part in template
    )


def _format_error(error: BaseException) -> str:
    if isinstance(error, UserError):
        message = str(error)
    elif isinstance(error, OSError) and error.errno == errno.ENOSPC:
        message = "The disk is full. Free some space and try again; your earlier work is safe."
    else:
        message = (
            "Something went wrong, and your earlier work is safe. Try again; the terminal that "
            "runs gfdl has the details."
        )
    return escape_markdown(message)
