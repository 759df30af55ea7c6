"""Two runs of the same cases. In the second, the refunds fail."""

import json
from pathlib import Path

TOPICS = {
    "refund": "refund the payment for my cancelled order",
    "login": "reset forgotten login password by email link",
    "parcel": "track parcel delivery with courier status",
    "visa": "renew work visa at embassy appointment",
}


def cases(release, broken=None, *, prefix="", error="HTTP 503"):
    return [
        {
            "id": f"{prefix}{name}-{number}",
            "time": 1_700_000_000 + 60 * number,
            "text": f"{text} {number}",
            "release": release,
            "success": name != broken,
            "error": error if name == broken else None,
        }
        for number in range(20)
        for name, text in TOPICS.items()
    ]


def write(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
