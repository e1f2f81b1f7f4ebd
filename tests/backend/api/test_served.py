"""The API as `fleetlens serve` offers it, on the dashboard's port."""

import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fleetlens_backend.access.accounts import add_account
from fleetlens_backend.access.tokens import add_token
from fleetlens_backend.packing.lots import open_lot
from fleetlens_backend.store.database import Database
from support.alerting import coil, mango, report
from support.api import Client
from support.command import Running
from support.programs import eventually, free_port
from support.responder import Field

MANUAL = Path(__file__).parents[3] / "docs" / "api.md"


@pytest.fixture
def sqlite(tmp_path):
    with Database.in_folder(tmp_path / "data") as database:
        yield database


def serving(tmp_path, port, *more):
    return Running("serve", "--data", tmp_path / "data", "--port", port, "--broker-port", free_port(), *more)


def test_the_manuals_example_opens_and_closes_a_ticket(tmp_path, sqlite, webhook):
    port = free_port()
    example = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.S)[1].replace("8501", str(port))
    with serving(tmp_path, port, "--events", webhook.events_url), Client(f"http://localhost:{port}") as api:
        report(sqlite, coil())
        with Running("-uc", example, program=sys.executable, until="Open ticket 1: VM-1, slot B4") as tickets:
            eventually(lambda: api.get("/incidents/1").json()["acknowledged_by"] == "Tickets")
            report(sqlite, coil(label="Up"))
            tickets.wait_for("Close ticket 1: fixed")
        eventually(lambda: len(webhook.requests) == 3)
        assert [post["id"] for post in webhook.posts] == [event["id"] for event in api.everything("/events")]
        for foreign in ({"Origin": "http://example.com"}, {"Host": "example.com"}):
            refused = api.get("/incidents", headers=foreign)
            assert (refused.status_code, list(refused.json())) == (403, ["error"])


@pytest.mark.timeout(900)
def test_schemathesis_finds_no_fault(tmp_path, sqlite):
    report(sqlite, *(coil(slot=f"A{n}") for n in range(3)), mango())
    Field(sqlite, pause=0).beat("cam-1", machine="VM-1")
    open_lot(sqlite, "Line 1", "L-1", at=time.time() - 60)
    add_account(sqlite, "operator", "long enough")
    port, token = free_port(), add_token(sqlite, "Schemathesis")
    with serving(tmp_path, port, "--public-url", "https://fleet.example.com"):
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"http://127.0.0.1:{port}/api/v1/openapi.json",
        ]
        command += ["--header", f"Authorization: Bearer {token}", "--checks", "all", "--seed", "1"]
        command += ["--max-examples", "5", "--phases", "coverage,fuzzing", "--generation-database", "none"]
        command += ["--suppress-health-check", "all"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-20_000:]
