"""Settings as users give them, in a file, the environment and options, and as a crawl remembers them."""

import difflib
import json
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec
from msgspec import Struct, structs

from streams.config import Config
from streams.control import POLITE_DELAY, Control
from streams.errors import UsageError
from streams.records.control import Settings
from streams.records.fetching import Seed
from streams.records.pages import MergedPage
from streams.urls.scope import root_of

Values = dict[str, Any]
"""Only what was set, by dotted name."""

_TYPES: dict[str, Any] = {
    f"{section.name}.{setting.name}": setting.type
    for section in structs.fields(Config)
    for setting in structs.fields(section.type)
}
_LARGEST_FILE = 16 << 20

ENVIRONMENT_PREFIX = "STREAMCRAWL_"
_SHORT_VARIABLES = {"KAFKA": "kafka.brokers", "NAME": "kafka.name", "SOLR": "index.solr"}
_OTHER_VARIABLES = ("DIR", "CONFIG", "SERVICES_HOME")


def _unknown(name: str, known: Iterable[str], where: str) -> UsageError:
    def likeness(candidate: str) -> float:
        whole = difflib.SequenceMatcher(None, name, candidate).ratio()
        ends = difflib.SequenceMatcher(None, name.rpartition(".")[2], candidate.rpartition(".")[2]).ratio()
        return whole + ends

    return UsageError(f"{where}: unknown setting {name!r}; the nearest is {max(known, key=likeness)!r}")


def _is_list(kind: Any) -> bool:
    return any(get_origin(each) is tuple for each in (kind, *get_args(kind)))


def read_value(name: str, value: object, where: str) -> Any:
    """Text is converted to the setting's type, and a lone value to a list of one."""
    if name not in _TYPES:
        raise _unknown(name, _TYPES, where)
    kind, given = _TYPES[name], value
    if isinstance(value, str):
        value = value.strip()
        if value.lower() == "none" and type(None) in get_args(kind):
            return None
        if _is_list(kind):
            value = _read_list(value, where)
        elif "Literal" in repr(kind):
            value = value.lower()
    try:
        return msgspec.to_builtins(msgspec.convert(value, kind, strict=False))
    except msgspec.ValidationError as error:
        choices = get_args(kind) if "Literal" in repr(kind) else ()
        cause = f"expected one of {', '.join(choices)}" if choices else str(error).replace("`", "").lower()
        raise UsageError(f"{where}: {name} cannot be {given!r}: {cause}") from None


def _read_list(text: str, where: str) -> Any:
    if not text.startswith("["):
        return [text] if text else []
    try:
        return tomllib.loads(f"list = {text}")["list"]
    except tomllib.TOMLDecodeError:
        raise UsageError(f'{where}: write a list as in TOML, such as ["a", "b"], not {text}') from None


def from_file(path: str) -> Values:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
        if len(text) > _LARGEST_FILE:
            raise UsageError(f"{path}: a configuration file may hold {_LARGEST_FILE >> 20} MiB at most")
        sections = tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    return {name: read_value(name, value, path) for name, value in flatten(sections).items()}


def from_environment(environment: Mapping[str, str]) -> Values:
    names = {name.replace(".", "_").upper(): name for name in _TYPES} | _SHORT_VARIABLES
    values = {}
    for variable, text in environment.items():
        suffix = variable.removeprefix(ENVIRONMENT_PREFIX).replace("__", "_")
        if not variable.startswith(ENVIRONMENT_PREFIX) or suffix in _OTHER_VARIABLES or not text:
            continue
        if suffix not in names:
            known = (ENVIRONMENT_PREFIX + each for each in (*names, *_OTHER_VARIABLES))
            raise _unknown(variable, known, "environment")
        values[names[suffix]] = read_value(names[suffix], text, variable)
    return values


def from_assignments(assignments: Iterable[str]) -> Values:
    values = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set {assignment!r}: write section.key=value")
        if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
            text = text[1:-1]
        values[name.strip()] = read_value(name.strip(), text, "--set")
    return values


def flatten(sections: Mapping[str, Any]) -> Values:
    values: Values = {}
    for section, settings in sections.items():
        if isinstance(settings, dict):
            values |= {f"{section}.{name}": value for name, value in settings.items()}
        else:
            values[section] = settings
    return values


def _nest(values: Values) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {}
    for name, value in values.items():
        section, _, setting = name.partition(".")
        sections.setdefault(section, {})[setting] = value
    return sections


def to_config(values: Values) -> Config:
    from streams.fetch.settings import check_fetch_config

    config = msgspec.convert(_nest(values), Config)
    check_fetch_config(config.fetch)
    if config.schedule.min_seconds > config.schedule.max_seconds:
        raise UsageError("schedule.min_seconds is above schedule.max_seconds")
    for name in ("include", "exclude"):
        if "" in getattr(config.crawl, name):
            raise UsageError(f"crawl.{name} has an empty pattern, which would match every URL")
    return config


def value_in(config: Config, name: str) -> Any:
    section, _, setting = name.partition(".")
    return msgspec.to_builtins(getattr(getattr(config, section), setting))


def remembered(control: Control) -> Values:
    return flatten(json.loads(control.settings.values)) if control.settings else {}


def to_record(values: Values, now: float) -> Settings:
    return Settings(now, json.dumps(_nest(values), sort_keys=True))


def describe(values: Values) -> str:
    return ", ".join(
        f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in sorted(values.items())
    )


def confine_delay(control: Control, records: Sequence[Struct], now: float) -> Settings | None:
    """A short delay was chosen for the hosts of its day. A seed on another host must not inherit it."""
    fetch, scope = control.config.fetch, control.scope
    if fetch.delay >= POLITE_DELAY or fetch.fast_hosts is not None:
        return None
    seeds = (record.page.seed if isinstance(record, MergedPage) else record for record in records)
    if all(root_of(seed.url).host in scope.sites for seed in seeds if isinstance(seed, Seed)):
        return None
    return to_record({**remembered(control), "fetch.fast_hosts": sorted(scope.sites)}, now)
