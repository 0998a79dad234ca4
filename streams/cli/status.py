"""`status`."""

from argparse import Namespace

from streams.cli.output import print_fields, print_json, with_iso_times
from streams.cli.target import open_reader


def status(options: Namespace) -> None:
    found = open_reader(options).status()
    fields = with_iso_times(found)
    if options.json:
        print_json(fields)
        return
    fields["workers"] = {
        each.worker: {
            "roles": ", ".join(each.roles),
            "pages_per_second": each.pages_per_second,
            **{stage: " ".join(map(str, numbers)) for stage, numbers in each.partitions.items()},
        }
        for each in found.workers
    }
    print_fields(fields)
