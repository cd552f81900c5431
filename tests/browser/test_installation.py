"""The first start of the app, installed outside the checkout, without network access."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from playwright.sync_api import expect

from scripts.browser_driver import READY_SELECTORS, find_free_port
from tests.browser.helpers import load_page

REPOSITORY_ROOT = Path(__file__).parents[2]
# Runs when the new environment's interpreter starts. It reuses this environment's dependencies,
# which take gigabytes, and raises on an import of torch or an outgoing connection.
STARTUP_HOOK = """
import sys
sys.path.append({site_packages!r})

def reject_torch_and_network(event, arguments):
    if event == "import" and arguments[0] == "torch":
        raise RuntimeError("torch was imported")
    if event == "socket.connect":
        raise RuntimeError(f"a connection was opened to {{arguments[1]}}")

sys.addaudithook(reject_torch_and_network)
"""


def build_wheel(output_directory):
    command = [sys.executable, "-m", "build", "--outdir", output_directory, REPOSITORY_ROOT]
    subprocess.run(command, check=True)
    return next(output_directory.glob("*.whl"))


def create_git_repository(output_directory):
    """Commit a copy of the working tree in `output_directory`, and return its pip URL."""
    ignore = shutil.ignore_patterns(".git", ".venv", ".*_cache", "node_modules")
    shutil.copytree(REPOSITORY_ROOT, output_directory, ignore=ignore)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "Test"]):
        subprocess.run(["git", *identity, *command], cwd=output_directory, check=True)
    return f"git+{output_directory.as_uri()}"


def install_package(source, environment_directory):
    """Install `source` into a new `environment_directory`, and return its `gfdl` command."""
    venv.create(environment_directory, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", environment_directory / "bin/python"]
    subprocess.run([*pip, "install", "--no-deps", source], check=True)
    site_directory = next(environment_directory.glob("lib/*/site-packages"))
    hook_source = STARTUP_HOOK.format(site_packages=sysconfig.get_path("purelib"))
    (site_directory / "startup_hook.py").write_text(hook_source)
    (site_directory / "startup_hook.pth").write_text("import startup_hook")
    return environment_directory / "bin/gfdl"


def assert_page_renders(page, app_url, page_name):
    is_home_page = page_name == ""
    page.emulate_media(reduced_motion="no-preference" if is_home_page else "reduce")
    load_page(page, app_url, page_name)
    if is_home_page:
        expect(page.get_by_text("rendered by a program")).to_be_visible()
        expect(page.locator(".badge")).to_contain_text("rotten")  # Reached by autoplay.
    expect(page.get_by_test_id("stAlert")).to_have_count(0)
    page.goto("about:blank")


def test_wheel_serves_every_page_on_offline_cold_start(page, run_dedicated_app, tmp_path, home):
    wheel_path = build_wheel(tmp_path / "source")
    command = install_package(wheel_path, tmp_path / "venv")
    port = find_free_port()  # One origin for every start, so that the HTTP cache is reused.
    for page_name in READY_SELECTORS:
        with run_dedicated_app(command=command, port=port, HF_HOME=str(home)) as app_url:
            assert_page_renders(page, app_url, page_name)
        assert "Error" not in (home / "log").read_text()


def test_git_install_serves_every_page_offline(page, run_dedicated_app, tmp_path, home):
    git_url = create_git_repository(tmp_path / "source")
    command = install_package(git_url, tmp_path / "venv")
    with run_dedicated_app(command=command, HF_HOME=str(home)) as app_url:
        for page_name in READY_SELECTORS:
            assert_page_renders(page, app_url, page_name)
    assert "Error" not in (home / "log").read_text()
