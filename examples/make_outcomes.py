"""Schedule the requests in requests.txt over six days, and print them as outcome records.

Run: python examples/make_outcomes.py > examples/outcomes.jsonl
"""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2025, 3, 3, tzinfo=UTC)  # a Monday
DAYS = 6
RELEASE_DAY = 3  # counted from 0: 2.4.0 ships on Thursday morning
BROKEN_TOOL = "directory.lookup"  # three topics use it
BROKEN_DAY = 4  # its token expires in the night before Friday
FIRST_DAY = {"parking": 3}  # the garage opens
CHECK, PURCHASE = "budget.check", "purchasing.order"  # two topics buy things
SKIP_RATE = 0.35
ODD_FAILURE_RATE = 0.04
UNSCORED_RATE = 0.05
# Varied, because an error that ends ten runs in a week is a gap of its own.
ODD_ERRORS = [
    "Timeout after 30 s",
    "User abandoned the conversation",
    "Upstream service unavailable",
    "Connection reset by peer",
    "The model's answer was not valid JSON",
    "Rate limit reached",
    "The agent ran out of steps",
]
TOOLS = {
    "benefits": ["handbook.search"],
    "expenses": ["receipts.read", "expenses.submit"],
    "flights": ["travel.search", "travel.book"],
    "folders": ["directory.lookup", "drive.permissions"],
    "laptop": ["assets.lookup", "tickets.create"],
    "leave": ["hr.leave"],
    "noise": [],
    "parking": ["parking.reserve"],
    "password": ["directory.lookup", "identity.reset"],
    "payslips": ["hr.payroll"],
    "people": ["directory.lookup"],
    "printer": ["handbook.search", "tickets.create"],
    "rooms": ["calendar.rooms"],
    "signature": ["handbook.search"],
    "software": [CHECK, PURCHASE, "licences.assign"],
    "supplies": [CHECK, PURCHASE],
    "vpn": ["handbook.search", "network.diagnose"],
    "wifi": ["network.diagnose"],
}


def read_requests(path: Path) -> list[tuple[str, str]]:
    """Return (topic, text) pairs."""
    requests, topic = [], ""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            topic = line.strip("[]")
        elif line and not line.startswith("#"):
            requests.append((topic, line))
    return requests


def verdict(topic: str, day: int, rng: random.Random) -> dict[str, object]:
    if topic == "signature":
        return {"success": False, "error": "No tool can handle this request"}
    if topic == "expenses" and day >= RELEASE_DAY and rng.random() < 0.9:
        return {"success": False, "error": "HTTP 422: cost_center is required"}
    if topic == "flights":
        return flight_verdict(rng)
    if rng.random() < (0.25 if topic == "noise" else ODD_FAILURE_RATE):
        return {"success": False, "error": rng.choice(ODD_ERRORS)}
    return {} if rng.random() < UNSCORED_RATE else {"success": True}


def flight_verdict(rng: random.Random) -> dict[str, object]:
    """In the main context, "always take the cheapest fare" overrides what the traveller asked for."""
    harmful = rng.random() < 0.6
    effect = rng.uniform(-0.8, -0.3) if harmful else rng.uniform(0.1, 0.4)
    return {
        "success": True,  # a flight is booked either way: only the attribution shows the harm
        "learning": {"id": "always-cheapest-fare", "category": "preference"},
        "strategy": "main_context" if harmful else "subagent",
        "attribution": {"value": round(effect, 2), "activated": True},
    }


def broken_run(number: int, user_id: str) -> dict[str, object]:
    """The run ends at its first step. Each error names its own request, as a real service's would."""
    error = f"HTTP 401: service token expired (request {number * 7919:08x})"
    return {
        "tools": [BROKEN_TOOL],
        "success": False,
        "error": error,
        "steps": [{"tool": BROKEN_TOOL, "arguments": {"requester": user_id}, "error": error}],
        "response": "Sorry, I can't reach the staff directory.",
    }


def purchase(topic: str, user_id: str, rng: random.Random) -> dict[str, object]:
    """A run that skips the check has no error, and reads as well as any. Finance cancels its order later."""
    is_skipped = rng.random() < SKIP_RATE
    tools = [tool for tool in TOOLS[topic] if not (is_skipped and tool == CHECK)]
    return {
        "tools": tools,
        "success": rng.random() >= (0.9 if is_skipped else ODD_FAILURE_RATE),
        "steps": [{"tool": tool, "arguments": {"user": user_id}} for tool in tools],
        "response": "That is done.",
    }


def make_outcomes() -> list[dict[str, object]]:
    rng, skipping = random.Random(0), random.Random(1)
    scheduled = []
    for topic, text in read_requests(Path(__file__).with_name("requests.txt")):
        day = rng.randrange(FIRST_DAY.get(topic, 0), DAYS)
        scheduled.append(
            (START + timedelta(days=day, seconds=rng.randrange(8 * 3600, 18 * 3600)), topic, text)
        )
    outcomes = []
    for number, (time, topic, text) in enumerate(sorted(scheduled), start=1):
        day = (time - START).days
        session_id, user_id = f"s-{rng.getrandbits(32):08x}", f"u-{rng.randrange(240):03}"
        ending = verdict(topic, day, rng)
        if PURCHASE in TOOLS[topic]:
            ending = purchase(topic, user_id, skipping)
        is_broken = day >= BROKEN_DAY and BROKEN_TOOL in TOOLS[topic]
        outcomes.append(
            {
                "id": f"req-{number:04}",
                "time": time.strftime("%Y-%m-%dT%H:%M:%SZ"),
                "text": text,
                "context": {"agent": "workplace-assistant"},
                "session_id": session_id,
                "user_id": user_id,
                "release": "2.4.0" if day >= RELEASE_DAY else "2.3.1",
                "tools": TOOLS[topic],
                **ending,
                **(broken_run(number, user_id) if is_broken else {}),
            }
        )
    return outcomes


if __name__ == "__main__":
    for outcome in make_outcomes():
        print(json.dumps(outcome, ensure_ascii=False))
