"""`backup` and `restore`."""

import json
import logging
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from streams import settings
from streams.backup.file import KINDS, Backup, write_backup
from streams.backup.pages import whole_pages
from streams.batching import batches
from streams.cli.options import given_values
from streams.cli.output import counted, print_json, printable
from streams.cli.target import open_target
from streams.records.control import Order, Settings, TrustedHost
from streams.records.pages import MergedPage
from streams.settings import Values

if TYPE_CHECKING:
    pass

log = logging.getLogger(__name__)

_RECORDS_PER_GROUP = 100
# A restored crawl holds no deletes, and ranks and indexes all its pages anyway.
_SPENT_ORDERS = ("release", "cancel", "rank", "reindex")


def backup(options: Namespace) -> None:
    target = open_target(options)[0]
    reader, path = target.reader(), Path(options.file).expanduser()
    lasting = [
        record
        for record in target.control_records()
        if not (isinstance(record, Order) and record.kind in _SPENT_ORDERS)
    ]
    counts: Counter[str] = Counter(pages=0, without_text=0, pending_deletes=0)

    def count(whole: MergedPage) -> MergedPage:
        published = whole.page.published
        counts["pages"] += 1
        counts["without_text"] += bool(whole.page.content and whole.text is None)
        counts["pending_deletes"] += published.listed and bool(published.reason)
        return whole

    def groups() -> Iterator[Sequence[Struct]]:
        for kind in KINDS:
            yield from batches((each for each in lasting if isinstance(each, kind)), _RECORDS_PER_GROUP)
        yield from batches(map(count, whole_pages(reader)), _RECORDS_PER_GROUP)

    write_backup(path, groups())
    if number := counts["without_text"]:
        log.warning("%s had no stored text yet, and will be fetched after a restore", counted(number, "page"))
    if number := counts["pending_deletes"]:
        log.warning(
            "a restored crawl lacks %s whose delete is held or cancelled", counted(number, "document")
        )
    if options.json:
        print_json({"file": str(path), "bytes": path.stat().st_size, **counts})
    else:
        print(f"Saved {counted(counts['pages'], 'page')} in {path} ({path.stat().st_size:,} bytes)")


def _settings_to_publish(
    saved: Settings | None, present: Values, given: Values, own: tuple[str, ...]
) -> Settings:
    """The command's settings override the backup's, which override those that the target has."""

    def shared(values: Values) -> Values:
        return {name: value for name, value in values.items() if not name.startswith(own)}

    old = shared(settings.flatten(json.loads(saved.values))) if saved else {}
    new = present | old | shared(given)
    settings.to_config(new)
    if new:
        log.info("settings: %s", printable(settings.describe(new)))
    # Newer settings make refused and authenticated pages due again, so unchanged ones keep their time.
    if new != old:
        return settings.to_record(new, time.time())
    return settings.to_record(new, saved.time if saved else settings.PROVISIONAL)


def restore(options: Namespace) -> None:
    target, config = open_target(options)
    source = Backup(Path(options.file).expanduser())
    records = [each for each in source.control_records if not isinstance(each, Settings)]
    own: tuple[str, ...] = ("kafka.",)
    if config.kafka.brokers:
        own, trusted = settings.WORKERS_OWN, [each for each in records if isinstance(each, TrustedHost)]
        records = [each for each in records if not isinstance(each, TrustedHost)]
        if trusted:
            log.info("on a cluster, seeds with private addresses need the setting fetch.allow_networks")
    saved = next((each for each in source.control_records if isinstance(each, Settings)), None)
    present = settings.remembered(target.control())
    target.restore(_settings_to_publish(saved, present, given_values(options), own), records, source.pages())
    if options.json:
        print_json({"restored": source.page_count})
    else:
        print(f"Restored {counted(source.page_count, 'page')}")
