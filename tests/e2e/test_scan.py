import json
import stat
from contextlib import ExitStack
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path

import onnx
import pytest
from playwright.sync_api import expect

from fleetlens_backend.access.accounts import add_account
from fleetlens_backend.learning.pictures import pictures_of_incident
from fleetlens_backend.learning.rollout import publish
from fleetlens_backend.store.database import Database
from fleetlens_backend.vending.layouts import layout_of, save_layout
from fleetlens_core.errors import FleetlensError
from fleetlens_core.scanning.calls import Look, Preview, Save, ask
from fleetlens_core.scanning.review import Review
from fleetlens_models.runtime import shipped_path
from support.browser import PHONE, card, chromium, fits_its_width, visit
from support.command import Running, exported, fleetlens
from support.programs import eventually, free_port, program
from support.scan_photos import NAMES, cabinet, photo
from support.scanning import scanner_of, upload

PASSWORD = "correct horse"
QUIET = ("--metrics", "127.0.0.1:0")


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLENS_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    Path("down.jpg").write_bytes(photo(cabinet(B3=180)))
    Path("turned.jpg").write_bytes(photo(cabinet()))
    with Database.in_folder(tmp_path / "data") as database:
        yield database


def trays(count):
    return [[(f"{letter}{place}", "right") for place in range(1, 6)] for letter in "ABCDE"[:count]]


def incidents():
    return [(row["slot"], row["state"], row["resolved_by"]) for row in exported("incidents")]


def test_the_command_asks_stores_and_resolves(data):
    def scan(*words, **options):
        return fleetlens("scan", *words, "--machine", "VM-1", "--by", "sam", **options)

    early = scan("down.jpg", "--yes", "--out", "seen.png", check=False)
    assert (early.returncode, "fleetlens serve" in early.stderr, Path("seen.png").exists()) == (1, True, True)
    with Running("serve", "--no-dashboard", "--broker-port", 0, *QUIET):
        declined = scan("down.jpg", input="n\n")
        assert "Turn 1" in declined.stdout
        assert layout_of(data, "VM-1").is_new

        assert "Stored 20 readings of VM-1: 1 to turn" in scan("down.jpg", input="y\n").stdout
        assert layout_of(data, "VM-1").trays == trays(4)
        Path("old.jpg").write_bytes(photo(cabinet(), datetime.now() - timedelta(minutes=3)))
        assert "Newer readings stand" in scan("old.jpg", "--yes").stderr
        assert incidents() == [("B3", "open", "")]

        lines = list(map(json.loads, scan("turned.jpg", "--yes", "--json").stdout.splitlines()))
        assert [line["slot"] for line in lines if line["stored"]] == NAMES
        assert [line["slot"] for line in lines if line["state"] == "fixed"] == ["B3"]
        assert incidents() == [("B3", "resolved", "sam")]
        assert [picture.label for picture in pictures_of_incident(data, 1)] == ["Down", "Up"]

        save_layout(data, "VM-1", trays(5), "sam")
        unsure = scan("down.jpg", "--yes", check=False)
        assert (unsure.returncode, unsure.stderr.count("In doubt, and not stored")) == (1, 4)
        scan("down.jpg", input="b1\ny\n")
        assert incidents()[-1] == ("C3", "open", "")


@pytest.mark.parametrize("how", ["own broker", "apart"])
def test_scans_reach_the_backend_however_the_server_is_run(data, request, how):
    with ExitStack() as stack:
        if how == "own broker":
            url = request.getfixturevalue("mosquitto").url
            server = stack.enter_context(Running("serve", "--broker", url, "--port", 0, *QUIET))
        else:  # as docker-compose.yml does it, with the backend's account in fleetlens.toml
            program("mosquitto")
            address = f"127.0.0.1:{free_port()}"
            fleetlens(
                "init", "--postgres-at", "unused:1", "--broker-at", address, "--postgres-password", "secret"
            )
            settings = Path("data/fleetlens.toml")
            settings.write_text(settings.read_text().partition("\n")[2])  # SQLite will do
            stack.enter_context(Running("broker", "--listen", address))
            stack.enter_context(Running("serve", "--no-dashboard", *QUIET))
            server = stack.enter_context(Running("dashboard", "--port", 0))
        status, scan = upload(server.named("dashboard"), Path("down.jpg").read_bytes(), machine="VM-1")
        assert status == 200
        for _ in range(2):
            assert (
                ask(scanner_of(server), Save(scan, "Operator", layout_of(data, "VM-1")), Review).saved
                == "yes"
            )
        fleetlens("scan", "turned.jpg", "--machine", "vm-1", "--yes", "--by", "sam")
        assert incidents() == [("B3", "resolved", "sam")]
        assert len(exported("readings")) == 40


