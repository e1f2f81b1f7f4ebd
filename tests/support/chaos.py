"""A seeded run of faults against real units, Mosquitto, a backend and its database."""

import random
import re
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from support.command import Running
from support.faults import Relay, SendingUnit, audit
from support.programs import eventually, program
from support.servers import Mosquitto, Postgres
from support.webhook import Webhook


@contextmanager
def killed(part):
    part.kill()
    yield
    part.start()


@contextmanager
def disk_full(part):
    """Every write to a file fails. A size limit does that to one program, and needs no mount."""
    account = (
        {"user": part.options["user"], "cwd": "/"} if isinstance(part, Postgres) and part.options else {}
    )

    def limit(size):
        main = psutil.Process(part.process.pid)
        for process in [main, *main.children(recursive=True)]:
            # Only a process's own user may set its limits. One that has just ended needs none.
            subprocess.run(
                [program("prlimit"), f"--pid={process.pid}", f"--fsize={size}:"],
                capture_output=True,
                **account,
            )

    limit(0)
    assert re.search(r"Max file size +0 ", Path(f"/proc/{part.process.pid}/limits").read_text())
    yield
    limit("unlimited")
    if isinstance(part, Postgres):  # it may yet give up, and its readiness check then starts it again
        eventually(part.is_ready)
    elif part.process.poll() is not None:  # as systemd would
        part.kill()
        part.start()


def run_faults(folder, count, seed, on_postgres):
    """Returns how often each fault struck, and the readings and incidents that the audit found whole."""
    with ExitStack() as stack:
        webhook, broker = stack.enter_context(Webhook()), stack.enter_context(Mosquitto(folder))
        relay = stack.enter_context(Relay(broker.port))
        postgres = stack.enter_context(Postgres()) if on_postgres else None
        url = postgres.new_database() if postgres else f"sqlite:///{folder}/chaos.db"
        options = ["--data", folder, "--database", url, "--broker", broker.url, "--notify", webhook.url]
        backend = stack.enter_context(Running("serve", *options, "--alert-wait", 0, "--no-dashboard"))
        sending_units = [
            stack.enter_context(SendingUnit(f"unit-{number}", folder, relay.url)) for number in range(2)
        ]
        rng = random.Random(seed)
        faults = {
            "unit killed": lambda: killed(rng.choice(sending_units)),
            "broker killed": lambda: killed(broker),
            "backend killed": lambda: killed(backend),
            "link cut": relay.cut,
            "unit's disk full": lambda: disk_full(rng.choice(sending_units)),
            "database's disk full": lambda: disk_full(postgres or backend),
            **({"PostgreSQL killed": lambda: killed(postgres)} if postgres else {}),
        }
        # Whole shuffled rounds, so that even a short run meets every fault.
        plan = [name for _ in range(count) for name in rng.sample(list(faults), len(faults))][:count]
        for name in plan:
            rng.choice(sending_units).save_more(rng.randrange(1, 60))
            with faults[name]():
                time.sleep(rng.uniform(0, 0.8))
            backend.wait_for("Ready")
        return Counter(plan), *audit(sending_units, url, webhook)
