"""The command table. A command's module loads only when it is run, so that each starts quickly."""

import os
import signal
import sys

from cyclopts import App, Group, Parameter

from fleetlens_cli.settings import fill_options
from fleetlens_core.errors import FleetlensError

CLI, MODELS, DEVICE, BACKEND = (
    "fleetlens_cli",
    "fleetlens_models.commands",
    "fleetlens_device.commands",
    "fleetlens_backend.commands",
)

# Each line is a command's words, then its function (None for a family of commands), then its summary.
COMMANDS: dict[str, list[tuple[str, str | None, str]]] = {
    "Run": [
        ("demo", f"{CLI}.demo.command:demo", "Watch a simulated fleet."),
        ("serve", f"{CLI}.serve:serve", "Run the broker, the backend and the dashboard."),
        ("broker", f"{CLI}.serve:broker", "Run the secured broker alone."),
        ("dashboard", f"{CLI}.serve:dashboard", "Run the dashboard alone."),
        ("init", f"{CLI}.deployment:init", "Make the secrets for running the parts apart."),
        ("unit", None, "Enrol units on the server, and run them on a Pi."),
        ("unit add", f"{CLI}.enrolment:add", "Enrol a unit and write its file."),
        ("unit list", f"{CLI}.enrolment:list_units", "List the units and their health."),
        ("unit revoke", f"{CLI}.enrolment:revoke", "Shut a unit out."),
        ("unit retire", f"{BACKEND}.editing:retire_unit", "Stop listing a unit and waiting for it."),
        ("unit set", f"{BACKEND}.units:set_settings", "Change units' settings from the server."),
        ("unit run", f"{DEVICE}.unit:run", "Run a unit."),
        ("unit check", f"{DEVICE}.unit:check", "Test a unit's camera, LCD, model, clock and link."),
        ("unit calibrate", f"{DEVICE}.unit:calibrate", "Name a mounted unit's coils, or set a line's scale."),
    ],
    "Look at pictures": [
        ("classify", f"{MODELS}.classify:classify", "Classify pictures of one coil or one mango."),
        ("locate", f"{MODELS}.classify:locate", "Find and classify every coil in a picture."),
        ("scan", f"{CLI}.scan:scan", "Store the coils in photos of a machine as its readings."),
        ("count", f"{MODELS}.classify:count", "Count and grade the mangoes in a video."),
        ("model", None, "Train, study and publish models."),
        ("model train", f"{MODELS}.training:train", "Fine-tune a model on your own pictures."),
        ("model evaluate", f"{MODELS}.training:evaluate", "Score a model on labelled pictures."),
        ("model explain", f"{MODELS}.training:explain", "Show what a model looks at."),
        ("model publish", f"{CLI}.publish:publish", "Send a model to units."),
        ("model status", f"{BACKEND}.learning:status", "Compare the models that units run."),
        ("model rollback", f"{BACKEND}.learning:rollback", "Withdraw the model published last."),
        ("model split", f"{MODELS}.spiral:split", "Split coil pictures by product, as the paper does."),
        ("model study", None, "Rerun a paper's study."),
        ("model study spiral", f"{MODELS}.spiral:study", "Rerun the coil paper's Table 8."),
        ("model study mango", f"{MODELS}.mango:study", "Rerun the mango paper's Tables 2 and 3."),
        ("model build", None, "Train a shipped model from the start."),
        ("model build spiral", f"{MODELS}.spiral:build", "Train the coil classifier."),
        ("model build locator", f"{MODELS}.spiral:build_locator", "Train the coil locator."),
        ("model build mango", f"{MODELS}.mango:build", "Train the mango grader."),
        ("model build belt", f"{MODELS}.mango:build_belt", "Train the belt's fruit finder."),
        ("model score", None, "Reproduce a shipped model's scores."),
        ("model score spiral", f"{MODELS}.spiral:score", "Score the coil classifier and locator."),
        ("model score mango", f"{MODELS}.mango:score", "Cross-validate the mango grader."),
    ],
    "Operate": [
        ("incident", None, "Work on risky coils."),
        ("incident list", f"{BACKEND}.incidents:list_incidents", "List the incidents."),
        ("incident show", f"{BACKEND}.incidents:show", "Show an incident and its history."),
        ("incident ack", f"{BACKEND}.incidents:acknowledge", "Take incidents in hand."),
        ("incident close", f"{BACKEND}.incidents:close", "Close incidents with a reason."),
        ("incident reopen", f"{BACKEND}.incidents:reopen", "Undo a close."),
        ("rule", None, "Say which placements are risky."),
        ("rule list", f"{BACKEND}.rules:list_rules", "List the risk rules."),
        ("rule set", f"{BACKEND}.rules:set_rule", "Set the rule for a machine model, a slot or the fleet."),
        ("rule remove", f"{BACKEND}.rules:remove_rule", "Remove a rule."),
        ("rule evidence", f"{BACKEND}.evidence:evidence", "Compare failed vends with where coils rested."),
        ("lot", None, "Count each grower's fruit apart."),
        ("lot open", f"{BACKEND}.lots:open_lot", "Open a lot on a line."),
        ("lot close", f"{BACKEND}.lots:close_lot", "Close a line's lot."),
        ("lot list", f"{BACKEND}.lots:list_lots", "List the lots."),
        ("lot report", f"{BACKEND}.lots:report", "Show a lot's pack-out."),
        ("lot edit", f"{BACKEND}.lot_edits:edit_lot", "Change a lot's name, facts or times."),
        ("lot delete", f"{BACKEND}.lot_edits:delete_lot", "Delete a lot, and keep its fruit."),
        ("grower", None, "Report to growers."),
        ("grower report", f"{BACKEND}.growers:report", "Write a report on a lot or a span."),
        ("cultivar", None, "Say how each cultivar is graded."),
        ("cultivar list", f"{BACKEND}.cultivars:list_cultivars", "List the cultivars."),
        ("cultivar set", f"{BACKEND}.cultivars:set_cultivar", "Say how a cultivar is graded."),
        ("cultivar remove", f"{BACKEND}.cultivars:remove_cultivar", "Grade a cultivar as usual."),
        ("machine", None, "Change machines, and silence one for service."),
        ("machine list", f"{BACKEND}.fleet:list_machines", "List the machines."),
        ("machine set", f"{BACKEND}.fleet:set_machine", "Change a machine's site, route or model."),
        ("machine service", f"{BACKEND}.fleet:service", "Hold a machine's alerts for a while."),
        ("machine approve", f"{BACKEND}.homes:approve", "Record where coils rest now as their homes."),
        ("machine rename", f"{BACKEND}.editing:rename_machine", "Rename a machine, or merge two."),
        ("machine keep", f"{BACKEND}.editing:keep_machine", "Say that a look-alike name is no slip."),
        ("machine retire", f"{BACKEND}.editing:retire_machine", "Take machines out of the fleet."),
        ("site", None, "Set the sites' time zones."),
        ("site list", f"{BACKEND}.fleet:list_sites", "List the sites."),
        ("site timezone", f"{BACKEND}.fleet:set_timezone", "Set the time zone that a site's days follow."),
        ("line", None, "Say where the mango lines are."),
        ("line list", f"{BACKEND}.fleet:list_lines", "List the lines."),
        ("line set", f"{BACKEND}.fleet:set_line", "Set a line's site."),
        ("line retire", f"{BACKEND}.editing:retire_line", "Take a line out of the fleet."),
        ("technician", None, "Say who is told of faults."),
        ("technician add", f"{BACKEND}.alerts:add_technician", "Add a technician, or change one."),
        ("technician list", f"{BACKEND}.alerts:list_technicians", "List the technicians."),
        ("technician remove", f"{BACKEND}.alerts:remove_technician", "Remove a technician."),
        ("notify", None, "Check that alerts arrive."),
        ("notify test", f"{BACKEND}.alerts:send_test", "Send a test message."),
        ("notify secret", f"{BACKEND}.alerts:show_secret", "Show the secret that signs events."),
        ("notify log", f"{BACKEND}.alerts:show_log", "Show what was sent, what waits and what fails."),
        ("review", None, "Confirm or correct what units answered."),
        ("review list", f"{BACKEND}.learning:list_queue", "List the pictures that await a verdict."),
        ("review label", f"{BACKEND}.learning:label", "Say what some pictures show."),
        ("account", None, "Say who may sign in to the dashboard."),
        ("account add", f"{BACKEND}.accounts:add", "Make an account."),
        ("account list", f"{BACKEND}.accounts:list_accounts", "List the accounts."),
        ("account password", f"{BACKEND}.accounts:password", "Change a password."),
        ("account remove", f"{BACKEND}.accounts:remove", "Remove an account."),
        ("token", None, "Say which programs may use the API."),
        ("token add", f"{BACKEND}.tokens:add", "Make a token, and show it once."),
        ("token list", f"{BACKEND}.tokens:list_tokens", "List the tokens."),
        ("token remove", f"{BACKEND}.tokens:remove", "Remove a token."),
    ],
    "Keep records": [
        ("import", None, "Read lists from a spreadsheet."),
        ("import machines", f"{BACKEND}.records:import_machines", "Add and update machines and their coils."),
        ("import technicians", f"{BACKEND}.records:import_technicians", "Add and update technicians."),
        ("import vends", f"{BACKEND}.records:import_vends", "Add failed vends and refunds."),
        ("export", None, "Write records out."),
        ("export pictures", f"{BACKEND}.learning:export_pictures", "Write reviewed pictures as folders."),
        ("export readings", f"{BACKEND}.records:export_readings", "Write the readings as CSV."),
        ("export incidents", f"{BACKEND}.records:export_incidents", "Write the incidents as CSV."),
        ("export machines", f"{BACKEND}.records:export_machines", "Write the machine list as CSV."),
        ("export coils", f"{BACKEND}.records:export_coils", "Write each coil's state and home as CSV."),
        ("export lots", f"{BACKEND}.records:export_lots", "Write each lot's counts by grade as CSV."),
        ("changes", f"{BACKEND}.editing:list_changes", "List who changed what, and when."),
        ("backup", f"{BACKEND}.maintenance:backup", "Write everything to one file, even while serving."),
        ("restore", f"{BACKEND}.maintenance:restore", "Bring back a backup."),
        ("move", f"{BACKEND}.maintenance:move", "Move the records from SQLite to PostgreSQL."),
        ("prune", f"{BACKEND}.maintenance:prune", "Delete old raw readings and pictures."),
    ],
}  # fmt: skip

