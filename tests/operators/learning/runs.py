"""Made-up runs, which fail when the agent refunds without a check."""

import numpy as np

from openworld.schemas.outcome import Origin, Outcome, Step

WORDS = "order parcel card invoice address plan ticket seat".split()  # noqa: SIM905


def made_up(count, seed=0, *, careless_share=0.3, rates=(0.05, 0.9)):
    rng, runs = np.random.default_rng(seed), []
    for n in range(count):
        careless = rng.random() < careless_share
        tools = ("quick_refund",) if careless else ("check_policy", "refund")
        run = Outcome(
            id=f"{seed}-{n}",
            time=0.0,
            text=f"refund my {' '.join(rng.choice(WORDS, 3))} {n}",
            context={},
            context_hash="c",
            origin=Origin("", n),
            tools=tools,
            steps=tuple(map(Step, tools)),
            response="Done.",
        )
        runs.append((run, bool(rng.random() < rates[careless])))
    return runs
