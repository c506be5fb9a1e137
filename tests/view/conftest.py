"""A real browser. Every test that uses it also fails on a script error or a request beyond the file."""

import os
import shutil
from importlib.util import find_spec

import pytest

import kinlink as kl


@pytest.fixture(scope="session")
def lacks():
    """Skips a test for want of a program, unless this is CI, where nothing may go untested."""

    def lacks(what):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"This test needs {what}.")

    return lacks


@pytest.fixture(scope="module")
def browser(lacks):
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if (program := next(found, None)) is None or find_spec("playwright") is None:
        lacks("Playwright, and Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report of a result, or a page that is written already."""
    page, faults = browser.new_page(viewport={"width": 1200, "height": 800}, offline=True), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on(
        "request", lambda asked: asked.url.startswith(("file:", "data:", "blob:")) or faults.append(asked.url)
    )

    def show(result, **options):
        if not isinstance(result, os.PathLike):
            kl.write_report(result, tmp_path / "report.html", **options)
            result = tmp_path / "report.html"
        page.goto(result.as_uri())
        return page

    yield show
    page.close()
    assert faults == []
