"""`crawl`: the embedded runtime."""

import logging
import math
import time
from argparse import Namespace
from collections.abc import Iterable

from streams import settings
from streams.batching import batches
from streams.cli.main import INTERRUPTED
from streams.cli.options import GivenSeeds, folder_path, given_values
from streams.cli.progress import Progress
from streams.cli.summary import print_summary, require_a_fetched_seed
from streams.config import Config, IndexConfig
from streams.errors import UsageError
from streams.fetch.settings import check_fetch_environment
from streams.index.sinks import check_sink
from streams.records.control import Order, TrustedHost
from streams.records.fetching import Seed
from streams.runtime.embedded.engine import Engine
from streams.runtime.embedded.folder import Folder
from streams.runtime.embedded.reader import FolderReader
from streams.runtime.embedded.run import Run, feed, take_post
from streams.runtime.embedded.target import SEEDS_PER_BATCH
from streams.runtime.process import run_until_stopped
from streams.settings import Values
from streams.stage import Conditions
from streams.urls.keys import host_of

log = logging.getLogger(__name__)

_RANK_AFTER_SECONDS = 10.0


def crawl(options: Namespace) -> int:
    given = given_values(options)
    if getattr(options, "kafka.brokers"):
        raise UsageError("`crawl` runs without Kafka; on a cluster, use `worker` and `inject`")
    given = {name: value for name, value in given.items() if not name.startswith("kafka.")}
    folder, seeds = Folder(folder_path(options)), GivenSeeds(options)
    if not folder.exists():
        if seeds.is_empty:
            raise UsageError(f"there is no crawl in {folder.path} to resume; give a URL or --seeds")
        _check(given)

    started = time.time()
    run = run_crawl(folder, given, seeds, refetch=options.refetch, forever=options.forever)
    reader = FolderReader(folder)
    if not run.is_stopping:
        require_a_fetched_seed(reader)
    print_summary(reader, run.meter.counters["fetches"], time.time() - started, options.json)
    return INTERRUPTED if run.is_stopping and not options.forever else 0


def run_crawl(
    folder: Folder, given: Values, seeds: Iterable[Seed], refetch: bool = False, forever: bool = False
) -> Run:
    progress = Progress()
    with folder.open_for_writing() as database:
        engine = Engine(database)
        index = _adopt_settings(folder, engine, given)
        _inject(engine, seeds, delay_is_remembered="fetch.delay" not in given)
        take_post(folder, engine, delay_is_remembered="fetch.delay" not in given)
        if refetch:
            engine.publish(Order("recrawl", "", time.time()))
        conditions = Conditions(
            recrawl_until=math.inf if forever else time.time(),
            rank_after_seconds=_RANK_AFTER_SECONDS if forever else None,
        )
        run = Run(folder, engine, progress.show, index)
        try:
            run_until_stopped(run.run(conditions, forever), run.stop)
        finally:
            progress.clear()
    return run


def _adopt_settings(folder: Folder, engine: Engine, given: Values) -> IndexConfig:
    earlier = settings.remembered(engine.control)
    kept = {name: value for name, value in earlier.items() if name not in given}
    if "fetch.delay" in given:
        kept.pop("fetch.fast_hosts", None)
    if given.get("index.solr"):
        kept.pop("index.enabled", None)
    values = settings.reread_rule_files(kept) | given
    index = _check(values).index
    if index.solr:
        from streams.index.solr import SolrIndex

        values["index.solr"] = SolrIndex(index).identity  # A password is not remembered.

    log.info(
        "crawling in %s; %s",
        folder.path,
        f"remembered: {settings.describe(kept)}" if kept else "no remembered settings",
    )
    record = settings.to_record(values, time.time())
    if engine.control.settings is None or record.values != engine.control.settings.values:
        engine.publish(record)
    return index


def _check(values: Values) -> Config:
    config = settings.to_config(values)
    check_fetch_environment(config.fetch)
    check_sink(config.index)
    return config


def _inject(engine: Engine, seeds: Iterable[Seed], delay_is_remembered: bool) -> None:
    for batch in batches(seeds, SEEDS_PER_BATCH):
        hosts = {host for seed in batch if not engine.control.trusts(host := host_of(seed.url))}
        feed(engine, [*(TrustedHost(host, time.time()) for host in hosts), *batch], delay_is_remembered)
