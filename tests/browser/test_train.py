"""The Train page: settings, focus, run history, and results that cannot be trusted."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy.stats import spearmanr

import gfdl
from gfdl.features.backbones import PRECOMPUTED
from gfdl.runs.run import TrainingSettings
from gfdl.workspace import tasks
from scripts.browser_driver import click_button, go_to, open_page, select_option, train
from tests.browser.helpers import (
    copy_source_directory,
    download_csv,
    load_current_project,
    load_page,
    make_photo_paths,
    save_shared_page,
)
from tests.factories import make_files_with_features, make_sample_files, write_directory


def test_paper_method_and_slow_baselines_appear_in_chart(page, app_url, open_directory, tmp_path):
    files = make_files_with_features(make_photo_paths(["raw", "ripe"], 8))
    open_directory(write_directory(tmp_path, files))
    page.goto(f"{app_url}/train")
    train(page)
    page.get_by_text("Settings", exact=True).click()
    select_option(page, page.get_by_role("combobox", name="Method"), "exactly as in the paper")
    expect(page.get_by_role("combobox", name="Reference state")).to_be_enabled()
    page.get_by_role("button", name="Train again").click()
    expect(page.locator(".ytick", has_text="GF-DL (paper)")).to_be_attached(timeout=60_000)
    page.get_by_role("button", name="Add K-SVD").click()
    expect(page.locator(".ytick", has_text="FDDL")).to_be_attached(timeout=60_000)


def test_shuffled_labels_show_chance_warning_on_every_result_page(
    page, app_url, open_directory, home, real, tmp_path
):
    photos, _ = real("avocado", cache_to=home)
    directory = copy_source_directory(photos, tmp_path / "photos")
    labels = pd.read_csv(directory / "labels.csv")
    labels["state"] = np.random.default_rng(1).permutation(labels.state)
    labels.to_csv(directory / "labels.csv", index=False)
    warning = page.get_by_role("alert").filter(has_text="may be chance")

    open_directory(directory)
    page.goto(f"{app_url}/train")
    train(page)
    expected_accuracy = gfdl.train(gfdl.load_collection(directory)).report.accuracy
    expect(page.get_by_test_id("stMetricValue").first).to_have_text(f"{expected_accuracy:.1f}%")
    for page_name in ("train", "map", "graph", "discover", "predict", "geodesic"):
        go_to(page, page_name)
        expect(warning).to_be_in_viewport()

    page.goto(f"{app_url}/geodesic?from=stage+1&to=stage+5&view=real")
    page.get_by_text(re.compile("^Sort photos")).click()
    table = download_csv(page, "Download as CSV")
    correlation = spearmanr(table.t, table.state.rank()).statistic
    assert abs(correlation) < 0.2
    assert {"day", "p_stage 1", "progress"} <= set(table)

    html_path = tmp_path / "shared.html"
    save_shared_page(page, html_path)
    page.goto(html_path.as_uri())
    expect(warning).to_be_in_viewport()


def test_selecting_earlier_run_restores_its_results(page, app_url):
    page.goto(f"{app_url}/train")
    accuracy_metric = page.get_by_test_id("stMetricValue").first
    first_accuracy = accuracy_metric.inner_text()
    page.get_by_text("Settings").click()
    select_option(page, page.get_by_role("combobox", name="Train on these objects"), "apple 1")
    page.keyboard.press("Tab")
    click_button(page, "Train again")
    expect(page.get_by_role("table")).to_contain_text("2 (current)", timeout=90_000)
    expect(page.get_by_text("Trained on apple 1; tested on")).to_be_visible()
    page.get_by_role("radio", name="Run 1").click()
    expect(accuracy_metric).to_have_text(first_accuracy)
    click_button(page, "Methods paragraph")
    expect(page.get_by_role("dialog")).to_contain_text(f"was {first_accuracy}")
    page.keyboard.press("Escape")
    open_page(page, "map")


def train_again(page, run_number):
    """Click Train again, and return the run `run_number` once it is the current one."""
    click_button(page, "Train again")
    expect(page.get_by_role("table")).to_contain_text(f"{run_number} (current)", timeout=180_000)
    return load_current_project().snapshot.results.run


def test_training_again_keeps_settings_outside_the_form(page, app_url, open_directory, tmp_path):
    files = make_files_with_features(make_photo_paths(["raw", "ripe"], 8))
    open_directory(write_directory(tmp_path, files))
    estimator = gfdl.GFDL(n_atoms=150, n_nonzero=120, max_iter=3, tol=0.1, random_state=7)
    settings = TrainingSettings(PRECOMPUTED, estimator, stratified=True)
    tasks.train_project(load_current_project(), settings)

    load_page(page, app_url, "train")
    page.get_by_text("Settings", exact=True).click()
    expect(page.get_by_role("spinbutton", name="Atoms for each state")).to_have_value("150")
    page.get_by_role("spinbutton", name="Geodesic weight").fill("2")
    run = train_again(page, 2)
    assert run.settings.stratified
    assert run.settings.estimator.get_params() == estimator.get_params() | {"eta": 2}


def test_click_on_a_photo_and_the_selector_set_the_focus(page, app_url, open_directory, tmp_path):
    open_directory(write_directory(tmp_path, make_sample_files({"unripe": 5, "ripe": 5})))
    tasks.train_project(load_current_project(), TrainingSettings(focus="photo"))
    page.goto(f"{app_url}/train")
    expect(page.get_by_text("The model looks at the whole photo.")).to_be_visible()
    frame = page.locator(".outline").nth(1)
    contour = frame.locator(".contour")
    expect(contour).to_have_attribute("d", "")

    box = frame.bounding_box()
    frame.click(position={"x": 0.45 * box["width"], "y": 0.55 * box["height"]})
    expect(frame.locator(".marker")).to_be_visible()
    expect(page.get_by_role("radio", name="My point")).to_be_checked()
    run = train_again(page, 2)
    assert run.focus == "object"
    point = run.settings.object_point
    assert (point.x, point.y) == pytest.approx((0.45, 0.55), abs=0.02)
    expect(page.get_by_text("The model looks at the outlined object.")).to_be_visible()
    expect(contour).to_have_attribute("d", re.compile("^M"), timeout=90_000)
    expect(frame.locator(".marker")).to_be_visible()
    expect(page.get_by_role("table")).to_contain_text("Whole photo")
    background_metric = page.get_by_test_id("stMetric").filter(has_text="Background alone")
    expect(background_metric).to_contain_text(f"{run.report.background_accuracy:.1f}%")

    page.get_by_role("radio", name="Whole photo").click()
    expect(frame.locator(".marker")).to_be_hidden()
    run = train_again(page, 3)
    assert (run.focus, run.settings.object_point) == ("photo", None)


def test_no_page_shows_an_accuracy_without_a_valid_test(page, app_url, open_directory, tmp_path):
    paths = make_photo_paths(["raw", "ripe", "rotten"], 6)
    states = [path.split("/")[0] for path in paths]
    objects = [f"{state} plant" for state in states]
    labels = pd.DataFrame({"file": paths, "state": states, "object": objects})
    files = make_files_with_features(paths) | {"labels.csv": labels.to_csv(index=False).encode()}
    open_directory(write_directory(tmp_path, files))
    report = tasks.train_project(load_current_project()).run.report
    assert not report.has_accuracy

    page.goto(f"{app_url}/train")
    train_again(page, 2)
    expect(page.get_by_role("cell", name="No valid test")).to_have_count(2)
    expect(page.locator("[data-testid=stMetric], .matrix, .gfdl-chart")).to_have_count(0)
    expect(page.get_by_text("Scores as CSV")).to_have_count(0)
    for page_name in ("map", "graph", "predict"):
        open_page(page, page_name)
        expect(page.get_by_role("alert").filter(has_text=report.warning)).to_be_in_viewport()
        expect(page.get_by_text(re.compile("held-out accuracy|nan%", re.I))).to_have_count(0)
