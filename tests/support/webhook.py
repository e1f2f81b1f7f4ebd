"""A loopback web server that keeps the alerts and events that are posted to it."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Webhook(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/alerts"
        self.events_url = f"http://127.0.0.1:{self.server_port}/events"
        self.delay = 0  # seconds before it answers
        self.status = 200  # set it to 500 to play a failing service
        self.attempts = 0
        self.posts = []  # those accepted, each with the time that it came as "received"
        self.requests = []  # the headers and the body of each of those

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = 200 if self.path == "/moved" else self.server.status
        self.server.attempts += 1
        if status == 200:
            self.server.requests.append((dict(self.headers), body))
            self.server.posts.append(json.loads(body) | {"received": time.time()})
        time.sleep(self.server.delay)
        self._answer(status)

    def do_GET(self):
        self._answer(200)

    def _answer(self, status):
        with suppress(OSError):  # the sender may have given up
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.send_header("Location", "/moved")
            self.end_headers()

    def log_message(self, *_):
        pass
