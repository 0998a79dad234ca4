"""The control topic: every worker reads all of it."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from confluent_kafka import Message

from streams.control import Control, control_key
from streams.records.codec import UnreadableRecord
from streams.records.control import ControlRecord
from streams.runtime.kafka.cluster import Cluster, Place
from streams.runtime.kafka.outbound import Outbound
from streams.runtime.kafka.tailing import Tail
from streams.stage import Output
from streams.topics import Topic, read_records

log = logging.getLogger(__name__)

CONTROL: Place = (Topic.CONTROL, 0)


def publish(outbound: Outbound, records: Iterable[ControlRecord]) -> None:
    outbound.connect(Topic.CONTROL)
    outbound.send_records(Output(Topic.CONTROL, 0, record) for record in records)
    outbound.flush()


def apply_message(control: Control, message: Message) -> None:
    position = message.offset() or 0
    try:
        for record in read_records(Topic.CONTROL, message.value()):
            control.apply(record, position)
    except UnreadableRecord as error:
        # The topic is compacted, so the record stays there to be looked at.
        log.warning("skipping offset %d of %s: %s", position, message.topic(), error)
    control.position = position


def read_all(cluster: Cluster) -> list[ControlRecord]:
    """The latest readable record of each key."""
    latest: dict[bytes, ControlRecord] = {}
    with Tail(cluster, {CONTROL: 0}) as tail:
        for message in tail.read_to(cluster.end_offsets([CONTROL])):
            with suppress(UnreadableRecord):  # `catch_up` reports it.
                latest |= {control_key(each): each for each in read_records(Topic.CONTROL, message.value())}
    return list(latest.values())


def catch_up(cluster: Cluster, control: Control, kinds: Iterable[type] = ()) -> Control:
    """Without `kinds`, it takes in all records."""
    prefixes = tuple(kind.__name__.encode() for kind in kinds) or b""
    ends = cluster.end_offsets([CONTROL])
    if ends[CONTROL] > control.position + 1:
        with Tail(cluster, {CONTROL: control.position + 1}) as tail:
            for message in tail.read_to(ends):
                if (message.key() or b"").startswith(prefixes):
                    apply_message(control, message)
                else:
                    control.position = message.offset() or 0
    return control
