"""Things that go wrong with a cluster of three workers. Each leaves three workers running."""

import resource
import shutil
import signal
import time
from pathlib import Path

from streams.crawldb.stage import CrawlDb
from streams.dedup.stage import Dedup
from streams.index.stage import Index
from streams.runtime.kafka.cluster import ALL_TOPICS, changelog_of
from streams.services.daemon import Daemon
from streams.services.launcher import up
from tests.faults import crashing_worker
from tests.support.runtimes import Cluster, until

SESSION_SECONDS = 10


class TroubledCluster(Cluster):
    """Its workers have the default settings."""

    program = (crashing_worker.__file__,)
    worker_settings = ()

    def __init__(self, folder, services_folder, kafka, solr, random, seeds):
        super().__init__(folder, kafka, solr)
        self.services_folder, self.random, self.seeds = services_folder, random, seeds
        self._log_starts = {}

    def have_all_joined(self):
        """Until then a death might find no standby, and a SIGTERM no handler."""
        self.check_workers()
        return all("crawldb: owns" in self.log(name)[self._log_starts[name] :] for name in self.workers)

    def start_worker(self, name, *options):
        (self.folder / f"{name}.log").touch()
        self._log_starts[name] = len(self.log(name))
        super().start_worker(name, *options)

    def _victim(self):
        return self.random.choice(sorted(self.workers))

    def _replace_the_dead(self):
        """Returns the time of death."""
        died_at = time.time()
        for name in [name for name, worker in self.workers.items() if worker.poll() is not None]:
            self.start_worker(name)
        return died_at

    def crash_at(self, step):
        order = self.folder / "crash-at"
        order.write_text(step)
        if step.startswith("inject"):
            self.produce("seeds", *map(str.encode, self.seeds))
        until(lambda: any(worker.poll() is not None for worker in self.workers.values()))
        assert not order.exists(), [self.log(name) for name in self.workers]
        return self._replace_the_dead()

    def wipe(self):
        self.kill_worker(name := self._victim())
        died_at = time.time()
        shutil.rmtree(self.folder / name)
        self.start_worker(name)
        return died_at

    def freeze(self):
        worker = self.workers[self._victim()]
        worker.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_SECONDS + self.random.uniform(3, 8))
        worker.send_signal(signal.SIGCONT)

    def leave_and_join(self):
        self.stop_worker(name := self._victim())
        time.sleep(self.random.uniform(0, 3))
        self.start_worker(name + "+")

    def fill_disk(self):
        name = self._victim()
        # From now on its files cannot grow, as on a full disk. The log is below the limit.
        limit = (self.folder / f"{name}.log").stat().st_size + 2000
        resource.prlimit(self.workers[name].pid, resource.RLIMIT_FSIZE, (limit, limit))
        assert self.workers[name].wait(120) == 1
        assert "File too large" in self.log(name).splitlines()[-1]
        return self._replace_the_dead()

    def _restart_service(self, name):
        daemon = Daemon(Path(self.services_folder) / "services" / name)
        daemon._process().kill()
        time.sleep(self.random.uniform(0, 5))
        up(self.services_folder)

    def restart_broker(self):
        self._restart_service("kafka")

    def restart_solr(self):
        self._restart_service("solr")

    def send_garbage(self):
        for topic in ALL_TOPICS:
            self.produce(topic, self.random.randbytes(40), b"\xc3\x01", key=self.random.randbytes(4))
        for stage in (CrawlDb, Dedup, Index):
            for first_byte in stage.FACTS:
                self.produce(changelog_of(stage.NAME), b"garbage", key=first_byte + b"\x8a")


OTHER_MISHAPS = (
    "wipe",
    "freeze",
    "leave_and_join",
    "fill_disk",
    "restart_broker",
    "restart_solr",
    "send_garbage",
)
