import pytest

from fleetlens_cli.main import COMMANDS, build_app

REPORTING = ("list", "show", "report", "status", "log", "check", "evaluate", "evidence", "score", "study")
REPORTS = [
    words
    for section in COMMANDS.values()
    for words, function, _ in section
    if function and set(words.split()) & {*REPORTING, "changes", "classify", "locate", "count", "import"}
]


@pytest.mark.parametrize("words", REPORTS)
def test_every_command_that_lists_or_reports_takes_json(words):
    _, (*_, command), _ = build_app().parse_commands(words)
    assert any("--json" in argument.names for argument in command.assemble_argument_collection())
