"""Where the demo's alerts go: a loopback webhook that prints them, in place of a technician's phone."""

import json
import secrets
import textwrap
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fleetlens_broker.address import LOOPBACK


def narrate(text: str) -> None:
    print(f"{time.strftime('%H:%M:%S')}  {text}", flush=True)


@contextmanager
def webhook(switched_on: threading.Event) -> Iterator[str]:
    """Yields its Apprise address. Alerts wait until it is switched on."""
    path = f"/{secrets.token_hex(8)}"  # so that a web page cannot write on the user's terminal

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            if self.path == path:
                alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                switched_on.wait(2)
                narrate(f"Alert: {alert['title']}\n{textwrap.indent(alert['message'], ' ' * 12)}")
            self.send_response(204 if self.path == path else 404)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name="webhook", daemon=True).start()
        try:
            yield f"json://{LOOPBACK}:{server.server_port}{path}"
        finally:
            server.shutdown()
