import contextlib
import shutil

import pytest


@contextlib.contextmanager
def page_at(url, width=800, height=560):
    """Open a local page in Chromium; yield it and the list of requests that it makes."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    flags = ["--disable-background-networking", "--disable-quic", "--enable-unsafe-swiftshader"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=flags)
        page, requests = browser.new_page(viewport={"width": width, "height": height}), []
        page.set_default_timeout(45_000)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        yield page, requests
        browser.close()
