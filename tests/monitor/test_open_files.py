import gc

import psutil

from streams import Crawl


def test_reading_a_stopped_crawl_again_and_again_keeps_no_file_open(tmp_path):
    crawl = Crawl(tmp_path / "crawl")
    crawl.inject("http://127.0.0.2/")
    gc.collect()
    gc.disable()
    try:
        assert [crawl.status().total for _ in range(3)] == [1, 1, 1]
        assert [file.path for file in psutil.Process().open_files() if str(tmp_path) in file.path] == []
    finally:
        gc.enable()
