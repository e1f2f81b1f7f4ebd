"""The process that looks at the dashboard's photos: how it is launched, and its start.

It is apart so that neither backend nor dashboard loads a model, or falls with a picture's decoder.
"""

import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from fleetlens_broker.address import BrokerAddress
from fleetlens_cli.supervisor import Program, Supervisor

if TYPE_CHECKING:
    from fleetlens_device.kinds.phone.unit import Phone

_VARIABLE = "FLEETLENS_SCANNER_PROCESS"  # a command line would show the broker's password to everyone


class _Settings(msgspec.Struct):
    socket: str
    data: str
    brokers: list[BrokerAddress]
    own_url: str | None


class Scanner:
    def __init__(self, data: Path, own_url: str | None = None) -> None:
        """`own_url` is --scan-broker."""
        self._data, self._own_url = data, own_url and BrokerAddress.parse(own_url).url()
        # Only its owner can enter such a folder. The data folder's path may be too long for a socket's.
        self._folder = tempfile.TemporaryDirectory(prefix="fleetlens-")
        self.socket = Path(self._folder.name, "scanner")

    def launch(self, supervisor: Supervisor, brokers: Sequence[BrokerAddress]) -> None:
        """`brokers` are the backend's. With none, it takes those that units are given."""
        settings = _Settings(str(self.socket), str(self._data.absolute()), list(brokers), self._own_url)
        environment = {_VARIABLE: msgspec.json.encode(settings).decode()}
        command = [sys.executable, "-P", "-m", "fleetlens_cli.scanner"]
        supervisor.hold(self._folder)
        supervisor.launch(Program("scanner", command, environment=environment, socket=self.socket))


def main() -> None:
    from fleetlens_device.commands.unit import spare_threads
    from fleetlens_device.kinds.phone.service import PhoneService

    settings = msgspec.json.decode(os.environ.pop(_VARIABLE), type=_Settings)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    spare_threads()

    def open_phone() -> "Phone":
        from fleetlens_cli.scan_account import make_phone

        return make_phone(Path(settings.data), "phone", settings.brokers, settings.own_url)

    with PhoneService(Path(settings.socket), open_phone) as service:
        if Path(settings.data, "scans", "phone").exists():
            service.wake()  # readings may have been left waiting
        service.serve_forever()


if __name__ == "__main__":
    main()
