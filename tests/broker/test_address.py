import pytest

from fleetlens_broker.address import BrokerAddress, parse_brokers
from fleetlens_core.errors import FleetlensError


def test_an_account_survives_the_trip_through_a_url_and_is_never_shown():
    address = BrokerAddress("::1", 8883, True, "unit-1", "p@ss/w:rd#")
    assert BrokerAddress.parse(address.url()) == address
    assert str(address) == "mqtts://[::1]:8883"
    assert "p@ss" not in repr(address)


def test_the_port_follows_the_scheme():
    assert [BrokerAddress.parse(url).port for url in ("mqtt://host", "MQTTS://host/")] == [1883, 8883]


@pytest.mark.parametrize(
    "url",
    ["host:1883", "http://u:secret@host", "mqtt://u:secret@host:port", "mqtt://u:1/secret@host", "mqtt://"],
)
def test_a_bad_address_is_refused_without_repeating_its_password(url):
    with pytest.raises(FleetlensError, match="looks like mqtt://") as refusal:
        BrokerAddress.parse(url)
    assert "secret" not in str(refusal.value)


def test_an_authority_file_must_be_a_certificate(tmp_path):
    (tmp_path / "ca.pem").write_text("hello")
    with pytest.raises(FleetlensError, match="not a PEM certificate"):
        parse_brokers(["mqtts://host"], tmp_path / "ca.pem")
