"""Send events with the standard library alone: python send.py http://127.0.0.1:8000/v1/fleets/FLEET/events"""

import json
import os
import sys
import time
import uuid
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def send(url, events, attempts=6):
    """Post one batch. Every attempt has the same key, so the batch counts once."""
    headers = {"Content-Type": "application/json", "Idempotency-Key": str(uuid.uuid4())}
    if key := os.environ.get("ODDONE_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    request = Request(url, json.dumps(events).encode(), headers)
    for attempt in range(attempts):
        try:
            with urlopen(request, timeout=10) as response:
                return json.load(response)
        except OSError as error:
            refused = isinstance(error, HTTPError) and error.code < 500 and error.code != 429
            if refused or attempt == attempts - 1:
                raise
            time.sleep(2**attempt)
    raise ValueError("attempts must be at least 1")


if __name__ == "__main__":
    batch = [
        {"sensor": "pump-7", "signal": "state", "symbol": "running"},
        {"sensor": "pump-7", "signal": "temperature", "value": 31.5},
    ]
    print(json.dumps(send(sys.argv[1], batch)))
