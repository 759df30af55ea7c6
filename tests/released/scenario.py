"""The made-up traffic behind the stored state, and more of the same for the tests that go on from it."""

import json
import random

from tests.flows.formats.traces.samples import genai, otlp, span

START = 1_760_000_000  # the time of the sample spans
SUPPORT, BILLING, RESEARCH = ({"agent": name} for name in ("support", "billing", "research"))
# Only in state from b9c13b7 on. Each has one gap, and is named for its kind or for how it was judged.
FAULTY = {name: {"agent": name} for name in ("error", "tool", "attribute", "inferred")}
PRIVATE = {"customer": "ann.lee@example.com"}
USER = "bob.ray@example.com"
SECRET = "Tr0ub4dor-x9"  # where it stands below, b9c13b7 left it in clear
LOGIN = f"docker login -u deploy -p {SECRET}"
TOPIC, CLUSTER_ID = "outcomes", "released"
SPAN_REQUEST = "water the office plants during the holidays"

HEALTHY = {
    "balance": "show my account balance savings checking today",
    "password": "reset forgotten login password email link",
    "parcel": "track parcel delivery courier status order",
    "room": "book meeting room calendar tomorrow morning",
}
# Each is named for what becomes of its gap.
FAILING = {
    "confirmed": "convert scanned invoice pdf into spreadsheet columns",
    "dismissed": "translate legal contract german japanese clause notary",
    "snoozed": "compose birthday poem rhyming verses grandmother garden",
    "merged": "renew expired passport embassy appointment photograph fee",
    "absorbed": "upgrade kubernetes helm chart rollback staging namespace",
    "resolved": "calculate quarterly payroll withholding overtime bonus deductions",
    "renamed": "diagnose squeaky bicycle brakes chain derailleur gears",
    "applied": "recommend vegan lasagna recipe spinach cashew oven",
    "split": "edit wedding video footage timeline clips",
    "monitoring": "identify wild mushroom forest poisonous spotted cap",
}
WORDS = {
    **HEALTHY,
    **FAILING,
    "split": FAILING["split"] + " subtitles captions",
    "split-off": FAILING["split"] + " soundtrack volume",
    "inferred": "forecast tomorrow weather harbour wind tide sailing",
    "unscored": "summarise astronomy paper exoplanet telescope spectrum orbit",
}


class Traffic:
    """Outcomes a minute apart, each in a session of its own. An id is `TOPIC/SERIES/NUMBER`."""

    def __init__(self, series, start):
        self._series, self._chance, self._count, self.time = series, random.Random(series), 0, start

    def outcome(self, topic, success, context=SUPPORT, **fields):
        self._count += 1
        self.time += 60
        words = WORDS[topic].split()
        del words[self._chance.randrange(len(words))]
        opening = self._chance.choice(["please", "can you", "help me", "now"])
        id_ = f"{topic}/{self._series}/{self._count}"
        record = {"id": id_, "time": self.time, "text": " ".join([opening, *words]), "context": context}
        return record | {"session_id": id_, "success": success} | fields

    def routine(self, count, context=SUPPORT, success=True):
        return [self.outcome(self._chance.choice(list(HEALTHY)), success, context) for _ in range(count)]

    def failures(self, topic, count):
        """Each failure comes with three successes on other topics."""
        return [
            record
            for _ in range(count)
            for record in (self.outcome(topic, False, error="Unsupported"), *self.routine(3))
        ]

    def faulty(self, name, count):
        """`count` failures of one of `FAULTY`, each with three runs that went well."""
        context, records = FAULTY[name], []
        well = {"tools": ["look_up"], "attributes": {"model": "large"}, "response": "Here it is."}
        for number in range(count):
            topic = list(HEALTHY)[number % len(HEALTHY)]
            fault = {
                "error": {"error": f"Upstream quota {1000 + self._count} exceeded"},
                "tool": {"tools": ["fetch_rates"]},
                "attribute": {"attributes": {"model": "small"}},
                "inferred": {"response": "I'm sorry, but I can't help with that request."},
            }[name]
            if name == "inferred":
                records.append(self.outcome(name, None, context, **well | fault))
            else:
                records.append(self.outcome(topic, False, context, **well | fault))
            if name == "error" and number % 3 == 0:  # an error that every failure has explains nothing
                records.append(self.outcome(topic, False, context, **well))
            success = None if name == "inferred" else True
            for _ in range(3):
                records.append(self.outcome(self._chance.choice(list(HEALTHY)), success, context, **well))
        return records


def later_history(traffic):
    """What 6f08fec could not tell apart or did not keep: other kinds of gap, answers and steps."""
    records = [
        each for name in FAULTY for each in traffic.routine(30, FAULTY[name]) + traffic.faulty(name, 20)
    ]
    records += traffic.routine(40, PRIVATE)
    for _ in range(12):
        run = {
            "text": f"push the nightly image after {LOGIN}",
            "user_id": USER,
            "error": f"{LOGIN} was denied",
            "response": f"I ran {LOGIN}",
            "steps": [{"tool": "shell", "arguments": {"command": LOGIN}, "error": f"{LOGIN} failed"}],
            "attributes": {"authorization": SECRET},
        }
        records += [traffic.outcome("balance", False, PRIVATE, **run), *traffic.routine(2, PRIVATE)]
    correction = {"text": f"No, first {LOGIN}", "response": "Done", "accepted": True}
    records.append(traffic.outcome("room", True, PRIVATE, text=f"show {LOGIN} help", correction=correction))
    return [*records, {"text": 7, "note": LOGIN}]


def history(traffic):
    records = traffic.routine(60)
    for topic in FAILING:
        if topic == "split":
            for _ in range(12):
                records += traffic.failures("split", 1) + traffic.failures("split-off", 1)
        else:
            records += traffic.failures(topic, 5 if topic == "monitoring" else 14)
    records += [traffic.outcome("parcel", True, tools=["find_order", "track_order"]) for _ in range(3)]
    correction = {"text": "No, use euros", "response": "It is 12 euros", "accepted": True}
    records.append(traffic.outcome("balance", True, user_id="u-7", correction=correction))
    records.append(traffic.outcome("room", None, id="awaits-its-score"))
    records += traffic.routine(150, BILLING) + traffic.routine(70, BILLING, success=False)
    records += traffic.routine(30, RESEARCH)
    records += [traffic.outcome("unscored", None, RESEARCH) for _ in range(14)]
    return [*records, {"id": "awaits-its-outcome", "success": False}]


def request_span():
    """The span that holds a trace's request. It waits for `root_span`."""
    return otlp(span(2, genai(SPAN_REQUEST)))


def root_span():
    return otlp(span(1, status={"code": 2, "message": "No watering can"}))


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)
