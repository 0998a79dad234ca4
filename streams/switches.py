"""What the operator has paused, blocked or purged."""

import math

from streams.records.control import Switch, SwitchKind
from streams.urls.keys import host_of


class Switches:
    """A subject is a URL, a host, or nothing for the whole crawl."""

    def __init__(self) -> None:
        self._on: dict[SwitchKind, dict[str, float]] = {"pause": {}, "block": {}, "purge": {}}
        self._purged_until: dict[str, float] = {}

    def apply(self, switch: Switch) -> None:
        if switch.on:
            self._on[switch.kind][switch.target] = switch.time
        else:
            self._on[switch.kind].pop(switch.target, None)
        if switch.kind == "purge":
            self._purged_until[switch.target] = math.inf if switch.on else switch.time

    def subjects(self, kind: SwitchKind) -> list[str]:
        return sorted(self._on[kind])

    def covering(self, kind: SwitchKind, subject: str) -> str | None:
        """The widest subject that is switched on and takes in this one."""
        if not (on := self._on[kind]):
            return None
        host = host_of(subject) if "/" in subject else subject
        return next((each for each in ("", host, subject) if each in on), None)

    def pauses_url_itself(self, url: str) -> bool:
        return url in self._on["pause"]

    def has_paused_since(self, time: float) -> bool:
        return any(since >= time for since in self._on["pause"].values())

    def ban(self, url: str) -> str:
        """`purged`, `blocked` or nothing."""
        if self._purged_until and self.covering("purge", url) is not None:
            return "purged"
        return "blocked" if self._on["block"] and self.covering("block", url) is not None else ""

    def purges(self, url: str, fetch_time: float) -> bool:
        """A purge that was lifted still erases what was fetched before that."""
        until = self._purged_until
        return bool(until) and fetch_time < max(until.get(url, 0.0), until.get(host_of(url), 0.0))