def test_a_scan_is_judged_by_the_published_model(data):
    model = onnx.load(shipped_path("spiral"))
    model.doc_string = "retrained"
    content = model.SerializeToString()
    publish(data, content, "spiral", "retrained")
    with Running("serve", "--no-dashboard", "--broker-port", 0, *QUIET):
        fleetlens("scan", "down.jpg", "--machine", "VM-1", "--yes")
        assert {row["model"] for row in exported("readings")} == {f"spiral-{sha256(content).hexdigest()[:4]}"}


def test_only_the_dashboards_own_pages_and_user_reach_the_scanner(data):
    content = Path("down.jpg").read_bytes()
    with Running("serve", "--broker-port", 0, "--port", 0, *QUIET) as server:
        url, socket = server.named("dashboard"), scanner_of(server)
        assert stat.S_IMODE(Path(socket).parent.stat().st_mode) == 0o700
        for headers, status in (
            ({"Origin": "https://elsewhere.example"}, 403),
            ({"Content-Type": "text/plain"}, 415),
            ({"Content-Length": str(60 * 2**20)}, 413),
        ):
            assert upload(url, b"photo", headers, machine="VM-1")[0] == status
        assert upload(url, b"a list", machine="VM-1", name="list.txt")[1].startswith("list.txt: not a whole")
        assert upload(url, b"photo")[0] == 422

        _, scan = upload(url, content, machine="VM-1")
        assert ask(socket, Preview(scan, "Operator", 0), bytes).startswith(b"\xff\xd8")
        for by, machine in (("someone else", "VM-1"), ("Operator", "VM-2")):
            with pytest.raises(FleetlensError, match="no longer held"):
                ask(socket, Look(scan, by, layout_of(data, machine)), Review)
        assert server.interrupt() == 0
    assert not Path(socket).parent.exists()


def test_a_technician_scans_corrects_saves_turns_and_scans_again_on_a_phone(data):
    program("mosquitto")
    add_account(data, "sam", PASSWORD, "technician")
    save_layout(data, "Gare #2", trays(5), "Operator")
    secured = ("--listen", f"127.0.0.1:{free_port()}", "--dashboard-listen", f"127.0.0.1:{free_port()}")
    with (
        Running("serve", *secured, *QUIET) as server,
        chromium() as browser,
        visit(browser, f"{server.named('dashboard')}/scan?machine=Gare+%232", PHONE) as page,
    ):
        assert upload(server.named("dashboard"), b"photo", machine="Gare #2")[0] == 401
        page.get_by_label("Name").fill("sam")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()

        blank = {"name": "wall.jpg", "mimeType": "image/jpeg", "buffer": photo(cabinet()[:200])}
        page.get_by_label("Take a photo").set_input_files(blank)
        expect(page.get_by_role("alert")).to_contain_text("no coil can be made out")
        page.get_by_label("Take a photo").set_input_files("down.jpg")
        expect(page.get_by_text("No coil's slot is certain yet")).to_be_visible()
        page.get_by_role("button", name=": In doubt").first.tap()
        page.get_by_role("dialog").get_by_role("button", name="B1", exact=True).tap()
        expect(card(page, "To turn")).to_contain_text("C3 Turn 1")
        page.get_by_role("link", name="Done").tap()
        expect(page.get_by_role("dialog")).to_be_hidden()
        page.reload()
        page.get_by_role("button", name="Save 20 readings").tap()
        expect(page.get_by_text("Saved 20 readings")).to_be_visible()
        assert fits_its_width(page)
        assert incidents() == [("C3", "open", "")]

        page.get_by_label("Scan again").set_input_files("turned.jpg")
        page.get_by_role("button", name=": In doubt").first.tap()
        page.get_by_role("dialog").get_by_role("button", name="B1", exact=True).tap()
        expect(card(page, "Fixed")).to_contain_text("C3")
        page.get_by_role("link", name="Done").tap()
        page.get_by_role("button", name="Save 20 readings").tap()
        eventually(lambda: all(pictures_of_incident(data, 1)), 60)
        assert incidents() == [("C3", "resolved", "sam")]
