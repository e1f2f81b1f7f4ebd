"""The dashboard's pages, run without a browser."""

import json
import re
import uuid
from html import unescape
from urllib.parse import parse_qsl, urlsplit

from streamlit.testing.v1 import AppTest

from fleetlens_dashboard.taps import PROCESS


def script(view):
    import importlib

    if view == "banners":
        return importlib.import_module("fleetlens_dashboard.app").show_banners()
    module = {"round": "rounds"}.get(view, view)
    return importlib.import_module(f"fleetlens_dashboard.views.{module}").show()


def opened(address):
    page = AppTest.from_function(script, args=(urlsplit(address).path,), default_timeout=60)
    page.query_params.update(parse_qsl(urlsplit(address).query))
    return checked(page)


def checked(page):
    page = page.run()
    assert not page.exception
    return page


def tapped(page, panel, *tap, tap_id=None):
    """The page after a tap on a panel's button, which names an action and its arguments."""
    page.session_state[f"panel-{panel}"] = {"taps": [[tap_id or f"{PROCESS} {uuid.uuid4()}", *tap]]}
    return checked(page)


def html_of(page):
    drawn = [json.loads(panel.proto.json)["html"] for panel in page.get("bidi_component")]
    return "".join([*drawn, *(note.proto.body for note in page.get("html"))])


def text_of(page):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html_of(page))).split())


def widget(widgets, label):
    return next(one for one in widgets if one.label == label)


def agreed(page, panel):
    """The page after agreeing to the question that it asks."""
    [question] = re.findall(r'class="question" data-key="(\w+)"', html_of(page))
    return tapped(page, panel, "agree", question)
