"""`tail`."""

import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import msgspec

from streams.cli.output import print_json
from streams.cli.target import open_target
from streams.config import KafkaConfig
from streams.errors import UsageError
from streams.records.codec import UnreadableRecord, unpack
from streams.runtime.embedded.engine import read_changes
from streams.runtime.embedded.target import FolderTarget
from streams.runtime.kafka.registry import unframe
from streams.runtime.storage import DEFAULT_FAMILY
from streams.topics import Topic

_POLL_SECONDS = 0.5


def _folder_changes(target: FolderTarget, follow: bool) -> Iterator[object]:
    start = b""
    while True:
        database = target.folder.open_for_reading()
        for key, changes in read_changes(database.views[DEFAULT_FAMILY], start):
            yield from changes
            start = key + b"\0"
        database.close()
        if not follow:
            return
        sys.stdout.flush()
        time.sleep(_POLL_SECONDS)


def _readable(config: KafkaConfig, topic: str, message: Any) -> list[object]:
    value = message.value() or b""
    try:
        if topic in (Topic.REJECTED_SEEDS, Topic.METRICS, Topic.QUERIES, Topic.REPLIES):
            return [msgspec.json.decode(value)]
        if topic != Topic.DEAD_LETTERS:
            return unpack(unframe(config, value) or b"")
    except (UnreadableRecord, msgspec.DecodeError):
        pass
    texts = {**dict(message.headers() or ()), "key": message.key(), "value": message.value()}
    return [{name: text and text.decode(errors="backslashreplace") for name, text in texts.items()}]


def _topic_records(target: Any, name: str, follow: bool) -> Iterator[object]:
    from streams.runtime.kafka.cluster import ALL_TOPICS, places_of
    from streams.runtime.kafka.tailing import Tail

    cluster = target.cluster
    topic = name.removeprefix(cluster.topic(""))
    if topic not in ALL_TOPICS:
        raise UsageError(f"there is no topic {name!r}; choose from {', '.join(ALL_TOPICS)}")
    found = cluster.describe([topic])  # A seed producer may not see the others.
    places = places_of([topic], {topic: found[topic].partitions} if found else cluster.require_crawl())
    with Tail(cluster, cluster.start_offsets(places)) as source:
        for message in source.read_to(cluster.end_offsets(places)):
            yield from _readable(cluster.config, topic, message)
        while follow:
            sys.stdout.flush()
            for message in source.poll(_POLL_SECONDS):
                yield from _readable(cluster.config, topic, message)


def tail(options: Namespace) -> None:
    target, _ = open_target(options)
    if not isinstance(target, FolderTarget):
        records = _topic_records(target, options.topic, options.follow)
    elif options.topic == Topic.CHANGES:
        records = _folder_changes(target, options.follow)
    else:
        raise UsageError("an embedded crawl keeps only `changes`; the other topics need --kafka")
    for record in records:
        print_json(record)
