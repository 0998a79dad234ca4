import json
import random

import pytest
from aiokafka.partitioner import DefaultPartitioner
from aiokafka.partitioner import murmur2 as kafka_murmur2

from streams.urls.keys import host_of, host_prefix, key_url, murmur2, origin_of, url_key, url_partition
from streams.urls.normalise import normalise


def test_nutch_cases(shared_data):
    rows = map(json.loads, (shared_data / "nutch/reverse-url.jsonl").read_text().splitlines())
    rows = [row for row in rows if row["url"].startswith("http")]  # No other scheme is crawled.
    assert len(rows) == 5
    for row in rows:
        slash = "" if "/" in row["key"] else "/"  # A normalised URL always has a path.
        key = url_key(normalise(row["url"]))
        assert key.decode() == row["key"] + slash
        assert key_url(key) == row["unreversed"] + slash


@pytest.mark.parametrize(
    ("origin", "host", "key"),
    [
        ("https://www.example.org", "www.example.org", b"org.example.www:https/a:b?c/d"),
        ("http://192.0.2.1:81", "192.0.2.1", b"1.2.0.192:http:81/a:b?c/d"),
        ("http://[2001:db8::1]", "[2001:db8::1]", b"[2001:db8::1]:http/a:b?c/d"),
        ("https://[::1]:8443", "[::1]", b"[::1]:https:8443/a:b?c/d"),
    ],
)
def test_parts_and_round_trip(origin, host, key):
    url = f"{origin}/a:b?c/d"
    assert (origin_of(url), host_of(url), url_key(url), key_url(key)) == (origin, host, key, url)
    assert key.startswith(host_prefix(host))


def test_a_prefix_covers_no_other_host():
    assert not url_key("http://www.example.org/").startswith(host_prefix("example.org"))


def test_murmur2_is_kafkas():
    dice = random.Random(2)
    for data in map(dice.randbytes, range(200)):
        assert murmur2(data) == kafka_murmur2(data) & 0x7FFFFFFF


def test_a_host_has_the_partition_kafka_gives_its_reversed_name():
    partitions = list(range(12))
    expected = DefaultPartitioner()(b"org.example.www", partitions, partitions)
    assert url_partition("http://www.example.org/a", 12) == expected
    assert url_partition("https://www.example.org:8443/b", 12) == expected
