"""For tests that need a program or files from outside the checkout."""

import os

import pytest


def give_up(reason):
    """CI installs all that the tests need, so there a skip would hide a fault."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
