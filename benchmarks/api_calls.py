"""Times the Python API's calls, one after another in one process, and prints the seconds as JSON."""

import json
import sys
import time
from collections.abc import Callable
from statistics import median


def main(runs: str, url: str, host: str, word: str, option: str, where: str, *name: str) -> None:
    started = time.monotonic()
    from streams import Crawl, CrawlError

    crawl = Crawl(where) if option == "--dir" else Crawl.on_kafka(where, name[-1])
    crawl.status()
    seconds = {"import, open and status": time.monotonic() - started}
    calls: dict[str, Callable[[], object]] = {
        "status": lambda: crawl.status().total,
        "hosts": crawl.hosts,
        "host": lambda: crawl.host(host),
        "search": lambda: crawl.search(word),
        "explain": lambda: crawl.explain(url).indexed,
        "documents": lambda: sum(1 for _ in crawl.documents()),
        "changes": lambda: sum(1 for _ in crawl.changes()),
        "inject": lambda: crawl.inject(url),
        "set_delay": lambda: crawl.set_delay(host, None),
    }
    for label, call in calls.items():
        each = []
        for _ in range(int(runs)):
            started = time.monotonic()
            if not call():
                raise CrawlError(f"{label} gave nothing")
            each.append(time.monotonic() - started)
        seconds[label] = median(each)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
