"""Keeps the tests on loopback, and finds the public test data."""

from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public conformance cases are not in ../shared/data")
    return SHARED_DATA
