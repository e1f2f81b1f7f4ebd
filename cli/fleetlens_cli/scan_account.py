"""Under which name, and through which broker, scans reach the backend."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from fleetlens_broker.address import BrokerAddress
from fleetlens_broker.hosting.accounts import BACKEND
from fleetlens_broker.hosting.folder import BrokerFolder
from fleetlens_core.files import write_atomically
from fleetlens_core.messages.topics import is_unit_name
from fleetlens_device.kinds.phone.unit import Phone
from fleetlens_device.settings import UnitSettings


def make_phone(
    data: Path, user: Literal["phone", "scan"], named: Sequence[BrokerAddress], own_url: str | None = None
) -> Phone:
    """The dashboard's "phone" and the command's "scan" are two units, so that both can run at once.

    The broker is `own_url` (--scan-broker), or else those `named`, or else those that units are given.
    """
    folder = BrokerFolder(data)
    state = data / "scans" / user
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A standby server has a folder of its own, and its unit must not be taken for a clone of this one.
    name = _kept(state / "name", f"{user}-{secrets.token_hex(2)}")
    advertised = folder.advertised()
    brokers = list(named or advertised.brokers)
    if own_url:
        brokers = [BrokerAddress.parse(own_url, brokers[0].authority)]
    first = brokers[0]
    if first.username == BACKEND or (advertised.ours and first.tls and not first.username):
        password_file = state / "password"
        if name not in folder.accounts.units() or not password_file.exists():
            write_atomically(password_file, folder.accounts.issue(name).encode())
        if not named:  # the name that units are given may not lead here from here
            brokers.append(replace(first, host="localhost"))
        authority = first.authority or folder.authority().certificate.read_text()
        password = password_file.read_text()
        brokers = [replace(each, username=name, password=password, authority=authority) for each in brokers]
    elif (own_url or user == "scan") and first.username and is_unit_name(first.username):
        name = first.username  # an account given for scans may have only the topics of its own name
    settings = UnitSettings(unit=name, kind="handheld", brokers=list(map(str, brokers)), state=str(state))
    return Phone(settings, [replace(each, client_id=None) for each in brokers])  # that is the backend's


def _kept(path: Path, new: str) -> str:
    if not path.exists():
        write_atomically(path, new.encode())
    return path.read_text().strip()
