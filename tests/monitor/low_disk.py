"""The command, on a machine where a folder's disk is full for as long as it holds a file named `full`."""

import shutil
import sys

from streams.cli.main import main

measure = shutil.disk_usage


def disk_usage(folder):
    return measure(folder)._replace(free=0) if (folder / "full").exists() else measure(folder)


if __name__ == "__main__":
    shutil.disk_usage = disk_usage
    sys.exit(main())
