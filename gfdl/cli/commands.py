"""The commands that do one job and end."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gfdl.cli.options import (
    PhotosArgument,
    add_option_groups,
    load_photos,
    open_project_at,
    parse_load_options,
    print_progress,
    validate_output_path,
)
from gfdl.datasets.labels.options import LoadOptions
from gfdl.errors import UserError

if TYPE_CHECKING:
    from gfdl.datasets.collection import Collection
    from gfdl.runs.run import Run

Trainer = Callable[["Collection"], "Run"]  # Typer evaluates annotations, so it is no `type` alias.


def parse_training_options(
    variant: Annotated[Literal["default", "paper"], typer.Option(help="Which GF-DL.")] = "default",
    backbone: Annotated[
        Literal["dinov2", "dinov2-base", "resnet18", "own"] | None,
        typer.Option(help="Default: the collection's own features if it has any, else dinov2."),
    ] = None,
    focus: Annotated[
        Literal["auto", "object", "photo"],
        typer.Option(help="What the features describe. Auto: the object, if the photos show one."),
    ] = "auto",
    atoms: Annotated[int, typer.Option(min=1, help="Atoms for each state.")] = 20,
    nonzero: Annotated[int, typer.Option(min=1, help="Atoms for one photo (T0).")] = 5,
    eta: Annotated[float, typer.Option(min=0, help="Weight of the geodesic term.")] = 0.4,
    states: Annotated[str, typer.Option(help="Use only these states, with commas between.")] = "",
    objects: Annotated[str, typer.Option(help="Use only these objects.")] = "",
    train_on: Annotated[str, typer.Option(help="Train on these objects, test on the rest.")] = "",
    stratified: Annotated[
        bool, typer.Option("--stratified", help="Ignore objects and any given split.")
    ] = False,
) -> Trainer:
    """Return a function that trains on a collection with these command-line options."""

    def run_training(photos: Collection) -> Run:
        from gfdl import GFDL
        from gfdl.runs.run import TrainingSettings
        from gfdl.runs.training import train_run

        for column, names in {"state": states, "object": objects}.items():
            photos = photos.select_by_name(column, _split_names(names)) if names else photos
        estimator = GFDL(variant=variant, n_atoms=atoms, n_nonzero=nonzero, eta=eta)
        training_objects = tuple(_split_names(train_on))
        settings = TrainingSettings(backbone, estimator, training_objects, stratified, focus)
        return train_run(photos, settings, progress=print_progress)

    return run_training


@add_option_groups(load_options=parse_load_options)
def read(path: PhotosArgument, load_options: LoadOptions) -> None:
    """Print how the photos are read, with counts."""
    from gfdl.datasets import loading
    from gfdl.io.filesystem import resolve_path

    photos = loading.read_collection(resolve_path(path), load_options, progress=print_progress)
    table, inferred_options = photos.table, photos.sources[0].load_options
    lines = [f"{photos.summarize()}.", photos.reading]
    lines += [f"Pattern: {pattern}" for pattern in inferred_options.pattern or ()]
    for column in table.filter(["state", "split", "object"]):
        counts = table[column].value_counts(sort=False)
        lines += [f"{column.title()} {name}: {count:,}" for name, count in counts.items()]
    if photos.has_time:
        lines.append(
            f"Time: {table.time.min():g} to {table.time.max():g} ({photos.time_unit or 'no unit'})"
        )
    lines += [
        f"Other column: {name}" for name in photos.extra_columns if name not in ("time", "split")
    ]
    lines += [f"No state for {path}: {reason}" for path, reason in photos.unlabelled.to_numpy()]
    lines += [f"Skipped {path}: {reason}" for path, reason in photos.skipped.to_numpy()]
    typer.echo("\n".join(lines))


@add_option_groups(run_training=parse_training_options, load_options=parse_load_options)
def train(
    path: PhotosArgument,
    out: Annotated[Path, typer.Option(help="The .gfdl file to write.")],
    run_training: Trainer,
    load_options: LoadOptions,
) -> None:
    """Train, print the held-out scores, and save the run for `gfdl predict` or the app."""
    from gfdl.api import TrainedRun
    from gfdl.runs.results import RunResults

    validate_output_path(out, ".gfdl")
    results = RunResults(run_training(load_photos(path, load_options)))
    results.maps.compute(progress=print_progress)
    TrainedRun(results).save(out, progress=print_progress)
    typer.echo(f"{results.run.report.as_text()}\n\nWrote {out}")


@add_option_groups(load_options=parse_load_options)
def predict(
    file: Annotated[str, typer.Argument(help="A .gfdl file, from `gfdl train` or Export.")],
    path: Annotated[str, typer.Argument(help="A photo or video, or a folder or zip of them.")],
    load_options: LoadOptions,
    out: Annotated[Path | None, typer.Option(help="A .csv file. Default: print it.")] = None,
) -> None:
    """Score new photos with a saved model, as CSV."""
    from gfdl import open_run
    from gfdl.runs.result_files import encode_csv

    if out:
        validate_output_path(out, ".csv")
    run = open_run(file)
    table = run.predict(load_photos(path, load_options, is_lenient=True), progress=print_progress)
    if run.report.warning:
        typer.echo(run.report.warning, err=True)
    if ood_count := table.unfamiliar.sum():
        typer.echo(f"Scored, but marked unfamiliar: {ood_count:,} of {len(table):,}.", err=True)
    if out:
        out.write_bytes(encode_csv(table))
        typer.echo(f"Wrote {out}")
    else:
        typer.echo(encode_csv(table).decode("utf-8-sig").replace("\r\n", "\n"), nl=False)


@add_option_groups(run_training=parse_training_options, load_options=parse_load_options)
def evaluate(
    path: PhotosArgument,
    run_training: Trainer,
    load_options: LoadOptions,
    all_methods: Annotated[
        bool, typer.Option("--all", help="Add K-SVD, LC-KSVD and FDDL.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Print the held-out accuracy of GF-DL beside the paper's baselines."""
    from gfdl.analysis.evaluation import QUICK_BASELINES, SLOW_BASELINES
    from gfdl.runs.training import add_baselines

    baselines = QUICK_BASELINES + SLOW_BASELINES if all_methods else QUICK_BASELINES
    run = run_training(load_photos(path, load_options).select_labeled())
    report = add_baselines(run, baselines, print_progress).report
    if as_json:
        typer.echo(json.dumps(report.as_dict(), indent=2))
    elif as_csv:
        typer.echo(" ".join([report.warning, report.protocol]).strip(), err=True)
        typer.echo(report.as_csv())
    else:
        typer.echo(report.as_text())


