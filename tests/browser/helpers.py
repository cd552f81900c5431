"""Steps that several browser test modules share."""

import shutil

import pandas as pd

from gfdl.workspace.repository import get_local_repository
from scripts.browser_driver import click_button, download_file, wait_until_drawn

WHITE = (255, 255, 255)


def load_page(page, app_url, page_name):
    """Open `page_name` by its URL, and wait until it is drawn."""
    page.goto(f"{app_url}/{page_name}")
    wait_until_drawn(page, page_name)


def load_current_project():
    """Return the project that the app last opened, as it is on disk."""
    repository = get_local_repository()
    return repository.open(repository.get_last_opened())


def make_photo_paths(states, photo_count):
    """Return `photo_count` relative paths in the directory of each of `states`."""
    return [f"{state}/{index}.jpg" for state in states for index in range(photo_count)]


def copy_source_directory(photos, output_directory):
    """Copy the source of `photos` to `output_directory` as writable files, and return that."""
    return shutil.copytree(photos.sources[0].path, output_directory, copy_function=shutil.copyfile)


def download_csv(page, button_name):
    """Return the table that the button `button_name` downloads."""
    download = download_file(page, button_name)
    return pd.read_csv(download.path())


def save_shared_page(page, output_path):
    """Export the results as one HTML file at `output_path`, through the Share dialog."""
    click_button(page, "Share")
    click_button(page, "Make the page")
    download_file(page, "Save the file").save_as(output_path)


def read_canvas(canvas):
    """Return the pixels of the locator `canvas` as a data URL."""
    return canvas.evaluate("canvas => canvas.toDataURL()")


def is_image_decodable(image):
    """Return True once the locator `image` has decoded. Raises if it cannot be decoded."""
    return image.evaluate("image => image.decode().then(() => true)")


def locate_map_with_count(page, photo_count):
    """Return a locator that matches the map while it shows `photo_count` photos."""
    return page.locator(f".maps[data-shown='{photo_count}']")
