"""Configuring Mosquitto for a network: TLS, an account for each unit, and topics kept apart."""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from fleetlens_broker.hosting.accounts import BACKEND
from fleetlens_broker.hosting.folder import BrokerFolder
from fleetlens_core.errors import FleetlensError
from fleetlens_core.files import write_atomically
from fleetlens_core.messages.topics import MAX_MESSAGE_BYTES, Down, Up, topic

TUNING = (
    "set_tcp_nodelay true",
    # Above our own limit, so that a message a little too large is answered with the reason.
    f"max_packet_size {4 * MAX_MESSAGE_BYTES}",
    # Room for a whole fleet's backlog to wait on the backend; the default is 1,000 messages.
    "max_queued_messages 200000",
    f"max_queued_bytes {256 * 2**20}",
)


def mosquitto_command(folder: BrokerFolder, listen: str, port: int, hosts: Sequence[str]) -> list[str]:
    """Write what Mosquitto needs in order to answer to `hosts`, and return the command that starts it."""
    program = shutil.which(
        "mosquitto", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])
    )
    if program is None:
        raise FleetlensError("--listen needs Mosquitto; on Debian or Ubuntu: sudo apt install mosquitto")
    certificate, key, acl, config = (
        folder.path / name for name in ("broker.pem", "broker.key", "acl", "mosquitto.conf")
    )
    if (before := folder.advertised()).ours:  # a backup may hold this and no certificate
        hosts = [*hosts, *(broker.host for broker in before.brokers)]
    folder.authority().issue(hosts, certificate, key)
    _write_lines(acl, _access_rules())
    _write_lines(
        config,
        [
            "# Written at each start; edits are lost.",
            # Started as root, Mosquitto would become a user who cannot read these files. Others ignore this.
            "user root",
            "log_dest stderr",
            "log_type error",
            "log_type warning",
            "allow_anonymous false",
            f"password_file {folder.accounts.path}",
            f"acl_file {acl}",
            *TUNING,
            f"listener {port} {listen}",
            # Otherwise a unit could evict the backend, or another unit, by taking its client id.
            "use_username_as_clientid true",
            f"certfile {certificate}",
            f"keyfile {key}",
        ],
    )
    return [program, "-c", str(config)]


def apparmor_advice(folder: BrokerFolder, root: Path = Path("/")) -> str | None:
    """The cure, where AppArmor confines Mosquitto to /etc/mosquitto and so keeps it from our files."""
    switch, profiles = root / "sys/module/apparmor/parameters/enabled", root / "etc/apparmor.d"
    name = next((each for each in ("mosquitto", "usr.sbin.mosquitto") if (profiles / each).exists()), None)
    if not (name and switch.exists() and switch.read_text().startswith("Y")):
        return None
    rule = shlex.quote(f'"{folder.path.resolve()}/*" r,')
    return (
        "If it cannot open its files, the cause is AppArmor. Let it read them:\n"
        f"  echo {rule} | sudo tee -a /etc/apparmor.d/local/{name}\n"
        f"  sudo apparmor_parser --replace /etc/apparmor.d/{name}"
    )


def _access_rules() -> list[str]:
    return [
        f"user {BACKEND}",
        *(f"topic read {topic('+', channel)}" for channel in Up),
        *(f"topic write {topic('+', channel)}" for channel in Down),
        *(f"pattern write {topic('%u', channel)}" for channel in Up),
        *(f"pattern read {topic('%u', channel)}" for channel in Down),
    ]


def _write_lines(path: Path, lines: Sequence[str]) -> None:
    write_atomically(path, "".join(f"{line}\n" for line in lines).encode())