@add_option_groups(load_options=parse_load_options)
def animate(
    path: PhotosArgument,
    out: Annotated[Path, typer.Option(help="A .gif, .webp or .mp4 file, or .png for a strip.")],
    load_options: LoadOptions,
    source: Annotated[str | None, typer.Option("--from", help="Default: the first state.")] = None,
    target: Annotated[str | None, typer.Option("--to", help="Default: the last state.")] = None,
    view: Annotated[
        Literal["real", "morph", "repaint"] | None,
        typer.Option(help="Default: what suits the pair."),
    ] = None,
    photo: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Any photo to start from.")
    ] = None,
    like: Annotated[
        str | None, typer.Option(help="The object that --photo changes like. Default: the nearest.")
    ] = None,
    via_graph: Annotated[
        bool, typer.Option("--via-graph", help="Pass the states between.")
    ] = False,
    size: Annotated[int, typer.Option(min=64, max=4096, help="The most pixels each way.")] = 640,
) -> None:
    """Write a transition to a file. Trains first, unless the app or an earlier run has."""
    from gfdl.animation import views
    from gfdl.animation.encoding import FORMATS
    from gfdl.animation.external_photo import ExternalPhoto
    from gfdl.animation.rendering import render_animation
    from gfdl.animation.transition import get_transition
    from gfdl.features.weights import fetch_segmenter
    from gfdl.workspace import tasks

    validate_output_path(out, *(f".{suffix}" for suffix in FORMATS))
    if like is not None and photo is None:
        raise UserError("--like needs --photo.")
    project = open_project_at(path, load_options)
    if (first_source := project.snapshot.raw_collection.sources[0]).ambiguity:
        load_photos(path, load_options)  # It raises the question, with the options that answer it.
        raise UserError(first_source.ambiguity)
    if project.snapshot.photos.states:
        project.snapshot.photos.validate_names("state", [*filter(None, [source, target])])
    results = project.snapshot.results
    if results is None or project.snapshot.is_outdated:
        results = tasks.train_project(project, progress=print_progress)
    project.snapshot.photos.validate_names("state", [*filter(None, [source, target])])
    source, target = results.predictor.complete_pair(source, target)
    start = (
        ExternalPhoto.from_bytes(photo.name, photo.read_bytes(), results.predictor, size)
        if photo
        else results.rankings.rank_start_photos(source, target)[0]
    )
    transition = get_transition(results, source, target, start, via_graph, like)
    selected_view = view or views.suggest_view(transition)
    if selected_view != "real":
        fetch_segmenter(print_progress)
    render_animation(transition, selected_view, size).save(out)
    view_notes = [] if view else views.describe_unavailable_views(transition)
    lines = [results.run.report.warning, *view_notes, *transition.list_notes(), f"Wrote {out}"]
    typer.echo("\n".join(filter(None, lines)))


def _split_names(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]
