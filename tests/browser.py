"""Opening a page in headless Chromium."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def opened_offline(path, width):
    """Also checks that the page fits the width, reports no error and requests nothing."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("needs Chromium")
    address, events = Path(path).absolute().as_uri(), []
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": width, "height": 800})
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(str(event)))
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        page.goto(address)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert events == [address]
