"""`crawl`: the embedded runtime."""

import time
from argparse import Namespace

from streams.api import Crawl
from streams.cli.main import INTERRUPTED
from streams.cli.options import GivenSeeds, folder_path, given_values
from streams.cli.progress import Progress
from streams.cli.summary import print_summary
from streams.errors import UsageError
from streams.runtime.embedded.folder import Folder
from streams.runtime.embedded.reader import FolderReader


def crawl(options: Namespace) -> int:
    given = given_values(options)
    if getattr(options, "kafka.brokers"):
        raise UsageError("`crawl` runs without Kafka; on a cluster, use `worker` and `inject`")
    given = {name: value for name, value in given.items() if not name.startswith("kafka.")}
    path, seeds, progress = folder_path(options), GivenSeeds(options), Progress()

    started = time.time()
    try:
        outcome = Crawl(path, given).run(
            seeds, refetch=options.refetch, forever=options.forever, progress=progress.show
        )
    finally:
        progress.clear()
    print_summary(FolderReader(Folder(path)), outcome.fetches, time.time() - started, options.json)
    return INTERRUPTED if outcome.was_stopped and not options.forever else 0
