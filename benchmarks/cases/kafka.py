"""Workers on real Kafka and Solr."""

import time
from functools import partial
from statistics import median, quantiles

from confluent_kafka import Producer

from benchmarks.bench import Bench
from benchmarks.cases.scale import seed_file
from benchmarks.cluster import Crawl
from benchmarks.contenders import UNTHROTTLED
from benchmarks.processes import cpu_seconds
from benchmarks.report import BASELINE, at_least, at_most, print_rates, ratio, spread
from benchmarks.sites import serve_leaves
from benchmarks.trials import Trials
from streams.errors import CrawlError

_ONE = "kafka-1"
_POLL_SECONDS = 0.05
_REST_SECONDS = 1.0
_PATIENCE_SECONDS = 60


def _run(bench: Bench, trials: Trials, counts: list[int], runs: int) -> list[str]:
    contenders = {f"kafka-{count}": partial(bench.cluster.crawl, count) for count in counts}
    trials.run({**contenders}, runs)
    return list(contenders)


def kafka(bench: Bench, pages: int) -> None:
    trials, peers = bench.docs(pages), bench.unskipped(BASELINE)
    trials.run(bench.warmed_up(peers), bench.runs)
    print_rates(trials, peers + _run(bench, trials, [1], bench.runs))
    if peers:
        theirs = trials.per_cpu_second(BASELINE)
        at_least(f"to {BASELINE}, pages per CPU-second", ratio(trials.per_cpu_second(_ONE), theirs), 1.3, "x")
        at_least("with the broker counted", ratio(trials.per_cpu_second(_ONE, "Kafka"), theirs), 1, "x")
    crawl = bench.cluster.finished[trials.folder_of(_ONE)]
    at_most("Solr writes per document", crawl.solr_writes() / crawl.searchable(), 2)


def workers(bench: Bench, pages: int) -> None:
    trials = bench.docs(pages)
    print_rates(trials, names := _run(bench, trials, [1, 2, 4], bench.runs))
    used = {name: [c.cpu_seconds - c.joining_cpu_seconds for c in trials.costs[name]] for name in names}
    for name in names[1:]:
        at_most(f"CPU per page once joined, {name} to {_ONE}", ratio(used[name], used[_ONE]), 1.25, "x")


def restore(bench: Bench, pages: int) -> None:
    """From the start of a worker with an empty folder until `wait` returns."""
    trials = bench.docs(pages)
    _run(bench, trials, [1], 1)
    crawl = bench.cluster.finished[trials.folder_of(_ONE)]
    seconds, used = [], []
    for _ in range(bench.runs):
        started = time.monotonic()
        with crawl.workers(1, bench.new_folder(), UNTHROTTLED) as (pid,):
            seconds.append(time.monotonic() - started)
            used.append(cpu_seconds(pid))
            if crawl.ask("status")["documents"] != crawl.searchable() or trials.site.take_requests():
                raise CrawlError("the restored worker lacks documents, or fetched pages again")
    print(f"{len(trials.pages):,} pages restored in {spread(seconds)} s, with {spread(used)} s of CPU")
    at_least("speed, to the crawl", ratio([c.wall_seconds for c in trials.costs[_ONE]], seconds), 5, "x")


def _seconds_to_searchable(crawl: Crawl, producer: Producer, seed: str) -> float:
    before, started = crawl.searchable(), time.monotonic()
    producer.produce(f"{crawl.name}.seeds", seed.encode())
    producer.flush(_PATIENCE_SECONDS)
    while crawl.searchable() == before:
        if time.monotonic() > started + _PATIENCE_SECONDS:
            raise CrawlError(f"{seed} was not searchable after {_PATIENCE_SECONDS} s")
        time.sleep(_POLL_SECONDS)
    return time.monotonic() - started


def latency(bench: Bench, seeds: int) -> None:
    """Each seed is on a new host, so the default delay passes between its robots.txt and its page."""
    crawl, seconds = bench.cluster.new_crawl(bench.python), []
    with serve_leaves(bench.new_folder(), seeds) as site, crawl.workers(1, bench.new_folder(), []):
        producer = Producer({"bootstrap.servers": crawl.kafka})
        for seed in site.seeds:
            time.sleep(_REST_SECONDS)
            seconds.append(_seconds_to_searchable(crawl, producer, seed))
    print(f"{seeds} seeds, one at a time: median {median(seconds):.2f} s, longest {max(seconds):.2f} s")
    at_most("seed to searchable, p95", quantiles(seconds, n=20, method="inclusive")[-1], 3, " s")


def produce(bench: Bench, seeds: int) -> None:
    """No worker runs. `inject` returns once the broker has stored every seed."""
    file, rates = seed_file(bench, seeds), []
    for _ in range(bench.runs):
        crawl = bench.cluster.new_crawl(bench.python)
        started = time.monotonic()
        if (injected := crawl.ask("inject", "--seeds", str(file))["injected"]) != seeds:
            raise CrawlError(f"{injected} of {seeds} seeds were injected")
        rates.append(seeds / (time.monotonic() - started))
    print(f"{seeds:,} seeds into the seeds topic: {spread(rates)} a second")
    at_least("seeds a second", median(rates), 50_000)
