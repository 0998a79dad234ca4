"""Runs the containers' own commands, variables and probes natively, with other addresses and folders."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.project.test_kubernetes import SETTINGS, WORKLOADS
from tests.support.loopback import guarded_environment
from tests.support.metrics import scrape
from tests.support.runtimes import until
from tests.support.site import html

ROOT = Path(__file__).resolve().parents[2]
VOLUME = "/var/lib/streamcrawl"
METRICS_PORT = "9730"


class Container:
    def __init__(self, command, variables, root, volume):
        """`root` stands for the container's own files."""
        self._places = {VOLUME: volume, "/tmp": root / "tmp"}
        for folder in (root / "bin", *self._places.values()):
            folder.mkdir(parents=True, exist_ok=True)
        (root / "bin" / "in-own-folder").symlink_to(ROOT / "deploy" / "in-own-folder.sh")
        path = os.pathsep.join(map(str, (root / "bin", Path(sys.executable).parent, os.environ["PATH"])))
        variables = {name: self._moved(value) for name, value in variables.items()}
        self.folder, self.log = Path(variables["STREAMCRAWL_DIR"]), root / "log"
        self._options = {"cwd": volume, "env": guarded_environment(PATH=path, **variables)}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(map(self._moved, command), stderr=log, **self._options)

    def _moved(self, text):
        text = {"0.0.0.0": "127.0.0.1", METRICS_PORT: "0"}.get(text, text)
        place = next((place for place in self._places if text.startswith(place)), None)
        return f"{self._places[place]}{text.removeprefix(place)}" if place else text

    def passes(self, probe):
        """A probe is a command, or a path at the metrics port."""
        if isinstance(probe, str):
            return scrape(self.log.read_text(), probe)[0] == 200
        return subprocess.run(probe, capture_output=True, **self._options).returncode == 0

    def await_probe(self, probe):
        until(lambda: self.passes(probe) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()
        assert "Traceback" not in self.log.read_text()


@pytest.fixture
def run_container(cluster, tmp_path):
    addresses = {
        "STREAMCRAWL_KAFKA": cluster.kafka,
        "STREAMCRAWL_NAME": cluster.name,
        "STREAMCRAWL_SOLR": cluster.solr,
        "STREAMCRAWL_FETCH_ALLOW_NETWORKS": "127.0.0.0/8",
    }

    def run(command, variables, volume):
        assert addresses.keys() <= variables.keys()
        root = tmp_path / f"container-{len(started)}"
        started.append(Container(command, variables | addresses, root, tmp_path / volume))
        return started[-1]

    started = []
    yield run
    for container in started:
        container.process.kill()
        container.process.wait()


def check_a_crawl(cluster, serve):
    site = serve(pages={"/": html("Shore", links={"/kelp": "onward"}), "/kelp": html("Kelp")})
    cluster.run("inject", site.url("/"))
    cluster.finish()
    assert cluster.hits("kelp") == [site.url("/kelp")]


def test_two_compose_workers_crawl_each_in_its_own_folder(run_container, cluster, serve):
    worker = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["worker"]
    form, *probe = worker["healthcheck"]["test"]
    assert form == "CMD" and worker["volumes"] == [f"workers:{VOLUME}"]

    def replica():
        return run_container(worker["entrypoint"] + worker["command"], worker["environment"], "workers")

    first, second = replica(), replica()
    for each in (first, second):
        each.await_probe(probe)
    assert {each.folder.resolve().name for each in (first, second)} == {"worker-1", "worker-2"}
    check_a_crawl(cluster, serve)

    first.stop()
    assert not first.passes(probe)
    third = replica()
    until(third.folder.exists)
    assert third.folder.resolve() == first.folder.resolve()


def test_the_kubernetes_workloads_crawl_and_pass_their_probes(run_container, cluster, serve):
    secret = {"STREAMCRAWL_SECRET_SOLR": "crawler:sesame"}
    sources = {"configMapRef": SETTINGS, "secretRef": secret}
    pods = {}
    for kind, workload in WORKLOADS.items():
        (spec,) = workload["spec"]["template"]["spec"]["containers"]
        variables = {name: value for (each,) in spec["envFrom"] for name, value in sources[each].items()}
        probes = [spec[f"{name}Probe"]["httpGet"] for name in ("startup", "liveness", "readiness")]
        ports = {each["name"]: str(each["containerPort"]) for each in spec["ports"]}
        scraped = workload["spec"]["template"]["metadata"]["annotations"]["prometheus.io/port"]
        assert {ports[each["port"]] for each in probes} == {scraped, spec["args"][-1], METRICS_PORT}
        pods[run_container(spec["command"] + spec["args"], variables, kind)] = [
            each["path"] for each in probes
        ]

    for pod, probes in pods.items():
        for probe in probes:
            pod.await_probe(probe)
    check_a_crawl(cluster, serve)

    for pod, probes in pods.items():
        pod.stop()
        assert not any(map(pod.passes, probes))
