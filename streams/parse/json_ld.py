"""Looks up dotted paths in the JSON-LD of a page."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any


class LinkedData:
    """Decodes the scripts only when asked for a value. One that is not JSON is ignored."""

    def __init__(self, scripts: list[str]) -> None:
        self._scripts = scripts

    def mentions(self, key: str) -> bool:
        return any(key in script for script in self._scripts)

    def values(self, path: str) -> Iterator[str]:
        found: list[Any] = self._things
        for key in path.split("."):
            members = (thing[key] for thing in self._distinct_things(found) if key in thing)
            found = list(_flattened(members))
        for value in found:
            if isinstance(value, dict):
                value = value.get("@value") or self._described(value).get("name") or value.get("@id")
            if isinstance(value, str):
                yield value
            elif isinstance(value, int | float):
                yield json.dumps(value)

    def _distinct_things(self, values: list[Any]) -> Iterable[dict[str, Any]]:
        things = (self._described(value) for value in values if isinstance(value, dict))
        # Things that refer to each other would otherwise multiply at every step.
        return {id(thing): thing for thing in things}.values()

    def _described(self, thing: dict[str, Any]) -> dict[str, Any]:
        """Follow a bare reference to the entry of the graph that it names."""
        name = thing.get("@id")
        return self._by_id.get(name, thing) if isinstance(name, str) and len(thing) == 1 else thing

    @cached_property
    def _things(self) -> list[dict[str, Any]]:
        things = []
        for script in self._scripts:
            with suppress(ValueError, RecursionError):
                # Many sites leave line ends in their strings.
                for top in _flattened([json.loads(_unwrapped(script), strict=False)]):
                    if isinstance(top, dict):
                        things += [top, *_flattened([top.get("@graph")])]
        return [thing for thing in things if isinstance(thing, dict)]

    @cached_property
    def _by_id(self) -> dict[str, dict[str, Any]]:
        return {thing["@id"]: thing for thing in self._things if isinstance(thing.get("@id"), str)}


def _unwrapped(script: str) -> str:
    return script.strip().removeprefix("//<![CDATA[").removesuffix("//]]>")


def _flattened(values: Iterable[Any]) -> Iterator[Any]:
    pending = list(values)[::-1]
    while pending:
        if isinstance(value := pending.pop(), list):
            pending += reversed(value)
        else:
            yield value
