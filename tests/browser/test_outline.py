"""The outline of an uploaded photo, and its editor."""

from playwright.sync_api import expect

from scripts.browser_driver import click_button, wait_until_drawn
from tests.factories import make_cluttered_scene

LEFT_FRUIT, RIGHT_FRUIT = (0.25, 0.55), (0.75, 0.5)  # Fractions of the scene's sides.


def expect_outlined_fruit(page, expected):
    """Wait until the outline contains the left and the right fruit as the pair `expected` says."""
    page.wait_for_function(
        """([contour, points, expected]) => points.every(([x, y], index) =>
            contour.isPointInFill(new DOMPoint(1000 * x, 1000 * y)) === expected[index])""",
        arg=[page.locator(".contour").element_handle(), [LEFT_FRUIT, RIGHT_FRUIT], expected],
    )


def click_point(outline, point):
    box = outline.bounding_box()
    outline.click(position={"x": point[0] * box["width"], "y": point[1] * box["height"]})


def test_pointer_and_keyboard_edit_the_outline_and_the_prediction(page, app_url, tmp_path):
    image, _ = make_cluttered_scene()
    image.save(tmp_path / "two.png")
    page.goto(f"{app_url}/geodesic?view=real")
    wait_until_drawn(page, "geodesic")
    page.get_by_role("button", name="Your photo").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "two.png")
    outline = page.get_by_role("application", name="Outline")
    expect(outline).to_be_visible(timeout=90_000)
    page.keyboard.press("Escape")
    expect_outlined_fruit(page, [True, True])

    click_point(outline, RIGHT_FRUIT)
    expect_outlined_fruit(page, [True, False])
    expect(page.get_by_text("predicted unripe")).to_be_visible()

    page.get_by_role("radio", name="Pick one").click()
    expect(page.get_by_text("Click the one that should change")).to_be_visible()
    click_point(outline, RIGHT_FRUIT)
    expect_outlined_fruit(page, [False, True])
    expect(page.get_by_text("predicted unripe")).to_be_hidden()

    for key in [*["Shift+ArrowLeft"] * 5, "Enter"]:  # From the last click to the left fruit.
        page.keyboard.press(key)
    expect_outlined_fruit(page, [True, False])
    click_button(page, "Undo")
    expect_outlined_fruit(page, [False, True])
