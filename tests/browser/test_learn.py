"""The Learn page."""

from playwright.sync_api import expect

from gfdl.ui.panels.learn.steps import STEPS
from scripts.browser_driver import click_button, wait_until_drawn
from tests.browser.helpers import read_canvas

PROJECTOR_VIEWPORT = {"width": 1280, "height": 720}


def test_every_step_is_interactive_and_fits_projector_viewport(page, app_url):
    page.set_viewport_size(PROJECTOR_VIEWPORT)
    page.goto(f"{app_url}/learn")
    slider = page.get_by_role("slider")
    canvas = page.locator(".scene canvas").first
    for step in STEPS:
        expect(page.get_by_role("heading", name=step.title)).to_be_visible()
        wait_until_drawn(page, "learn")
        if step.build_figure:
            frame_count = len(step.build_figure()["labels"])
            expect(slider).to_have_attribute("max", str(frame_count - 1))

        slider.fill("0")
        first_frame = read_canvas(canvas)
        slider.fill("3")
        assert read_canvas(canvas) != first_frame
        assert slider.bounding_box()["y"] < 690

        page.get_by_text("The equation").click()
        expect(page.locator(".katex-display")).to_be_visible()
        expect(page.locator(".katex-error")).to_have_count(0)
        if step.build_figure:
            slider.press("PageDown")
        else:
            click_button(page, "Watch it move")
    wait_until_drawn(page, "geodesic")
