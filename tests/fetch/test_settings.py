import subprocess
import sys
from importlib.metadata import version

import pytest

from streams.config import FetchConfig
from streams.errors import UsageError
from streams.fetch.settings import check_fetch_config, user_agent


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("agent", ""),
        ("agent", "my bot"),
        ("agent", "bot/1.0"),
        ("agent", "bot\n"),
        ("agent_aliases", ("nutch", "*")),
        ("contact", "https://example.org\r\nX-Extra: 1"),
        ("contact", "a) (b"),
        ("contact", "https://exämple.org"),
        ("allow_networks", ("10.0.0.0/33",)),
        ("allow_networks", ("intranet",)),
    ],
)
def test_a_bad_value_is_refused_by_name(setting, value):
    with pytest.raises(UsageError, match=rf"^fetch\.{setting}: "):
        check_fetch_config(FetchConfig(**{setting: value}))


def test_sound_settings_pass_and_make_the_user_agent():
    config = FetchConfig(agent="My_bot-x", contact="me@example.org", allow_networks=("10.0.0.1", "fd00::/8"))
    check_fetch_config(config)
    assert user_agent(config) == f"My_bot-x/{version('streamcrawl')} (+me@example.org)"


def test_checking_settings_does_not_import_aiohttp():
    code = "import sys, streams.fetch.settings; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
