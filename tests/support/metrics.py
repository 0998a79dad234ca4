"""Reads a worker's metrics port."""

import re
from contextlib import closing
from http.client import HTTPConnection


def scrape(log, path="/metrics"):
    """The status and text at the port that a worker's log names. The status is 0 if nothing listens."""
    if not (ports := re.findall(r"metrics are at http://127\.0\.0\.1:(\d+)/", log)):
        return 0, ""
    with closing(HTTPConnection("127.0.0.1", int(ports[-1]), timeout=60)) as connection:
        try:
            connection.request("GET", path)
            response = connection.getresponse()
        except ConnectionError:
            return 0, ""
        return response.status, response.read().decode()


def samples(text):
    """Each as its name, its labels and its value."""
    lines = re.findall(r"^(\w+)\{(.*)\} (\S+)$", text, re.MULTILINE)
    return [
        (name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
        for name, labels, value in lines
    ]


def total(text, name, **labels):
    return sum(
        value
        for found, has, value in samples(text)
        if found == f"streamcrawl_{name}" and labels.items() <= has.items()
    )
