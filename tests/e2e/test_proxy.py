"""The dashboard behind real nginx with HTTPS, set up as deploy/nginx.conf says."""

import ssl
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from fleetlens_backend.access.accounts import add_account
from fleetlens_backend.store.database import Database
from fleetlens_broker.hosting.authority import Authority
from fleetlens_dashboard.web.guessing import FREE_TRIES
from support.browser import chromium, visit
from support.command import Running
from support.programs import free_port, program
from support.servers import Server

PASSWORD = "correct horse"
PROXY = "127.0.0.9"  # which is trusted only because it is named


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    nginx, folder = program("nginx"), tmp_path_factory.mktemp("proxy")
    outer, inner = free_port(), free_port()
    authority = Authority(folder)
    authority.issue(["127.0.0.1"], folder / "fullchain.pem", folder / "privkey.pem")
    shipped = (Path(__file__).parents[2] / "deploy" / "nginx.conf").read_text()
    shipped = shipped.replace("listen 443", f"listen 127.0.0.1:{outer}")
    shipped = shipped.replace("/etc/letsencrypt/live/fleet.example.com", str(folder))
    shipped = shipped.replace(":8501;", f":{inner}; proxy_bind {PROXY};")
    scratch = "".join(
        f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/log; events {{}}"
        f"http {{ access_log off; {scratch}\n{shipped} }}"
    )
    with Database.in_folder(folder / "data") as database:
        add_account(database, "office", PASSWORD)
    url = f"https://127.0.0.1:{outer}"
    with (
        Running(
            "dashboard", "--data", folder / "data", "--port", inner, "--public-url", url, "--proxy", PROXY
        ),
        Server([nginx, "-e", folder / "log", "-c", folder / "nginx.conf"], outer),
    ):
        trust = ssl.create_default_context(cafile=authority.certificate)
        yield SimpleNamespace(url=url, outer=outer, inner=inner, trust=trust)


def test_signing_in_the_websocket_uploads_and_downloads_all_pass(site):
    # Over nginx's default limit of 1 MB.
    rows = "machine,slot,note\n" + "".join(f"VM-1,{slot},{'x' * 50_000}\n" for slot in range(40))
    with (
        chromium() as browser,
        visit(browser, f"{site.url}/settings?show=import", ignore_https_errors=True) as page,
    ):
        page.get_by_label("Name").fill("office")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        file = {"name": "list.csv", "mimeType": "text/csv", "buffer": rows.encode()}
        page.locator("input[type=file]").set_input_files(file)
        page.get_by_role("button", name="Import", exact=True).click()
        expect(page.get_by_text("added 1 machine and 40 coils")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("link", name="The present machines").click()
        assert download.value.path().read_text().count("VM-1") == 40
        assert any(each["secure"] for each in page.context.cookies() if "fleetlens" in each["name"])


def test_wrong_passwords_slow_only_the_visitor_who_gave_them(site):
    def status(visitor, name, password="wrong", claims="", direct=False):
        connection = (
            HTTPConnection("127.0.0.1", site.inner, source_address=(visitor, 0))
            if direct
            else HTTPSConnection("127.0.0.1", site.outer, source_address=(visitor, 0), context=site.trust)
        )
        headers = {"Content-Type": "application/x-www-form-urlencoded", "X-Forwarded-For": claims}
        connection.request("POST", "/sign-in", urlencode({"name": name, "password": password}), headers)
        with connection.getresponse() as response:
            connection.close()
            return response.status

    for n in range(FREE_TRIES["address"]):
        assert status("127.0.0.2", f"name-{n}", claims=f"192.0.2.{n}") == 401
    assert status("127.0.0.2", "another") == 429
    assert status("127.0.0.2", "another", claims="192.0.2.99", direct=True) == 429
    assert status("127.0.0.3", "office", PASSWORD) == 303
