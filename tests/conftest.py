import signal

import pytest

pytest.register_assert_rewrite("tests.support")

pytest_plugins = ["tests.support.loopback", "tests.support.services", "tests.support.runtimes"]

# A shell's background jobs ignore SIGINT, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
