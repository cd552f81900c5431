"""The Graph page."""

from itertools import combinations
from xml.etree import ElementTree

from PIL import Image
from playwright.sync_api import expect

from scripts.browser_driver import download_file, select_option, train
from tests.browser.helpers import WHITE, load_page, make_photo_paths
from tests.factories import make_files_with_features, write_directory


def are_overlapping(first_box, second_box):
    return (
        first_box["left"] < second_box["right"]
        and second_box["left"] < first_box["right"]
        and first_box["top"] < second_box["bottom"]
        and second_box["top"] < first_box["bottom"]
    )


def test_state_comparison_shows_path_and_exports_self_contained_figures(page, app_url):
    load_page(page, app_url, "graph")
    for state in ("unripe", "rotten"):
        page.get_by_role("button", name=state, exact=True).click()
    expect(page.locator(".between .route")).to_have_text("unripe→ripe→overripe→rotten")
    expect(page.locator(".js-plotly-plot .bars .point")).to_have_count(20)
    page.get_by_text("Spanning tree").click()
    expect(page.locator(".link")).to_have_count(5)
    expect(page.locator(".link.chance .badge")).to_have_text("?")  # From whole to cut fruit.

    chart_svg_path = download_file(page, "Save SVG", ".gfdl-chart").path()
    assert "Degrees" in chart_svg_path.read_text()
    graph_svg_path = download_file(page, "Save SVG", ".graph").path()
    embedded_images = ElementTree.parse(graph_svg_path).findall(".//{*}image")
    assert len(embedded_images) == 6
    assert all(image.get("href").startswith("data:image") for image in embedded_images)
    graph_png = Image.open(download_file(page, "Save PNG", ".graph").path())
    assert graph_png.width > 2000
    assert graph_png.getpixel((1, 1))[:3] == WHITE

    select_option(page, page.get_by_role("combobox"), "banana 1")
    expect(page.get_by_text("From the photos of “banana 1” alone")).to_be_visible()
    page.get_by_text("The formula").click()
    expect(page.locator(".katex-display")).to_be_visible()


def test_nodes_of_100_states_do_not_overlap(page, app_url, open_directory, tmp_path):
    states = [f"state {index}" for index in range(100)]
    files = make_files_with_features(make_photo_paths(states, 4))
    open_directory(write_directory(tmp_path, files))
    page.goto(f"{app_url}/train")
    train(page)
    load_page(page, app_url, "graph")

    boxes = page.locator(".node").evaluate_all(
        "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"
    )
    overlapping_pairs = [pair for pair in combinations(boxes, 2) if are_overlapping(*pair)]
    assert len(boxes) == 100
    assert not overlapping_pairs
