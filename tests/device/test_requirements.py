import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_a_units_requirements_have_the_projects_own_ranges():
    listed = {line for line in (ROOT / "device/requirements.txt").read_text().splitlines() if line[0] != "#"}
    assert listed < set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
