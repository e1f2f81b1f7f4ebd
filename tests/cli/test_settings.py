import pytest

from fleetlens_cli.main import COMMANDS, build_app
from fleetlens_core.errors import FleetlensError


def options(*words):
    _, bound, _ = build_app().parse_args([*map(str, words)], exit_on_error=False, print_error=False)
    return bound.arguments


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    (tmp_path / "fleetlens.toml").write_text("port = 1\nalert-wait = 1\nkeep_days = 1\n")
    monkeypatch.setenv("FLEETLENS_DATA", str(tmp_path))
    monkeypatch.setenv("FLEETLENS_PORT", "2")
    monkeypatch.setenv("FLEETLENS_ALERT_WAIT", "2")
    given = options("serve", "--port", 3)
    assert (given["web"].port, given["alert_wait"], given["keep_days"]) == (3, 2, 1)


@pytest.mark.parametrize("text", ["no-dashboard = true", "dashboard = false", "\ufeffDashboard = false\r\n"])
def test_a_switch_may_be_written_either_way(tmp_path, text):
    (tmp_path / "fleetlens.toml").write_text(text)
    assert options("serve", "--data", tmp_path)["dashboard"] is False


@pytest.mark.parametrize("value", ['"mqtt://a"', '["mqtt://a"]'])
def test_an_option_that_repeats_takes_one_value_or_a_list(tmp_path, value):
    (tmp_path / "fleetlens.toml").write_text(f"broker = {value}")
    assert options("serve", "--data", tmp_path)["own"].broker == ("mqtt://a",)


def test_variables_whose_names_begin_alike_stay_apart(monkeypatch):
    monkeypatch.setenv("FLEETLENS_BROKER_PORT", "1884")
    monkeypatch.setenv("FLEETLENS_DATABASE", "sqlite://")
    given = options("serve")
    assert (given["hosting"].broker_port, given["store"].database, given["store"].data) == (
        1884,
        "sqlite://",
        None,
    )
    assert "broker" not in given


def test_another_commands_option_in_the_file_is_left_alone(tmp_path):
    (tmp_path / "fleetlens.toml").write_text("alert-wait = 3\nport = 9")
    assert options("dashboard", "--data", tmp_path)["web"].port == 9


@pytest.mark.parametrize(
    ("text", "cause"),
    [("notfy = 'x'", "no command has an option named 'notfy'"), ("port = ", "port: Invalid value")],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, cause):
    (tmp_path / "fleetlens.toml").write_text(text)
    with pytest.raises(FleetlensError, match=cause):
        options("serve", "--data", tmp_path)


def test_the_demo_ignores_variables(monkeypatch):
    monkeypatch.setenv("FLEETLENS_PORT", "2")
    monkeypatch.setenv("FLEETLENS_DATA", "/srv/fleet")
    assert options("demo") == {}


def test_every_command_loads_and_explains_itself(capsys):
    app = build_app()
    for words, _, _ in (command for section in COMMANDS.values() for command in section):
        app.help_print(words.split())
        assert f"Usage: fleetlens {words}" in capsys.readouterr().out
