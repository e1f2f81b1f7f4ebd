"""Reaching a running server's scanner, as its dashboard does."""

import json
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from fleetlens_dashboard.launch import SETTINGS_VARIABLE


def scanner_of(running):
    """The socket that a `Running` command gave its dashboard."""
    settings = (
        child.environ().get(SETTINGS_VARIABLE) for child in psutil.Process(running.process.pid).children()
    )
    return json.loads(next(filter(None, settings)))["scanner"]


def upload(url, content, headers=None, **parameters):
    """The status, and the scan's id or the reason for refusing."""
    headers = {"Content-Type": "application/octet-stream"} | (headers or {})
    request = Request(f"{url}/scan/photos?{urlencode(parameters)}", content, headers)
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=90) as answer:
            return answer.status, answer.read().decode()
    except HTTPError as refusal:
        return refusal.status, refusal.read().decode()