_UNIX_MODULES = {"fcntl", "grp", "pwd", "resource", "termios"}
_TRAINING_LIBRARIES = {"torch", "onnx", "safetensors", "sklearn", "matplotlib", "huggingface_hub"}


def build_app() -> App:
    app = App(
        name="fleetlens",
        help="Watch vending coils and mango lines through a fleet of camera units.",
        help_format="plaintext",
        version=_version,
        config=fill_options,
        default_parameter=Parameter(negative_iterable=()),
    )
    families = {"": app}
    for position, (heading, commands) in enumerate(COMMANDS.items()):
        section = Group(heading, sort_key=position)
        for order, (words, function, summary) in enumerate(commands):
            family, _, name = words.rpartition(" ")
            group = None if family else section
            if function:
                families[family].command(function, name=name, help=summary, group=group, sort_key=order)
            else:
                families[words] = App(name=name, help=summary, group=group, sort_key=order)
                families[family].command(families[words])
    return app


def main() -> None:
    _unwind_on_signals()
    try:
        build_app()()
    except FleetlensError as error:
        sys.exit(f"fleetlens: {error}")
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        if library in _UNIX_MODULES:
            sys.exit("fleetlens: this command needs Linux; on Windows, run it under WSL")
        if library.startswith("fleetlens") or not library:
            raise
        # A unit is installed without the server's libraries, and few installations have the training ones.
        wanted = "'.[train]'" if library in _TRAINING_LIBRARIES else "."
        sys.exit(f"fleetlens: this command needs {library}; in the checkout, run: pip install {wanted}")
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        sys.exit(f"fleetlens: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")


def _unwind_on_signals() -> None:
    """Leave as Ctrl-C does when told to stop or when the terminal closes, so that scratch files go."""
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores one
            signal.signal(number, lambda number, _: sys.exit(128 + number))


def _version() -> str:
    from importlib.metadata import version

    return version("fleetlens")
