"""The real command, which kills itself at the step that a file in its folder names."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from streams.cli.main import main
from streams.runtime.kafka import trimming
from streams.runtime.kafka.agent import StageAgent
from streams.runtime.kafka.changelog import Partition
from streams.runtime.kafka.relays import FetchRelay, Injector, ParseRelay

STAGE_STEPS = (
    "before-changelog",
    "mid-changelog",
    "before-rocksdb",
    "before-outputs",
    "before-acknowledgement",
)
RELAY_STEPS = ("before-outputs", "before-acknowledgement")
STEPS = [
    *(f"{stage} {step}" for stage in ("crawldb", "dedup", "index") for step in STAGE_STEPS),
    *(f"{relay} {step}" for relay in ("inject", "parse") for step in RELAY_STEPS),
    "fetch before-acknowledgement",
    "fetch before-outputs",
]


def arm(order_file):
    def takes_order(role, step):
        """Several workers may read it at once, but only one can delete it."""
        with suppress(FileNotFoundError):
            if order_file.read_text() == f"{role} {step}":
                order_file.unlink()
                return True
        return False

    def reach(role, step):
        if takes_order(role, step):
            os.kill(os.getpid(), signal.SIGKILL)

    def has_facts(batches):
        return any(not key.startswith(b"~") for records in batches.values() for key, _ in records)

    log, commit_batch, store = StageAgent._log, StageAgent._commit, Partition.commit

    async def crashing_log(self, batches):
        self.logged_facts = has_facts(batches)
        if self.logged_facts:
            reach(self.name, "before-changelog")
            if takes_order(self.name, "mid-changelog"):
                await log(self, {each: records[: len(records) // 2 + 1] for each, records in batches.items()})
                os.kill(os.getpid(), signal.SIGKILL)
        offsets = await log(self, batches)
        if self.logged_facts:
            reach(self.name, "before-rocksdb")
        return offsets

    def crashing_store(self, batch, *arguments):
        store(self, batch, *arguments)
        if batch.effects.facts:
            reach(self._kind.NAME, "before-outputs")

    async def crashing_commit(self, *arguments, **options):
        await commit_batch(self, *arguments, **options)
        if self.logged_facts:
            reach(self.name, "before-acknowledgement")

    StageAgent._log, StageAgent._commit, Partition.commit = crashing_log, crashing_commit, crashing_store

    def around(owner, method, role, before=None, after=None):
        real = getattr(owner, method)

        def crashing(self, *arguments):
            reach(role, before)
            result = real(self, *arguments)
            reach(role, after)
            return result

        setattr(owner, method, crashing)

    for relay in (Injector, ParseRelay):
        around(relay, "_handle", relay.ROLE, "before-outputs", "before-acknowledgement")
    around(FetchRelay, "_handle", "fetch", before="before-acknowledgement")
    around(FetchRelay, "_emit", "fetch", before="before-outputs")


if __name__ == "__main__":
    arm(Path(sys.argv[sys.argv.index("--dir") + 1]).parent / "crash-at")
    trimming.TRIM_SECONDS = 5.0  # So that a recovery which needs consumed records would not find them.
    sys.exit(main())
