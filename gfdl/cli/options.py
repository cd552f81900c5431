"""Options that several commands share, and what is printed while they work."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from gfdl.datasets.labels.options import LoadOptions
from gfdl.errors import UserError
from gfdl.io.filesystem import resolve_path

if TYPE_CHECKING:
    from gfdl.datasets.collection import Collection
    from gfdl.workspace.project import Project

PhotosArgument = Annotated[str, typer.Argument(help="A folder, zip, video or .gfdl file.")]


def _make_load_option(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="How to read the photos")


def parse_load_options(
    pattern: Annotated[
        list[str] | None, _make_load_option("Such as '{object}/{state}_{time}.*'.")
    ] = None,
    table: Annotated[
        list[str] | None, _make_load_option("The table of labels; '' for none.")
    ] = None,
    sheet: Annotated[list[str] | None, _make_load_option("Its sheet.")] = None,
    column: Annotated[
        list[str] | None, _make_load_option("ROLE=HEADING, such as state=Reifegrad.")
    ] = None,
    encoding: Annotated[
        str | None, _make_load_option("Of text that is not Unicode, such as cp1250.")
    ] = None,
    zip_encoding: Annotated[
        str | None, _make_load_option("Of a zip's names, if that differs.")
    ] = None,
    dates: Annotated[Literal["dmy", "mdy"] | None, _make_load_option("Day or month first.")] = None,
    frames: Annotated[int | None, _make_load_option("The most to take from a video: 300.")] = None,
) -> LoadOptions:
    """Return the LoadOptions of these command-line options."""
    columns: dict[str, list[str]] = {}
    for role, _, column_name in (each.partition("=") for each in column or []):
        columns.setdefault(role.strip(), []).extend([column_name] if column_name else [])
    return LoadOptions().override(
        pattern=pattern and [*filter(None, pattern)],
        table=table and [*filter(None, table)],
        sheet=sheet,
        columns=columns,
        encoding=encoding,
        zip_encoding=zip_encoding,
        dates=dates,
        frames=frames,
    )


def add_option_groups(**groups: Callable) -> Callable[[Callable], Callable]:
    """Return a decorator that gives a command shared options, which Typer lacks.

    Each parameter of the command that is a key of `groups` is replaced by the parameters of that
    function, and receives the function's result.
    """
    names = {key: list(inspect.signature(group).parameters) for key, group in groups.items()}

    def decorate(command: Callable) -> Callable:
        @wraps(command)
        def run(**values: Any) -> None:
            for key, group in groups.items():
                values[key] = group(**{name: values.pop(name) for name in names[key]})
            command(**values)

        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for function in (command, *groups.values())
            for parameter in inspect.signature(function).parameters.values()
            if parameter.name not in groups
        ]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return run

    return decorate


def load_photos(path: str, load_options: LoadOptions, is_lenient: bool = False) -> Collection:
    """Load `path`, unlabeled photos included. If `is_lenient`, an ambiguity does not raise."""
    from gfdl.datasets import loading

    read = loading.read_collection_leniently if is_lenient else loading.read_collection
    return print_load_summary(read(resolve_path(path), load_options, progress=print_progress))


def open_project_at(path: str, load_options: LoadOptions) -> Project:
    """Return the project of `path`. With default `load_options`, it keeps its saved ones."""
    from gfdl.workspace.ingestion import ingest_path
    from gfdl.workspace.repository import get_local_repository

    explicit_options = None if load_options == LoadOptions() else load_options
    project = ingest_path(get_local_repository(), path, "", print_progress, explicit_options)
    print_load_summary(project.snapshot.photos)
    return project


def print_load_summary(photos: Collection) -> Collection:
    """Print how `photos` were read and what was skipped to stderr, and return them."""
    typer.echo(f"{photos.summarize()}. {photos.reading}", err=True)
    for path, reason in photos.skipped.to_numpy():
        typer.echo(f"Skipped {path}: {reason}", err=True)
    return photos


def validate_output_path(output_path: Path, *allowed_suffixes: str) -> None:
    """Raise UserError unless `output_path` has an allowed suffix and its directory exists."""
    if output_path.suffix.lower() not in allowed_suffixes:
        raise UserError(
            f"--out must end in {' or '.join(allowed_suffixes)}; got {output_path.name}."
        )
    if not output_path.parent.is_dir():
        raise UserError(f"--out must be in an existing folder; got {output_path.parent}.")


def print_progress(stage: str, done: int, total: int) -> None:
    """Show `done` of `total` for `stage` on one line of stderr, if that is a terminal."""
    if sys.stderr.isatty():
        line = f"{stage}: {done:,} of {total:,}" if done < total else ""
        print(f"\r{line:60}\r", end="", file=sys.stderr, flush=True)
