import random
import subprocess
import sys
from pathlib import Path

import pytest

from streams.errors import CrawlError
from tests.support.loopback import guarded_environment
from tests.warc.reading import archive, open_writer, page, read_file, read_folder

PRELUDE = """
import itertools, os, resource, sys
from streams.errors import CrawlError
from tests.warc.reading import open_writer, page
writer = open_writer(sys.argv[1])
"""
ENDLESS = """
for number in itertools.count():
    writer.write(page(number, os.urandom(100_000)))
    writer.sync()
    print(number, flush=True)
"""
OUT_OF_ROOM = """
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
writer.write(page(0))
try:
    writer.write(page(1, os.urandom(100_000)))
except CrawlError as error:
    print(error)
writer.write(page(2))
writer.close()
"""


def start(script, folder):
    command = [sys.executable, "-c", PRELUDE + script, str(folder)]
    root = Path(__file__).parents[2]
    return subprocess.Popen(command, stdout=subprocess.PIPE, cwd=root, env=guarded_environment(), text=True)


def names(records):
    return [record.fields["WARC-Target-URI"].rpartition("/")[2] for record in records]


def test_files_rotate_at_the_limit(tmp_path):
    pages = [page(number, random.Random(number).randbytes(4000)) for number in range(10)]
    records = archive(tmp_path, pages, max_bytes=10_000)
    assert [record.body for record in records] == [each.body for each in pages]
    assert [len(read_file(path)) for path in sorted(tmp_path.iterdir())] == [3, 3, 3, 1]


def test_a_living_writers_file_is_left_open(tmp_path):
    first = open_writer(tmp_path)
    first.write(page("a"))
    second = open_writer(tmp_path)
    second.write(page("b"))
    second.close()
    assert [path.suffix for path in sorted(tmp_path.iterdir())] == [".open", ".gz"]
    first.write(page("c"))
    first.close()
    assert names(read_folder(tmp_path)) == ["a", "c", "b"]


def test_what_was_synced_survives_a_kill(tmp_path):
    with start(ENDLESS, tmp_path) as process:
        try:
            synced = [process.stdout.readline().strip() for _ in range(10)]
            open_writer(tmp_path).close()
        finally:
            process.kill()
        synced += process.stdout.read().split()
    assert [path.suffix for path in tmp_path.iterdir()] == [".open"]
    assert names(archive(tmp_path, []))[: len(synced)] == synced


@pytest.mark.parametrize("padding", [b"", bytes(100)], ids=["cut", "zero-filled"])
def test_a_torn_file_is_cut_back_to_its_last_whole_record(tmp_path, padding):
    writer, ends = open_writer(tmp_path), []
    for number in range(3):
        writer.write(page(number, random.Random(number).randbytes(20_000)))
        ends.append(next(tmp_path.iterdir()).stat().st_size)
    writer.close()
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    for length in [ends[0] - 9, ends[0], ends[0] + 1, ends[1] - 9, ends[1] + 17_000, ends[2], 0, 20]:
        path.unlink(missing_ok=True)
        path.with_name(f"{path.name}.open").write_bytes(whole[:length] + padding)
        assert len(archive(tmp_path, [])) == sum(end <= length for end in ends)


def test_a_write_that_finds_no_room_is_an_error_and_leaves_the_file_sound(tmp_path):
    output, _ = start(OUT_OF_ROOM, tmp_path).communicate()
    assert output == f"cannot write WARC files to {tmp_path}: File too large\n"
    assert names(read_folder(tmp_path)) == ["0", "2"]


def test_an_unusable_folder_is_an_error_at_the_start(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(CrawlError, match="it is not a folder"):
        open_writer(tmp_path / "file")
