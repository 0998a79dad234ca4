"""Installs another version of Apache Kafka's broker once for each user, with Maven."""

import logging
import re
import shutil
import subprocess
from pathlib import Path

from streams.errors import CrawlError, UsageError
from streams.services.install import install_once

log = logging.getLogger(__name__)

_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
# The broker leaves it to its distribution to connect its logging to Log4j.
_PROJECT = """\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>streamcrawl</groupId>
  <artifactId>broker</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>{version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.logging.log4j</groupId>
      <artifactId>log4j-slf4j-impl</artifactId>
      <version>2.24.3</version>
    </dependency>
  </dependencies>
</project>
"""


def ensure_kafka(version: str) -> Path:
    """The folder that holds the broker's jars and those that it needs."""
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise UsageError(f"{version!r} is not a version of Kafka, such as 4.1.1")
    return install_once(f"kafka-{version}", lambda prefix: _resolve(version, prefix)) / "jars"


def _resolve(version: str, prefix: Path) -> None:
    maven = shutil.which("mvn")
    if maven is None:
        raise CrawlError(f"installing Kafka {version} needs Maven, and there is no `mvn` on the PATH")
    log.info("Installing Kafka %s with Maven into %s; this happens once", version, prefix)
    prefix.mkdir()
    (prefix / "pom.xml").write_text(_PROJECT.format(version=version))
    command = [maven, "--batch-mode", _COPY_JARS, "-DincludeScope=runtime", "-DoutputDirectory=jars"]
    log_file = prefix / "maven.log"
    with log_file.open("wb") as output:
        ended = subprocess.run(command, cwd=prefix, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    if ended.returncode:
        raise CrawlError(f"Maven could not install Kafka {version}; see {log_file}")
