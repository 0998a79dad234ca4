"""One Kafka node that is both broker and KRaft controller. The settings suit Kafka 3.9 and 4."""

import os
import uuid
from base64 import urlsafe_b64encode

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from streams.config import MEBIBYTE
from streams.services.install import Installation
from streams.services.ports import LOOPBACK
from streams.services.server import Server, StartFailure

_SETTINGS_FILE = "server.properties"
# The log cleaner holds two copies of the largest message, and a request a third.
_HEAP = ("-Xms128m", "-Xmx1g")
# The broker mostly copies bytes, so the optimising compiler costs more CPU than it saves.
_QUICK_COMPILER = "-XX:TieredStopAtLevel=1"

_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    # Relative, because this setting cannot hold a path with a comma in it.
    "log.dirs": "data",
    "offsets.topic.num.partitions": 2,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 2,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.backoff.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 32 * MEBIBYTE,
    "log.index.size.max.bytes": MEBIBYTE,
    "num.network.threads": 2,
    "num.io.threads": 4,
    # Joining and leaving each take a few heartbeats.
    "broker.heartbeat.interval.ms": 500,
    # After a crash the broker waits out its own earlier session.
    "broker.session.timeout.ms": 5000,
}


class Kafka(Server):
    name = "Kafka"

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    def start(self, installation: Installation) -> None:
        self.ports.claim("kafka")
        self.ports.claim("kafka-controller")
        self._write_settings()
        class_path = os.pathsep.join(str(folder / "*") for folder in installation.kafka_jar_folders)
        options = [*_HEAP, _QUICK_COMPILER, "-cp", class_path]
        if not (self.daemon.folder / "data" / "meta.properties").exists():
            tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={_new_cluster_id()}"]
            if not self.daemon.run(installation.java, [*options, *tool, "--config", _SETTINGS_FILE]):
                raise StartFailure(self, "could not format its storage")
        self.daemon.start(installation.java, [*options, "kafka.Kafka", _SETTINGS_FILE])

    def answers(self) -> bool:
        client = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        try:
            return bool(client.list_topics(timeout=2).brokers)
        except KafkaException:
            return False

    def _write_settings(self) -> None:
        controller = f"{LOOPBACK}:{self.ports['kafka-controller']}"
        settings = _SETTINGS | {
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.address}",
            "controller.quorum.voters": f"1@{controller}",
        }
        self.daemon.folder.mkdir(exist_ok=True)
        lines = (f"{name}={value}\n" for name, value in settings.items())
        (self.daemon.folder / _SETTINGS_FILE).write_text("".join(lines))


def _new_cluster_id() -> str:
    return urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
