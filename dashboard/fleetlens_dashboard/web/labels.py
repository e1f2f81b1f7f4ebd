"""Machines' QR labels, as a page to print."""

import time
from urllib.parse import urlencode

import segno
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from fleetlens_backend.overview.fleet import machine_sites
from fleetlens_dashboard.launch import DashboardSettings
from fleetlens_dashboard.markup import render
from fleetlens_dashboard.session import database
from fleetlens_dashboard.web.tables import TableRequest

MOST_LABELS = 500


def labels(request: Request) -> Response:
    ask = TableRequest(request.query_params, time.time())
    sites = machine_sites(database(), ask.scope)
    if name := ask["machine"]:
        sites = {name: sites[name]} if name in sites else {}
    if not sites:
        return PlainTextResponse("There is no such machine.", 404)
    if len(sites) > MOST_LABELS:
        return PlainTextResponse(f"That is over {MOST_LABELS} labels. Choose a site or a route first.", 400)
    public_url = DashboardSettings.from_environment().public_url
    codes = [
        (name, site, qr_code(label_text(name, public_url)).svg_data_uri(omitsize=True))
        for name, site in sites.items()
    ]
    return HTMLResponse(render("labels", labels=codes, linked=bool(public_url)))


def label_text(machine: str, public_url: str | None) -> str:
    """A handheld reads only the name in it, so for them a label outlives a change of the address."""
    return f"{public_url.rstrip('/')}/scan?{urlencode({'machine': machine})}" if public_url else machine


def qr_code(text: str) -> segno.QRCode:
    # More correction would make an address's squares too small for a handheld's camera.
    return segno.make_qr(text, error="m", encoding="utf-8", mode="byte")
