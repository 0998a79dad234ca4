import re
import tomllib
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
LOCK = (ROOT / "requirements.lock").read_text()
PINS = [line for line in LOCK.splitlines() if not line.startswith("#")]


def applicable(lines, **environment):
    requirements = map(Requirement, lines)
    return [each for each in requirements if each.marker is None or each.marker.evaluate(environment)]


def locked_versions(**environment):
    pins = applicable(PINS, **environment)
    versions = {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}
    assert len(versions) == len(pins)
    return versions


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13", "3.14"])
def test_the_lock_satisfies_every_bound_of_every_extra(python):
    environment = {"python_version": python, "python_full_version": f"{python}.0"}
    versions = locked_versions(**environment)

    for lines in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()):
        for requirement in applicable(lines, **environment):
            if requirement.name != PROJECT["name"]:
                assert versions[canonicalize_name(requirement.name)] in requirement.specifier, requirement


def test_the_lock_covers_what_the_dependencies_need():
    needed = [line for each in applicable(PROJECT["dependencies"]) for line in requires(each.name) or ()]

    assert {canonicalize_name(each.name) for each in applicable(needed, extra="")} <= set(locked_versions())


def test_the_lock_holds_exact_versions_and_no_address_or_path():
    assert [line for line in PINS if not re.fullmatch(r"[a-z0-9-]+==[\w.]+( ; .+)?", line)] == []
    assert not re.search(r"[/\\@]|--[\w-]*(index|host|links)", LOCK)
