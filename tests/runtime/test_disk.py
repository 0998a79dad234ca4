import shutil
from types import SimpleNamespace

from streams.config import DiskConfig
from streams.runtime import disk


def test_the_watch_follows_the_free_space_and_says_so_once(tmp_path, monkeypatch, caplog):
    readings = iter([2000, 999, 500, 1000])
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=next(readings)))
    monkeypatch.setattr(disk, "_CHECK_SECONDS", 0.0)
    watch = disk.DiskWatch(tmp_path, DiskConfig(min_free_bytes=1000))

    assert [watch.is_low for _ in range(4)] == [False, True, True, False]
    assert caplog.text.count("pausing") == 1
