"""What the producers of seeds are told about a message that was refused, wholly or in part."""

import json
import time
from collections.abc import Mapping
from itertools import islice
from typing import Any

from streams.monitor.times import iso_time

# Together these keep a rejection within one Kafka message.
_MOST_CAUSES = 100
_LONGEST_TEXT = 500


def rejection(message: Any, causes: Mapping[int, str]) -> bytes:
    """`causes` is by the seed's place in the message. All producers read this, so the value is left out."""
    key = message.key()
    fields = {
        "time": iso_time(time.time()),
        "partition": message.partition(),
        "offset": message.offset(),
        "key": None if key is None else key[:_LONGEST_TEXT].decode(errors="backslashreplace"),
        "rejected": len(causes),
        "seeds": [
            {"index": index, "cause": cause[:_LONGEST_TEXT]}
            for index, cause in islice(causes.items(), _MOST_CAUSES)
        ],
    }
    return json.dumps(fields).encode()
