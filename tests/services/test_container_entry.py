import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "deploy" / "in-own-folder.sh"


def start_replica(volume):
    command = [SCRIPT, "sh", "-c", "pwd; cat"]
    return subprocess.Popen(command, cwd=volume, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def folder_of(replica):
    return Path(replica.stdout.readline().strip()).name


@pytest.mark.skipif(not shutil.which("flock"), reason="needs util-linux, as in the image")
def test_replicas_get_their_own_folders_and_take_over_free_ones(tmp_path):
    with start_replica(tmp_path) as first:
        assert folder_of(first) == "worker-1"
        with start_replica(tmp_path) as second:
            assert folder_of(second) == "worker-2"
            first.communicate()
            with start_replica(tmp_path) as third:
                assert folder_of(third) == "worker-1"
