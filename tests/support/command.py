"""Running the `fleetlens` command as its users do."""

import csv
import io
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from support.programs import eventually
from support.servers import kill_tree

FLEETLENS = str(Path(sys.executable).with_name("fleetlens"))


def fleetlens(*words, check=True, env=None, **options):
    result = subprocess.run(
        [FLEETLENS, *map(str, words)], capture_output=True, text=True, env=os.environ | (env or {}), **options
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def exported(what, *words, **options):
    return list(
        csv.DictReader(io.StringIO(fleetlens("export", what, *words, **options).stdout.lstrip("\ufeff")))
    )


class Running:
    """A long-running command. A `with` block waits for it to print `until`, and kills it at the end."""

    def __init__(self, *words, until="Ready", program=FLEETLENS, env=None, **options):
        self.command = [program, *map(str, words)]
        self.until = until
        self.options = options | {"env": os.environ | (env or {})}

    def start(self):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.DEVNULL, stdout=self._log, stderr=subprocess.STDOUT, **self.options
        )
        return self

    @property
    def output(self):
        return os.pread(self._log.fileno(), 2**24, 0).decode()

    def wait_for(self, pattern, seconds=90):
        """The first match in its output."""
        eventually(lambda: re.search(pattern, self.output, re.M) or self.process.poll() is not None, seconds)
        match = re.search(pattern, self.output, re.M)
        assert match, f"it stopped without printing {pattern!r}:\n{self.output}"
        return match

    def named(self, part):
        """Where the Ready line says that the dashboard, broker or metrics are."""
        return self.wait_for(rf"^Ready.*\b{part} (\S+)")[1]

    def interrupt(self):
        """Ctrl-C, and the exit status."""
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)

    def kill(self):
        if self.process.poll() is None:
            kill_tree(self.process)

    def __enter__(self):
        self.start()
        try:
            self.wait_for(self.until)
        except BaseException as failure:
            self.__exit__(failure)
            raise
        return self

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(self.output)
        self._log.close()
