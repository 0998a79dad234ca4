"""`inject`, `recrawl` and `deletes`."""

import time
from argparse import Namespace

from streams.cli.options import GivenSeeds, typed_url
from streams.cli.output import counted, print_json, printable, with_iso_times
from streams.cli.target import open_target
from streams.errors import UsageError
from streams.monitor.reader import HELD_DELETES
from streams.records.control import Order
from streams.urls.keys import host_of


def inject(options: Namespace) -> None:
    target, _ = open_target(options)
    seeds = GivenSeeds(options)
    if seeds.is_empty:
        raise UsageError("give a URL or --seeds")
    target.inject(seeds)
    if options.json:
        print_json({"injected": seeds.accepted, "rejected": seeds.rejected})
    else:
        print(
            f"Injected {counted(seeds.accepted, 'seed')}"
            + f"; rejected {seeds.rejected:,}" * bool(seeds.rejected)
        )


def _subjects(options: Namespace) -> list[str]:
    """A name without a slash is a host. An empty subject is the whole crawl."""
    if options.all and options.targets:
        raise UsageError("give either --all, or URLs and hosts")
    return [typed_url(text) if "/" in text else host_of(typed_url(text)) for text in options.targets] or [""]


def recrawl(options: Namespace) -> None:
    if not (options.targets or options.all):
        raise UsageError("give a URL, a host or --all")
    target, subjects = open_target(options)[0], _subjects(options)
    if any("/" in subject for subject in subjects):
        rewrite = target.control().rewrite
        subjects = [rewrite(subject) if "/" in subject else subject for subject in subjects]
    target.order([Order("recrawl", subject, time.time()) for subject in subjects])
    if options.json:
        print_json({"due": subjects if options.targets else "all"})
    else:
        print(f"Due now: {', '.join(subjects) or 'every known URL'}")


def deletes(options: Namespace) -> None:
    target, _ = open_target(options)
    subjects = _subjects(options)
    held = (
        each
        for each in target.reader().read(HELD_DELETES)
        if {"", each.url, host_of(each.url)} & set(subjects)
    )
    if options.action == "list":
        for each in held:
            fields = with_iso_times(each)
            if options.json:
                print_json(fields)
            else:
                print(f"{fields['held_since']}\t{printable(each.reason)}\t{each.url}")
        return

    count, latest = 0, 0.0
    for each in held:
        count, latest = count + 1, max(latest, each.held_since)
    # The order covers what has been held so far, by the workers' clock and not by this machine's.
    if count:
        target.order([Order(options.action, subject, latest) for subject in subjects])
    done = {"release": "released", "cancel": "cancelled"}[options.action]
    if options.json:
        print_json({done: count})
    else:
        print(f"{done.capitalize()} {counted(count, 'delete')}")
