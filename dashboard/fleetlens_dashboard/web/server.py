"""Streamlit, configured to keep to itself, behind the checks of `access`."""

import gc
import logging
from typing import Any

import streamlit as st
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware

from fleetlens_backend.access import accounts
from fleetlens_backend.api.app import WithApi
from fleetlens_dashboard import app, session
from fleetlens_dashboard.launch import DashboardSettings
from fleetlens_dashboard.web.access import SameSiteOnly, SignInRequired
from fleetlens_dashboard.web.routes import ROUTES

THEME = {
    "base": "light",
    "primaryColor": "#0b6e75",
    "backgroundColor": "#f3f5f7",
    "secondaryBackgroundColor": "#ffffff",
    "textColor": "#17232e",
    "linkColor": "#0b6e75",
    "borderColor": "#d5dce2",
    "showWidgetBorder": True,
    "baseRadius": "0.5rem",
    "headingFontSizes": ["1.75rem", "1.25rem", "1.05rem"],
    "headingFontWeights": [700, 650, 650],
    "sidebar.backgroundColor": "#12222e",
    "sidebar.secondaryBackgroundColor": "#203645",
    "sidebar.textColor": "#e6edf2",
    "sidebar.borderColor": "#2c4454",
}


def serve(settings: DashboardSettings) -> None:
    database = session.database()
    middleware = [
        Middleware(SameSiteOnly, settings=settings),
        # Before the sign-in, since programs send tokens.
        Middleware(WithApi, database=database, needs_token=settings.needs_sign_in),
    ]
    if settings.needs_sign_in:
        cookies = Middleware(
            SessionMiddleware,
            secret_key=accounts.cookie_secret(database),
            session_cookie=f"fleetlens_{settings.port}",  # browsers share cookies between a host's ports
            max_age=accounts.SIGN_IN_SECONDS,
            same_site="lax",  # sent when a link in an alert is followed, and with no other site's forms
            https_only=(settings.public_url or "").startswith("https:"),
        )
        middleware += [cookies, Middleware(SignInRequired, database=database)]
    logging.getLogger("uvicorn.error").addFilter(lambda record: record.levelno >= logging.WARNING)
    gc.freeze()  # the libraries' objects stay for good, so collections need not walk them
    server = st.App(app.main, routes=ROUTES, middleware=middleware)
    server.run(config=streamlit_options(settings))


def streamlit_options(settings: DashboardSettings) -> dict[str, Any]:
    """Everything that matters is set, since Streamlit also reads the user's own config.toml."""
    return {
        "global.developmentMode": False,
        "server.address": settings.host,
        "server.port": settings.port,
        "server.baseUrlPath": "",
        "server.headless": True,
        "server.fileWatcherType": "none",
        "server.enableCORS": True,
        "server.corsAllowedOrigins": [settings.public_url] if settings.public_url else [],
        "server.enableXsrfProtection": True,
        "server.enableAgentApi": False,
        "server.enableStaticServing": False,
        "server.enableWebsocketCompression": settings.needs_sign_in,  # phones pay for every refresh
        "server.maxUploadSize": 50,
        "browser.serverAddress": "localhost",  # unset, Streamlit asks Amazon for this computer's address
        "browser.gatherUsageStats": False,
        "client.showErrorDetails": "none",
        "client.showErrorLinks": False,
        "client.toolbarMode": "minimal",
        "runner.postScriptGC": False,  # a full collection after every refresh costs more than the refresh
        "runner.fastReruns": False,  # a tap that has begun to act is never cut short by the next one
        "logger.level": "warning",
        "logger.enableRich": False,
        "logger.hideWelcomeMessage": True,
        **{f"theme.{name}": value for name, value in THEME.items()},
    }
