"""Starts an embedded crawl: its settings, its seeds, and then the run."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence

from streams import settings
from streams.batching import batches
from streams.config import Config, IndexConfig
from streams.errors import CrawlError
from streams.fetch.settings import check_fetch_environment
from streams.index.sinks import check_sink
from streams.monitor.reader import PAGES, TALLIES, Reader
from streams.monitor.snapshot import Snapshot
from streams.records.control import ControlRecord, TrustedHost
from streams.records.fetching import Seed
from streams.runtime.embedded.engine import Engine
from streams.runtime.embedded.folder import Folder
from streams.runtime.embedded.run import Run, feed, take_post
from streams.runtime.embedded.target import SEEDS_PER_BATCH
from streams.runtime.process import run_until_stopped
from streams.settings import Values
from streams.stage import Conditions
from streams.urls.keys import host_of

log = logging.getLogger(__name__)


def run_crawl(
    folder: Folder,
    given: Values,
    seeds: Iterable[Seed],
    orders: Sequence[ControlRecord],
    conditions: Conditions,
    *,
    forever: bool = False,
    goes_on: Callable[[Snapshot], bool] = lambda snapshot: True,
) -> Run:
    """`goes_on` is asked twice a second."""

    def report(snapshot: Snapshot) -> None:
        if not (goes_on(snapshot) or run.is_stopping):
            run.stop()

    if not folder.exists():
        check_settings(given)  # A mistake leaves no folder behind.
    with folder.open_for_writing(to_crawl=True) as database:
        engine = Engine(database)
        index = _adopt_settings(folder, engine, given)
        _inject(engine, seeds, delay_is_remembered="fetch.delay" not in given)
        take_post(folder, engine, delay_is_remembered="fetch.delay" not in given)
        for order in orders:
            engine.publish(order)
        run = Run(folder, engine, report, index)
        run_until_stopped(run.run(conditions, forever), run.stop)
    return run


def _adopt_settings(folder: Folder, engine: Engine, given: Values) -> IndexConfig:
    earlier = settings.remembered(engine.control)
    kept = {name: value for name, value in earlier.items() if name not in given}
    if "fetch.delay" in given:
        kept.pop("fetch.fast_hosts", None)
    if given.get("index.solr"):
        kept.pop("index.enabled", None)
    values = settings.reread_rule_files(kept) | given
    index = check_settings(values).index

    log.info(
        "crawling in %s; %s",
        folder.path,
        f"remembered: {settings.describe(kept)}" if kept else "no remembered settings",
    )
    record = settings.to_record(values, time.time())
    if engine.control.settings is None or record.values != engine.control.settings.values:
        engine.publish(record)
    return index


def check_settings(values: Values) -> Config:
    config = settings.to_config(values)
    check_fetch_environment(config.fetch)
    check_sink(config.index)
    return config


def _inject(engine: Engine, seeds: Iterable[Seed], delay_is_remembered: bool) -> None:
    for batch in batches(seeds, SEEDS_PER_BATCH):
        hosts = {host for seed in batch if not engine.control.trusts(host := host_of(seed.url))}
        feed(engine, [*(TrustedHost(host, time.time()) for host in hosts), *batch], delay_is_remembered)


def require_a_fetched_seed(reader: Reader) -> None:
    tally = reader.one(TALLIES, "")
    if tally is not None and tally.counts.get("fetched seeds"):
        return
    for page in reader.read(PAGES):
        if page.seed is None:
            continue
        for _ in range(reader.config.fetch.max_redirects):
            page = (page.redirect and reader.one(PAGES, page.redirect)) or page
        if page.published.reason in ("blocked", "purged") or reader.control.is_paused(page.url):
            return  # The operator wants it so.
        if page.redirect:
            cause = f"it redirects to {page.redirect}, which leads to no page"
        elif page.lease:
            cause = f"{page.detail} ({page.reason})" if page.detail else page.reason
        else:
            cause = (
                f"it is left out by {page.published.reason}"
                if not page.published.admitted
                else "its turn has not come"
            )
        raise CrawlError(f"no seed has been fetched: {page.url}: {cause}")
    raise CrawlError("the crawl has no seeds; give a URL or --seeds")
