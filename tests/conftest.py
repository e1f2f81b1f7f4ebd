import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.servers import Mosquitto, Postgres
from support.webhook import Webhook

# Tests run side by side, and PyTorch's threads would spin while they wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "fleetlens",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("fleetlens")


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch, tmp_path_factory):
    """Keep every test away from the settings and data of whoever runs it."""
    for name in [name for name in os.environ if name.startswith("FLEETLENS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.getbasetemp() / "user-data"))


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public photo sets are not beside the checkout")
    return folder


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture(scope="session")
def postgres():
    # Each test's database is 8 MB in hundreds of files, which are slow to delete from a disk.
    memory = Path("/dev/shm")
    roomy = memory.is_dir() and shutil.disk_usage(memory).free > 2**31
    with Postgres("fsync=off", inside=memory if roomy else None) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """Where a new database can be made, once of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'data' / 'fleetlens.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def database(database_url):
    from fleetlens_backend.store.database import Database

    with Database(database_url) as opened:
        yield opened


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server
