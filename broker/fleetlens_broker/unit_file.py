"""The one file that a Pi needs: who it is, and how it reaches the broker."""

from dataclasses import replace

from msgspec import Struct

from fleetlens_broker.address import BrokerAddress
from fleetlens_core.messages.readings import Name
from fleetlens_core.messages.topics import check_unit_name
from fleetlens_core.vocabulary import UnitKind


class Enrolment(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The keys that `fleetlens unit add` writes. A unit's own settings extend them."""

    unit: str
    kind: UnitKind
    brokers: list[str]  # mqtt[s]://[USER:PASSWORD@]HOST:PORT, tried in turn
    authority: str | None = None  # the PEM certificate that vouches for the brokers
    client_id: Name | None = None  # for a broker that ties an account to one
    client_certificate: str | None = None  # the path of a PEM file, for a broker that asks for one
    client_key: str | None = None  # the path of its key, unless the same file holds it
    machine: Name | None = None  # for a mounted unit
    route: Name | None = None  # for a handheld
    line: Name | None = None  # for a line unit

    def __post_init__(self) -> None:
        check_unit_name(self.unit)
        if not self.brokers:
            raise ValueError("brokers: name at least one")
        if self.kind == "mounted" and not self.machine:
            raise ValueError("machine: name the one that this mounted unit sits in")
        if self.kind == "line" and not self.line:
            raise ValueError("line: name the one that this unit counts")

    def addresses(self) -> list[BrokerAddress]:
        return [
            replace(
                BrokerAddress.parse(url, self.authority),
                client_id=self.client_id,
                client_certificate=self.client_certificate,
                client_key=self.client_key,
            )
            for url in self.brokers
        ]
