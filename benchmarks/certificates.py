"""A certificate authority that only the benchmark's contenders trust."""

import ssl
import subprocess
from pathlib import Path

from benchmarks.processes import last_line
from streams.errors import CrawlError


def _make(certificate: Path, name: str, *options: str | Path) -> None:
    """Its key goes beside it, with the suffix .key."""
    command = ["openssl", "req", "-x509", "-noenc", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    files: list[str | Path] = ["-out", certificate, "-keyout", certificate.with_suffix(".key")]
    result = subprocess.run([*command, "-subj", f"/CN={name}", *files, *options], capture_output=True)
    if result.returncode != 0:
        raise CrawlError(f"openssl failed: {last_line(result.stderr.decode())}")


class Authority:
    def __init__(self, folder: Path) -> None:
        self.certificate = folder / "authority.pem"
        _make(self.certificate, "Benchmark authority", "-addext", "keyUsage=keyCertSign")
        # With the system's, as loading those is part of a contender's start.
        self.bundle = folder / "bundle.pem"
        roots = filter(None, (ssl.get_default_verify_paths().cafile, str(self.certificate)))
        self.bundle.write_bytes(b"".join(Path(file).read_bytes() for file in roots))

    def issue(self, addresses: list[str], certificate: Path) -> None:
        names = ",".join(f"IP:{address}" for address in addresses)
        extensions = ("-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE")
        key = self.certificate.with_suffix(".key")
        _make(certificate, addresses[0], "-CA", self.certificate, "-CAkey", key, *extensions)
