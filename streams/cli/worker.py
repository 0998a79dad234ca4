"""`worker`: the Kafka runtime."""

import asyncio
import logging
import time
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from streams import settings
from streams.cli.arguments import ROLES
from streams.cli.options import folder_path, given_values
from streams.cli.supervisor import supervise
from streams.control import Control
from streams.errors import UsageError
from streams.fetch.settings import check_fetch_environment
from streams.index.sinks import check_sink
from streams.runtime.health import clear_health
from streams.runtime.kafka.broadcast import catch_up, publish
from streams.runtime.kafka.cluster import Cluster
from streams.runtime.kafka.outbound import Outbound
from streams.runtime.kafka.registry import check_registry
from streams.runtime.locks import lock_folder
from streams.runtime.process import run_until_stopped
from streams.settings import Values

log = logging.getLogger(__name__)


def worker(options: Namespace) -> int:
    given = given_values(options)
    config = settings.to_config(given)
    roles = list(dict.fromkeys(role.strip() for role in options.roles.split(",")))
    if unknown := [role for role in roles if role not in ROLES]:
        raise UsageError(f"--roles: {unknown[0]!r} is not one of {', '.join(ROLES)}")
    if not config.kafka.brokers:
        raise UsageError("a worker needs --kafka HOST:PORT; `streamcrawl crawl` runs without Kafka")
    cluster, folder = Cluster(config.kafka), folder_path(options)
    shared = {name: value for name, value in given.items() if not name.startswith(settings.WORKERS_OWN)}

    if options.processes > 1:
        with _endpoint(options, cluster, folder):
            return supervise(options, folder)

    with lock_folder(folder, "worker"), _endpoint(options, cluster, folder):
        clear_health(folder)
        check_registry(config.kafka)
        partitions = cluster.create_topics()
        control = catch_up(cluster, Control())
        config = settings.to_config(settings.remembered(control) | given)
        if "fetch" in roles:
            check_fetch_environment(config.fetch)
        if "index" in roles and config.index.enabled:
            check_sink(config.index)
            if not (config.index.solr or config.index.writer):
                log.warning("without --solr, documents are stored but not made searchable")
        _agree_on_settings(cluster, control, shared, options.change_settings)
        log.info("joining %r at %s as %s", config.kafka.name, config.kafka.brokers, ", ".join(roles))

        from streams.runtime.kafka.worker import Worker

        stop = asyncio.Event()

        async def work() -> None:
            await Worker(cluster, partitions, roles, folder, control, config).run(stop)

        run_until_stopped(work(), stop.set)
    return 0


def _endpoint(options: Namespace, cluster: Cluster, folder: Path) -> AbstractContextManager[None]:
    """A supervisor serves one port for all of its workers."""
    if options.metrics_port is None or options.supervised:
        return nullcontext()
    from streams.runtime.kafka.endpoint import serve_metrics

    return serve_metrics(options.metrics_host, options.metrics_port, cluster.config, folder)


def _agree_on_settings(cluster: Cluster, control: Control, given: Values, change: bool) -> None:
    """The first worker's settings become the crawl's. Later workers take them over."""

    def disagreements() -> list[str]:
        ours = settings.to_config(settings.remembered(control) | given)
        return [
            name for name in given if settings.value_in(control.config, name) != settings.value_in(ours, name)
        ]

    is_first = control.settings is None or control.settings.time == settings.PROVISIONAL
    if is_first or (change and disagreements()):
        publish(Outbound(cluster), [settings.to_record(settings.remembered(control) | given, time.time())])
        catch_up(cluster, control)
    if names := disagreements():
        theirs = settings.describe({name: settings.value_in(control.config, name) for name in names})
        raise UsageError(
            f"the crawl {cluster.config.name!r} runs with {theirs}; "
            "leave these out, or add --change-settings to change them for all workers"
        )
