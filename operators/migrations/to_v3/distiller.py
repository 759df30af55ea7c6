"""`DistillerState`, from version 2 to version 3."""

from typing import Any


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    """Patterns now take their clock, verdicts and imports from detection, which has always had its own."""
    book, recent, unscored = state["book"], state["recent"], state["unscored"]["notes"]
    ongoing = state.get("ongoing", {"notes": {}})["notes"]
    for number, note in ongoing.items():
        if correction := note[3]:  # it has yet to be accepted
            (recent["notes"].get(number) or unscored.setdefault(number, note))[3] = correction
    samples = [note[0] for note in (*recent["notes"].values(), *unscored.values())]
    for pattern in book["patterns"].values():
        for name in ("record", "hinted"):
            pattern.pop(name, None)
        pattern["summary"] = pattern.pop("story") | {"due": 0}
        samples += pattern["support"]["samples"]
    for sample in samples:
        del sample[10:12]  # what a late score needed, to make a verdict
    del book["likeness"], recent["numbers"]
    book.pop("by_words", None)
    return {"book": book, "recent": recent, "unscored": unscored}
