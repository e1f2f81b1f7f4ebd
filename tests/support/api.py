"""The API on a loopback port, and a client for it."""

import socket
import threading
from contextlib import contextmanager

import requests
import uvicorn

from fleetlens_backend.api.app import build_api
from support.programs import eventually


class Client(requests.Session):
    def __init__(self, base, token=None):
        super().__init__()
        self.base, self.trust_env = f"{base.rstrip('/')}/api/v1", False
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def request(self, method, url, *more, **options):
        return super().request(method, self.base + url, *more, **options)

    def pages(self, path, **filters):
        while True:
            answer = self.get(path, params=filters)
            assert answer.ok, answer.text
            page = answer.json()
            yield page["items"]
            if page["next"] is None:
                return
            filters["cursor"] = page["next"]

    def everything(self, path, **filters):
        return [item for page in self.pages(path, **filters) for item in page]


@contextmanager
def serving_api(database, needs_token=False):
    """Yields its address."""
    server = uvicorn.Server(
        uvicorn.Config(build_api(database, needs_token), log_level="warning", lifespan="off")
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
