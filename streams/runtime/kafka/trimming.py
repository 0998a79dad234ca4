"""Deletes what the stages have consumed from the topics that never expire."""

import asyncio
import logging
from contextlib import suppress

from streams.errors import CrawlError
from streams.runtime.kafka.cluster import Cluster, Place
from streams.runtime.kafka.lag import read_offsets

log = logging.getLogger(__name__)

TRIM_SECONDS = 600.0
"""Records are deleted between one and two of these after they were consumed."""


async def trim_inputs(cluster: Cluster, stop: asyncio.Event) -> None:
    counts = await asyncio.to_thread(cluster.require_crawl)
    consumed: dict[Place, int] = {}
    while not stop.is_set():
        try:
            earlier, consumed = consumed, (await asyncio.to_thread(read_offsets, cluster, counts)).consumed
            await asyncio.to_thread(cluster.trim, earlier)
        except CrawlError as error:
            log.warning("consumed records stay on the brokers' disks for now: %s", error)
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), TRIM_SECONDS)
