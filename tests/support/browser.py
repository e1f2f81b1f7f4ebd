"""The dashboard's own process, and Chromium to look at it."""

import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from fleetlens_dashboard.launch import DashboardSettings
from support.programs import eventually, free_port, is_listening, program

DESK = {"viewport": {"width": 1440, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
NARROW = PHONE | {"viewport": {"width": 360, "height": 740}}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE_MS = 60_000


@contextmanager
def dashboard(database, **options):
    """Yields its process, which has the address as `url`."""
    settings = DashboardSettings(
        database.url.render_as_string(hide_password=False), port=free_port(), **options
    )
    with subprocess.Popen(
        [sys.executable, "-m", "fleetlens_dashboard"], env=settings.environment()
    ) as process:
        try:
            eventually(lambda: is_listening(settings.port) or process.poll() is not None, 90)
            process.url = f"http://127.0.0.1:{settings.port}"
            yield process
        finally:
            process.kill()


@contextmanager
def chromium():
    path = program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=QUIET) as browser,
    ):
        yield browser


@contextmanager
def visit(browser, url, device=DESK, **options):
    """A page in a fresh profile. It must neither throw nor so much as try to fetch from another server."""
    with browser.new_context(**device, **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        page, complaints, hosts = context.new_page(), [], set()
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on(
            "console", lambda line: "Content Security Policy" in line.text and complaints.append(line.text)
        )
        page.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
        page.goto(url)
        yield page
        assert complaints == []
        assert hosts - {""} == {urlsplit(url).netloc or urlsplit(page.url).netloc}


def card(page, title):
    """While a page is redrawn, the old card lingers below the new one for a moment."""
    return page.get_by_role("region", name=title, exact=True).first


def fits_its_width(page):
    return page.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= main.clientWidth")
