"""Units that can be killed, a link that can be cut, and the audit of what survived."""

import contextlib
import select
import socket
import socketserver
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

from fleetlens_backend.packing.pack_outs import pack_outs
from fleetlens_backend.store.database import Database
from support.command import exported
from support.programs import eventually


class SendingUnit:
    """Runs sending_unit.py, and keeps the name of every reading that it saved."""

    def __init__(self, name, folder, *brokers):
        self.command = [
            sys.executable,
            Path(__file__).with_name("sending_unit.py"),
            name,
            folder / name,
            *brokers,
        ]
        self.saved = set()
        self._listeners = []

    def start(self):
        self.process = subprocess.Popen(
            self.command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        self._listeners.append(threading.Thread(target=self._listen, args=(self.process.stdout,)))
        self._listeners[-1].start()

    def _listen(self, lines):
        with lines:
            for line in lines:
                self.saved.add(tuple(line.split()))

    def save_more(self, count=10):
        wanted = len(self.saved) + count
        eventually(lambda: len(self.saved) >= wanted)

    def drain(self):
        self.save_more(1)  # so it has started, and will catch the signal
        self.process.terminate()
        assert self.process.wait(120) == 0
        for listener in self._listeners:
            listener.join()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class Relay(socketserver.ThreadingTCPServer):
    """A way to a loopback port. Within `cut()` it swallows bytes, and those connections then break."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.target = ("127.0.0.1", port)
        self.url = f"mqtt://127.0.0.1:{self.server_address[1]}"
        self._is_cut = False

    @contextlib.contextmanager
    def cut(self):
        self._is_cut = True
        yield
        self._is_cut = False

    def finish_request(self, near, _address):
        with contextlib.suppress(OSError), socket.create_connection(self.target) as far:
            swallowed = False
            while self._is_cut or not swallowed:
                for end in select.select([near, far], [], [], 0.1)[0]:
                    if not (data := end.recv(65536)):
                        return
                    swallowed |= self._is_cut
                    if not swallowed:
                        (far if end is near else near).sendall(data)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def audit(sending_units, url, webhook):
    """Let the units finish, then check that nothing was lost, doubled or left untold. Returns the counts."""
    for sending_unit in sending_units:
        sending_unit.drain()
    rows = exported("readings", "--database", url)
    stored = Counter((row["unit"], row["run"], row["seq"]) for row in rows)
    assert max(stored.values()) == 1
    assert set().union(*(sending_unit.saved for sending_unit in sending_units)) <= stored.keys()

    with contextlib.closing(Database(url)) as database:
        tallies = {
            (out.lot.line, label): count
            for out in pack_outs(database)
            for label, count in out.counts.items()
            if count
        }
    assert tallies == Counter((row["line"], row["label"]) for row in rows if row["kind"] == "mango")

    risky = sorted(row["machine"] for row in rows if row["label"] == "Down")
    assert risky
    assert sorted(row["machine"] for row in exported("incidents", "--database", url)) == risky

    def all_told():
        told = " ".join(post["title"] + post["message"] for post in list(webhook.posts))
        return all(machine in told for machine in risky)

    eventually(all_told, 90)
    return len(rows), len(risky)
