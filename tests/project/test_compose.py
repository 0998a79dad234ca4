import shlex
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from streams.cli.arguments import build_parser
from streams.cli.options import given_values
from streams.settings import to_config

ROOT = Path(__file__).resolve().parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_the_worker_command_parses_and_names_the_other_services():
    program, *arguments = shlex.split(SERVICES["worker"]["command"])

    options = build_parser().parse_args(arguments)

    config = to_config(given_values(options))
    assert (program, options.command) == ("streamcrawl", "worker")
    listeners = SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert f"CONTAINERS://{config.kafka.brokers}" in listeners
    solr, core = urlsplit(config.index.solr), SERVICES["solr"]["command"][1]
    assert (solr.hostname, solr.path) == ("solr", f"/solr/{core}")


def test_ports_are_published_on_loopback_only():
    published = [port for service in SERVICES.values() for port in service.get("ports", ())]

    assert {port.split(":")[0] for port in published} == {"127.0.0.1"}
    assert [name for name, service in SERVICES.items() if service.get("network_mode") == "host"] == []
