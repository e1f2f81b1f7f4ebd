"""The broker's part of the data folder: its secrets, and the address that new units are given."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from fleetlens_broker.address import LOOPBACK, PLAIN_PORT, BrokerAddress
from fleetlens_broker.hosting.accounts import BACKEND, Accounts
from fleetlens_broker.hosting.authority import Authority
from fleetlens_core.files import make_private_folder, write_atomically


class Advertised(msgspec.Struct):
    """Where units should connect, as of the last start."""

    brokers: list[BrokerAddress]
    ours: bool  # our Mosquitto, which takes the accounts that we issue


class BrokerFolder:
    def __init__(self, data: Path) -> None:
        self.path = data.absolute() / "broker"
        make_private_folder(self.path)
        self.accounts = Accounts(self.path)
        self._advertised = self.path / "advertised.json"

    def authority(self) -> Authority:
        return Authority(self.path)

    def secure_address(self, host: str, port: int) -> BrokerAddress:
        return BrokerAddress(host, port, tls=True, authority=self.authority().certificate.read_text())

    def backend_address(self, host: str, port: int) -> BrokerAddress:
        """Our Mosquitto, with the backend's account, which is made on first use."""
        secret = self.path / "backend.password"
        if not secret.exists():
            write_atomically(secret, self.accounts.issue(BACKEND).encode())
        return replace(self.secure_address(host, port), username=BACKEND, password=secret.read_text())

    def advertise(self, brokers: Sequence[BrokerAddress], *, ours: bool) -> None:
        # The backend's account can read every unit's topics, so it must never reach a unit.
        bare = [broker.without_account() for broker in brokers]
        write_atomically(self._advertised, msgspec.json.encode(Advertised(bare, ours)))

    def advertised(self) -> Advertised:
        """Before any start, the built-in broker at its usual port."""
        if not self._advertised.exists():
            return Advertised([BrokerAddress(LOOPBACK, PLAIN_PORT)], ours=False)
        return msgspec.json.decode(self._advertised.read_bytes(), type=Advertised)
