import os
import shutil
import subprocess
from pathlib import Path

from tests.support.needs import give_up

SCRIPT = Path(__file__).parents[2] / "deploy" / "in-own-folder.sh"


def start_replica(volume, name):
    command = [SCRIPT, volume, "sh", "-c", 'readlink "$STREAMCRAWL_DIR"; cat']
    environment = {**os.environ, "STREAMCRAWL_DIR": str(volume / name)}
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def folder_of(replica):
    return Path(replica.stdout.readline().strip()).name


def test_replicas_get_their_own_folders_and_take_over_free_ones(tmp_path):
    if not shutil.which("flock"):
        give_up("needs util-linux, as in the image")
    with start_replica(tmp_path, "first") as first:
        assert folder_of(first) == "worker-1"
        with start_replica(tmp_path, "second") as second:
            assert folder_of(second) == "worker-2"
            first.communicate()
            with start_replica(tmp_path, "third") as third:
                assert folder_of(third) == "worker-1"
