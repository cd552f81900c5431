"""The Discover page: clustering, label suggestions and label errors."""

import re
import shutil
from functools import partial

from playwright.sync_api import expect
from sklearn.metrics import adjusted_rand_score

from gfdl.datasets.edits import Edits
from gfdl.workspace import tasks
from gfdl.workspace.ingestion import ingest_path
from gfdl.workspace.repository import get_local_repository
from scripts.browser_driver import click_button, go_to, train
from tests.browser.helpers import load_current_project, make_photo_paths
from tests.factories import make_files_with_features, write_directory


def get_directory_name(path):
    return path.split("/")[0]


def test_clusters_of_unlabeled_photos_agree_with_true_states(
    page, app_url, open_directory, home, real, tmp_path
):
    photos, _ = real("cooking", cache_to=home)
    for path, digest in zip(photos.table.path, photos.table.digest, strict=True):
        shutil.copyfile(photos.sources[0].path / path, tmp_path / f"{digest}.jpg")
    open_directory(tmp_path)
    page.goto(f"{app_url}/collection")
    click_button(page, "Next: find states")
    page.get_by_role("button", name="Find states", exact=True).click()
    page.get_by_role("textbox", name=re.compile("^group 1 ")).fill("first", timeout=120_000)
    page.get_by_role("textbox", name=re.compile("^group 2 ")).fill("second")
    train(page)

    trained_table = load_current_project().snapshot.results.photos.table
    state_by_digest = trained_table.set_index("digest").state
    assert {"first", "second", "group 3"} <= set(state_by_digest)
    assert adjusted_rand_score(photos.table.state, state_by_digest[photos.table.digest]) > 0.3


def test_suggestions_restore_wrong_and_missing_labels(page, app_url, open_directory, tmp_path):
    paths = make_photo_paths(["raw", "ripe"], 20)
    correct_rows = [f"{path},{get_directory_name(path)}" for path in paths[1:-3]]
    csv_text = "\n".join(["file,state", "raw/0.jpg,ripe", *correct_rows])
    files = make_files_with_features(paths) | {"labels.csv": csv_text.encode()}
    open_directory(write_directory(tmp_path, files))
    page.goto(f"{app_url}/train")
    train(page)
    go_to(page, "discover")
    expect(page.locator("article")).to_have_count(3)
    page.get_by_role("button", name="Accept the 3 suggestions").click()
    expect(page.locator("article.done")).to_have_count(3)
    page.get_by_text("Check labels").click()
    page.get_by_role("button", name="Make it raw").first.click()
    expect(page.locator("article").first).to_contain_text("Nowraw")

    table = load_current_project().snapshot.photos.table
    assert list(table.state) == [get_directory_name(path) for path in table.path]


def test_rapid_clicks_are_each_applied_once(page, app_url, open_directory, tmp_path):
    files = make_files_with_features(make_photo_paths(["a", "b", "c", "raw"], 40))
    project = ingest_path(get_local_repository(), write_directory(tmp_path, files))
    project.edit("mislabel", partial(Edits.relabel, ids=[120, 121, 122], states=["a", "b", "c"]))
    tasks.train_project(project)
    open_directory(tmp_path)
    page.goto(f"{app_url}/discover")
    buttons = page.get_by_role("button", name="Make it raw").filter(visible=True)
    expect(buttons).to_have_count(3)

    boxes = [button.bounding_box() for button in buttons.all()]
    for box in boxes:
        page.mouse.click(box["x"] + 20, box["y"] + 10)
    expect(page.locator("article.done").filter(visible=True)).to_have_count(3)
    page.mouse.click(boxes[0]["x"] + 20, boxes[0]["y"] + 10)
    go_to(page, "collection")

    photos = get_local_repository().open(project.id).snapshot.photos
    assert len(photos.get_state_rows("raw")) == 40
