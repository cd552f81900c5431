"""State that the URL carries between pages."""

import re
from functools import partial

from playwright.sync_api import expect

from gfdl.datasets.edits import Edits
from gfdl.workspace import tasks
from gfdl.workspace.repository import get_local_repository, open_sample
from scripts.browser_driver import go_to, select_option

# Simulates a slow browser, which receives a page's query parameters before it changes the path.
BLOCK_AFTER_CLICK_SCRIPT = """addEventListener("click", () => setTimeout(() => {
    const deadline = Date.now() + 700;
    while (Date.now() < deadline);
}), { once: true })"""


def test_url_preserves_collection_photo_and_widget_values(page, app_url):
    project = get_local_repository().copy(open_sample())
    project.edit("exclude", partial(Edits.exclude, ids=[0]))
    tasks.train_project(project)
    photos = project.snapshot.photos
    photo_id = photos.ids[photos.get_state_rows("unripe")[0]]
    digest = open_sample().snapshot.photos.table.digest[photo_id]

    page.goto(f"{app_url}/geodesic?collection={project.id}&photo={photo_id}&view=real")
    start_image = page.locator(".strip img").first
    expect(start_image).to_have_attribute("src", re.compile(f"{project.id}/{digest}"))
    select_option(page, page.get_by_role("combobox", name="To", exact=True), "overripe")
    expect(page).to_have_url(re.compile("to=overripe"))
    go_to(page, "graph")
    page.get_by_role("radio", name="2 nearest").click()
    expect(page).to_have_url(re.compile("links=2"))

    page.evaluate(BLOCK_AFTER_CLICK_SCRIPT)
    go_to(page, "geodesic")
    expect(page).to_have_url(re.compile(f"collection={project.id}.*to=overripe"))
    page.go_back()
    expect(page.get_by_role("radio", name="2 nearest")).to_be_checked()

    page.goto(f"{app_url}/geodesic?collection=sample&photo=9999&view=real")
    expect(page.get_by_text("which is not here")).to_be_visible()
    expect(page.get_by_role("link", name=re.compile("Sample fruit$"))).to_be_visible()
