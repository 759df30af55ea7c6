"""Print 800 made-up runs of a shop's assistant, none with a verdict.

No run has an error or a refusal. The assistant nearly always misreads `quote_refund`, which answers in cents,
and now and then gets another figure wrong.
"""

import json
import random
from typing import Any

THINGS = "kettle lamp backpack jacket monitor blender tent desk scarf camera drill rug chair toaster".split()  # noqa: SIM905
OPENINGS = ["", "Hi! ", "Quick question. ", "Hello, ", "Sorry to bother you. ", "Good morning. "]
# For each tool: how people ask, what its figure is, and how the assistant answers.
TASKS = {
    "quote_refund": (
        ["How much do I get back if I return the {}?", "What refund is due for my {}?"],
        "refund_in_cents",
        "You will get {} euros back.",
    ),
    "track_parcel": (
        ["When does my {} arrive?", "How long until the {} is delivered?"],
        "days_to_delivery",
        "It arrives in {} days.",
    ),
    "check_stock": (
        ["How many of the {} are in stock?", "Do you have the {} available?"],
        "in_stock",
        "We have {} in stock.",
    ),
    "read_warranty": (
        ["How long is the warranty on my {}?", "Is my {} still covered?"],
        "months_left",
        "It is covered for {} more months.",
    ),
    "count_points": (
        ["How many loyalty points does the {} earn?", "Which points do I collect with the {}?"],
        "points",
        "It earns {} points.",
    ),
}


def make_run(number: int, rng: random.Random) -> dict[str, Any]:
    tool, (questions, figure, answer) = rng.choice(list(TASKS.items()))
    thing, right = (
        f"{rng.choice(['blue', 'small', 'new', 'grey', 'large'])} {rng.choice(THINGS)}",
        rng.randint(2, 30),
    )
    in_cents = tool == "quote_refund"
    returned, wrong = (100 * right, 100 * right) if in_cents else (right, right + rng.randint(1, 9))
    errs = rng.random() < (0.9 if in_cents else 0.03)
    return {
        "id": f"run-{number}",
        "text": rng.choice(OPENINGS) + rng.choice(questions).format(thing),
        "steps": [{"tool": tool, "arguments": {"item": thing}, "result": json.dumps({figure: returned})}],
        "response": answer.format(wrong if errs else right),
    }


if __name__ == "__main__":
    generator = random.Random(1)
    for place in range(1, 801):
        print(json.dumps(make_run(place, generator)))
