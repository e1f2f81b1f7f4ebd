"""`python -m fleetlens_dashboard`: serve the dashboard until SIGTERM."""

import os
import signal
import sys
import threading
import time

from fleetlens_dashboard.launch import SETTINGS_VARIABLE, DashboardSettings


def main() -> None:
    if SETTINGS_VARIABLE not in os.environ:
        sys.exit("The dashboard is started by `fleetlens serve`.")
    # Settings meant for the user's other Streamlit apps could switch off this one's protections.
    for name in [name for name in os.environ if name.startswith("STREAMLIT_")]:
        del os.environ[name]
    settings = DashboardSettings.from_environment()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    threading.Thread(target=_follow, args=(settings.supervisor,), daemon=True).start()

    from fleetlens_dashboard.web.server import serve

    serve(settings)


def _follow(supervisor: int) -> None:
    """A supervisor that is killed outright must not leave this process holding its port."""
    if os.name == "posix":
        while os.getppid() == supervisor:
            time.sleep(0.5)
        signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(0)
