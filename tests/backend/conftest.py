import pytest

from support.intake import Sender


@pytest.fixture
def send(database):
    return Sender(database)
